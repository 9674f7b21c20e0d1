#!/usr/bin/env python3
"""Writes the tables beside it, and in expected.tsv the predictions of a ridge on each kind of column, encoded
by pandas and scikit-learn. It needs those and pyarrow."""

import datetime
import decimal
import re
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    KBinsDiscretizer,
    MultiLabelBinarizer,
    OneHotEncoder,
    SplineTransformer,
    StandardScaler,
)

FOLDER = Path(__file__).parent
LAMBDA = 0.01
TRAINING_ROWS, ROWS = 60, 75
WORDS = ["red", "Green", "BLUE", "dry", "wet", "Straße", "STRASSE", "été", "a", "42", "stone's", "x_y"]

rng = np.random.default_rng(1)
table = pd.DataFrame(
    {
        "y": rng.normal(size=ROWS).round(3),
        "price": np.where(rng.random(ROWS) < 0.15, np.nan, rng.lognormal(7, 1, ROWS).round(2)),
        "age": rng.integers(18, 90, ROWS),
        "tree": rng.choice(["ash", "elm", "oak", 'the "yew", old'], ROWS),
        "soil": rng.choice(np.array(["clay", "sand", None]), ROWS),
        "open": rng.random(ROWS) < 0.5,
        "seen": pd.to_datetime(rng.integers(1.6e9, 1.7e9, ROWS), unit="s"),
        "note": [" ".join(rng.choice(WORDS, rng.integers(3, 9))) + "!" for _ in range(ROWS)],
    }
)
table.loc[ROWS - 1, ["tree", "age", "note"]] = ["fir", 140, "unheard of, red green"]
table.loc[ROWS - 2, "age"] = 1
lists = pd.DataFrame(
    {
        "y": table.y,
        "vector": [list(row) for row in rng.normal(size=(ROWS, 3)).astype(np.float32)],
        "tags": [list(rng.choice(["a", "b", "c", "d"], rng.integers(0, 4))) for _ in range(ROWS)],
    }
)


def fitted(encoder: object, cells: pd.DataFrame | pd.Series) -> np.ndarray:
    encoded = encoder.fit(cells[:TRAINING_ROWS]).transform(cells)
    return encoded.toarray() if hasattr(encoded, "toarray") else encoded


def number(cells: pd.Series) -> np.ndarray:
    return fitted(make_pipeline(SimpleImputer(), StandardScaler()), cells.to_frame())


def levels(cells: pd.Series) -> np.ndarray:
    return fitted(OneHotEncoder(handle_unknown="ignore"), cells.fillna("").astype(str).to_frame())


def crossed(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ik->ijk", one, other).reshape(ROWS, -1)


def bins() -> np.ndarray:
    return fitted(KBinsDiscretizer(4, quantile_method="linear"), table[["age"]])


def words() -> np.ndarray:
    split = re.compile(r"[^\W_]+").findall
    encoder = TfidfVectorizer(
        preprocessor=str.casefold, tokenizer=split, token_pattern=None, ngram_range=(1, 2), sublinear_tf=True
    )
    return fitted(encoder, table.note)


seen = table.seen.dt
CASES: dict[str, Callable[[], list[np.ndarray]]] = {
    "--features price,age": lambda: [number(table.price), table[["price"]].isna(), number(table.age)],
    "--features tree,soil,open": lambda: [levels(table.tree), levels(table.soil), levels(table.open)],
    "--features seen": lambda: [
        number((table.seen - pd.Timestamp(0)).dt.total_seconds()),
        *map(levels, [seen.month, seen.day_of_week, seen.hour]),
    ],
    "--features note": lambda: [words()],
    "--features age --bins age --knots 5": lambda: [bins()],
    "--features age --spline age --knots 5": lambda: [
        fitted(SplineTransformer(5, knots="quantile"), table[["age"]])
    ],
    "--features tree --cross tree:soil:open": lambda: [
        levels(table.tree),
        crossed(crossed(levels(table.tree), levels(table.soil)), levels(table.open)),
    ],
    "--features tree --cross tree:price": lambda: [
        levels(table.tree),
        crossed(levels(table.tree), number(table.price)),
    ],
    "--features open --cross age:seen.day_of_week --bins age --knots 5": lambda: [
        levels(table.open),
        crossed(bins(), levels(seen.day_of_week)),
    ],
    "lists": lambda: [np.stack(lists.vector), fitted(MultiLabelBinarizer(), lists.tags)],
}

with open(FOLDER / "expected.tsv", "w") as expected:
    print("options\tpredictions", file=expected)
    for options, encode in CASES.items():
        x = np.hstack(encode()).astype(float)
        ridge = Ridge(LAMBDA * TRAINING_ROWS, solver="svd").fit(x[:TRAINING_ROWS], table.y[:TRAINING_ROWS])
        print(
            options, " ".join(f"{p:.9g}" for p in ridge.predict(x[TRAINING_ROWS:])), sep="\t", file=expected
        )

table[:TRAINING_ROWS].to_csv(FOLDER / "train.csv", index=False)
table[TRAINING_ROWS:].to_csv(FOLDER / "test.csv", index=False)
for name, rows in {"train": lists[:TRAINING_ROWS], "test": lists[TRAINING_ROWS:]}.items():
    pq.write_table(pa.Table.from_pandas(rows).replace_schema_metadata(), FOLDER / f"lists-{name}.parquet")

# The training rows again, with their columns in other orders and of other types.
arrow = pa.Table.from_pandas(table[:TRAINING_ROWS]).replace_schema_metadata()
pq.write_table(
    arrow.select(arrow.column_names[::-1]),
    FOLDER / "train.parquet",
    row_group_size=25,
    write_page_checksum=True,
)
other = pa.table(
    {
        "note": arrow["note"].cast(pa.string_view()),
        "tree": arrow["tree"].cast(pa.string()).dictionary_encode(),
        "price": pa.array(
            [None if p is None else decimal.Decimal(str(p)) for p in arrow["price"].to_pylist()],
            pa.decimal128(12, 3),
        ),
        "soil": arrow["soil"].cast(pa.large_string()),
        "seen": arrow["seen"].cast(pa.timestamp("ms", "UTC")),
        "age": arrow["age"].cast(pa.uint8()),
        "open": arrow["open"],
        "y": arrow["y"],
    }
)
with pa.ipc.new_file(FOLDER / "train.arrow", other.schema) as file:
    file.write_table(other)
with pa.ipc.new_stream(FOLDER / "train.arrows", arrow.schema) as stream:
    stream.write_table(arrow, max_chunksize=40)

# Row groups whose dictionaries give one level different codes, and one number in three types.
trees = [
    pa.table({"tree": pa.DictionaryArray.from_arrays(pa.array([0, 1, 2], pa.int8()), names)})
    for names in (["oak", "ash", "elm"], ["elm", "oak", "ash"])
]
with pq.ParquetWriter(FOLDER / "dictionaries.parquet", trees[0].schema) as writer:
    for group in trees:
        writer.write_table(group)
pq.write_table(pa.table({"s": [2], "day": [datetime.date(2024, 2, 29)]}), FOLDER / "integer.parquet")
pq.write_table(pa.table({"s": [2.0], "nested": [{"a": 1}]}), FOLDER / "double.parquet")
