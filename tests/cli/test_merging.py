"""Changes are combined by three-way merge, with each other and with what the user edits meanwhile."""

import pytest
from changes import Meeting, agent, check, fate
from support import missing
from tickets import TEXT, attempts, backlog, edit, edited, prompt_of
from workspaces import git

APPEND = "echo $FLEETRUN_NODE >> f"


def test_agents_with_the_same_writes_run_at_once_on_one_base(project, backend):
    meeting = Meeting(project)
    nodes = {
        "a": agent([edit(1, "A"), meeting.tell("a"), meeting.wait_for("b"), "cat f"]),
        "b": agent([meeting.wait_for("a"), edit(20, "B"), meeting.tell("b"), "cat f"]),
    }
    result = project.run(backlog(project, nodes, backend, concurrency=2))
    assert (result.output("a"), result.output("b")) == (edited(n1="A").strip(), edited(n20="B").strip())
    assert (project.read("f"), attempts(result)) == (edited(n1="A", n20="B"), {"a": 1, "b": 1})


def test_a_node_that_needs_both_sees_the_merge_and_the_patch_has_it(project):
    nodes = {"a": agent(edit(1, "A")), "b": agent(edit(20, "B")), "c": agent("cat f", needs=["a", "b"])}
    result = project.run(backlog(project, nodes, land="patch"), "--patch", "../all.patch")
    assert (result.output("c"), project.read("f")) == (edited(n1="A", n20="B").strip(), TEXT)
    git(project, "apply", "../all.patch")
    assert project.read("f") == edited(n1="A", n20="B")


def test_a_reviewer_is_shown_both_edits_of_one_file(project):
    verdict = """grep -c '^+[AB]$' | grep -qx 2; echo '{"approve": true}'"""
    nodes = {"a": agent(edit(1, "A")), "b": agent(edit(20, "B"))}
    plan = backlog(project, {**nodes, "review": agent(verdict, role="reviewer", needs=["a", "b"])})
    assert (project.run(plan).status, project.read("f")) == (0, edited(n1="A", n20="B"))


def test_a_cached_command_is_keyed_by_the_merge(project):
    def run(first):
        nodes = {"a": agent(edit(1, first)), "b": agent(edit(20, "B"))}
        show = {"run": "head -1 f", "needs": ["a", "b"], "inputs": ["f"]}
        return project.run(backlog(project, {**nodes, "show": show}, land="patch")).output("show")

    assert [run("A"), run("other")] == ["A", "other"]


def test_the_same_edit_twice_is_no_conflict(project):
    result = project.run(backlog(project, {name: agent([edit(1, "A"), "echo new > g"]) for name in "ab"}))
    assert (result.status, attempts(result), project.read("f")) == (0, {"a": 1, "b": 1}, edited(n1="A"))


def test_a_mode_merges_with_an_edit(project):
    result = project.run(backlog(project, {"a": agent("chmod +x f"), "b": agent(edit(3, "B"))}))
    assert (result.status, project.read("f")) == (0, edited(n3="B"))
    assert (project.root / "f").stat().st_mode & 0o777 == 0o755


@pytest.mark.parametrize("order", ["rename first", "edit first"])
def test_an_edit_follows_another_agents_rename(project, order):
    nodes = [
        ("mover", agent(["mkdir lib; git mv f lib/g", edit(1, "A", "lib/g")])),
        ("b", agent(edit(20, "B"))),
    ]
    result = project.run(backlog(project, dict(nodes if order == "rename first" else nodes[::-1])))
    assert (result.status, set(attempts(result).values()), project.has("f")) == (0, {1}, False)
    assert project.read("lib/g") == edited(n1="A", n20="B")


@pytest.mark.parametrize("way", ["mv", "git mv", "commit"])
def test_an_edit_follows_the_users_rename(project, backend, way):
    meeting = Meeting(project)
    plan = backlog(project, {"task": agent([edit(1, "A"), meeting.pause])}, backend)
    project.write("f.orig", TEXT)
    with meeting.paused(plan):
        (project.root / "f").rename(project.root / "g") if way == "mv" else git(project, "mv", "f", "g")
        if way == "commit":
            git(project, "commit", "-qm", "Rename")
    assert (meeting.result.status, project.has("f"), project.read("g")) == (0, False, edited(n1="A"))
    assert project.read("f.orig") == TEXT


