"""The console: live progress on a terminal, the summary, and -v and -q."""

import fcntl
import json
import os
import pty
import re
import select
import signal
import struct
import subprocess
import termios
import unicodedata
from contextlib import contextmanager

import pytest
from support import (FLEETRUN, HANG, MIB, PATIENCE, answer, await_file, call, eventually, message, missing,
                     shell, usage)

COLOUR = r"\x1b\[[\d;]*m"
ERASE = "\r \x1b[J\r"
FOOTER = r"\x1b\[\?7l\n([^\x1b]*)\x1b\[\?7h\x1b\[(\d+)A\r"
WAITS = shell(await_file("go"))


class Terminal:
    """fleetrun on a pseudo-terminal, which is read only on demand."""

    def __init__(self, project, arguments, env, size):
        self.master, slave = pty.openpty()
        self.resize(*size)
        self.received = b""
        self.process = subprocess.Popen(
            [FLEETRUN, "plan.yaml", *arguments], cwd=project.root,
            env={**project.env, "TERM": "xterm", **env}, stdin=subprocess.DEVNULL, stdout=slave, stderr=slave)
        os.close(slave)

    def resize(self, columns, rows):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def read(self):
        assert select.select([self.master], [], [], PATIENCE)[0]
        try:
            self.received += os.read(self.master, MIB)
        except OSError:
            return False
        return True

    @property
    def text(self):
        return re.sub(COLOUR, "", self.received.decode(errors="ignore").replace("\r\n", "\n"))

    def footer(self, wanted):
        """The lines of the next footer that holds the pattern."""
        start = len(self.text)
        while self.read():
            for lines, rows_up in re.findall(FOOTER, self.text[start:]):
                assert lines.count("\n") + 1 == int(rows_up)
                if re.search(wanted, lines):
                    return lines.split("\n")
        raise AssertionError(f"no footer with {wanted}: {self.text[-2000:]!r}")

    def log(self):
        """What stays once fleetrun has ended. Every footer must have been erased, and nothing else moved."""
        while self.read():
            pass
        self.process.wait(PATIENCE)
        log = re.sub(FOOTER + re.escape(ERASE), "", self.text)
        assert not re.search(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", log)
        return log


@contextmanager
def terminal(project, plan, *arguments, env=None, size=(80, 24)):
    project.write("plan.yaml", plan)
    opened = Terminal(project, arguments, env or {}, size)
    try:
        yield opened
    finally:
        opened.process.kill()
        opened.process.wait()
        os.close(opened.master)


def width(line):
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in line)


def test_progress_shows_what_an_agent_is_doing_and_leaves_only_the_log(project):
    second = [usage(1200, 300, cost=0.25), call("read", path="widget.c"), HANG]
    plan = project.agent_plan([answer()], second, verify=[{"run": "false"}], repair={"attempts": 2})
    with terminal(project, plan) as screen:
        counts, node = screen.footer("widget.c")
        assert missing(counts, "0/1 done", "1.5k tokens") == []
        assert missing(node, "task", "attempt 2", "coder", "1.5k tokens", "cost 0.25", "read") == []
        screen.process.send_signal(signal.SIGINT)
        assert "cancelled in" in screen.log()
        assert screen.process.returncode == 130


def test_progress_fits_the_window_as_it_is_resized(project):
    plan = project.agent_plan([call("read", path="\x1b[2J\x9bH" + "漢字" * 60), HANG])
    plan["nodes"].update({f"wait{number}": {"run": HANG} for number in range(8)})
    with terminal(project, plan, "-j9", size=(70, 40)) as screen:
        assert 68 <= max(map(width, screen.footer("漢字"))) < 70
        screen.resize(30, 8)
        lines = screen.footer("and 7 more")
        assert len(lines) == 4 and max(map(width, lines)) < 30
        screen.process.terminate()
        screen.log()


def test_time_left_comes_from_an_earlier_run(project):
    plan = {"nodes": {"first": WAITS, "second": shell("sleep 0.3", needs=["first"])}}
    project.write("go", "")
    project.run(plan)
    (project.root / "go").unlink()
    with terminal(project, plan) as screen:
        assert "over 0:0" in screen.footer("left")[0]  # `first` has outlasted its past


@pytest.mark.parametrize("env, coloured, live", [
    ({}, True, True), ({"NO_COLOR": "1"}, False, True), ({"TERM": "dumb"}, False, False)])
def test_colour_and_progress_can_be_refused(project, env, coloured, live):
    with terminal(project, {"nodes": {"task": {"run": "sleep 0.4"}}}, env=env) as screen:
        assert screen.log().startswith("passed     task")
        assert (b"\x1b[32mpassed" in screen.received, ERASE in screen.text) == (coloured, live)


