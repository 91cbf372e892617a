"""What the tests of URMA, verbs and the drop-in commands share."""

import contextlib
import re
from pathlib import Path

from harness import BUILD, Process, free_port, run, wait_for

STANDIN = BUILD / "standin" / "liburma.so.0"


def standin(settings=""):
    return {"RACKGAUGE_URMA_LIB": str(STANDIN), "RACKGAUGE_STANDIN": settings}


def urma(line, settings="", status=0, env=None, **options):
    """Runs bench on the stand-in, and checks that it kept the API's rules."""
    process = run(f"bench --transport urma {line} --json -", status, env=standin(settings) | (env or {}), **options)
    assert "rule broken" not in process.err
    return process


def drop_in(line, **options):
    """Runs a line such as 'ib_write_bw -a' through the link of that name."""
    name, _, rest = line.partition(" ")
    return Process(rest, program=BUILD / "drop-in" / name, **options)


def stock(line):
    """The same for Debian's perftest."""
    name, _, rest = line.partition(" ")
    return Process(rest, program=f"/usr/bin/{name}")


def await_listener(port, process):
    """Asks the kernel, because a trial connection would use up a server that takes one client."""

    def listening():
        assert process.popen.poll() is None, process.out + process.err
        tables = "".join(table.read_text() for table in Path("/proc/net").glob("tcp*"))
        return re.search(rf":{port:04X} \S+ 0A ", tables)

    wait_for(listening, f"a listener on port {port}")


def with_port(line, port):
    return f"{line} {'-p' if line.startswith('ib_') else '-P'} {port}"


def with_host(line, host):
    return f"{line} {'' if line.startswith('ib_') else '-S '}{host}"


@contextlib.contextmanager
def pair(line, server_line=None, host="127.0.0.1", **options):
    """A drop-in server, kept on `host`, and its client."""
    port = free_port()
    with drop_in(f"{with_port(server_line or line, port)} --bind_ip {host}", **options) as server:
        await_listener(port, server)
        with drop_in(with_host(with_port(line, port), host), **options) as client:
            yield server, client


def run_pair(line, server_line=None, **options):
    with pair(line, server_line, **options) as (server, client):
        client.finish(), server.finish()
    assert "rule broken" not in client.err + server.err
    return server, client


def rows(text):
    """The numeric rows of a table."""
    return [[float(field) for field in line.split()] for line in text.splitlines() if re.match(r" *\d[\d. \t]*$", line)]
