"""What the agent costs beside node_exporter, and on a large host beside a small one. All are scraped once a second."""

import contextlib
import importlib
import re
import statistics
import sys
import tempfile
import time
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path

from tools import LOOPBACK, PROGRAMS, listening

AGENT = f"{PROGRAMS / 'rackgauge'} agent --listen {LOOPBACK}:{{port}}"
# Its systemd collector needs a bus, and has no counterpart.
NODE_EXPORTER = (
    f"prometheus-node-exporter --web.listen-address={LOOPBACK}:{{port}} --no-collector.systemd --log.level=error"
)
SCRAPES_PER_ROUND = 5
MOST_MEMORY = 0.5
MOST_CPU = 0.2


@dataclass(frozen=True)
class Cost:
    series: int
    ns_per_series: float
    resident_kb: int
    anonymous_kb: int

    def __str__(self) -> str:
        cpu = f"{self.series} series, {self.ns_per_series / 1000:.2f} us each"
        return f"{cpu}, {self.resident_kb / 1000:.1f} MB ({self.anonymous_kb / 1000:.1f} anonymous)"


def cpu_ns(pid: int) -> int:
    return sum(int(task.read_text().split()[0]) for task in Path(f"/proc/{pid}/task").glob("*/schedstat"))


def kilobytes(pid: int, key: str) -> int:
    return int(re.findall(rf"{key}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0])


def scrape(link: HTTPConnection) -> int:
    link.request("GET", "/metrics")
    return sum(not line.startswith(b"#") for line in link.getresponse().read().splitlines())


def measure(commands: list[str], rounds: int) -> list[Cost]:
    """They run side by side, and each figure of CPU time is the median of the rounds."""
    with contextlib.ExitStack() as stack:
        pids, ports = zip(*(stack.enter_context(listening(command)) for command in commands), strict=True)
        links = [HTTPConnection(LOOPBACK, port) for port in ports]
        series = [scrape(link) for link in links]
        spent = []
        for _ in range(rounds):
            before = [cpu_ns(pid) for pid in pids]
            for _ in range(SCRAPES_PER_ROUND):
                time.sleep(1 - time.monotonic() % 1)
                series = [scrape(link) for link in links]
            spent.append([cpu_ns(pid) - start for pid, start in zip(pids, before, strict=True)])
        costs = [
            Cost(
                count,
                statistics.median(times) / SCRAPES_PER_ROUND / count,
                kilobytes(pid, "VmRSS"),
                kilobytes(pid, "RssAnon"),
            )
            for pid, count, times in zip(pids, series, zip(*spent, strict=True), strict=True)
        ]
    return costs


def check_agent(rounds: int) -> bool:
    sys.path.append(str(Path(__file__).resolve().parent.parent / "tests" / "e2e"))
    canned_host = importlib.import_module("canned_host").CannedHost
    with tempfile.TemporaryDirectory() as folder:
        ours, theirs = measure([f"{AGENT} --socket {folder}/live", NODE_EXPORTER], rounds)
        hosts = {"small": (4, 1, 1), "large": (256, 8, 16)}
        small, large = measure(
            [
                f"{AGENT} --socket {folder}/{name}.sock {canned_host(f'{folder}/{name}', *size).flags}"
                for name, size in hosts.items()
            ],
            rounds,
        )
    cpu, memory = ours.ns_per_series / theirs.ns_per_series, ours.resident_kb / theirs.resident_kb
    growth = large.ns_per_series / small.ns_per_series
    met = cpu <= MOST_CPU and memory <= MOST_MEMORY and growth <= 1
    print(f"\nagent: {ours}\nnode_exporter: {theirs}\nsmall canned host: {small}\nlarge canned host: {large}")
    targets = f"CPU {cpu:.2f}x <= {MOST_CPU}, memory {memory:.2f}x <= {MOST_MEMORY}, large host {growth:.2f}x <= 1"
    print(targets, "met" if met else "MISSED")
    return met
