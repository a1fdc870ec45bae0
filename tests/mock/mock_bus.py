"""A bus that speaks AntLegion's protocol 2.0 or 3.0, on a loopback port of its own.

    with MockBus("3.0", claim_timeout=1) as bus:
        task = bus.publish("task.build", {"target": "all"})
        ...  # Point a client at bus.url.
        assert bus.state(task) == ("resolved", "worker-a")

It keeps its port through stop(), start() and reset(). It does not compact, nor limit chains of parents.
"""

import hashlib
import hmac
import json
import re
import secrets
import socket
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

SIGNING_KEY = b"transcript-test-key"
LIFECYCLE_REFS = ("claim_of", "release_of", "resolves", "tombstones")
LIMITS = {"maxPayloadBytes": 1 << 20, "maxRefsKeys": 64, "maxStringBytes": 256, "maxNonceBytes": 128}


class Refusal(Exception):
    """Its arguments are the status and the text of the error."""


def key_order(key):
    is_index = re.fullmatch("0|[1-9][0-9]{0,8}", key)
    return (0, int(key)) if is_index else (1, key.encode("utf-16-be", "surrogatepass"))


def canonical(value, is_old=False, key=None):
    gap = " " * is_old
    if isinstance(value, dict):
        names = sorted(value, key=key_order)
        members = (f"{canonical(name)}:{gap}{canonical(value[name], is_old, name)}" for name in names)
        return "{" + f",{gap}".join(members) + "}"
    if isinstance(value, list):
        return "[" + f",{gap}".join(canonical(item, is_old) for item in value) + "]"
    if type(value) in (int, float) and abs(value) < 1e21 and value == int(value):
        return str(int(value)) + ".0" * (is_old and key == "ts")
    return json.dumps(value, ensure_ascii=False)


def encode(text):
    return text.encode(errors="backslashreplace")


def check_strictly(fact):
    """The rules that 3.0 adds."""
    refs = fact["refs"]
    if not re.fullmatch(r"[\w-]+(\.[\w-]+)*", str(fact["type"]), re.ASCII):
        raise Refusal(400, "type: must be dotted segments of [A-Za-z0-9_-]")
    if not isinstance(fact["payload"], dict) or not isinstance(refs, dict) or fact.get("nonce") == "":
        raise Refusal(400, "payload and refs must be objects, and a nonce not empty")
    for name, value in refs.items():
        if not value or not isinstance(value, str):
            raise Refusal(400, f'refs.{name}: must be a non-empty string (null and "" are rejected)')
    if len(named := [name for name in LIFECYCLE_REFS if name in refs]) > 1:
        raise Refusal(400, f"refs: at most one lifecycle ref per fact, got {', '.join(named)}")
    if len(refs) > LIMITS["maxRefsKeys"]:
        raise Refusal(413, "refs: too many keys")
    for name, text, limit in (
        ("payload", canonical(fact["payload"]), LIMITS["maxPayloadBytes"]),
        ("nonce", fact.get("nonce", ""), LIMITS["maxNonceBytes"]),
        ("type", fact["type"], LIMITS["maxStringBytes"]),
        ("author", fact["author"], LIMITS["maxStringBytes"]),
        ("refs.subject", refs.get("subject", ""), LIMITS["maxStringBytes"]),
    ):
        if len(encode(str(text))) > limit:
            raise Refusal(413, f"{name}: exceeds {limit} bytes")


def whole_number(query, name, default, least):
    text = query.get(name, str(default))
    if not re.fullmatch("[0-9]+", text) or int(text) < least:
        raise Refusal(400, f"{name} must be a {'positive' if least else 'non-negative'} integer")
    return int(text)


def glob_matches(glob, text):
    return re.fullmatch(re.escape(glob).replace(r"\*", ".*").replace(r"\?", "."), str(text), re.DOTALL)


def ref(fact, name):
    return fact["refs"].get(name) if isinstance(fact["refs"], dict) else None


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        bus = self.server.bus
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {}
        try:
            if bus.token and self.headers.get("Authorization") != f"Bearer {bus.token}":
                raise Refusal(401, "unauthorized")
            reply = bus.intercept and bus.intercept(self.command, self.path, body)
            status, value = reply or bus.route(self.command, self.path, body, headers)
        except Refusal as refusal:
            status, value = refusal.args[0], {"error": refusal.args[1]}
        is_raw = isinstance(value, bytes)
        data = value if is_raw else json.dumps(value, separators=(",", ":")).encode()
        headers["content-type"] = "text/plain" if is_raw else "application/json"
        headers["content-length"] = len(data)
        with suppress(ConnectionError):
            self.send_response(status)
            for name, text in headers.items():
                self.send_header(name, text)
            self.end_headers()
            self.wfile.write(data)

    do_GET = do_POST = answer

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 128
    allow_reuse_port = True


