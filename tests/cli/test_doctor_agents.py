"""What `fleetrun doctor` says of a plan's agents."""

import pytest


def examine(project, script):
    """Asks from above the plan's folder, which is where the agent's path starts."""
    project.write("sub/agent", script, executable=True)
    fleet = {"agents": {"coder": {"uses": "command", "run": ["./agent"]}}}
    project.write("sub/plan.yaml", {"fleet": fleet, "nodes": {"task": {"prompt": "Go."}}})
    return project.fleetrun("doctor", "sub/plan.yaml", "--json").report["agents"]["coder"]


@pytest.mark.parametrize("line", [b"#!/bin/sh", b"#! /usr/bin/env sh", b"#!/usr/bin/env -S sh -e"])
def test_a_script_that_can_start_is_not_run(project, line):
    assert examine(project, line + b"\ntouch ran\n")["ok"] and not project.has("sub/ran")


@pytest.mark.parametrize(
    "line, told",
    [
        (b"#!/no/such/shell", "'/no/such/shell', is not installed"),
        (b"#!/usr/bin/env no-such-shell", "'no-such-shell', is not installed"),
        (b"#!/bin/sh\r", "CRLF"),
        (b"echo", "does not start with #!"),
    ],
)
def test_a_script_with_a_bad_first_line_cannot_start(project, line, told):
    finding = examine(project, line + b"\ntrue\n")
    assert not finding["ok"] and told in finding["detail"]
