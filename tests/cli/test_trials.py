"""`trials`: how they run and resume, their statistics, and `--csv`."""

import csv
import io
import json
import random
from collections import Counter
from fractions import Fraction
from itertools import combinations

import pytest
from changes import check
from fleets import RESUME, events, passes_on
from intervals import estimate
from support import (
    FRESH,
    HOLD,
    RELEASED,
    answer,
    await_file,
    call,
    missing,
    say,
    shell,
    start_until_held,
    usage,
)
from teams import APPROVE, verdict
from test_schemas import faults

NO_QUOTA = say(json.dumps({"type": "error", "status": 402, "text": "insufficient_quota"}))


def study(count, **keys):
    return {"count": count, "min_pass": 0, **keys}


def passes_up_to(trial):
    return check(f"test $FLEETRUN_TRIAL -le {trial}")


def on_trial(number, *steps):
    return [f"if test $FLEETRUN_TRIAL = {number}; then :", *steps, "fi"]


def column(result, field, name="task"):
    return [trial.get(field) for trial in result.nodes[name]["trials"]["results"].values()]


def arm(result, name="all"):
    return result.report["studies"]["task"]["arms"][name]


def rows(project, name="rows.csv"):
    return list(csv.DictReader(io.StringIO((project.root / name).read_bytes().decode(), newline="")))


# Running.


def test_each_has_its_identity_and_a_fresh_view_and_none_lands(project, backend):
    project.write("seen", "")
    node = shell("echo $FLEETRUN_NODE $FLEETRUN_TRIAL >> seen; cat seen", trials=3, workspace=backend)
    result = project.run({"nodes": {"task": node}}, "-j1")
    assert list(result.node["trials"]["results"]) == ["task#1", "task#2", "task#3"]
    assert column(result, "output") == ["task 1", "task 2", "task 3"]
    assert (list(result.nodes), project.read("seen")) == (["task"], "")


def test_they_run_side_by_side(project):
    place = project.share()
    steps = [f"touch {place}/$FLEETRUN_TRIAL", await_file(place / "1"), await_file(place / "2")]
    assert project.run(project.agent_plan(steps, trials=2), "-j2").node["trials"]["passed"] == 2


def test_they_are_never_cached(project):
    project.write("in", "same")
    runs = [project.run_node(run=FRESH, inputs=["in"], trials=2) for _ in range(2)]
    assert len({output for run in runs for output in column(run, "output")}) == 4


@pytest.mark.parametrize("share, status", [({}, 1), ({"min_pass": 0.6}, 0), ({"min_pass": 0.61}, 1)])
def test_min_pass_decides_the_node(project, share, status):
    result = project.run_node(**passes_up_to(3), trials={"count": 5, **share})
    assert (result.status, result.node["trials"]["passed"]) == (status, 3)


@pytest.mark.parametrize("keys, reason", [({"if": "false"}, "condition"), ({"needs": ["bad"]}, "blocked")])
def test_skipped_trials_are_neither_scored_nor_pending(project, keys, reason):
    nodes = {"bad": {"run": "false"}, "task": {"run": "true", "trials": 2, **keys}}
    result = project.run({"nodes": nodes})
    assert (result.node["status"], result.node["reason"]) == ("skipped", reason)
    assert [arm(result)[key] for key in ("skipped", "scored", "pending", "pass_at")] == [2, 0, 0, {}]


@pytest.mark.parametrize(
    "option, names, studied",
    [
        (("--only", "task"), ["first", "task"], True),
        (("--from", "task"), ["task", "last"], True),
        (("--only", "first"), ["first"], False),
        (("--from", "last"), ["last"], False),
    ],
)
def test_a_part_of_the_plan_has_all_of_a_nodes_trials_or_none(project, option, names, studied):
    nodes = {
        "first": {"run": "true"},
        "task": {"run": "true", "trials": 2, "needs": ["first"]},
        "last": {"run": "true", "needs": ["task"]},
    }
    result = project.run({"nodes": nodes}, *option)
    ran = {event["node"] for event in events(result, "attempt_started")} - set(nodes)
    assert (result.status, list(result.nodes), "studies" in result.report) == (0, names, studied)
    assert ran == ({"task#1", "task#2"} if studied else set())


