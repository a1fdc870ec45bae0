"""Drives the fleetrun binary as a user would: write a plan, run it, read what it reports.

    result = project.run({"nodes": {"hello": {"run": "echo hi"}}})
    assert result.nodes["hello"]["output"] == "hi"

    result = project.run_agent([call("edit"), answer("done")], verify=[{"run": "false"}])
    assert result.error() == "VERIFY_FAILED"

An agent may work on a private workspace of the project, so a stand-in tells a test what it saw through its
answer, through files in the project, or through a folder from `project.share()`.
"""

import io
import json
import os
import shlex
import sqlite3
import subprocess
import tarfile
import textwrap
import time
import uuid
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
FLEETRUN = Path(os.environ.get("FLEETRUN", REPOSITORY / "build/fleetrun")).resolve()
INHERITED = ("ASAN_OPTIONS", "LSAN_OPTIONS", "UBSAN_OPTIONS", "G_SLICE", "G_DEBUG")

# Work that must be stopped would last HANG_SECONDS, so a run that ends within PATIENCE has stopped it.
PATIENCE = 30
HANG_SECONDS = 45
HANG = f"sleep {HANG_SECONDS}"
MIB = 1024 * 1024


# The steps of a stand-in agent. A string is a line of sh; a dict is an event to print; lists are flattened.


def say(text):
    return f"printf '%s\\n' {shlex.quote(text)}"


def message(text):
    return {"type": "message", "text": text}


def answer(text="done"):
    return {"type": "answer", "text": text}


def usage(input_tokens, output_tokens=0, **more):
    return {"type": "usage", "input_tokens": input_tokens, "output_tokens": output_tokens, **more}


def call(tool, output="ok", **arguments):
    """A tool call and its result."""
    call_id = uuid.uuid4().hex
    return [
        {"type": "tool_call", "id": call_id, "tool": tool, "input": arguments},
        {"type": "tool_result", "id": call_id, "output": output, "error": False},
    ]


def flatten(steps):
    return [step for item in steps for step in flatten(item)] if isinstance(steps, list) else [steps]


def shell(script, **keys):
    """A node that runs `script` under `shell: true`."""
    return {"run": script, "shell": True, **keys}


def await_file(name):
    """A line of sh that waits for another node to make a file, and fails if none does."""
    return f"timeout {PATIENCE} sh -c 'until test -e {name}; do sleep 0.01; done'"


def missing(text, *parts):
    """The parts that are not in `text`, so that a failed assertion names them."""
    return [part for part in parts if part not in text]


def eventually(condition, seconds=PATIENCE, pause=0.01):
    """Whether `condition()` comes true in time."""
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(pause)
    return True


class Archive:
    """A run's archive, unpacked by zstd and tarfile so that fleetrun is not its own witness."""

    def __init__(self, path):
        tar = subprocess.run(["zstd", "-dc", path], capture_output=True, check=True).stdout
        with tarfile.open(fileobj=io.BytesIO(tar)) as opened:
            self.members = opened.getmembers()
            self.files = {item.name: opened.extractfile(item).read() for item in self.members if item.isreg()}

    @cached_property
    def manifest(self):
        return json.loads(self.files["manifest.json"])

    @cached_property
    def events(self):
        return [json.loads(line) for line in self.files["events.jsonl"].splitlines()]

    def under(self, folder):
        """The contents of the files in a folder, in the order of their names."""
        return [self.files[name] for name in sorted(self.files) if name.startswith(folder + "/")]


@dataclass
class Result:
    """One finished call of fleetrun. What reads the report needs the call to have had --json."""

    root: Path
    status: int
    stdout: str
    stderr: str
    seconds: float

    def __repr__(self):
        return f"<exit {self.status}; stderr {self.stderr[-600:]!r}; stdout {self.stdout[-600:]!r}>"

    @property
    def console(self):
        return self.stdout + self.stderr

    @property
    def stopped_early(self):
        return self.seconds < PATIENCE

    @cached_property
    def report(self):
        assert self.stdout, f"no report; exit {self.status}: {self.stderr}"
        return json.loads(self.stdout)

    @cached_property
    def archive(self):
        return Archive(self.root / self.report["archive"])

    @property
    def nodes(self):
        return self.report["nodes"]

    @property
    def statuses(self):
        return {name: node["status"] for name, node in self.nodes.items()}

    @property
    def node(self):
        """The node called `task`, which run_node and run_agent make."""
        return self.nodes["task"]

    def error(self, name="task"):
        """A node's error code, or None."""
        return (self.nodes[name].get("error") or {}).get("code")

    def output(self, name="task"):
        """The output of a node that must have passed."""
        node = self.nodes[name]
        assert node["status"] == "passed", node
        return node.get("output") or ""

    def mode(self, name="task"):
        """A node's primary failure mode, or None."""
        return ((self.nodes[name].get("attribution") or {}).get("primary") or {}).get("code")


