"""Has Autotools build and install gpucd, and puts what they installed in the wheel."""

import os
import shlex
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

import pyarrow
from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# The modules go to PREFIX/lib/gpucd. The command lies in PREFIX/bin, and the library in
# PREFIX/lib/pythonX.Y/site-packages/gpucd.
MODULE_PATH = "$$ORIGIN/../lib/gpucd:$$ORIGIN/../../../gpucd"


def run(folder: Path, *command: str) -> None:
    try:
        subprocess.run(command, cwd=folder, check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise SystemExit(
            f"gpucd was not built: {error}\ndocs/install.md lists the packages that it needs, and on "
            "Debian or Ubuntu scripts/demo installs them."
        ) from None


def install(source: Path, work: Path) -> Path:
    """Returns the prefix. The user's own arguments come last, and so prevail."""
    if (source / ".git").exists() or not (source / "configure").exists():
        run(source, "autoreconf", "--install")
    run(
        work,
        str(source / "configure"),
        "--prefix=/prefix",
        "--libdir=/prefix/lib",
        "--disable-dependency-tracking",
        f"--with-arrow={pyarrow.__path__[0]}",
        f"CFLAGS={os.environ.get('CFLAGS', '-O2')}",
        f"CUDA_ARCHS={os.environ.get('CUDA_ARCHS', 'native')}",
        *shlex.split(os.environ.get("GPUCD_CONFIGURE", "")),
    )
    # pip deletes the pyarrow that it built with, so the module must look only at the copies beside it.
    settings = (f"DESTDIR={work}", f"MODULE_PATH={MODULE_PATH}", "ARROW_RPATH=")
    run(work, "make", f"-j{len(os.sched_getaffinity(0))}", *settings, "install")
    return work / "prefix"


class Autotools(BuildHookInterface):  # type: ignore[misc, type-arg, unused-ignore]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.work = tempfile.TemporaryDirectory(prefix="build-wheel-", dir=self.root)
        prefix = install(Path(self.root), Path(self.work.name))
        library = prefix / "lib/libgpucd.so.0"
        if version == "editable":
            shutil.move(library, Path(self.root, "python/gpucd", library.name))
        else:
            build_data["force_include"][str(library)] = f"gpucd/{library.name}"
        build_data["shared_scripts"][str(prefix / "bin/gpucd")] = "gpucd"
        for folder in ("lib/gpucd", "share"):
            if (prefix / folder).exists():
                build_data["shared_data"][str(prefix / folder)] = folder
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-{sysconfig.get_platform().replace('-', '_')}"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.work.cleanup()
