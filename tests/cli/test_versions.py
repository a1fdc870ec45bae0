"""The archive says which program and which model really did an agent's work."""

import pytest

from support import REPOSITORY, answer


def versions(result):
    return [(event["kind"], event["text"]) for event in result.archive.events if event["type"] == "version"]


def version(kind, text):
    return {"type": "version", "kind": kind, "text": text}


@pytest.mark.parametrize(
    "cli, told",
    [
        ("claude", [("program", "2.1.358"), ("model", "claude-sonnet-4-5")]),
        ("dsh", [("model", "deepseek-v4-flash")]),
        ("opencode", []),
    ],
)
def test_a_cli_is_known_by_its_package_and_its_stream(project, cli, told):
    stream = REPOSITORY / f"tests/fixtures/streams/{cli}/read-edit-shell.jsonl"
    program = project.write("node_modules/@maker/cli/bin/main", f"#!/bin/sh\ncat {stream}\n", executable=True)
    project.write("node_modules/@maker/cli/bin/package.json", {"type": "module"})
    project.write("node_modules/@maker/cli/package.json", {"name": "@maker/cli", "version": "1.2.3"})
    (project.root / "link").symlink_to(program)
    fleet = {"agents": {"coder": {"uses": cli, "program": "./link"}}}
    result = project.run({"fleet": fleet, "nodes": {"task": {"prompt": "Mend the widget."}}})
    assert versions(result) == [("program", "@maker/cli 1.2.3"), *told]


def test_a_command_agents_versions_are_recorded_at_each_change(project):
    said = [("model", "big"), ("model", "big"), ("model", "small"), ("colour", "red"), ("program", 7)]
    result = project.run_agent([*(version(*each) for each in said), answer()])
    assert versions(result) == [("model", "big"), ("model", "small")]


def test_a_command_agents_script_is_archived_though_its_node_has_no_inputs(project):
    result = project.run_agent([answer()])
    assert project.read("stand-in-1.sh").encode() in result.archive.under("blobs")
