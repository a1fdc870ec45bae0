"""Each command and interface, on a large plan and its run, and on one ten times as large."""

import json
import tempfile
from functools import partial
from pathlib import Path

from bench.graphs import layered
from bench.harness import Options, Timer, print_growth
from bench.project import Project
from bench.tools import find_built

SIZES = (1_000, 10_000)
NODES_PER_AGENT = 50
SEED = 7

# One agent in ten writes nothing, and so fails its check.
AGENT = """\
cat >/dev/null
for step in 1 2 3 4 5 6 7 8; do
    echo '{"type":"tool_call","id":"'$step'","tool":"read","input":{"path":"src/'$step'.c"}}'
    echo '{"type":"tool_result","id":"'$step'","output":"int part'$step';"}'
done
case $TASK in *0) ;; *) echo done >"answer.$TASK" ;; esac
echo '{"type":"usage","input_tokens":900,"output_tokens":40,"cost":0.002}'
echo '{"type":"answer","text":"The tests pass."}'
"""


def make_plan(size: int) -> str:
    agents = size // NODES_PER_AGENT
    nodes: dict[str, object] = {
        f"n{node}": {"run": f"/bin/echo part {node} is built", "needs": [f"n{need}" for need in needs]}
        for node, needs in enumerate(layered(size - agents, 50, SEED))
    }
    nodes["fix"] = {
        "matrix": {"task": list(range(agents))},
        "agent": "script",
        "prompt": "Do task ${{ matrix.task }}.",
        "env": {"TASK": "${{ matrix.task }}"},
        "writes": ["answer.${{ matrix.task }}"],
        "verify": [{"run": "test -s answer.${{ matrix.task }}"}],
        "allow_failure": True,
    }
    fleet = {"agents": {"script": {"uses": "command", "run": ["sh", "agent.sh"], "output": "events"}}}
    return json.dumps({"land": "patch", "fleet": fleet, "nodes": nodes}, indent=1)


def works(project: Project) -> dict[str, Timer]:
    project.timer("plan.yaml")()
    archive, run = project.latest_archive(), project.latest_run()
    lines = [
        *("--version", "help", "schema plan", "completion bash", "skill install --force", "doctor plan.yaml"),
        *("check plan.yaml", "graph plan.yaml", "prompt plan.yaml fix[1]", "plan.yaml --dry-run"),
        *("show", "show fix[0]", "logs", "logs n1", "report --json"),
        *(f"report --{form} ../out" for form in ("junit", "csv", "markdown", "html", "otlp", "patch")),
        *("replay ARCHIVE", "attribute ARCHIVE", "replay ARCHIVE --recheck"),
    ]
    return {
        **{
            f"`{line.replace(' ../out', '')}`": project.timer(line.replace("ARCHIVE", str(archive)))
            for line in lines
        },
        "dashboard: a run": partial(project.time_request, f"/api/runs/{run}"),
        "dashboard: metrics": partial(project.time_request, "/metrics"),
        **{
            f"MCP `{tool}`": partial(project.time_tool, tool)
            for tool in ("status", "events", "result", "metrics")
        },
        "MCP `check`": partial(project.time_tool, "check", path="plan.yaml"),
        "`resume`": project.timer("resume"),
        "`plan.yaml`": project.timer("plan.yaml"),
    }


def run(options: Options) -> None:
    print(f"One node in {NODES_PER_AGENT} is a scripted agent with a check. The rest each print a line.\n")
    fleetrun = find_built(options.build / "fleetrun")
    with tempfile.TemporaryDirectory(prefix="fleetrun-bench.") as folder:
        projects = [
            Project(fleetrun, Path(folder, str(size)), {"plan.yaml": make_plan(size), "agent.sh": AGENT})
            for size in SIZES
        ]
        print_growth("nodes", SIZES, [works(project) for project in projects], options.rounds)
