"""A generated graph of commands: redo exactly what a change affects, and never hand over a stale file.

What each run should leave is computed here, without fleetrun.
"""

import itertools
import os
import random
import re
import shutil
import subprocess

import pytest

from support import FLEETRUN, HANG, MIB, Project, await_file, eventually, shell
from test_cache import DAMAGE, Tally, cache_files, hits, size_of
from test_faults import from_script
from test_floods import SANITIZED, peak_memory
from workspaces import differences, tree

MODULUS = 1_000_000_007
# Folds the first word of each input into one number, so that the rest of a line is a comment.
STEP = f"""
    echo "$FLEETRUN_NODE" >> "$TALLY"
    out=$1 sum=0
    shift
    for file; do
        read -r value comment < "$file"
        sum=$(( (sum * 31 + value) % {MODULUS} ))
    done
    if test "$FLEETRUN_NODE" = "$HELD"; then echo half > "$out"; touch ../held; {HANG}; fi
    echo $sum > "$out"
"""


def layers(count, width):
    chance = random.Random(1)
    above = [range((node // width - 1) * width, node // width * width) for node in range(count * width)]
    return [sorted(chance.sample(layer, 2)) if layer.start >= 0 else [] for layer in above]


SHAPES = {
    "layers": layers(10, 20),
    "chain": [[node - 1] if node else [] for node in range(200)],
    "funnel": [*[[]] * 199, list(range(199))],
}
MIDDLE = 150
shapes = pytest.mark.parametrize("graph", SHAPES.values(), ids=SHAPES)


def names(nodes):
    return sorted(f"n{node}" for node in nodes)


class Build:
    """A project in which node i makes out/i from src/i and the outputs of the nodes graph[i]."""

    def __init__(self, project, graph, **keys):
        self.project, self.graph, self.tally = project, graph, Tally(project)
        self.everything = names(range(len(graph)))
        self.plan = {"nodes": {}, **keys}
        for node, needs in enumerate(graph):
            project.write(f"src/{node}", f"{1000 + node}\n".encode())
            inputs = [f"src/{node}", *(f"out/{need}" for need in needs)]
            self.plan["nodes"][f"n{node}"] = {
                "run": ["sh", "-e", "step.sh", f"out/{node}", *inputs],
                "needs": names(needs),
                "inputs": ["step.sh", *inputs],
                "outputs": [f"out/{node}"],
            }
        project.write("step.sh", STEP)
        project.write("plan.yaml", self.plan)
        (project.root / "out").mkdir()

    def run(self, *arguments):
        """Returns the nodes that started, of a run that must pass and report all others as hits."""
        result = self.project.run(self.plan, *arguments)
        assert result.status == 0, result
        ran = self.tally.take()
        passed = [name for name, status in result.statuses.items() if status == "passed"]
        assert sorted(ran + hits(result)) == sorted(passed)
        return ran

    def wrong_outputs(self):
        """The nodes whose output is not that of a clean build."""
        sums = []
        for node, needs in enumerate(self.graph):
            total = int(self.project.read(f"src/{node}").split()[0])
            for need in needs:
                total = (total * 31 + sums[need]) % MODULUS
            sums.append(total)
        made = {path.name: path.read_bytes() for path in self.project.root.glob("out/*")}
        return names(node for node, total in enumerate(sums) if made.get(str(node)) != b"%d\n" % total)

    def downstream(self, first):
        found = {first}
        for node, needs in enumerate(self.graph):
            if found.intersection(needs):
                found.add(node)
        return names(found)

    def upstream(self, last):
        found = {last}
        for node in range(last, -1, -1):
            if node in found:
                found.update(self.graph[node])
        return names(found)

    def remove_outputs(self):
        for path in self.project.root.glob("out/*"):
            path.unlink()


@pytest.fixture
def small(project):
    return Build(project, layers(5, 8))


@pytest.fixture
def built(small):
    assert small.run() == small.everything
    return small


# Validation.

FAULTS = {
    "cycle": ("{run: touch ran, needs: [last]}", "{run: touch ran, needs: [first]}", "cycle", 1),
    "unknown need": ("{run: touch ran}", "{run: touch ran, needs: [absent]}", "absent", 1),
    "two producers": ("{run: touch ran, outputs: [a.o]}", "{run: touch ran, outputs: [a.o]}", "a.o", 2),
}


@pytest.mark.parametrize("command", [["check"], []], ids=["check", "run"])
@pytest.mark.parametrize("first, last, word, places", FAULTS.values(), ids=FAULTS)
def test_faulty_graph_is_refused_with_line_numbers(project, command, first, last, word, places):
    sound = [f"  n{node}: {{run: touch ran}}" for node in range(300)]
    project.write("plan.yaml", "\n".join(["nodes:", *sound, f"  first: {first}", f"  last: {last}", ""]))
    result = project.fleetrun(*command, "plan.yaml")
    assert (result.status, project.has("ran")) == (2, False) and word in result.stderr, result
    lines = set(re.findall(r"(?:plan\.yaml:|line )(\d+)", result.stderr))
    assert lines <= {"302", "303"} and len(lines) >= places, result


# A cold run.


def test_job_limit_is_reached_and_never_passed_while_hashing(project):
    script = f"""
        echo 1 >> changes
        if (( $(grep -cx 1 changes) >= 3 )); then touch full; fi
        {await_file("full")}
        cp source $FLEETRUN_NODE
        echo -1 >> changes
    """
    project.write("source", "text")
    nodes = {f"n{node}": shell(script, inputs=["source"], outputs=[f"n{node}"]) for node in range(20)}
    assert project.run({"nodes": nodes}, "-j", "3").status == 0
    assert max(itertools.accumulate(map(int, project.read("changes").split()))) == 3


def test_no_slot_stands_idle_while_a_node_is_ready(built):
    built.project.write("src/0", "1\n")
    last = {"run": "touch done", "needs": built.everything}
    nodes = {"slow": shell(await_file("done"), inputs=["step.sh"]), **built.plan["nodes"], "last": last}
    assert built.project.run({"nodes": nodes}, "-j", "2").status == 0
    assert built.tally.take() == built.downstream(0)


# What a change reruns.


@shapes
def test_each_run_redoes_exactly_what_changed(project, graph):
    build = Build(project, graph)
    source = project.root / f"src/{MIDDLE}"
    assert (build.run(), build.wrong_outputs()) == (build.everything, [])
    assert build.run() == [], "nothing changed"

    for path in [*project.root.glob("src/*"), *project.root.glob("out/*")]:
        os.utime(path)
    assert build.run() == [], "only timestamps changed"

    before = source.stat()
    source.write_text("7777\n")
    os.utime(source, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert source.stat().st_size == before.st_size
    assert (build.run(), build.wrong_outputs()) == (build.downstream(MIDDLE), [])

    source.write_text("7777 and a comment\n")
    assert build.run() == names([MIDDLE]), "its output is the same"

    (project.root / "out/3").unlink()
    project.write(f"out/{MIDDLE}", "5\n")
    assert set(build.run()) <= set(names([3, MIDDLE]))
    assert build.wrong_outputs() == []


def test_changed_command_or_variable_reruns_that_node_alone(built):
    built.plan["nodes"]["n9"]["run"][1] = "-ef"
    built.plan["nodes"]["n20"]["env"] = {"LEVEL": "2"}
    assert (built.run(), built.wrong_outputs()) == (names([9, 20]), [])


def test_file_that_joins_or_leaves_a_pattern_reruns_that_node(built):
    built.project.write("extra/a.h", "")
    built.plan["nodes"]["n9"]["inputs"].append("extra/**/*.h")
    assert built.run() == ["n9"]
    built.project.write("extra/deep/b.h", "")
    assert built.run() == ["n9"]
    built.project.write("extra/deep/b.txt", "")
    assert built.run() == []
    (built.project.root / "extra/a.h").unlink()
    assert built.run() == ["n9"]


def test_output_altered_behind_its_size_and_timestamp_is_put_right(built):
    assert built.run() == []
    output = built.project.root / "out/2"
    before = output.stat()
    output.write_text("9" * (before.st_size - 1) + "\n")
    os.utime(output, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert set(built.run()) <= {"n2"} and built.wrong_outputs() == []


def test_dry_run_names_what_a_change_may_reach(built):
    built.project.write("src/9", "1\n")
    before = tree(built.project.root)
    nodes = built.project.run(built.plan, "--dry-run").nodes
    assert (built.tally.take(), differences(before, tree(built.project.root))) == ([], [])
    expected = dict.fromkeys(built.everything, "cached") | dict.fromkeys(built.downstream(9), "maybe")
    assert {name: node["action"] for name, node in nodes.items()} == expected | {"n9": "run"}
    assert built.run() == built.downstream(9)


@shapes
def test_one_target_or_one_node_and_all_after_it(project, graph):
    build = Build(project, graph)
    assert build.run("--only", "n50") == build.upstream(50)
    assert build.run() == sorted(set(build.everything) - set(build.upstream(50)))
    project.write(f"src/{MIDDLE}", "1\n")
    assert (build.run("--from", f"n{MIDDLE}"), build.wrong_outputs()) == (build.downstream(MIDDLE), [])


def test_from_leaves_unrelated_nodes_alone(built):
    other = next(node for node in range(32, 40) if f"n{node}" not in built.downstream(24))
    built.project.write("src/24", "1\n")
    built.project.write(f"src/{other}", "1\n")
    assert (built.run("--from", "n24"), built.wrong_outputs()) == (built.downstream(24), names([other]))


# Failures and floods.


@shapes
def test_failure_blocks_only_its_descendants_and_each_names_it(project, graph):
    build, culprit = Build(project, graph), f"n{MIDDLE}"
    project.write(f"src/{MIDDLE}", "(\n")
    result = project.run(build.plan)
    blocked = set(build.downstream(MIDDLE)) - {culprit}
    expected = dict.fromkeys(build.everything, "passed") | dict.fromkeys(blocked, "skipped")
    assert (result.status, result.statuses) == (1, expected | {culprit: "failed"})
    assert {name: result.nodes[name]["blocked_by"] for name in blocked} == dict.fromkeys(blocked, [culprit])
    assert build.tally.take() == sorted(set(build.everything) - blocked)
    project.write(f"src/{MIDDLE}", "1\n")
    assert (build.run(), build.wrong_outputs()) == (build.downstream(MIDDLE), [])


def test_node_that_prints_a_gigabyte_stalls_nothing(small):
    flood = shell(f"head -c 1G /dev/zero; {await_file('done')}", inputs=["step.sh"])
    nodes = {"flood": flood, **small.plan["nodes"], "last": {"run": "touch done", "needs": small.everything}}
    try:
        result = small.project.run({"nodes": nodes, "cache": {"max_size": "10MB"}}, "-j", "2", report=False)
        assert (result.status, small.wrong_outputs()) == (0, [])
        assert size_of(cache_files(small.project)) <= 10 * MIB
    finally:
        shutil.rmtree(small.project.root / ".fleetrun", ignore_errors=True)


# Accidents.


@pytest.mark.parametrize("held", ["n0", "n20", "n39"])
def test_run_after_a_sigkill_equals_a_clean_build(small, held):
    project = small.project
    with project.start("plan.yaml", env={"HELD": held}) as process:
        began = eventually(lambda: project.has("../held"))
        process.kill()
    assert began and eventually(lambda: not project.processes())
    small.tally.take()
    assert held in small.run() and small.wrong_outputs() == []
    small.remove_outputs()
    assert (small.run(), small.wrong_outputs()) == ([], [])


@pytest.mark.parametrize("size", ["4k", "64k", "160k"])
def test_run_after_a_full_disk_equals_a_clean_build(project, size):
    build = Build(project, layers(5, 8), cache={"dir": "store"})
    (project.root / "store").mkdir()
    mount = f"mount -t tmpfs -o size={size} none store"
    if from_script(project, f"unshare -Urm {mount}").status:
        pytest.skip("mounting in a user namespace is not allowed")
    script = f'{mount} && {{ "$0" plan.yaml; status=$?; cp -a store kept; exit $status; }}'
    assert from_script(project, script, "unshare", "-Urm").status in (0, 3)
    (project.root / "kept").replace(project.root / "store")
    build.tally.take()
    build.remove_outputs()
    build.run()
    assert (build.wrong_outputs(), build.run()) == ([], [])


def test_run_after_scattered_damage_equals_a_clean_build(built):
    for path, damage in zip(cache_files(built.project)[::2], itertools.cycle(DAMAGE.values())):
        damage(path)
    built.remove_outputs()
    built.run()
    assert (built.wrong_outputs(), built.run()) == ([], [])


def test_run_after_two_at_once_equals_a_clean_build(project):
    build = Build(project, SHAPES["layers"])
    results = [project.finish(process) for process in [project.start("plan.yaml") for _ in range(2)]]
    assert [result.status for result in results] == [0, 0], results
    build.tally.take()
    build.run()
    assert build.wrong_outputs() == []
    build.remove_outputs()
    assert (build.run(), build.wrong_outputs()) == ([], [])


# At full size.


def test_cache_of_5000_nodes_is_made_within_limits_and_serves_a_fresh_checkout(project, tmp_path):
    first = Build(project, layers(50, 100))
    (tmp_path / "elsewhere").mkdir()
    second = Build(Project(tmp_path / "elsewhere"), first.graph)
    limited = ["sh", "-c", 'ulimit -n 256; exec "$0" plan.yaml -j 4 > /dev/null', FLEETRUN]
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    cold = subprocess.Popen(limited, cwd=project.root, env=project.env, **streams)
    peak = peak_memory(cold)
    assert (project.finish(cold).status, first.tally.take()) == (0, first.everything)
    assert SANITIZED or 0 < peak < 100_000_000
    shutil.copytree(project.root / ".fleetrun/cache", second.project.root / ".fleetrun/cache")
    project.root.rename(tmp_path / "gone")
    assert (second.run(), second.wrong_outputs()) == ([], [])
