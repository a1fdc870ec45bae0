"""Paths that are not plain: names that look like patterns, exclusions, symlinks and empty folders."""

import json
import shutil
from shlex import quote

import pytest

from changes import agent, check, files, plan_of, task_plan
from support import FRESH, say, shell
from workspaces import checkout, tree

REFUSED = "ROLE_CONTRACT_VIOLATION"
ODD = [
    "app/[id]/page.ts",
    "app/[[...slug]]/page.ts",
    "[id].tsx",
    "{{cookiecutter.name}}/setup.py",
    "${x}",
    "back\\slash",
]


def link(project, name, target):
    path = project.root / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(target)


def put(name, text="new"):
    return f'mkdir -p "$(dirname {quote(name)})"; echo {text} > {quote(name)}'


def cached(result):
    assert result.status == 0, result
    return sorted(name for name, node in result.nodes.items() if node.get("cached"))


def planner(project, task, *steps, **expand):
    """A plan whose planner answers with one task, `task/one`, in which an agent takes the steps."""
    plan = project.agent_plan([say(json.dumps({"tasks": [{"id": "one", "goal": "Do it.", **task}]}))])
    plan["fleet"]["agents"]["worker"] = project.stand_in([*steps, "echo done"])
    plan["nodes"]["task"]["expand"] = {"agent": "worker", **expand}
    return plan


# Names that look like patterns.


@pytest.mark.parametrize("name", [*ODD, "{a,b}.txt"])
def test_odd_name_is_protected_and_writable_before_it_exists(project, name):
    assert project.run_agent([put(name)], protect=[name]).error() == REFUSED
    assert project.run_agent([put(name)], verify=[{"unchanged": name}]).error() == "VERIFY_FAILED"
    result = project.run_agent([put(name)], writes=[name], verify=[{"changed": name}])
    assert (result.status, project.read(name)) == (0, "new\n")


@pytest.mark.parametrize("name", ODD)
def test_odd_name_is_an_input(project, name):
    plan = {"nodes": {"task": {"run": ["cat", name], "inputs": [name]}}}
    for text, hits in (("one", []), ("one", ["task"]), ("two", [])):
        project.write(name, text)
        result = project.run(plan)
        assert (result.output(), cached(result)) == (text, hits)


@pytest.mark.parametrize("name", [*ODD, "{a,b}.txt"])
def test_odd_name_is_an_output(project, name):
    plan = {"nodes": {"task": shell(put(name), inputs=[], outputs=[name])}}
    project.run(plan)
    (project.root / name).unlink()
    assert (cached(project.run(plan)), project.read(name)) == (["task"], "new\n")


def test_odd_name_lifts_a_default_protection(project):
    project.write("[id]/t.sh", "true\n")
    keys = {"verify": [{"run": ["sh", "[id]/t.sh"]}]}
    assert project.run_agent(["echo : > '[id]/t.sh'"], writes=["[id]/*"], **keys).error() == REFUSED
    assert project.run_agent(["echo : > '[id]/t.sh'"], writes=["[id]/t.sh"], **keys).status == 0


@pytest.mark.parametrize("ceiling", ["app/[...slug]", "app/\\[...slug\\]", "app/*/*.ts"])
def test_task_may_name_an_odd_folder_under_its_ceiling(project, ceiling):
    name = "app/[...slug]/page.ts"
    result = project.run(planner(project, {"writes": [name]}, put(name), writes=[ceiling]))
    assert (result.status, project.has(name)) == (0, True)


# Exclusions.


@pytest.mark.parametrize("writes", [["src", "!src/gen"], ["!src/gen", "src"], ["!**/gen"]])
def test_exclusion_narrows_writes(project, writes):
    assert project.run_agent([put("src/gen/a")], writes=writes).error() == REFUSED
    result = project.run_agent([put("src/a"), "cat"], writes=writes)
    assert "(except " in result.output() and files(result) == {"src/a": "added"}


