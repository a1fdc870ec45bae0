"""The content cache, for commands and agents: what makes a hit, what it restores, and what is never kept."""

import os
import random
import shutil
import signal

import pytest

from changes import Meeting, agent, check, plan_of
from support import FRESH, HOLD, MIB, RELEASED, Project, shell, start_until_held
from workspaces import checkout, tree

COUNT = 'echo "$FLEETRUN_NODE" >> "$TALLY"'
FILES = {"inputs": ["in.txt"], "outputs": ["out.txt"]}
COPY = "cp in.txt out.txt"
SECRET = "hunter2-is-long"


class Tally:
    """The nodes that really started, by a file in a shared folder to which COUNT adds a line."""

    def __init__(self, project):
        self.path = project.share() / "tally"
        self.path.touch()
        project.env["TALLY"] = str(self.path)

    def take(self):
        """Those since the last call, sorted."""
        started = sorted(self.path.read_text().split())
        self.path.write_text("")
        return started


def hits(result):
    return sorted(name for name, node in result.nodes.items() if node.get("cached"))


def cache_files(project, folder=".fleetrun/cache"):
    return sorted(path for path in (project.root / folder).rglob("*") if path.is_file())


def size_of(paths):
    return sum(path.stat().st_size for path in paths)


def counted(script, **keys):
    return shell(f"{COUNT}; {script}", **keys)


def remove(project, *names):
    for name in names:
        (project.root / name).unlink(missing_ok=True)


@pytest.fixture
def tally(project):
    project.write("in.txt", "one\n")
    return Tally(project)


@pytest.fixture(params=["command", "agent"])
def task(request, project, tally):
    """Makes a plan whose node `task` runs a script: as a plain command, or as an agent."""

    def make(script, **keys):
        if request.param == "command":
            return {"nodes": {"task": counted(script, **FILES | keys)}}
        return project.agent_plan(["set -e", COUNT, script, "echo done"], **FILES | keys)

    return make


# Hits.


def test_hit_starts_nothing_and_restores_files_modes_and_stdout(project, tally, task):
    script = f"""
        mkdir -p made/deep; {FRESH} > made/deep/tool; chmod 755 made/deep/tool
        printf '\\000\\377' > 'made/two words'; : > made/empty; {FRESH}"""
    plan = task(script, outputs=["made/**"])
    first = project.run(plan)
    made = tree(project.root / "made")
    assert (first.node["cached"], tally.take(), len(made)) == (False, ["task"], 4)
    shutil.rmtree(project.root / "made")
    second = project.run(plan)
    assert (second.node["cached"], tally.take()) == (True, [])
    assert (second.output(), tree(project.root / "made")) == (first.output(), made)


@pytest.mark.parametrize("spoil", [lambda path: path.write_text("two\n"), lambda path: path.chmod(0o755)],
                         ids=["content", "mode"])
def test_altered_output_is_put_right_and_does_not_reach_the_cache(project, task, spoil):
    plan = task(COPY)
    project.run(plan)
    made = tree(project.root)
    for _ in range(2):
        spoil(project.root / "out.txt")
        assert (project.run(plan).status, tree(project.root)) == (0, made)


def test_hit_leaves_a_correct_output_untouched(project, task):
    plan = task(COPY)
    project.run(plan)
    before = (project.root / "out.txt").stat()
    assert hits(project.run(plan)) == ["task"]
    assert (project.root / "out.txt").stat().st_mtime_ns == before.st_mtime_ns


def test_earlier_input_brings_back_its_own_output(project, tally, task):
    plan = task(COPY)
    for text, started in (("one\n", ["task"]), ("two\n", ["task"]), ("one\n", [])):
        project.write("in.txt", text)
        remove(project, "out.txt")
        assert (project.run(plan).status, tally.take(), project.read("out.txt")) == (0, started, text)


def test_hit_shows_on_the_console_and_in_the_stored_report(project, task):
    plan = task(COPY)
    project.run(plan)
    assert "cached" in project.run(plan, report=False).console
    assert hits(project.fleetrun("report", "--json")) == ["task"]


