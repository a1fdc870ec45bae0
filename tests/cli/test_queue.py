"""The merge queue: the combined tree is checked before it lands, and a conflict goes back to its agent."""

import random
import signal
import time

import pytest
from changes import Meeting, agent, check, fate
from support import answer, missing, shell, usage
from tickets import TEXT, attempts, backlog, edit, edited, events, prompt_of
from workspaces import checkout, git

# Either of two lines may be set, but not both.
NOT_BOTH = check("! { grep -qx A f && grep -qx B f; }", name="not both")


def counted(project, script="true"):
    """A check, and a function that says how often it has run."""
    tally = project.share() / "tally"
    tally.touch()
    return check(f"echo >> {tally}; {script}"), lambda: len(tally.read_text())


def test_a_conflict_goes_back_with_both_changes_and_the_other_task(project):
    nodes = {
        "a": agent(edit(1, "A"), prompt="Do the first thing."),
        "b": agent([edit(1, "B"), "echo b > g"], ["test -e g", "sed -i '1s/$/ and B/' f"]),
    }
    result = project.run(backlog(project, nodes))
    assert (result.status, project.read("f"), project.read("g")) == (0, edited(n1="A and B"), "b\n")
    assert missing(prompt_of(result, "b", 2), "+A\n", "+B\n", "Do the first thing.", "`a`") == []
    assert (
        "FAILED" not in result.stderr
        and "conflict   b: its edit of f conflicts with that of 'a'" in result.stderr
    )


def test_a_clash_in_a_check_goes_back_with_the_change_that_it_clashes_with(project):
    bystanders = {f"n{line}": agent(edit(line, "other"), verify=[NOT_BOTH]) for line in (5, 10)}
    nodes = {
        "a": agent(edit(1, "A"), prompt="Set A.", verify=[NOT_BOTH]),
        "b": agent(edit(20, "B"), edit(20, "fitting"), verify=[NOT_BOTH]),
    }
    result = project.run(backlog(project, {**bystanders, **nodes}))
    assert (result.status, attempts(result)) == (0, {"n5": 1, "n10": 1, "a": 1, "b": 2})
    assert project.read("f") == edited(n1="A", n5="other", n10="other", n20="fitting")
    assert missing(prompt_of(result, "b", 2), "not both", "Set A.", "+A\n", "+B\n") == []


@pytest.mark.parametrize("repair, tries", [(1, 2), (2, 3)])
def test_only_a_failed_resolution_is_a_conflict(project, repair, tries):
    again = "echo $FLEETRUN_ATTEMPT >> g"
    fails = check("! { grep -qx A f && grep -qx B f; } || { cat g; false; }")
    nodes = {
        "a": agent(edit(1, "A"), verify=[fails]),
        "b": agent(edit(20, "B"), again, verify=[fails], repair=repair),
        "c": agent(edit(30, "C"), verify=[fails]),
    }
    result = project.run(backlog(project, nodes))
    assert (result.error("b"), result.nodes["b"]["attempts"]) == ("CONFLICT", tries)
    assert project.read("f") == edited(n1="A", n30="C")
    assert "+B" in project.fleetrun("diff", "b").stdout


def test_a_resolution_keeps_to_the_budget(project):
    paid = [usage(1, cost=1), answer()]
    both = [edit(1, "a b"), *paid]
    nodes = {name: agent([edit(1, name), *paid], both, budget={"cost": 1}) for name in "ab"}
    plan = backlog(project, nodes, budget={"cost": 2})
    result = project.run(plan)
    assert (result.error("b"), result.nodes["b"]["attempts"]) == ("BUDGET_EXCEEDED", 1)
    project.write("plan.yaml", {**plan, "budget": {"cost": 3}})
    assert (attempts(project.fleetrun("resume", "--json")), project.read("f")) == (
        {"a": 1, "b": 2},
        edited(n1="a b"),
    )


def test_ten_tickets_that_append_to_one_changelog_all_land(project):
    names = [f"t{number}" for number in range(10)]
    nodes = {name: agent("echo $FLEETRUN_NODE >> f", verify=[check("test -s f")]) for name in names}
    result = project.run(backlog(project, nodes, concurrency=10))
    assert sorted(project.read("f").removeprefix(TEXT).split()) == names
    assert (result.status, sorted(attempts(result).values())) == (0, [1] + [2] * 9)


