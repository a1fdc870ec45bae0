"""A mock of the providers' login servers, which renews any token that it is shown."""

import json
import ssl
import subprocess
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HOSTS = ("platform.claude.com", "oauth2.googleapis.com", "auth.openai.com")
SCOPE = "user:inference"


class Handler(BaseHTTPRequestHandler):
    def do_CONNECT(self):
        """The CLIs' addresses are fixed, so this is their proxy. It answers, and passes nothing on."""
        if self.path.partition(":")[0] not in HOSTS:
            return self.send_error(403)
        self.send_response(200)
        self.end_headers()
        with suppress(OSError), self.server.tls.wrap_socket(self.connection, server_side=True) as inner:
            Handler(inner, self.client_address, self.server)

    def do_POST(self):
        asked = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        if not self.path.endswith("/token"):
            return self.send_error(404)
        self.server.asked.append(asked)
        body = json.dumps(self.server.tokens).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def login_server(project, token):
    """Points the project's CLIs at one that hands out `token`. Gives the list of the requests' bodies."""
    certificate, key = project.home / "login-server.pem", project.home / "login-server.key"
    names = ",".join(f"DNS:{host}" for host in HOSTS)
    request = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=mock "
        f"-addext basicConstraints=CA:FALSE -addext subjectAltName={names}"
    )
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        server.tls.load_cert_chain(certificate, key)
        server.tokens = {"access_token": token, "refresh_token": token, "expires_in": 36000, "scope": SCOPE}
        server.asked = []
        project.env.update(
            HTTPS_PROXY=f"http://127.0.0.1:{server.server_port}",
            NO_PROXY="127.0.0.1",
            NODE_EXTRA_CA_CERTS=str(certificate),
            CODEX_CA_CERTIFICATE=str(certificate),
        )
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield server.asked
        finally:
            server.shutdown()
