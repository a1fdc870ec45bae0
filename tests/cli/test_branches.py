"""`land: branches`: a branch and a commit for each accepted change, with nothing else touched."""

import json
import re
import sqlite3
import subprocess
from contextlib import closing

import pytest
from changes import Meeting, agent, check, fate
from support import FLEETRUN, Project, REPOSITORY, answer, missing, shell, usage
from tickets import TEXT, attempts, backlog, edit, edited
from workspaces import differences, git, leave_work_in_progress, run_and_compare, snapshot


def branches(project, nodes, backend="auto", **keys):
    return backlog(project, nodes, backend, land="branches", **keys)


def show(project, branch, path="f"):
    return git(project, "show", f"{branch}:{path}")


def commit_of(project, name):
    return git(project, "rev-parse", name).strip()


def test_each_change_gets_a_branch_on_the_starting_commit(project, backend):
    steps = [edit(1, "A"), "mkdir d; echo x > d/x; chmod +x d/x; ln -s x d/link; rm old"]
    project.write("old", "old\n")
    nodes = {
        "a": agent(steps, prompt="Fix the first line\n\nAt length.", verify=[check("true", name="tests")]),
        "b": agent(edit(1, "B")),
        "idle": agent("true"),
    }
    plan = branches(project, nodes, backend)
    leave_work_in_progress(project)
    result, changed = run_and_compare(project, plan)
    a, b = (result.nodes[name]["branch"] for name in "ab")
    assert (result.status, changed, fate(result, "a")) == (0, ["git refs in ."], "branch")
    assert (show(project, a), show(project, b)) == (edited(n1="A"), edited(n1="B"))
    assert commit_of(project, f"{a}~") == commit_of(project, f"{b}~") == commit_of(project, "HEAD")
    modes = re.findall(r"^:\d+ (\d+) .*\t(.*)", git(project, "diff", "--raw", "HEAD", a), re.M)
    assert modes == [("120000", "d/link"), ("100755", "d/x"), ("100644", "f"), ("000000", "old")]
    trailers = f"Fleetrun-Run: {result.report['run']}\nFleetrun-Node: a\nFleetrun-Check: tests"
    assert git(project, "log", "-1", "--format=%B", a).strip() == f"Fix the first line\n\n{trailers}"
    assert (result.nodes["a"]["commit"], "branch" in result.nodes["idle"]) == (commit_of(project, a), False)
    assert "b: its edit of f conflicts with that of 'a', so their branches" in result.stderr


def test_agents_and_checks_see_the_commit_and_ignored_files_only(project, backend):
    look = "cat notes.txt deps/lib; test ! -e draft.txt; test -e gone"
    project.write("gone", "")
    plan = branches(project, {"task": agent([look, "echo more >> notes.txt"], verify=[check(look)])}, backend)
    leave_work_in_progress(project)
    (project.root / "gone").unlink()
    project.write("deps/lib", "installed\n")
    project.write("deps/.gitignore", "*\n")
    result = project.run(plan)
    assert (result.output(), show(project, result.node["branch"], "notes.txt")) == (
        "committed\ninstalled",
        "committed\nmore\n",
    )
    assert missing(result.stderr, "your other work in", "notes.txt", "draft.txt") == []


def test_a_check_that_passes_only_with_uncommitted_work_fails(project):
    plan = branches(project, {"task": agent(edit(1, "A"), verify=[check("test -e helper")])})
    project.write("helper", "")
    assert (project.run(plan).error(), git(project, "branch").split()) == ("VERIFY_FAILED", ["*", "main"])


def test_an_agents_own_program_need_not_be_committed(project):
    plan = branches(project, {})
    result = project.run({**plan, **project.agent_plan(edit(1, "A"))})
    assert git(project, "diff", "--name-only", "HEAD", result.node["branch"]) == "f\n"


