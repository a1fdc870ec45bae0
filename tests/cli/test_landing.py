"""How accepted changes travel between nodes, and when and whether they reach the user's tree."""

import json
import random
import shutil
import time

import pytest

from changes import Meeting, agent, check, fate, files, patch_of, plan_of, task_plan
from support import FRESH, PATIENCE, Project, eventually, missing, say, shell
from teams import APPROVE
from workspaces import checkout, differences, git, run_and_compare, run_leaving_untouched, tree


@pytest.fixture(autouse=True)
def sources(project):
    for name in "abc":
        project.write(f"{name}/file", "old\n")
    checkout(project)


@pytest.fixture
def meeting(project):
    return Meeting(project)


def writer(folder, *steps, **keys):
    """An agent that may write in one folder, and makes its file say "new"."""
    return agent([f"echo new > {folder}/file", *steps], writes=[f"{folder}/**"], **keys)


def fates(result):
    return {name: fate(result, name) for name in result.nodes if files(result, name)}


# Changes travel along `needs`.


def test_view_holds_the_changes_of_all_ancestors_and_no_others(project, backend, meeting):
    look = "echo $(cat a/file b/file c/file)"
    nodes = {
        "a": writer("a"),
        "b": writer("b", needs=["a"]),
        "c": writer("c"),
        "after-c": agent(meeting.tell("c"), needs=["c"], writes=["d/**"]),
        "gate": agent(meeting.wait_for("c"), needs=["b"], writes=["e/**"]),
        "line": agent(look, needs=["gate"], writes=["f/**"], verify=[check("grep new a/file")]),
        "join": agent(look, needs=["b", "c"], writes=["g/**"]),
    }
    result, changed = run_and_compare(project, plan_of(project, backend, nodes))
    assert (result.output("line"), result.output("join")) == ("new new old", "new new new")
    assert changed == ["a/file", "b/file", "c/file"] and files(result, "b") == {"b/file": "modified"}


def test_change_of_an_allowed_failure_does_not_travel(project, backend):
    nodes = {
        "a": writer("a", verify=[{"run": "false"}], allow_failure=True),
        "task": agent("cat a/file", needs=["a"]),
    }
    assert run_leaving_untouched(project, plan_of(project, backend, nodes)).output() == "old"


def test_failure_holds_back_only_its_own_change(project, backend):
    nodes = {"a": writer("a"), "b": writer("b", verify=[{"run": "false"}]), "c": writer("c", needs=["b"])}
    result, changed = run_and_compare(project, plan_of(project, backend, nodes))
    assert (result.status, changed, fates(result)) == (1, ["a/file"], {"a": "landed", "b": "refused"})


@pytest.mark.parametrize("scopes", [["a/**", "a/file", "**/file"], [None, None, None]], ids=["globs", "all"])
def test_writers_with_one_lock_take_turns(project, backend, meeting, scopes):
    turn = meeting.folder / "turn"
    steps = [f"mkdir {turn}", "echo $FLEETRUN_NODE >> a/file", "sleep 0.1", f"rmdir {turn}"]
    nodes = {
        name: agent(steps, lock="turn", **({"writes": [glob]} if glob else {}))
        for name, glob in zip("xyz", scopes)
    }
    result = project.run(plan_of(project, backend, nodes))
    assert (result.status, fates(result)) == (0, dict.fromkeys("xyz", "landed"))
    assert sorted(project.read("a/file").split()) == ["old", "x", "y", "z"]


def test_failed_writer_gives_up_its_turn_and_blocks_nobody(project, backend):
    nodes = {name: agent(f"echo {name} >> a/file", verify=[check(f"test {name} = y")]) for name in "xyz"}
    result = project.run(plan_of(project, backend, nodes))
    assert result.statuses == {"x": "failed", "y": "passed", "z": "failed"}
    assert project.read("a/file") == "old\ny\n"


def test_disjoint_writers_run_side_by_side(project, backend, meeting):
    steps = [meeting.wait_for(name) for name in "abc"] + ["echo $(cat a/file b/file c/file)"]
    nodes = {name: writer(name, meeting.tell(name), steps) for name in "abc"}
    result, changed = run_and_compare(project, plan_of(project, backend, nodes))
    assert [result.output(name) for name in "abc"] == ["new old old", "old new old", "old old new"]
    assert changed == ["a/file", "b/file", "c/file"]


