"""The plot of error against solver time: one panel a problem, each from one sitting."""

import math
from pathlib import Path
from typing import Any

from .peers import PEERS
from .problems import TOLERANCE
from .sitting import Row

Curve = list[tuple[float, float]]
LEAST_ERROR = 1e-7  # the best objectives are known no better
PANELS_ACROSS = 4


def _curve(peer: Row) -> Curve:
    """L-BFGS's iterations, or else the settings that did better than every quicker one."""
    runs = sorted(peer.get("repeats", []), key=lambda run: run["seconds"])
    if runs and runs[(len(runs) - 1) // 2].get("trace"):
        return list(runs[(len(runs) - 1) // 2]["trace"])
    curve: Curve = []
    for tried in sorted(peer.get("tries", []), key=lambda tried: tried["seconds"]):
        if tried["error"] is not None and tried["error"] < (curve[-1][1] if curve else math.inf):
            curve.append((tried["seconds"], tried["error"]))
    return curve


def _panels(results: list[Row]) -> dict[str, dict[str, Curve]]:
    """Each problem's curves, from the sitting that has the most."""
    panels: dict[str, dict[str, Curve]] = {}
    for result in results:
        for ours in result["rows"]:
            if ours["table"] == "problems" and ours.get("trace"):
                rivals = (row for row in result["rows"] if row.get("problem") == ours["name"])
                curves = {"gpucd": ours["trace"]} | {
                    row["peer"]: _curve(row) for row in rivals if _curve(row)
                }
                if len(curves) >= len(panels.get(ours["name"], {})):
                    panels[ours["name"]] = curves
    return panels


def _draw(axes: Any, title: str, curves: dict[str, Curve]) -> dict[str, Any]:
    from matplotlib.ticker import NullFormatter

    lines = {}
    for name, curve in curves.items():
        style = (
            {"color": "black", "lw": 2}
            if name == "gpucd"
            else {"color": f"C{list(PEERS).index(name)}", "marker": "."}
        )
        times, errors = zip(*curve, strict=True)
        (lines[name],) = axes.loglog(times, [max(error, LEAST_ERROR) for error in errors], **style)
    axes.axhline(TOLERANCE, color="grey", linestyle="--", lw=1)
    least, most = (math.log10(limit) for limit in axes.get_xlim())
    axes.set(title=title, ylim=(LEAST_ERROR / 2, 1), xlim=(10 ** math.floor(least), 10 ** math.ceil(most)))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.grid(alpha=0.25)
    return lines


def write(results: list[Row], path: Path) -> bool:
    """False if the results hold nothing to plot."""
    import matplotlib
    from matplotlib.figure import Figure

    panels = _panels(results)
    if not panels:
        return False
    across = min(PANELS_ACROSS, len(panels))
    down = math.ceil(len(panels) / across)
    figure = Figure(figsize=(max(7, 3 * across), 2.7 * down + 1), layout="constrained")
    lines: dict[str, Any] = {}
    for number, (title, curves) in enumerate(panels.items(), 1):
        lines |= _draw(figure.add_subplot(down, across, number), title, curves)
    figure.supxlabel("Solver time in seconds, without loading")
    figure.supylabel("Relative error of the objective")
    figure.legend(list(lines.values()), list(lines), loc="outside upper center", ncols=5, frameon=False)
    with matplotlib.rc_context({"svg.hashsalt": "gpucd", "svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None})
    return True