def test_resolutions_in_different_files_run_at_once(project):
    meeting = Meeting(project)

    def redo(own, other):
        return [meeting.tell(own), meeting.wait_for(other), f"echo again >> {own}"]

    nodes = {
        "first": agent("echo first | tee x > y; " + meeting.tell("first")),
        "x": agent([meeting.wait_for("first"), "sleep .3; echo x > x"], redo("x", "y")),
        "y": agent([meeting.wait_for("first"), "sleep .3; echo y > y"], redo("y", "x")),
    }
    result = project.run(backlog(project, nodes, concurrency=3))
    assert (result.status, project.read("x"), project.read("y")) == (0, "first\nagain\n", "first\nagain\n")


def test_what_needs_a_conflicting_change_waits_for_its_resolution(project):
    nodes = {
        "a": agent(edit(1, "A")),
        "b": agent(edit(1, "B"), "sed -i '1s/$/B/' f"),
        "agent": agent("head -1 f", needs=["a", "b"]),
        "command": {"run": "head -1 f", "needs": ["a", "b"]},
    }
    result = project.run(backlog(project, nodes))
    assert (result.output("agent"), result.output("command"), result.nodes["agent"]["attempts"]) == (
        "AB",
        "AB",
        1,
    )


def test_a_change_that_lands_under_an_agent_and_fails_its_check_is_a_conflict(project):
    meeting = Meeting(project)
    nodes = {
        "a": agent([meeting.wait_for("begun"), edit(1, "A")], prompt="Set A."),
        "tell": shell(meeting.tell("landed"), needs="a"),
        "b": agent(
            [edit(20, "B"), meeting.tell("begun"), meeting.wait_for("landed")],
            edit(20, "fits"),
            verify=[NOT_BOTH],
        ),
    }
    result = project.run(backlog(project, nodes, concurrency=3))
    assert (result.status, project.read("f")) == (0, edited(n1="A", n20="fits"))
    assert "Set A." in prompt_of(result, "b", 2)


def test_an_edit_after_the_checks_is_checked_before_the_landing(project):
    meeting = Meeting(project)
    project.write("other", "fine\n")
    node = agent(edit(1, "A"), "true", verify=[check("! { grep -qx A f && grep -q broken other; }")])
    with meeting.paused(backlog(project, {"task": node, "later": shell(meeting.pause)})):
        project.write("other", "broken\n")
    assert (meeting.result.error(), project.read("f")) == ("CONFLICT", TEXT)


def test_an_edit_during_the_combined_checks_has_them_run_again(project):
    meeting = Meeting(project)
    project.write("other", "fine\n")
    both = f"grep -qx A f && grep -qx B f || exit 0; grep -q fine other; {meeting.pause}"
    nodes = {"a": agent(edit(1, "A"), verify=[check(both)]), "b": agent(edit(20, "B"), "true")}
    with meeting.paused(backlog(project, nodes)):
        project.write("other", "broken\n")
    assert (meeting.result.error("b"), project.read("f")) == ("CONFLICT", edited(n1="A"))


def test_two_runs_never_land_what_fails_together(project):
    meeting = Meeting(project)
    meet = "; ".join([meeting.tell("$FLEETRUN_NODE$FLEETRUN_ATTEMPT"), *map(meeting.wait_for, ("a1", "b1"))])
    checks = [NOT_BOTH, check(f"test $FLEETRUN_ATTEMPT != 1 || {{ {meet}; }}")]
    plan = backlog(
        project, {"a": agent(edit(1, "A"), verify=checks), "b": agent(edit(20, "B"), verify=checks)}
    )
    project.write("plan.yaml", plan)
    runs = [project.start("plan.yaml", "--only", name) for name in "ab"]
    assert sorted(project.finish(run).status for run in runs) == [0, 1]
    assert project.read("f") in (edited(n1="A"), edited(n20="B"))


def test_the_same_checks_run_once_on_the_combined_tree(project):
    same, runs = counted(project)
    nodes = {f"n{line}": agent(edit(line, "new"), verify=[same]) for line in range(1, 30, 3)}
    assert project.run(backlog(project, nodes)).status == 0
    assert runs() == 1 + len(nodes) + 1  # The base run, each alone, and all together.


@pytest.mark.parametrize("where", ["plan", "project", "outside"])
def test_a_check_that_asks_for_its_node_is_run_for_each(project, where):
    script = "test $FLEETRUN_NODE != b || ! { grep -qx A f && grep -qx B f; }\n"
    path = project.share() / "check.sh" if where == "outside" else project.root / "check.sh"
    path.write_text("true" if where == "plan" else script)
    same = check(script) if where == "plan" else {"run": ["sh", str(path)]}
    nodes = {
        "a": agent(edit(1, "A"), "true", verify=[same]),
        "b": agent(edit(20, "B"), "true", verify=[same]),
    }
    result = project.run(backlog(project, nodes))
    assert (result.status, project.read("f") == edited(n1="A", n20="B")) == (1, False)


