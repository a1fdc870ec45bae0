"""Cases that come close to a wrong pass or to lost work."""

import json
import subprocess

import pytest
from support import FRESH, HANG, answer, eventually, say, shell, usage

APPROVAL = json.dumps({"approve": True, "findings": []})


@pytest.mark.parametrize(
    "verdict",
    [f'Not this:\n```json\n{APPROVAL}\n```\nbut {{"approve": false}}', '{"approve": false, "approve": true}'],
    ids=["quoted approval", "duplicate key"],
)
def test_ambiguous_verdict_is_no_approval(project, verdict):
    assert project.run_agent([say(verdict)], role="reviewer").error() == "VERIFY_FAILED"


def test_output_through_a_slow_filter_is_all_judged(project):
    script = 'exec > >(while read l; do sleep 0.05; echo "$l"; done); seq 10; echo ERROR'
    result = project.run_node(**shell(script, verify=[{"not_matches": "ERROR"}]))
    assert result.error() == "VERIFY_FAILED"


@pytest.mark.parametrize(
    "text",
    ['working...{"type":"tool_call","tool":"edit"}', json.dumps({"type": "tool_call"}, indent=1)],
    ids=["after noise", "over several lines"],
)
def test_unreadable_tool_call_fails_the_attempt(project, text):
    assert project.run_agent([say(text), answer()], role="explore").error() == "AGENT_ERROR"


def test_git_clean_does_not_take_the_record(project):
    subprocess.run(["git", "init", "-q", project.root], check=True)
    result = project.run_node(run="git clean -xfdq -e plan.yaml")
    assert result.status == 0 and "was deleted during the run" in result.stderr
    assert {"plan/plan.yaml", "resolved.json"} <= set(result.archive.files)
    assert result.archive.events[-1]["type"] == "run_finished"
    assert project.has(".fleetrun/.gitignore")
    assert project.has(f".fleetrun/runs/{result.report['run']}/journal.db")


@pytest.mark.parametrize(
    "options", [["--junit", "plan.yaml"], ["--junit", "same", "--archive", "same"], ["--junit", "--json"]]
)
def test_report_never_takes_another_file(project, options):
    result = project.run({"nodes": {"task": {"run": "touch ran"}}}, *options, report=False)
    assert result.status == 2 and not project.has("ran")


def test_small_hexadecimal_values_are_progress(project):
    script = 'echo "got 0x0000000$FLEETRUN_ATTEMPT"; test "$FLEETRUN_ATTEMPT" = 4'
    result = project.run_agent([say("done")], repair=5, verify=[{"run": ["sh", "-c", script]}])
    assert (result.status, result.node["attempts"]) == (0, 4)


def test_shell_values_in_a_case_and_in_arithmetic(project):
    script = """echo "$(case a in a) echo '${{ params.n }}';; esac)" $(( ${{ params.n }} + 1 ))"""
    assert project.run({"params": {"n": "010"}, "nodes": {"task": shell(script)}}).output() == "010 11"


def test_empty_verify_does_not_drop_the_defaults(project):
    plan = "defaults: {verify: {run: 'false'}}\nnodes:\n  task:\n    run: 'true'\n    verify:\n"
    assert project.run(plan).status == 2


def test_killed_run_leaves_no_older_pass(project):
    assert project.run({"nodes": {"task": {"run": "true"}}}, "--junit", "junit.xml").status == 0
    project.write("plan.yaml", {"nodes": {"task": shell(f"touch started; {HANG}")}})
    with project.start("resume", "--junit", "junit.xml") as process:
        assert eventually(lambda: project.has("started"))
        process.kill()
    assert not project.has("junit.xml") and not list(project.root.glob(".fleetrun/runs/*.tar.zst"))


def test_agent_whose_check_timed_out_is_not_blamed_or_paid_again(project):
    plan = project.agent_plan([FRESH], verify=[{"run": "sleep 0.5", "timeout": "50ms"}])
    first = project.run(plan)
    assert (first.error(), first.mode()) == ("VERIFY_FAILED", None)
    plan["nodes"]["task"]["verify"][0]["timeout"] = "1m"
    project.write("plan.yaml", plan)
    assert project.fleetrun("resume", "--json").output() == first.node["output"]


