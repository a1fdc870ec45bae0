"""What agents and repositories ordinarily do with git is neither refused nor lost."""

import os
import shutil
import subprocess

import pytest

from changes import Meeting, agent, check, files, patch_of, plan_of, task_plan
from support import FLEETRUN, missing
from workspaces import checkout, git, linked_worktree, run_and_compare, run_leaving_untouched, with_submodule

VIOLATION = "ROLE_CONTRACT_VIOLATION"


def run_task(project, backend, *attempts, **keys):
    return project.run(task_plan(project, backend, *attempts, **keys))


# Ignore rules.


@pytest.fixture
def ignoring(project):
    project.write(".gitignore", "lib/\nnode_modules/\nbuild/\n*.log\n")
    project.write("src/util.ts", "util\n")
    checkout(project)


ADDED = {
    "moved by git": "git mv src/util.ts src/lib/util.ts",
    "moved": "mv src/util.ts src/lib/util.ts",
    "added by force": "echo util > src/lib/util.ts; git add -f src/lib",
    "committed": "echo util > src/lib/util.ts; git add -f src/lib; git commit -qm Add",
    "no longer ignored": "echo util > src/lib/util.ts; sed -i 's|^lib/|/lib/|' .gitignore",
    "excepted": "echo util > src/lib/util.ts; echo '!lib/' > src/.gitignore",
}


@pytest.mark.parametrize("script", ADDED.values(), ids=ADDED)
def test_source_that_a_rule_happens_to_match_lands(project, backend, ignoring, script):
    result = run_task(project, backend, ["mkdir src/lib", script], verify=[{"file": "src/lib/util.ts"}])
    assert (result.status, project.read("src/lib/util.ts")) == (0, "util\n")
    assert "src/lib/util.ts" in patch_of(result)


@pytest.mark.parametrize("lands_between", [False, True])
def test_such_a_file_counts_for_a_repair_and_for_the_next_agent(project, backend, ignoring, lands_between):
    first = "mkdir src/lib; echo 1 > src/lib/a; git add -f src/lib"
    nodes = {
        "first": agent(first, "echo 2 >> src/lib/a", verify=[check("grep 2 src/lib/a")], repair=2),
        "between": {"run": "true", "needs": ["first"]} if lands_between else agent("true", needs=["first"]),
        "task": agent("echo 3 >> src/lib/a", needs=["between"]),
    }
    result = project.run(plan_of(project, backend, nodes))
    assert (result.status, project.read("src/lib/a")) == (0, "1\n2\n3\n") and "git add -f" in result.stderr


def test_adding_an_ignored_file_is_no_way_around_writes(project, backend, ignoring):
    plan = task_plan(project, backend, "mkdir lib; touch lib/a; git add -f lib", writes=["src"])
    assert run_leaving_untouched(project, plan).error() == VIOLATION


def test_dropped_files_are_named_and_the_few_are_kept(project, backend, ignoring):
    steps = [
        "mkdir -p src/lib build node_modules/a; echo work > src/lib/new.ts; echo $API_KEY > run.log",
        "cd build; seq 1500 | xargs touch; echo x > ../node_modules/a/index.js",
    ]
    plan = task_plan(project, backend, steps, secrets=["API_KEY"])
    result = project.run(plan, env={"API_KEY": "made-up-key"})
    changes = result.node["changes"]
    assert sorted(changes["dropped"]) == ["build/", "node_modules/", "run.log", "src/lib/new.ts"]
    assert not missing(result.stderr, *changes["dropped"], changes["dropped_in"])
    kept = project.root / changes["dropped_in"]
    assert ((kept / "src/lib/new.ts").read_text(), (kept / "run.log").read_text()) == ("work\n", "***\n")
    assert not (kept / "node_modules").exists() and len(list(kept.rglob("*"))) < 1010


# A guard that cannot tell refuses.

