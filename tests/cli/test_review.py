"""The `review` check, reviewer nodes and `revise`."""

import pytest
from changes import Meeting, agent, check, fate, plan_of
from support import HOLD, RELEASED, answer, eventually, journal_events, missing, say, start_until_held, usage
from teams import APPROVE, attempts, prompt_of, reviewer, verdict

NO = verdict(False, task="Name it better.")


def reviewed(project, work, *answers, checks=(), review=None, **keys):
    plan = project.agent_plan(
        *work,
        verify=[{"review": {"criteria": "It is tidy.", "agent": "critic", **(review or {})}}, *checks],
        **keys,
    )
    plan["fleet"]["agents"]["critic"] = project.stand_in(*answers)
    return plan


def reviews(result, name="task"):
    return sum(node["attempts"] for node in result.nodes[name]["reviewers"].values())


def test_the_reviewer_sees_the_criteria_the_report_and_the_exact_diff(project, backend):
    project.write("old.txt", "gone\n")
    work = ["rm old.txt; echo fresh > new.txt", say("I renamed it.")]
    result = project.run(reviewed(project, [work], ["test -e new.txt || exit 1", APPROVE], workspace=backend))
    assert (result.status, list(result.nodes), project.has("new.txt")) == (0, ["task"], True)
    assert not missing(
        prompt_of(result, "task:review"),
        "It is tidy.",
        "Mend the widget.",
        "I renamed it.",
        "+fresh",
        "-gone",
    )


def test_a_review_with_no_agent_goes_to_another_than_the_author(project):
    plan = reviewed(project, ["true"], APPROVE)
    author = next(iter(plan["fleet"]["agents"]))
    plan["nodes"]["task"].update(agent=author, verify=[{"review": "It is tidy."}])
    result = project.run(plan)
    assert (result.status, result.node["reviewers"]["task:review"]["agent"]) == (0, "critic")


def test_it_runs_last_and_only_if_the_rest_pass(project):
    result = project.run(reviewed(project, ["true"], APPROVE, checks=[{"run": "false"}]))
    assert (result.error(), reviews(result)) == ("VERIFY_FAILED", 0)


def test_findings_reach_the_repair_and_the_second_review_sees_what_changed(project):
    work = ["echo one > a; echo same > b", "echo two > a"]
    result = project.run(reviewed(project, work, NO, APPROVE, repair=3))
    assert (result.status, result.node["attempts"], result.node["repair"]["rescued"]) == (0, 2, True)
    assert "Name it better." in prompt_of(result, "task", 2)
    whole, since = prompt_of(result, "task:review", 2).split("Since the last review")
    assert not missing(whole, "+two", "+same") and not missing(since, "Name it better.", "-one", "+two")
    assert "same" not in since


@pytest.mark.parametrize(
    "answers, calls",
    [
        ([say("Looks good to me!")], 2),
        ([say('{"approve": "yes"}')], 2),
        (["true"], 2),
        (["exit 1"], 1),
        ([["echo edit > sneak", APPROVE]], 1),
        (["sleep 9"], 1),
    ],
)
def test_no_verdict_is_no_approval_and_no_reason_to_repair(project, answers, calls):
    plan = reviewed(project, ["touch a"], *answers, repair=3)
    plan["nodes"]["task"]["verify"][0]["timeout"] = "500ms" if answers == ["sleep 9"] else "30s"
    result = project.run(plan)
    assert (result.error(), result.node["attempts"], reviews(result)) == ("VERIFY_FAILED", 1, calls)
    assert not project.has("a") and not project.has("sneak")


def test_a_malformed_verdict_gets_one_correction(project):
    assert project.run(reviewed(project, ["touch a"], say("Fine."), APPROVE)).status == 0


def test_one_agent_with_one_slot_can_be_author_and_reviewer(project):
    plan = reviewed(
        project,
        [f"grep -q 'under review' && {APPROVE}; true"],
        APPROVE,
        review={"agent": "coder"},
        matrix={"i": [1, 2, 3]},
    )
    plan["fleet"]["agents"]["coder"]["slots"] = 1
    assert project.run(plan, "-j1").status == 0


def test_a_review_draws_on_the_budget_and_a_resume_does_not_pay_the_author_again(project):
    plan = reviewed(
        project,
        [["touch a", usage(90), answer()]],
        [usage(50), answer('{"approve": true}')],
        budget={"tokens": 100},
    )
    assert project.run({**plan, "budget": {"tokens": 150}}).error() == "BUDGET_EXCEEDED"
    project.write("plan.yaml", {**plan, "budget": {"tokens": 300}})
    result = project.fleetrun("resume", "--json")
    assert (result.status, result.report["usage"]["input_tokens"], project.has("a")) == (0, 140, True)


