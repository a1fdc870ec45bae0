"""The official MCP TypeScript SDK's client runs a plan, follows it, cancels it and resumes it."""

import json
import subprocess
from pathlib import Path

from harness import INSTALLED, installed
from support import FLEETRUN, PATIENCE, answer, await_file, shell, usage


def test_the_official_client(project):
    project.write("fleet.yaml", {"agents": {"coder": project.stand_in([usage(10), answer("mended")])}})
    project.write("plan.yaml", {"nodes": {
        "mend": {"prompt": "Mend it.", "verify": [{"matches": "mended"}]},
        "wait": shell(await_file("go"), needs=["mend"]),
    }})
    done = subprocess.run(
        [installed("node"), Path(__file__).with_name("mcp_client.cjs"), FLEETRUN],
        cwd=project.root, env={**project.env, "NODE_PATH": str(INSTALLED / "mcp/node_modules")},
        capture_output=True, text=True, timeout=PATIENCE,
    )
    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout)
    assert report == project.fleetrun("report", report["run"], "--json").report
    assert (report["status"], report["usage"]["input_tokens"]) == ("passed", 10)
