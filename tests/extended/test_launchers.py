"""Launchers on a real Slurm, as steps of an allocation and as jobs of their own, and through a real sshd."""

import os
import shutil
import signal
import subprocess
import uuid

import pytest

from cluster import NODES, Cluster, child_of, wait_until, why_unavailable
from support import FLEETRUN, HANG, Project, answer, call, eventually, missing, shell, usage

pytestmark = [
    pytest.mark.skipif(why_unavailable() is not None, reason=str(why_unavailable())),
    pytest.mark.xdist_group("cluster"),
]

EVERY_WAY = pytest.mark.parametrize("way", ["steps", "jobs", "ssh"])
ON_SLURM = pytest.mark.parametrize("way", ["steps", "jobs"])

WHERE = "readlink /proc/self/ns/uts"
HANG_ONCE = f"if mkdir tried; then {HANG}; fi; {WHERE}"
AWKWARD = """it's "a b" $HOME `id` ; * \\ é"""


class RemoteProject(Project):
    """A project on the login machine, whose plans get a launcher."""

    def __init__(self, folder, cluster, launcher, variables):
        super().__init__(folder)
        self.cluster, self.launcher = cluster, dict(launcher)
        self.env.update(variables)
        self.allocation = variables.get("SLURM_JOB_ID")

    def start(self, *arguments, env=None):
        return subprocess.Popen(
            [*self.cluster.on_login(self.root), FLEETRUN, *arguments],
            env={**self.env, **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )

    def launched(self, plan):
        return {**plan, "fleet": {**plan.get("fleet", {}), "launcher": self.launcher}}

    def run(self, plan, *arguments, **options):
        return super().run(self.launched(plan), *arguments, **options)

    def start_until_hanging(self, plan, **options):
        self.write("plan.yaml", self.launched(plan))
        process = self.start("plan.yaml", "--json", **options)
        assert eventually(lambda: self.hanging() or process.poll() is not None)
        assert self.hanging(), self.finish(process)
        return process

    def hanging(self):
        """The machines on which HANG is running."""
        cluster = self.cluster
        return [name for name in cluster.machines if HANG.split() in cluster.processes(name).values()]

    def leftovers(self):
        """Jobs, steps and processes that are fleetrun's doing."""
        jobs = [job for job in self.cluster.jobs() if job != self.allocation]
        running = self.cluster.processes().values()
        ours = [words for words in running if words == HANG.split() or "__attempt" in " ".join(words)]
        return jobs + self.cluster.steps() + ours

    def assert_nothing_left(self):
        """Slurm gets a moment to catch up: much less than HANG would take to end by itself."""
        assert wait_until(lambda: not self.leftovers(), seconds=10), self.leftovers()


@pytest.fixture(scope="module")
def cluster():
    with Cluster() as started:
        yield started


@pytest.fixture
def remote(cluster, way, tmp_path):
    """After each test, nothing of its runs is left, and the user's allocation is still there."""
    folder = tmp_path / "remote"
    folder.mkdir()
    cluster.revive()
    with cluster.launcher(way) as (launcher, variables):
        project = RemoteProject(folder, cluster, launcher, variables)
        yield project
        project.assert_nothing_left()
        assert cluster.jobs() == ([project.allocation] if way == "steps" else [])


def mixed_plan(project):
    """Commands that pass and fail, an agent that needs a repair, one that strays, and trials."""
    project.write("widget.txt", "broken\n")
    first = [call("edit"), "echo bent > widget.txt", usage(100, 10, cost=0.25), answer("Tried.")]
    second = [call("edit"), "echo mended > widget.txt", usage(50, 5, cost=0.5), answer("Mended.")]
    plan = project.agent_plan(first, second, writes=["widget.txt"], repair=2)
    plan["fleet"]["agents"]["stray"] = project.stand_in("echo x > elsewhere.txt")
    plan["nodes"]["task"]["verify"] = [{"run": "grep mended widget.txt"}]
    plan["nodes"].update(
        version={"run": ["echo", '{"tag": "v1"}']},
        use=shell("echo ${{ needs.version.json.tag }} $(cat widget.txt)", needs=["version", "task"]),
        crash=shell("echo out; echo err >&2; exit 3"),
        after={"run": "true", "needs": ["crash"]},
        absent={"run": "no-such-program"},
        wrong={"run": "echo no", "verify": [{"matches": "yes"}]},
        stray={"agent": "stray", "prompt": "Stay put.", "writes": ["allowed.txt"]},
        study=shell("echo $FLEETRUN_TRIAL; test $FLEETRUN_TRIAL != 2", trials={"count": 3, "min_pass": 0.5}),
    )
    return plan


def outcome(project):
    """All of a run of `mixed_plan` that should not depend on where it ran."""
    result = project.run(mixed_plan(project), "-j4")
    nodes = {
        name: (node["status"], result.error(name), result.mode(name), node.get("output"), node.get("usage"))
        for name, node in result.nodes.items()
    }
    events = {name: [] for name in result.nodes}
    for event in result.archive.events:
        events.get(event.get("node"), []).append(event["type"])
    files = {path.name: path.read_text() for path in project.root.glob("*.txt")}
    return dict(nodes, status=result.status, usage=result.report["usage"], files=files, events=events)


@EVERY_WAY
def test_commands_repairs_and_trials_end_as_in_a_local_run(project, remote):
    local = outcome(project)
    assert (local["use"][3], local["task"][4]["cost"], local["study"][0]) == ("v1 mended", 0.75, "passed")
    assert outcome(remote) == local


@EVERY_WAY
def test_commands_agents_and_checks_run_on_the_far_side(cluster, remote, way):
    here = os.readlink(f"/proc/{cluster.init('login')}/ns/uts")
    plan = remote.agent_plan(WHERE, verify=[{"run": WHERE, "matches": "^uts", "not_matches": here[5:-1]}])
    plan["nodes"]["command"] = {"run": WHERE}
    result = remote.run(plan)
    machines = {cluster.machine_of(result.output(name)) for name in plan["nodes"]}
    assert machines <= ({"host"} if way == "ssh" else set(NODES))


@pytest.mark.parametrize("way", ["jobs"])
def test_partition_account_arguments_and_resources_reach_a_job(cluster, remote):
    remote.launcher.update(partition="second", account="lab", args=["--comment=for the paper"])
    resources = {"cpus": 3, "memory": "300M", "gpus": 1}
    process = remote.start_until_hanging({"nodes": {"task": {"run": HANG, "resources": resources}}})
    (job,) = cluster.jobs()
    shown = cluster.run("scontrol", "show", "job", job)
    assert remote.hanging() == ["n2"]
    remote.fleetrun("cancel")
    remote.finish(process)
    wanted = ("Partition=second", "Account=lab", "Comment=for the paper", "cpu=3,mem=300M,node=1", "gpu:1")
    assert not missing(shown, *wanted), shown


@pytest.mark.parametrize("way", ["steps"])
def test_a_step_takes_only_its_resources_from_the_allocation(cluster, remote):
    resources = {"cpus": 3, "memory": "300MiB", "gpus": 1}
    process = remote.start_until_hanging({"nodes": {"task": {"run": HANG, "resources": resources}}})
    (step,) = cluster.steps()
    shown = cluster.run("scontrol", "show", "step", step)
    remote.fleetrun("cancel")
    remote.finish(process)
    assert not missing(shown, f"StepId={remote.allocation}.", "Tasks=1", "cpu=3", "mem=300M", "gpu:1"), shown


@ON_SLURM
def test_steps_and_jobs_run_side_by_side(remote):
    meet = "touch $FLEETRUN_NODE.here; until test $(ls *.here | wc -l) = 6; do sleep 0.05; done"
    result = remote.run({"nodes": {f"n{i}": shell(meet, timeout="20s") for i in range(6)}}, "-j6")
    assert result.status == 0, result


@ON_SLURM
def test_a_request_that_slurm_refuses_fails_with_its_reason(remote):
    result = remote.run_node(run="true", resources={"cpus": 5})
    assert result.status == 1 and "srun: error" in result.node["error"]["message"], result.node
    assert "retrying" not in result.stderr


@ON_SLURM
def test_work_on_a_node_that_dies_is_redone_on_the_other(cluster, remote):
    process = remote.start_until_hanging({"nodes": {"task": shell(HANG_ONCE)}})
    (dead,) = remote.hanging()
    cluster.crash(dead)
    result = remote.finish(process)
    assert {dead, cluster.machine_of(result.output())} == set(NODES)
    assert any(event.get("cause") == "lost" for event in result.archive.events), result.archive.events


@pytest.mark.parametrize("way", ["jobs"])
def test_a_job_that_slurm_cancels_is_redone_though_its_command_exits_with_0(cluster, remote):
    script = f"trap 'exit 0' TERM; if mkdir tried; then {HANG} & wait; else echo whole; fi"
    process = remote.start_until_hanging({"nodes": {"task": shell(script)}})
    cluster.run("scancel", *cluster.jobs())
    assert remote.finish(process).output() == "whole"


@EVERY_WAY
def test_a_cancel_reaches_the_work_and_lets_it_clean_up(remote):
    process = remote.start_until_hanging({"nodes": {"task": shell(f"trap 'touch told' TERM; {HANG} & wait")}})
    assert remote.fleetrun("cancel").status == 0
    result = remote.finish(process)
    assert (result.status, result.node["status"], remote.has("told")) == (143, "cancelled", True)


@pytest.mark.parametrize("way", ["jobs"])
def test_a_cancel_takes_a_waiting_job_off_the_queue(cluster, remote):
    remote.launcher["args"] = ["--begin=now+1hour"]
    remote.write("plan.yaml", remote.launched({"nodes": {"task": {"run": "true"}}}))
    process = remote.start("plan.yaml", "--json")
    assert eventually(cluster.jobs)
    remote.fleetrun("cancel")
    assert remote.finish(process).node["status"] == "cancelled"


@EVERY_WAY
def test_a_time_out_reaches_the_work(remote):
    result = remote.run_node(**shell(f"touch began; {HANG}", timeout="500ms"))
    assert (result.error(), result.stopped_early, remote.has("began")) == ("TIMEOUT", True, True)


@EVERY_WAY
def test_resume_after_a_kill_leaves_nothing_of_the_old_attempt(remote):
    process = remote.start_until_hanging({"nodes": {"task": shell(HANG_ONCE)}})
    with process:
        os.kill(child_of(process), signal.SIGKILL)
    if not remote.allocation:
        assert wait_until(lambda: not remote.cluster.jobs(), seconds=10), "the watchdog left a job"
    result = remote.fleetrun("resume", "--json")
    assert result.output().startswith("uts:") and result.stopped_early and not remote.hanging()


@EVERY_WAY
def test_a_secret_reaches_the_work_but_no_command_line_or_record(cluster, remote, tmp_path):
    secret = uuid.uuid4().hex
    plan = remote.agent_plan(['echo "got $API_KEY" >&2', f'test "${{#API_KEY}}" = 32 && {HANG}'])
    plan["nodes"]["task"]["secrets"] = ["API_KEY"]
    process = remote.start_until_hanging(plan, env={"API_KEY": secret})
    lines = str(cluster.processes())
    shown = cluster.run("scontrol", "--details", "show", "job") + cluster.run("scontrol", "show", "step")
    holders = subprocess.run(["grep", "-rlD", "skip", secret, tmp_path, cluster.folder], capture_output=True)
    remote.fleetrun("cancel")
    result = remote.finish(process)
    assert "__attempt" in lines and secret not in lines + shown + result.console
    assert holders.stdout == b""
    assert secret.encode() not in b"".join(result.archive.files.values())


@EVERY_WAY
def test_awkward_paths_and_arguments_arrive_unchanged(remote):
    remote.root = remote.root.rename(remote.root.with_name(AWKWARD))
    remote.launcher["program"] = str(shutil.copy(FLEETRUN, remote.root.with_name(f"fleetrun {AWKWARD}")))
    words = [AWKWARD, "", "two\nlines", "-n"]
    result = remote.run({"nodes": {"words": {"run": ["printf", "[%s]", *words]}, "folder": {"run": "pwd"}}})
    assert result.output("words") == "".join(f"[{word}]" for word in words)
    assert result.output("folder") == str(remote.root)