def test_agents_that_are_each_followed_by_a_command_cost_four_check_runs_at_most(project):
    same, runs = counted(project)
    cells = {"matrix": {"i": list(range(48))}}
    fix = agent("echo 1 > f$I", env={"I": "${{ matrix.i }}"}, verify=[same], **cells)
    plan = backlog(project, {"fix": fix, "pack": {"needs": "fix", "run": "cat f${{ matrix.i }}", **cells}})
    del plan["concurrency"]
    assert project.run(plan).status == 0
    assert runs() <= 4 * 48


def test_nodes_with_one_lock_never_run_at_once_nor_do_their_checks(project):
    held = project.share() / "held"
    use = f"mkdir {held}; sleep .05; rmdir {held}"
    nodes = {
        f"n{line}": agent([use, edit(line, "new")], lock="db", verify=[check(f"{use} # {line}")])
        for line in (1, 10, 20)
    }
    nodes["command"] = shell(f"set -e; {use}", lock="db")
    result = project.run(backlog(project, nodes, concurrency=4))
    assert (result.status, set(attempts(result).values())) == (0, {1})
    assert all(event["status"] == "passed" for event in events(project, "check_finished"))


def test_a_reviewers_comment_on_one_ticket_redoes_no_other(project):
    reject = """echo '{"approve": false, "findings": [{"task": "a", "text": "Again."}]}'"""
    nodes = {
        "a": agent(edit(1, "A"), edit(1, "AA")),
        "b": agent(edit(20, "B")),
        "review": agent(reject, """echo '{"approve": true}'""", role="reviewer", revise=1, needs=["a", "b"]),
    }
    result = project.run(backlog(project, nodes))
    assert (result.nodes["b"]["attempts"], project.read("f")) == (1, edited(n1="AA", n20="B"))


TEN_TICKETS = """
import os, re, sys, time
sys.stdin.read()
time.sleep(0.1)
number, text = int(os.environ["TICKET"]), open("shop.py").read()
if number < 6:
    text = text.replace(f"return None  # {number}", f"return {number}")
elif number < 8 and f'"c{number}"' not in text:
    text = re.sub(r"COLOURS = \\[", f'COLOURS = ["c{number}", ', text)
elif number == 8:
    text = text.replace("price(", "cost(")
    if os.path.exists("basket.py"):
        basket = open("basket.py").read().replace("price", "cost")
        open("basket.py", "w").write(basket)
elif number == 9:
    name = "cost" if "def cost" in text else "price"
    open("basket.py", "w").write(f"from shop import {name}\\nTOTAL = {name}() * 2\\n")
open("shop.py", "w").write(text)
"""
SHOP = "COLOURS = []\n\n\ndef price():\n    return 3\n" + "".join(
    f"\n\ndef part{number}():\n    return None  # {number}\n" for number in range(6)
)
SHOP_TEST = (
    "import glob, importlib\nfor name in glob.glob('[bs]*.py'):\n    importlib.import_module(name[:-3])\n"
)


@pytest.mark.parametrize("seed", range(4))
def test_ten_tickets_land_through_kills_and_resumes(project, seed):
    chance = random.Random(seed)
    for name, text in {"agent.py": TEN_TICKETS, "shop.py": SHOP, "check.py": SHOP_TEST}.items():
        project.write(name, text.encode())
    fix = {
        "matrix": {"n": list(range(10))},
        "prompt": "Ticket ${{ matrix.n }}",
        "env": {"TICKET": "${{ matrix.n }}"},
    }
    fleet = {"agents": {"coder": {"uses": "command", "run": "python3 -S agent.py", "slots": 10}}}
    project.write(
        "plan.yaml", {"fleet": fleet, "nodes": {"fix": {**fix, "verify": [{"run": "python3 -BS check.py"}]}}}
    )
    checkout(project)
    for _ in range(6 if seed else 0):
        has_begun = project.fleetrun("show").status == 0
        process = project.start("resume" if has_begun else "plan.yaml")
        time.sleep(chance.uniform(0.02, 0.7))
        process.send_signal(chance.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM]))
        process.communicate()
    result = project.fleetrun("resume" if project.fleetrun("show").status == 0 else "plan.yaml", "--json")
    assert (result.status, {fate(result, name) for name in result.nodes}) == (0, {"landed"}), result.stderr
    shop = {}
    exec(project.read("shop.py"), shop)
    assert (sorted(shop["COLOURS"]), [shop[f"part{n}"]() for n in range(6)]) == (["c6", "c7"], list(range(6)))
    assert "import cost" in project.read("basket.py") and "cost" in shop
    assert git(project, "status", "--porcelain").split() == ["M", "shop.py", "??", "basket.py"]