DAMAGE = {
    "cut index": lambda folder: os.truncate(folder / "index", 20),
    "empty index": lambda folder: os.truncate(folder / "index", 0),
    "no index": lambda folder: (folder / "index").unlink(),
    "no HEAD": lambda folder: (folder / "HEAD").unlink(),
    "bad settings": lambda folder: (folder / "config").write_text("[core"),
    "no objects": lambda folder: [shutil.rmtree(each) for each in (folder / "objects").glob("??")],
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_repository_lets_no_deletion_land(project, backend, damage):
    project.write("tracked", "tracked\n")
    checkout(project)
    project.write("notes", "mine\n")
    damage(project.root / ".git")
    result = run_task(project, backend, "rm notes")
    assert result.status != 0 and project.read("notes") == "mine\n"


@pytest.mark.parametrize("script, status", [("touch made", 0), ("rm inner/notes", 3)])
def test_a_damaged_repository_inside_the_project_matters_only_to_edits_in_it(project, script, status):
    checkout(project)
    project.write("inner/tracked", "tracked\n")
    checkout(project, cwd="inner")
    project.write("inner/notes", "mine\n")
    os.truncate(project.root / "inner/.git/index", 20)
    assert (run_task(project, "auto", script).status, project.has("inner/notes")) == (status, True)


def test_a_folder_that_cannot_be_listed_is_not_taken_for_empty(anyones_project, backend):
    project = anyones_project
    result = run_task(project, backend, "mkdir made; echo work > made/file; chmod 0 made")
    assert project.read("made/file") == "work\n" if result.status == 0 else "made" in result.stderr


# Uncommitted work.


@pytest.fixture
def mistaken(project):
    """The user's one uncommitted line is wrong."""
    project.write("code", "one\ntwo\n")
    project.write("other", "other\n")
    checkout(project)
    project.write("code", "one\nwrong\n")


CORRECTIONS = {
    "status": "sed -i s/wrong/right/ code; git status",
    "commit": "printf 'one\\nright\\n' > code; git commit -qam Mend",
    "back to what was committed": "sed -i s/wrong/two/ code; git status",
    "another file restored": "echo x > other; git checkout other; sed -i s/wrong/right/ code",
    "after a look without it": "git stash -q; git stash pop -q; sed -i s/wrong/right/ code",
}


@pytest.mark.parametrize("script", CORRECTIONS.values(), ids=CORRECTIONS)
def test_an_agent_may_correct_uncommitted_work(project, backend, mistaken, script):
    result = run_task(project, backend, script)
    assert result.status == 0 and "wrong" not in project.read("code"), result.node


DISCARDS = {
    "checkout and commit": "git checkout code; echo right >> code; git commit -qam Mend",
    "reset": "git reset -q --hard; sed -i s/two/right/ code",
    "stash and drop": "git stash -q; git stash drop -q",
    "restore": "git restore --source=HEAD --staged --worktree code",
    "remove": "git rm -qf code",
    "remove without git": "rm code",
    "reverse": "git diff HEAD | git apply -R",
}


@pytest.mark.parametrize("staged", [False, True])
@pytest.mark.parametrize("script", DISCARDS.values(), ids=DISCARDS)
def test_an_agent_may_not_have_git_throw_it_away(project, backend, mistaken, script, staged):
    if staged:
        git(project, "add", "code")
        script = script.replace("checkout code", "checkout HEAD code")
    result = run_leaving_untouched(project, task_plan(project, backend, script))
    assert result.error() == VIOLATION and "uncommitted" in result.node["error"]["message"]


@pytest.mark.parametrize("script", ["echo ours > code", "git checkout --theirs code", "echo both > code"])
def test_an_agent_may_resolve_a_conflict(project, backend, script):
    project.write("code", "base\n")
    checkout(project)
    for branch in ("theirs", "ours"):
        git(project, "switch", "-qc", branch, "main")
        project.write("code", f"{branch}\n")
        git(project, "commit", "-qam", branch)
    subprocess.run(["git", "merge", "theirs"], cwd=project.root, env=project.env, capture_output=True)
    assert "<<<<<<<" in project.read("code")
    result = run_task(project, backend, [script, "git add code"])
    assert result.status == 0 and "<<<<<<<" not in project.read("code"), result.node


def test_a_later_agent_may_not_throw_it_away_either(project, backend, mistaken):
    nodes = {"first": agent("echo more >> code"), "task": agent("git reset -q --hard", needs=["first"])}
    assert project.run(plan_of(project, backend, nodes)).error() == VIOLATION
    assert project.read("code") == "one\nwrong\nmore\n"


def test_a_brace_in_common_does_not_hide_a_discard(project, backend, mistaken):
    project.write("code", "one\ntwo\nif (mine) {\nmine();\n}\n")
    plan = task_plan(project, backend, "git checkout code; printf 'if (a) {\\n}\\n' >> code")
    assert run_leaving_untouched(project, plan).error() == VIOLATION


def test_a_file_that_git_was_told_to_skip_or_ignore_is_the_users_own(project, backend, mistaken):
    git(project, "update-index", "--skip-worktree", "code")
    project.write(".git/info/exclude", ".env\n")
    project.write(".env", "KEY=mine\n")
    for script in (
        "git update-index --no-skip-worktree code; git checkout code",
        "echo > .env; git add -f .env",
    ):
        assert run_leaving_untouched(project, task_plan(project, backend, script)).error() == VIOLATION


def test_an_untracked_file_may_be_renamed_and_extended(project, backend, mistaken):
    project.write("draft", "a\nb\n")
    assert run_task(project, backend, "mv draft final; echo c >> final").status == 0
    assert (project.has("draft"), project.read("final")) == (False, "a\nb\nc\n")


def test_an_agent_may_delete_what_an_earlier_one_landed(project, backend, mistaken):
    nodes = {
        "first": agent("echo new > made; echo more >> other"),
        "between": {"run": "true", "needs": ["first"]},
        "task": agent("rm made other", needs=["between"]),
    }
    assert project.run(plan_of(project, backend, nodes)).status == 0 and not project.has("made")


@pytest.mark.parametrize("lands_between", [False, True])
@pytest.mark.parametrize(
    "script, error",
    [
        ("echo junk >> other; git checkout -q other; echo mine >> other", VIOLATION),
        ("git reset -q --hard", VIOLATION),
        ("git show HEAD:other > other", None),
        ("git stash -q; git stash pop -q", None),
    ],
)
def test_git_may_not_wipe_an_earlier_agents_work(project, backend, lands_between, script, error):
    project.write("other", "old\n")
    nodes = {
        "first": agent("echo more >> other"),
        "between": {"run": "true", "needs": ["first"] if lands_between else []},
        "task": agent([script, "touch made"], needs=["first", "between"]),
    }
    plan = plan_of(project, backend, nodes)
    checkout(project)
    result = project.run(plan)
    assert (result.error(), project.read("other")) == (error, "old\n" if "show" in script else "old\nmore\n")


@pytest.mark.parametrize(
    "script, is_left",
    [
        ("git stash -q", True),
        ("git stash -q; git stash pop -q", False),
        ("git checkout -qb side; git commit -qam Side; git checkout -q -", True),
        ("git checkout -qb side; git commit -qam Side", False),
    ],
)
def test_work_that_an_agent_leaves_in_git_is_kept_as_a_patch(project, backend, script, is_left):
    project.write("code", "old\n")
    checkout(project)
    project.write("code", "the user's own\n")
    git(project, "stash", "-q")
    result = run_task(project, backend, ["echo precious >> code", script])
    kept = "".join(
        path.read_text() for path in project.root.glob(".fleetrun/runs/*/dropped/*/left-in-git.patch")
    )
    assert ("+precious" in kept, "left-in-git.patch" in result.stderr, "user's own" in kept) == (
        is_left,
        is_left,
        False,
    )
    assert ("precious" in project.read("code")) != is_left


def test_git_can_clean_a_workspace(anyones_project, backend):
    project = anyones_project
    project.write("plan.yaml", task_plan(project, backend, "touch junk; git clean -qfdx; touch made"))
    checkout(project)
    assert files(project.fleetrun("plan.yaml", "--json")) == {"made": "added"}


REPLACEMENTS = {
    "cleaned": "git clean -fq notes; echo other > notes",
    "removed": "rm notes; echo other > notes",
    "stashed": "git stash -uq; echo other > notes; git stash pop -q || true",
    "stash dropped": "git stash -uq; git stash drop -q; echo other > notes",
    "moved over": "git mv -f other notes",
    "moved over and extended": "mv other notes; echo more >> notes",
    "moved over a tracked file": "git mv -f other code",
    "no longer ignored": "echo > .gitignore; echo A=1 > .env",
}
REWRITES = {
    "in place": "echo other > notes",
    "by a rename": "sed -i s/mine/other/ notes; git status",
    "with a backup": "mv notes notes~; echo other > notes; rm notes~",
    "after a look without it": "git stash -uq; git stash pop -q; echo other > notes",
}


@pytest.fixture
def untracked(project, mistaken):
    project.write(".gitignore", ".env\n")
    git(project, "add", ".gitignore")
    git(project, "commit", "-qm", "Ignore the settings")
    git(project, "stash", "-q")
    git(project, "stash", "apply", "-q")
    project.write(".git/info/exclude", "plan.yaml\n")
    project.write(".env", "KEY=mine\n")
    project.write("notes", "mine\n")


def assert_refused_as_uncommitted(project, backend, script):
    result = run_leaving_untouched(project, task_plan(project, backend, script))
    assert result.error() == VIOLATION and "never committed" in result.node["error"]["message"]


def copies(project, result, name="task"):
    """The content of each file that the run kept for the user."""
    folder = result.nodes[name]["changes"].get("dropped_in")
    paths = (project.root / folder).rglob("*") if folder else []
    return {path.name: path.read_text() for path in paths if path.is_file()}


@pytest.mark.parametrize("script", REPLACEMENTS.values(), ids=REPLACEMENTS)
def test_nothing_may_take_the_name_of_the_users_file(project, backend, untracked, script):
    assert_refused_as_uncommitted(project, backend, script)


def test_a_new_file_with_nothing_in_it_may_be_deleted(project, backend, untracked):
    project.write("staged.empty", "")
    git(project, "add", "staged.empty")
    project.write("untracked.empty", "")
    assert run_task(project, backend, "rm *.empty").status == 0
    assert not project.has("staged.empty") and not project.has("untracked.empty")


@pytest.mark.parametrize("script", REWRITES.values(), ids=REWRITES)
def test_an_untracked_file_may_be_rewritten_and_a_copy_is_kept(project, backend, untracked, script):
    result = run_task(project, backend, script)
    assert (result.status, project.read("notes")) == (0, "other\n")
    assert copies(project, result) == {"notes": "mine\n"}
    assert f"your version is {result.node['changes']['dropped_in']}/notes" in result.stderr


@pytest.mark.parametrize(
    "script, kept",
    [
        ("git show HEAD:code > code; echo more >> code", {"code": "one\nwrong\n"}),
        ("mkdir lib; git mv code lib; sed -i s/wrong/right/ lib/code", {"code": "one\nwrong\n"}),
        ("sed -i s/one/first/ code; echo new > other", {}),
        ("git mv code moved", {}),
    ],
)
def test_a_copy_is_kept_when_most_uncommitted_lines_go(project, backend, mistaken, script, kept):
    result = run_task(project, backend, script)
    assert (result.status, copies(project, result)) == (0, kept)


def test_a_rename_does_not_hide_a_discard(project, backend, mistaken):
    assert_refused_as_uncommitted(project, backend, "git checkout code; git mv code moved; echo a >> moved")


@pytest.mark.parametrize(
    "script", ["git clean -ffdq tool", "rm tool/x", "rm -rf tool; git init -q tool; echo other > tool/x"]
)
def test_the_files_of_an_untracked_repository_are_untracked(project, backend, mistaken, script):
    project.write("tool/x", "mine\n")
    checkout(project, cwd="tool")
    assert_refused_as_uncommitted(project, backend, script)


@pytest.mark.parametrize("work", ["git mv code moved", "git rm -q code", "rm code", "chmod +x code"])
def test_a_stash_that_is_left_behind_undoes_nothing(project, backend, mistaken, work):
    subprocess.run(f"git checkout -q code; {work}", shell=True, cwd=project.root, env=project.env, check=True)
    assert_refused_as_uncommitted(project, backend, "git stash -q; echo more >> other")
    result = run_task(project, backend, "git stash -q; git stash pop -q; echo more >> other")
    assert (result.status, files(result)) == (0, {"other": "modified"})


def test_git_may_restore_what_the_user_staged(project, backend, mistaken):
    git(project, "add", "code")
    script = "echo junk >> code; git checkout -q code; sed -i s/wrong/right/ code"
    assert (run_task(project, backend, script).status, project.read("code")) == (0, "one\nright\n")
    assert_refused_as_uncommitted(project, backend, "git checkout -q code; echo more >> code")


@pytest.mark.parametrize("path, error", [("other", None), ("code", VIOLATION)])
def test_lines_that_the_run_landed_are_not_the_users(project, backend, mistaken, path, error):
    nodes = {
        "first": agent(f"seq 5 >> {path}"),
        "between": {"run": "true", "needs": ["first"]},
        "task": agent(f"rm {path}", needs=["between"]),
    }
    result = project.run(plan_of(project, backend, nodes))
    assert result.error() == error and (error or not copies(project, result))


SPARSE_WORK = {
    "edited": ("git sparse-checkout add b; echo new >> b/file", "M"),
    "written": ("mkdir b; echo new > b/file", "M"),
    "left out again": (
        "git sparse-checkout add b; echo new >> b/file; git commit -qam Edit; git sparse-checkout set a",
        "M",
    ),
    "removed by git": ("git rm -q --sparse b/file; git commit -qm Remove", "D"),
    "removed": ("git sparse-checkout add b; rm b/file", "D"),
}


@pytest.mark.parametrize("script, status", SPARSE_WORK.values(), ids=SPARSE_WORK)
def test_a_file_outside_a_sparse_checkout_can_be_changed(project, backend, script, status):
    for path in ("a/file", "b/file", "b/other"):
        project.write(path, "old\n")
    checkout(project)
    git(project, "clone", "-q", ".", "../clone")
    git(project, "sparse-checkout", "set", "a")
    plan = task_plan(project, backend, script, verify=[check("true")])
    assert project.run(plan, "--patch", "../run.patch").status == 0
    git(project, "apply", "../run.patch", cwd="../clone")
    for folder in (".", "../clone"):
        assert git(project, "status", "--porcelain", "-uno", cwd=folder) == f" {status} b/file\n"
    assert not project.has("b/other")


def test_a_change_to_a_sparse_checkout_is_no_edit(project, backend):
    for folder in "abc":
        project.write(f"{folder}/file", "old\n")
    checkout(project)
    git(project, "sparse-checkout", "set", "a", "b")
    result = run_task(project, backend, "git sparse-checkout set b c; cp c/file b/copy")
    assert (result.status, files(result)) == (0, {"b/copy": "added"})


# Files that git converts.

CONVERTED = {
    "crlf": ("text eol=crlf", b"one\r\ntwo\r\n", b"one\r\nnew\r\n"),
    "filter": ("filter=turn", b"one\ntwo\n", b"one\nnew\n"),
    "encoding": (
        "working-tree-encoding=UTF-16LE",
        "one\ntwo\n".encode("utf-16-le"),
        "né\n".encode("utf-16-le"),
    ),
    "lfs": ("filter=lfs diff=lfs merge=lfs -text", b"\0old", b"\0new"),
}


@pytest.fixture(params=CONVERTED)
def converted(request, project):
    """Commits two files that git stores in another form. Returns a new content for such a file."""
    attributes, old, new = CONVERTED[request.param]
    checkout(project)
    if request.param == "lfs" and not shutil.which("git-lfs"):
        pytest.skip("git-lfs is not installed")
    if request.param == "lfs":
        git(project, "lfs", "install", "--local", "--skip-repo")
    for direction in ("clean", "smudge"):
        git(project, "config", f"filter.turn.{direction}", "tr a-z n-za-m")
    project.write(".gitattributes", f"*.dat {attributes}\n")
    for name in ("edited.dat", "removed.dat"):
        project.write(name, old + old * (name == "removed.dat"))
    project.write("new", new)
    git(project, "add", "-A")
    git(project, "commit", "-qm", "Add the files")
    return new


CONVERTED_WORK = "cp new edited.dat; cp new added.dat; git rm -q removed.dat"


def assert_worked(project, new):
    assert [(project.root / name).read_bytes() for name in ("edited.dat", "added.dat")] == [new, new]
    assert not project.has("removed.dat")


def test_converted_files_land(project, backend, converted):
    assert run_task(project, backend, CONVERTED_WORK).status == 0
    assert_worked(project, converted)


@pytest.mark.parametrize("options", [[], ["--index"]])
def test_git_applies_the_patch_of_converted_files(project, converted, options):
    plan = {**task_plan(project, "auto", CONVERTED_WORK), "land": "patch"}
    assert run_leaving_untouched(project, plan, "--patch", "../run.patch").status == 0
    git(project, "apply", *options, "../run.patch")
    assert_worked(project, converted)


@pytest.fixture
def lossy(project):
    """git gives none of these files back as it is."""
    project.write(".gitattributes", "*.nb filter=strip\n")
    project.write("clean/a.nb", "code\nOUT mine\n")
    project.write("dirty.nb", "code\n")
    project.write("text", "one\n")
    checkout(project)
    git(project, "config", "filter.strip.clean", "sed /^OUT/d")
    git(project, "add", "--renormalize", ".")
    git(project, "commit", "-qm", "Strip the outputs")
    git(project, "config", "core.autocrlf", "true")
    project.write(".git/info/exclude", "plan.yaml\n")
    project.write("dirty.nb", "new code\nOUT mine\n")
    project.write("text", "one\nmine\n")
    project.write("notes", "mine\n")


@pytest.mark.parametrize(
    "script", ["git stash -uq; git stash pop -q", "echo junk >> clean/a.nb; git checkout -q clean"]
)
def test_a_file_that_only_went_through_git_is_no_edit(project, backend, lossy, script):
    result, changed = run_and_compare(project, task_plan(project, backend, [script, "touch made"]))
    assert (result.status, changed) == (0, ["made"])


def test_a_conversion_by_an_editor_is_an_edit(project, backend, lossy):
    script = "sed -i '/^OUT/d; s/$/\\r/' text clean/a.nb; git add text; git status"
    result = run_task(project, backend, script)
    assert (result.status, files(result)) == (0, {"text": "modified", "clean/a.nb": "modified"})


LARGE_EDITS = {
    "ends": "sed -i '1s/$/ new/; $s/$/ new/' 'big é'",
    "lines": "sed -i '5d; 700000,700020d; 900000s/$/\\nnew\\nnew/; 900009d' 'big é'",
    "no last line end": "printf new >> 'big é'; chmod +x 'big é'",
    "all": "sed -i 's/$/ new/' 'big é'",
    "moved": "mv 'big é' other",
    "emptied": ": > 'big é'",
}


@pytest.mark.parametrize("name", LARGE_EDITS)
def test_git_applies_the_patch_of_a_large_text(project, name):
    project.write("big é", "".join(f"{number}\n" for number in range(1_300_000)).encode())
    plan = {**task_plan(project, "auto", LARGE_EDITS[name]), "land": "patch"}
    assert project.run(plan, "--patch", "../run.patch").status == 0
    expected = shutil.copytree(project.root, project.root.with_name("expected"))
    subprocess.run(LARGE_EDITS[name], shell=True, cwd=expected, check=True)
    git(project, "apply", "../run.patch")
    assert subprocess.run(["git", "diff", "--quiet", "--no-index", project.root, expected]).returncode == 0
    assert (project.root.with_name("run.patch").stat().st_size < 2000) == (name in list(LARGE_EDITS)[:3])


# Submodules.

ALLOW_FILES = {
    "GIT_CONFIG_COUNT": "1",
    "GIT_CONFIG_KEY_0": "protocol.file.allow",
    "GIT_CONFIG_VALUE_0": "always",
}
BUMP = "git submodule -q update --init --remote"


@pytest.fixture
def release(project):
    """The id of a commit in the submodule's upstream, which the project has yet to fetch."""
    with_submodule(project)
    project.env.update(ALLOW_FILES)
    project.write("../upstream/lib.txt", "second release\n")
    project.write("../upstream/news.txt", "news\n")
    git(project, "add", "-A", cwd="../upstream")
    git(project, "commit", "-qm", "Release", cwd="../upstream")
    return git(project, "rev-parse", "HEAD", cwd="../upstream").strip()


def pointer(project, path="vendor/lib"):
    return git(project, "rev-parse", f":{path}").strip()


def test_a_bump_moves_the_pointer_for_the_checks_and_for_the_user(project, backend, release):
    moved = f'git submodule update; cd vendor/lib; test "$(git rev-parse HEAD)" = {release}; test -e news.txt'
    result = run_task(project, backend, BUMP, verify=[check(moved)])
    assert result.status == 0, result.node
    assert (pointer(project), git(project, "rev-parse", "HEAD", cwd="vendor/lib").strip()) == (
        release,
        release,
    )
    assert git(project, "status", "--porcelain", cwd="vendor/lib") == ""
    assert f"+Subproject commit {release}" in patch_of(result) and "news.txt" not in patch_of(result)


def test_a_bump_outlasts_a_repair_and_the_next_agent(project, backend, release):
    nodes = {
        "bump": agent(BUMP, "touch done", verify=[{"file": "done"}], repair=2),
        "task": agent("cat vendor/lib/lib.txt; touch more", needs=["bump"]),
    }
    result = project.run(plan_of(project, backend, nodes))
    assert (result.output(), files(result), pointer(project)) == (
        "second release",
        {"more": "added"},
        release,
    )
    assert git(project, "status", "--porcelain", cwd="vendor/lib") == ""


def test_a_bump_is_held_to_writes(project, backend, release):
    assert (
        run_leaving_untouched(project, task_plan(project, backend, BUMP, writes=["src"])).error() == VIOLATION
    )


def test_checking_a_submodule_out_is_no_edit(project, backend, release):
    git(project, "submodule", "-q", "deinit", "vendor/lib")
    plan = task_plan(
        project, backend, "git submodule -q update --init; cp vendor/lib/lib.txt copy", writes=["copy"]
    )
    result, changed = run_and_compare(project, plan)
    assert (result.status, changed, result.node["changes"]["dropped"]) == (0, ["copy"], [])


def test_a_bump_of_a_submodule_that_is_not_checked_out_moves_only_the_pointer(project, backend, release):
    git(project, "submodule", "-q", "deinit", "vendor/lib")
    result = run_task(
        project, backend, BUMP, verify=[check("git submodule update --init; ls vendor/lib/news.txt")]
    )
    assert (result.status, pointer(project), os.listdir(project.root / "vendor/lib")) == (0, release, [])


def test_an_agent_cannot_empty_a_submodule_that_has_work_in_it(project, backend, release):
    project.write("vendor/lib/lib.txt", "library\nmine\n")
    for script, error in ("git submodule -q deinit -f vendor/lib", None), (
        "git rm -qf vendor/lib",
        VIOLATION,
    ):
        assert run_leaving_untouched(project, task_plan(project, backend, script)).error() == error


def test_a_bump_does_not_leave_the_users_commit_behind(project, backend, release):
    meeting = Meeting(project)
    with meeting.paused(task_plan(project, backend, BUMP, verify=[check(meeting.pause)])):
        git(project, "commit", "-q", "--allow-empty", "-m", "Mine", cwd="vendor/lib")
    assert meeting.result.error() == "CONFLICT" and "Mine" in git(project, "log", "-1", cwd="vendor/lib")


def test_a_submodule_may_be_added_and_removed(project, backend, release):
    upstream = project.root.with_name("upstream")
    result = run_task(project, backend, f"git submodule -q add {upstream} other; git rm -q vendor/lib")
    assert result.status == 0, result.node
    assert git(project, "submodule", "status").split()[:2] == [release, "other"]
    assert (project.read("other/news.txt"), project.has("vendor")) == ("news\n", False)
    assert git(project, "status", "--porcelain", cwd="other") == ""


# A hook's variables.


@pytest.mark.parametrize("option", ["-q", "-qa"])
def test_checks_work_under_a_hook_in_a_linked_worktree(project, backend, option):
    project.write("code", "old\n")
    staged = "git diff --cached --name-only | grep -x code; git status --short | grep made"
    project.write("plan.yaml", task_plan(project, backend, "git status; touch made", verify=[check(staged)]))
    linked_worktree(project)
    project.write(
        "../primary/.git/hooks/pre-commit", f"#!/bin/sh\nexec {FLEETRUN} plan.yaml\n", executable=True
    )
    project.write("code", "new\n")
    if option == "-q":
        git(project, "add", "code")
    git(project, "commit", option, "-m", "Change the code")
    assert project.has("made")
