"""Real build tools in a copy that has a path of its own, on what they built in the original."""

import os
import shutil
import sys
from pathlib import Path

import pytest
from copies import as_user, assert_judged_rightly, contained_project
from workspaces import checkout

CMAKE = """
cmake_minimum_required(VERSION 3.13)
project(widget C)
add_library(value SHARED value.c)
add_executable(app main.c)
target_link_libraries(app value)
enable_testing()
add_test(NAME app COMMAND app)
"""
PYPROJECT = """
[project]
name = "widget"
version = "1"
scripts = {widget = "widget:main"}
"""
RUST_TEST = """
#[test]
fn the_data_is_right() {
    assert_eq!(std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/data.txt")).unwrap(), "2\\n");
}
"""


@pytest.fixture
def project(tmp_path):
    return contained_project(tmp_path)


def need(project, program):
    found = shutil.which(program) or pytest.skip(f"no {program} here")
    project.env["PATH"] += f":{Path(found).parent}"


@pytest.mark.parametrize("name", ["project", "my project", "linked"])
@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_cmake(tmp_path, generator, name):
    project = contained_project(tmp_path, name)
    need(project, "cmake")
    if name == "linked":
        (tmp_path / "link").symlink_to(project.root)
        project.env["PWD"] = str(tmp_path / "link")
    project.write(".gitignore", "build/\n")
    project.write("CMakeLists.txt", CMAKE)
    project.write("value.c", "int value(void) { return 2; }\n")
    project.write("main.c", "int value(void);\nint main(void) { return value() != 2; }\n")
    checkout(project)
    as_user(project, f"cmake -G '{generator}' -B build && cmake --build build")
    check = "cmake --build build && ctest --test-dir build"
    assert_judged_rightly(project, check, "value.c", "no C", "int value(void) { return 1 + 1; }")
    wrong, right = "int value(void) { return 3; }", "int value(void) { return 4 / 2; }"
    assert_judged_rightly(project, f"cmake -B build && {check}", "value.c", wrong, right)


def test_meson(project):
    need(project, "meson")
    project.write("meson.build", "project('widget', 'c')\ntest('app', executable('app', 'main.c'))\n")
    project.write("main.c", "int main(void) { return 0; }\n")
    checkout(project)
    as_user(project, "meson setup build && ninja -C build")
    wrong, right = "int main(void) { return 1; }", "int main(void) { return 1 - 1; }"
    assert_judged_rightly(project, "meson test -C build", "main.c", wrong, right)


@pytest.mark.parametrize("place", [".venv", "{}/outside"])
@pytest.mark.parametrize("package", ["src/widget", "widget"])
def test_pip(project, tmp_path, package, place):
    """setuptools writes a .pth file for the first layout, and an import hook for the second."""
    for module in ("ensurepip", "setuptools", "wheel"):
        pytest.importorskip(module)
    place = place.format(tmp_path)
    project.write(".gitignore", ".venv/\n*.egg-info/\n")
    project.write("pyproject.toml", PYPROJECT)
    project.write(f"{package}/__init__.py", "def main(): return 1\n")
    checkout(project)
    as_user(project, f"{sys.executable} -m venv --system-site-packages {place}")
    as_user(project, f"{place}/bin/pip install --no-index --no-build-isolation -e .")
    wrong, right = "def main(): return 3", "def main(): pass"
    assert_judged_rightly(project, f"{place}/bin/widget", f"{package}/__init__.py", wrong, right)


def test_npm(project):
    project.write(".gitignore", "node_modules/\n")
    project.write("lib/package.json", {"name": "lib", "version": "1.0.0"})
    project.write("lib/index.js", "module.exports = 1\n")
    project.write("../sibling/package.json", {"name": "sibling", "version": "1.0.0"})
    project.write("../sibling/index.js", "module.exports = 2\n")
    project.write("check.js", "process.exit(+(require('lib') != require('sibling')))\n")
    project.write("package.json", {"workspaces": ["lib"], "scripts": {"test": "node check.js"}})
    as_user(project, "npm install --offline --no-audit ../sibling")
    checkout(project)
    assert_judged_rightly(project, "npm test", "lib/index.js", "module.exports = 3", "module.exports = 2")


def test_cargo(project):
    need(project, "cargo")
    project.env["RUSTUP_HOME"] = os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup"))
    project.write(".gitignore", "target/\n")
    project.write("Cargo.toml", '[package]\nname = "widget"\nversion = "1.0.0"\nedition = "2021"\n')
    project.write("src/lib.rs", RUST_TEST)
    project.write("data.txt", "1\n")
    as_user(project, "cargo test --offline --no-run")
    checkout(project)
    assert_judged_rightly(project, "cargo test --offline --lib", "data.txt", "3", "2")