class MockBus:
    """Given a `token`, it answers 401 to requests without it. `facts` is the log.

    `intercept(method, path, body)`, if set, sees each request first. It may return (status, JSON or bytes) to
    answer in the bus's place.
    """

    def __init__(self, protocol="3.0", claim_timeout=2, token=None):
        self.protocol, self.claim_timeout, self.token = protocol, claim_timeout, token
        self.is_old = protocol == "2.0"
        self.intercept = self.server = None
        self.lock = threading.RLock()
        self.reset()
        # Bound but not listening: a stopped bus refuses connections, and nothing else gets its port.
        self.holder = socket.socket()
        self.holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        self.holder.bind(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self.holder.getsockname()[1]}"
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
        self.holder.close()

    def start(self):
        self.server = Server(self.holder.getsockname(), Handler)
        self.server.bus = self
        self.started = time.time()
        threading.Thread(target=self.server.serve_forever, args=(0.02,), daemon=True).start()

    def stop(self):
        if self.server:
            self.server.shutdown()
            self.server.server_close()
            self.server = None

    def reset(self):
        """Empties the log, and returns what it held."""
        with self.lock:
            before = getattr(self, "facts", [])
            self.facts, self.by_id, self.dedup_hits = [], {}, 0
            return before

    def publish(self, type, payload=None, author="tester", **refs):
        """Appends a new fact, even while stopped, and returns its id."""
        fact = {"type": type, "author": author, "ts": time.time(), "nonce": secrets.token_hex(8)}
        return self.append({**fact, "payload": payload, "refs": refs})["id"]

    def find(self, type="*", author=None, **refs):
        return [
            fact
            for fact in list(self.facts)
            if glob_matches(type, fact["type"])
            and author in (None, fact["author"])
            and all(ref(fact, name) == value for name, value in refs.items())
        ]

    def state(self, target, now=None):
        """The lifecycle fold: (state, owner)."""
        claims = []
        for fact in list(self.facts):
            author = fact["author"]
            if fact["type"] == "_.tombstone" and ref(fact, "tombstones") == target:
                if self.is_old or author == self.by_id[target]["author"]:
                    return "dead", None
                continue
            claims = self.live(claims, fact["recv"])
            if ref(fact, "claim_of") == target:
                claims.append(fact)
            elif ref(fact, "release_of") == target:
                claims = [claim for claim in claims if claim["author"] != author]
            elif ref(fact, "resolves") == target:
                if claims[0]["author"] == author if claims else self.is_old:
                    return "resolved", author if claims else None
        claims = self.live(claims, now or time.time())
        return ("claimed", claims[0]["author"]) if claims else ("open", None)

    def live(self, claims, now):
        return [claim for claim in claims if now <= claim["recv"] + self.claim_timeout]

    def append(self, sent):
        """Stores a fact as a client sent it, and returns the receipt."""
        if not isinstance(sent, dict) or any(sent.get(name) is None for name in ("type", "author", "ts")):
            raise Refusal(400, "type, author, ts are required")
        fact = {name: sent[name] for name in ("type", "author", "ts", "nonce") if name in sent}
        fact |= {name: {} if sent.get(name) is None else sent[name] for name in ("payload", "refs")}
        if not self.is_old:
            check_strictly(fact)
        identity = self.hash(fact)
        if sent.get("id", identity) != identity:
            status = 409 if self.is_old else 400
            raise Refusal(status, f"id mismatch: client sent {sent['id']}, computed {identity}")
        with self.lock:
            deduped = identity in self.by_id
            self.dedup_hits += deduped
            if not deduped:
                fact = {"seq": len(self.facts) + 1, "recv": round(time.time(), 3), "id": identity, **fact}
                signed = "|".join(str(fact[name]) for name in ("id", "author", "type", "ts", "recv", "seq"))
                fact["sig"] = hmac.new(SIGNING_KEY, encode(signed), "sha256").hexdigest()
                self.by_id[identity] = fact
                self.facts.append(fact)
            stored = self.by_id[identity]
        return {name: stored[name] for name in ("seq", "recv", "id", "sig")} | {"deduped": deduped}

    def hash(self, fact):
        hashed = dict(fact)
        if isinstance(fact["refs"], dict):
            hashed["refs"] = {name: value for name, value in fact["refs"].items() if value not in (None, "")}
        hashed = {name: value for name, value in hashed.items() if value or name not in ("refs", "nonce")}
        return hashlib.sha256(encode(canonical(hashed, self.is_old))).hexdigest()

    def info(self):
        count = len(self.facts)
        info = {"protocol": self.protocol, "head_seq": count, "facts": count, "log_entries": count}
        info |= {"log_bytes": 0, "fsync": "everysec", "dedup_hits": self.dedup_hits, "secret_stable": True}
        info |= {"sig_failures": 0, "max_depth": 64, "uptime_seconds": int(time.time() - self.started)}
        added = {"id_failures": 0, "truncated_at": None, "claim_timeout": self.claim_timeout}
        return info if self.is_old else info | added | {"limits": LIMITS}

    def page(self, query, headers):
        since, limit = whole_number(query, "since", 0, 0), min(whole_number(query, "limit", 100, 1), 10000)
        refs = [(name[len("refs."):], value) for name, value in query.items() if name.startswith("refs.")]
        found = [
            fact
            for fact in self.facts[since:]
            if ("type" not in query or glob_matches(query["type"], fact["type"]))
            and query.get("author") in (None, fact["author"])
            and all(ref(fact, name) == value for name, value in refs[:1])
        ][:limit]
        headers["x-max-seq"] = found[-1]["seq"] if found else since
        return found

    def route(self, method, target, body, headers):
        url = urlsplit(target)
        match method, url.path.split("/")[1:]:
            case "POST", ["facts"]:
                try:
                    receipt = self.append(json.loads(body))
                except ValueError:
                    raise Refusal(400, "invalid JSON body") from None
                return 200 if receipt["deduped"] else 201, receipt
            case "GET", ["info"]:
                return 200, self.info()
            case "GET", ["health"]:
                return 200, {"status": "ok", "protocol": self.protocol, "head_seq": len(self.facts)}
            case "GET", ["facts"]:
                return 200, self.page(dict(parse_qsl(url.query)), headers)
            case "GET", ["facts", "head"]:
                return 200, {"head_seq": len(self.facts)}
            case "GET", ["facts", identity]:
                if fact := self.by_id.get(identity):
                    return 200, fact
                raise Refusal(404, "not found")
        return 404, b"404 Not Found"
