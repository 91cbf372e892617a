"""Quiet figures and sweeps in turns, in real runs. Planted stalls are thousands of times a usual response."""

import re
import signal
import time
from pathlib import Path

import pytest
from harness import CPUS, Process, run

LIGHT = "--qps 500 --depth 512 --warmup 0 --duration 2 --wait sleep --json -"
STALL_S = 0.6


@pytest.mark.parametrize("flags", ["", "--reverse"])
@pytest.mark.parametrize("end", ["client", "server"])
@pytest.mark.lengthy
def test_a_stall_of_a_host_leaves_the_quiet_figures_but_still_misses_a_limit(server, end, flags):
    with Process(f"bench {server.address} {LIGHT} {flags} --require 'p99<100ms'") as client:
        client.await_text("achieved")
        frozen = client if end == "client" else server
        time.sleep(0.5)
        frozen.signal(signal.SIGSTOP)
        time.sleep(STALL_S)
        frozen.signal(signal.SIGCONT)
        [step] = client.finish(3).json["steps"]
    assert step["response_ns"]["p99"] > 0.8e9 * STALL_S
    assert step["quiet"]["response_ns"]["p99"] < 0.1e9 * STALL_S
    assert step["quiet"]["share"] < 1 - 0.9 * STALL_S / 2
    assert step["tail"]["shares"][end] > 0.8


def test_a_long_step_reports_each_second():
    done = run("bench --qps 1k --depth 64 --wait sleep --warmup 0 --duration 2.5")
    assert re.findall(r"^ +(\d+) s .* ops/s .* p99", done.err, re.MULTILINE) == ["1", "2"]


@pytest.mark.lengthy
def test_the_turns_of_a_sweep_interleave_and_an_interruption_keeps_them():
    with Process("bench --transport null --sweep auto --sweep-duration 2 --warmup 10ms --json -") as client:
        client.await_text(r"[2-9]\d% of the sweep")
        client.signal(signal.SIGINT)
        _, *steps = client.finish(130).json["steps"]
    spans = []
    for step in steps:
        assert sum(interval["ops"] for interval in step["intervals"]) == step["ops"]
        assert sum(interval["length_s"] for interval in step["intervals"]) == pytest.approx(step["window_s"])
        start = step["start_monotonic_ns"] / 1e9
        spans.append((start, start + step["intervals"][-1]["start_s"]))
    starts, ends = zip(*spans[:8], strict=True)
    assert max(starts) < min(ends)


@pytest.mark.footprint
def test_without_a_spare_cpu_no_thread_wakes_to_read_the_counters():
    def wakes(pid):
        """Of the threads beside the main one. A worker that spins never sleeps."""
        tasks = [task for task in Path(f"/proc/{pid}/task").iterdir() if task.name != str(pid)]
        return sum(
            int(re.search(r"\nvoluntary_ctxt_switches:\s*(\d+)", (task / "status").read_text())[1]) for task in tasks
        )

    with Process("bench --transport null --qps 10k --duration 4 --json -", prefix=f"taskset -c {CPUS[0]}") as client:
        client.await_text(r" 1 s ")
        before = wakes(client.pid)
        client.await_text(r" 2 s ")
        assert wakes(client.pid) - before < 3
        [step] = client.finish().json["steps"]
    # The worker's own readings still tell the intervals apart.
    assert len({interval["counters"]["client"]["cpu_ns"] for interval in step["intervals"]}) > 10
