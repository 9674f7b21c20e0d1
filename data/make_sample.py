#!/usr/bin/env python3
"""Writes the sample beside this script: made-up ad impressions and motor policies, from known models."""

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
AREAS = {"town": 1.0, "city": 1.5, "country": 0.6}
BIAS = -2.5
RELEVANCE_WEIGHT = 3.0

# Only random() is used: it alone gives the same numbers in every version of Python.
draw = random.Random(1).random


def popular(values: Sequence[str]) -> str:
    """One of the values, early ones more often."""
    return values[int(len(values) * draw() ** 2)]


def impression(weights: dict[str, float]) -> tuple[str, str]:
    """One row, as libsvm text and as CSV."""
    cells = [popular(values) for values in FIELDS.values()]
    names = [f"{field}={cell}" for field, cell in zip(FIELDS, cells, strict=True)]
    relevance = (1 + int(99 * draw())) / 100
    margin = BIAS + sum(weights[name] for name in names) + RELEVANCE_WEIGHT * relevance
    clicked = draw() < 1 / (1 + math.exp(-margin))
    entries = [f"{KEYS[name]}:1" for name in names] + [f"{KEYS['relevance']}:{relevance}"]
    cells += [str(relevance), "yes" if clicked else "no"]
    return f"{int(clicked)} {' '.join(entries)}\n", f"{','.join(cells)}\n"


def policy(number: int) -> str:
    """One row of CSV. Claims come at a steady rate, so the waits between them are exponential."""
    age, power, years = 18 + int(62 * draw()), 40 + int(160 * draw() ** 2), (1 + int(12 * draw())) / 12
    area = popular(list(AREAS))
    rate = 0.4 * AREAS[area] * (2 if age < 30 else 1) * math.exp((power - 100) / 200)
    claims, elapsed = 0, 0.0
    while (elapsed := elapsed - math.log(1 - draw()) / rate) < years:
        claims += 1
    return f"{number},{age},{power},{area},{years:.2f},{claims}\n"


def main() -> None:
    folder = Path(__file__).parent
    weights = {name: 6 * draw() - 3 if draw() < 0.3 else 0.0 for name in NAMES}
    header = f"id,{','.join(FIELDS)},relevance,clicked\n"
    for name, ids in {"train": range(1, 2001), "test": range(2001, 2501)}.items():
        rows = {number: impression(weights) for number in ids}
        (folder / f"{name}.svm").write_text("".join(text for text, _ in rows.values()))
        (folder / f"{name}.csv").write_text(header + "".join(f"{n},{csv}" for n, (_, csv) in rows.items()))
    (folder / "names.tsv").write_text("".join(f"{key}\t{name}\n" for name, key in KEYS.items()))
    policies = "".join(policy(number) for number in range(1, 3001))
    (folder / "policies.csv").write_text(f"id,age,power,area,years,claims\n{policies}")


if __name__ == "__main__":
    main()