def test_exclusion_narrows_protect_and_checks(project):
    globs = ["tests", "!tests/new_*"]
    keys = {"protect": globs, "verify": [{"unchanged": globs}]}
    assert project.run_agent([put("tests/new_a")], **keys).status == 0
    assert project.run_agent([put("tests/a")], **keys).error() == REFUSED
    assert project.run_agent([put("tests/new_b")], verify=[{"changed": globs}]).error() == "VERIFY_FAILED"


def test_role_keeps_the_exclusions_of_the_one_it_extends(project):
    for name, error in (("src/gen/a", REFUSED), ("src/old/a", REFUSED), ("a", REFUSED), ("src/a", None)):
        plan = project.agent_plan([put(name)], role="narrow", writes=["**"])
        plan["fleet"]["roles"] = {
            "wide": {"writes": ["src", "!src/gen"]},
            "narrow": {"extends": "wide", "writes": ["!src/old"]},
        }
        assert project.run(plan).error() == error


@pytest.mark.parametrize("task", [{}, {"writes": ["src"]}, {"writes": ["!src/old"]}])
def test_task_cannot_escape_the_exclusions_of_its_ceiling(project, task):
    ceiling = ["src", "!src/gen"]
    assert project.run(planner(project, task, put("src/gen/a"), writes=ceiling)).error("task/one") == REFUSED
    assert project.run(planner(project, task, put("src/a"), writes=ceiling)).status == 0


def test_excluded_input_does_not_count_unless_the_node_runs_it(project):
    project.write("src/a", "")
    plan = {"nodes": {"task": {"run": "sh src/t.sh", "inputs": ["!**/*.{sh,md}", "src", "src/t.sh"]}}}
    for name, hits in (("t.sh", []), ("notes.md", ["task"]), ("a", []), ("t.sh", [])):
        project.write(f"src/{name}", f"# {sorted(tree(project.root / 'src').items())}\n")
        assert cached(project.run(plan)) == hits


def test_new_exclusion_changes_the_key(project):
    project.write("src/a", "")
    for inputs in (["src"], ["src", "!src/b"]):
        assert cached(project.run_node(run="true", inputs=inputs)) == []


def test_excluded_output_is_not_restored(project):
    script = f"{put('dist/a')}; {put('dist/log')}"
    plan = {"nodes": {"task": shell(script, inputs=[], outputs=["dist", "!dist/log"])}}
    plan["nodes"]["logger"] = shell("touch dist/log", needs=["task"], outputs=["dist/log"])
    project.run(plan)
    project.write("dist/log", "mine")
    (project.root / "dist/a").unlink()
    assert cached(project.run(plan)) == ["task"]
    assert (project.read("dist/log"), project.has("dist/a")) == ("mine", True)


@pytest.mark.parametrize(
    "keys, words", [({"outputs": ["!a"]}, "only exclusions"), ({"writes": ["!"]}, "cannot be empty")]
)
def test_senseless_exclusion_is_a_plan_error(project, keys, words):
    result = project.run({"nodes": {"task": {"run": "true", **keys}}}, report=False)
    assert result.status == 2 and words in result.stderr


def test_value_that_starts_with_a_bang_is_a_name(project):
    node = shell(put("other"), matrix={"name": ["!a"]}, writes=["${{ matrix.name }}"])
    assert project.run({"nodes": {"task": node}}).status == 1
    node["run"] = put("!a")
    assert project.run({"nodes": {"task": node}}).status == 0


# Symlinks and scope.

