"""What reading and serving a bus cost as its log grows. The bus is the tests' own, and far slower than
fleetrun, so these are fleetrun's processor times."""

import runpy
import tempfile
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from bench.harness import BenchError, Options, Timer, print_growth, processor_seconds, time_on_processor
from bench.project import Project
from bench.tools import find_built

SIZES = (2_000, 20_000)
SERVED = 20
PATIENCE_SECONDS = 60
MOCK_BUS = Path(__file__).resolve().parents[1] / "tests/mock/mock_bus.py"
PLAN = "fleet: {bus: {url: '%s', interests: [task.*], poll: 10ms}}\nnodes: {work: {run: /bin/true}}\n"


def time_worker(project: Project, bus: Any) -> float:
    """From its start, through reading the log, to its last resolve."""
    tasks = [bus.publish("task.build") for _ in range(SERVED)]
    before, deadline = processor_seconds(), time.monotonic() + PATIENCE_SECONDS
    with project.server("listen", "plan.yaml"):
        while bus.state(tasks[-1])[0] != "resolved":
            if time.monotonic() > deadline:
                raise BenchError(f"the worker did not resolve {SERVED} facts")
            time.sleep(0.1)
    return processor_seconds() - before


def works(fleetrun: str, home: Path, bus: Any, size: int) -> dict[str, Timer]:
    project = Project(fleetrun, home, {"plan.yaml": PLAN % bus.url})
    first = bus.publish("note.first")
    for number in range(size - 1):
        bus.publish("note.made", {"text": f"Note {number} says little. " * 8}, f"author-{number % 20}")
    actions = ("ping", "publish note.more", "query note.*", "roster", "state ID", "causation ID")
    return {
        **{
            f"`bus {action}`": partial(
                time_on_processor,
                [*project.program, "bus", *action.replace("ID", first).split(), "--url", bus.url],
                project.root,
            )
            for action in actions
        },
        f"`listen`, for {SERVED} facts": partial(time_worker, project, bus),
    }


def run(options: Options) -> None:
    print("Processor time, from start to exit.\n")
    fleetrun = find_built(options.build / "fleetrun")
    mock_bus = runpy.run_path(str(MOCK_BUS))["MockBus"]
    with tempfile.TemporaryDirectory(prefix="fleetrun-bench.") as folder, ExitStack() as stack:
        each = [
            works(fleetrun, Path(folder, str(size)), stack.enter_context(mock_bus(claim_timeout=60)), size)
            for size in SIZES
        ]
        print_growth("facts", SIZES, each, options.rounds)
