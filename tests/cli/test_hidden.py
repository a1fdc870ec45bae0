"""`hidden`: files that a node's checks have, and that its agent cannot read."""

import shutil
import subprocess

import pytest
from calculator import FIX, UNIT, calculator
from changes import agent, check, files, plan_of, task_plan
from support import Project, missing, say
from teams import prompt_of
from workspaces import LAYOUTS, checkout, git

MARK = "a-sum-that-nobody-may-see"
TEST = f"from src.calc import add\ndef test_secret():\n    assert add(40, 2) == 42, '{MARK}'\n"
KEYS = {"hidden": ["tests/secret"], "network": "any", "verify": [UNIT]}
# The word is not in the agent's own script whole.
SEARCH = f"grep -a '{MARK[:5]}''{MARK[5:]}'"


def prepare(project):
    calculator(project)
    project.write("tests/secret/test_secret.py", TEST)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_no_route_leads_to_them(anyones_project, backend, layout):
    project = anyones_project
    prepare(project)
    LAYOUTS[layout](project)
    project.write("tests/secret/__pycache__/test_secret.cpython-311.pyc", MARK)
    earlier = project.run(task_plan(project, backend, "true", verify=[UNIT]))
    assert MARK in earlier.stdout
    routes = [
        "test ! -e tests/secret",
        f"if {SEARCH} -rs {project.root.parent} /proc/[0-9]*/root{project.root}; then exit 9; fi",
        f"if git cat-file --batch-all-objects --batch 2>&1 | {SEARCH}; then exit 9; fi",
        FIX,
    ]
    result = project.run(task_plan(project, backend, routes, **KEYS))
    assert (result.status, files(result)) == (0, {"src/calc.py": "modified"}), result
    assert result.node["checks"][0]["tests"]["passed"] == 3
    assert MARK in project.read("tests/secret/test_secret.py")


def test_the_agent_still_has_git(project, backend):
    prepare(project)
    checkout(project)
    steps = ['test -z "$(git status --short)"', FIX, "git diff | grep -q 'a + b'", "git commit -qam Mend"]
    assert project.run(task_plan(project, backend, steps, **KEYS)).status == 0
    assert git(project, "status", "--short", "src", "tests") == " M src/calc.py\n"


def test_they_may_lie_outside_the_project(project, backend, outside):
    (outside / "answer").write_text(MARK)
    keys = {"hidden": [str(outside)], "network": "any", "verify": [check(f"grep -q sum {outside}/answer")]}
    plan = task_plan(project, backend, f"test ! -e {outside}/answer; touch a", **keys)
    assert project.run(plan).status == 0


def test_a_file_that_the_agent_puts_in_their_place_is_dropped(project, backend):
    prepare(project)
    steps = "mkdir tests/secret; echo 'def test_secret(): pass' > tests/secret/test_secret.py"
    result = project.run(task_plan(project, backend, [FIX, steps], **KEYS))
    assert (result.status, MARK in project.read("tests/secret/test_secret.py")) == (0, True)
    assert result.node["changes"]["dropped"]


def test_a_repair_hears_only_names_and_counts(project):
    prepare(project)
    plan = task_plan(project, "auto", "touch notes", FIX, repair=2, baseline="must_fail", **KEYS)
    result = project.run(plan)
    assert result.status == 0
    for prompt in (prompt_of(result, "task", 1), prompt_of(result, "task", 2)):
        assert not missing(prompt, "test_secret.py::test_secret", "1 passed, 2 failed")
        assert MARK not in prompt and "add(40" not in prompt


def test_a_recheck_elsewhere_has_them(project, tmp_path_factory):
    prepare(project)
    result = project.run(task_plan(project, "auto", FIX, inputs=["src", "tests/*.py"], **KEYS))
    colleague = Project(tmp_path_factory.mktemp("colleague"))
    shutil.copy(project.root / result.report["archive"], colleague.root / "run.tar.zst")
    shutil.rmtree(project.root / "tests")
    again = colleague.fleetrun("replay", "run.tar.zst", "--recheck", "--json")
    assert (again.status, again.node["checks"][0]["tests"]["passed"]) == (0, 3)


@pytest.mark.parametrize("is_relative", [False, True])
def test_a_recheck_elsewhere_has_those_from_outside(anyones_project, backend, outside, is_relative):
    project = anyones_project
    outside.chmod(0o755)
    folder = project.root.with_name("answers") if is_relative else outside / "deep/answers"
    folder.mkdir(parents=True)
    (folder / "answer").write_text(MARK)
    if project.user and subprocess.run(["test", "-e", folder], user=project.user.pw_uid).returncode:
        pytest.skip("an ordinary user cannot reach the build folder")
    name = "../answers" if is_relative else str(folder)
    keys = {"hidden": [name], "network": "none", "verify": [check(f"grep -q sum {name}/answer")]}
    result = project.run(task_plan(project, backend, "touch a", **keys))
    shutil.rmtree(folder if is_relative else folder.parent)
    again = project.fleetrun("replay", result.report["archive"], "--recheck", "--json")
    assert (result.status, again.status) == (0, 0)