@pytest.mark.parametrize("size, runs", [(MIB, 1), (MIB + 1, 2)])
def test_long_stdout_is_restored_whole_or_past_the_limit_made_again(project, tally, size, runs):
    text = random.Random(0).randbytes(size).hex()[:size]
    project.write("in.txt", text.encode())
    plan = {"nodes": {"task": counted("cat in.txt", inputs=["in.txt"])}}
    first, second = project.run(plan), project.run(plan)
    assert (tally.take(), second.output() == first.output()) == (["task"] * runs, True)
    assert project.fleetrun("logs", "latest", "task").stdout == text


def test_restored_stdout_is_a_value_for_dependents(project, tally):
    plan = {"nodes": {
        "first": counted("""echo '{"tag": "v1"}'""", inputs=["in.txt"]),
        "task": {"run": "echo ${{ needs.first.json.tag }}", "needs": ["first"]},
    }}
    project.run(plan)
    result = project.run(plan)
    assert (hits(result), result.output()) == (["first"], "v1")


def test_node_without_inputs_always_runs(project, tally):
    plan = {"nodes": {"task": counted(COPY, outputs=["out.txt"])}}
    assert [hits(project.run(plan)) for _ in range(2)] == [[], []] and tally.take() == ["task"] * 2


def test_no_cache_runs_the_node(project, tally, task):
    plan = task(COPY)
    project.run(plan)
    result = project.run(plan, "--no-cache")
    assert (result.status, hits(result), tally.take()) == (0, [], ["task"] * 2)


# The key.


@pytest.mark.parametrize("change", [
    {"env": {"LEVEL": "2"}}, {"params": {"word": "b"}}, {"dir": "sub"},
], ids=lambda change: next(iter(change)))
def test_plan_wide_setting_that_reaches_a_node_reruns_it(project, tally, change):
    project.write("sub/in.txt", "one\n")
    node = counted("echo $LEVEL ${{ params.word }} ${PWD##*/}", inputs=["in.txt"])
    plan = {"env": {"LEVEL": "1"}, "params": {"word": "a"}, "nodes": {"task": node}}
    first, second = project.run(plan), project.run(plan | change)
    assert tally.take() == ["task"] * 2 and first.output() != second.output()


def test_inherited_variable_counts_only_if_the_node_reads_it(project, tally):
    plan = {"nodes": {
        "reads": counted("echo $LEVEL", env={"LEVEL": "${{ env.LEVEL }}"}, inputs=["in.txt"]),
        "other": counted("true", inputs=["in.txt"]),
    }}
    project.run(plan, env={"LEVEL": "1"})
    result = project.run(plan, env={"LEVEL": "2"})
    assert (hits(result), result.output("reads")) == (["other"], "2")


def test_renamed_input_reruns_the_node(project, tally):
    plan = {"nodes": {"task": counted("ls *.txt", inputs=["*.txt"])}}
    project.run(plan)
    (project.root / "in.txt").rename(project.root / "new.txt")
    assert project.run(plan).output() == "new.txt"


def test_input_behind_a_symlink_counts_by_its_content(project, tally):
    (project.root / "link").symlink_to("in.txt")
    plan = {"nodes": {"task": counted("cat link", inputs=["link"])}}
    project.run(plan)
    project.write("in.txt", "two\n")
    assert project.run(plan).output() == "two"


def test_input_that_git_ignores_still_counts(project, tally):
    project.write(".gitignore", "*.txt\n")
    checkout(project)
    plan = {"nodes": {"task": counted("cat in.txt", inputs=["*.txt"])}}
    project.run(plan)
    project.write("in.txt", "two\n")
    assert project.run(plan).output() == "two"


@pytest.mark.parametrize("script", ["head -n 1 in.txt > mid.txt", "head -n 1 in.txt | tee mid.txt"])
def test_dependents_rerun_only_if_the_output_changed(project, tally, task, script):
    plan = task("cp mid.txt out.txt", needs=["first"], inputs=["other.txt"])
    plan["nodes"]["first"] = counted(script, inputs=["in.txt"], outputs=["mid.txt"])
    project.write("other.txt", "")
    both = ["first", "task"]
    for text, started in (("one\n", both), ("one\nmore\n", ["first"]), ("two\n", both)):
        project.write("in.txt", text)
        assert (project.run(plan).status, tally.take(), project.read("out.txt")) == (0, started, text[:4])