# Changes land late.


def test_nothing_lands_while_only_views_need_it(project, backend, meeting):
    nodes = {"a": writer("a"), "b": writer("b", meeting.pause, needs=["a"])}
    with meeting.paused(plan_of(project, backend, nodes)):
        assert (project.read("a/file"), project.read("b/file")) == ("old\n", "old\n")
    assert (meeting.result.status, project.read("a/file"), project.read("b/file")) == (0, "new\n", "new\n")


def test_change_lands_just_before_a_plain_command(project, backend, meeting):
    nodes = {
        "a": writer("a"),
        "build": shell(f"cp a/file built; {meeting.pause}", needs=["a"]),
        "task": agent("cat built; echo newer >> a/file", needs=["build"]),
    }
    with meeting.paused(plan_of(project, backend, nodes)):
        assert (project.read("a/file"), project.read("built")) == ("new\n", "new\n")
    assert (meeting.result.output(), project.read("a/file")) == ("new", "new\nnewer\n")


def test_plain_commands_edit_is_not_hidden_by_the_change_before_it(project, backend):
    nodes = {
        "a": writer("a"),
        "format": shell("echo formatted >> a/file", needs=["a"]),
        "task": agent("cat a/file", needs=["format"]),
    }
    result = project.run(plan_of(project, backend, nodes))
    assert (result.status, result.output()) == (0, "new\nformatted")
    assert project.read("a/file") == "new\nformatted\n"


def reviewer(approve, *steps, **keys):
    return agent([*steps, say(json.dumps({"approve": approve}))], role="reviewer", **keys)


@pytest.mark.parametrize("approve", [True, False])
def test_nothing_lands_before_the_reviewer_approves(project, backend, meeting, approve):
    nodes = {
        "a": writer("a"),
        "build": shell("cp a/file built", needs=["a"]),
        "review": reviewer(approve, "cmp a/file built", "grep -q new built", meeting.pause, needs=["build"]),
    }
    with meeting.paused(plan_of(project, backend, nodes)):
        assert project.read("a/file") == "old\n" and not project.has("built")
    result = meeting.result
    if approve:
        assert (result.status, fates(result)) == (0, {"a": "landed", "build": "landed"})
        assert (project.read("a/file"), project.read("built")) == ("new\n", "new\n")
    else:
        assert (result.status, fates(result)) == (1, {"a": "withheld", "build": "withheld"})
        assert project.read("a/file") == "old\n" and not project.has("built")
        assert result.statuses["review"] == "failed" and "+new" in patch_of(result, "a")


def test_command_beside_a_review_lands_nothing(project, backend):
    nodes = {
        "a": writer("a"),
        "task": shell("cat a/file", needs=["a"]),
        "review": reviewer(False, needs=["a"]),
    }
    result = run_leaving_untouched(project, plan_of(project, backend, nodes))
    assert (result.status, fates(result)) == (1, {"a": "withheld"})


NO_APPROVAL = {
    "rejects": reviewer(False, needs=["a"]),
    "gives no verdict": agent(say("Looks fine."), role="reviewer", needs=["a"]),
    "crashes": reviewer(True, "exit 1", needs=["a"]),
    "never runs": reviewer(True, needs=["a", "broken"]),
    "edits": reviewer(True, "echo mine > a/file", needs=["a"]),
}


@pytest.mark.parametrize("second", NO_APPROVAL.values(), ids=NO_APPROVAL)
def test_every_reviewer_must_approve(project, backend, second):
    nodes = {
        "a": writer("a"),
        "b": writer("b"),
        "broken": {"run": "false"},
        "first": reviewer(True, needs=["a", "b"]),
        "second": second,
    }
    result, changed = run_and_compare(project, plan_of(project, backend, nodes))
    assert (changed, fate(result, "b")) == (["b/file"], "landed")
    assert fate(result, "a") in ("withheld", "pending") and result.statuses["second"] != "passed"


def test_work_built_on_a_rejected_change_stays_out(project, backend):
    nodes = {
        "a": writer("a"),
        "b": agent("cp a/file b/file", writes=["b/**"], needs=["a"]),
        "review": reviewer(False, needs=["a"]),
    }
    assert run_leaving_untouched(project, plan_of(project, backend, nodes)).status == 1


