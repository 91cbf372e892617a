"""Runs the agent, and speaks its protocols from their descriptions."""

import json
import socket
import struct
import tempfile
import urllib.request
import uuid
from pathlib import Path

from harness import PATIENCE_S, Process, run, wait_for

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def fetch(url):
    with DIRECT.open(url, timeout=PATIENCE_S) as reply:
        return reply.read().decode()


def series_of(text):
    rows = [line.rsplit(" ", 1) for line in text.split("\n") if line and not line.startswith("#")]
    assert len(dict(rows)) == len(rows), "a series is there twice"
    return {key: float(value) for key, value in rows}


def once(line, **options):
    """Each source by its name."""
    return {source["name"]: source for source in run(f"agent --once --json - {line}", **options).json["sources"]}


class Agent(Process):
    def __init__(self, line="", interval="20ms", **options):
        self.home = tempfile.TemporaryDirectory()
        self.kineto_dir = Path(self.home.name)
        self.kineto_dir.chmod(0o1777)
        self.socket = self.kineto_dir / "control"
        super().__init__(
            f"agent --listen 127.0.0.1:0 --socket {self.socket} --kineto-dir {self.kineto_dir} "
            f"--interval {interval} {line}",
            **options,
        )
        self.await_text("ready, with")
        self.port = int(self.await_text(r"http://\S+:(\d+)/metrics").group(1))

    def __exit__(self, failure, *_):
        self.popen.terminate()
        try:
            assert failure or self.popen.wait(PATIENCE_S) == 0, self.err
        finally:
            super().__exit__()
            self.home.cleanup()

    def text(self):
        return fetch(f"http://127.0.0.1:{self.port}/metrics")

    def scrape(self):
        return series_of(self.text())

    def await_series(self, key, holds=lambda value: value is not None):
        """Returns the scrape in which it does."""

        def look():
            series = self.scrape()
            return holds(series.get(key)) and series

        return wait_for(look, key)

    def await_state(self, source, state):
        return self.await_series(f'rackgauge_source_state{{source="{source}",state="{state}"}}')

    @property
    def dyno_port(self):
        return int(self.await_text(r"RPC on \S+:(\d+) has no authentication").group(1))


def connect(address):
    link = socket.socket(socket.AF_INET if isinstance(address, int) else socket.AF_UNIX)
    link.settimeout(PATIENCE_S)
    link.connect(("127.0.0.1", address) if isinstance(address, int) else str(address))
    return link


def framed(**request):
    body = json.dumps(request).encode()
    return struct.pack("=i", len(body)) + body


def call(address, **request):
    """None if the agent just hangs up."""
    with connect(address) as link, link.makefile("rb") as reply:
        link.sendall(framed(**request))
        head = reply.read(4)
        return json.loads(reply.read(*struct.unpack("=i", head))) if head else None


def datagram(kind, payload, size=None):
    return struct.pack("=Q32s", len(payload) if size is None else size, kind) + payload


class Kineto:
    """A job's side of the socket. Without a folder it uses the abstract address."""

    def __init__(self, folder, pids=(4242,), job=0):
        self.pids, self.job = pids, job
        self.address = (lambda name: f"{folder}/{name}") if folder else (lambda name: f"\0{name}\0")
        self.link = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.link.bind(self.address(f"dynoconfigclient{uuid.uuid4()}"))
        self.link.settimeout(PATIENCE_S)

    def __del__(self):
        self.link.close()

    def send(self, message):
        self.link.sendto(message, self.address("dynolog"))

    def request(self, mask=2):
        return datagram(b"req", struct.pack(f"=iiq{len(self.pids)}i", mask, len(self.pids), self.job, *self.pids))

    def poll(self, mask=2):
        self.send(self.request(mask))
        reply, self.sender = self.link.recvfrom(65536)
        assert reply[:40] == datagram(b"req", b"", len(reply) - 40)
        return dict(line.split("=") for line in reply[40:].decode().splitlines() if line)

    def await_config(self):
        return wait_for(self.poll, "a config")
