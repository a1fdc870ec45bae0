"""A Slurm cluster of two nodes and an ssh host, from Debian's packages, on one computer. It needs root.

    with Cluster() as cluster:
        cluster.run("srun", "true")
        cluster.crash("n1")

Each machine is a PID namespace, so none can see or signal another's processes, and ending one ends all that
ran on it. They share the files, and a network that has only loopback. Keys, homes and settings are their own.
"""

import os
import shlex
import shutil
import signal
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path

from support import eventually

PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
NODES = ("n1", "n2")
SSH_PORT = "2222"

SLURM_CONF = """\
ClusterName=test
SlurmctldHost=localhost
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/%n.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=100
SlurmdParameters=config_overrides
ReturnToService=2
KillWait=3
GresTypes=gpu
NodeName=n[1-2] NodeAddr=127.0.0.1,127.0.0.1 NodeHostname=localhost Port=[7001-7002] CPUs=4 RealMemory=2000 \
Gres=gpu:1
PartitionName=main Nodes=ALL Default=YES
PartitionName=second Nodes=n2
"""

SSHD_CONFIG = """\
ListenAddress 127.0.0.1:{port}
HostKey {folder}/host_key
AuthorizedKeysFile {folder}/user_key.pub
AuthenticationMethods publickey
PermitUserRC no
PidFile none
StrictModes no
"""

SSH_CONFIG = """\
BatchMode yes
IdentityFile {folder}/user_key
IdentitiesOnly yes
IdentityAgent none
GlobalKnownHostsFile none
UserKnownHostsFile {folder}/known_hosts
KexAlgorithms curve25519-sha256
"""

PASSWD = """\
root:*:0:0::{folder}/home:/bin/sh
sshd:*:100:65534::/run/sshd:/usr/sbin/nologin
"""


def why_unavailable():
    """What keeps a cluster from starting here, or None."""
    if os.geteuid() != 0 or Path("/proc/self/uid_map").read_text().split()[2] == "1":
        return "Slurm and sshd need root"
    return None


def child_of(process):
    """The id of the process that `unshare` or `nsenter` started, or None if there is none yet."""
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    return int(children[0]) if children else None


def wait_until(condition, seconds=30):
    """Whether `condition()` comes true in time. It is asked seldom, for asking may start a program."""
    return eventually(condition, seconds, pause=0.05)


