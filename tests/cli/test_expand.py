"""`expand`: a planner's graph joins the run under its ceiling."""

import pytest
from changes import Meeting, check
from support import HOLD, RELEASED, missing, say, start_until_held
from teams import attempts, prompt_of, tasks

# Each worker writes the file that is named after its task.
WORK = 'mkdir -p src; echo "$FLEETRUN_NODE" > "src/${FLEETRUN_NODE##*/}"'
A, B = {"id": "a", "writes": ["src/a"]}, {"id": "b", "writes": ["src/b"]}


def team(project, *answers, work=WORK, expand=None, nodes=None, **keys):
    agents = {"boss": project.stand_in(*answers), "hand": project.stand_in(work)}
    planner = {
        "agent": "boss",
        "prompt": "Build it.",
        "expand": {"agent": "hand", "writes": ["src/**"], **(expand or {})},
    }
    return {"fleet": {"agents": agents}, "nodes": {"plan": {**planner, **keys}, **(nodes or {})}}


def test_tasks_join_the_run_and_what_needs_the_planner_needs_them(project):
    after = {"after": {"needs": ["plan"], "run": "cat src/a src/b"}}
    result = project.run(
        team(project, tasks(A, {**B, "needs": ["a"], "acceptance": ["It is quick."]}), nodes=after)
    )
    assert set(result.statuses.items()) == {
        (name, "passed") for name in ("plan", "plan/a", "plan/b", "after")
    }
    assert result.output("after") == "plan/a\nplan/b"
    assert not missing(
        prompt_of(result, "plan/b"), "Do b.", "It is quick.", "Build it.", "only src/b", "role: worker"
    )
    assert "task plan/b, after plan/a: Do b." in result.stderr
    assert "task plan/b" in project.fleetrun("show").stdout


def test_the_planner_is_told_the_fleet_and_its_ceiling(project):
    plan = team(project, tasks(A), expand={"max_nodes": 7, "verify": [{"run": "true", "name": "the suite"}]})
    plan["fleet"]["roles"] = {"fixer": {"extends": "worker"}}
    told = prompt_of(project.run(plan), "plan")
    assert not missing(
        told, "at most 7 tasks", "src/**", "the suite", "- fixer", "- team-lead", "- hand", "give one task"
    )


def test_tasks_with_disjoint_writes_run_side_by_side(project):
    meeting = Meeting(project)
    work = [meeting.tell("${FLEETRUN_NODE##*/}"), meeting.wait_for("a"), meeting.wait_for("b")]
    assert project.run(team(project, tasks(A, B), work=["set -e", work])).status == 0


@pytest.mark.parametrize(
    "answer, complaint",
    [
        (say("I will do it myself."), "not JSON"),
        (tasks(), "at least one"),
        (tasks(A, A), "`id` is taken"),
        (tasks({"id": "../x"}), "its `id` must be"),
        (tasks({**A, "goal": " "}), "no `goal`"),
        (tasks({**A, "needs": ["z"]}), "needs 'z'"),
        (tasks({**A, "needs": ["b"]}, {**B, "needs": ["a"]}), "cycle"),
        (tasks({**A, "writes": ["**"]}), "reaches beyond"),
        (tasks({**A, "writes": ["src/../plan.yaml"]}), "reaches beyond"),
        (tasks({**A, "writes": ["{src/a,tests}"]}), "reaches beyond"),
        (tasks({**A, "run": "touch pwned"}), "cannot have `run`"),
        (tasks({**A, "verify": []}), "cannot have `verify`"),
        (tasks({**A, "role": "wizard"}), "unknown role"),
        (tasks({**A, "role": {"tools": ["web"]}}), "must be a string"),
        (tasks({**A, "role": "librarian"}), "wider than"),
        (tasks({**A, "agent": "claude"}), "cannot choose"),
        (tasks({**A, "role": "explore"}), "would never run"),
        (tasks(A, B, {"id": "c"}), "room for 2"),
    ],
)
def test_a_bad_graph_is_a_failed_check_that_repair_can_mend(project, answer, complaint):
    ceiling = {"max_nodes": 2, "role": {"tools": ["read", "search", "edit"]}, "verify": [{"run": "true"}]}
    result = project.run(team(project, answer, tasks(A), expand=ceiling, repair=2))
    assert (result.status, attempts(result)) == (0, {"plan": 2, "plan/a": 1})
    assert complaint in prompt_of(result, "plan", 2)


def test_without_repair_a_bad_graph_fails_the_planner(project):
    result = project.run(team(project, tasks(), nodes={"after": {"needs": ["plan"], "run": "true"}}))
    assert (result.error("plan"), result.mode("plan"), result.statuses["after"]) == (
        "VERIFY_FAILED",
        "FM-1.1",
        "skipped",
    )


