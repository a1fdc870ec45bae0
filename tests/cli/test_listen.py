"""`fleetrun listen`, against a test bus."""

import json
import signal
import sys
import threading
import time
from collections import Counter

import pytest
from support import (
    FLEETRUN, HANG, MIB, PATIENCE, REPOSITORY, answer, await_file, eventually, missing, shell, usage,
)

sys.path.append(str(REPOSITORY / "tests/mock"))
from mock_bus import MockBus  # noqa: E402

both_protocols = pytest.mark.parametrize("site", ["2.0", "3.0"], indirect=True)
# Leaves a line in `begun`, and one in `ended` once the file `go` is there.
GATED = shell(f"echo $$ >> begun; {await_file('go')}; echo >> ended")


class Site:
    """A project, a bus, and the workers between them."""

    def __init__(self, project, bus):
        self.project, self.bus, self.workers = project, bus, []

    def plan(self, node, params=None, timeout=PATIENCE, keys=None, **settings):
        self.bus.claim_timeout = timeout
        bus = {"url": self.bus.url, "interests": ["task.*"], "poll": "20ms", **settings}
        if self.bus.is_old:
            bus["claim_timeout"] = f"{timeout}s"
        plan = {"fleet": {"bus": bus}, "params": params or {}, "nodes": {"task": node}, **(keys or {})}
        self.project.write("plan.yaml", plan)

    def listen(self, *arguments, **options):
        self.workers.append(self.project.start("listen", "plan.yaml", *arguments, **options))
        return self.workers[-1]

    def finish(self, worker):
        self.workers.remove(worker)
        return self.project.finish(worker)

    def stop(self, worker):
        worker.terminate()
        result = self.finish(worker)
        assert result.status == 0, result
        return result

    def kill(self, worker):
        self.workers.remove(worker)
        worker.kill()
        worker.communicate()  # Its run shares the pipes, so this waits for that too.

    def lines(self, name):
        return self.project.read(name).splitlines() if self.project.has(name) else []

    def begin(self, *arguments):
        """Publishes a task for GATED, and returns it and a worker that is running it."""
        task, worker = self.bus.publish("task.a"), self.listen(*arguments)
        assert eventually(lambda: self.lines("begun"))
        return task, worker

    def await_resolved(self, *tasks):
        assert all(eventually(lambda: self.bus.state(task)[0] == "resolved") for task in tasks)

    def await_stopped_run(self):
        assert eventually(lambda: int(self.lines("begun")[0]) not in self.project.processes())

    def await_left_open(self, worker):
        assert any(b"is left open" in line for line in worker.stdout)

    def result(self, task, type="fleetrun.passed"):
        (fact,) = self.bus.find(type, parent=task)
        return fact["payload"]

    def refuse(self, type, status=503):
        """Has the bus turn facts of this type away. Returns an event for the first."""
        refused = threading.Event()

        def intercept(method, _, body):
            if method == "POST" and json.loads(body)["type"] == type:
                refused.set()
                return status, {"error": "not now"}

        self.bus.intercept = intercept
        return refused


@pytest.fixture
def site(project, request):
    with MockBus(getattr(request, "param", "3.0")) as bus:
        site = Site(project, bus)
        yield site
        for worker in list(site.workers):
            site.stop(worker)
    assert eventually(lambda: not project.processes())


