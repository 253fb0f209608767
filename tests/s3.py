"""A real S3 server on loopback, and a proxy in front of it that counts requests and misbehaves."""

import http.client
import json
import shutil
import subprocess
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from obstore.exceptions import BaseError
from obstore.store import S3Store

from tests.commands import free_port
from tests.servers import wait_until

BUCKET, KEY, SECRET = "bucket", "made-up-key", "made-up-secret"


def environment(port):
    """With a key and an endpoint, no client asks any other host."""
    return {
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_REGION": "us-east-1",
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_EC2_METADATA_DISABLED": "true",
    }


def client(port, prefix=None):
    return S3Store(
        BUCKET,
        prefix=prefix,
        config={name.lower(): value for name, value in list(environment(port).items())[:4]},
        client_options={"allow_http": True},
        retry_config={"max_retries": 0},
    )


@contextmanager
def seaweedfs(folder):
    """Runs `weed` from PATH, and gives its S3 port once BUCKET takes a write."""
    weed = shutil.which("weed")
    assert weed, "these tests need SeaweedFS: micromamba install -c conda-forge seaweedfs"
    identity = {"credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin"]}
    # A request whose signed headers the proxy has changed goes on with no signature.
    identities = [{"name": "test", **identity}, {"name": "anonymous", "actions": ["Read", "Write"]}]
    (folder / "s3.json").write_text(json.dumps({"identities": identities}))
    parts = ("master", "volume", "filer", "s3")
    ports = {f"{part}.{kind}": free_port() for part in parts for kind in ("port", "port.grpc")}
    options = ports | {
        "dir": folder,
        "ip": "127.0.0.1",
        "ip.bind": "127.0.0.1",
        "master.peers": "none",
        "master.telemetry": "false",
        "master.volumeSizeLimitMB": 1024,
        "volume.max": 32,
        "filer.localSocket": folder / "filer.sock",
        "s3": "true",
        "s3.config": folder / "s3.json",
        "s3.ip.bind": "127.0.0.1",
        "s3.localSocket": folder / "s3.sock",
        "s3.port.iceberg": 0,
    }
    command = [weed, "server", *(f"-{name}={value}" for name, value in options.items())]

    def ready():
        assert process.poll() is None, (folder / "log").read_text()
        with suppress(BaseError, OSError):
            return client(ports["s3.port"]).put("ready", b"yes")  # An admin's write makes BUCKET.

    with (folder / "log").open("w") as log:
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
    try:
        wait_until(ready)
        yield ports["s3.port"]
    finally:
        process.kill()
        process.wait()


@dataclass
class Request:
    """A `Proxy.before` hook may change the headers, wait, or set one of these:

    refuse: hang up, and pass nothing on.
    cut: pass it on, and hang up half way through the reply's body.
    lose_reply: pass it on, and hang up with no reply.
    """

    method: str
    path: str
    headers: dict = field(repr=False)
    refuse: bool = False
    cut: bool = False
    lose_reply: bool = False


class Proxy(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.upstream, self.requests, self.before = upstream, [], lambda request: None
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def handle_error(self, *_):
        """A client that was killed is no news."""


class _Relay(BaseHTTPRequestHandler):
    def relay(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        request = Request(self.command, self.path, {k.lower(): v for k, v in self.headers.items()})
        self.server.requests.append(request)
        self.server.before(request)
        if request.refuse:
            return
        upstream = http.client.HTTPConnection("127.0.0.1", self.server.upstream)
        upstream.request(self.command, self.path, body or None, request.headers)
        reply = upstream.getresponse()
        content = reply.read()
        upstream.close()
        if request.lose_reply:
            return
        self.send_response_only(reply.status)
        headers = {name.lower(): value for name, value in reply.getheaders()}
        headers.pop("transfer-encoding", None)
        for name, value in ({"content-length": len(content)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content[: len(content) // 2] if request.cut else content)

    do_DELETE = do_GET = do_HEAD = do_POST = do_PUT = relay


@dataclass
class Place:
    """An empty prefix of the bucket. `files` is a client of it that goes round any proxy."""

    address: str
    files: S3Store
    port: int