@pytest.mark.parametrize("commits", [False, True])
def test_what_the_user_saves_meanwhile_is_in_no_branch(project, backend, commits):
    meeting = Meeting(project)
    node = agent([meeting.pause, edit(1, "A")], verify=[check("! grep mine f")])
    plan = branches(project, {"task": node}, backend)
    start = commit_of(project, "HEAD")
    with meeting.paused(plan):
        project.write("f", edited(n20="mine"))
        if commits:
            git(project, "commit", "-qam", "Mine")
    branch = meeting.result.node["branch"]
    assert (show(project, branch), commit_of(project, f"{branch}~")) == (edited(n1="A"), start)
    assert project.read("f") == edited(n20="mine")


def test_a_branch_starts_from_the_branches_that_it_needs(project):
    nodes = {
        "a": agent(edit(1, "A")),
        "b": agent(edit(20, "B")),
        "c": agent(edit(10, "C"), needs="a"),
        "d": agent(edit(30, "D"), needs=["b", "c"]),
    }
    result = project.run(branches(project, nodes))
    commits = {name: node["commit"] for name, node in result.nodes.items()}
    assert git(project, "log", "-1", "--format=%P", commits["c"]).split() == [commits["a"]]
    assert set(git(project, "log", "-1", "--format=%P", commits["d"]).split()) == {commits["b"], commits["c"]}
    assert show(project, commits["d"]) == edited(n1="A", n10="C", n20="B", n30="D")


def test_a_branch_may_not_break_the_checks_of_one_that_it_starts_from(project):
    nodes = {"a": agent(edit(1, "A"), verify=[check("grep -x A f")]), "b": agent(edit(1, "B"), needs="a")}
    result = project.run(branches(project, nodes))
    assert (result.error("b"), "branch" in result.nodes["b"], fate(result, "a")) == (
        "VERIFY_FAILED",
        False,
        "branch",
    )


def test_a_clash_fails_only_a_node_that_needs_both(project):
    nodes = {"a": agent(edit(1, "A")), "b": agent(edit(1, "B")), "both": {"run": "true", "needs": ["a", "b"]}}
    result = project.run(branches(project, nodes))
    assert (result.error("both"), fate(result, "a"), fate(result, "b")) == ("CONFLICT", "branch", "branch")
    assert attempts(result) == {"a": 1, "b": 1, "both": 0}


def test_a_command_sees_the_branch_and_pushes_it_with_the_users_credentials(project, backend):
    remote = project.root.with_name("remote.git")
    key = project.root.with_name("home") / ".ssh/key"
    key.parent.mkdir()
    key.write_text("made-up\n")
    cells = {"matrix": {"line": [1, 2]}}
    script = f"cat ~/.ssh/key; head -2 f; git push -q {remote} ${{{{ needs.fix.branch }}}}"
    nodes = {
        "fix": agent(
            edit("'$N'", "new"), env={"N": "${{ matrix.line }}"}, branch="fix/${{ matrix.line }}", **cells
        ),
        "push": shell(script, needs="fix", **cells, **{"if": "needs.fix.branch"}),
    }
    plan = branches(project, nodes, backend)
    git(project, "init", "-q", "--bare", remote)
    result = project.run(plan)
    assert (result.output("push[1]"), result.output("push[2]")) == (
        "made-up\nnew\nline 2",
        "made-up\nline 1\nnew",
    )
    assert git(project, "rev-parse", "fix/1", "fix/2", cwd=remote) == git(
        project, "rev-parse", "fix/1", "fix/2"
    )
    assert project.read("f") == TEXT


def test_a_command_waits_for_the_verdict_that_holds_its_branch(project):
    nodes = {
        "fix": agent(edit(1, "A"), branch="fix"),
        "review": agent("""sleep .2; echo '{"approve": true}'""", role="reviewer", needs="fix"),
        "push": {"run": "echo ${{ needs.fix.branch }}", "needs": "fix"},
    }
    assert project.run(branches(project, nodes, concurrency=2)).output("push") == "fix"


