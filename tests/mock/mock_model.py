"""Runs mock-model.mjs, whose opening comment says what a turn may hold.

    with MockModel(tmp_path) as model:
        model.play({"status": 429}, {"text": "Done."})
        ...  # Point an agent at model.url.
        assert model.requests[1]["body"]["model"] == "small"
"""

import http.client
import json
import subprocess
from contextlib import closing
from pathlib import Path

SERVER = Path(__file__).with_name("mock-model.mjs")


class MockModel:
    """A model server on a free loopback port. Given a `key`, it answers 401 to requests without it."""

    def __init__(self, folder, key=None, node="node"):
        self.key = key
        self.log = folder / "mock-requests.jsonl"
        self.log.write_text("")
        script = folder / "mock-script.json"
        script.write_text('{"turns": []}')
        self.process = subprocess.Popen([node, SERVER, script, "--log", self.log], stdout=subprocess.PIPE)
        self.url = self.process.stdout.readline().decode().strip()
        assert self.url, "the mock model did not start"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self.process:
            self.process.kill()

    def play(self, *turns, **settings):
        """Starts a new script, and forgets the requests so far. A string is a turn of that text."""
        turns = [{"text": turn} if isinstance(turn, str) else turn for turn in turns]
        with closing(http.client.HTTPConnection(self.url.removeprefix("http://"))) as connection:
            connection.request("PUT", "/script", json.dumps({"turns": turns, "key": self.key, **settings}))
            assert connection.getresponse().status == 200
        self.log.write_text("")

    @property
    def requests(self):
        """The requests for a turn, in order, as {ms, method, path, api, turn, body}."""
        entries = [json.loads(line) for line in self.log.read_bytes().splitlines()]
        return [entry for entry in entries if entry["turn"] not in (None, "aside")]

    def heard(self, index=-1):
        """The body of one request, as JSON text to search."""
        return json.dumps(self.requests[index]["body"], ensure_ascii=False)
