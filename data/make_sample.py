#!/usr/bin/env python3
"""Writes the sample beside this script: made-up ad impressions, clicked by a known logistic model."""

import math
import random
from collections.abc import Sequence
from pathlib import Path

FIELDS = {
    "device": ["phone", "tablet", "desktop", "tv"],
    "position": ["top", "side", "inline", "footer"],
    "topic": ["travel", "games", "finance", "food", "sport", "music", "cars", "health", "books", "home"],
    "hour": [f"{hour:02}" for hour in range(24)],
    "site": [f"s{site}" for site in range(100)],
    "campaign": [f"c{campaign}" for campaign in range(57)],
}
NAMES = [f"{field}={value}" for field, values in FIELDS.items() for value in values] + ["relevance"]
KEYS = {name: key for key, name in enumerate(NAMES, start=1)}
BIAS = -2.5
RELEVANCE_WEIGHT = 3.0

# Only random() is used: it alone gives the same numbers in every version of Python.
draw = random.Random(1).random


def popular(values: Sequence[str]) -> str:
    """One of the values, early ones more often."""
    return values[int(len(values) * draw() ** 2)]


def impression(weights: dict[str, float]) -> str:
    names = [f"{field}={popular(values)}" for field, values in FIELDS.items()]
    relevance = (1 + int(99 * draw())) / 100
    margin = BIAS + sum(weights[name] for name in names) + RELEVANCE_WEIGHT * relevance
    clicked = draw() < 1 / (1 + math.exp(-margin))
    entries = [f"{KEYS[name]}:1" for name in names] + [f"{KEYS['relevance']}:{relevance}"]
    return f"{int(clicked)} {' '.join(entries)}\n"


def main() -> None:
    folder = Path(__file__).parent
    weights = {name: 6 * draw() - 3 if draw() < 0.3 else 0.0 for name in NAMES}
    (folder / "train.svm").write_text("".join(impression(weights) for _ in range(2000)))
    (folder / "test.svm").write_text("".join(impression(weights) for _ in range(500)))
    (folder / "names.tsv").write_text("".join(f"{key}\t{name}\n" for name, key in KEYS.items()))


if __name__ == "__main__":
    main()