def test_stdout_of_a_need_that_is_not_cached_is_part_of_the_key(project, tally):
    plan = {"nodes": {
        "first": {"run": "cat word"},
        "task": counted("echo ${{ needs.first.output }}", needs=["first"], inputs=["in.txt"]),
    }}
    for word, started in (("a", ["task"]), ("a", []), ("b", ["task"])):
        project.write("word", word)
        assert (project.run(plan).output(), tally.take()) == (word, started)


def test_check_added_to_a_cached_node_is_not_passed_over(project, task):
    plan = task(COPY)
    project.run(plan)
    plan["nodes"]["task"]["verify"] = [{"file": "out.txt", "matches": "two"}]
    assert project.run(plan).error() == "VERIFY_FAILED"


# Agents.


def test_agents_hit_is_checked_again_and_lands(project, tally, backend):
    verify = [check('echo check >> "$TALLY"; cmp in.txt out.txt')]
    plan = plan_of(project, backend, {"task": agent([COUNT, COPY, "echo done"], verify=verify, **FILES)})
    assert (project.run(plan).status, tally.take()) == (0, ["check", "check", "task"])
    remove(project, "out.txt")
    result = project.run(plan)
    assert (hits(result), tally.take()) == (["task"], ["check", "check"])  # The second is the base run.
    assert (result.output(), project.read("out.txt")) == ("done", "one\n")


def test_agent_runs_if_its_hit_fails_the_checks(project, tally, backend):
    steps, verify = [COUNT, "cp wanted.txt out.txt", "cat out.txt"], [check("cmp wanted.txt out.txt")]
    plan = plan_of(project, backend, {"task": agent(steps, verify=verify, **FILES)})
    for text, cached, started in (("a", False, ["task"]), ("b", False, ["task"]), ("b", True, [])):
        project.write("wanted.txt", text)
        remove(project, "out.txt")
        result = project.run(plan)
        assert (result.output(), result.node["cached"], tally.take()) == (text, cached, started)
        assert project.read("out.txt") == text


def test_hit_that_fails_its_checks_leaves_nothing_in_the_tree(project, tally):
    plan = project.agent_plan([COUNT, COPY, "echo done"], verify=[check("test ! -e broken")], **FILES)
    assert project.run(plan).status == 0
    remove(project, "out.txt")
    project.write("broken", "")
    result = project.run(plan)
    assert (result.error(), tally.take(), project.has("out.txt")) == ("VERIFY_FAILED", ["task"] * 2, False)


def test_agents_hit_costs_nothing(project, tally):
    steps = [COPY, {"type": "usage", "input_tokens": 70}, {"type": "answer", "text": "done"}]
    plan = project.agent_plan(steps, **FILES)
    assert [project.run(plan).report["usage"]["input_tokens"] for _ in range(2)] == [70, 0]


def test_agents_hit_obeys_land_patch(project, tally):
    plan = project.agent_plan([COUNT, COPY, "echo done"], **FILES) | {"land": "patch"}
    project.run(plan, "--patch", "../first.patch")
    assert hits(project.run(plan, "--patch", "../second.patch")) == ["task"]
    assert "+one" in project.read("../first.patch") and not project.has("out.txt")
    assert project.read("../second.patch") == project.read("../first.patch")


@pytest.mark.parametrize("change", [
    lambda plan: plan["nodes"]["task"].update(prompt="Polish the widget."),
    lambda plan: plan["nodes"]["task"].update(role={"instructions": "Be brief."}),
    lambda plan: plan["fleet"]["agents"]["coder"].update(model="larger"),
    lambda plan: plan["fleet"]["agents"]["coder"]["run"].append("--careful"),
], ids=["prompt", "role", "model", "command"])
def test_another_task_or_agent_is_no_hit(project, tally, change):
    plan = project.agent_plan([COUNT, COPY, "echo done"], **FILES)
    project.run(plan)
    change(plan)
    assert (project.run(plan).output(), tally.take()) == ("done", ["task"] * 2)


# What is never kept.


