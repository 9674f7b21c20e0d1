"""Markdown tables from result files. Every ratio is taken within one file."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .sitting import Row, ratio

Cell = Callable[[Row], str]


def _cell(path: str, show: Callable[[Any], str], over: str = "") -> Cell:
    """Shows the figure at a dotted path. `over` names the flag that marks it as a lower bound."""

    def cell(row: Row) -> str:
        value: Any = row
        for key in path.split("."):
            value = (value or {}).get(key)
        return "" if value is None else ("over " if row.get(over) else "") + show(value)

    return cell


def _three_digits(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 99.95 else f"{value:#.3g}"


def number(path: str, unit: float = 1, over: str = "") -> Cell:
    return _cell(path, lambda value: _three_digits(value / unit), over)


def shown(path: str, pattern: str = "") -> Cell:
    return _cell(path, lambda value: format(value, pattern))


def flag(path: str) -> Cell:
    return _cell(path, lambda value: "yes" if value else "**no**")


def judged(row: Row) -> str:
    remark = " **miss**" if row.get("passed") is False else " **unsure**" if row.get("unsure") else ""
    return shown("error", ".1e")(row) + remark


def _fastest(row: Row) -> str:
    return "" if "rival" not in row else f"{row['rival']}, {number('rival_seconds', over='rival_over')(row)}"


MS, MB = 1e-3, 1e6
RUN = {"Seconds": number("seconds"), "Error": judged, "Gap": shown("gap", ".0e"), "Passes": shown("passes")}
FLOOR = {"Floor (s)": number("floor"), "x floor": number("times_floor")}
OVER_FLOOR = {"Floor (s)": number("floor"), "Over it (s)": shown("over_floor", ".2f")}
TARGET = {"Target": shown("target", "g")}
RIVAL = {"Fastest peer (s)": _fastest, "Speed-up": number("speed_up", over="rival_over")}
LONGER = {"Further passes for the best": shown("longer_passes")}
PASS = {"Pass (ms)": number("pass_seconds", MS)}
MEMORY = {"Host (MB)": number("host_bytes", MB), "Device, by the driver (MB)": number("driver_bytes", MB)}
PEER = {
    "Version": shown("version"),
    "Loading (s)": number("loading", over="loading_over"),
    "Solver (s)": number("solver", over="solver_over"),
    "Whole (s)": number("seconds", over="over"),
    "x gpucd": number("times_gpucd", over="over"),
}
SEARCH = {"Error": judged, "Runs": shown("runs")}
PHASES = ("device_start", "load", "columns", "solve", "write", "total")


@dataclass(frozen=True)
class Table:
    title: str
    source: str
    columns: dict[str, Cell]


TABLES = [
    Table(
        "Whole process", "problems", RUN | OVER_FLOOR | TARGET | RIVAL | {"Same bytes": flag("same_bytes")}
    ),
    Table(
        "Time by phase (s)",
        "problems",
        {phase.replace("_", " ").capitalize(): shown(f"run.seconds.{phase}", ".3f") for phase in PHASES}
        | {"Device": shown("run.device"), "To 1e-4": shown("within", ".3f")}
        | PASS,
    ),
    Table("Peers", "peers", PEER | {"Setting": shown("setting", "g")} | SEARCH),
    Table(
        "Solver time to 1e-4, against L-BFGS",
        "baseline",
        {
            "gpucd (s)": number("within"),
            "L-BFGS (s)": number("solver", over="solver_over"),
            "x gpucd": number("times_gpucd", over="solver_over"),
            "Iterations": shown("iterations"),
            "On": shown("version"),
        }
        | SEARCH,
    ),
    Table("On the CPU", "cpu", RUN | RIVAL),
    Table("Many classes on the CPU", "classes", RUN | {"Same bytes": flag("same_bytes")}),
    Table(
        "Peers on many classes",
        "class_peers",
        {"gpucd (s)": number("gpucd")}
        | PEER
        | {"Setting": shown("setting", "g"), "Evaluations": shown("iterations")}
        | SEARCH,
    ),
    Table(
        "Growth with the classes",
        "outputs",
        {
            "Seconds": number("seconds"),
            "Passes": shown("passes"),
            "Converged": flag("converged"),
            "Host (MB)": number("host_bytes", MB),
            "Device (MB)": number("device_bytes", MB),
            "A pass, for each class (us)": number("pass_seconds_each", 1e-6),
            "Device, for each class (MB)": number("device_bytes_each", MB),
        },
    ),
    Table("From a gzip file", "gzip", RUN | {"Loading (MB of text a second)": number("text_speed", MB)}),
    Table(
        "From tables",
        "tables",
        {
            "Seconds": number("seconds"),
            "x keys": number("times_keys"),
            "Loading (s)": number("run.seconds.load"),
            "Objective, above that of keys": shown("above_keys", ".1e"),
            "All rows": flag("all_rows"),
            "Host (MB)": number("host_bytes", MB),
        },
    ),
    Table(
        "Selectors",
        "selectors",
        RUN | {"x default": number("times_default"), "Same bytes": flag("same_bytes")},
    ),
    Table(
        "A tiny file",
        "tiny",
        {
            "File": shown("file"),
            "Milliseconds": number("seconds", MS),
            "Device": shown("device"),
            "Same bytes": flag("same_bytes"),
        },
    ),
    Table("Another seed", "seed", RUN | LONGER | OVER_FLOOR | TARGET),
    Table("Other penalties and units", "robustness", RUN | LONGER),
    Table(
        "Peak memory, in bytes an entry",
        "memory",
        {
            "Device": number("device_per_entry"),
            "Device, by the driver": number("driver_per_entry"),
            "Host": number("host_per_entry"),
            "Device, over the file's size": number("device_per_file_byte"),
        },
    ),
    Table(
        "Growth at ten times the rows",
        "growth",
        {
            "Time a pass": number("pass_seconds_growth"),
            "Device memory": number("device_bytes_growth"),
            "Host memory": number("host_bytes_growth"),
        },
    ),
    Table(
        "Kernels",
        "kernels",
        {
            "Launches": shown("launches"),
            "Each (us)": number("launch_seconds", 1e-6),
            "Of memory bandwidth": shown("memory_share", ".0%"),
            "Of L2 throughput": shown("cache_share", ".0%"),
            "L2 hits": shown("cache_hits", ".0%"),
        },
    ),
    Table(
        "Shards on one GPU",
        "shards",
        RUN
        | PASS
        | {
            "x passes of one": number("times_passes"),
            "Fullest / mean": shown("balance", ".3f"),
            "Exchanged a pass (MB)": number("exchanged_per_pass", MB),
            "Same bytes as one": flag("as_one_shard"),
        },
    ),
    Table(
        "Past GPU memory",
        "streaming",
        RUN
        | PASS
        | {
            "Copy (ms)": number("copy_seconds", MS),
            "x copy": number("times_copy"),
            "Device (MiB)": number("device_bytes", 2**20),
            "With CUDA's context (MiB)": number("driver_bytes", 2**20),
        },
    ),
    Table(
        "Through a pipe",
        "pipe",
        {
            "Entries": shown("entries", ","),
            "Seconds, with the generator": number("seconds"),
            "Solver (s)": number("run.seconds.solve"),
            "Converged": flag("converged"),
            "Held-out loss": shown("held_out_loss", ".5f"),
            "From a sixth of the rows": shown("usual_loss", ".5f"),
        },
    ),
    Table(
        "From a .csc file",
        "columns",
        RUN | {"From text (s)": number("text_seconds"), "Converting (s)": number("convert_seconds")},
    ),
    Table(
        "predict", "predict", {"Seconds": number("seconds")} | FLOOR | MEMORY | {"All rows": flag("all_rows")}
    ),
    Table(
        "update",
        "update",
        {"Seconds": number("seconds")}
        | FLOOR
        | MEMORY
        | {"Held-out loss": shown("held_out_loss", ".5f"), "Above train's": shown("above_train", "+.2%")},
    ),
    Table("pull", "pull", {"Billion keys a second": number("keys_per_second", 1e9)}),
    Table(
        "Paths and cross-validation",
        "paths",
        {"Seconds": number("seconds"), "Strengths": shown("strengths"), "Error of the saved model": judged}
        | FLOOR
        | TARGET,
    ),
    Table(
        "The same strengths in other tools",
        "path_peers",
        PEER | {"Fits done": shown("fits"), "Objective, above gpucd's": shown("above_gpucd", ".1e")},
    ),
]


def _with_rival(row: Row, sitting: list[Row]) -> Row:
    """Adds the fastest peer of the same sitting. If that one was stopped, its time bounds them all."""
    rivals = [
        rival
        for rival in sitting
        if rival["table"] == "peers" and rival.get("problem") == row["name"] and "seconds" in rival
        if row["table"] == "problems" or rival["kind"] == "cpu"
    ]
    if not rivals:
        return row
    rival = min(rivals, key=lambda each: each["seconds"])
    return row | {
        "rival": "all" if rival["over"] else rival["peer"],
        "rival_seconds": rival["seconds"],
        "rival_over": rival["over"],
        "speed_up": ratio(rival["seconds"], row.get("seconds")),
    }


def _rows(source: str, results: list[Row]) -> list[Row]:
    """One row a name: the last, unless that would lose a figure or a comparison with the peers."""
    chosen: dict[str, Row] = {}

    def worth(row: Row) -> tuple[bool, bool]:
        return "failure" not in row, "rival" in row

    for number_, result in enumerate(results, 1):
        for found in result["rows"]:
            if found["table"] == source:
                row: Row = {**_with_rival(found, result["rows"]), "sitting": number_}
                if worth(row) >= worth(chosen.get(row["name"], row)):
                    chosen[row["name"]] = row
    return list(chosen.values())


def _markdown(title: str, rows: list[Row], columns: dict[str, Cell]) -> str:
    """Leaves out the columns that are empty."""
    used = {header: cell for header, cell in columns.items() if any(cell(row) for row in rows)}
    lines = [list(used), ["---"] * len(used), *([cell(row) for cell in used.values()] for row in rows)]
    return f"### {title}\n\n" + "".join(
        "| " + " | ".join(text.replace("|", "\\|") for text in line) + " |\n" for line in lines
    )


def write(results: list[Row]) -> str:
    which = {"Sitting": shown("sitting")} if len(results) > 1 else {}
    machines = [
        {"sitting": number_, "scale": result["settings"]["scale"], **result["machine"]}
        for number_, result in enumerate(results, 1)
    ]
    described = {key.upper() if len(key) == 3 else key.capitalize(): shown(key) for key in machines[0]}
    tables = [_markdown("Machine", machines, described)]
    for table in TABLES:
        if rows := _rows(table.source, results):
            columns = {"": shown("name")} | table.columns | which | {"Not measured": shown("failure")}
            tables.append(_markdown(table.title, rows, columns))
    return "\n".join(tables)