def test_a_resume_keeps_what_follows_a_finished_study(project):
    nodes = {
        "study": shell("true", trials=2),
        "after": shell(FRESH, needs=["study"], verify=[{"run": "echo 1", "schema": {"minimum": 1.0}}]),
        "last": shell('test -n "$RELEASED"', needs=["after"]),
    }
    first = project.run({"nodes": nodes})
    again = project.fleetrun(*RESUME, env=RELEASED)
    assert (again.status, again.nodes["after"]["output"]) == (0, first.nodes["after"]["output"])


def test_a_computed_matrix_is_a_study_and_resumes(project):
    task = shell(FRESH, matrix={"n": "${{ needs.find.json }}"}, needs=["find"], trials=2)
    nodes = {"find": {"run": ["echo", "[1,2,3]"]}, "task": task, "last": shell('test -n "$RELEASED"')}
    first = project.run({"nodes": nodes})
    assert [arm(first)[key] for key in ("tasks", "count", "passed")] == [3, 6, 6]
    again = project.fleetrun(*RESUME, env=RELEASED)
    assert (again.status, again.report["studies"]) == (0, first.report["studies"])
    assert column(again, "output", "task[2]") == column(first, "output", "task[2]")


@pytest.mark.parametrize(
    "keys, words",
    [
        ({"trials": 0}, "1"),
        ({"trials": 10001}, "10000"),
        ({"trials": {"min_pass": 1}}, "doesn't say how many"),
        ({"trials": {"count": 2, "min_pass": 80}}, "not a share"),
        ({"trials": {"count": 2, "min_pass": "nan"}}, "not a share"),
        ({"trials": {"count": 2, "compare": "agent"}}, "nothing to compare"),
        ({"trials": {"count": 2, "compare": "agnet"}, "matrix": {"agent": ["a", "b"]}}, "unknown axis"),
    ],
)
def test_plan_errors(project, keys, words):
    result = project.run({"nodes": {"task": {"run": "true", **keys}}}, report=False)
    assert result.status == 2 and not missing(result.stderr, "plan.yaml:", words)


# Pending trials and resume.


def test_a_provider_fault_leaves_a_trial_pending_and_resume_does_only_that(project):
    steps = [on_trial(3, f'test -n "$RELEASED" || {{ {NO_QUOTA}; exit 1; }}'), answer()]
    first = project.run(project.agent_plan(steps, verify=[passes_up_to(1)], trials=study(3)), "-j1")
    trials = first.node["trials"]
    assert (first.status, column(first, "status")) == (1, ["passed", "failed", "pending"])
    assert (trials["incomplete"], trials["pass_at"]) == (True, {"1": 0.5, "2": 1})
    assert (arm(first)["pending_causes"], arm(first)["incomplete_tasks"]) == ({"quota": 1}, {"task": 2})
    assert sum(arm(first)["failures"].values()) == 1 and faults("report", first.report) == []
    assert not missing(project.fleetrun("show").stdout, "1 quota", "1 task with fewer than 3 scored")
    again = project.fleetrun(*RESUME, env=RELEASED)
    assert (again.status, column(again, "status")) == (0, ["passed", "failed", "failed"])
    started = Counter(event["node"] for event in events(again, "attempt_started"))
    assert started == {"task#1": 1, "task#2": 1, "task#3": 2}


def test_the_runs_budget_leaves_trials_pending(project):
    plan = project.agent_plan([usage(1, cost=1), answer()], budget={"cost": 1}, trials=study(4))
    first = project.run({**plan, "budget": {"cost": 2}})
    assert (first.status, arm(first)["pending_causes"]) == (1, {"BUDGET_EXCEEDED": 2})
    assert arm(first)["failures"] == {}
    project.write("plan.yaml", {**plan, "budget": {"cost": 4}})
    again = project.fleetrun(*RESUME)
    assert (again.status, arm(again)["passed"], again.report["usage"]["cost"]) == (0, 4, 4)


