"""What a node does in its view is its change: what that holds, what it leaves out, and when it is refused."""

import os
import shutil
import subprocess

import pytest

from changes import agent, check, fate, files, patch_of, plan_of, task_plan
from support import missing, shell
from teams import APPROVE, reviewer
from workspaces import checkout, differences, git, git_state, run_and_compare, run_leaving_untouched, tree

VIOLATION = "ROLE_CONTRACT_VIOLATION"


@pytest.fixture(autouse=True)
def sources(project):
    project.write(".gitignore", "/deps/\n/dist/\n*.log\n")
    project.write("src/a.txt", "one\ntwo\nthree\n")
    project.write("src/b.txt", "bee\n")
    project.write("src/tool.sh", "echo tool\n", executable=True)
    project.write("src/image.bin", bytes(range(256)) * 8)
    project.write("src/deep/er/c.txt", "sea\n")
    project.write("src/deep/d.txt", "dee\n")
    project.write("tests/t.txt", "test\n")
    project.write("deps/lib.txt", "library\n")
    (project.root / "src/link").symlink_to("a.txt")
    (project.root / "src/shortcut").symlink_to("deep")


# Kinds of change.

EDITS = {
    "new": "echo new > new.txt; mkdir -p x/y/z; echo far > x/y/z/far.txt; : > empty",
    "edited": "sed -i s/two/2/ src/a.txt; printf 'no newline' >> src/b.txt; : > src/deep/d.txt",
    "same size and time": "cp -p src/b.txt was; echo BEE > src/b.txt; touch -r was src/b.txt; rm was",
    "line ends": r"printf 'one\r\ntwo \r\n\n\n' > src/a.txt",
    "deleted": "rm src/a.txt src/link; rm -r src/deep",
    "renamed": "mv src/a.txt tests/moved.txt; mv src/deep src/shallow",
    "swapped": "mv src/a.txt was; mv src/b.txt src/a.txt; mv was src/b.txt",
    "folder made anew": "rm -r src/deep; mkdir src/deep; echo dee > src/deep/d.txt; echo e > src/deep/e.txt",
    "binary": r"printf '\0\377\1' >> src/image.bin; seq 50000 | gzip -n > new.gz",
    "modes": "chmod +x src/a.txt; chmod -x src/tool.sh; echo true > new.sh; chmod +x new.sh",
    "symlinks": "ln -sfn b.txt src/link; ln -s nowhere dangling; ln -s src/deep folder; rm src/shortcut",
    "through a symlink": "echo more >> src/link; echo new > src/shortcut/new.txt",
    "file and symlink": "rm src/link src/b.txt; echo real > src/link; ln -s a.txt src/b.txt",
    "hard link": "ln src/a.txt src/twin.txt",
    "file to folder": "rm src/a.txt; mkdir -p src/a.txt/in; echo inner > src/a.txt/in/f",
    "folder to file": "rm -r src/deep; echo flat > src/deep",
    "folder to symlink": "rm -r src/deep; ln -s ../tests src/deep",
    "symlink to folder": "rm src/shortcut; mkdir src/shortcut; echo own > src/shortcut/d.txt",
    "odd names": r"""
        for name in 'a b' ' lead' 'trail ' -rf '"q"' "it's" 'back\slash' '*' '[x]' ':(top)x' 'né 日本' \
            .wh.a .hidden "$(printf 'tab\there')" "$(printf 'two\nlines')" "$(printf %0255d 7)"
        do echo odd > "./$name"; done""",
}


def twin(project, name):
    """A copy of the project, beside it."""
    return shutil.copytree(project.root, project.root.with_name(name), symlinks=True)


def expected_of(project, script):
    """The tree that a script leaves when nothing stands between it and the files."""
    folder = twin(project, "witness")
    subprocess.run(["sh", "-ec", script], cwd=folder, env=project.env, check=True)
    return tree(folder)


def change_between(*trees):
    before, after = ({path: entry for path, entry in each.items() if entry[0][0] != "d"} for each in trees)
    return {
        path: "added" if path not in before else "deleted" if path not in after else "modified"
        for path in differences(before, after)
    }