def test_land_patch_gives_the_approved_changes_and_touches_nothing(project, backend):
    nodes = {
        "a": writer("a"),
        "build": shell("cp a/file built", needs=["a"]),
        "b": writer("b"),
        "review": reviewer(False, needs=["b"]),
        "c": writer("c", verify=[{"run": "false"}]),
    }
    plan = plan_of(project, backend, nodes, land="patch")
    result = run_leaving_untouched(project, plan, "--patch", "../run.patch")
    assert fates(result) == {"a": "patch", "build": "patch", "b": "withheld", "c": "refused"}
    before = tree(project.root)
    git(project, "apply", "../run.patch")
    assert differences(before, tree(project.root)) == ["a/file", "built"]
    assert (project.read("a/file"), project.read("built")) == ("new\n", "new\n")


# What lands was checked together.

CLASHES = {"run": check("grep -x old b/file"), "file": {"file": "b/file", "matches": "old"}}


@pytest.mark.parametrize("clash", CLASHES.values(), ids=CLASHES)
def test_change_that_breaks_the_check_of_another_is_withheld(project, backend, clash):
    nodes = {"a": writer("a", verify=[clash]), "b": writer("b", verify=[check("grep new b/file")])}
    result, changed = run_and_compare(project, plan_of(project, backend, nodes))
    assert (result.status, result.error("b"), result.statuses["a"]) == (1, "CONFLICT", "passed")
    assert (changed, fates(result)) == (["a/file"], {"a": "landed", "b": "withheld"})
    assert "+new" in patch_of(result, "b")


def test_patch_leaves_out_a_conflict(project, backend):
    nodes = {"a": writer("a", verify=[CLASHES["run"]]), "b": writer("b")}
    plan = plan_of(project, backend, nodes, land="patch")
    result = run_leaving_untouched(project, plan, "--patch", "../run.patch")
    assert result.error("b") == "CONFLICT"
    assert git(project, "apply", "--numstat", "../run.patch") == "1\t1\ta/file\n"


def test_conflict_stops_the_command_that_needs_both(project, backend):
    nodes = {
        "a": writer("a", verify=[CLASHES["run"]]),
        "b": writer("b"),
        "ship": {"run": "touch shipped", "needs": ["a", "b"]},
    }
    result = project.run(plan_of(project, backend, nodes))
    assert result.error("b") == "CONFLICT" and result.statuses["ship"] != "passed"
    assert project.read("b/file") == "old\n" and not project.has("shipped")


def test_recheck_false_lands_both(project, backend):
    nodes = {"a": writer("a", verify=[CLASHES["run"]]), "b": writer("b")}
    result, changed = run_and_compare(project, plan_of(project, backend, nodes, recheck=False))
    assert (result.status, changed) == (0, ["a/file", "b/file"])


@pytest.mark.parametrize("needs, seen", [([], ["new old", "new new"]), (["b"], ["new new"])])
def test_checks_run_again_only_where_changes_never_met(project, backend, meeting, needs, seen):
    log = meeting.folder / "seen"
    verify = [check(f"echo $(cat a/file b/file) >> {log}")]
    nodes = {"a": writer("a", verify=verify, needs=needs, baseline="none"), "b": writer("b")}
    assert project.run(plan_of(project, backend, nodes)).status == 0
    assert log.read_text().splitlines() == seen


def test_a_change_may_not_break_the_check_of_an_agent_that_made_no_edit(project, backend):
    nodes = {"a": agent("true", writes=["a"], verify=[CLASHES["run"]]), "b": writer("b")}
    result, changed = run_and_compare(project, plan_of(project, backend, nodes))
    assert (result.statuses["a"], result.error("b"), changed) == ("passed", "CONFLICT", [])


def test_a_waiting_change_is_checked_again_after_a_plain_command_writes_its_outputs(project, backend):
    nodes = {
        "a": writer("a", verify=[CLASHES["run"]]),
        "b": shell("echo new > b/file", outputs="b/file"),
    }
    project.write("plan.yaml", plan_of(project, backend, nodes))
    result = project.fleetrun("plan.yaml", "--json", "-j1")
    assert (result.status, result.error("a"), project.read("a/file")) == (1, "CONFLICT", "old\n")