def test_an_interrupted_attempt_still_costs(project):
    project.write("plan.yaml", project.agent_plan([usage(10, cost=1), HOLD, answer()], trials=1))
    process = start_until_held(project, "plan.yaml", log="*.stderr")
    process.terminate()
    assert column(project.finish(process), "status") == ["pending"]
    again = project.fleetrun(*RESUME, env=RELEASED)
    assert (arm(again)["cost_per_success"], arm(again)["tokens_per_success"]) == (2, 20)


def test_a_new_count_keeps_the_trials_that_were_scored(project):
    plan = project.agent_plan(FRESH, verify=[passes_up_to(1)], trials=2)
    before = column(project.run(plan), "output")
    for count in (4, 1):
        plan["nodes"]["task"]["trials"] = count
        project.write("plan.yaml", plan)
        again = project.fleetrun(*RESUME)
        assert column(again, "output")[:2] == before[:count] and arm(again)["scored"] == count


@pytest.mark.parametrize("key, value", [("prompt", "Try harder."), ("model", "large"), ("repair", 2)])
def test_a_changed_trial_is_redone_with_a_reason_and_its_old_cost_left_out(project, key, value):
    plan = project.agent_plan([usage(1, cost=1), answer()], verify=[passes_up_to(1)], trials=2)
    project.run(plan)
    plan["nodes"]["task"][key] = value
    project.write("plan.yaml", plan)
    again = project.fleetrun(*RESUME)
    assert not missing(again.stderr, "task#1: its definition changed", "task#2: its definition changed")
    assert arm(again)["usage"]["cost"] == again.report["usage"]["cost"] - 2 == sum(column(again, "attempts"))


def test_a_model_changed_in_the_fleet_is_not_mixed_in(project):
    plan = project.agent_plan(answer(), trials=2)
    plan["fleet"]["agents"]["coder"]["model"] = "small"
    project.run(plan)
    plan["fleet"]["agents"]["coder"]["model"] = "large"
    plan["nodes"]["task"]["trials"] = 3
    project.write("plan.yaml", plan)
    assert column(project.fleetrun(*RESUME), "model") == ["large"] * 3


def test_a_review_decides_each_trial_and_its_cost_counts(project):
    review = {"review": {"criteria": "It is tidy.", "agent": "critic"}}
    plan = project.agent_plan([usage(10, cost=1), answer()], verify=[review], trials=study(2))
    yes, no = (answer(json.dumps({"approve": ok, "findings": [{"text": "Hm."}]})) for ok in (True, False))
    steps = [usage(5, cost=0.25), on_trial(1, yes), on_trial(2, no)]
    plan["fleet"]["agents"]["critic"] = project.stand_in(steps)
    result = project.run(plan)
    assert column(result, "status") == ["passed", "failed"] and faults("report", result.report) == []
    assert (arm(result)["cost_per_success"], arm(result)["tokens_per_success"]) == (2.5, 30)


# Statistics.


def by_every_draw(outcomes, k, test):
    draws = list(combinations(outcomes, k))
    return Fraction(sum(map(test, draws)), len(draws))


