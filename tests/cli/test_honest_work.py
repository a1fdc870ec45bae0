"""Real projects build and test inside a workspace, with their ignored dependencies and their usual caches."""

from pathlib import Path

from workspaces import checkout, git, machine, run_and_compare

MEND_C = "sed -i 's/a - b/a + b/' src/add.c"
MEND_JS = "sed -i 's/a - b/a + b/' src/add.js"
MEND_PY = "sed -i 's/a - b/a + b/' src/adder.py"
PYTHON = "/usr/bin/python3"


def landed(project, backend, *steps, **keys):
    """What lands from an agent that must pass, and that gives up if one of its steps fails."""
    plan = project.agent_plan(["set -e", *steps], workspace=backend, **keys)
    result, changed = run_and_compare(project, plan)
    assert result.statuses == {"task": "passed"}, result.node
    return changed


def prepare(project, *commands):
    """Runs commands in the user's own tree."""
    result = project.run_node(run="\n".join(commands), shell=True)
    assert result.status == 0, result.node


def write_c_project(project):
    project.write("src/add.c", "int add(int a, int b) { return a - b; }\n")
    project.write("tests/test_add.c", "int add(int, int);\nint main(void) { return add(2, 3) != 5; }\n")
    project.write(
        "Makefile",
        "test: build/test_add\n\tbuild/test_add\n"
        "build/test_add: build/src/add.o build/tests/test_add.o\n\tcc $^ -o $@\n"
        "build/%.o: %.c\n\tmkdir -p $(@D)\n\tcc -c $< -o $@\n",
    )
    project.write(".gitignore", "build/\n")
    checkout(project)


def write_node_project(project):
    project.write("package.json", {"name": "adder", "version": "1.0.0", "scripts": {"test": "judge"}})
    project.write("src/add.js", "module.exports = (a, b) => a - b;\n")
    project.write("test/add.js", "require('node:assert').equal(require('../src/add')(2, 3), 5);\n")
    project.write("node_modules/judge/package.json", {"name": "judge", "version": "1.0.0", "bin": "cli.js"})
    project.write(
        "node_modules/judge/cli.js",
        """
        #!/usr/bin/env node
        require('node:fs').mkdirSync('node_modules/.cache/judge', {recursive: true});
        require(process.cwd() + '/test/add.js');
        """,
        executable=True,
    )
    (project.root / "node_modules/.bin").mkdir()
    (project.root / "node_modules/.bin/judge").symlink_to("../judge/cli.js")
    project.write(".npmrc", "offline=true\nupdate-notifier=false\naudit=false\nfund=false\n")
    project.write(".gitignore", "node_modules/\n")
    checkout(project)


def write_python_project(project):
    project.write("src/adder.py", "def add(a, b):\n    return a - b\n")
    project.write("tests/test_add.py", "from adder import add\ndef test_add():\n    assert add(2, 3) == 5\n")
    project.write(".gitignore", ".venv/\n__pycache__/\n")
    project.write(
        "install.sh",
        f"""
        set -e
        {PYTHON} -m venv --without-pip --system-site-packages .venv
        # What `pip install -e .` leaves behind.
        echo "$PWD/src" > "$(echo .venv/lib/python*/site-packages)/adder.pth"
        """,
    )
    project.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    checkout(project)


def test_c_builds_from_nothing(anyones_project, backend):
    write_c_project(anyones_project)
    keys = {"writes": ["src/**"], "verify": [{"run": "make test"}]}
    assert landed(anyones_project, backend, MEND_C, "make test", **keys) == ["src/add.c"]


def test_c_rebuilds_only_what_changed_over_the_users_objects(project, backend):
    write_c_project(project)
    prepare(project, "make build/test_add")
    check = {"run": "make test", "matches": "cc -c src/add.c", "not_matches": "cc -c tests/"}
    assert landed(project, backend, MEND_C, "make test", writes=["src/**"], verify=[check]) == ["src/add.c"]


def test_the_users_make_sees_that_a_landed_file_is_new(project, backend):
    write_c_project(project)
    prepare(project, "make build/test_add")
    landed(project, backend, MEND_C, "touch -d 2001-01-01 src/add.c")
    assert project.run_node(run="make test").status == 0


def test_node_uses_its_ignored_dependencies(anyones_project, backend):
    write_node_project(anyones_project)
    keys = {"writes": ["src/**"], "verify": [{"run": "npm test"}]}
    assert landed(anyones_project, backend, MEND_JS, "npm test", **keys) == ["src/add.js"]


