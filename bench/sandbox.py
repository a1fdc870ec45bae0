"""What it costs to set up and remove a sandbox, beside bubblewrap and Anthropic's sandbox-runtime."""

import json
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench.harness import CLEAN, Options, format_seconds, print_table, take_turns, time_command
from bench.tools import find_built, introduce
from bench.workspaces import GIT

JOBS = 20
TRUE = "/usr/bin/true"
RUNTIME = "@anthropic-ai/sandbox-runtime"
RUNTIME_VERSION = "0.0.84"
NODE = "node@22.22.0"  # It asks for a later one than Debian has.

# What a sandbox has to cover, or to make private, in a developer's home.
HOME_FOLDERS = (".ssh", ".aws", ".gnupg", ".claude", ".cache", ".npm", ".cargo/registry")
BUBBLEWRAP = "--unshare-pid --die-with-parent --ro-bind / / --dev /dev --proc /proc --tmpfs /tmp"
RUNTIME_SETTINGS = {
    "network": {"allowedDomains": [], "deniedDomains": []},
    "filesystem": {"denyRead": ["~/.ssh", "~/.aws", "~/.gnupg"], "allowWrite": ["."], "denyWrite": []},
}
# A program that stays up pays for Node.js and the proxies once, and the baseline takes that off.
LIBRARY_USER = f"""
import {{ execSync }} from 'node:child_process';
import {{ SandboxManager }} from '{RUNTIME}';
await SandboxManager.initialize({json.dumps(RUNTIME_SETTINGS)});
for (let job = 0; job < {JOBS}; job++) {{
  execSync(process.argv[2] ? await SandboxManager.wrapWithSandbox('{TRUE}') : '{TRUE}');
  SandboxManager.cleanupAfterCommand();
}}
await SandboxManager.reset();
"""

PLAIN = {"run": [TRUE]}
WRITING = {**PLAIN, "writes": ["out/**"], "workspace": "overlay"}
NODES: dict[str, Mapping[str, object]] = {
    "plain": PLAIN,
    "writing": WRITING,
    "copying": {**WRITING, "workspace": "copy"},
    "checked": {**WRITING, "verify": [PLAIN]},
    "twice-checked": {**WRITING, "verify": [PLAIN, {"run": [TRUE, "again"]}]},
}


@dataclass(frozen=True)
class Cost:
    """What `argv` takes beyond `baseline`, for each of the jobs that both run."""

    name: str
    argv: list[str]
    baseline: list[str]
    jobs: int = JOBS


def make_project(folder: Path) -> None:
    for name, node in NODES.items():
        nodes = {f"n{number}": node for number in range(JOBS)}
        (folder / f"{name}.yaml").write_text(json.dumps({"nodes": nodes}))
    for arguments in ("init -q", "add .", "commit -q -m plans"):
        time_command([*GIT, *arguments.split()], folder)


def costs_of_fleetrun(fleetrun: str) -> list[Cost]:
    def cost(name: str, plan: str, baseline: str) -> Cost:
        return Cost(name, [fleetrun, f"{plan}.yaml", "-j1"], [fleetrun, f"{baseline}.yaml", "-j1"])

    return [
        cost("fleetrun: a node on an overlay", "writing", "plain"),
        cost("a node in a copy", "copying", "plain"),
        cost("a node's first check", "checked", "writing"),
        cost("a further check", "twice-checked", "checked"),
    ]


def find_or_install_runtime(build: Path) -> Path | None:
    """Returns the folder that holds `srt` and its Node.js."""
    prefix = build / "bench" / "sandbox-runtime"
    programs = prefix / "node_modules" / ".bin"
    if not (programs / "srt").exists() and shutil.which("npm"):
        print(f"Installing sandbox-runtime in {prefix}", file=sys.stderr)
        install = ["npm", "install", "--prefix", str(prefix), "--no-audit", "--no-fund", "--loglevel=error"]
        subprocess.call([*install, f"{RUNTIME}@{RUNTIME_VERSION}", NODE], stdout=sys.stderr)
    return programs if (programs / "srt").exists() else None


def costs_of_peers(build: Path, project: Path, home: Path) -> list[Cost]:
    def cost(name: str, wrapper: list[str], jobs: int) -> Cost:
        loop = ["sh", "-ec", f'for job in $(seq {jobs}); do "$@"; done', "loop"]
        return Cost(name, [*loop, *wrapper, TRUE], [*loop, TRUE], jobs)

    bubblewrap = introduce("bubblewrap", shutil.which("bwrap"), "`apt-get install bubblewrap`")
    if not bubblewrap:
        return []
    binding = ["--bind", str(project), str(project)]
    costs = [cost(bubblewrap[0], [bubblewrap[1], *BUBBLEWRAP.split(), *binding], JOBS)]
    programs = find_or_install_runtime(build) if shutil.which("socat") and shutil.which("rg") else None
    if not programs:
        print("sandbox-runtime is missing, and left out. To include it: `apt-get install npm socat ripgrep`.")
        return costs
    (home / ".srt-settings.json").write_text(json.dumps(RUNTIME_SETTINGS))
    script = programs.parents[1] / "library-user.mjs"
    script.write_text(LIBRARY_USER)
    node = str(programs / "node")
    return [
        *costs,
        cost(f"sandbox-runtime {RUNTIME_VERSION}, `srt`", [node, str(programs / "srt")], 2),
        Cost("the same, as a library", [node, str(script), "wrapped"], [node, str(script)]),
    ]


def measure(costs: list[Cost], project: Path, home: Path, rounds: int) -> list[list[str]]:
    commands = list(dict.fromkeys(tuple(argv) for cost in costs for argv in (cost.argv, cost.baseline)))
    timers = [partial(time_command, [*CLEAN, f"HOME={home}", *argv], project) for argv in commands]
    times = dict(zip(commands, take_turns(timers, rounds)))

    def added(cost: Cost, pick: Callable[[list[float]], float]) -> float:
        return (pick(times[tuple(cost.argv)]) - pick(times[tuple(cost.baseline)])) / cost.jobs

    return [
        [
            cost.name,
            format_seconds(added(cost, min)),
            format_seconds(added(cost, statistics.median)),
            f"{added(cost, min) / added(costs[0], min):.2f}",
        ]
        for cost in costs
    ]


def run(options: Options) -> None:
    print(f"What a sandbox adds to each of {JOBS} jobs that run `true` one after another.\n")
    costs = costs_of_fleetrun(find_built(options.build / "fleetrun"))
    build = options.build.resolve()
    with (
        tempfile.TemporaryDirectory(prefix="fleetrun-bench.") as project,
        # Not in /tmp, where one private folder would cover all its caches.
        tempfile.TemporaryDirectory(prefix="home.", dir=build) as home,
    ):
        for name in HOME_FOLDERS:
            Path(home, name).mkdir(parents=True)
        make_project(Path(project))
        if options.peers:
            costs += costs_of_peers(build, Path(project), Path(home))
        rows = measure(costs, Path(project), Path(home), options.rounds)
    print_table(["Work", "Least", "Median", "Ratio of the least"], rows)
