import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from gpucd._library import lib

SOURCE = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def _scratch(tmp_path, monkeypatch):
    """Each test has a folder of its own, with the sample in it, and the command of this library on PATH."""
    monkeypatch.chdir(tmp_path)
    Path("data").symlink_to(SOURCE / "data")
    monkeypatch.setenv("PATH", str(Path(lib._name).parent), prepend=os.pathsep)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(sys.path))


@pytest.fixture
def source():
    return SOURCE


@pytest.fixture
def command():
    def run(arguments):
        return subprocess.check_output(["gpucd", "-q", *arguments.split()], text=True)

    return run


@pytest.fixture
def rows():
    """Whole numbers, which every type holds exactly, and a noisy linear function of them."""
    random = np.random.default_rng(0)
    X = random.integers(0, 4, (300, 5)).astype(float)
    return X, X @ [1, -2, 0, 0.5, 1] + random.normal(size=len(X))


@pytest.fixture
def frames():
    return pd.read_csv(SOURCE / "data/train.csv"), pd.read_csv(SOURCE / "data/test.csv")