@pytest.mark.parametrize(
    "first, second",
    [
        (edit(1, "A"), edit(1, "B")),
        ("rm f", edit(1, "B")),
        (edit(1, "A"), "rm f"),
        ("mv f g", "mv f h"),
        ("mv f g", "rm f"),
        ("echo a > new", "echo b > new"),
        ("echo a > new", "mkdir new; echo b > new/b"),
        ("mkdir new; echo a > new/a", "echo b > new"),
        (r"printf 'a\0' >> f", r"printf 'b\0' | cat - f > t; mv t f"),
        ("ln -s a new", "ln -s b new"),
    ],
)
def test_a_conflict_that_is_not_resolved_costs_only_the_later_change(project, first, second):
    nodes = {"a": agent(first), "b": agent(second, "true"), "c": agent("echo c > c")}
    result = project.run(backlog(project, nodes))
    assert (result.error("b"), fate(result, "a"), fate(result, "c")) == ("CONFLICT", "landed", "landed")
    assert (result.status, attempts(result)) == (1, {"a": 1, "b": 2, "c": 1})
    assert "patches/b.1.patch" in result.archive.files
    assert "<<<<" not in git(project, "diff")


@pytest.mark.parametrize(
    "attribute, driver, tail",
    [("merge=union", None, "a\nb\n"), ("merge=mine", "tail -1 %B >> %A; echo %P >> %A", "a\nb\nf\n")],
)
def test_the_merge_attribute_chooses_the_driver(project, attribute, driver, tail):
    project.write(".gitattributes", f"f {attribute}\n")
    plan = backlog(project, {name: agent(APPEND) for name in "ab"})
    if driver:
        git(project, "config", "merge.mine.driver", driver)
    result = project.run(plan)
    assert (attempts(result), project.read("f")) == ({"a": 1, "b": 1}, TEXT + tail)


@pytest.mark.parametrize("attribute", ["-merge", "binary", "merge=binary"])
def test_a_file_that_must_not_be_merged_conflicts(project, attribute):
    project.write(".gitattributes", f"f {attribute}\n")
    result = project.run(backlog(project, {"a": agent(edit(1, "A")), "b": agent(edit(20, "B"))}))
    assert (attempts(result), project.read("f")) == ({"a": 1, "b": 2}, edited(n1="A", n20="B"))


@pytest.mark.parametrize("moment", ["work", "check"])
def test_the_users_edit_of_another_line_is_merged(project, backend, moment):
    meeting = Meeting(project)
    steps = [edit(1, "A"), *([meeting.pause] if moment == "work" else [])]
    node = agent(steps, verify=[check(meeting.pause if moment == "check" else "true")])
    with meeting.paused(backlog(project, {"task": node}, backend)):
        project.write("f", edited(n20="mine"))
    assert (attempts(meeting.result), project.read("f")) == ({"task": 1}, edited(n1="A", n20="mine"))


def test_the_users_edit_of_the_same_line_sends_the_agent_back_with_both_diffs(project, backend):
    meeting = Meeting(project)
    node = agent([edit(1, "A"), "echo g > g", meeting.pause], ["test -e g", "sed -i '1s/$/ and A/' f"])
    with meeting.paused(backlog(project, {"task": node}, backend)):
        project.write("f", edited(n1="mine"))
    assert (meeting.result.status, project.read("f"), project.read("g")) == (
        0,
        edited(n1="mine and A"),
        "g\n",
    )
    assert missing(prompt_of(meeting.result, "task", 2), "+A\n", "+mine\n", "Mend the widget.") == []


def test_a_users_edit_does_not_excuse_a_write_outside_writes(project):
    meeting = Meeting(project)
    with meeting.paused(backlog(project, {"task": agent([edit(1, "A"), meeting.pause], writes=["g"])})):
        project.write("f", edited(n20="mine"))
    assert (meeting.result.error(), project.read("f")) == ("ROLE_CONTRACT_VIOLATION", edited(n20="mine"))


def test_a_merge_replays_as_it_was_recorded(project):
    nodes = {name: agent(APPEND, verify=[check(f"grep -qx {name} f")]) for name in "abc"}
    nodes["d"] = agent(edit(5, "D"), verify=[check("grep -qx D f")])
    result = project.run(backlog(project, nodes))
    assert (result.status, attempts(result)) == (0, {"a": 1, "b": 2, "c": 2, "d": 1})
    replayed = project.fleetrun("replay", "--recheck", result.report["archive"], "--json")
    assert (replayed.status, attempts(replayed)) == (0, attempts(result)), replayed
