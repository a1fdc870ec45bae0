"""A graph of commands that each copy a small file: the first run, and a run in which nothing has changed.

Every tool is told the same: out/N is made from src/N, and is stale if that or the output of a need changes.
"""

import math
import os
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from bench.graphs import Graph, chain, final_nodes, funnel, layered
from bench.harness import (
    CLEAN,
    BenchError,
    Contender,
    Options,
    Result,
    print_results,
    take_turns,
    time_and_weigh,
)
from bench.tools import find_built, find_ninja, find_task, names

SIZE = 5_000
LAYER_WIDTH = 100
JOBS = 2
SEED = 1
ROUNDS_PER_COLD_RUN = 3


def outputs(nodes: Sequence[int]) -> list[str]:
    return [f"out/{node}" for node in nodes]


def with_fleetrun(program: str, graph: Graph) -> Contender:
    plan = "nodes:\n" + "".join(
        f"  n{node}: {{run: /bin/cp src/{node} out/{node}, needs: [{names(needs, ', ')}],"
        f" inputs: [src/{node}], outputs: [out/{node}]}}\n"
        for node, needs in enumerate(graph)
    )
    return Contender("fleetrun", [program, "plan.yaml", "-j", str(JOBS)], {"plan.yaml": plan})


def with_ninja(name: str, program: str, graph: Graph) -> Contender:
    rules = "rule copy\n  command = /bin/cp $in $out\n" + "".join(
        f"build out/{node}: copy src/{node} | {' '.join(outputs(needs))}\n"
        for node, needs in enumerate(graph)
    )
    return Contender(name, [program, "-j", str(JOBS)], {"build.ninja": rules})


def with_task(name: str, program: str, graph: Graph) -> Contender:
    tasks = f"version: '3'\nrun: once\ntasks:\n  default: {{deps: [{names(final_nodes(graph), ', ')}]}}\n"
    tasks += "".join(
        f"  n{node}: {{cmds: [/bin/cp src/{node} out/{node}], deps: [{names(needs, ', ')}],"
        f" sources: [{', '.join([f'src/{node}', *outputs(needs)])}], generates: [out/{node}]}}\n"
        for node, needs in enumerate(graph)
    )
    return Contender(name, [program, "--concurrency", str(JOBS)], {"Taskfile.yml": tasks})


def content(node: int) -> str:
    return f"This is line {node}.\n" * 10


class Builder:
    """One tool's runs of one graph. Each checks what the tool did, and returns its seconds."""

    def __init__(self, contender: Contender, scratch: Path) -> None:
        self.contender = contender
        self.scratch = scratch
        self.folder = scratch  # That of the latest cold run.
        self.peak_rss_kib: int | None = None  # That of the latest run.

    def cold(self) -> float:
        # Folders stay until the end, since ext4 is slow to make files just after many were deleted.
        self.folder = Path(tempfile.mkdtemp(dir=self.scratch))
        for name in ("src", "out"):
            (self.folder / name).mkdir()
        sources = {f"src/{node}": content(node) for node in range(SIZE)}
        for name, text in {**self.contender.files, **sources}.items():
            (self.folder / name).write_text(text)
        seconds = self.time()
        made = {path.name: path.read_text() for path in self.folder.glob("out/*")}
        if made != {str(node): content(node) for node in range(SIZE)}:
            raise BenchError(f"{self.contender.name} did not copy each of {SIZE} files")
        return seconds

    def unchanged(self) -> float:
        before = self.timestamps()
        seconds = self.time()
        if self.timestamps() != before:
            raise BenchError(f"{self.contender.name} wrote outputs again, though nothing had changed")
        return seconds

    def timestamps(self) -> dict[Path, int]:
        return {path: path.stat().st_mtime_ns for path in self.folder.glob("out/*")}

    def time(self) -> float:
        os.sync()  # Or this run would wait for the last one's writes.
        seconds, self.peak_rss_kib = time_and_weigh([*CLEAN, *self.contender.argv], self.folder)
        return seconds


def measure(builders: Sequence[Builder], cold: bool, rounds: int) -> list[Result]:
    timers = [partial(Builder.cold if cold else Builder.unchanged, builder) for builder in builders]
    return [
        Result(builder.contender.name, seconds, builder.peak_rss_kib)
        for builder, seconds in zip(builders, take_turns(timers, rounds))
    ]


def run(options: Options) -> None:
    cold_rounds = math.ceil(options.rounds / ROUNDS_PER_COLD_RUN)
    print(f"{JOBS} jobs. Cold runs are slow, so each tool has {cold_rounds}. Task is timed once.")
    fleetrun = find_built(options.build / "fleetrun")
    ninja, task = find_ninja(options), find_task(options)
    layers = layered(SIZE, LAYER_WIDTH, SEED)
    with tempfile.TemporaryDirectory(prefix="fleetrun-bench.") as scratch:
        for title, graph in {
            f"{SIZE // LAYER_WIDTH} layers of {LAYER_WIDTH}": layers,
            f"A chain of {SIZE:,}": chain(SIZE),
            f"{SIZE - 1:,} nodes feeding one": funnel(SIZE),
        }.items():
            peers = [with_ninja(*ninja, graph)] if ninja else []
            builders = [Builder(each, Path(scratch)) for each in (*peers, with_fleetrun(fleetrun, graph))]
            print_results(f"{title}, cold", measure(builders, cold=True, rounds=cold_rounds))
            print_results(f"{title}, unchanged", measure(builders, cold=False, rounds=options.rounds))
            if task and graph is layers:
                pair = [Builder(with_task(*task, graph), Path(scratch)), builders[-1]]
                pair[0].cold()
                print_results(f"{title}, unchanged, beside Task", measure(pair, cold=False, rounds=1))
