"""Runs the real program. Every wait has a deadline, and only processes started here are signalled."""

import json
import os
import re
import shlex
import socket
import subprocess
import tempfile
import time
from pathlib import Path

BUILD = Path(os.environ.get("RACKGAUGE_BUILD", Path(__file__).resolve().parents[2] / "build")).resolve()
PROGRAM = BUILD / "bin" / "rackgauge"
PATIENCE_S = 60
BRIEF = "--warmup 10ms --duration 50ms"
CPUS = sorted(os.sched_getaffinity(0))


def wait_for(condition, what):
    deadline = time.monotonic() + PATIENCE_S
    while not (found := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.005)
    return found


def strict_json(text):
    def refuse(constant):
        raise ValueError(f"{constant} is not JSON")

    return json.loads(text, parse_constant=refuse)


class Process:
    """`rackgauge LINE`, with its output in files, so that it never waits for a reader."""

    def __init__(self, line, prefix="", program=PROGRAM, env=None, **options):
        self.folder = tempfile.TemporaryDirectory()
        self.paths = [Path(self.folder.name) / name for name in ("out", "err")]
        with self.paths[0].open("w") as out, self.paths[1].open("w") as err:
            self.popen = subprocess.Popen(
                [*shlex.split(prefix), program, *shlex.split(line)],
                **{"stdout": out, "stderr": err, "env": os.environ | (env or {})} | options,
            )
        self.pid = self.popen.pid
        self.signal = self.popen.send_signal

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.popen.kill()
        self.popen.wait(PATIENCE_S)

    def __del__(self):
        self.folder.cleanup()

    @property
    def out(self):
        return self.paths[0].read_text()

    @property
    def err(self):
        return self.paths[1].read_text()

    @property
    def json(self):
        return strict_json(self.out)

    def await_text(self, pattern):
        def look():
            ended = self.popen.poll() is not None
            found = re.search(pattern, self.out + self.err)
            assert found or not ended, f"it ended without '{pattern}':\n{self.out}{self.err}"
            return found

        return wait_for(look, f"'{pattern}'")

    def finish(self, status=0):
        assert self.popen.wait(PATIENCE_S) == status, self.err
        return self


def run(line, status=0, **options):
    with Process(line, **options) as process:
        return process.finish(status)


def bench(line, status=0, **options):
    return run(f"bench {line} --json -", status, **options).json


class Server(Process):
    def __init__(self, line="", **options):
        super().__init__(f"serve --port 0 {line}", **options)
        self.port = int(self.await_text(r"listening on \S+:(\d+) ").group(1))
        self.address = f"127.0.0.1:{self.port}"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def symlink_target(path):
    """Of a symlink under /proc, or "" once its process has ended or its descriptor is closed."""
    try:
        return os.readlink(path)
    except (FileNotFoundError, ProcessLookupError):
        return ""


def has_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        return False
    return True
