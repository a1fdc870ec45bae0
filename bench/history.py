"""Whether anything slows down as a project's runs pile up."""

import shutil
import tempfile
from functools import partial
from pathlib import Path

from bench.graphs import layered
from bench.harness import Options, Timer, print_growth
from bench.project import Project
from bench.tools import Workload, find_built, for_fleetrun

SIZES = (1_000, 10_000)
NODES = 20
FLEET = "agents: {script: {uses: command, run: [cat]}}\n"


def pile_up(project: Project, size: int) -> None:
    """The newest run is real. The others are copies of it under earlier ids."""
    project.timer("plan.yaml")()
    archive, run = project.latest_archive(), project.latest_run()
    for number in range(size - 1):
        earlier = f"20200101-000000-{number:06}"
        shutil.copytree(archive.with_name(run), archive.with_name(earlier))
        shutil.copy(archive, archive.with_name(f"{earlier}.tar.zst"))


def works(project: Project) -> dict[str, Timer]:
    lines = (
        "runs",
        "runs --all",
        "show",
        "show 000000-000500",
        "logs",
        "resume",
        "gc --dry-run",
        "plan.yaml",
    )
    return {
        **{f"`{line}`": project.timer(line) for line in lines},
        "`ask`": project.timer("ask --fleet fleet.yaml Hello."),
        **{
            f"dashboard: `{path}`": partial(project.time_request, path)
            for path in ("/", "/api/runs", "/api/agents", "/metrics")
        },
        "dashboard: a run": partial(project.time_request, f"/api/runs/{project.latest_run()}"),
        **{f"MCP `{tool}`": partial(project.time_tool, tool) for tool in ("runs", "status", "metrics")},
    }


def run(options: Options) -> None:
    print(f"Each stored run has {NODES} nodes.\n")
    fleetrun = find_built(options.build / "fleetrun")
    files = {**for_fleetrun(Workload(layered(NODES, 5, seed=1), "/bin/true", jobs=2))[1], "fleet.yaml": FLEET}
    with tempfile.TemporaryDirectory(prefix="fleetrun-bench.") as folder:
        projects = [Project(fleetrun, Path(folder, str(size)), files) for size in SIZES]
        for project, size in zip(projects, SIZES):
            pile_up(project, size)
        print_growth("runs", SIZES, [works(project) for project in projects], options.rounds)
