"""`fleetrun init`: a starter plan that fits the project."""

import re

import pytest

NO_TESTS = 'echo "Error: no test specified" && exit 1'


@pytest.mark.parametrize(
    "name, content, command",
    [
        ("Makefile", "all:\ntest: all\n", "make test"),
        ("Makefile", "check:\n", "make check"),
        ("Makefile", "test := 1\nall:\n", "make"),
        ("package.json", {"scripts": {"test": "node --test"}}, "npm test"),
        ("package.json", {"scripts": {"test": NO_TESTS, "build": "tsc"}}, "npm run build"),
        ("Cargo.toml", "[package]\n", "cargo test"),
        ("go.mod", "module a\n", "go test ./..."),
        ("pytest.ini", "", "python3 -m pytest"),
        ("pyproject.toml", "[tool.pytest.ini_options]\n", "python3 -m pytest"),
    ],
)
def test_the_plan_fits_the_project(project, name, content, command):
    project.write(name, content)
    assert project.fleetrun("init").status == 0
    assert f"\n    run: {command}\n" in project.read("plan.yaml")
    assert project.fleetrun("check", "plan.yaml", "--strict").status == 0


def test_the_plan_runs_in_an_empty_folder_with_no_agent(project):
    assert "fleetrun plan.yaml" in project.fleetrun("init").stdout
    result = project.fleetrun("plan.yaml", "--json")
    assert result.statuses == {"hello": "passed"}
    assert not result.nodes["hello"].get("agent")


def test_a_named_plan_fits_its_own_folder(project):
    project.write("lib/Makefile", b"test:\n\t@echo tested\n")
    project.fleetrun("init", "lib/ci.yaml")
    assert project.fleetrun("lib/ci.yaml", "--json").output("test") == "tested"


def test_the_agent_in_the_comment_is_sound(project):
    project.write("tests/test_a.py", "")
    project.fleetrun("init")
    project.write("plan.yaml", re.sub(r"(?m)^  # (?=improve:|  )", "  ", project.read("plan.yaml")))
    assert project.fleetrun("check", "plan.yaml", "--json").report == {"nodes": 2, "warnings": []}


def test_nothing_is_overwritten(project):
    project.write("plan.yaml", "mine")
    (project.root / "link.yaml").symlink_to("elsewhere.yaml")
    for arguments in ([], ["link.yaml"]):
        result = project.fleetrun("init", *arguments)
        assert result.status == 2 and "already exists" in result.stderr
    assert project.read("plan.yaml") == "mine" and not project.has("elsewhere.yaml")
