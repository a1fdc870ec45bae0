"""A command under `if: always()` runs even when the run is stopped."""

import signal

import pytest
from changes import agent
from support import HANG, HOLD, RELEASED, eventually, shell, start_until_held
from tickets import TEXT, backlog, edit

ALWAYS = {"if": "always()"}


def nodes_after(work):
    return {
        "work": work,
        "clean": shell("echo ${{ needs.work.status }} >> cleaned", needs="work", **ALWAYS),
        "more": shell("touch more", needs="clean", **ALWAYS),
        "plain": shell("touch plain", needs="work"),
        "happy": shell("touch happy", needs="work", **{"if": "success()"}),
    }


def ran(project):
    return [name for name in ("cleaned", "more", "plain", "happy") if project.has(name)]


def test_after_fail_fast(project):
    result = project.run(
        {"nodes": {**nodes_after(shell(HANG)), "bad": {"run": "false"}}}, "--fail-fast", "-j2"
    )
    assert (result.status, result.stopped_early, ran(project)) == (1, True, ["cleaned", "more"])


def test_after_the_runs_time_limit(project):
    result = project.run({"timeout": "300ms", "nodes": nodes_after(shell(HANG))}, "-j1")
    assert (result.status, project.read("cleaned"), ran(project)) == (1, "failed\n", ["cleaned", "more"])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_after_a_signal_and_again_after_the_resume(project, number):
    project.write("plan.yaml", {"nodes": nodes_after(shell(HOLD))})
    process = start_until_held(project, "plan.yaml", log="work.*")
    process.send_signal(number)
    result = project.finish(process)
    assert (result.status, result.statuses["clean"], ran(project)) == (
        128 + number,
        "passed",
        ["cleaned", "more"],
    )
    assert project.fleetrun("resume", env=RELEASED).status == 0
    assert project.read("cleaned") == "cancelled\npassed\n"


def test_one_that_is_running_is_spared_by_the_first_signal_and_not_by_the_second(project):
    script = f"echo holding >&2; until test -e cancelled; do sleep .01; done; touch survived; {HANG}"
    nodes = {
        "clean": shell(script, **ALWAYS),
        "other": shell(f"trap 'touch cancelled' TERM; touch ready; {HANG}"),
    }
    project.write("plan.yaml", {"nodes": nodes})
    process = start_until_held(project, "plan.yaml", "-j2", log="clean.*")
    assert eventually(lambda: project.has("ready"))
    process.terminate()
    assert eventually(lambda: project.has("survived"))
    process.terminate()
    result = project.finish(process)
    assert (result.statuses["clean"], result.seconds < 20) == ("cancelled", True)


def test_it_works_in_the_tree_on_which_nothing_unchecked_lands(project):
    nodes = {"fix": agent(edit(1, "A")), "bad": {"run": "false"}}
    nodes["clean"] = shell("cp f seen", needs=["fix", "bad"], **ALWAYS)
    result = project.run(backlog(project, nodes), "--fail-fast")
    assert (result.status, project.read("seen"), project.read("f")) == (1, TEXT, TEXT)