def test_a_review_that_was_interrupted_goes_on(project):
    project.write("plan.yaml", reviewed(project, ["touch a"], [HOLD, APPROVE]))
    process = start_until_held(project, "plan.yaml", log="*review*")
    process.terminate()
    assert project.finish(process).node["status"] == "cancelled" and not project.has("a")
    result = project.fleetrun("resume", "--json", env=RELEASED)
    assert (result.status, result.node["attempts"], project.has("a")) == (0, 1, True)


def test_only_approved_work_is_cached_and_a_hit_is_reviewed_again(project):
    project.write("in", "x")
    plan = {
        **reviewed(project, ["touch a"], ['test -n "$STERN" && ' + NO + " || " + APPROVE], inputs=["in"]),
        "land": "patch",
    }
    outcomes = [project.run(plan, env=env) for env in ({"STERN": "1"}, {}, {}, {"STERN": "1"})]
    assert [(each.status, each.node["cached"]) for each in outcomes] == [
        (1, False),
        (0, False),
        (0, True),
        (1, False),
    ]


def test_a_recheck_needs_no_reviewer(project):
    result = project.run(reviewed(project, ["echo 1 > a", "echo 2 > a"], NO, APPROVE, repair=2))
    for script in project.root.glob("stand-in-*"):
        script.unlink()
    again = project.fleetrun("replay", result.report["archive"], "--recheck", "--json")
    assert (again.status, again.stdout) == (0, result.stdout), again.stderr


def crew(project, *answers, revise=2, **nodes):
    """a → c, and b, all under review. Each writes its attempt's number."""

    def writer(name, **keys):
        return agent(f"echo $FLEETRUN_ATTEMPT >> {name}", writes=[name], **keys)

    return plan_of(
        project,
        "auto",
        {
            "a": writer("a"),
            "b": writer("b"),
            "c": writer("c", needs=["a"]),
            "review": reviewer(*answers, needs=["b", "c"], revise=revise),
            **nodes,
        },
    )


def test_a_reviewer_node_sees_its_ancestors_goals_reports_and_diff(project):
    told = prompt_of(project.run(crew(project, APPROVE)), "review")
    assert not missing(told, "Task `a`", "Task `b`", "Task `c`", "+++ b/a", "+++ b/b", "+++ b/c")


def test_a_rejection_reruns_only_the_named_node_and_what_depends_on_it(project):
    result = project.run(
        crew(project, verdict(False, a="A is off."), APPROVE, ship={"needs": ["review"], "run": "cat a b c"})
    )
    assert attempts(result) == {"a": 2, "b": 1, "c": 2, "review": 2, "ship": 1}
    assert result.stderr.count("rejects    review: it asks for revision 1 of at most 2\n") == 1
    assert result.output("ship").split() == ["1", "2", "1", "2"]
    assert "A is off." in prompt_of(result, "a", 2) and "A is off." not in prompt_of(result, "c", 2)
    assert "+++ b/b" not in prompt_of(result, "review", 2).split("Since the last review")[1]
    again = project.fleetrun("replay", result.report["archive"], "--recheck")
    assert again.status == 0, again.stdout


@pytest.mark.parametrize(
    "rejection", [verdict(False), verdict(False, nobody="Hm."), verdict(False, a="A.", **{"": "All."})]
)
def test_a_finding_that_names_no_one_sends_all_back(project, rejection):
    assert attempts(project.run(crew(project, rejection, APPROVE))) == {"a": 2, "b": 2, "c": 2, "review": 2}


def test_a_final_rejection_fails_the_reviewer_and_withholds_the_work(project):
    result = project.run(crew(project, verdict(False, b="No."), revise=2))
    assert (result.error("review"), attempts(result)["b"], result.nodes["review"]["revisions"]) == (
        "VERIFY_FAILED",
        3,
        2,
    )
    assert fate(result, "a") == "withheld" and not any(map(project.has, "abc"))


def test_a_later_edit_cancels_another_reviewers_approval(project):
    strict = reviewer("grep -q 2 a && " + verdict(False, a="Worse.") + " || " + APPROVE, needs=["a"])
    result = project.run(crew(project, verdict(False, a="Again."), APPROVE, strict=strict))
    assert (result.statuses["strict"], attempts(result)["strict"], project.has("a")) == ("failed", 2, False)