@pytest.mark.parametrize("seed", [1, 2])
def test_the_statistics_agree_with_a_count_of_every_draw(project, seed):
    """A trial passes on attempt 1, on attempt 2 or never (3); with a 0 it is turned away."""
    chance, tasks, count = random.Random(seed), range(6), 4
    fates = {(side, task): chance.choices([1, 2, 3], k=count) for side in "ab" for task in tasks}
    fates["b", 5][-1] = 0
    for (side, task), fate in fates.items():
        project.write(f"fates/{side}{task}", "".join(f"{each}\n" for each in fate))
    fate = "$(sed -n ${FLEETRUN_TRIAL}p fates/$CELL)"
    plan = project.agent_plan(
        [f"test {fate} != 0 || {{ {NO_QUOTA}; exit 1; }}", "touch $FLEETRUN_ATTEMPT", answer()],
        matrix={"n": list(tasks), "side": ["a", "b"]},
        env={"CELL": "${{ matrix.side }}${{ matrix.n }}"},
        verify=[check(f"test $FLEETRUN_ATTEMPT -ge {fate}")],
        repair=2,
        trials=study(count, compare="side"),
    )
    result = project.run(plan, "-j1")
    assert faults("report", result.report) == []
    for attempts, part in ((2, lambda found: found), (1, lambda found: found["before_repair"])):
        outcomes = {cell: [each <= attempts for each in fate if each] for cell, fate in fates.items()}
        for key, test in (("pass_at", any), ("pass_all", all)):
            for k in range(1, count + 1):
                scores = {cell: by_every_draw(own, k, test) for cell, own in outcomes.items() if own[k - 1:]}
                for side, task in fates:
                    found = part(result.nodes[f"task[{task},{side}]"]["trials"])[key].get(str(k))
                    assert found == pytest.approx(scores.get((side, task)), abs=1e-8)
                for side in "ab":
                    own = [score for cell, score in scores.items() if cell[0] == side]
                    assert part(arm(result, side))[key][str(k)] == estimate(own, 0)
                gaps = [scores["b", task] - scores["a", task] for task in tasks if ("b", task) in scores]
                assert part(arm(result, "b")["difference"])[key][str(k)] == estimate(gaps, -1)
    for side in "ab":
        failed = sum(fates[side, task].count(3) for task in tasks)
        assert sum(arm(result, side)["failures"].values()) == failed


def test_a_single_task_has_no_interval_and_unknown_cost_is_not_zero(project):
    result = project.run_agent([on_trial(1, usage(5, cost=1)), answer()], trials=2)
    assert arm(result)["pass_at"]["1"] == {"value": 1, "low": None, "high": None, "tasks": 1}
    assert (arm(result)["cost_per_success"], arm(result)["usage"]["known_cost"]) == (None, 1)
    assert "cost at least 0.5000" in project.fleetrun("show").stdout


def test_a_trial_with_an_unpriced_attempt_keeps_its_known_cost_in_the_csv(project):
    steps = [f'test $FLEETRUN_ATTEMPT = 2 || {say(json.dumps(usage(5, cost=1)))}', answer()]
    project.run(project.agent_plan(steps, verify=passes_on(2), repair=2, trials=1), "--csv", "rows.csv")
    assert [(row["cost"], float(row["known_cost"])) for row in rows(project)] == [("", 1)]


def test_the_table_has_a_middle_k_and_markdown_each_tasks_score(project):
    project.run({"nodes": {"task": {**passes_up_to(1), "trials": study(5)}}}, "--markdown", "out.md")
    text = " ".join(project.read("out.md").split())
    assert not missing(text, "pass@1 pass@3 pass@5 pass^5", "0.20 0.60 1.00 0.00", "1 of 5 trials passed")


def test_the_console_and_show_print_the_table(project):
    plan = project.agent_plan(
        ["touch $FLEETRUN_ATTEMPT", answer()],
        matrix={"n": [1, 2], "side": ["a", "b"]},
        verify=passes_on(2),
        repair=2,
        trials=study(2, compare="side"),
    )
    for text in (project.run(plan, report=False).console, project.fleetrun("show").stdout):
        assert not missing(
            " ".join(text.split()),
            "pass@1 pass@2 pass^2",
            "a: 2 tasks, 4 of 4 scored trials passed after repair 1.00 (0.16 to 1.00)",
            "before repair 0.00 (0.00 to 0.84)",
            "b less a, paired by task after repair +0.00 (-0.84 to 0.84)",
        )


# Labels and CSV.