def test_a_pipe_gets_plain_lines(project):
    result = project.run({"nodes": {"task": {"run": "sleep 0.3"}}}, report=False, env={"TERM": "xterm"})
    assert "passed" in result.stdout and not re.search("[\x1b\r]", result.console)


def test_a_flood_on_a_terminal_that_nobody_reads_holds_nothing_up(project):
    nodes = {"flood": shell("seq 2000000; sleep 0.3"), "after": {"run": "touch ran", "needs": ["flood"]}}
    with terminal(project, {"nodes": nodes}, "-v") as screen:
        assert eventually(lambda: project.has("ran"))
        log = screen.log()
    assert missing(log, "bytes not shown", "[flood] 2000000\npassed     flood") == []
    assert len(log) < 4 * MIB


def test_an_agents_flood_is_thinned_for_a_slow_reader(project):
    flood = f"yes '{json.dumps(message('word ' * 200))}' | head -n 2000"
    plan = project.agent_plan([flood, answer()])
    plan["nodes"]["after"] = {"run": "touch ran", "needs": ["task"]}
    with terminal(project, plan, "-v") as screen:
        assert eventually(lambda: project.has("ran"))
        log = screen.log()
    passed_over = sum(map(int, re.findall(r"(\d+) events not shown", log)))
    assert log.count("[task] word") + log.count("[task] done") + passed_over == 2001
    assert len(log) < MIB


def test_verbose_streams_whole_masked_lines_while_the_node_runs(project):
    script = rf"printf 'one %s\n\033[2Atwo\r\377\nha' $TOKEN; {await_file('go')}; printf lf; echo warned >&2"
    plan = {"secrets": ["TOKEN"], "nodes": {"task": shell(script, verify=[{"run": "echo checked"}])}}
    with terminal(project, plan, "-v", env={"TOKEN": "s3cret-value"}) as screen:
        while "[task] two" not in screen.text:
            assert screen.read()
        project.write("go", "")
        lines = screen.log().splitlines()
    expected = ["one ***", "two", "\ufffd", "half", "warned", "checked"]
    assert lines[:6] == [f"[task] {text}" for text in expected]


def test_verbose_loses_nothing_of_long_lines(project):
    project.write("text", "a" + "é" * 50000 + "\nend\n")
    result = project.run({"nodes": {"task": {"run": "cat text"}}}, "-v", report=False)
    assert "".join(re.findall(r"^\[task\] (.*)", result.stdout, re.M)) == "a" + "é" * 50000 + "end"


def test_verbose_puts_an_agents_events_into_words(project):
    steps = [message("Looking.\nStill."), call("read", "int x;", path="widget.c"),
             message("Done."), answer("Done.")]
    result = project.run(project.agent_plan(steps), "-v")
    assert re.findall(r"^\[task\] (.*)", result.stderr, re.M) == [
        "Looking.", "Still.", "> read: widget.c", "< int x;", "Done."]
    assert result.output() == "Done."


def test_quiet_prints_failures_and_the_verdict(project):
    nodes = {"good": {"run": "true"}}
    assert re.fullmatch(r"\S+: passed in .*\n", project.run({"nodes": nodes}, "-q", report=False).console)
    nodes.update(bad=shell("echo broken; false"), later={"run": "true", "needs": ["bad"]})
    lines = project.run({"nodes": nodes}, "-q", report=False).console.splitlines()
    assert [line.split()[1] for line in lines if not line.startswith(" ")] == ["bad", "FAILED"]
    assert project.fleetrun("plan.yaml", "-q", "-v").status == 2


@pytest.mark.parametrize("failures", [1, 30])
def test_the_last_screen_says_what_broke_and_what_to_do(project, failures):
    nodes = {f"bad{number}": shell("seq 100; echo 'no such widget'; false") for number in range(failures)}
    nodes.update({f"later{number}": {"run": "true", "needs": ["bad0"]} for number in range(30)})
    lines = project.run({"nodes": nodes}, report=False).stdout.splitlines()
    rows = [line[start:start + 80] for line in lines for start in range(0, len(line) or 1, 80)]
    story = ["root causes: bad0", "bad0: EXIT_NONZERO", "no such widget", "hint: ", "FAILED in", "resume"]
    assert re.search(".*".join(story), "".join(rows[-23:]))


def test_the_summary_quotes_the_failure_and_not_the_noise_after_it(project):
    noisy = {"run": "echo 'FAIL test_add'; seq -f 'notice %g' 12 >&2; false", "shell": True}
    summary = project.run({"nodes": {"a": noisy}}, report=False).stdout.split("root causes")[1]
    assert "FAIL test_add" in summary and "notice 12" not in summary
