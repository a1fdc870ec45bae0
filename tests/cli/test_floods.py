"""Output, prompts and arguments of any size."""

import hashlib
import re
import shutil
import time
from pathlib import Path

import pytest

from support import FLEETRUN, HANG_SECONDS, MIB, await_file, say, shell

GIB = 1024 * MIB
SANITIZED = re.search(rb"__[at]san_init", FLEETRUN.read_bytes())


def peak_memory(process):
    """Follows a process to its end. wait4 would count the Python that it was forked from as well."""
    peak, deadline = 0, time.monotonic() + 4 * HANG_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        found = re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{process.pid}/status").read_text())
        peak = int(found[1]) * 1024 if found else peak
        time.sleep(0.005)
    return peak


@pytest.mark.parametrize("source", ["yes a line of output", "tr '\\0' x </dev/zero"], ids=["lines", "one"])
def test_gigabyte_streams_to_disk(project, source):
    project.write("plan.yaml", {"nodes": {"task": {"run": ["sh", "-c", f"{source} | head -c {GIB}"]}}})
    try:
        process = project.start("plan.yaml", env={"API_TOKEN": "not-in-the-output"})
        peak = peak_memory(process)
        result = project.finish(process)
        sizes = [path.stat().st_size for path in project.root.glob(".fleetrun/runs/*/logs/*.stdout")]
    finally:
        shutil.rmtree(project.root / ".fleetrun", ignore_errors=True)
    assert (result.status, sizes) == (0, [GIB])
    assert SANITIZED or 0 < peak < 32_000_000


def test_flood_does_not_stall_other_nodes(project):
    flood = "for i in {1..500}; do head -c 1M /dev/zero; touch on; test ! -e off || exit 0; done; false"
    nodes = {
        "flood": shell(flood),
        "first": shell(await_file("on")),
        "second": {"run": "touch off", "needs": ["first"]},
    }
    try:
        assert set(project.run({"nodes": nodes}, "-j", "3").statuses.values()) == {"passed"}
    finally:
        shutil.rmtree(project.root / ".fleetrun", ignore_errors=True)


def test_cut_output_says_so_and_the_log_and_checks_have_it_whole(project):
    nodes = {
        "task": {"run": "seq 500000", "verify": [{"matches": "^250000$"}]},
        "use": {"run": ["echo", "${{ needs.task.output }}"], "needs": ["task"]},
    }
    result = project.run({"nodes": nodes})
    output = result.output()
    assert result.node["output_cut"] and len(output.encode()) <= MIB
    assert output.startswith("1\n2\n") and output.endswith("\n500000") and re.search("[a-z]", output)
    assert result.archive.under("logs") == ["".join(f"{i}\n" for i in range(1, 500001)).encode()]
    assert result.error("use") == "SPAWN_FAILED" and "too long" in result.nodes["use"]["error"]["message"]


@pytest.mark.parametrize("size", [MIB, MIB + 1])
def test_output_is_cut_only_past_the_limit(project, size):
    result = project.run_node(**shell(f"head -c {size} /dev/zero | tr '\\0' x"))
    assert result.node.get("output_cut", False) == (size > MIB)
    assert (result.output() == "x" * size) == (size <= MIB)


@pytest.mark.parametrize("reads", [True, False], ids=["read", "never read"])
def test_huge_prompt_goes_by_stdin(project, reads):
    prompt = b"Mend the widget.\n" * 500_000
    project.write("prompt.md", prompt)
    plan = project.agent_plan(["sha256sum" if reads else say("unread")], prompt_file="prompt.md")
    del plan["nodes"]["task"]["prompt"]
    expected = hashlib.sha256(prompt).hexdigest() if reads else "unread"
    assert project.run(plan).output().split()[0] == expected


@pytest.mark.parametrize(
    "keys, name",
    [
        ({"run": ["echo", "short", "${{ needs.big.output }}"]}, "argument 2"),
        ({"run": "true", "env": {"BULKY": "${{ needs.big.output }}"}}, "BULKY"),
    ],
    ids=["argument", "variable"],
)
def test_value_past_the_kernels_limit_fails_its_node_alone(project, keys, name):
    nodes = {"big": {"run": "seq 100000"}, "task": {"needs": ["big"], **keys}, "other": {"run": "true"}}
    result = project.run({"nodes": nodes})
    assert (result.status, result.error(), result.statuses["other"]) == (1, "SPAWN_FAILED", "passed")
    assert name in result.node["error"]["message"]
    assert len(result.node["error"]["message"]) < 1000


def test_checks_see_all_of_a_long_output_that_ends_in_a_secret(project):
    script = "echo first; seq 600000; echo $API_KEY; echo last"
    pattern = "(?s)\\Afirst\\n1\\n.*\\n600000\\nmade-up-key\\nlast"
    verify = [{"matches": pattern}, {"not_matches": "\\x00"}]
    nodes = {"task": {"run": script, "shell": True, "verify": verify}}
    assert project.run({"nodes": nodes}, env={"API_KEY": "made-up-key"}).status == 0
