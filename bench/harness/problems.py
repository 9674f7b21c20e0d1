"""The workloads and the problems that are posed on them."""

import csv
from dataclasses import dataclass
from pathlib import Path

SOURCES = Path(__file__).resolve().parent.parent
TOLERANCE = 1e-4
FULL_ROWS = {"text": 677_399, "wide": 19_996, "dense": 100_000, "clicks": 10_000_000, "keys": 10_000_000}


@dataclass(frozen=True)
class Data:
    """The arguments of make_data."""

    workload: str
    rows: int
    seed: int = 0
    decades: int = 0

    @property
    def arguments(self) -> list[str]:
        return [self.workload, str(self.rows), str(self.seed), str(self.decades)]

    @property
    def name(self) -> str:
        return "-".join(self.arguments)


@dataclass(frozen=True)
class Problem:
    name: str
    data: Data
    loss: str
    alpha: float
    lambda_: float
    best: float | None  # None where a longer run has to find it
    most_times_floor: float

    @property
    def options(self) -> list[str]:
        return ["--loss", self.loss, "--alpha", f"{self.alpha:g}", "--lambda", f"{self.lambda_:g}"]


def read_problems(scale: float) -> dict[str, Problem]:
    """The problems of problems.tsv, with `scale` times their rows."""
    with (SOURCES / "problems.tsv").open(newline="") as file:
        return {
            row["name"]: Problem(
                row["name"],
                Data(row["workload"], max(100, round(FULL_ROWS[row["workload"]] * scale))),
                row["loss"],
                float(row["alpha"]),
                float(row["lambda"]),
                float(row["best_objective"]) if scale == 1 else None,
                float(row["most_times_floor"]),
            )
            for row in csv.DictReader(file, delimiter="\t")
        }