class Cluster:
    def __enter__(self):
        for program in ("munged", "slurmctld", "slurmd", "srun", "sshd", "ssh"):
            assert shutil.which(program, path=PATH), f"{program} is missing: run tests/extended/install"
        with ExitStack() as stack:
            self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="fleetrun-cluster.")))
            self.variables = {"SLURM_CONF": f"{self.folder}/slurm.conf"}
            self.env = {"PATH": PATH, "HOME": f"{self.folder}/home", **self.variables}
            self.ssh = ["ssh", "-F", f"{self.folder}/ssh_config", "-p", SSH_PORT, "127.0.0.1"]
            self.machines = {}
            stack.callback(self.halt_all)
            self.configure()
            self.boot_all()
            self.cleanup = stack.pop_all()
        return self

    def __exit__(self, *_):
        self.cleanup.close()

    def configure(self):
        self.folder.chmod(0o755)  # munged insists.
        for name in ("home", "state", *NODES):
            (self.folder / name).mkdir()
        for name in ("host_key", "user_key"):
            subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", self.folder / name], check=True)
        subprocess.run(["mungekey", "-c", "-k", self.folder / "munge.key"], env=self.env, check=True)
        files = {
            "slurm.conf": SLURM_CONF,
            "gres.conf": "Name=gpu File=/dev/null\n",
            "sshd_config": SSHD_CONFIG,
            "ssh_config": SSH_CONFIG,
            "passwd": PASSWD,
            "known_hosts": "[127.0.0.1]:{port} " + (self.folder / "host_key.pub").read_text(),
        }
        for name, text in files.items():
            (self.folder / name).write_text(text.format(folder=self.folder, port=SSH_PORT))

    def boot_all(self):
        # With only 127.0.0.1, Slurm's calls of getaddrinfo fail.
        self.boot("login", "sleep infinity", "ip link set lo up && ip address add 127.0.0.2/8 dev lo")
        files = "--key-file=munge.key --pid-file=munge.pid --seed-file=munge.seed"
        self.boot("munge", f"munged -F -S {shlex.quote(str(self.folder))}/munge.socket {files}")
        self.wait_for("munged", (self.folder / "munge.socket").exists)
        self.boot("controller", "slurmctld -D")
        mounts = "mount --bind passwd /etc/passwd && mount -t tmpfs -o mode=755 run /run && mkdir /run/sshd"
        self.boot("host", "/usr/sbin/sshd -D -e -f sshd_config", mounts)
        self.wait_for("slurmctld", lambda: "UP" in self.run("scontrol", "ping", check=False))
        self.revive()
        self.wait_for("sshd", lambda: self.run(*self.ssh, "echo up", check=False) == "up")

    def boot(self, name, daemon, setup="true"):
        """Starts a machine. Its first process is a shell, which reaps orphans as init would."""
        network = ["unshare", "--net"] if name == "login" else ["nsenter", "-t", self.init("login"), "--net"]
        # A machine is known by its UTS namespace, since a sandbox on it has a PID namespace of its own.
        machine = ["unshare", "--uts", "--pid", "--fork", "--mount-proc", "--kill-child"]
        script = f"{setup} && echo booted && {{ {daemon} & wait; }}"
        log = self.folder / f"{name}.log"
        with log.open("w") as output:
            self.machines[name] = subprocess.Popen(
                ["setpriv", "--pdeathsig", "KILL", *network, *machine, "sh", "-c", script],
                cwd=self.folder,
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        self.wait_for(name, lambda: "booted" in log.read_text())

    def init(self, name):
        return str(child_of(self.machines[name]))

    def halt(self, name):
        machine = self.machines.pop(name)
        if machine.poll() is None:
            os.kill(child_of(machine) or machine.pid, signal.SIGKILL)
        machine.wait()

    def halt_all(self):
        for name in list(self.machines):
            self.halt(name)

    def wait_for(self, what, condition):
        if not wait_until(condition):
            logs = [f"{log.name}:\n{log.read_text()[-1000:]}" for log in self.folder.glob("*.log")]
            raise TimeoutError("\n".join([f"gave up waiting for {what}", *logs]))

    def on_login(self, folder):
        """A command prefix that runs on the login machine, in `folder`."""
        namespaces = ["--net", "--uts", "--pid", "--mount"]
        return ["nsenter", "-t", self.init("login"), *namespaces, "env", "-C", str(folder)]

    def run(self, *command, check=True):
        """What a command prints on the login machine."""
        argv = [*self.on_login(self.folder), *command]
        done = subprocess.run(argv, env=self.env, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        assert done.returncode == 0 or not check, f"{command}: {done.stderr}"
        return done.stdout.strip()

    def machine_of(self, namespace):
        """The machine on which `readlink /proc/self/ns/uts` printed this."""
        names = {os.readlink(f"/proc/{self.init(name)}/ns/uts"): name for name in self.machines}
        return names[namespace.strip()]

    def processes(self, *machines):
        """The words of each live process on these machines, or on all, by its id."""
        namespaces = {os.readlink(f"/proc/{self.init(name)}/ns/uts") for name in machines or self.machines}
        found = {}
        for folder in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):  # It has ended.
                if os.readlink(folder / "ns/uts") in namespaces:
                    found[int(folder.name)] = os.fsdecode((folder / "cmdline").read_bytes()).split("\0")[:-1]
        return {pid: words for pid, words in found.items() if words}

    def jobs(self):
        """Those that have not ended: Slurm may list a job of a crashed node as completing for a while."""
        lines = self.run("squeue", "--noheader", "--format=%i %T").splitlines()
        return [line.split()[0] for line in lines if line.split()[1] != "COMPLETING"]

    def steps(self):
        """Those on live nodes: Slurm goes on listing a step that was killed with its node."""
        lines = self.run("squeue", "--noheader", "--steps", "--format=%i %N").splitlines()
        return [line.split()[0] for line in lines if line.split()[-1] not in set(NODES) - set(self.machines)]

    @contextmanager
    def allocation(self):
        """Holds both nodes, and gives the variables that place a command inside the allocation."""
        self.run("salloc", "--no-shell", "--no-kill", "--nodes=2", "--exclusive", "--mem=0", "--gpus=2")
        (job,) = self.jobs()
        try:
            yield {"SLURM_JOB_ID": job}
        finally:
            self.run("scancel", job)
            self.wait_for("the allocation to end", lambda: job not in self.jobs())

    @contextmanager
    def launcher(self, way):
        """Gives a fleet's `launcher` for "steps", "jobs" or "ssh", and the variables that fleetrun needs."""
        with self.allocation() if way == "steps" else nullcontext({}) as inside:
            entry = {"uses": "command", "run": self.ssh} if way == "ssh" else {"uses": "slurm"}
            yield entry, {**self.variables, **inside}

    def crash(self, node):
        """Kills all on a node. The controller is told at once, where it would take minutes to notice."""
        self.halt(node)
        self.run("scontrol", "update", f"NodeName={node}", "State=DOWN", "Reason=crashed")

    def revive(self):
        """Starts each node that is not running, and returns when all are idle."""
        for node in NODES:
            if node not in self.machines:
                self.boot(node, f"slurmd -D -N {node}")
        idle = ("sinfo", "--noheader", "--partition=main", "--states=idle", "--responding", "--format=%D")
        self.wait_for("idle nodes", lambda: self.run(*idle) == str(len(NODES)))