def test_each_failure_has_one_label_with_its_event_and_source(project):
    steps = [on_trial(2, "exit 3"), call("edit", path="a"), answer()]
    result = project.run(project.agent_plan(steps, verify=[passes_up_to(1)], trials=3), "--csv", "rows.csv")
    passed, *failed = rows(project)
    assert (passed["label"], passed["passed_before_repair"], passed["cost"]) == ("", "true", "")
    assert [row["label"][:3] for row in failed] == ["EXI", "FM-"]
    assert arm(result)["failures"] == Counter(row["label"] for row in failed)
    for row, label in zip(failed, column(result, "label")[1:]):
        event = result.archive.events[label["event"] - 1]
        assert (event["node"], event["attempt"]) == (f"task#{row['trial']}", label["attempt"])
        assert {key: row["label" if key == "name" else f"label_{key}"] for key in label} == {
            key: str(value) for key, value in label.items()
        }


def test_a_judge_labels_what_the_rules_cannot(project):
    review = {"review": {"criteria": "It is tidy.", "agent": "critic"}}
    plan = project.agent_plan([call("read", path="a"), answer()], verify=[review], trials=study(2))
    steps = [on_trial(1, APPROVE), on_trial(2, verdict(False, task="No."))]
    plan["fleet"]["agents"]["critic"] = project.stand_in(steps)
    result = project.run(plan)
    assert arm(result)["failures"] == {"unclassified": 1}
    step = next(event["seq"] for event in events(result, "tool_call") if event["node"] == "task#2")
    signal = {"code": "FM-2.3", "confidence": 0.7, "steps": [step], "reason": "it went astray"}
    opinion = {"step": step, "signals": [signal]}
    project.write("fleet.yaml", {"agents": {"wise": project.stand_in(say(json.dumps(opinion)))}})
    archive = result.report["archive"]
    assert project.fleetrun("attribute", archive, "--judge", "wise", "--fleet", "fleet.yaml").status == 0
    judged = project.fleetrun("replay", archive, "--json")
    assert column(judged, "label")[1] == {"name": "FM-2.3", "source": "model", "attempt": 1, "event": step}


def test_the_csv_is_safe_and_the_same_from_every_command(project):
    labels = ["=1+1", 'a "b"; c', "é"]
    nodes = {"other": {"run": "true"}, "task": {**passes_up_to(1), "matrix": {"x": labels}, "trials": 2}}
    result = project.run({"nodes": nodes}, "--csv", "rows.csv")
    assert [(row["study"], row["matrix.x"], row["trial"], row["status"]) for row in rows(project)] == [
        ("task", label, *trial)
        for label in ["'=1+1", *labels[1:]]
        for trial in (("1", "passed"), ("2", "failed"))
    ]
    for command in (["report"], ["replay", result.report["archive"]], ["resume"]):
        project.fleetrun(*command, "--csv", f"{command[0]}.csv", env={"LC_ALL": "de_DE.UTF-8"})
        assert project.read(f"{command[0]}.csv") == project.read("rows.csv")


def test_a_plan_without_trials_has_a_row_for_each_node(project):
    project.run({"nodes": {"a": {"run": "false"}, "b": {"run": "true", "needs": ["a"]}}}, "--csv", "rows.csv")
    assert [(row["node"], row["trial"], row["status"], row["error"]) for row in rows(project)] == [
        ("a", "", "failed", "EXIT_NONZERO"),
        ("b", "", "skipped", ""),
    ]


@pytest.mark.parametrize("options", [["plan.yaml"], ["."], ["same", "--junit", "same"]])
def test_the_csv_overwrites_nothing_of_value(project, options):
    result = project.run({"nodes": {"a": {"run": "true"}}}, "--csv", *options)
    assert result.status == 2 and "nodes" in project.read("plan.yaml")


