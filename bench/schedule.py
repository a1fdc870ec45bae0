"""How near a runner comes to the shortest possible time, on graphs in which a few tasks are very long."""

import random
import statistics
from contextlib import ExitStack
from functools import partial

from bench.graphs import layered
from bench.harness import Options, format_seconds, fresh_folder, print_table, take_turns, time_command
from bench.tools import Workload, find_tools

JOBS = 8
MEDIAN_SECONDS = 0.06
# Nodes, their layers' width, and the seed.
GRAPHS = ((120, 24, 1), (120, 24, 2), (120, 24, 3), (1_200, 60, 4))


def long_tailed(size: int, width: int, seed: int) -> Workload:
    generator = random.Random(seed)
    seconds = [f"{MEDIAN_SECONDS * generator.lognormvariate(0, 1):.3f}" for _ in range(size)]
    return Workload(layered(size, width, seed), "/bin/sleep", JOBS, seconds)


def lower_bound(workload: Workload) -> float:
    """The longer of the critical path, and all the work shared evenly."""
    seconds = [float(argument) for argument in workload.arguments]
    ends: list[float] = []
    for own, needs in zip(seconds, workload.graph):
        ends.append(own + max((ends[need] for need in needs), default=0))
    return max(*ends, sum(seconds) / workload.jobs)


def run(options: Options) -> None:
    print(f"Sleeps of log-normal length, {JOBS} jobs, over the lower bound. Each tool has run them before.\n")
    tools = find_tools(options)[1:]  # The bare loop knows no graph.
    rows = []
    for size, width, seed in GRAPHS:
        workload = long_tailed(size, width, seed)
        contenders = [tool.contender(workload) for tool in tools]
        with ExitStack() as stack:
            timers = [
                partial(time_command, each.argv, stack.enter_context(fresh_folder(each)))
                for each in contenders
            ]
            first = take_turns(timers, 1)
            times = take_turns(timers, 1 if size > GRAPHS[0][0] else options.rounds)
        bound = lower_bound(workload)
        ratios = [f"{statistics.median(seconds) / bound:.2f}" for seconds in (first[0], *times)]
        rows.append([f"{size:,} nodes, seed {seed}", format_seconds(bound), *ratios])
    print_table(["Graph", "Lower bound", "fleetrun, first run", *(tool.name for tool in tools)], rows)
