"""With no mount namespace a copy has a path of its own, and build products must not lead to the original."""

import os
import stat
import sys
from pathlib import Path

import pytest
from copies import as_user, assert_judged_rightly, contained_project
from workspaces import checkout, git, linked_worktree, plain_folder, run_and_compare, run_leaving_untouched

MAKEFILE = """
build/app: build/main.o
\tcc -o $@ $<
build/main.o: main.c
\tmkdir -p build && cc -MMD -I'$(CURDIR)/include' -DDATA='"$(CURDIR)/data.txt"' -c main.c -o $@
-include build/main.d
"""
NINJA = """
rule cc
  command = cc -MMD -MF $out.d -I"$$PWD/include" -DDATA='"data.txt"' $in -o $out
  depfile = $out.d
  deps = gcc
build build/app: cc main.c
"""
USE = 'test "$(cat build/where)" = "$(pwd -P)"; cmp build/data data.txt; build/app'
MAIN = """
#include <stdio.h>
#include <value.h>
int main(void) { FILE *data = fopen(DATA, "r"); return !data || fgetc(data) - '0' != VALUE; }
"""


@pytest.fixture
def project(tmp_path):
    return contained_project(tmp_path)


def built_program(project, build, layout=checkout, value=1):
    project.write(".gitignore", "build/\n.ninja_*\n")
    project.write("Makefile", MAKEFILE)
    project.write("build.ninja", NINJA)
    project.write("main.c", MAIN)
    project.write("include/value.h", f"#define VALUE {value}\n")
    project.write("data.txt", "2\n")
    layout(project)
    as_user(project, build)


def environment(project, place):
    """A Python environment into which src/ is installed as editable."""
    project.write(".gitignore", ".venv/\n")
    project.write("src/widget.py", "VALUE = 1\n")
    checkout(project)
    as_user(project, f"{sys.executable} -m venv --without-pip {place}")
    packages = next((project.root / place).glob("lib/*/site-packages"))
    (packages / "widget.pth").write_text(f"{project.root}/src\n")


def keep_copies(project):
    """Makes the project large enough for its copy to stay between runs."""
    for number in range(2000):
        project.write(f"filler/{number}", "")


@pytest.mark.parametrize("name", ["project", "my project"])
@pytest.mark.parametrize("build", ["make", "ninja"])
def test_a_header_that_a_build_knows_by_its_absolute_path_is_rebuilt(tmp_path, build, name):
    project = contained_project(tmp_path, name)
    built_program(project, build, value=2)
    wrong, right = "#define VALUE 3", "#define VALUE (1 + 1)"
    assert_judged_rightly(project, f"{build} && build/app", "include/value.h", wrong, right)


@pytest.mark.parametrize("layout", [checkout, linked_worktree, plain_folder])
def test_a_program_with_the_path_compiled_in_is_rebuilt(project, layout):
    built_program(project, "make", layout)
    assert_judged_rightly(project, "make && build/app", "data.txt", "3", "1")


def test_a_program_that_no_check_rebuilds_is_still_there(project):
    built_program(project, "ninja && cc -g -Iinclude -DDATA='\"data.txt\"' main.c -o build/tool")
    assert_judged_rightly(project, "build/tool", "data.txt", "3", "1")


@pytest.mark.parametrize("place", [".venv", "unignored", "{}/outside"])
def test_an_editable_install_gives_the_copys_code(project, tmp_path, place):
    place = place.format(tmp_path)
    environment(project, place)
    check = f"{place}/bin/python -B -c 'import widget; assert widget.VALUE == 2'"
    assert_judged_rightly(project, check, "src/widget.py", "VALUE = 3", "VALUE = 2")


def test_an_environments_scripts_and_activation_lead_to_the_copy(project):
    environment(project, ".venv")
    script = f"#!{project.root}/.venv/bin/python -B\nimport widget\nassert widget.VALUE == 2\n"
    project.write(".venv/bin/widget", script, executable=True)
    assert_judged_rightly(project, ". .venv/bin/activate; widget", "src/widget.py", "VALUE = 3", "VALUE = 2")


def test_the_users_own_python_path_and_sitecustomize_still_count(project):
    project.write("hooks/sitecustomize.py", "print('customized')\n")
    checkout(project)
    plan = project.agent_plan(f"{sys.executable} -B -c pass")
    assert run_leaving_untouched(project, plan, env={"PYTHONPATH": "hooks"}).output() == "customized"


def test_links_lead_where_they_would_from_the_projects_own_path(project):
    project.write(".gitignore", "node_modules/\n")
    project.write("lib/index.js", "module.exports = 1\n")
    project.write("../sibling/index.js", "module.exports = 2\n")
    checkout(project)
    as_user(project, 'ln -s "$PWD/lib" ../global; mkdir node_modules; cd node_modules; ln -s ../../sibling .')
    (project.root / "node_modules/direct").symlink_to(project.root / "lib")
    (project.root / "node_modules/linked").symlink_to(project.root.with_name("global"))
    check = """node -e 'process.exit(+["direct", "linked", "sibling"].some(name => require(name) != 2))'"""
    assert_judged_rightly(project, check, "lib/index.js", "module.exports = 3", "module.exports = 2")


