"""A client of `fleetrun mcp`, which holds every result to the tool's own output schema."""

import json
import subprocess

from jsonschema import Draft202012Validator


class Client:
    def __init__(self, project, *arguments, **options):
        self.project, self.ids, self.replies, self.notifications = project, 0, {}, []
        self.process = project.start("mcp", *arguments, stdin=subprocess.PIPE, **options)
        self.greeting = self.request("initialize", protocolVersion="2025-06-18")["result"]
        self.notify("notifications/initialized")
        self.tools = {tool["name"]: tool for tool in self.request("tools/list")["result"]["tools"]}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.ending = self.project.finish(self.process)
        assert self.ending.status == 0, self.ending

    def write(self, line):
        self.process.stdin.write(line + b"\n")
        self.process.stdin.flush()

    def notify(self, method, **params):
        self.write(json.dumps({"jsonrpc": "2.0", "method": method, "params": params}).encode())

    def send(self, method, **params):
        self.ids += 1
        request = {"jsonrpc": "2.0", "id": self.ids, "method": method, "params": params}
        self.write(json.dumps(request).encode())
        return self.ids

    def read(self):
        message = json.loads(self.process.stdout.readline())
        if "method" in message:
            self.notifications.append(message)
        else:
            self.replies[message["id"]] = message

    def reply(self, request_id):
        while request_id not in self.replies:
            self.read()
        return self.replies.pop(request_id)

    def request(self, method, **params):
        return self.reply(self.send(method, **params))

    def envelope(self, tool, **arguments):
        result = self.request("tools/call", name=tool, arguments=arguments)["result"]
        envelope, [text] = result["structuredContent"], result["content"]
        assert json.loads(text["text"]) == envelope and result["isError"] != envelope["ok"]
        assert len(text["text"].encode()) < 50_000
        Draft202012Validator(self.tools[tool]["outputSchema"]).validate(envelope)
        return envelope

    def data(self, tool, **arguments):
        envelope = self.envelope(tool, **arguments)
        assert envelope["ok"], envelope
        return envelope["data"]

    def refusal(self, tool, **arguments):
        """The error, as "CODE: message"."""
        envelope = self.envelope(tool, **arguments)
        assert not envelope["ok"], envelope
        return "{code}: {message}".format(**envelope["error"])