def run_faithfully(project, plan, script):
    """Runs a plan whose landing, and whose patch, must each do what `script` does. Returns the change too."""
    project.write("plan.yaml", plan)
    before, expected, patched = tree(project.root), expected_of(project, script), twin(project, "patched")
    assert before != expected
    patch = project.root.with_name("run.patch")
    result = project.fleetrun("plan.yaml", "--json", "--patch", patch)
    assert result.status == 0
    assert differences(tree(project.root), expected) == []
    git(project, "apply", patch, cwd=patched)
    assert differences(tree(patched), expected) == []
    return result, change_between(before, expected)


@pytest.mark.parametrize("script", EDITS.values(), ids=EDITS)
def test_change_lands_and_makes_a_patch(project, backend, script):
    checkout(project)
    result, change = run_faithfully(project, task_plan(project, backend, script), script)
    assert (fate(result), files(result)) == ("landed", change)


MEDLEY = "; ".join(EDITS[name] for name in ("new", "binary", "modes", "symlinks", "folder to file"))
AFTERWARDS = {
    "staged": "git add -A",
    "committed": "git add -A; git commit -qm Mend",
    "committed on a branch": "git checkout -qb mend; git add -A; git commit -qm Mend",
}


@pytest.mark.parametrize("then", AFTERWARDS.values(), ids=AFTERWARDS)
def test_change_is_the_same_whatever_git_was_told(project, backend, then):
    checkout(project)
    before = git_state(project)
    result, change = run_faithfully(project, task_plan(project, backend, [MEDLEY, then]), MEDLEY)
    assert files(result) == change
    assert git_state(project) == before


def test_change_in_a_plain_folder(project, backend):
    result, change = run_faithfully(project, task_plan(project, backend, MEDLEY), MEDLEY)
    assert files(result) == change and not project.has(".git")


def test_change_builds_on_uncommitted_work(project, backend):
    checkout(project)
    project.write("src/a.txt", "the user's edit\n")
    project.write("draft.txt", "the user's draft\n")
    script = "echo more >> src/a.txt; cat deps/lib.txt >> draft.txt"
    result, _ = run_faithfully(project, task_plan(project, backend, script), script)
    assert files(result) == {"src/a.txt": "modified", "draft.txt": "modified"}


def test_name_that_is_not_utf8(project, backend):
    checkout(project)
    script = r"""echo odd > "$(printf 'caf\351')" """
    result, change = run_faithfully(project, task_plan(project, backend, script), script)
    assert change == {os.fsdecode(b"caf\xe9"): "added"} and list(files(result).values()) == ["added"]


def test_attributes_do_not_convert_what_lands(project, backend):
    project.write(".gitattributes", "*.txt text eol=lf ident\n")
    checkout(project)
    assert project.run(task_plan(project, backend, r"printf '$Id: 7 $\r\n' > src/a.txt")).status == 0
    assert (project.root / "src/a.txt").read_bytes() == b"$Id: 7 $\r\n"


LAYERED = {
    "added then deleted": ("echo x > new.txt; echo y > kept.txt", "rm new.txt"),
    "deleted then added": ("rm -r src/deep", "mkdir src/deep; ls src/deep > listing; echo e > src/deep/e"),
    "edited then renamed": ("echo four >> src/a.txt; chmod +x src/a.txt", "mv src/a.txt moved.txt"),
    "to a folder and back": (EDITS["file to folder"], "rm -r src/a.txt; echo flat > src/a.txt"),
    "to a file and back": (EDITS["folder to file"], "rm src/deep; mkdir src/deep; ls src/deep > src/deep/ls"),
}


@pytest.mark.parametrize("first, second", LAYERED.values(), ids=LAYERED)
def test_change_upon_a_change(project, backend, first, second):
    checkout(project)
    plan = plan_of(project, backend, {"first": agent(first), "second": agent(second, needs=["first"])})
    result, _ = run_faithfully(project, plan, f"{first}; {second}")
    assert (fate(result, "first"), fate(result, "second")) == ("landed", "landed")


def test_private_file_stays_private(project, backend):
    checkout(project)
    (project.root / "src/a.txt").chmod(0o600)
    assert project.run(task_plan(project, backend, "echo mended > src/a.txt")).status == 0
    assert tree(project.root)["src/a.txt"] == ("-rw-------", b"mended\n")