def test_only_build_products_are_rewritten_and_they_are_no_change(project):
    text = f"{project.root}/a -I{project.root} file://{project.root}\r\n"
    others = f"{project.root}2 /mnt{project.root} $(top){project.root}"
    project.write(".gitignore", "*.log\n")
    for name in ("tracked.txt", "forced.log", "ignored.log"):
        project.write(name, (text + others).encode())
    checkout(project)
    git(project, "add", "-f", "forced.log")
    project.write("untracked.txt", (text + others).encode())
    steps = ["cksum tracked.txt forced.log untracked.txt", 'sed "s|$(pwd -P)|HERE|g" ignored.log | cksum']
    result = run_leaving_untouched(project, project.agent_plan(steps, writes=[]))
    project.write("../expected", (text.replace(str(project.root), "HERE") + others).encode())
    assert result.output() == as_user(project, f"{steps[0]}; cksum < ../expected").strip()
    assert "dropped" not in project.fleetrun("plan.yaml").console


def test_a_kept_copy_follows_what_git_tracks_and_what_the_machine_allows(project):
    project.write(".gitignore", "*.log\n")
    project.write("path.log", f"{project.root}\n")
    keep_copies(project)
    checkout(project)
    plan = project.agent_plan('test "$(cat path.log)" = "$(pwd -P)" && echo here; cksum path.log')
    plan["nodes"]["task"]["workspace"] = "copy"
    unchanged, launcher = as_user(project, "cksum path.log").strip(), project.launcher

    def output():
        return run_leaving_untouched(project, plan).output()

    assert output().startswith("here")
    assert list(Path(project.env["HOME"]).glob(".local/state/fleetrun/**/path.log"))
    assert output().startswith("here")
    git(project, "add", "-f", "path.log")
    assert output() == unchanged
    git(project, "rm", "-q", "--cached", "path.log")
    assert output().startswith("here")
    project.launcher = []
    if project.fleetrun("doctor", "--json").report["overlay"]["ok"]:
        assert output().endswith(unchanged)
    project.launcher = launcher
    assert output().startswith("here")


def test_a_build_product_that_lands_names_the_project(project):
    project.write(".gitignore", "build/\n")
    project.write("build/paths", f"{project.root}/old\n")
    checkout(project)
    check = {"run": ["sh", "-c", 'test "$(grep -c "^$(pwd -P)/" build/paths)" = 2']}
    node = {"run": ["sh", "-c", 'echo "$(pwd -P)/new" >> build/paths'], "outputs": ["build/paths"]}
    result, changed = run_and_compare(
        project, {"nodes": {"task": {**node, "workspace": "copy", "verify": [check]}}}
    )
    assert (result.statuses, changed) == ({"task": "passed"}, ["build/paths"]), result.node
    assert project.read("build/paths") == f"{project.root}/old\n{project.root}/new\n"


def test_a_later_node_gets_a_build_that_has_not_landed_and_adapting_it_is_no_edit(project):
    built_program(project, "true", value=2)
    steps = 'ninja; rm build/app; make; echo "$(pwd -P)" > build/where; ln -s "$(pwd -P)/data.txt" build/data'
    nodes = {
        "build": {"run": ["sh", "-ec", steps], "workspace": "copy"},
        "use": {"needs": ["build"], "run": ["sh", "-ec", USE], "writes": []},
    }
    result = run_leaving_untouched(project, {"land": "patch", "nodes": nodes})
    assert result.statuses == {"build": "passed", "use": "passed"}, result.nodes
    assert "dropped" not in project.fleetrun("plan.yaml").console


def test_a_program_that_lands_reads_the_projects_files(project):
    built_program(project, "true", value=2)
    assert project.run_node(run="make", workspace="copy").statuses == {"task": "passed"}
    assert as_user(project, "build/app; echo 3 > data.txt; build/app || echo differs") == "differs\n"


def test_the_copys_path_in_a_tracked_file_lands_as_the_projects(project):
    checkout(project)
    result, changed = run_and_compare(project, project.agent_plan("pwd -P > where.txt"))
    assert (changed, project.read("where.txt")) == (["where.txt"], f"{project.root}\n"), result.node


@pytest.mark.parametrize("route", ["{}", "$BUILD", "build"])
def test_a_build_folder_outside_the_project_cannot_pass_on_the_originals_code(project, tmp_path, route):
    outside = tmp_path / "outside"
    project.write("../outside/config.status", f"srcdir='{project.root}'\n")
    project.write("../outside/Makefile", f"built: {project.root}/value\n\tgrep -q right $< && touch $@\n")
    project.write(".gitignore", "/build\n")
    project.write("value", "right\n")
    checkout(project)
    as_user(project, f"ln -s {outside} build; make -C build")
    check = {"run": ["sh", "-c", f"make -C {route.format(outside)}"]}
    plan = project.agent_plan("echo wrong > value", verify=[check])
    result = run_leaving_untouched(project, plan, env={"BUILD": str(outside)} if "$" in route else {})
    assert result.error() == "VERIFY_FAILED"


def test_a_job_can_make_a_file_directly_in_the_temporary_folder(project, tmp_path):
    shared = tmp_path / "shared"
    (shared / "ssh").mkdir(parents=True)
    os.mknod(shared / "ssh/agent", stat.S_IFSOCK | 0o600)
    checkout(project)
    plan = project.agent_plan("true", verify=[{"run": f"touch {shared}/made"}])
    env = {"TMPDIR": str(shared), "SSH_AUTH_SOCK": str(shared / "ssh/agent")}
    assert run_leaving_untouched(project, plan, env=env).statuses == {"task": "passed"}
