"""The page in Chromium, as a file and as the dashboard. These make the runs; page_scenes.mjs drives them."""

import os
import subprocess
from pathlib import Path

import pytest
from harness import INSTALLED, installed
from support import HOLD, PATIENCE, answer, await_file, call, say, shell, start_until_held, usage

MARKUP = "</script><img src=x onerror=alert(1)><b id=injected>bold</b>"
SIZES = pytest.mark.parametrize("size", ["desktop", "phone"])


def play(project, scene, size, url=None):
    command = [installed("node"), Path(__file__).with_name("page_scenes.mjs"), scene, size]
    page = (project.root.parent / "page.html").as_uri() if url is None else url
    env = {**project.env, "NODE_PATH": str(INSTALLED / "playwright-core/node_modules"), "MARKUP": MARKUP}
    env["PATH"] = os.environ["PATH"]
    played = subprocess.run(
        [*command, page], cwd=project.root, env=env, capture_output=True, timeout=2 * PATIENCE
    )
    assert played.returncode == 0, played.stderr.decode()


def failing_plan(project):
    """`task` claims a success that its check denies, with markup in all that it says and does."""
    project.write("a.txt", "old\n")
    steps = [call("read", MARKUP, path=MARKUP), f"{say(MARKUP)} > a.txt", usage(900, 100, cost=0.25)]
    plan = project.agent_plan(
        [steps, answer(f"All the tests pass. {MARKUP}")],
        prompt=MARKUP,
        needs=["build"],
        writes=["a.txt"],
        verify=[{"name": "tests", "run": ["sh", "-c", "cat a.txt; false"]}],
        repair=2,
    )
    plan["nodes"] = {"build": {"run": "true"}, **plan["nodes"], "ship": {"run": "true", "needs": ["task"]}}
    return {**plan, "name": MARKUP}


@SIZES
def test_a_failed_run(project, size):
    assert project.run(failing_plan(project), "--html", "../page.html").status == 1
    play(project, "report", size)


def test_a_study(project):
    check = {"run": ["sh", "-c", 'test "$FLEETRUN_TRIAL" -le ${{ matrix.n }}']}
    plan = project.agent_plan([answer()], matrix={"n": [1, 2, 3]}, trials=4, verify=[check], repair=1)
    project.run(plan, "--html", "../page.html")
    play(project, "study", "phone")


def test_ten_thousand_nodes(project):
    cells = {"run": "true", "needs": ["first"], "matrix": {"n": list(range(9999))}}
    project.run({"nodes": {"first": {"run": "false"}, "cell": cells}}, "--html", "../page.html")
    play(project, "large", "desktop")


@SIZES
def test_the_dashboard(project, size):
    plan = failing_plan(project)
    project.run(plan)
    cells = {"run": "true", "matrix": {"n": list(range(40))}}
    nodes = {"hold": shell(HOLD), "gate": shell(f"{await_file('open')}; {say(MARKUP)}"), "cell": cells}
    project.write("plan.yaml", {"name": "live", "nodes": nodes})
    with start_until_held(project, "plan.yaml", "-j4", log="hold.*") as run:
        with project.start("serve", "--port", "0") as server:
            try:
                play(project, "dashboard", size, server.stdout.readline().decode().strip())
            finally:
                server.terminate()
                run.terminate()