@both_protocols
def test_three_workers_resolve_100_facts_once_each_through_a_death_and_a_reset(site):
    bus, project = site.bus, site.project
    hold = f"mkdir held 2>/dev/null && echo $PPID > runner && {HANG}"
    script = "n=${{ params.payload_n }}; if test $n = 20; then %s || true; fi; echo $n >> done" % hold
    site.plan(shell(script), {"payload_n": {"type": "integer"}}, timeout=1.5)
    facts = [{"type": "task.n", "author": "tester", "ts": 1, "payload": {"n": n}} for n in range(100)]
    workers = [site.listen() for _ in range(3)]
    assert eventually(lambda: len({fact["author"] for fact in bus.find("sys.registry")}) == 3)
    tasks = [bus.append(fact)["id"] for fact in facts[:70]]

    assert eventually(lambda: site.lines("runner"))
    victim = bus.state(tasks[20])[1]
    with open(f"/proc/{site.lines('runner')[0]}/stat") as status:
        parent = int(status.read().split()[3])
    site.kill(next(worker for worker in workers if worker.pid == parent))
    site.await_resolved(tasks[20])
    assert bus.state(tasks[20])[1] != victim
    site.listen()

    # The reset comes amid work, and the producer sends again all that it did not see resolved.
    tasks += [bus.append(fact)["id"] for fact in facts[70:]]
    assert eventually(lambda: len(bus.find("_.resolve")) >= 80)
    before = bus.reset()
    resolved = {fact["refs"].get("resolves") for fact in before}
    again = [bus.append(fact)["id"] for fact, task in zip(facts, tasks) if task not in resolved]
    site.await_resolved(*again)
    assert eventually(lambda: len({fact["author"] for fact in bus.find("sys.registry")}) == 3)
    for worker in list(site.workers):
        site.stop(worker)

    # A resolve that was on its way during the reset has no claim behind it, and only 2.0 honours that.
    resolves = [fact["refs"]["resolves"] for fact in before if fact["type"] == "_.resolve"]
    for fact in bus.find("_.resolve"):
        task = fact["refs"]["resolves"]
        held = any(claim["seq"] < fact["seq"] for claim in bus.find(author=fact["author"], claim_of=task))
        resolves += [task] * (held or bus.state(task) == ("resolved", None))
    assert Counter(resolves) == Counter(tasks)
    assert sorted(set(map(int, site.lines("done")))) == list(range(100))
    assert len(site.lines("done")) <= 103  # The reset may cut each worker's command just as it ends.
    assert len(list(project.root.glob(".fleetrun/runs/*.tar.zst"))) == 100


@both_protocols
def test_it_registers_skips_what_is_not_its_task_and_publishes_before_it_resolves(site):
    bus = site.bus
    site.plan({"run": "echo hi"}, interests=["task.*", "sys.*", "_.*"], publishes=["task.done"], ttl="200ms")
    skipped = [bus.publish("task.a", author="me"), bus.publish("other"), bus.publish("sys.x")]
    skipped += [bus.publish("task.done"), owned := bus.publish("task.b"), dead := bus.publish("task.c")]
    bus.publish("_.claim", author="rival", claim_of=owned)
    bus.publish("_.tombstone", tombstones=dead)
    task = bus.publish("task.d")
    site.listen("--author", "me")
    site.await_resolved(task)
    assert [fact["refs"]["claim_of"] for fact in bus.find("_.claim", "me")] == [task]
    (result,), (resolve,) = bus.find("task.done", parent=task), bus.find(resolves=task)
    assert result["seq"] < resolve["seq"] and resolve["payload"] == {"output_ids": [result["id"]]}
    assert result["payload"]["nodes"] == {"task": {"status": "passed", "output": "hi"}}

    bus.publish("_.release", author="rival", release_of=owned)
    site.await_resolved(owned)
    assert eventually(lambda: len(bus.find("sys.registry", subject="liveness:me")) > 1)
    site.stop(site.workers[0])
    registrations = bus.find("sys.registry")
    assert registrations[0]["payload"]["publishes"] == ["task.done", "fleetrun.failed"]
    assert registrations[0]["payload"]["ttl_sec"] == 1
    assert {bus.state(fact["id"])[0] for fact in registrations} == {"open" if bus.is_old else "dead"}


@pytest.mark.parametrize("site", ["2.0"], indirect=True)
def test_a_fact_is_data_and_its_result_is_masked(site):
    text = "$(touch x); `touch x` ' \" ${{ env.BUS }}\n\x1b[2J"
    script = "printf '%s|' ${{ params.type }} ${{ params.payload_text }} ${{ params.payload }} > seen"
    params = {"type": {}, "payload": None, "payload_text": {}}
    site.plan(shell(script + "; echo $BUS"), params, token_env="BUS")
    site.bus.token = "made-up"
    task = site.bus.publish(f"task.{text}", {"text": text})
    worker = site.listen(env={"BUS": "made-up"})
    site.await_resolved(task)
    type, member, payload, _ = site.project.read("seen").split("|")
    assert (type, member, json.loads(payload)) == (f"task.{text}", text, {"text": text})
    assert site.result(task)["nodes"]["task"]["output"] == "***"
    assert "\x1b" not in site.stop(worker).console and not site.project.has("x")


