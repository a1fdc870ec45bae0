"""Many agents on one project: whether they work at once, and what it costs to merge and check it all."""

import json
import resource
import statistics
import tempfile
from functools import partial
from pathlib import Path

from bench.harness import CLEAN, Options, format_seconds, print_table, take_turns, time_command
from bench.tools import find_built
from bench.workspaces import GIT

SIZES = (500, 5000)
EDIT_A_LINE = 'sleep 2; sed -i "$((LINE * 5))s/.*/new/" lines'


def lay_out(folder: Path, count: int, script: str, node: dict[str, object], **plan: object) -> None:
    """Commits a plan in which `count` agents run the script, each with its own $LINE."""
    fleet = {"agents": {"coder": {"uses": "command", "run": ["sh", "-c", script], "slots": 10}}}
    matrix = {"line": list(range(1, count + 1))}
    fix: dict[str, object] = {"matrix": matrix, "prompt": "Fix ${{ matrix.line }}.", **node}
    nodes = {"fix": fix}
    if plan.pop("has_commands", False):
        nodes["pack"] = {"matrix": matrix, "needs": "fix", "run": "true"}
    (folder / "plan.yaml").write_text(json.dumps({"fleet": fleet, "nodes": nodes, **plan}))
    (folder / "lines").write_text("".join(f"{line}\n" for line in range(100)))
    for arguments in ("init -q", "add .", "commit -q -m plan"):
        time_command([*GIT, *arguments.split()], folder)


def time_run(fleetrun: str, count: int, script: str, node: dict[str, object], **plan: object) -> float:
    with tempfile.TemporaryDirectory(prefix="fleetrun-bench.") as folder:
        lay_out(Path(folder), count, f"read -r _ LINE; LINE=${{LINE%.}}; {script}", node, **plan)
        return time_command([*CLEAN, fleetrun, "plan.yaml", "-q"], Path(folder))


def processor_time() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def compare_with_one(fleetrun: str, rounds: int) -> None:
    rows = []
    for land in ("tree", "branches"):
        node: dict[str, object] = {"verify": [{"run": "test -s lines"}]}
        timers = [partial(time_run, fleetrun, count, EDIT_A_LINE, node, land=land) for count in (1, 10)]
        one, ten = take_turns(timers, rounds)
        ratio = statistics.median(many / single for single, many in zip(one, ten))
        rows.append(
            [land, *(format_seconds(statistics.median(times)) for times in (one, ten)), f"{ratio:.2f}"]
        )
    print_table(["`land`", "1 agent of 2 s", "10 that edit one file", "Ratio"], rows)


def show_growth(fleetrun: str) -> None:
    shapes: list[tuple[str, str, dict[str, object]]] = [
        ("the same check", "true", {}),
        ("a check of its own, and a command", "test -e f${{ matrix.line }}", {"has_commands": True}),
        ("a branch", "true", {"land": "branches"}),
    ]
    rows = []
    for name, check, plan in shapes:
        rows.append([name])
        for count in SIZES:
            before = processor_time()
            time_run(fleetrun, count, "echo new > f$LINE", {"verify": [{"run": check}]}, **plan)
            rows[-1].append(format_seconds((processor_time() - before) / count))
    print_table(["Each agent has", *(f"Processor time an agent, of {count:,}" for count in SIZES)], rows)


def run(options: Options) -> None:
    fleetrun = find_built(options.build / "fleetrun")
    compare_with_one(fleetrun, options.rounds)
    show_growth(fleetrun)