def test_a_revision_waits_for_a_dependent_that_is_under_way(project):
    meeting = Meeting(project)
    slow = agent([meeting.wait_for("judged"), "sleep 0.2; cp a copy"], needs=["a"], writes=["copy"])
    result = project.run(
        crew(project, [meeting.tell("judged"), verdict(False, a="Again.")], APPROVE, slow=slow)
    )
    assert (result.status, project.read("copy")) == (0, "1\n2\n")


def test_sent_back_work_never_overwrites_a_revision_under_it(project):
    result = project.run(
        plan_of(
            project,
            "auto",
            {
                "a": agent("echo a$FLEETRUN_ATTEMPT > f"),
                "b": agent("echo b >> f", needs=["a"]),
                "review": reviewer(verdict(False), APPROVE, needs=["b"], revise=1),
            },
        )
    )
    assert (result.status, project.read("f")) == (0, "a2\nb\n")


def test_a_revision_that_fails_its_checks_blocks_the_review(project):
    plan = crew(project, verdict(False, b="Again."), APPROVE)
    plan["nodes"]["b"]["verify"] = [check("! grep -q 2 b")]
    result = project.run(plan)
    assert (result.statuses["b"], result.statuses["review"], project.has("a")) == ("failed", "skipped", False)


def test_a_resume_in_mid_revision_keeps_the_findings_and_the_count(project):
    plan = crew(project, verdict(False, a="A is off."), revise=1)
    plan["fleet"]["agents"]["a"] = project.stand_in("echo 1 > a", [HOLD, "echo 2 >> a"])
    project.write("plan.yaml", plan)
    process = start_until_held(project, "plan.yaml", log="a.2.stderr")
    process.terminate()
    project.finish(process)
    result = project.fleetrun("resume", "--json", env=RELEASED)
    assert attempts(result) == {"a": 2, "b": 1, "c": 2, "review": 2} and "A is off." in prompt_of(
        result, "a", 3
    )


def test_a_rejection_that_was_waiting_for_other_work_is_acted_on_after_a_resume(project):
    plan = crew(project, verdict(False, a="A is off."), APPROVE, slow=agent(HOLD, needs=["a"], writes=["d"]))
    project.write("plan.yaml", plan)
    process = start_until_held(project, "plan.yaml", log="slow.1.stderr")
    (journal,) = project.root.glob(".fleetrun/runs/*/journal.db")
    rejection = {"type": "attempt_finished", "node": "review"}.items()
    assert eventually(lambda: any(rejection <= event.items() for event in journal_events(journal)))
    process.kill()
    process.communicate()
    result = project.fleetrun("resume", "--json", env=RELEASED)
    assert (result.status, attempts(result)["a"], attempts(result)["review"]) == (0, 2, 2)


@pytest.mark.parametrize(
    "keys, complaint",
    [
        ({"revise": 1}, "`revise` is for"),
        ({"verify": [{"review": {"agent": "coder"}}]}, "no criteria"),
        ({"verify": [{"review": {"criteria": "x", "role": "worker"}}]}, "gives no verdict"),
        ({"verify": [{"review": "x", "matches": "y"}]}, "takes no pattern"),
    ],
)
def test_plan_errors(project, keys, complaint):
    result = project.run_agent("true", **keys)
    assert result.status == 2 and complaint in result.stderr


def test_a_verdict_is_never_cached(project):
    project.write("in", "x")
    plan = {
        **crew(project, 'test -n "$STERN" && ' + verdict(False) + " || " + APPROVE, revise=0),
        "land": "patch",
    }
    plan["nodes"]["review"]["inputs"] = ["in"]
    assert [project.run(plan, env=env).status for env in ({}, {"STERN": "1"})] == [0, 1]


@pytest.mark.parametrize(
    "keys, listing, arguments",
    [
        ({"matrix": {"m": "${{ needs.list.json }}"}}, "echo '[1]'", []),
        ({"matrix": {"m": "${{ needs.list.json }}"}}, "echo '[]'", []),
        ({"matrix": {"m": "${{ needs.list.json }}"}}, "false", []),
        ({"trials": {"count": 2, "min_pass": 0}}, "true", []),
        ({}, "true", ["--only", "work"]),
    ],
)
@pytest.mark.parametrize("between", [True, False])
def test_nothing_lands_without_an_approval(project, keys, listing, arguments, between):
    result = project.run(
        plan_of(
            project,
            "auto",
            {
                "work": agent("touch a"),
                "list": {"run": listing, "needs": ["work"] if between else []},
                "review": reviewer(verdict(False), needs=["work", "list"], **keys),
            },
        ),
        *arguments,
    )
    assert (fate(result, "work"), project.has("a")) == ("withheld", False)
