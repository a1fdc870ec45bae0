"""Runs the real agent CLIs through fleetrun, against a mock model. One scenario serves all five:

    def test_it(project, model, cli):
        project.write("a.txt", "old\\n")
        model.play(cli.read("a.txt"), cli.edit("a.txt", "old", "new"), cli.shell("cat a.txt"), "Done.")
        result = project.run(cli.plan(writes=["a.txt"]))   # One node, `task`; cli.entry() is its agent.
        assert result.output() == "Done." and "old" in model.heard(1)

`make extended EXTENDED='-k codex'` builds, installs the CLIs in $FLEETRUN_CLIS and tests. To test alone:
`tests/extended/isolate python3 -m pytest tests/extended -k codex`, with $FLEETRUN and $FLEETRUN_CLIS set.
A few tests run the CLIs as an ordinary user. With TESTS_USER=ordinary, the others do too.
"""

import os
import pwd
import socket
import stat
import subprocess
from pathlib import Path

from support import REPOSITORY
from workspaces import LaunchedProject

INSTALLED = Path(os.environ.get("FLEETRUN_CLIS") or REPOSITORY / "build/clis").resolve()
KEY_ENV = "MOCK_API_KEY"
KEY = "mock-key-that-opens-nothing"

# The kernel gives these, unconfigured, to every new namespace if their modules are loaded.
IDLE_TUNNELS = {"tunl0", "sit0", "gre0", "gretap0", "erspan0", "ip_vti0", "ip6_vti0", "ip6tnl0", "ip6gre0"}


def is_isolated():
    """Whether `isolate` made this network, so that no CLI can reach a real service or a local proxy."""
    network = os.readlink("/proc/self/ns/net")
    interfaces = {name for _, name in socket.if_nameindex()} - IDLE_TUNNELS
    return os.environ.get("FLEETRUN_OUTER_NETWORK", network) != network and interfaces == {"lo"}


def installed(name):
    """The path of a program that `install` put there. No other copy is ever run."""
    path = INSTALLED / name / "node_modules/.bin" / name
    assert path.exists(), f"{path} is missing: run tests/extended/install"
    return path


class HousedProject(LaunchedProject):
    """A project of "root", which `isolate` makes of anyone, or of an "ordinary" user, with HOME elsewhere."""

    def __init__(self, folder, home, who):
        super().__init__(folder, {"root": None, "ordinary": pwd.getpwnam("nobody")}[who])
        self.home = home
        self.env["HOME"] = str(home)
        self.needs(home, INSTALLED)

    def needs(self, *paths):
        """If `nobody` cannot be had, or cannot get to these, the tester gives up root in a user namespace."""
        if not self.user:
            return
        is_mapped = int(Path("/proc/self/uid_map").read_text().split()[2]) > self.user.pw_uid
        is_open = all(folder.stat().st_mode & stat.S_IXOTH for path in paths for folder in path.parents)
        if not (is_mapped and is_open):
            # Not nobody's id, which there would seem to own every stranger's file.
            self.launcher = ["unshare", "--map-user=daemon", "--map-group=daemon"]
            self.user = None

    def start(self, *arguments, **options):
        if self.user:
            subprocess.run(["chown", "-hR", f"{self.user.pw_uid}:{self.user.pw_gid}", self.home], check=True)
        return super().start(*arguments, **options)


def tool(name, arguments):
    """A turn in which the model calls one tool."""
    return {"tool": {"name": name, "input": arguments}}


class Cli:
    """One CLI in one project. Each kind gives `read`, `edit` and `shell` as turns that call its own tools.

    `edit` replaces a whole line, in a file that has been read. `wire_effort` finds the effort in a request.
    `login` is the file below HOME in which it keeps one that expires.
    """

    name = model = login = None
    url_path = ""

    def __init__(self, project, url):
        self.url = url
        folders = [installed(self.name).parent, installed("node").parent, "/usr/bin", "/bin"]
        project.env.update({"PATH": ":".join(map(str, folders)), KEY_ENV: KEY})

    def entry(self, **keys):
        """This CLI as an agent of a fleet."""
        url = self.url + self.url_path
        return {"uses": self.name, "model": self.model, "base_url": url, "key_env": KEY_ENV, **keys}

    def plan(self, entry=None, roles=None, **keys):
        """A plan of one node, `task`, which this CLI does as `coder`."""
        return {
            "fleet": {"agents": {"coder": entry or self.entry()}, **({"roles": roles} if roles else {})},
            "nodes": {"task": {"agent": "coder", "prompt": "Mend the widget.", **keys}},
        }

    def wire_model(self, request):
        return request["body"]["model"]


class Claude(Cli):
    name, model = "claude", "claude-opus-4-6"
    login = ".claude/.credentials.json"

    def read(self, path):
        return tool("Read", {"file_path": path})

    def edit(self, path, old, new):
        return tool("Edit", {"file_path": path, "old_string": old, "new_string": new})

    def shell(self, command):
        return tool("Bash", {"command": command})

    def wire_effort(self, request):
        return request["body"]["output_config"]["effort"]


class Codex(Cli):
    name, model, url_path = "codex", "gpt-5.5", "/v1"
    login = ".codex/auth.json"

    def read(self, path):
        return self.shell(f"cat {path}")

    def edit(self, path, old, new):
        new = new.replace("\n", "\n+")
        patch = f"*** Begin Patch\n*** Update File: {path}\n@@\n-{old}\n+{new}\n*** End Patch\n"
        return tool("apply_patch", patch)

    def shell(self, command):
        return tool("exec_command", {"cmd": command, "yield_time_ms": 30000})

    def wire_effort(self, request):
        return request["body"]["reasoning"]["effort"]


class Gemini(Cli):
    name, model = "gemini", "gemini-3.1-pro-preview"
    login = ".gemini/oauth_creds.json"

    def read(self, path):
        return tool("read_file", {"file_path": path})

    def edit(self, path, old, new):
        change = {"instruction": "Mend it.", "old_string": old, "new_string": new}
        return tool("replace", {"file_path": path, **change})

    def shell(self, command):
        return tool("run_shell_command", {"command": command})

    def wire_model(self, request):
        return request["path"].partition("/models/")[2].partition(":")[0]

    def wire_effort(self, request):
        return request["body"]["generationConfig"]["thinkingConfig"]["thinkingLevel"].lower()


class Opencode(Cli):
    name, model, url_path = "opencode", "mock-coder", "/v1"
    login = ".local/share/opencode/auth.json"

    def read(self, path):
        return tool("read", {"filePath": path})

    def edit(self, path, old, new):
        return tool("edit", {"filePath": path, "oldString": old, "newString": new})

    def shell(self, command):
        return tool("bash", {"command": command})

    def wire_effort(self, request):
        return request["body"]["reasoning_effort"]


class Dsh(Cli):
    name, model = "dsh", "deepseek-v4-pro"

    def read(self, path):
        return tool("read", {"file_path": path})

    def edit(self, path, old, new):
        return tool("edit", {"file_path": path, "old_string": old, "new_string": new})

    def shell(self, command):
        return tool("bash", {"command": command, "description": "Run a command"})

    def wire_effort(self, request):
        return request["body"]["reasoning_effort"]


CLIS = {kind.name: kind for kind in (Claude, Codex, Gemini, Opencode, Dsh)}