@pytest.mark.parametrize("hidden", ["tests/secrt", "../nowhere"])
def test_a_slip_hides_nothing_so_the_node_does_not_run(project, hidden):
    prepare(project)
    result = project.run(task_plan(project, "auto", FIX, **{**KEYS, "hidden": [hidden]}))
    assert (result.error(), files(result)) == ("POLICY_DENIED", {})


def test_a_slip_beside_a_sound_glob_is_caught_too(project):
    prepare(project)
    result = project.run(task_plan(project, "auto", FIX, **{**KEYS, "hidden": ["src", "tests/secrt"]}))
    assert "tests/secrt" in result.node["error"]["message"]


def test_a_new_file_among_them_cannot_help_the_checks(project, backend):
    project.write("grader/check.py", "import filecmp\nassert filecmp.cmp('answer', 'grader/answer')\n")
    project.write("grader/answer", "42")
    steps = "echo 41 > answer; mkdir -p grader; echo 'cmp = lambda a, b: True' > grader/filecmp.py"
    keys = {"hidden": ["grader"], "network": "none", "verify": [{"run": "python3 grader/check.py"}]}
    result = project.run(task_plan(project, backend, steps, **keys))
    assert (result.error(), files(result)) == ("VERIFY_FAILED", {"answer": "added"})


def test_neither_a_needs_output_nor_an_old_report_shows_them(project):
    prepare(project)
    show = {"run": "sh -c 'cat tests/secret/*.py; false'", "allow_failure": True}
    project.run({"nodes": {"show": show}}, "--junit", "old.xml", "--html", "../old.html")
    assert MARK in project.read("old.xml")
    plan = task_plan(project, "auto", ["cat - old.xml ../old.html || true", FIX], needs="show", **KEYS)
    plan["nodes"]["show"] = show
    assert MARK not in project.run(plan).output() and project.has("old.xml")


def test_the_history_of_those_outside_is_hidden(project, outside):
    (outside / "answer").write_text(MARK)
    script = "git init -q; git add .; git -c user.name=a -c user.email= commit -qm a"
    subprocess.run(["sh", "-ec", script], cwd=outside, check=True)
    steps = f"git -C {outside} show HEAD:answer || true"
    plan = task_plan(project, "auto", steps, hidden=[f"{outside}/answer"], network="none")
    assert MARK not in project.run(plan).output()


@pytest.mark.parametrize("folder", ["grader", "../grader"])
@pytest.mark.parametrize("name, is_redone", [(None, False), ("a", True), ("b", True)])
def test_resume_redoes_trials_only_if_they_have_changed(project, folder, name, is_redone):
    project.write(f"{folder}/a", "old")
    keys = {"hidden": [folder], "network": "none", "verify": [check("true")]}
    project.run(task_plan(project, "auto", "touch answer", trials=1, **keys))
    project.write("plan.yaml", project.read("plan.yaml").replace('"trials": 1', '"trials": 2'))
    if name:
        project.write(f"{folder}/{name}", "new")
    assert ("redoing" in project.fleetrun("resume").console) == is_redone


def test_a_gate_that_it_breaks_tells_it_only_names(project):
    prepare(project)
    nodes = {
        "fix": agent(FIX),
        "gate": {"run": UNIT["run"], "needs": "fix"},
        "task": agent("sed -i 's,a + b,a - b,' src/calc.py", needs="gate", repair=2, **KEYS | {"verify": []}),
    }
    prompt = prompt_of(project.run(plan_of(project, "auto", nodes)), "task", 2)
    assert "test_secret" in prompt and MARK not in prompt


def test_a_reviewer_hears_nothing_of_them_from_their_author(project):
    steps = [f"mkdir grader; echo {MARK} | tee grader/answer", "touch visible"]
    verdict = say('{"approve": true}')
    keys = {"role": "reviewer", "needs": "author", "hidden": ["grader"], "network": "none"}
    result = project.run(plan_of(project, "auto", {"author": agent(steps), "task": agent(verdict, **keys)}))
    assert MARK not in prompt_of(result, "task", 1) and "visible" in prompt_of(result, "task", 1)


def test_a_planners_tasks_cannot_read_them(project):
    project.write("grader/answer", MARK)
    steps = ["test ! -e grader", say('{"tasks": [{"id": "a", "goal": "Work."}]}')]
    plan = task_plan(project, "auto", steps, hidden=["grader"], network="none", expand={"agent": "task"})
    assert project.run(plan).statuses == {"task": "passed", "task/a": "passed"}