def test_package_json_may_change_but_for_its_scripts(project, backend):
    write_node_project(project)
    changed = landed(project, backend, MEND_JS, "npm pkg set version=1.0.1", verify=[{"run": "npm test"}])
    assert changed == ["package.json", "src/add.js"]


def test_python_tests_with_bytecode_and_pytests_cache(anyones_project, backend):
    write_python_project(anyones_project)
    test = f"{PYTHON} -m pytest -q tests"
    keys = {"writes": ["src/**"], "env": {"PYTHONPATH": "src"}, "verify": [{"run": test}]}
    assert landed(anyones_project, backend, MEND_PY, test, **keys) == ["src/adder.py"]


def test_setup_points_the_users_virtual_environment_at_each_view(project, backend):
    write_python_project(project)
    prepare(project, "sh install.sh")
    test = ".venv/bin/python -m pytest -q tests"
    keys = {"writes": ["src/**"], "setup": "sh install.sh", "verify": [{"run": test}]}
    assert landed(project, backend, MEND_PY, test, **keys) == ["src/adder.py"]


def test_an_editable_install_never_passes_on_the_old_code(project, backend):
    write_python_project(project)
    prepare(project, MEND_PY, "sh install.sh")
    check = {"run": [".venv/bin/python", "-c", "import adder; assert adder.add(2, 3) == 5"]}
    result = project.run_agent("sed -i 's/a + b/a * b/' src/adder.py", verify=[check], workspace=backend)
    assert result.error() == "VERIFY_FAILED", result.node


def test_a_check_may_run_a_script_that_the_agent_is_to_write(project, backend):
    checkout(project)
    assert landed(project, backend, "echo true > new.sh", verify=[{"run": "sh new.sh"}]) == ["new.sh"]


def test_an_agent_may_use_git_as_it_likes(project, backend):
    write_c_project(project)
    steps = ["git switch -qc fix", MEND_C, "git stash -q", "git stash pop -q", "git commit -qam Add"]
    assert landed(project, backend, *steps, "git gc -q", writes=["src/**"]) == ["src/add.c"]
    assert git(project, "status", "--short", "src") == " M src/add.c\n"


def test_touching_or_restoring_a_protected_file_is_no_change(project, backend):
    write_c_project(project)
    steps = ["touch Makefile", "echo '// Debugging.' >> tests/test_add.c", "git checkout -q tests", MEND_C]
    assert landed(project, backend, *steps, writes=["src/**"]) == ["src/add.c"]


def test_a_link_within_the_project_lands(project, backend):
    write_c_project(project)
    assert landed(project, backend, "ln -s ../src/add.c tests/add.c") == ["tests/add.c"]
    assert (project.root / "tests/add.c").readlink() == Path("../src/add.c")


def test_temporary_folders_and_devices_are_writable(project, backend):
    steps = ['f=$(mktemp); echo x > "$f"; rm "$f"', "rm $(mktemp -p /var/tmp)", "echo x > /dev/null"]
    assert landed(project, backend, *steps, "touch made") == ["made"]


def test_tool_caches_are_writable_in_a_home_that_is_not(project, backend, outside):
    project.env["HOME"] = str(outside)
    for cache in (".cache", ".npm"):
        (outside / cache).mkdir()
    steps = ["mkdir -p ~/.cache/pip", "touch ~/.cache/pip/wheel ~/.npm/index", "touch ~/.profile || touch no"]
    assert landed(project, backend, *steps, "ls ~/.cache/pip/wheel ~/.npm/index") == ["no"]
    is_shared = not machine()["private"]["ok"]
    assert [(outside / name).exists() for name in (".cache/pip/wheel", ".npm/index")] == [is_shared] * 2


def test_a_tool_can_start_its_cache_in_a_new_home(project, backend, outside):
    project.env["HOME"] = str(outside)
    assert landed(project, backend, "mkdir -p ~/.cache/pip ~/.npm/_logs", "touch made") == ["made"]


def test_the_projects_path_in_arguments_and_variables_leads_to_the_view(project, backend):
    project.write("value.txt", "old\n")
    path = str(project.root / "value.txt")
    keys = {"env": {"VALUE": path}, "verify": [{"run": ["grep", "new", path]}]}
    assert landed(project, backend, 'echo new > "$VALUE"', **keys) == ["value.txt"]