class Project:
    """A folder to write plans in, and an environment that holds nothing of the tester's."""

    def __init__(self, folder):
        self.root = folder.resolve() / "project"
        self.env = {name: os.environ[name] for name in INHERITED if name in os.environ}
        self.env.update(
            PATH="/usr/local/bin:/usr/bin:/bin",
            LANG="C.UTF-8",
            HOME=str(folder / "home"),
            GIT_CEILING_DIRECTORIES=str(folder),
            TEST_PROJECT=uuid.uuid4().hex,
        )
        self.root.mkdir()
        (folder / "home").mkdir()
        self.stand_ins = 0
        self.shared = []

    def share(self, name="shared"):
        """A folder beside the project, in `policy.writable` of each plan written as a dict from now on."""
        folder = self.root.with_name(name)
        folder.mkdir(exist_ok=True)
        self.shared = sorted({*self.shared, str(folder)})
        return folder

    def sharing(self, fleet):
        """The fleet, with the shared folders writable. One that is the name of a file stays as it is."""
        if not self.shared or not isinstance(fleet, dict):
            return fleet
        policy = fleet.get("policy", {})
        return {**fleet, "policy": {**policy, "writable": [*policy.get("writable", []), *self.shared]}}

    def write(self, name, content, executable=False):
        """Writes bytes as they are, text without its indentation, and anything else as JSON (so YAML)."""
        if self.shared and isinstance(content, dict) and "nodes" in content:
            content = {**content, "fleet": self.sharing(content.get("fleet", {}))}
        if not isinstance(content, (bytes, str)):
            content = json.dumps(content, indent=2, ensure_ascii=False)
        if isinstance(content, str):
            content = textwrap.dedent(content).removeprefix("\n").encode()
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        path.chmod(0o755 if executable else 0o644)
        return path

    def read(self, name):
        return (self.root / name).read_text()

    def has(self, name):
        return (self.root / name).exists()

    def processes(self):
        """The ids of the live processes that inherited this project's environment."""
        mark = f"TEST_PROJECT={self.env['TEST_PROJECT']}".encode()
        found = []
        for environ in Path("/proc").glob("[0-9]*/environ"):
            try:
                if mark in environ.read_bytes():
                    found.append(int(environ.parent.name))
            except OSError:
                continue  # It has ended, or it is another user's.
        return found

    def stand_in(self, *attempts):
        """A fleet entry for a scripted agent, given the steps of each attempt; the last ones repeat.

        Its output is `events` if any step is an event, and `text` otherwise.
        """
        attempts = [flatten(steps) for steps in attempts]
        lines = ['case "$FLEETRUN_ATTEMPT" in']
        for number, steps in enumerate(attempts, 1):
            lines.append("*)" if number == len(attempts) else f"{number})")
            lines += [say(json.dumps(step)) if isinstance(step, dict) else step for step in steps]
            lines.append(";;")
        self.stand_ins += 1
        script = self.write(f"stand-in-{self.stand_ins}.sh", "\n".join([*lines, "esac\n"]).encode())
        events = any(isinstance(step, dict) for steps in attempts for step in steps)
        return {"uses": "command", "run": ["sh", str(script)], "output": "events" if events else "text"}

    def start(self, *arguments, env=None, cwd=".", stdin=subprocess.DEVNULL):
        """Starts fleetrun and returns at once. Pass the process to finish()."""
        return subprocess.Popen(
            [FLEETRUN, *arguments],
            cwd=self.root / cwd,
            env={**self.env, **(env or {})},
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )

    def finish(self, process, seconds=2 * HANG_SECONDS):
        started = time.monotonic()
        with process:
            try:
                stdout, stderr = process.communicate(timeout=seconds)
            finally:
                process.kill()
        # Decoding is strict, for whatever a node prints, fleetrun prints UTF-8.
        seconds = time.monotonic() - started
        result = Result(self.root, process.returncode, stdout.decode(), stderr.decode(), seconds)
        assert result.status >= 0, f"fleetrun died of a signal: {result.stderr}"
        assert "Sanitizer" not in result.stderr and "runtime error:" not in result.stderr, result.stderr
        assert "-CRITICAL **" not in result.stderr and "-WARNING **" not in result.stderr, result.stderr
        return result

    def fleetrun(self, *arguments, **options):
        """Calls fleetrun with exactly these arguments."""
        return self.finish(self.start(*arguments, **options))

    def run(self, plan, *arguments, report=True, **options):
        """Writes plan.yaml and runs it: with --json, or for the console if `report` is false."""
        self.write("plan.yaml", plan)
        return self.fleetrun("plan.yaml", *arguments, *(["--json"] if report else []), **options)

    def run_node(self, **keys):
        """Runs a plan of one node, `task`."""
        return self.run({"nodes": {"task": keys}})

    def agent_plan(self, *attempts, **keys):
        """A plan of one node, `task`, which a stand-in called `coder` does."""
        return {
            "fleet": {"agents": {"coder": self.stand_in(*attempts)}},
            "nodes": {"task": {"agent": "coder", "prompt": "Mend the widget.", **keys}},
        }

    def run_agent(self, *attempts, **keys):
        return self.run(self.agent_plan(*attempts, **keys))


# Stored runs.

# A line of sh that prints what it has never printed before, so that equal outputs prove a single run.
FRESH = "cat /proc/sys/kernel/random/uuid"
# A line of sh that says "holding" and hangs, unless fleetrun was called with env=RELEASED.
HOLD = f'test -n "$RELEASED" || {{ echo holding >&2; {HANG}; }}'
RELEASED = {"RELEASED": "1"}


def run_logs(project, pattern="*"):
    """The log files of all the project's runs, such as NODE.2.stdout."""
    return sorted(project.root.glob(f".fleetrun/runs/*/logs/{pattern}"))


def journal_events(path):
    with closing(sqlite3.connect(path)) as journal:
        return [json.loads(line) for line, in journal.execute("SELECT json FROM events ORDER BY seq")]


def start_until_held(project, *arguments, log):
    """Starts fleetrun, and returns once HOLD has written to the named log. Pass the process to finish()."""
    process = project.start(*arguments, "--json")
    if not eventually(lambda: any(b"holding" in path.read_bytes() for path in run_logs(project, log))):
        process.terminate()
        raise AssertionError(f"{log} never held: {project.finish(process)}")
    return process