@pytest.mark.parametrize("script, keys", [
    (f"{COPY}; test -e mended", {}),
    (f"{COPY}; test -e mended", {"allow_failure": True}),
    (f"{COPY}; test -e mended || kill -9 $$", {}),
    (COPY, {"verify": [{"file": "mended"}]}),
    (f"{COPY}; test ! -e mended || touch more.txt", {"outputs": ["out.txt", "more.txt"]}),
], ids=["exit", "allowed", "killed", "check", "missing output"])
def test_nothing_is_kept_of_a_failed_node(project, tally, task, script, keys):
    plan = task(script, **keys)
    assert (project.run(plan).node["status"], tally.take()) == ("failed", ["task"])
    project.write("mended", "")
    assert (project.run(plan).node["status"], tally.take()) == ("passed", ["task"])


def test_nothing_is_kept_of_a_cancelled_node(project, tally, task):
    plan = task(f"{COPY}; trap 'exit 0' TERM; {HOLD}")
    project.write("plan.yaml", plan)
    process = start_until_held(project, "plan.yaml", log="task.*")
    process.send_signal(signal.SIGINT)
    assert project.finish(process).status == 130
    assert (project.run(plan, env=RELEASED).status, tally.take()) == (0, ["task"] * 2)


@pytest.mark.parametrize("then", ["one\n", "two\n"], ids=["put back", "left"])
def test_nothing_is_kept_if_an_input_was_edited_meanwhile(project, tally, task, then):
    meeting = Meeting(project)
    plan = task(f"{meeting.pause}; {COPY}")
    with meeting.paused(plan):
        project.write("in.txt", "two\n")
    project.write("in.txt", then)
    assert (project.run(plan).status, tally.take(), project.read("out.txt")) == (0, ["task"] * 2, then)


def test_nothing_is_kept_if_an_input_was_edited_and_put_back_meanwhile(project, tally):
    script = f"if test -e meddle; then echo two > in.txt; fi; {COPY}; echo one > in.txt"
    plan = {"nodes": {"task": counted(script, **FILES)}}
    project.write("meddle", "")
    project.run(plan)
    remove(project, "meddle")
    assert (project.run(plan).status, project.read("out.txt")) == (0, "one\n")


def test_nothing_is_kept_if_a_file_joined_the_inputs_meanwhile(project, tally):
    meeting = Meeting(project)
    plan = {"nodes": {"task": counted(f"{meeting.pause}; cat *.txt", inputs=["*.txt"])}}
    with meeting.paused(plan):
        project.write("late.txt", "two\n")
    remove(project, "late.txt")
    assert (meeting.result.output(), project.run(plan).output()) == ("one\ntwo", "one")


def test_output_that_holds_a_secret_is_not_kept(project, tally):
    plan = {"nodes": {"task": counted("echo key=$API_TOKEN > out.txt", **FILES)}}
    for _ in range(2):
        remove(project, "out.txt")
        assert (project.run(plan, env={"API_TOKEN": SECRET}).status, tally.take()) == (0, ["task"])
        assert project.read("out.txt") == f"key={SECRET}\n"
    assert [path for path in cache_files(project) if SECRET.encode() in path.read_bytes()] == []


def test_secret_in_a_command_or_its_stdout_is_not_stored(project, tally):
    plan = {"nodes": {"task": {"run": "echo ${{ env.API_TOKEN }}", "inputs": ["in.txt"]}}}
    assert [project.run(plan, env={"API_TOKEN": SECRET}).output() for _ in range(2)] == ["***"] * 2
    assert [path for path in cache_files(project) if SECRET.encode() in path.read_bytes()] == []


# The folder.


def test_cache_lives_in_the_state_folder_by_default(project, tally, task):
    plan = task(COPY)
    project.run(plan)
    shutil.rmtree(project.root / ".fleetrun/runs")
    assert hits(project.run(plan)) == ["task"]
    shutil.rmtree(project.root / ".fleetrun/cache")
    assert (project.run(plan).status, tally.take()) == (0, ["task"] * 2)