def test_a_goal_is_text(project):
    result = project.run(
        team(project, tasks({**A, "goal": "${{ env.PRIVATE }}"})), env={"PRIVATE": "not for agents"}
    )
    assert "${{ env.PRIVATE }}" in prompt_of(result, "plan/a")


def test_a_task_cannot_unprotect_a_check_by_naming_it(project):
    project.write("src/check.sh", "false")
    plan = team(
        project,
        tasks({"id": "a", "writes": ["src/check.sh"]}),
        work="echo true > src/check.sh",
        expand={"verify": [{"run": "sh src/check.sh"}]},
    )
    assert project.run(plan).error("plan/a") == "ROLE_CONTRACT_VIOLATION"


def test_a_failed_task_blocks_what_needs_the_planner(project):
    result = project.run(
        team(
            project,
            tasks(A, B),
            expand={"verify": [check("test ! -e src/b")]},
            nodes={"after": {"needs": ["plan"], "run": "true"}},
        )
    )
    assert (result.status, result.nodes["after"]["blocked_by"]) == (1, ["plan/b"])


def test_a_team_lead_expands_again_to_the_stated_depth(project):
    lead = tasks({"id": "sub", "role": "team-lead", "writes": ["src/x*"]}, {**B, "needs": ["sub"]})
    work = f"case $FLEETRUN_NODE in plan/sub) {tasks({'id': 'x1'}, {'id': 'x2'})};; *) {WORK};; esac"
    after = {"after": {"needs": ["plan"], "run": "ls src"}}
    result = project.run(team(project, lead, work=work, nodes=after))
    assert result.output("after") == "b\nx1\nx2"
    assert "plan/sub/x2" in result.nodes["plan/b"]["needs"] and "- team-lead" not in prompt_of(
        result, "plan/sub"
    )
    shallow = project.run(team(project, lead, work=work, expand={"max_depth": 1}))
    assert "at this depth" in shallow.nodes["plan"]["error"]["message"]
    small = project.run(team(project, lead, work=work, expand={"max_nodes": 3}))
    assert "room for 1" in small.nodes["plan/sub"]["error"]["message"]


def test_planners_in_a_matrix_have_their_own_tasks_and_values(project):
    ceiling = {"writes": ["${{ matrix.part }}/**"], "env": {"PART": "${{ matrix.part }}"}}
    plan = team(
        project,
        tasks({"id": "a"}),
        work="mkdir $PART; touch $PART/a",
        expand=ceiling,
        matrix={"part": ["x", "y"]},
    )
    assert project.run(plan).statuses["plan[y]/a"] == "passed" and project.has("x/a") and project.has("y/a")


def test_a_resume_and_a_replay_do_not_plan_again(project):
    work = f"{WORK}; test $FLEETRUN_NODE = plan/a || {{ {HOLD}; }}"
    plan = team(
        project,
        tasks(A, {**B, "needs": ["a"]}),
        work=work,
        nodes={"after": {"needs": ["plan"], "run": "true"}},
    )
    project.write("plan.yaml", plan)
    process = start_until_held(project, "plan.yaml", log="plan%2Fb.1.stderr")
    process.terminate()
    project.finish(process)
    result = project.fleetrun("resume", "--json", env=RELEASED)
    started = [event["node"] for event in result.archive.events if event["type"] == "attempt_started"]
    assert (result.status, started) == (0, ["plan", "plan/a", "plan/b", "plan/b", "after"])
    assert project.fleetrun("resume", "--json").archive.events[-2]["type"] != "attempt_finished"
    again = project.fleetrun("replay", result.report["archive"], "--recheck")
    assert again.status == 0, again.stdout


def test_a_resume_plans_again_if_the_graph_no_longer_fits(project):
    plan = team(project, tasks(A, B), work="false")
    project.run(plan)
    plan["nodes"]["plan"]["expand"]["max_nodes"] = 1
    project.write("plan.yaml", plan)
    assert project.fleetrun("resume", "--json").statuses == {"plan": "failed"}


@pytest.mark.parametrize(
    "expand, keys, complaint",
    [
        ({"verfy": []}, {}, "did you mean 'verify'"),
        ({"run": "true"}, {}, "no meaning under `expand`"),
        ({"agent": "nobody"}, {}, "unknown agent"),
        ({"verify": [{"run": "a | b"}]}, {}, "plan.yaml:"),
        ({"max_depth": 9}, {}, "plan.yaml:"),
        ({}, {"trials": 2}, "must answer once"),
    ],
)
def test_a_slip_in_expand_is_a_plan_error(project, expand, keys, complaint):
    result = project.run(team(project, tasks(A), expand=expand, **keys))
    assert result.status == 2 and complaint in result.stderr
