"""A project in which to time fleetrun's interfaces: the command line, the dashboard and the MCP server."""

import json
import subprocess
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from typing import IO
from urllib.parse import urlsplit

from bench.harness import CLEAN, BenchError, Timer, time_command


class Project:
    def __init__(self, fleetrun: str, home: Path, files: Mapping[str, str]) -> None:
        self.root = home / "project"
        self.root.mkdir(parents=True)
        self.program = [*CLEAN, f"HOME={home}", fleetrun]
        for name, text in files.items():
            (self.root / name).write_text(text)

    def timer(self, arguments: str) -> Timer:
        return partial(time_command, [*self.program, *arguments.split()], self.root)

    def latest_archive(self) -> Path:
        return max(self.root.glob(".fleetrun/runs/*.tar.zst"))

    def latest_run(self) -> str:
        return self.latest_archive().name.removesuffix(".tar.zst")

    @contextmanager
    def server(self, *arguments: str) -> Iterator[tuple[IO[str], IO[str]]]:
        """Gives its stdin and stdout."""
        pipe = subprocess.PIPE
        with subprocess.Popen(
            [*self.program, *arguments],
            cwd=self.root,
            stdin=pipe,
            stdout=pipe,
            stderr=subprocess.DEVNULL,
            text=True,
        ) as process:
            assert process.stdin and process.stdout
            try:
                yield process.stdin, process.stdout
            finally:
                process.terminate()

    def time_request(self, path: str) -> float:
        """The first request to a new dashboard, which has nothing in memory yet."""
        with self.server("serve", "--port", "0") as (_, output):
            url = urlsplit(output.readline().strip())
            token = url.fragment.removeprefix("token=")
            start = time.perf_counter()
            connection = HTTPConnection(url.netloc)
            connection.request("GET", path, headers={"Authorization": f"Bearer {token}"})
            response = connection.getresponse()
            body = response.read()
            seconds = time.perf_counter() - start
            connection.close()
        if response.status != 200:
            raise BenchError(f"GET {path} gave {response.status}: {body[:200]!r}")
        return seconds

    def time_tool(self, name: str, **arguments: object) -> float:
        """One call to a new MCP server, after its handshake."""
        hello = {
            "protocolVersion": "2025-11-25",
            "capabilities": {},
            "clientInfo": {"name": "b", "version": "1"},
        }
        with self.server("mcp") as (requests, answers):

            def ask(method: str, params: Mapping[str, object]) -> str:
                request = {"jsonrpc": "2.0", "id": method, "method": method, "params": params}
                print(json.dumps(request), file=requests, flush=True)
                return answers.readline()

            ask("initialize", hello)
            start = time.perf_counter()
            answer = ask("tools/call", {"name": name, "arguments": arguments})
            seconds = time.perf_counter() - start
        if not json.loads(answer).get("result", {}).get("structuredContent", {}).get("ok"):
            raise BenchError(f"the tool {name} gave {answer[:200]}")
        return seconds
