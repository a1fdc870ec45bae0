"""How long a very large plan takes to read and validate, beside ninja's and Task's reading of the same."""

import subprocess
from dataclasses import replace

from bench.graphs import Graph, chain, layered
from bench.harness import BenchError, Contender, Options, compare, fresh_folder, print_results
from bench.tools import Workload, find_built, find_ninja, find_task, for_fleetrun, for_ninja, for_task

SMALL, SIZE = 10_000, 100_000
LAYER_WIDTH = 100
SEED = 1
# ninja recurses along a chain, and overflows the usual stack. fleetrun gets no such help.
LARGEST_STACK = ["sh", "-c", 'ulimit -s "$(ulimit -H -s)" && exec "$@"', "sh"]


def workload(graph: Graph) -> Workload:
    return Workload(graph, "/bin/true", jobs=1)


def rehearse(contender: Contender) -> subprocess.CompletedProcess[str]:
    with fresh_folder(contender) as folder:
        return subprocess.run(contender.argv, cwd=folder, capture_output=True, text=True)


def fleetrun_check(fleetrun: str, graph: Graph) -> Contender:
    """Exit status 0 could also mean that it never looked, so rehearse with a cycle in the last two nodes."""
    _, files = for_fleetrun(workload(graph))
    contender = Contender("fleetrun check", [fleetrun, "check", "plan.yaml"], files)
    cyclic = [*graph[:-2], [len(graph) - 1], [len(graph) - 2]]
    refusal = rehearse(replace(contender, files=for_fleetrun(workload(cyclic))[1]))
    if refusal.returncode != 2 or "cycle" not in refusal.stderr:
        raise BenchError(f"fleetrun check missed a cycle at the end of the plan:\n{refusal.stderr[-2000:]}")
    return contender


def ninja_dry_run(name: str, ninja: str, graph: Graph) -> Contender:
    contender = Contender(f"{name} -n", [*LARGEST_STACK, ninja, "-n"], for_ninja(workload(graph))[1])
    listed = rehearse(contender).stdout.count("/bin/true")
    if listed != len(graph):
        raise BenchError(f"{contender.name} listed {listed} commands for a graph of {len(graph)}")
    return contender


def run(options: Options) -> None:
    print("Nothing is started. ninja's stack limit is lifted, or the chain would crash it.")
    fleetrun = find_built(options.build / "fleetrun")
    ninja, task = find_ninja(options), find_task(options)
    layers = layered(SIZE, LAYER_WIDTH, SEED)
    for title, graph in {
        f"{SMALL:,} nodes in layers of {LAYER_WIDTH}": layered(SMALL, LAYER_WIDTH, SEED),
        f"{SIZE:,} nodes in layers of {LAYER_WIDTH}": layers,
        f"A chain of {SIZE:,}": chain(SIZE),
    }.items():
        peers = [ninja_dry_run(*ninja, graph)] if ninja else []
        print_results(title, compare([*peers, fleetrun_check(fleetrun, graph)], options.rounds))
    if task:
        listing = Contender(f"{task[0]} --list-all", [task[1], "--list-all"], for_task(workload(layers))[1])
        print_results("The layers beside Task, once", compare([fleetrun_check(fleetrun, layers), listing], 1))
