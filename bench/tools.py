"""The tools under comparison: where each is found, and how it is told to run a graph."""

import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.graphs import Graph, final_nodes
from bench.harness import BenchError, Contender, Options


@dataclass(frozen=True)
class Workload:
    graph: Graph
    command: str  # What every node runs: an absolute path and plain words, which no tool needs quoted.
    jobs: int
    arguments: Sequence[str] = ()  # If given, a further word for each node.

    def command_of(self, node: int) -> str:
        return f"{self.command} {self.arguments[node]}" if self.arguments else self.command


Invocation = tuple[list[str], dict[str, str]]  # Arguments, and files by name.
Peer = tuple[str, str]  # A name with its version, and the program.


@dataclass(frozen=True)
class Tool:
    name: str
    program: str
    translate: Callable[[Workload], Invocation]

    def contender(self, workload: Workload) -> Contender:
        arguments, files = self.translate(workload)
        return Contender(self.name, [self.program, *arguments], files)


def names(nodes: Iterable[int], separator: str = " ") -> str:
    return separator.join(f"n{node}" for node in nodes)


def for_bare(workload: Workload) -> Invocation:
    return [str(workload.jobs), str(len(workload.graph)), *workload.command.split()], {}


def for_fleetrun(workload: Workload) -> Invocation:
    plan = "nodes:\n" + "".join(
        f"  n{node}: {{run: {workload.command_of(node)}, needs: [{names(needs, ', ')}]}}\n"
        for node, needs in enumerate(workload.graph)
    )
    return ["plan.yaml", "-j", str(workload.jobs)], {"plan.yaml": plan}


def for_make(workload: Workload) -> Invocation:
    rules = f".PHONY: all {names(range(len(workload.graph)))}\nall: {names(final_nodes(workload.graph))}\n"
    rules += "".join(
        f"n{node}: {names(needs)}\n\t{workload.command_of(node)}\n"
        for node, needs in enumerate(workload.graph)
    )
    return ["-j", str(workload.jobs)], {"Makefile": rules}


def for_ninja(workload: Workload) -> Invocation:
    rules = f"rule run\n  command = {workload.command}{' $word' if workload.arguments else ''}\n" + "".join(
        f"build n{node}: run {names(needs)}\n"
        + (f"  word = {workload.arguments[node]}\n" if workload.arguments else "")
        for node, needs in enumerate(workload.graph)
    )
    return ["-j", str(workload.jobs)], {"build.ninja": rules}


def for_task(workload: Workload) -> Invocation:
    # Without `run: once`, Task runs a node again for every path that leads to it.
    tasks = "version: '3'\nrun: once\ntasks:\n"
    tasks += f"  default: {{deps: [{names(final_nodes(workload.graph), ', ')}]}}\n"
    tasks += "".join(
        f"  n{node}: {{cmds: [{workload.command_of(node)}], deps: [{names(needs, ', ')}]}}\n"
        for node, needs in enumerate(workload.graph)
    )
    return ["--concurrency", str(workload.jobs)], {"Taskfile.yml": tasks}


def find_built(path: Path) -> str:
    if not path.is_file():
        raise BenchError(f"{path} is missing; `make bench` builds it")
    return str(path)


def find_or_install_task(build: Path) -> str | None:
    """Debian has no package of Task, so conda-forge's goes under the build folder."""
    prefix = build / "bench" / "go-task"
    installed = prefix / "bin" / "task"
    if on_path := shutil.which("task"):
        return on_path
    if not installed.exists() and shutil.which("micromamba"):
        print(f"Installing Task in {prefix}", file=sys.stderr)
        create = ["micromamba", "create", "--yes", "--quiet", "--prefix", str(prefix)]
        subprocess.call([*create, "-c", "conda-forge", "go-task"], stdout=sys.stderr)
    return shutil.which(str(installed))


def version_of(program: str) -> str:
    banner = subprocess.run([program, "--version"], capture_output=True, text=True).stdout
    version = re.search(r"\d+(\.\d+)+", banner)
    return version[0] if version else "(unknown version)"


def introduce(name: str, program: str | None, remedy: str) -> Peer | None:
    if not program:
        print(f"{name} is missing, and left out. To include it: {remedy}.")
        return None
    return f"{name} {version_of(program)}", program


def find_make(options: Options) -> Peer | None:
    return introduce("make", shutil.which("make"), "`apt-get install make`") if options.peers else None


def find_ninja(options: Options) -> Peer | None:
    remedy = "`apt-get install ninja-build`"
    return introduce("ninja", shutil.which("ninja"), remedy) if options.peers else None


def find_task(options: Options) -> Peer | None:
    remedy = "put conda-forge's go-task on PATH"
    return introduce("Task", find_or_install_task(options.build), remedy) if options.peers else None


def find_tools(options: Options) -> list[Tool]:
    """Returns the bare loop, fleetrun, then the peers, and says which of those are missing."""
    tools = [
        Tool("bare", find_built(options.build / "bench" / "bare"), for_bare),
        Tool("fleetrun", find_built(options.build / "fleetrun"), for_fleetrun),
    ]
    for find, translate in ((find_make, for_make), (find_ninja, for_ninja), (find_task, for_task)):
        if peer := find(options):
            tools.append(Tool(*peer, translate))
    return tools