def test_text_stays_text_in_the_message(project):
    message = "--amend $(touch made) `id`\n\n# Not a comment\x1b[2J"
    result = project.run(branches(project, {"task": agent(edit(1, "A"), commit=message, branch="é/$(x)")}))
    assert git(project, "log", "-1", "--format=%B", "é/$(x)").startswith(
        message.removesuffix("\x1b[2J") + "\n\n"
    )
    assert (result.status, project.has("made")) == (0, False)


def test_files_go_through_the_commits_filters_and_no_identity_is_needed(project):
    project.write(".gitattributes", "*.bat text eol=crlf\n")
    plan = branches(project, {"task": agent(r"printf 'a\r\n' > run.bat")})
    project.root.with_name("home").joinpath(".gitconfig").unlink()
    branch = project.run(plan).node["branch"]
    assert git(project, "cat-file", "-s", f"{branch}:run.bat") == "2\n"


def test_a_branch_that_is_there_is_never_overwritten_and_the_work_is_kept(project):
    plan = branches(project, {"task": agent(edit(1, "A"), branch="taken"), "other": agent(edit(9, "B"))})
    git(project, "branch", "taken")
    result = project.run(plan)
    assert (result.error(), commit_of(project, "taken"), fate(result, "other")) == (
        "CONFLICT",
        commit_of(project, "HEAD"),
        "branch",
    )
    plan["nodes"]["task"]["branch"] = "free"
    project.write("plan.yaml", plan)
    result = project.fleetrun("resume", "--json")
    assert (result.status, show(project, "free"), "logs/task.2.stdout" in result.archive.files) == (
        0,
        edited(n1="A"),
        False,
    )
    assert "patches/task.2.patch" not in result.archive.files


@pytest.mark.parametrize("fate_of_branch", ["untouched", "moved", "checked out"])
def test_work_that_is_redone_replaces_its_branch_only_if_that_is_untouched(project, fate_of_branch):
    plan = branches(project, {"task": agent(edit(1, "'$WORD'"), branch="fix", env={"WORD": "A"})})
    project.run(plan)
    if fate_of_branch != "untouched":
        git(
            project,
            *(["branch", "-f", "fix", "HEAD"] if fate_of_branch == "moved" else ["checkout", "-q", "fix"]),
        )
    plan["nodes"]["task"]["env"]["WORD"] = "B"
    project.write("plan.yaml", plan)
    before = snapshot(project)
    result = project.fleetrun("resume", "--json")
    if fate_of_branch == "untouched":
        assert (result.status, show(project, "fix")) == (0, edited(n1="B"))
    else:
        assert (result.error(), differences(before, snapshot(project))) == ("CONFLICT", [])


def test_a_kill_between_the_branch_and_its_record_makes_no_duplicate(project):
    first = project.run(branches(project, {"task": agent(edit(1, "A"))}))
    with closing(sqlite3.connect(next(project.root.glob(".fleetrun/runs/*/journal.db")))) as journal, journal:
        journal.execute(
            "DELETE FROM events WHERE seq >= (SELECT seq FROM events WHERE json LIKE '%branch_made%')"
        )
    again = project.fleetrun("resume", "--json")
    assert (again.status, again.node["commit"], len(git(project, "branch").splitlines())) == (
        0,
        first.node["commit"],
        2,
    )


def test_a_replay_makes_no_branch(project):
    result = project.run(branches(project, {"task": agent(edit(1, "A"), verify=[check("grep -x A f")])}))
    git(project, "branch", "-D", result.node["branch"])
    assert project.fleetrun("replay", "--recheck", result.report["archive"]).status == 0
    assert git(project, "branch").split() == ["*", "main"]