@pytest.mark.parametrize("work", [counted(COPY), {"prompt": "Copy it."}], ids=["command", "agent"])
def test_two_checkouts_share_a_cache_dir(project, tally, tmp_path, work):
    (tmp_path / "elsewhere").mkdir()
    other = Project(tmp_path / "elsewhere")
    other.write("in.txt", "one\n")
    other_tally = Tally(other)
    plan = {
        "cache": {"dir": str(tmp_path / "store"), "max_size": "100MB"},
        "fleet": {"agents": {"coder": {"uses": "command", "run": ["sh", "-c", f"{COUNT}; {COPY}; echo ok"]}}},
        "nodes": {"task": work | FILES},
    }
    assert (project.run(plan).status, tally.take(), cache_files(project)) == (0, ["task"], [])
    assert (hits(other.run(plan)), other_tally.take(), other.read("out.txt")) == (["task"], [], "one\n")


def test_cache_dir_is_relative_to_the_plan(project, tally):
    project.write("plan.yaml", {"cache": {"dir": "store"}, "nodes": {"task": counted(COPY, **FILES)}})
    project.write("sub/keep", "")
    assert project.fleetrun("../plan.yaml", cwd="sub").status == 0
    assert cache_files(project, "store") and not project.has("sub/store")


def test_size_cap_holds_and_keeps_the_newest(project, tally):
    plan = {"cache": {"max_size": "2MB"}, "nodes": {"task": counted(COPY, **FILES)}}
    for seed in range(7):
        project.write("in.txt", random.Random(seed).randbytes(MIB // 2))
        assert project.run(plan).status == 0
        assert size_of(cache_files(project)) <= 2 * MIB
    remove(project, "out.txt")
    assert hits(project.run(plan)) == ["task"]
    oldest = random.Random(0).randbytes(MIB // 2)
    project.write("in.txt", oldest)
    assert (hits(project.run(plan)), (project.root / "out.txt").read_bytes() == oldest) == ([], True)


def test_output_larger_than_the_cap_is_still_made(project, tally):
    content = random.Random(0).randbytes(2 * MIB)
    project.write("in.txt", content)
    plan = {"cache": {"max_size": "1MB"}, "nodes": {"task": counted(COPY, **FILES)}}
    for _ in range(2):
        remove(project, "out.txt")
        assert (project.run(plan).status, (project.root / "out.txt").read_bytes() == content) == (0, True)
        assert size_of(cache_files(project)) <= MIB


@pytest.mark.parametrize("cache, word", [({"max_size": "lots"}, "lots"), ({"max_sise": "1MB"}, "max_size")])
def test_bad_cache_setting_is_a_plan_error(project, tally, cache, word):
    result = project.run({"cache": cache, "nodes": {"task": counted(COPY, **FILES)}})
    assert (result.status, tally.take()) == (2, []) and word in result.stderr, result


def rewrite(path, change):
    path.chmod(0o644)
    path.write_bytes(change(path.read_bytes()))


def flip_middle(data):
    middle = len(data) // 2
    return data[:middle] + bytes(byte ^ 1 for byte in data[middle:middle + 1]) + data[middle + 1:]


DAMAGE = {
    "deleted": os.unlink,
    "emptied": lambda path: rewrite(path, lambda data: b""),
    "truncated": lambda path: rewrite(path, lambda data: data[:len(data) // 2]),
    "overwritten": lambda path: rewrite(path, lambda data: b"x" * len(data)),
    "one bit": lambda path: rewrite(path, flip_middle),
    "one word": lambda path: rewrite(path, lambda data: data.replace(b"genuine", b"spoiled")),
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_damage_to_any_file_of_the_cache_heals(project, tally, task, damage):
    project.write("in.txt", "genuine file\n")
    plan = task(f"{COPY}; echo genuine stdout")
    expected = (project.run(plan).output(), "genuine file\n")
    cache, sound = project.root / ".fleetrun/cache", project.root.with_name("sound")
    shutil.copytree(cache, sound)
    files = cache_files(project)
    assert files
    for path in files:
        shutil.rmtree(cache)
        shutil.copytree(sound, cache)
        damage(path)
        for _ in range(2):
            remove(project, "out.txt")
            result = project.run(plan)
            assert (result.output(), project.read("out.txt")) == expected, path
        assert hits(result) == ["task"], path
