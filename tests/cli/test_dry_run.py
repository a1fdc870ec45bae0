"""--dry-run: what would run and why, with nothing started and nothing changed."""

import re
import shutil

import pytest

from test_cache import COPY, COUNT, FILES, Tally, counted, hits, remove
from workspaces import differences

PLAN = {"nodes": {
    "first": counted("head -n 1 in.txt > mid.txt", inputs=["in.txt"], outputs=["mid.txt"]),
    "second": counted("cp mid.txt out.txt", needs=["first"], inputs=["mid.txt"], outputs=["out.txt"]),
    "apart": counted("cat other.txt", inputs=["other.txt"]),
    "always": counted("true"),
}}
UNCHANGED = {"first": "cached", "second": "cached", "apart": "cached", "always": "run"}


@pytest.fixture(autouse=True)
def tally(project):
    project.write("in.txt", "one\n")
    project.write("other.txt", "other\n")
    return Tally(project)


def everything(project):
    """All in and beside the project: fleetrun's state, the home folder and the tally too."""
    return {
        str(path): (path.stat().st_mode, path.is_file() and (path.stat().st_mtime_ns, path.read_bytes()))
        for path in project.root.parent.rglob("*")
    }


def dry_run(project, plan, *arguments):
    """A dry run, which must succeed and change no file."""
    project.write("plan.yaml", plan)
    before = everything(project)
    result = project.fleetrun("plan.yaml", "--dry-run", *arguments)
    assert (result.status, differences(before, everything(project))) == (0, []), result
    return result


def actions(project, plan, *arguments):
    nodes = dry_run(project, plan, "--json", *arguments).nodes
    assert all(node["reason"] for node in nodes.values()), nodes
    return {name: node["action"] for name, node in nodes.items()}


def test_fresh_project_gets_no_state_folder(project):
    found = actions(project, PLAN)
    assert found.pop("second") in ("run", "maybe")
    assert (found, project.has(".fleetrun")) == ({"first": "run", "apart": "run", "always": "run"}, False)


def test_unchanged_nodes_are_cached_as_the_run_then_finds(project):
    project.run(PLAN)
    assert actions(project, PLAN) == UNCHANGED
    assert hits(project.run(PLAN)) == ["apart", "first", "second"]


def test_changed_input_runs_its_node_and_maybe_what_follows(project):
    project.run(PLAN)
    project.write("in.txt", "two\n")
    assert actions(project, PLAN) == UNCHANGED | {"first": "run", "second": "maybe"}
    nodes = dry_run(project, PLAN, "--json").nodes
    assert "in.txt" in nodes["first"]["reason"] and "first" in nodes["second"]["reason"], nodes


def test_reasons_tell_causes_apart(project):
    project.run(PLAN)
    project.write("in.txt", "two\n")
    plan = {"nodes": PLAN["nodes"] | {"apart": counted("tac other.txt", inputs=["other.txt"])}}
    nodes = dry_run(project, plan, "--json").nodes
    assert len({node["reason"] for node in nodes.values() if node["action"] == "run"}) == 3, nodes


def test_text_has_a_line_for_each_node_and_agrees_with_json(project):
    plan = {"nodes": PLAN["nodes"] | {"never": counted("true", **{"if": "false"})}}
    project.run(plan)
    project.write("in.txt", "two\n")
    lines = re.findall(r"^(\S+): (run|cached|skip|maybe): (.+)$", dry_run(project, plan).stdout, re.MULTILINE)
    nodes = dry_run(project, plan, "--json").nodes
    assert sorted(lines) == sorted((name, node["action"], node["reason"]) for name, node in nodes.items())
    assert {name: action for name, action, _ in lines} == UNCHANGED | {
        "first": "run", "second": "maybe", "never": "skip"
    }


def test_deleted_output_is_not_restored_and_makes_nothing_run(project):
    project.run(PLAN)
    remove(project, "mid.txt")
    found = actions(project, PLAN)
    assert found.pop("second") in ("cached", "maybe")
    assert found == {"first": "cached", "apart": "cached", "always": "run"}


def test_new_timestamp_is_no_change(project):
    project.run(PLAN)
    project.write("in.txt", "one\n")
    assert actions(project, PLAN) == UNCHANGED


def test_no_cache_would_run_all(project):
    project.run(PLAN)
    assert actions(project, PLAN, "--no-cache") == dict.fromkeys(UNCHANGED, "run")


@pytest.mark.parametrize("option, node, chosen", [
    ("--only", "second", ["first", "second"]), ("--only", "apart", ["apart"]),
    ("--from", "first", ["first", "second"]),
])
def test_selection_leaves_out_the_rest(project, option, node, chosen):
    found = actions(project, PLAN, option, node)
    assert sorted(name for name, action in found.items() if action != "skip") == chosen


def test_condition_is_decided_where_it_can_be(project):
    plan = {"params": {"deploy": "no"}, "nodes": {
        "probe": counted("echo yes"),
        "by-param": counted("true", **{"if": "params.deploy == 'yes'"}),
        "by-output": counted("true", needs=["probe"], **{"if": "needs.probe.output == 'yes'"}),
    }}
    assert actions(project, plan) == {"probe": "run", "by-param": "skip", "by-output": "maybe"}
    assert actions(project, plan, "-p", "deploy=yes")["by-param"] == "run"


def test_agent_is_not_called_nor_are_its_checks(project):
    plan = project.agent_plan([COUNT, COPY, "echo done"], verify=[{"run": ["sh", "-c", COUNT]}], **FILES)
    assert actions(project, plan) == {"task": "run"}
    project.run(plan)
    assert actions(project, plan) == {"task": "cached"}


def test_damaged_cache_is_not_mended(project):
    project.run(PLAN)
    for path in (project.root / ".fleetrun/cache").rglob("*"):
        if path.is_file():
            path.unlink()
            path.write_text("rubbish " * 100)
    assert actions(project, PLAN)["first"] == "run"


def test_removed_cache_is_not_made_again(project):
    project.run(PLAN)
    shutil.rmtree(project.root / ".fleetrun/cache")
    assert actions(project, PLAN)["first"] == "run"


def test_bad_plan_is_refused(project):
    result = project.run({"nodes": {"task": counted("true", needs=["absent"])}}, "--dry-run")
    assert (result.status, project.has(".fleetrun")) == (2, False) and "absent" in result.stderr, result