@pytest.mark.parametrize(
    "keys, land, complaint",
    [
        ({"branch": "a b"}, "branches", "does not take 'a b'"),
        ({"branch": "-f"}, "branches", "does not take '-f'"),
        ({"branch": "same", "matrix": {"i": [1, 2]}}, "branches", "would both make the branch same"),
        ({"branch": "fix"}, "tree", "land: branches"),
        ({}, "branches", "need a commit to start from"),
    ],
)
def test_mistakes_are_refused_before_any_work(project, keys, land, complaint):
    result = project.run({**project.agent_plan("true", **keys), "land": land})
    assert (result.status, complaint in result.stderr) == (2, True), result


def test_ask_takes_a_branch_a_setup_a_budget_and_an_approval(project):
    branches(project, {})
    project.write(
        "../fleet.yaml",
        {"agents": {"coder": project.stand_in(["test -e ready", edit(1, "A"), usage(1, cost=1), answer()])}},
    )
    options = [
        "--branch",
        "fix",
        "--commit",
        "Mend it",
        "--setup",
        "touch ready",
        "--budget",
        "2",
        "--approval",
    ]
    asked = project.fleetrun("ask", "--fleet", "../fleet.yaml", *options, "Mend the widget.", "--json")
    started = next(event for event in asked.archive.events if event["type"] == "attempt_started")
    assert (asked.status, started["data"], git(project, "branch", "--list", "fix")) == (4, {"cost": 2}, "")
    assert (project.fleetrun("approve", "task").status, project.fleetrun("resume").status) == (0, 0)
    assert git(project, "diff", "--name-only", "HEAD", "fix") == "f\n"
    assert missing(git(project, "log", "-1", "fix"), "Mend it", "Fleetrun-Approved-By: ") == []


def test_the_example_makes_a_branch_for_each_ticket(tmp_path):
    example = REPOSITORY / "examples/backlog"
    assert len((example / "plan.yaml").read_text().splitlines()) < 30
    done = subprocess.run(
        [example / "run", FLEETRUN, "--json"],
        env={**Project(tmp_path).env, "TMPDIR": str(tmp_path)},
        capture_output=True,
    )
    nodes = json.loads(done.stdout)["nodes"]
    tickets = [line.split(",")[0] for line in (example / "tickets.csv").read_text().splitlines()[1:]]
    assert (done.returncode, [node["branch"] for node in nodes.values()]) == (
        0,
        [f"ticket/{id}" for id in tickets],
    )
    assert all(node["checks"][0]["tests"]["passed"] > 1 for node in nodes.values())


def clashing():
    """Two changes that merge, and then fail a check."""
    return {
        "a": agent("touch a", verify=[check("! test -e a -a -e b || exit 1")]),
        "b": agent("touch b", verify=[check("true")]),
    }


def test_no_command_runs_on_branches_that_fail_together(project):
    meeting = Meeting(project)
    result = project.run(
        branches(project, {**clashing(), "task": shell(meeting.tell("ran"), needs=["a", "b"])})
    )
    assert (result.statuses, meeting.heard("ran")) == (
        {"a": "passed", "b": "passed", "task": "failed"},
        False,
    )
    assert result.error() == "CONFLICT" and not missing(
        result.node["error"]["message"], "'a'", "'b'", "together"
    )


@pytest.mark.parametrize("second, error", [("true", "CONFLICT"), ("rm b", None)])
def test_an_agent_on_such_branches_may_mend_them_and_is_not_blamed(project, second, error):
    result = project.run(
        branches(project, {**clashing(), "task": agent("touch c", second, needs=["a", "b"])})
    )
    assert (result.error(), result.error("a"), result.error("b")) == (error, None, None)
    assert "would break" not in result.stderr


def test_a_tag_that_a_command_makes_in_its_workspace_gets_a_notice(project, backend):
    nodes = {"a": agent("touch a"), "task": shell("git tag v1", needs="a"), "other": shell("true", needs="a")}
    assert (
        project.run(branches(project, nodes, backend)).stderr.count(
            "which it made, is not in your repository"
        )
        == 1
    )