def test_resume_restarts_a_server_and_remakes_a_secret_output(project):
    nodes = {
        "server": shell(f"{HANG} >/dev/null 2>&1 & echo $! > pid"),
        "login": shell("echo $API_TOKEN"),
        "task": shell(
            "test -e go; kill -0 $(cat pid); test ${{ needs.login.output }} = $API_TOKEN",
            needs=["server", "login"],
        ),
    }
    env = {"API_TOKEN": "0123456789"}
    assert project.run({"nodes": nodes}, env=env).status == 1
    project.write("go", "")
    assert project.fleetrun("resume", env=env).status == 0


def test_landing_keeps_an_ignored_file_that_the_user_changed(project):
    project.write(".gitignore", ".env\n")
    project.write(".env", "old")
    nodes = {
        "task": shell("echo generated > .env; echo new > made", workspace="auto"),
        "user": shell("sleep 0.3; echo mine > .env"),
    }
    assert project.run({"nodes": nodes}, "-j", "2").status == 0
    assert (project.read(".env"), project.read("made")) == ("mine\n", "new\n")


def test_file_that_already_held_a_secret_lands_but_is_not_stored_with_the_run(project):
    project.write("settings", "key=0123456789\n")
    result = project.run(project.agent_plan(["echo more >> settings"]), env={"API_KEY": "0123456789"})
    assert (result.status, project.read("settings")) == (0, "key=0123456789\nmore\n")
    stored = [path for path in (project.root / ".fleetrun").rglob("*") if path.is_file()]
    assert [path for path in stored if b"0123456789" in path.read_bytes()] == []


def checkout_with_work_in_progress(project):
    project.write("src/kept", "one\n")
    script = "git init -q; git add src; git -c user.name=t -c user.email=t@example.org commit -qm start"
    subprocess.run(script, shell=True, cwd=project.root, env=project.env, check=True)
    project.write("src/kept", "one\nmine\n")
    project.write("src/draft", "draft\n")


@pytest.mark.parametrize(
    "script", ["git checkout src/kept; echo more >> src/kept", "git clean -fdq src", "mv src/draft draft"]
)
def test_uncommitted_work_outlives_a_careless_agent_and_its_repair(project, script):
    checkout_with_work_in_progress(project)
    result = project.run_agent([script], ["true"], writes=["src"], repair=2)
    assert result.node["attempts"] == 2
    assert (project.read("src/kept"), project.read("src/draft")) == ("one\nmine\n", "draft\n")


def test_uncommitted_work_may_be_built_on_and_renamed(project):
    checkout_with_work_in_progress(project)
    script = "git status -s; echo more >> src/kept; mv src/draft src/final"
    assert project.run_agent([script], writes=["src"]).status == 0
    assert (project.read("src/kept"), project.read("src/final")) == ("one\nmine\nmore\n", "draft\n")


def test_tokens_after_the_last_cost_leave_it_unknown(project):
    result = project.run_agent([usage(1, cost=0.01), usage(9000), answer()])
    assert (result.report["usage"]["cost"], result.report["usage"]["known_cost"]) == (None, 0.01)


def test_usage_in_unknown_words_is_not_free(project):
    plan = project.agent_plan([{"type": "usage", "prompt_tokens": 9000}, answer()])
    plan["fleet"]["agents"]["coder"]["price"] = {"input": 1, "output": 1}
    assert project.run(plan).report["usage"]["cost"] is None


def test_edits_outlast_a_fault_of_the_provider(project):
    busy = json.dumps({"type": "error", "status": 503})
    steps = [f"test -e half || {{ touch half; {say(busy)}; exit 1; }}", answer()]
    result = project.run_agent(steps, verify=[{"file": "half"}])
    assert (result.status, result.node["attempts"], project.has("half")) == (0, 1, True)


def test_a_line_number_is_no_status(project):
    result = project.run_agent([{"type": "error", "text": "test_login failed at line 401"}])
    assert "cause" not in result.node["error"]