def test_a_trial_that_is_stopped_at_a_share_of_the_runs_budget_is_pending(project):
    plan = project.agent_plan([usage(60), answer()], trials=study(2))
    assert column(project.run({**plan, "budget": {"tokens": 100}}), "status") == ["pending"] * 2
    project.write("plan.yaml", {**plan, "budget": {"tokens": 1000}})
    assert column(project.fleetrun("resume", "--json"), "status") == ["passed"] * 2


def test_a_cap_too_small_for_all_trials_still_scores_some(project):
    plan = project.agent_plan([usage(10, cost=1), answer()], trials=study(10))
    result = project.run({**plan, "budget": {"cost": 6}}, "-j1")
    assert column(result, "status") == ["pending"] + ["passed"] * 4 + ["pending"] * 5
    assert result.report["usage"]["cost"] == 5


def test_a_runaway_trial_raises_no_share(project):
    steps = [on_trial(3, say(json.dumps(usage(1, cost=40)))), usage(1, cost=1), answer()]
    result = project.run({**project.agent_plan(steps, trials=study(5)), "budget": {"cost": 100}}, "-j1")
    assert column(result, "status") == ["passed", "passed", "pending", "passed", "passed"]


def test_a_trial_whose_check_is_broken_is_pending(project):
    result = project.run_agent("true", trials=study(2), verify=[{"run": "./check"}])
    assert (result.status, column(result, "status")) == (1, ["pending"] * 2)
    project.write("check", "#!/bin/sh", executable=True)
    assert column(project.fleetrun("resume", "--json"), "status") == ["passed"] * 2


@pytest.mark.parametrize(
    "edited, redone", [("check.sh", True), ("task.txt", True), ("stand-in-1.sh", True), ("other", False)]
)
def test_a_resume_never_mixes_trials_of_different_files(project, edited, redone):
    for name in ("check.sh", "task.txt", "other"):
        project.write(name, "false")
    before = project.run_agent(FRESH, trials=study(2), inputs=["task.txt"], verify=[{"run": "sh check.sh"}])
    project.write(edited, project.read(edited) + "\n")
    after = project.fleetrun("resume", "--json")
    assert (column(after, "output") != column(before, "output"), f"{edited} changed" in after.stderr) == (
        redone,
        redone,
    )
    assert column(project.fleetrun("resume", "--json"), "output") == column(after, "output")


@pytest.mark.parametrize(
    "inputs, added, redone",
    [("task", "task/hint", True), ("task", "task/a.pyc", False), ("task", "b", False), ("**", "b", False)],
)
def test_a_file_that_joins_a_trials_inputs_voids_it(project, inputs, added, redone):
    project.write(".gitignore", "*.pyc")
    project.write("task/given", "")
    before = project.run_agent(FRESH, trials=study(1), inputs=[inputs])
    project.write(added, "")
    after = project.fleetrun(*RESUME)
    assert (column(after, "output") != column(before, "output")) == redone
    assert (f"{added} appeared" in after.stderr) == redone
    assert column(project.fleetrun(*RESUME), "output") == column(after, "output")


def test_a_file_that_the_archive_leaves_out_is_named_and_voids_nothing(project):
    secret = {"API_KEY": "not-for-the-archive"}
    project.write("task/settings", secret["API_KEY"])
    before = project.run(project.agent_plan(FRESH, trials=study(1), inputs=["task"]), env=secret)
    assert not missing(before.stderr, "leaves out 1 file", "task/settings")
    assert column(project.fleetrun(*RESUME, env=secret), "output") == column(before, "output")


