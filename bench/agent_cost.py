"""What the agent costs beside node_exporter, and on a large host beside a small one.

All are scraped once a second, and asked for gzip as Prometheus asks.
"""

import contextlib
import gzip
import importlib
import json
import re
import statistics
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from tools import LOOPBACK, PROGRAMS, listening, output_of

AGENT = f"{PROGRAMS / 'rackgauge'} agent --listen {LOOPBACK}:{{port}}"
NODE_EXPORTER = f"prometheus-node-exporter --web.listen-address={LOOPBACK}:{{port}} --log.level=error"
# A round is as long as the period of the slowest sources, so that each round pays for them.
SCRAPES_PER_ROUND = 120
MOST_MEMORY = 0.5
MOST_CPU = 0.1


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
    """From the process's CPU clock, which unlike its threads' schedstat has those that have ended."""
    return time.clock_gettime_ns(~pid << 3 | 2)


def kilobytes(pid: int, key: str) -> int:
    return int(re.findall(rf"{key}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0])


def scrape(link: HTTPConnection) -> int:
    link.request("GET", "/metrics", headers={"Accept-Encoding": "gzip"})
    return sum(not line.startswith(b"#") for line in gzip.decompress(link.getresponse().read()).splitlines())


def measure(commands: dict[str, str], rounds: int) -> dict[str, Cost]:
    """They run side by side, and each figure of CPU time is the median of the rounds."""
    with contextlib.ExitStack() as stack:
        started = (stack.enter_context(listening(command, {"no_proxy": "*"})) for command in commands.values())
        pids, ports = zip(*started, strict=True)
        links = [HTTPConnection(LOOPBACK, port) for port in ports]
        series = [scrape(link) for link in links]
        spent = []
        for _ in range(rounds):
            before = [cpu_ns(pid) for pid in pids]
            for second in range(SCRAPES_PER_ROUND):
                time.sleep(1 - time.monotonic() % 1)
                # Each goes first in turn, since the first warms the caches for the others.
                for index in (turn % len(links) for turn in range(second, second + len(links))):
                    series[index] = scrape(links[index])
            spent.append([cpu_ns(pid) - start for pid, start in zip(pids, before, strict=True)])
        costs = {
            name: Cost(
                count,
                statistics.median(times) / SCRAPES_PER_ROUND / count,
                kilobytes(pid, "VmRSS"),
                kilobytes(pid, "RssAnon"),
            )
            for name, pid, count, times in zip(commands, pids, series, zip(*spent, strict=True), strict=True)
        }
    return costs


class AcceptingCollector(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response_only(200)
        self.send_header("Content-Length", "0")
        self.end_headers()


@contextlib.contextmanager
def collector_url() -> Iterator[str]:
    with ThreadingHTTPServer((LOOPBACK, 0), AcceptingCollector) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://{LOOPBACK}:{server.server_port}"
        server.shutdown()


def each_second() -> str:
    """The flags that read at each scrape all that node_exporter then reads."""
    sources = json.loads(output_of("agent --once --json -", program=PROGRAMS / "rackgauge"))["sources"]
    beyond = {"check", "pmu", "ethtool", "interrupts", "processes", "tcpstat"}
    return " ".join(f"--period {source['name']}=1s" for source in sources if source["name"] not in beyond)


def check_agent(rounds: int) -> bool:
    sys.path.append(str(Path(__file__).resolve().parent.parent / "tests" / "e2e"))
    canned_host = importlib.import_module("canned_host").CannedHost
    with tempfile.TemporaryDirectory() as folder, collector_url() as url:

        def agents(flags: dict[str, str]) -> dict[str, str]:
            return {name: f"{AGENT} --socket {folder}/{name} {more}" for name, more in flags.items()}

        live = {"agent": "", "recording": f"--record {folder}/a.jsonl.zst", "otlp": f"--otlp {url}"}
        costs = measure(
            {"node_exporter": NODE_EXPORTER} | agents(live | {"each-second": each_second()}), (rounds + 2) // 3
        )
        sizes = {"small-host": (4, 1, 1), "large-host": (256, 8, 16)}
        hosts = {name: canned_host(f"{folder}/{name}.d", *size).flags for name, size in sizes.items()}
        costs |= measure(agents(hosts), 1)
    theirs = costs["node_exporter"]
    ratios = {
        name: (cost.ns_per_series / theirs.ns_per_series, cost.resident_kb / theirs.resident_kb)
        for name, cost in costs.items()
    }
    print()
    for name, cost in costs.items():
        print(f"{name}: {cost}" + ("" if name in hosts else "; {:.3f}x and {:.2f}x".format(*ratios[name])))
    cpu, memory = ratios["agent"]
    growth = costs["large-host"].ns_per_series / costs["small-host"].ns_per_series
    met = cpu <= MOST_CPU and memory <= MOST_MEMORY and growth <= 1
    targets = f"CPU {cpu:.3f}x <= {MOST_CPU}, memory {memory:.2f}x <= {MOST_MEMORY}, large host {growth:.2f}x <= 1"
    print(targets, "met" if met else "MISSED")
    return met
