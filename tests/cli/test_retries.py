"""`retries`, `idle_timeout`, and the time limit of a whole run."""

import pytest

from support import HANG, answer, eventually, say, shell, usage


def pauses(result, node):
    """The seconds between each of a node's attempts and the next."""
    kinds = ("attempt_started", "attempt_finished")
    times = [e["time"] for e in result.archive.events if e.get("node") == node and e["type"] in kinds]
    return [(start - end) / 1e6 for end, start in zip(times[1::2], times[2::2])]


def test_retries_end_at_the_first_pass_and_keep_each_log(project):
    result = project.run_node(**shell("echo try $FLEETRUN_ATTEMPT; test $FLEETRUN_ATTEMPT = 2", retries=5))
    assert (result.output(), result.node["attempts"]) == ("try 2", 2)
    assert result.archive.under("logs") == [b"try 1\n", b"try 2\n"]


def test_retries_run_out_and_back_off_with_jitter(project):
    result = project.run({"nodes": {f"n{i}": {"run": "false", "retries": 2} for i in range(16)}}, "-j", "16")
    assert {(node["attempts"], node["error"]["code"]) for node in result.nodes.values()} == {
        (3, "EXIT_NONZERO")
    }
    first, second = zip(*(pauses(result, name) for name in result.nodes))
    assert min(first) > 0.2 and min(second) > 0.45
    assert max(second) - min(second) > 0.1


@pytest.mark.parametrize(
    "step, keys",
    [("exit 1", {}), ("kill -KILL $$", {}), (HANG, {"timeout": "1s"}), (HANG, {"idle_timeout": "1s"})],
    ids=["exit", "signal", "timeout", "silence"],
)
def test_agent_is_retried_with_the_same_prompt(project, step, keys):
    result = project.run_agent([step], [say("done")], retries=1, **keys)
    assert (result.output(), result.node["attempts"]) == ("done", 2)
    first, second = result.archive.under("prompts")
    assert first == second


def test_every_try_is_paid_for(project):
    result = project.run_agent([usage(5, cost=0.25), "exit 1"], [usage(7, cost=0.5), answer()], retries=1)
    assert (result.node["usage"]["input_tokens"], result.node["usage"]["cost"]) == (12, 0.75)


def test_failed_check_and_missing_program_are_not_retried(project):
    result = project.run_agent([say("done")], verify=[{"run": "false"}], retries=3)
    assert (result.error(), result.node["attempts"]) == ("VERIFY_FAILED", 1)
    result = project.run_node(run="./absent", retries=3)
    assert (result.error(), result.node["attempts"]) == ("SPAWN_FAILED", 1)


def test_retry_does_not_use_up_a_repair(project):
    attempts = ["exit 1"], [say("wrong")], [say("right")]
    result = project.run_agent(*attempts, verify=[{"matches": "right"}], retries=1, repair=2)
    assert (result.output(), result.node["attempts"]) == ("right", 3)


def test_signal_ends_the_retries(project):
    project.write("plan.yaml", {"nodes": {"task": shell("touch tried; false", retries=9)}})
    process = project.start("plan.yaml", "--json")
    assert eventually(lambda: project.has("tried"))
    process.terminate()
    result = project.finish(process)
    assert (result.status, result.node["status"], result.stopped_early) == (143, "cancelled", True)


def test_silence_is_a_timeout(project):
    result = project.run_node(**shell(f"echo began; {HANG}", idle_timeout="1s"))
    assert (result.error(), result.node["output"], result.stopped_early) == ("TIMEOUT", "began", True)


def test_output_on_either_stream_is_no_silence_but_no_excuse_for_a_timeout(project):
    nodes = {
        "out": shell("for i in {1..20}; do printf .; sleep 0.1; done"),
        "err": shell("for i in {1..20}; do printf . >&2; sleep 0.1; done"),
        "endless": shell("while sleep 0.1; do echo; done", timeout="2s"),
    }
    result = project.run({"defaults": {"idle_timeout": "1500ms"}, "nodes": nodes}, "-j", "3")
    assert result.statuses == {"out": "passed", "err": "passed", "endless": "failed"}
    assert result.error("endless") == "TIMEOUT"


@pytest.mark.parametrize("keys", [{}, {"retries": 3}, {"allow_failure": True}], ids=str)
def test_time_limit_of_the_run(project, keys):
    nodes = {"task": {"run": HANG, **keys}, "later": {"run": "touch began", "needs": ["task"]}}
    result = project.run({"timeout": "1s", "nodes": nodes})
    assert (result.status, result.error(), result.node["attempts"]) == (1, "TIMEOUT", 1)
    assert "time limit" in result.report["message"]
    assert (result.stopped_early, project.has("began"), project.processes()) == (True, False, [])
    assert result.archive.events[-1]["status"] == "failed"


def test_run_does_not_wait_for_its_time_limit(project):
    result = project.run({"timeout": "45s", "nodes": {"task": {"run": "true"}}})
    assert (result.status, result.stopped_early) == (0, True)
