"""The workloads and the problems that are posed on them."""

import csv
from dataclasses import dataclass
from pathlib import Path

SOURCES = Path(__file__).resolve().parent.parent
TOLERANCE = 1e-4
FULL_ROWS = {"text": 677_399, "wide": 19_996, "dense": 100_000, "clicks": 10_000_000, "keys": 10_000_000}
FULL_ROWS |= {"probe100": 200_000, "probe1000": 1_280_000}


@dataclass(frozen=True)
class Data:
    """The arguments of make_data or make_probe.py, or else a real set, which is always whole."""

    workload: str
    rows: int = 0
    seed: int = 0
    decades: int = 0

    @property
    def is_real(self) -> bool:
        return self.rows == 0

    @property
    def is_probe(self) -> bool:
        """Dense embeddings, in as many classes as the name says."""
        return self.workload.startswith("probe")

    @property
    def suffix(self) -> str:
        return ".npy" if self.is_probe else ".csv" if self.workload == "table" else ".svm"

    @property
    def arguments(self) -> list[str]:
        return [self.workload, str(self.rows), str(self.seed), str(self.decades)]

    @property
    def name(self) -> str:
        return self.workload if self.is_real else "-".join(self.arguments)


@dataclass(frozen=True)
class Problem:
    name: str
    data: Data
    loss: str
    alpha: float
    lambda_: float
    best: float | None  # None where a longer run has to find it
    most_seconds_over_floor: float
    one_vs_rest: bool = False  # and then with no bias, which LIBLINEAR would penalise

    @property
    def options(self) -> list[str]:
        scheme = ["--one-vs-rest", "--no-bias"] if self.one_vs_rest else []
        return ["--loss", self.loss, *scheme, "--alpha", f"{self.alpha:g}", "--lambda", f"{self.lambda_:g}"]


def _data(workload: str, scale: float) -> Data:
    return Data(workload, max(100, round(FULL_ROWS[workload] * scale)) if workload in FULL_ROWS else 0)


def read_problems(scale: float) -> dict[str, Problem]:
    """The problems of problems.tsv, with `scale` times the synthetic ones' rows."""
    with (SOURCES / "problems.tsv").open(newline="") as file:
        return {
            row["name"]: Problem(
                row["name"],
                _data(row["workload"], scale),
                row["loss"],
                float(row["alpha"]),
                float(row["lambda"]),
                float(row["best_objective"]) if scale == 1 or row["workload"] not in FULL_ROWS else None,
                float(row["most_seconds_over_floor"]),
            )
            for row in csv.DictReader(file, delimiter="\t")
        }
