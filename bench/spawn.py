"""What a runner adds to the cost of starting processes, on graphs of commands that do next to nothing."""

from dataclasses import replace

from bench.graphs import chain, layered
from bench.harness import BenchError, Options, compare, fresh_folder, print_results, time_command
from bench.tools import Tool, Workload, find_tools

JOBS = 2
LAYER_WIDTH = 50
SEED = 1


def workloads() -> dict[str, Workload]:
    small, large = (layered(size, LAYER_WIDTH, SEED) for size in (1_000, 10_000))
    return {
        f"1,000 × /bin/true, {JOBS} jobs": Workload(small, "/bin/true", JOBS),
        f"10,000 × /bin/true, {JOBS} jobs": Workload(large, "/bin/true", JOBS),
        f"1,000 × /bin/echo, {JOBS} jobs": Workload(small, "/bin/echo one line of output", JOBS),
        # One job, or the bare loop, which knows no graph, would run two links at once.
        "A chain of 1,000 × /bin/true": Workload(chain(1_000), "/bin/true", jobs=1),
        "One node, from start to exit": Workload(chain(1), "/bin/true", jobs=1),
    }


def require_every_node_runs(tool: Tool, workload: Workload) -> None:
    """Exit status 0 could also mean "nothing to do", so rehearse with a command that leaves a mark."""
    rehearsal = tool.contender(replace(workload, command="/bin/mktemp mark.XXXXXXXX"))
    with fresh_folder(rehearsal) as folder:
        time_command(rehearsal.argv, folder)
        marks = len(list(folder.glob("mark.*")))
    if marks != len(workload.graph):
        raise BenchError(f"{tool.name} ran {marks} commands for a graph of {len(workload.graph)}")


def run(options: Options) -> None:
    print("Every run starts in a fresh folder. fleetrun writes its journal and archive, as it always does.")
    tools = find_tools(options)
    for title, workload in workloads().items():
        for tool in tools:
            require_every_node_runs(tool, workload)
        print_results(title, compare([tool.contender(workload) for tool in tools], options.rounds))