def test_a_file_that_git_puts_back_keeps_its_permissions_but_a_chmod_lands(project, backend):
    checkout(project)
    for name, mode in {"src/a.txt": 0o600, "src/b.txt": 0o600, "src/tool.sh": 0o775}.items():
        (project.root / name).chmod(mode)
    steps = ["rm src/a.txt src/tool.sh; git checkout -q src/a.txt src/tool.sh", "chmod 644 src/b.txt"]
    result = project.run(task_plan(project, backend, steps, writes=["src/b.txt"]))
    assert result.status == 0 and list(files(result)) == ["src/b.txt"]
    modes = [tree(project.root)[f"src/{name}"][0] for name in ("a.txt", "b.txt", "tool.sh")]
    assert modes == ["-rw-------", "-rw-r--r--", "-rwxrwxr-x"]


def test_what_is_put_back_is_no_change(project, backend):
    checkout(project)
    steps = [
        "touch tests/t.txt; echo bee > src/b.txt; echo x > scratch; rm scratch; ln -sfn a.txt src/link",
        "cp -a src/deep was; rm -r src/deep; mv was src/deep; chmod +x src/a.txt; chmod -x src/a.txt",
    ]
    result = run_leaving_untouched(project, task_plan(project, backend, steps, writes=["docs/**"]))
    assert result.status == 0 and files(result) == {}


# Scope.

TRESPASSES = {
    "edit": ("echo x >> tests/t.txt", "tests/t.txt"),
    "add": ("echo x > src-notes.txt", "src-notes.txt"),
    "delete": ("rm -r tests", "tests/t.txt"),
    "move in": ("mv tests/t.txt src/t.txt", "tests/t.txt"),
    "mode": ("chmod +x tests/t.txt", "tests/t.txt"),
}


@pytest.mark.parametrize("script, path", TRESPASSES.values(), ids=TRESPASSES)
def test_change_outside_writes_is_refused_whole(project, backend, script, path):
    checkout(project)
    plan = task_plan(project, backend, ["echo mended > src/a.txt", script], writes=["src/**"])
    result = run_leaving_untouched(project, plan)
    assert (result.status, result.error(), fate(result)) == (1, VIOLATION, "refused")
    assert not missing(result.node["error"]["message"], path, "writes")
    assert not missing(patch_of(result), path, "+mended")


@pytest.mark.parametrize("script", ["echo x > src/deep/er/c.txt", "rm -r src/deep"])
def test_protect_narrows_writes(project, backend, script):
    checkout(project)
    plan = task_plan(project, backend, script, writes=["src/**"], protect=["src/deep/er/**"])
    result = run_leaving_untouched(project, plan)
    assert (result.error(), fate(result)) == (VIOLATION, "refused")
    assert not missing(result.node["error"]["message"], "src/deep/er/c.txt", "protect")


def test_change_beside_what_is_protected_lands(project, backend):
    checkout(project)
    plan = task_plan(project, backend, "echo x > src/deep/d.txt", writes=["src/**"], protect=["**/c.txt"])
    result, changed = run_and_compare(project, plan)
    assert (result.status, changed) == (0, ["src/deep/d.txt"])


def test_command_with_writes_is_held_to_them(project, backend):
    checkout(project)
    nodes = {
        "tidy": shell("echo tidy > src/a.txt", writes=["src/**"]),
        "stray": shell("echo x > tests/t.txt; echo x > stray.txt", writes=["tests/**"]),
    }
    result, changed = run_and_compare(project, plan_of(project, backend, nodes))
    assert (fate(result, "tidy"), result.error("stray"), changed) == ("landed", VIOLATION, ["src/a.txt"])


# Ignored files, outputs and setup.


def test_ignored_files_are_dropped_and_listed(project, backend):
    checkout(project)
    script = "echo mended > src/a.txt; echo x > run.log; echo doctored > deps/lib.txt"
    verify = [check("grep -qx mended src/a.txt; grep -qx library deps/lib.txt; test ! -e run.log")]
    plan = task_plan(project, backend, script, writes=["src/**"], verify=verify)
    result, changed = run_and_compare(project, plan)
    assert (result.status, changed, files(result)) == (0, ["src/a.txt"], {"src/a.txt": "modified"})
    dropped = result.node["changes"]["dropped"]
    assert "run.log" in dropped and any(path.startswith("deps") for path in dropped)


