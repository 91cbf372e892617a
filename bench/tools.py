"""One short run of each tool over loopback or shared memory, reduced to the figure that is compared."""

import contextlib
import json
import os
import re
import socket
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

PROGRAMS = Path(__file__).resolve().parent.parent / "build" / "bin"
LOOPBACK = "127.0.0.1"
TIMEOUT_S = 60


def output_of(command: str, environment: dict[str, str] | None = None, program: Path | None = None) -> str:
    words = ([str(program)] if program else []) + command.split()
    done = subprocess.run(
        words, capture_output=True, text=True, timeout=TIMEOUT_S, env=os.environ | (environment or {}), check=False
    )
    if done.returncode != 0:
        raise RuntimeError(f"{' '.join(words)} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def number_after(label: str, text: str) -> float:
    found = re.search(re.escape(label) + r"\s*([0-9.]+)", text)
    if not found:
        raise RuntimeError(f"no '{label}' in:\n{text}")
    return float(found.group(1))


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as listener:
        return int(listener.getsockname()[1])


def is_listening(port: int) -> bool:
    """Asks the kernel, because a trial connection would use up a server that takes one client."""
    for protocol, waiting in (("tcp", "0A"), ("udp", "07")):
        rows = (line.split() for line in Path("/proc/net", protocol).read_text().splitlines()[1:])
        if any(row[1].endswith(f":{port:04X}") and row[3] == waiting for row in rows):
            return True
    return False


def udp_receive_drops() -> int:
    names, values = (line.split() for line in Path("/proc/net/snmp").read_text().splitlines() if line[:4] == "Udp:")
    return int(values[names.index("RcvbufErrors")])


@contextlib.contextmanager
def listening(command: str, environment: dict[str, str] | None = None, quiet: bool = True) -> Iterator[tuple[int, int]]:
    """Runs `command`, with a free port in place of {port}, and gives its pid and that port once it listens."""
    port = free_port()
    words = command.format(port=port).split()
    with subprocess.Popen(
        words,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL if quiet else None,
        env=os.environ | (environment or {}),
    ) as process:
        try:
            deadline = time.monotonic() + TIMEOUT_S
            while not is_listening(port):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"{' '.join(words)} did not start")
                time.sleep(0.005)
            yield process.pid, port
        finally:
            process.kill()


@contextlib.contextmanager
def server(command: str, environment: dict[str, str] | None = None) -> Iterator[int]:
    with listening(command, environment, quiet=False) as (_, port):
        yield port


def bench(flags: str, environment: dict[str, str] | None = None) -> dict[str, Any]:
    """The first step of `rackgauge bench`."""
    result = json.loads(output_of(f"bench {flags} --json -", environment, PROGRAMS / "rackgauge"))
    step: dict[str, Any] = result["steps"][0]
    return step


@dataclass(frozen=True)
class Tools:
    """Every tool's client runs on one CPU and its server on the other. Times are whole round trips in ns."""

    client_cpu: int
    server_cpu: int

    def rackgauge(self, flags: str) -> dict[str, Any]:
        return bench(f"--cpus {self.client_cpu} --peer-cpus {self.server_cpu} {flags}")

    def stock_write_rate(self, flags: str) -> float:
        """perftest's messages a second, on the emulated PC's adapter."""
        both = f"ib_write_bw -F -x 1 {flags}"
        with server(f"taskset -c {self.server_cpu} {both} -p {{port}}") as port:
            table = output_of(f"taskset -c {self.client_cpu} {both} -p {port} {LOOPBACK}")
        return 1e6 * float(table.splitlines()[-2].split()[-1])

    def bare_round_trip(self) -> float:
        return float(output_of(f"{self.client_cpu} {self.server_cpu}", program=PROGRAMS / "bare-ping-pong"))

    def ucx(self, flags: str) -> dict[str, float]:
        shared_memory = {"UCX_TLS": "sm,self"}
        with server(f"ucx_perftest -p {{port}} -c {self.server_cpu}", shared_memory) as port:
            table = output_of(f"ucx_perftest {LOOPBACK} -p {port} -c {self.client_cpu} -f -v {flags}", shared_memory)
        titles, values = table.splitlines()[-2:]
        return dict(zip(titles.split(","), map(float, values.split(",")), strict=True))

    def ucx_round_trip(self, size: int) -> float:
        half_in_us = self.ucx(f"-t am_lat -x posix -d memory -s {size} -n 200000")["50.0_percentile_lat"]
        return 2 * 1000 * half_in_us

    def sockperf(self, mode: str, protocol: str = "--tcp", size: int = 64) -> str:
        link = f"{protocol} --nonblocked -i {LOOPBACK}"
        with server(f"taskset -c {self.server_cpu} sockperf sr {link} -p {{port}}") as port:
            return output_of(f"taskset -c {self.client_cpu} sockperf {mode} {link} -p {port} -m {size} -t 1")

    def sockperf_round_trip(self, protocol: str = "--tcp") -> float:
        return 1000 * number_after("percentile 50.000 =", self.sockperf("pp --full-rtt", protocol))

    def sockperf_rate(self) -> float:
        return number_after("Message Rate is", self.sockperf("tp"))

    def sockperf_delivered(self, size: int) -> float:
        """Datagrams a second. The client says only what it sent, so the kernel's count of drops is taken off."""
        before = udp_receive_drops()
        report = self.sockperf("tp", "", size)
        sent = number_after("Total of", report)
        return number_after("Message Rate is", report) * (1 - (udp_receive_drops() - before) / sent)

    def iperf(self, flags: str) -> dict[str, Any]:
        with server(f"iperf3 -s -B {LOOPBACK} -p {{port}} -A {self.server_cpu}") as port:
            report = output_of(f"iperf3 -c {LOOPBACK} -p {port} -A {self.client_cpu} {flags} -t 1 -J")
        received: dict[str, Any] = json.loads(report)["end"]["sum_received"]
        return received

    def iperf_delivered(self, size: int) -> float:
        return float(self.iperf(f"-u -b 0 -l {size}")["bits_per_second"]) / 8 / size

    def iperf_bytes_per_s(self) -> float:
        return float(self.iperf("-l 128K")["bits_per_second"]) / 8
