"""The tutorial works from top to bottom: with its files saved, its commands print what it shows."""

import re
import subprocess

from support import FLEETRUN, PATIENCE, REPOSITORY
from test_docs import blocks

TUTORIAL = REPOSITORY / "docs/tutorial.md"
FILE = re.compile(r"# ([^\s,]+)(, continued)?\n(.*)", re.S)
# Times, run ids and event numbers.
VARYING = re.compile(r"\b(\d[\d.]*m?s|\d{8}-\d{6}-\w+|event \d+)\b")


def check_command(project, command, shown):
    path = f"{FLEETRUN.parent}:{project.env['PATH']}"
    done = subprocess.run(
        ["sh", "-c", f"{command} 2>&1"],
        cwd=project.root,
        env={**project.env, "PATH": path},
        stdout=subprocess.PIPE,
        text=True,
        timeout=PATIENCE,
    )
    assert done.returncode == (1 if "FAILED in" in shown else 0), done
    printed = iter(VARYING.sub("#", done.stdout).splitlines())
    for line in VARYING.sub("#", shown).splitlines():
        pattern = ".*".join(map(re.escape, line.split("…")))
        assert any(re.fullmatch(pattern, later) for later in printed), (line, done)


def test_the_tutorial_runs_as_printed(project):
    for language, text in blocks(TUTORIAL):
        if language == "console":
            for step in re.split(r"^\$ ", text, flags=re.M)[1:]:
                check_command(project, *step.split("\n", 1))
        elif file := FILE.match(text):
            name, continued, content = file.groups()
            project.write(name, ((project.read(name) if continued else "") + content).encode())
        else:
            real_agent = text
    assert "turns titles into slugs" in project.read("run.html")

    project.write("plan.yaml", re.sub(r"(?m)^ +coder: .*\n", real_agent, project.read("plan.yaml")))
    assert "stand-in" not in project.read("plan.yaml")
    assert project.fleetrun("check", "plan.yaml", "--strict").status == 0