def test_tracked_file_counts_though_a_pattern_ignores_it(project, backend):
    project.write("tests/golden.log", "golden\n")
    checkout(project)
    git(project, "add", "-f", "tests/golden.log")
    plan = task_plan(project, backend, "echo x > tests/golden.log", writes=["src/**"])
    assert run_leaving_untouched(project, plan).error() == VIOLATION


def test_outputs_keep_ignored_files(project, backend):
    checkout(project)
    script = "mkdir dist; echo built > dist/app.js; echo x > dist/app.map"
    keys = {"writes": ["src/**"], "outputs": ["dist/*.js"], "verify": [{"file": "dist/app.js"}]}
    result, changed = run_and_compare(project, task_plan(project, backend, script, **keys))
    assert (result.status, files(result), changed) == (0, {"dist/app.js": "added"}, ["dist", "dist/app.js"])
    assert project.read("dist/app.js") == "built\n"


def test_missing_output_fails_the_node(project, backend):
    checkout(project)
    plan = task_plan(project, backend, "echo mended > src/a.txt", outputs=["dist/app.js"])
    result = run_leaving_untouched(project, plan)
    assert result.status == 1 and "dist/app.js" in result.node["error"]["message"]


@pytest.mark.parametrize("made", ["deps/made.txt", "not-ignored.txt"])
def test_setup_prepares_each_view_and_is_no_part_of_the_change(project, backend, made):
    checkout(project)
    script = f"cat {made}; echo doctored > deps/made.txt; echo mended > src/a.txt"
    setup, verify = ["sh", "-c", f"echo ready >> {made}"], [check(f'test "$(cat {made})" = ready')]
    plan = task_plan(project, backend, script, writes=["src/**"], setup=setup, verify=verify)
    result, changed = run_and_compare(project, plan)
    assert (result.output(), changed) == ("ready", ["src/a.txt"])


def test_failed_setup_starts_no_agent(project, backend):
    plan = task_plan(project, backend, "echo started", setup=["sh", "-c", "exit 7"])
    result = run_leaving_untouched(project, plan)
    assert result.status == 1 and "setup" in result.node["error"]["message"]
    assert "started" not in result.node.get("output", "")


def test_what_checks_write_is_thrown_away(project, backend):
    checkout(project)
    verify = [check("echo checked > src/a.txt; echo x > report.txt; rm src/b.txt")]
    plan = task_plan(project, backend, "echo x > src/a.txt", verify=verify)
    result, changed = run_and_compare(project, plan)
    assert (result.status, changed, project.read("src/a.txt")) == (0, ["src/a.txt"], "x\n")


# The checks `changed` and `unchanged`.

UNDER_SRC = {
    "echo x > src/deep/d.txt": True,
    "rm src/a.txt": True,
    "echo x > tests/t.txt": False,
    "touch src/a.txt; echo x > src/run.log": False,
}


@pytest.mark.parametrize("kind", ["changed", "unchanged"])
@pytest.mark.parametrize("script, counts", UNDER_SRC.items())
def test_changed_and_unchanged(project, backend, kind, script, counts):
    checkout(project)
    result = project.run(task_plan(project, backend, script, verify=[{kind: ["docs/**", "src/**"]}]))
    passes = counts == (kind == "changed")
    assert (result.status, result.error()) == ((0, None) if passes else (1, "VERIFY_FAILED"))


def test_changed_looks_at_the_nodes_own_change(project, backend):
    nodes = {
        "first": agent("echo x > src/a.txt"),
        "task": agent("true", needs=["first"], verify=[{"changed": ["src/**"]}]),
    }
    assert project.run(plan_of(project, backend, nodes)).error() == "VERIFY_FAILED"


# Repair, and the patch of each attempt.


def test_repair_goes_on_from_the_last_attempt(project, backend):
    checkout(project)
    first = "echo first >> src/b.txt; rm src/a.txt; echo doctored > deps/lib.txt"
    second = "echo second >> src/b.txt; test ! -e src/a.txt; cat deps/lib.txt"
    plan = task_plan(project, backend, first, second, verify=[check("grep second src/b.txt")], repair=2)
    result = project.run(plan)
    assert (result.output(), project.read("src/b.txt")) == ("library", "bee\nfirst\nsecond\n")
    assert files(result) == {"src/a.txt": "deleted", "src/b.txt": "modified"}
    assert "+first" in patch_of(result, attempt=1) and "+second" not in patch_of(result, attempt=1)
    assert not missing(patch_of(result, attempt=2), "+first", "+second")


