"""The coefficient table."""

from collections.abc import Mapping
from typing import Any

from ._model import Weights


class Summary(dict[str, Any]):
    """The fields of `train --summary --json`. It prints as the table."""

    def __init__(self, fields: Mapping[str, Any], text: str) -> None:
        super().__init__(fields)
        self.text = text

    def __repr__(self) -> str:
        return self.text.rstrip("\n")


def estimates_alone(weights: Weights, why: str) -> Summary:
    if len(weights.bias) > 1:
        raise ValueError("a summary describes one output, and this model has several; see coef_")
    names = ["bias", *map(str, weights.names.tolist())]
    rows = list(zip(names, [*weights.bias.tolist(), *weights.coefficients[0].tolist()], strict=True))
    width = max(map(len, names))
    table = "".join(f"{name:{width}}  {estimate:12.6g}\n" for name, estimate in rows)
    coefficients = [{"name": name, "estimate": estimate, "std_error": None} for name, estimate in rows]
    return Summary(
        {"coefficients": coefficients, "why_no_errors": why},
        f"{'':{width}}  {'estimate':>12}\n{table}\nThere are no standard errors: {why}.",
    )
