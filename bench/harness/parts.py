"""The parts of the benchmark, and how the command line chooses among them."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace

from . import classes, glms, kernels, paths, peers, serving, tabular, training
from .gpucd import Gpucd
from .problems import Problem, read_problems

ALL = tuple(read_problems(1))
SYNTHETIC = tuple(name for name, problem in read_problems(1).items() if not problem.data.is_real)
READABLE = tuple(name for name in SYNTHETIC if not name.startswith(("keys", "probe")))
PROBES = tuple(name for name in ALL if name.startswith("probe"))


@dataclass(frozen=True)
class Part:
    measure: Callable[[Gpucd, Problem], None] | None  # None for the peers, which take a workload at a time
    problems: tuple[str, ...]
    peers: tuple[str, ...] = ()


PARTS = {
    "problems": Part(training.plain, ALL),
    "tiny": Part(training.tiny, ("text-l2",)),
    "selectors": Part(training.selectors, ("text-l1",)),
    "memory": Part(training.memory, ("clicks-l2", "probe1000")),
    "predict": Part(serving.predict, ("clicks-l2",)),
    "update": Part(serving.update, ("keys-l2",)),
    "pull": Part(serving.pull, ("keys-l2",)),
    "columns": Part(training.columns, ("clicks-l2",)),
    "gzip": Part(training.gzipped, ("text-l2",)),
    "tables": Part(tabular.compare, ("keys-l2",)),
    "shards": Part(training.shards, ("text-l1", "clicks-l2")),
    "streaming": Part(training.streaming, ("clicks-l2",)),
    "paths": Part(paths.paths, ("text-l1",)),
    "folds": Part(paths.cross_validate, ("text-l1", "mice-l1")),
    "kernels": Part(kernels.bandwidth, ("text-l2", "clicks-l2")),
    "cpu": Part(training.cpu, ("text-l2", "text-l1", "wide-l1", "clicks-l2", "clicks-l1")),
    "peers": Part(None, tuple(name for name in ALL if name not in PROBES), tuple(peers.PEERS)),
    "torch": Part(classes.pytorch, ("fashion-l2", *PROBES)),
    "classes": Part(classes.scikit, ("wordnet-l2", "probe100")),
    "glms": Part(glms.compare, ("fremtpl2-l1",)),
    "outputs": Part(classes.growth, ("probe100",)),
    "growth": Part(training.growth, ("text-l2",)),
    "pipe": Part(training.pipe, ("clicks-l2",)),
    "seed": Part(training.seed, SYNTHETIC),
    "penalties": Part(training.penalties, READABLE + PROBES),
    "rescaled": Part(training.rescaled, READABLE),
}


def _matches(word: str, name: str) -> bool:
    return name == word or name.startswith(word + "-")


def choose(text: str) -> Part:
    """Reads PART[:WORD,...], where a word names problems or peers, whole or up to a hyphen."""
    name, _, listed = text.partition(":")
    if name not in PARTS:
        raise ValueError(f"no part is called '{name}'; there are {', '.join(PARTS)}")
    part, words = PARTS[name], listed.split(",") if listed else []
    for word in words:
        if not any(_matches(word, known) for known in ALL + part.peers):
            raise ValueError(f"'{word}' is none of {', '.join(ALL + part.peers)}")

    def named(known: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(each for each in known if any(_matches(word, each) for word in words))

    return replace(part, problems=named(ALL) or part.problems, peers=named(part.peers) or part.peers)


def measure(gpucd: Gpucd, part: Part) -> None:
    sitting = gpucd.sitting
    problems = (sitting.problems[name] for name in part.problems)
    for _, group in itertools.groupby(problems, lambda problem: problem.data):
        if part.measure is None:
            peers.compare(gpucd, list(group), list(part.peers))
            continue
        for problem in group:
            part.measure(gpucd, problem)
        sitting.discard_variants()