@pytest.mark.parametrize("edit", ["true", "echo new > a/file"], ids=["no edit", "an edit"])
@pytest.mark.parametrize("is_plain", [False, True], ids=["agent", "plain command"])
@pytest.mark.parametrize("breaks", [False, True], ids=["harmless", "harmful"])
def test_who_may_break_the_check_of_a_need(project, backend, edit, is_plain, breaks):
    verify = [{**CLASHES["run"], "lasting": is_plain}, check("! grep harm c/file")]
    nodes = {
        "a": agent(edit, writes=["a"], verify=verify),
        "b": shell("echo new > b/file", needs=["a"]) if is_plain else writer("b", needs=["a"]),
        "c": agent(f"echo {'harm' if breaks else 'new'} > c/file", writes=["c"]),
    }
    result = project.run(plan_of(project, backend, nodes))
    assert result.status == breaks and ("grep harm" in result.stderr) == breaks
    assert breaks or [project.read(f"{name}/file") for name in "bc"] == ["new\n"] * 2


def test_a_check_that_a_dependent_left_passing_still_guards(project, backend):
    nodes = {
        "a": writer("a", verify=[check("grep old b/file c/file")]),
        "b": writer("b", needs=["a"]),
        "c": writer("c"),
    }
    result = project.run(plan_of(project, backend, nodes))
    assert result.status == 1 and "old\n" in (project.read("b/file"), project.read("c/file"))


def test_a_node_that_made_no_edit_is_not_checked_without_the_change_that_it_needed(project, backend):
    nodes = {
        "a": writer("a"),
        "test": shell("true", needs=["a"], verify=[check("grep new a/file")]),
        "review": agent("exit 1", needs=["test"], role="reviewer"),
        "c": writer("c"),
    }
    result = project.run(plan_of(project, backend, nodes))
    assert (result.statuses["test"], fates(result)) == ("passed", {"a": "withheld", "c": "landed"})


def test_a_change_that_lands_during_a_review_is_news_to_the_reviewed(project, backend, meeting):
    review = {"review": {"agent": "critic", "criteria": "It is tidy."}}
    nodes = {
        "a": writer("a", verify=[check("grep old b/file"), review]),
        "b": writer("b", meeting.wait_for("reviewing")),
        "user": shell(meeting.tell("landed"), needs=["b"]),
    }
    plan = plan_of(project, backend, nodes)
    steps = [meeting.tell("reviewing"), meeting.wait_for("landed"), APPROVE]
    plan["fleet"]["agents"]["critic"] = project.stand_in(steps)
    result = project.run(plan)
    assert (result.status, result.error("a"), project.read("a/file")) == (1, "CONFLICT", "old\n")


# The user works on meanwhile.

WORK = "echo new > a/file; rm -f b/file; echo new > c/added"
MEANWHILE = {
    "edits an edited file": ("a/file", "own\n"),
    "deletes an edited file": ("a/file", None),
    "edits a deleted file": ("b/file", "own\n"),
    "adds an added file": ("c/added", "own\n"),
}


@pytest.mark.parametrize("moment", ["before the edit", "after the edit", "during the checks"])
@pytest.mark.parametrize("path, content", MEANWHILE.values(), ids=MEANWHILE)
def test_users_version_stays_and_nothing_lands(project, backend, meeting, moment, path, content):
    steps = {"before the edit": [meeting.pause, WORK], "after the edit": [WORK, meeting.pause]}
    verify = [check("true" if moment in steps else meeting.pause)]
    with meeting.paused(task_plan(project, backend, steps.get(moment, WORK), "true", verify=verify)):
        if content:
            project.write(path, content)
        else:
            (project.root / path).unlink()
        users = tree(project.root)
    result = meeting.result
    assert differences(users, tree(project.root)) == []
    assert (result.status, result.error(), result.node["attempts"]) == (1, "CONFLICT", 2)
    assert path in result.node["error"]["message"] and not missing(patch_of(result), "+new", "c/added")