def test_repair_keeps_only_the_edits_in_scope(project, backend):
    checkout(project)
    first = "echo mended > src/a.txt; echo cheat > tests/t.txt; echo x > stray.txt; rm src/b.txt"
    second = "cat src/a.txt tests/t.txt src/b.txt; test ! -e stray.txt"
    plan = task_plan(project, backend, first, second, writes=["src/**"], protect=["src/b.txt"], repair=2)
    result, changed = run_and_compare(project, plan)
    assert (result.output(), result.node["attempts"], changed) == ("mended\ntest\nbee", 2, ["src/a.txt"])
    assert "+cheat" in patch_of(result, attempt=1) and "tests/t.txt" not in patch_of(result, attempt=2)


@pytest.mark.parametrize("end, code", [("true", "VERIFY_FAILED"), ("exit 3", "EXIT_NONZERO")])
def test_failed_work_stays_out_but_its_patch_is_kept(project, backend, end, code):
    checkout(project)
    plan = task_plan(project, backend, ["echo tried > src/a.txt", end], verify=[{"run": "false"}])
    result = run_leaving_untouched(project, plan, "--patch", "../run.patch")
    assert (result.error(), fate(result), project.read("../run.patch")) == (code, "refused", "")
    git(project, "apply", project.write("../attempt.patch", patch_of(result).encode()))
    assert project.read("src/a.txt") == "tried\n"


# Secrets.

SECRET = "Zq7hunter2Wx9plover"
LEAKS = {
    "text": "echo key=$API_TOKEN >> src/a.txt",
    "binary": r"printf '\0\1%s\0' $API_TOKEN > src/new.bin",
    "across a block": "{ head -c 1048570 /dev/zero; echo $API_TOKEN; } > src/big.bin",
    "symlink": "ln -s $API_TOKEN src/new",
    "name": "echo x > src/$API_TOKEN",
}


@pytest.mark.parametrize("script", LEAKS.values(), ids=LEAKS)
def test_change_that_adds_a_secret_is_refused_and_stored_nowhere(project, backend, script):
    checkout(project)
    plan = task_plan(project, backend, script, secrets=["API_TOKEN"])
    result = run_leaving_untouched(project, plan, "--patch", "../run.patch", env={"API_TOKEN": SECRET})
    assert (result.status, fate(result)) == (1, "refused")
    assert "secret" in result.node["error"]["message"]

    # A patch holds a binary file compressed, where no search would find the secret.
    git(project, "apply", project.write("../attempt.patch", patch_of(result).encode()))
    places = {"console": result.console, **result.archive.files}
    for folder in (project.root.parent, project.root / ".fleetrun"):
        places.update(tree(folder))
    assert [name for name, content in places.items() if SECRET in f"{name} {content}"] == []


def test_file_that_held_a_secret_already_may_be_edited(project, backend):
    project.write("src/settings", f"key={SECRET}\nlevel=1\n")
    checkout(project)
    plan = task_plan(project, backend, "sed -i s/level=1/level=2/ src/settings", secrets=["API_TOKEN"])
    result = project.run(plan, env={"API_TOKEN": SECRET})
    assert (result.status, project.read("src/settings")) == (0, f"key={SECRET}\nlevel=2\n")
    assert [name for name, content in result.archive.files.items() if SECRET.encode() in content] == []


def test_resume_does_not_reveal_a_secret_that_was_replaced(project):
    project.write("src/settings", f"key={SECRET}\nlevel=1\n")
    checkout(project)
    plan = plan_of(project, "auto", {
        "task": agent("sed -i s/level=1/level=2/ src/settings", secrets=["API_TOKEN"]),
        "review": reviewer(["test -e ok", APPROVE], needs=["task"]),
    })
    assert project.run(plan, env={"API_TOKEN": SECRET}).status == 1
    project.write("ok", "")
    result = project.fleetrun("resume", "--json", env={"API_TOKEN": "another-long-value"})
    assert (result.status, project.read("src/settings")) == (0, f"key={SECRET}\nlevel=2\n")
    assert [name for name, content in result.archive.files.items() if SECRET.encode() in content] == []