LAYOUTS = {
    "folder": {"tests": "real"},
    "file": {"tests/a": "../real/a"},
    "inner folder": {"tests/unit": "../real"},
    "chain": {"tests": "hop", "hop": "real"},
    "link behind a link": {"tests": "other", "other/a": "../real/a"},
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("glob", ["tests", "tests/**/a"])
def test_protection_follows_symlinks(project, backend, layout, glob):
    project.write("real/a", "strict")
    for name, target in LAYOUTS[layout].items():
        link(project, name, target)
    assert project.run(task_plan(project, backend, put("real/a"), protect=[glob])).error() == REFUSED
    assert project.run_agent([put("real/a")], verify=[{"unchanged": glob}]).error() == "VERIFY_FAILED"
    assert project.run(task_plan(project, backend, put("src/a"), protect=[glob])).status == 0


@pytest.mark.parametrize("maker", [shell("ln -s real tests"), agent("ln -s real tests")])
def test_protection_follows_a_symlink_that_a_need_makes(project, backend, maker):
    project.write("real/a", "strict")
    nodes = {"make": maker, "task": agent(put("tests/a"), protect=["tests"], needs=["make"])}
    assert project.run(plan_of(project, backend, nodes)).error() == REFUSED


@pytest.mark.parametrize(
    "keys",
    [
        {"protect": ["ci/t.sh"]},
        {"verify": [{"run": "sh ci/t.sh"}]},
        {"verify": [{"run": "make -C ci"}]},
        {"verify": [check("cd ci; make")]},
    ],
)
@pytest.mark.parametrize("step", ["echo '#' | tee -a real/*", "ln -sfn lax ci", "ln -sfn lax hop"])
def test_protected_file_cannot_be_changed_or_swapped_through_a_symlink(project, keys, step):
    for folder in ("real", "lax"):
        project.write(f"{folder}/t.sh", "true\n")
        project.write(f"{folder}/Makefile", "all:\n")
    link(project, "ci", "hop")
    link(project, "hop", "real")
    assert project.run_agent([step], **keys).error() == REFUSED


@pytest.mark.parametrize("glob", ["src", "src/a", "src/*", "*/a"])
def test_writes_may_name_a_path_through_a_symlink(project, backend, glob):
    project.write("lib/real/a", "")
    link(project, "src", "lib/real")
    result = project.run(task_plan(project, backend, put("src/a"), writes=[glob], verify=[{"changed": glob}]))
    assert (result.status, files(result)) == (0, {"lib/real/a": "modified"})


def test_naming_a_symlinked_script_lifts_its_protection(project):
    project.write("tools/t.sh", "true\n")
    link(project, "t.sh", "tools/t.sh")
    assert project.run_agent(["echo : > t.sh"], writes=["t.sh"], verify=[{"run": "sh t.sh"}]).status == 0


def test_no_other_symlink_widens_writes(project):
    project.write("tests/a", "strict")
    link(project, "src/inner", "../tests")
    assert project.run_agent([put("src/inner/a")], writes=["src"]).error() == REFUSED
    assert project.run_agent(["ln -s tests own", put("own/a")], writes=["own"]).error() == REFUSED
    plan = planner(project, {"writes": ["src/inner"]}, put("src/inner/a"), writes=["src"])
    assert project.run(plan).error("task/one") == REFUSED


def test_loops_of_symlinks_protect_no_more(project):
    link(project, "tests/top", "..")
    link(project, "tests/self", "self")
    assert project.run_agent([put("src/a")], protect=["tests"]).status == 0


# Symlinks, folders and the cache.


def build_and_pack(script, outputs):
    return {
        "nodes": {
            "build": shell(script, inputs=["in"], outputs=[outputs]),
            "pack": {"needs": ["build"], "run": "cat dist/x", "inputs": []},
        }
    }


@pytest.mark.parametrize("outputs", ["dist/x", "dist", "dist/*", "dist/**"])
@pytest.mark.parametrize("where", ["real", "../outside"])
@pytest.mark.parametrize("by_need", [False, True])
def test_output_behind_a_symlink_is_followed_and_restored(project, outputs, where, by_need):
    (project.root / where).mkdir()
    plan = build_and_pack("cp in dist/x", outputs)
    if by_need:
        plan["nodes"]["link"] = shell(f"test -L dist || ln -s {where} dist")
        plan["nodes"]["build"]["needs"] = ["link"]
    else:
        link(project, "dist", where)
    for text, hits in (("one", []), ("two", []), ("one", ["build", "pack"])):
        project.write("in", text)
        result = project.run(plan)
        assert (result.output("pack"), cached(result), project.read("dist/x")) == (text, hits, text)
    (project.root / "dist/x").unlink()
    assert (cached(project.run(plan)), project.read(f"{where}/x")) == (["build", "pack"], "one")


def test_hit_restores_a_symlink_and_the_folder_behind_it(project):
    project.write("in", "one")
    plan = build_and_pack("mkdir -p real/empty; cp in real/x; ln -sfn real dist", "dist")
    project.run(plan)
    made = tree(project.root)
    shutil.rmtree(project.root / "real")
    (project.root / "dist").unlink()
    assert (cached(project.run(plan)), tree(project.root)) == (["build", "pack"], made)


def test_hit_leaves_sources_that_an_output_only_points_to(project):
    project.write("in", "")
    project.write("src/x", "one")
    plan = build_and_pack("ln -sfn src dist", "dist")
    project.run(plan)
    project.write("src/x", "two")
    assert (project.run(plan).output("pack"), project.read("src/x")) == ("two", "two")


def test_file_written_through_a_symlinked_output_follows_the_input(project):
    link(project, "dist/x", "../real")
    plan = build_and_pack("cat in > dist/x", "dist/x")
    for text in ("one", "two", "one"):
        project.write("in", text)
        assert (project.run(plan).output("pack"), project.read("real")) == (text, text)


@pytest.mark.parametrize("outputs", ["dist", "dist/x"])
def test_agents_ignored_output_behind_a_symlink_lands_and_is_restored(project, backend, outputs):
    project.write(".gitignore", "real\n")
    (project.root / "real").mkdir()
    link(project, "dist", "real")
    checkout(project)
    plan = task_plan(project, backend, put("dist/x"), inputs=[], outputs=[outputs], writes=[])
    for hits in ([], ["task"]):
        assert (cached(project.run(plan)), project.read("real/x")) == (hits, "new\n")
        (project.root / "real/x").unlink()


@pytest.mark.parametrize("script", ["mkdir -p out/a", "mkdir -p out/a/b/c out/a/d; touch out/a/x"])
def test_hit_restores_empty_folders(project, script):
    plan = {"nodes": {"task": shell(script, inputs=[], outputs=["out/a"])}}
    project.run(plan)
    made = tree(project.root)
    shutil.rmtree(project.root / "out")
    assert (cached(project.run(plan)), tree(project.root)) == (["task"], made)


# Edits to outputs.


@pytest.mark.parametrize("ignored", ["", "doc\n"])
@pytest.mark.parametrize("kind", ["agent", "command"])
def test_result_from_a_view_leaves_an_edited_output(project, backend, kind, ignored):
    project.write(".gitignore", ignored)
    checkout(project)
    script, keys = "test -e doc || echo made > doc", {"inputs": [], "outputs": ["doc"]}
    node = agent(script, **keys) if kind == "agent" else shell(script, writes=[], **keys)
    plan = plan_of(project, backend, {"task": node})
    project.run(plan)
    project.write("doc", "mine")
    assert (cached(project.run(plan)), project.read("doc")) == ([], "mine")


def test_result_from_a_view_does_not_delete_an_edited_file(project):
    project.write("out/old", "stale")
    steps = ["grep -q stale out/old && rm out/old", put("out/new")]
    plan = project.agent_plan(steps, inputs=[], outputs=["out"])
    project.run(plan)
    project.write("out/old", "mine")
    assert (cached(project.run(plan)), project.read("out/old")) == ([], "mine")


def test_agents_earlier_result_replaces_only_its_own_work(project):
    plan = project.agent_plan(["cat in >> doc", FRESH], inputs=["in"], outputs=["doc"])
    for text, hits in (("one", []), ("two", []), ("one", ["task"])):
        project.write("in", text)
        assert cached(project.run(plan)) == hits
    project.write("doc", "mine")
    for text in ("three", "one"):
        project.write("in", text)
        assert (cached(project.run(plan)), project.read("doc")[:4]) == ([], "mine")


def test_altered_output_of_a_plain_command_is_set_aside(project):
    plan = {"nodes": {"task": shell(put("out/a"), inputs=[], outputs=["out"])}}
    project.run(plan)
    project.write("out/a", "mine")
    assert (cached(project.run(plan)), project.read("out/a")) == (["task"], "new\n")
    assert [path.read_text() for path in project.root.glob(".fleetrun/runs/*/replaced/*/out/a")] == ["mine"]