def test_users_other_edits_are_no_conflict_and_are_kept(project, backend, meeting):
    plan = plan_of(project, backend, {"task": writer("a", meeting.pause)})
    with meeting.paused(plan):
        project.write("b/file", "own\n")
        project.write("a/draft", "own\n")
        (project.root / "c/file").unlink()
        users = tree(project.root)
    assert (meeting.result.status, files(meeting.result)) == (0, {"a/file": "modified"})
    assert differences(users, tree(project.root)) == ["a/file"]


def test_users_new_file_outlives_the_removal_of_its_folder(project, backend, meeting):
    with meeting.paused(task_plan(project, backend, ["rm -r a", meeting.pause])):
        project.write("a/draft", "own\n")
    assert project.read("a/draft") == "own\n"
    assert (meeting.result.error(), project.has("a/file")) in [(None, False), ("CONFLICT", True)]


# Symlinks that lead out of the project.


@pytest.fixture
def elsewhere(project):
    """A folder beside the project that looks like those in it, and must not change."""
    folder = project.write("../elsewhere/file", "old\n").parent
    before = tree(folder)
    yield folder
    assert tree(folder) == before


def test_landing_replaces_a_symlink_and_does_not_follow_it(project, backend, elsewhere):
    (project.root / "to-folder").symlink_to(elsewhere)
    (project.root / "to-file").symlink_to(elsewhere / "file")
    script = "rm to-folder to-file; mkdir to-folder; echo new | tee to-file to-folder/file to-folder/added"
    assert project.run(task_plan(project, backend, script)).status == 0
    landed = tree(project.root)
    assert [landed[path][1] for path in ("to-file", "to-folder/file", "to-folder/added")] == [b"new\n"] * 3


def test_new_symlink_that_leads_out_is_refused_unless_it_is_an_output(project, backend, elsewhere):
    result = run_leaving_untouched(project, task_plan(project, backend, "ln -s ../../elsewhere a/out"))
    assert (result.error(), fate(result)) == ("ROLE_CONTRACT_VIOLATION", "refused")
    assert not missing(json.dumps(result.node["error"]), "a/out", "outputs")


def test_folder_that_becomes_a_symlink_deletes_nothing_behind_it(project, backend, elsewhere):
    plan = task_plan(project, backend, f"rm -r a; ln -s {elsewhere} a", outputs=["a"])
    assert project.run(plan).status == 0
    assert (project.root / "a").readlink() == elsewhere


def test_symlink_of_one_change_does_not_carry_the_next(project, backend, elsewhere):
    nodes = {
        "link": agent(f"ln -s {elsewhere} out", outputs=["out"]),
        "task": agent("rm out; mkdir out; echo new > out/file", needs=["link"]),
    }
    assert project.run(plan_of(project, backend, nodes)).status == 0
    assert tree(project.root)["out/file"][1] == b"new\n"


# The user has deleted a/file too, so a change that does only that is no conflict.
BEHIND_A_SYMLINK = {"echo new > a/file": "CONFLICT", "echo new > a/added": "CONFLICT", "rm a/file": None}


@pytest.mark.parametrize("script, error", BEHIND_A_SYMLINK.items())
def test_landing_does_not_follow_the_users_new_symlink(project, backend, meeting, elsewhere, script, error):
    with meeting.paused(task_plan(project, backend, script, verify=[check(meeting.pause)])):
        shutil.rmtree(project.root / "a")
        (project.root / "a").symlink_to(elsewhere)
    assert meeting.result.error() == error and (project.root / "a").is_symlink()


# fleetrun is killed while it lands.

FOLDERS, FILES_EACH, KILLS = 6, 20, 3