@pytest.mark.parametrize(
    "undone, statuses", [(True, ["failed", "failed", "failed"]), (False, ["passed", "passed", "passed"])]
)
def test_an_edit_under_running_trials_halts_the_run_before_it_is_scored(project, undone, statuses):
    project.write("check.sh", "false")
    gate = project.share() / "edited"
    wait = on_trial(2, f"touch {gate}.due", await_file(gate))
    plan = project.agent_plan([wait, answer()], trials=study(3), verify=[{"run": "sh check.sh"}])
    plan["nodes"]["editor"] = shell(f"{await_file(f'{gate}.due')}; echo true > check.sh; touch {gate}")
    plan["fleet"]["agents"]["coder"]["slots"] = 1
    halted = project.run(plan)
    assert (halted.status, column(halted, "status")) == (1, ["failed", "pending", "pending"])
    assert "check.sh changed while trials ran" in halted.report["message"]
    del plan["nodes"]["editor"]
    project.write("plan.yaml", plan)
    if undone:
        project.write("check.sh", "false")
    again = project.fleetrun(*RESUME)
    assert column(again, "status") == statuses
    assert Counter(event["node"] for event in events(again, "attempt_started"))["task#1"] == 2 - undone


def test_a_provider_fault_gives_a_trial_no_head_start(project):
    work = ['test -z "$RELEASED" || exit 0', "touch done", NO_QUOTA]
    plan = project.agent_plan([answer(), work], trials=study(1), verify=[{"file": "done"}])
    assert column(project.run(plan), "status") == ["pending"]
    assert column(project.fleetrun("resume", "--json", env=RELEASED), "status") == ["failed"]


@pytest.mark.parametrize("key, value, redone", [
    ("budget", {"tokens": 500}, True), ("timeout", "1ms", True),
    ("timeout", "1h", False), ("retries", 3, False),
])
def test_a_new_limit_voids_the_whole_study_only_if_a_result_rests_on_it(project, key, value, redone):
    steps = [on_trial(2, say(json.dumps(usage(100)))), answer()]
    plan = project.agent_plan(steps, budget={"tokens": 50}, trials=study(2))
    assert column(project.run(plan), "status") == ["passed", "failed"]
    plan["nodes"]["task"][key] = value
    project.write("plan.yaml", plan)
    again = project.fleetrun(*RESUME)
    started = Counter(event["node"] for event in events(again, "attempt_started"))
    assert started == dict.fromkeys(["task#1", "task#2"], 1 + redone)
    assert (f"task#1: its `{key}` changed" in again.stderr) == redone


def test_an_arm_says_when_its_trials_ran_under_different_versions(project):
    def version(kind, text):
        return {"type": "version", "kind": kind, "text": text}

    upgrade = on_trial(3, say(json.dumps(version("program", "v2"))))
    steps = [version("model", "big"), version("program", "v1"), upgrade, answer()]
    result = project.run(project.agent_plan(steps, trials=study(3)))
    assert (arm(result)["mixed_programs"], arm(result).get("mixed_models")) == ({"v1": 2, "v2": 1}, None)
    assert faults("report", result.report) == []
    assert not missing(project.fleetrun("show").stdout, "mixed programs", "2 v1, 1 v2")


def test_more_time_for_a_check_voids_the_trials_if_it_cut_one_short(project):
    slow = {"run": ["sh", "-c", 'test -n "$RELEASED" || sleep 60'], "timeout": "10ms"}
    plan = {"nodes": {"task": {"run": "true", "verify": [slow], "trials": study(1)}}}
    assert column(project.run(plan), "status") == ["failed"]
    slow["timeout"] = "1m"
    project.write("plan.yaml", plan)
    assert column(project.fleetrun(*RESUME, env=RELEASED), "status") == ["passed"]


@pytest.mark.parametrize("keys", [{}, {"inputs": ["task"]}])
def test_a_study_with_no_inputs_is_warned(project, keys):
    project.write("task", "")
    result = project.run_agent(answer(), matrix={"n": [1, 2]}, trials=1, **keys)
    assert ("lists no `inputs`" in result.stderr) == (not keys)


def test_a_new_run_after_a_kill_points_to_resume(project):
    project.write("plan.yaml", project.agent_plan([HOLD, answer()], trials=1))
    process = start_until_held(project, "plan.yaml", log="*.stderr")
    process.kill()
    process.communicate()
    warned = ["starts afresh" in project.fleetrun("plan.yaml", env=RELEASED).stderr for _ in range(2)]
    assert warned == [True, False]