def test_a_large_fact_reaches_a_view_as_a_file_and_its_result_is_cut(site):
    site.plan({"run": "cat ${{ params.fact_file }}", "writes": []}, {"fact_file": {}})
    task = site.bus.publish("task.a", {"text": "x" * (MIB // 2)})
    site.listen(env={"TMPDIR": str(site.project.root.parent)})
    site.await_resolved(task)
    result = site.result(task)
    assert task in result["nodes"]["task"]["output"] and result["cut"]
    assert len(json.dumps(result)) < MIB // 15
    assert not list(site.project.root.parent.glob("fleetrun-fact-*"))


@pytest.mark.parametrize(
    "node, keys, payload, told",
    [
        ({"run": "true", "verify": [{"run": "false"}]}, {}, {"n": 1}, "VERIFY_FAILED"),
        ({"run": HANG}, {"timeout": "30ms"}, {"n": 1}, "time limit"),
        ({"run": "true"}, {}, {"n": "one"}, "no integer"),
        ({"run": "echo ${{ params.payload_long }}"}, {}, {"n": 1, "long": "x" * (MIB // 4)}, "in a file"),
        (shell("kill -9 $PPID"), {}, {"n": 1}, "died"),
    ],
)
def test_a_fact_that_fails_is_left_open_by_every_worker(site, node, keys, payload, told):
    site.plan(node, {"payload_n": {"type": "integer"}, "payload_long": ""}, keys=keys, max_tries=2)
    task = site.bus.publish("task.a", payload)
    for author in ("first", "second"):
        site.await_left_open(site.listen("--author", author))
    failures = [fact["payload"] for fact in site.bus.find("fleetrun.failed", "first", parent=task)]
    assert [failure["try"] for failure in failures] == [1, 2]
    assert told in json.dumps(failures[1])
    assert site.bus.state(task) == ("open", None) and not site.bus.find(author="second", claim_of=task)


def test_a_further_try_keeps_what_passed_even_if_it_names_the_facts_file(site):
    first = {"run": ["sh", "-c", 'test -s "$0" && echo >> first', "${{ params.fact_file }}"]}
    nodes = {"first": first, "task": {**shell("test -e tried || ! touch tried"), "needs": "first"}}
    site.plan(None, {"fact_file": {}}, keys={"nodes": nodes})
    task = site.bus.publish("task.a")
    site.listen()
    site.await_resolved(task)
    assert (site.result(task)["try"], len(site.lines("first"))) == (2, 1)


def test_a_plans_own_note_is_not_taken_for_its_result(site):
    note = ["bus", "publish", "task.done", '{"status": "passed"}', "--author", "me", "--url", site.bus.url]
    node = {"run": [str(FLEETRUN), *note, "--ref", "parent=${{ params.fact }}"], "verify": [{"run": "false"}]}
    site.plan(node, {"fact": {}}, publishes=["task.done"], max_tries=2)
    task = site.bus.publish("task.a")
    site.await_left_open(site.listen("--author", "me"))
    assert site.bus.find("task.done", parent=task) and site.bus.state(task) == ("open", None)


def test_a_worker_whose_agent_has_no_key_leaves_and_costs_no_try(site):
    site.plan({"prompt": "Go."})
    plan = json.loads(site.project.read("plan.yaml"))
    plan["fleet"]["agents"] = {"coder": {"uses": "command", "run": ["cat"], "key_env": "UNSET"}}
    site.project.write("plan.yaml", plan)
    task = site.bus.publish("task.a")
    result = site.finish(site.listen())
    assert result.status == 3 and "UNSET is not set" in result.stderr
    assert [fact["payload"] for fact in site.bus.find(release_of=task)] == [{"fleetrun_try": False}]
    site.listen(env={"UNSET": "made-up"})
    site.await_resolved(task)


def test_a_fact_that_follows_from_ten_of_its_own_results_is_left_open(site):
    site.plan({"run": "true"}, interests=["task.new"], publishes=["task.done"])
    chain = [site.bus.publish("task.done")]
    for _ in range(9):
        chain.append(site.bus.publish("task.done", parent=chain[-1]))
    near, far = (site.bus.publish("task.new", parent=parent) for parent in chain[-2:])
    site.await_left_open(site.listen())
    assert [site.bus.state(task)[0] for task in (near, far)] == ["resolved", "open"]


def test_signals_are_heeded_while_the_bus_hangs(site):
    site.plan(GATED)
    _, worker = site.begin()
    asked, thawed = threading.Event(), threading.Event()
    site.bus.intercept = lambda *_: asked.set() or thawed.wait(PATIENCE) and None
    assert asked.wait(PATIENCE)
    worker.terminate()
    site.await_stopped_run()
    assert "aborted" in site.stop(worker).stdout  # A request that ran its course would have timed out.
    thawed.set()


def test_a_run_is_cancelled_by_the_signal_that_its_worker_got(site):
    site.plan(GATED)
    _, worker = site.begin()
    worker.send_signal(signal.SIGINT)
    assert "cancelled by SIGINT" in site.finish(worker).stdout


def plan_with_a_sum(site, tokens, *steps, **keys):
    """Each fact spends 60 of the fleet's `tokens`."""
    site.plan({"prompt": "Go.", **keys})
    plan = json.loads(site.project.read("plan.yaml"))
    coder = site.project.stand_in([*steps, usage(60), answer()])
    plan["fleet"] |= {"agents": {"coder": coder}, "budget": {"tokens": tokens}}
    site.project.write("plan.yaml", plan)


@pytest.mark.parametrize("tokens, keys", [(120, {}), (150, {"budget": {"tokens": 70}})])
def test_the_fleets_budget_is_one_sum_for_all_facts(site, tokens, keys):
    plan_with_a_sum(site, tokens, **keys)
    tasks = [site.bus.publish("task.a", {"n": n}) for n in range(3)]
    result = site.finish(site.listen())
    assert result.status == 3 and "the fleet's `budget`" in result.stderr
    assert [site.bus.state(task)[0] for task in tasks] == ["resolved", "resolved", "open"]
    plan_with_a_sum(site, 200, **keys)
    site.listen()
    site.await_resolved(tasks[2])
    assert site.result(tasks[2])["try"] == 1


def test_a_worker_waits_for_the_budget_that_another_holds(site):
    plan_with_a_sum(site, 120, await_file(site.project.root.parent / "go"))
    tasks = [site.bus.publish("task.a", {"n": n}) for n in range(2)]
    site.listen(), site.listen()
    assert eventually(lambda: all(site.bus.state(task)[0] == "claimed" for task in tasks))
    site.project.write("../go", "")
    site.await_resolved(*tasks)
    assert [site.result(task)["try"] for task in tasks] == [1, 1]


def test_each_fact_is_held_to_the_budget_of_the_plan(site):
    plan = site.project.agent_plan([usage(500), answer()])
    site.plan(None, max_tries=1)
    plan["fleet"] |= json.loads(site.project.read("plan.yaml"))["fleet"]
    site.project.write("plan.yaml", {**plan, "budget": {"tokens": 100}})
    task = site.bus.publish("task.a")
    site.await_left_open(site.listen())
    assert site.result(task, "fleetrun.failed")["nodes"]["task"]["error"]["code"] == "BUDGET_EXCEEDED"


def test_a_fact_that_kills_its_worker_uses_up_its_tries(site):
    site.plan(GATED, max_tries=1)
    site.kill(site.begin()[1])
    site.await_left_open(site.listen())
    assert len(site.lines("begun")) == 1


def test_a_result_that_the_bus_refuses_is_not_sent_for_ever(site):
    site.plan({"run": "true"}, max_tries=2)
    site.refuse("fleetrun.passed", 400)
    task = site.bus.publish("task.a")
    site.listen()
    assert eventually(lambda: len(site.bus.find(release_of=task)) == 3)
    site.bus.intercept = None
    site.await_resolved(site.bus.publish("task.b"))
    assert site.bus.state(task) == ("open", None)


def test_a_claim_that_loses_is_released_and_is_no_try(site):
    bus = site.bus
    site.plan({"run": "true"}, max_tries=1)
    task = bus.publish("task.a")

    def claim_first(_, __, body):
        if b"claim_of" in body:
            bus.intercept = None
            bus.publish("_.claim", author="rival", claim_of=task)

    bus.intercept = claim_first
    site.listen("--author", "me")
    assert eventually(lambda: bus.find("_.release", "me"))
    assert not site.project.has(".fleetrun/runs")
    bus.publish("_.release", author="rival", release_of=task)
    site.await_resolved(task)


def test_it_renews_while_it_works_and_stops_when_an_older_claim_takes_over(site):
    site.plan(GATED, timeout=0.75)
    task, _ = site.begin("--author", "me")
    assert eventually(lambda: len(site.bus.find(claim_of=task)) > 4)
    assert site.bus.state(task) == ("claimed", "me") and len(site.lines("begun")) == 1
    while site.bus.state(task)[1] != "rival" or not site.bus.find("_.release", "me"):
        site.bus.publish("_.claim", author="rival", claim_of=task)
        time.sleep(0.1)
        assert len(site.bus.facts) < 10 * PATIENCE
    site.await_stopped_run()
    assert not site.bus.find(parent=task)


def test_a_bus_that_hangs_stops_the_run_and_the_work_goes_on_after(site):
    site.plan(GATED, timeout=0.6, max_tries=1)
    task, _ = site.begin()
    thawed = threading.Event()
    site.bus.intercept = lambda *_: thawed.wait(PATIENCE) and None
    site.await_stopped_run()
    site.project.write("go", "")
    thawed.set()
    site.await_resolved(task)
    assert len(site.lines("ended")) == 1


def test_it_waits_for_a_bus_that_is_down(site):
    site.plan(GATED)
    site.bus.stop()
    task, worker = site.bus.publish("task.a"), site.listen()
    assert b"waiting for the bus" in worker.stdout.readline()
    site.bus.start()
    assert eventually(lambda: site.lines("begun"))
    site.bus.stop()
    site.project.write("go", "")
    assert eventually(lambda: list(site.project.root.glob(".fleetrun/runs/*.tar.zst")))
    site.bus.start()
    site.await_resolved(task)
    assert len(site.lines("begun")) == 1


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_a_restart_leaves_no_run_behind_and_keeps_what_passed(site, ending):
    site.plan(None, keys={"nodes": {"first": shell("echo >> first"), "task": {**GATED, "needs": "first"}}})
    task, worker = site.begin()
    _, author = site.bus.state(task)
    (site.stop if ending == signal.SIGTERM else site.kill)(worker)
    assert eventually(lambda: not site.project.processes())
    assert site.bus.state(task)[0] == ("open" if ending == signal.SIGTERM else "claimed")
    site.project.write("go", "")
    site.listen()
    site.await_resolved(task)
    assert site.bus.state(task)[1] == author and len(site.lines("first")) == 1


@pytest.mark.parametrize("unsent", ["fleetrun.passed", "_.resolve"])
def test_finished_work_is_not_done_again_after_a_death(site, unsent):
    site.plan(shell("echo >> done"), max_tries=1)
    refused, task, worker = site.refuse(unsent), site.bus.publish("task.a"), site.listen()
    assert refused.wait(PATIENCE)
    site.kill(worker)
    if unsent == "_.resolve":  # The result on the bus is enough.
        site.project.root.joinpath(".fleetrun/runs").rename(site.project.root / "gone")
    site.bus.intercept = None
    site.listen()
    site.await_resolved(task)
    assert len(site.lines("done")) == 1 and site.result(task)["status"] == "passed"


def test_a_plan_that_breaks_ends_the_worker_and_costs_no_try(site):
    site.plan({"run": "true"})
    worker = site.listen()
    assert eventually(lambda: site.bus.find("sys.registry"))
    site.plan({"rnu": "true"})
    task = site.bus.publish("task.a")
    result = site.finish(worker)
    assert result.status == 2 and "rnu" in result.stderr
    assert [fact["payload"] for fact in site.bus.find(release_of=task)] == [{"fleetrun_try": False}]


def test_what_keeps_it_from_listening_is_explained(site):
    def refusal():
        result = site.finish(site.listen())
        return f"{result.status} {result.stderr}"

    site.project.write("plan.yaml", {"nodes": {"task": {"run": "true"}}})
    assert not missing(refusal(), "2 fleetrun: error", "names no bus")
    site.plan({"run": "true"}, interests=[])
    assert not missing(refusal(), "2 ", "interests")
    site.plan({"run": "true"}, publishes=["result.*"])
    assert not missing(refusal(), "2 ", "no type of fact")
    site.plan({"run": "true"}, author="me")
    site.bus.token = "made-up"
    assert not missing(refusal(), "3 fleetrun: error", "401")
    site.bus.token = None
    site.listen()
    assert eventually(lambda: site.bus.find("sys.registry", "me"))
    assert not missing(refusal(), "2 fleetrun: error", "another worker is listening as 'me'")
