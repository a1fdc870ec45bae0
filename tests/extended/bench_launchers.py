"""What a launcher adds to a node, and what an attempt costs the coordinator. Run it as root:

    make bench-launchers
"""

import json
import os
import shutil
import statistics
import sys
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from subprocess import DEVNULL, Popen
from tempfile import TemporaryDirectory

from bench.harness import describe_machine, format_seconds, print_table, take_turns
from tests.extended.cluster import Cluster, child_of, wait_until, why_unavailable

WAYS = ("local", "steps", "jobs", "ssh")
ROUNDS = 3
COUNT = 10
AT_ONCE = 8  # The cluster's CPUs.

AGENT = {"uses": "command", "run": ["sh", "-c", "echo done > answer.txt"]}
TRIAL = {"agent": "coder", "prompt": "Answer.", "writes": ["answer.txt"], "verify": [{"run": "true"}]}
WORK = {
    "command": lambda count: {f"n{i}": {"run": "/bin/true"} for i in range(count)},
    "trial": lambda count: {"study": {**TRIAL, "trials": count}},
}
ALONE = {
    "local": lambda launcher: [],
    "steps": lambda launcher: ["srun", "-N1", "-n1", "--exact", "--mem=100", "--gres=none"],
    "jobs": lambda launcher: ["srun", "-N1", "-n1"],
    "ssh": lambda launcher: launcher["run"],
}


def field(path, name):
    """A number from a file of /proc with lines such as `Pss: 12 kB`."""
    return next(int(line.split()[1]) for line in path.read_text().splitlines() if line.startswith(name + ":"))


class Bench:
    def __init__(self, cluster, fleetrun, way):
        self.cluster, self.fleetrun, self.way = cluster, fleetrun, way

    @contextmanager
    def place(self):
        """Gives the launcher, a fresh folder, and a function that starts a command there."""
        with self.cluster.launcher(self.way) as (launcher, variables), TemporaryDirectory() as folder:
            def start(*command):
                argv, env = [*self.cluster.on_login(folder), *command], {**self.cluster.env, **variables}
                return Popen(argv, env=env, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL)

            yield launcher, Path(folder), start

    @contextmanager
    def running(self, nodes, jobs=1, prefix=()):
        """Gives a run's folder and process. The run must pass."""
        with self.place() as (launcher, folder, start):
            fleet = {"agents": {"coder": AGENT}, **({} if self.way == "local" else {"launcher": launcher})}
            (folder / "plan.yaml").write_text(json.dumps({"fleet": fleet, "nodes": nodes}))
            with start(*prefix, self.fleetrun, "plan.yaml", f"-j{jobs}") as process:
                yield folder, process
            assert process.returncode == 0, f"a run failed with {self.way}"

    def time_alone(self):
        """Seconds for the launcher to run /bin/true, without fleetrun."""
        with self.place() as (launcher, _, start):
            loop = f'for _ in $(seq {COUNT}); do "$@" /bin/true || exit; done'
            began = time.perf_counter()
            assert start("sh", "-c", loop, "sh", *ALONE[self.way](launcher)).wait() == 0
            return (time.perf_counter() - began) / COUNT

    def time_work(self, kind):
        with self.running(WORK[kind](COUNT)) as (_, process):
            began = time.perf_counter()
            process.wait()
            return (time.perf_counter() - began) / COUNT

    def sample(self, nodes, held):
        """The login machine's use once `nodes` are done, while `held` more attempts are under way."""
        script = "touch $FLEETRUN_NODE.held; until test -e go; do sleep 0.1; done"
        gates = {f"gate{i}": {"run": script, "shell": True, "needs": list(nodes)} for i in range(held)}
        with self.running({**nodes, **gates}, jobs=held) as (folder, process):
            try:
                assert wait_until(lambda: len(list(folder.glob("*.held"))) == held, seconds=120)
                return self.read_use(child_of(process))
            finally:
                (folder / "go").touch()

    def read_use(self, pid):
        own = Path(f"/proc/{pid}")
        others = [Path(f"/proc/{other}") for other in self.cluster.processes("login") if other != pid]
        ticks_of_children = sum(map(int, (own / "stat").read_text().rpartition(")")[2].split()[13:15]))
        return {
            "processor": time.clock_gettime(~pid << 3 | 2),  # The clock that clock_getcpuclockid gives.
            "launcher's processor": ticks_of_children / os.sysconf("SC_CLK_TCK"),
            "descriptors": len(list((own / "fd").iterdir())),
            "memory": field(own / "status", "RssAnon"),
            "launcher's memory": sum(field(other / "smaps_rollup", "Pss") for other in others),
            "launcher's threads": sum(field(other / "status", "Threads") for other in others),
        }

    def count_syncs(self, count):
        prefix = ["strace", "-f", "--seccomp-bpf", "-o", "syncs", "-e", "trace=fsync,fdatasync,syncfs"]
        with self.running(WORK["trial"](count), prefix=prefix) as (folder, process):
            process.wait()
            return sum("sync(" in line or "syncfs(" in line for line in (folder / "syncs").open())

    def coordinator_row(self):
        """Each figure is a difference between two runs, so that what a run costs once drops out."""
        more = 3 * COUNT
        short, long = (self.sample(WORK["trial"](count), held=1) for count in (2, 2 + more))
        narrow, wide = (self.sample({}, held) for held in (1, AT_ONCE))
        done = {name: (long[name] - short[name]) / more for name in long}
        held = {name: (wide[name] - narrow[name]) / (AT_ONCE - 1) for name in wide}
        syncs = shutil.which("strace") and (self.count_syncs(2 + COUNT) - self.count_syncs(2)) / COUNT
        return {
            "Launcher": self.way,
            "Processor": format_seconds(done["processor"]),
            "Launcher's processor": format_seconds(done["launcher's processor"]),
            "Syncs": "needs strace" if syncs is None else f"{syncs:.1f}",
            "Memory kept": f"{done['memory']:.0f} KiB",
            "Descriptors": f"{held['descriptors']:.1f}",
            "Memory": f"{held['memory']:.0f} KiB",
            "Launcher's memory": "%.0f KiB" % held["launcher's memory"],
            "Launcher's threads": "%.1f" % held["launcher's threads"],
        }

    def time_row(self):
        timers = [self.time_alone, *(partial(self.time_work, kind) for kind in WORK)]
        return [self.way, *(format_seconds(statistics.median(each)) for each in take_turns(timers, ROUNDS))]


def main(fleetrun):
    if why_unavailable():
        sys.exit(why_unavailable())
    print(f"{describe_machine()}. Medians of {ROUNDS} runs of {COUNT}, one at a time.\n")
    with Cluster() as cluster:
        benches = [Bench(cluster, Path(fleetrun).resolve(), way) for way in WAYS]
        print_table(["Launcher", "Alone", "A command", "A trial"], [bench.time_row() for bench in benches])
        print("\nFor the coordinator: four figures for each trial, then four for each attempt under way.\n")
        rows = [bench.coordinator_row() for bench in benches if bench.way != "local"]
        print_table(list(rows[0]), [list(row.values()) for row in rows])


if __name__ == "__main__":
    main(*sys.argv[1:])
