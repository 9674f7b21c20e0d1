"""The benchmark of gpucd; see bench/README.md."""