class LargeChange:
    """A project whose agent edits, adds and deletes many files, in a way that no second attempt repeats."""

    def __init__(self, folder, backend):
        folder.mkdir()
        self.project = project = Project(folder)
        self.stamps = Meeting(project).folder / "stamps"
        places = [f"d{i}/{j}" for i in range(FOLDERS) for j in range(FILES_EACH)]
        self.paths = [f"{place}.{end}" for place in places for end in ("edit", "add", "drop")]
        for place in places:
            project.write(f"{place}.edit", b"old\n")
            project.write(f"{place}.drop", b"old\n")
        steps = [
            f"{FRESH} >> {self.stamps}",
            'for file in d*/*.edit; do echo $file > $file; echo new > "${file%.edit}.add"; done',
            "rm d*/*.drop",
        ]
        project.write("plan.yaml", task_plan(project, backend, steps))
        self.before = tree(project.root)
        self.after = {path: entry for path, entry in self.before.items() if not path.endswith(".drop")}
        for place in places:
            mode = self.before[f"{place}.edit"][0]
            self.after[f"{place}.edit"] = (mode, f"{place}.edit\n".encode())
            self.after[f"{place}.add"] = (mode, b"new\n")

    def identity(self, path):
        try:
            status = (self.project.root / path).lstat()
        except FileNotFoundError:
            return None
        return status.st_ino, status.st_mtime_ns

    def kill_at(self, path, command):
        """Kills fleetrun as soon as it touches a path. Returns whether the landing was then under way."""
        untouched, deadline = self.identity(path), time.monotonic() + PATIENCE
        with self.project.start(command, "--json") as process:
            while self.identity(path) == untouched and process.poll() is None and time.monotonic() < deadline:
                time.sleep(0.0001)
            process.kill()
        assert eventually(lambda: not self.project.processes())
        return tree(self.project.root) not in (self.before, self.after)

    def yet_to_land(self):
        now = tree(self.project.root)
        return [path for path in self.paths if now.get(path) != self.after.get(path)]


@pytest.mark.parametrize("seed", range(2))
def test_resume_after_a_kill_lands_the_whole_change(tmp_path, backend, seed):
    chance, mid_landing = random.Random(seed), 0
    for kill in range(10 * KILLS):
        change = LargeChange(tmp_path / f"kill-{kill}", backend)
        # A folder is touched by the first thing done in it, even if that is to make a temporary file.
        path = chance.choice(change.paths) if kill % 2 else f"d{chance.randrange(FOLDERS)}"
        print(f"kill {kill}, at {path}")
        mid_landing += change.kill_at(path, "plan.yaml")
        if chance.random() < 0.5 and (rest := change.yet_to_land()):
            change.kill_at(chance.choice(rest), "resume")

        result = change.project.fleetrun("resume", "--json")
        assert differences(tree(change.project.root), change.after) == []
        assert (result.status, fate(result), sorted(files(result))) == (0, "landed", sorted(change.paths))
        assert len(change.stamps.read_text().split()) == 1
        if mid_landing == KILLS:
            break
    assert mid_landing == KILLS


def test_users_edit_between_a_kill_and_the_resume_stays(tmp_path, backend):
    for kill in range(10 * KILLS):
        change = LargeChange(tmp_path / f"kill-{kill}", backend)
        change.kill_at(f"d{kill % FOLDERS}/0.edit", "plan.yaml")
        rest = [path for path in change.yet_to_land() if path.endswith(".edit")]
        if 0 < len(rest) < FOLDERS * FILES_EACH:
            break
    else:
        pytest.fail("no kill came in the middle of a landing")
    change.project.write(rest[-1], "own\n")
    result = change.project.fleetrun("resume", "--json")
    assert change.project.read(rest[-1]) == "own\n"
    assert (result.status, result.error()) == (1, "CONFLICT")
    assert differences(tree(change.project.root), change.before) == [rest[-1]]


def test_a_source_is_newer_than_what_an_earlier_change_built_from_it(project, backend):
    project.write(".gitignore", "*.o\n")
    project.write("Makefile", b"z.o: a/file\n\tcp a/file z.o\n")
    nodes = {
        "build": {"run": "make", "workspace": backend},
        "task": agent("echo new > a/file", needs=["build"], verify=[check("make; grep -x new z.o")]),
    }
    assert project.run(plan_of(project, backend, nodes)).status == 0
    assert (project.root / "a/file").stat().st_mtime_ns > (project.root / "z.o").stat().st_mtime_ns


def test_a_change_that_waited_through_a_resume_is_checked_on_the_tree_as_it_is(project):
    nodes = {
        "task": agent("echo new > a/file", verify=[check("grep -x old b/file")]),
        "review": agent(["test -e ok", APPROVE], role="reviewer", needs=["task"]),
    }
    assert project.run(plan_of(project, "auto", nodes)).statuses["task"] == "passed"
    project.write("ok", "")
    project.write("b/file", "mine\n")
    result = project.fleetrun("resume", "--json")
    assert (result.error(), project.read("a/file")) == ("CONFLICT", "old\n")