@pytest.mark.parametrize(
    "resolution, error",
    [("echo b >> f", "CONFLICT"), ("echo b >> f; echo b >> g", None), ("echo b >> f; echo b > moved", None)],
)
def test_a_resolution_must_see_to_every_conflicting_file(project, resolution, error):
    project.write("g", "old\n")
    nodes = {"a": agent("echo a >> f; echo a >> g"), "b": agent("echo b >> f; echo b >> g", resolution)}
    result = project.run(backlog(project, nodes))
    assert result.error("b") == error and (not error or "edit of g again" in result.stderr)


@pytest.mark.parametrize(
    "resolution, error, told",
    [
        ("sed -i s/^alpha/beta/ f", "CONFLICT", "erased the other edit of f"),
        ("git show HEAD:f > f; echo beta >> f", "CONFLICT", "erased the other edit of f"),
        ("echo >> f", "CONFLICT", "did not make its edit of f again"),
        ("printf '<<<<<<< a\\nbeta\\n>>>>>>> b\\n' >> f", "CONFLICT", "left conflict markers in f"),
        ("sed -i s/^alpha/gamma/ f", None, "nothing left of the other edit"),
        ("echo todo >> f", None, "nothing left of its own earlier edit"),
        ("sed -i 's/^alpha/beta and alpha/' f", None, None),
        ("sed -i s/^alpha/beta/ f; echo alpha > moved", None, None),
    ],
)
def test_a_resolution_must_keep_both_sides(project, resolution, error, told):
    nodes = {"a": agent("echo alpha >> f"), "b": agent("echo beta >> f", resolution)}
    result = project.run(backlog(project, nodes))
    assert result.error("b") == error
    assert told in result.stderr if told else "nothing left" not in result.stderr
    assert not error or project.read("f") == TEXT + "alpha\n"


def test_a_conflict_is_not_resolved_by_taking_all_of_the_change_back(project):
    nodes = {
        "a": agent(edit(1, "A"), verify=[NOT_BOTH]),
        "b": agent("echo B >> f", "sed -i '$d' f", verify=[NOT_BOTH]),
    }
    result = project.run(backlog(project, nodes))
    assert (result.error("b"), "took all of it back" in result.stderr) == ("CONFLICT", True)


@pytest.mark.parametrize(
    "first, second, resolved",
    [
        ("requests 2.28", "requests 2.31", "requests 2.31"),
        ("version 5.10.0", "version 5.9.1", "version 5.10.0"),
        ("import sep, name", "import sep", "import sep, name"),
        ("高速なキャッシュ", "キャッシュを提供", "高速なキャッシュを提供"),
    ],
)
def test_one_side_may_include_the_other(project, first, second, resolved):
    nodes = {"a": agent(edit(1, first)), "b": agent([edit(1, second), "touch g"], edit(1, resolved))}
    result = project.run(backlog(project, nodes))
    assert (result.status, project.read("f"), project.has("g")) == (0, edited(n1=resolved), True)
    assert "nothing left" not in result.stderr


def test_a_clash_in_a_check_is_not_resolved_by_undoing_the_other_change(project):
    nodes = {
        "a": agent(edit(1, "A"), verify=[NOT_BOTH]),
        "b": agent("echo B > g; echo B >> f", edit(1, "line 1"), verify=[NOT_BOTH]),
    }
    result = project.run(backlog(project, nodes))
    assert (result.error("b"), project.read("f")) == ("CONFLICT", edited(n1="A"))
    assert "erased the other edit of f" in result.stderr


def test_a_resolution_that_drops_its_edit_of_another_file_is_pointed_out(project):
    nodes = {
        "a": agent("echo a >> f"),
        "b": agent("echo b >> f; echo code > g", "echo b >> f; rm g"),
    }
    assert "g has nothing left of its own earlier edit" in project.run(backlog(project, nodes)).stderr


def test_a_resolution_that_brings_back_a_deleted_file_is_pointed_out(project):
    nodes = {"a": agent("rm f"), "b": agent("echo b >> f", "git show HEAD:f > f; echo b >> f")}
    assert "f has nothing left of the other edit" in project.run(backlog(project, nodes)).stderr
