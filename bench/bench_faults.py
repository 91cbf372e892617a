"""Faults of one link and its two hosts, as `bench` meets them."""

import json
import os
import random
import re
import signal
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from busy_hosts import busy_cpus, cpu_quota
from fault_case import Case, Reported
from shaped_link import ADDRESSES, Link, link, run, tcp_bytes_per_s
from tools import TIMEOUT_S, output_of

Result = dict[str, Any]
SWEEP = "--op send --sweep-duration 400ms --warmup 50ms"
# Time for the client to connect, so that a fault falls into the warm-up at the earliest.
SETUP_S = 0.1
# The control connection sends about ten before a step starts.
MOST_CONTROL_SEGMENTS = 30


def measure(
    cable: Link, flags: str, folder: Path, meanwhile: Callable[[int], None] = lambda _: None
) -> tuple[int, Result]:
    with cable.start_bench(flags, folder / "run.json") as client:
        meanwhile(client.pid)
        status = client.wait(TIMEOUT_S)
    return status, json.loads((folder / "run.json").read_text())


def report(planted: str, status: int, folder: Path, *, code: str = "", wrong: str = "") -> Reported:
    """`code` is the finding that names what was planted."""
    reported = Reported.of(planted, status, folder / "run.json", wrong)
    if wrong or not code or code in reported.codes:
        return reported
    return Reported.of(planted, status, folder / "run.json", f"no finding '{code}'")


def off_capacity(point: Result | None, mbit: float, least: float = 0.85) -> str:
    share = (point or {}).get("bytes_per_s") or 0
    share /= tcp_bytes_per_s(mbit)
    return "" if least <= share <= 1.02 else f"the answer is {share:.0%} of the link's capacity"


def pause(pid: int, start_s: float, length_s: float) -> None:
    time.sleep(start_s)
    os.kill(pid, signal.SIGSTOP)
    time.sleep(length_s)
    os.kill(pid, signal.SIGCONT)


def frozen_end(draw: random.Random, folder: Path) -> Reported:
    start_s, length_s, end = draw.uniform(SETUP_S, 1.3), draw.uniform(0.5, 2.5), draw.choice(["client", "server"])
    with link() as cable:
        status, _ = measure(
            cable,
            "--qps 2k --duration 1.5 --require 'p99<100ms'",
            folder,
            lambda client: pause(cable.server_pid if end == "server" else client, start_s, length_s),
        )
    return report(f"{end} frozen at {start_s:.2f} s for {length_s:.1f} s", status, folder)


def busiest_port(cable: Link) -> int:
    """The client's port of a data connection. Cutting the idle control connection would plant no fault."""
    for _ in range(100):
        listed = output_of(f"{cable.inside('client')} ss -HOtni")
        sent = re.findall(rf"{ADDRESSES['client']}:(\d+) .* data_segs_out:(\d+)", listed)
        port, segments = max(sent, key=lambda found: int(found[1]), default=(0, 0))
        if int(segments) > MOST_CONTROL_SEGMENTS:
            return int(port)
        time.sleep(0.01)
    raise RuntimeError("no connection carries a load")


def black_hole(draw: random.Random, folder: Path) -> Reported:
    start_s, length_s, threads = draw.uniform(SETUP_S, 0.7), draw.uniform(1, 3), draw.choice([1, 4])
    load = draw.choice(["--qps 500", ""])

    def cut(_: int) -> None:
        time.sleep(start_s)
        cable.drop(f"tcp sport {busiest_port(cable)}")
        time.sleep(length_s)
        cable.mend()

    with link() as cable:
        flags = f"{load} --threads {threads} --duration 1.5 --wait sleep --timeout 2 --require 'p99<100ms'"
        status, _ = measure(cable, flags, folder, cut)
    return report(f"1 of {threads} cut at {start_s:.2f} s for {length_s:.1f} s {load}", status, folder)


def overload(draw: random.Random, folder: Path) -> Reported:
    factor = draw.uniform(1.1, 2.5)
    with link() as cable, busy_cpus(1):
        cable.shape(100)
        rate = factor * tcp_bytes_per_s(100) / 65536
        flags = f"--op send --size 64K --qps {rate:.0f} --depth 128 --duration 1s --require 'p99<10s'"
        status, result = measure(cable, flags, folder)
    load = result["steps"][0]["tail"]["shares"]["load"]
    wrong = "" if load > 0.5 else f"the load gets {load:.0%} of the tail"
    return report(f"{factor:.1f} times the link's rate, on busy CPUs", status, folder, wrong=wrong)


def lossy(draw: random.Random, folder: Path) -> Reported:
    one_in = draw.randint(20, 100)
    load = draw.choice(["--qps 2k --depth 16 --duration 1.5", f"{SWEEP} --sweep auto --size 4K"])
    with link() as cable:
        cable.shape(200)
        cable.drop(f"ip daddr 192.0.2.2 numgen random mod {one_in} == 0")
        status, _ = measure(cable, f"{load} --require 'loss<0.1%'", folder)
    return report(
        f"1 packet in {one_in} lost, {'sweep' if 'auto' in load else 'one rate'}", status, folder, code="loss"
    )


def loss_that_stalls(draw: random.Random, folder: Path) -> Reported:
    one_in = draw.randint(100, 1000)
    with link() as cable:
        cable.drop(f"ip daddr 192.0.2.2 numgen random mod {one_in} == 0")
        status, _ = measure(cable, "--duration 1.5 --require 'p99<1ms'", folder)
    return report(f"1 packet in {one_in} lost, unpaced", status, folder, code="loss")


def shallow_queue(draw: random.Random, folder: Path) -> Reported:
    limit_kb, place = draw.randint(18, 40), draw.choice(["switch", "client"])
    queue = f"burst 16kb limit {limit_kb}kb"
    with link() as cable:
        if place == "switch":
            cable.shape(200, queue)
        else:
            run(f"{cable.inside('client')} tc qdisc add dev eth0 root tbf rate 200mbit {queue}")
        flags = "--op send --size 16K --qps 700 --arrival burst:16 --depth 64 --duration 1s --require 'loss<0.1%'"
        status, _ = measure(cable, flags, folder)
    return report(f"a queue of {limit_kb} kB at the {place}", status, folder, code="loss")


def slow_link(draw: random.Random, folder: Path) -> Reported:
    mbit = draw.uniform(50, 160)
    with link() as cable:
        cable.shape(mbit)
        status, result = measure(cable, f"{SWEEP} --size 16K --sweep auto --require 'bw>170Mbit/s'", folder)
    return report(f"{mbit:.0f} Mbit/s in place of 200", status, folder, wrong=off_capacity(result["knee"], mbit))


def fault_during_a_sweep(draw: random.Random, folder: Path) -> Reported:
    start_s, how = draw.uniform(0.7, 2), draw.choice(["cut", "slowed", "lossy"])

    def strike(_: int) -> None:
        time.sleep(start_s)
        if how == "slowed":
            return cable.shape(draw.uniform(20, 80))
        cable.drop("" if how == "cut" else "ip daddr 192.0.2.2 numgen random mod 20 == 0")
        time.sleep(draw.uniform(1.5, 2.5))
        return cable.mend()

    with link() as cable:
        cable.shape(200)
        flags = f"{SWEEP} --size 16K --sweep auto --require 'bw>170Mbit/s' --require 'loss<0.1%'"
        status, _ = measure(cable, flags, folder, strike)
    return report(f"{how} {start_s:.1f} s into a sweep", status, folder)


def busy_host(draw: random.Random, folder: Path) -> Reported:
    hogs = draw.randint(1, 3)
    with link() as cable, busy_cpus(hogs):
        cable.shape(200)
        status, result = measure(cable, f"{SWEEP} --size 64K --sweep auto --require 'p99<1s'", folder)
    wrong = off_capacity(result["knee"], 200) if result["knee"] else ""
    return report(f"{hogs} busy loops on each CPU", status, folder, code="busy-host", wrong=wrong)


def throttled(draw: random.Random, folder: Path) -> Reported:
    share = draw.uniform(0.2, 0.8)
    with link() as cable, cpu_quota(cable.server_pid, share):
        status, _ = measure(cable, "--qps 5k --duration 1s --require 'p99<10ms'", folder)
    return report(f"the server has {share:.0%} of a CPU", status, folder, code="throttled")


def link_lost(draw: random.Random, folder: Path) -> Reported:
    start_s, how = draw.uniform(0.6, 1.5), draw.choice(["link down", "hangup"])

    def strike(client: int) -> None:
        time.sleep(start_s)
        if how == "hangup":
            os.kill(client, signal.SIGHUP)
        else:
            run(f"{cable.inside('switch')} ip link set server down")

    with link() as cable:
        status, result = measure(cable, "--qps 1k --timeout 500ms --wait sleep --require 'p99<1s'", folder, strike)
    kept = (result["unfinished_step"] or {"ops": 0})["ops"]
    wrong = "" if kept > 1000 * (start_s - 0.4) else f"only {kept} operations were kept"
    return report(f"{how} at {start_s:.1f} s", status, folder, wrong=wrong)


def sound_step(draw: random.Random, folder: Path) -> Reported:
    mbit, load = draw.uniform(100, 400), draw.uniform(0.1, 0.7)
    arrival, wait = draw.choice(["constant", "poisson", "burst:16"]), draw.choice(["spin", "sleep"])
    with link() as cable:
        cable.shape(mbit)
        flags = f"--op send --size 16K --depth 64 --qps {load * tcp_bytes_per_s(mbit) / 16384:.0f} --duration 1.5"
        limits = "--require 'p99<100ms' --require 'loss<0.1%'"
        status, _ = measure(cable, f"{flags} --arrival {arrival} --wait {wait} {limits}", folder)
    return report(f"{load:.0%} of {mbit:.0f} Mbit/s, {arrival}, {wait}", status, folder)


def sound_sweep(draw: random.Random, folder: Path) -> Reported:
    mbit, burst = draw.uniform(100, 400), draw.randint(20, 300)
    arrival = draw.choice(["constant", "poisson", f"burst:{burst}"])
    queue = draw.choice(["limit 8mb", "latency 50ms"]) if "burst" not in arrival else "limit 8mb"
    # On any link the last operation of a burst waits for the rest to cross.
    p99_s = 1 + (burst * 65536 / tcp_bytes_per_s(mbit) if "burst" in arrival else 0)
    limits = f"--require 'bw>{0.85 * mbit:.0f}Mbit/s' --require 'p99<{p99_s:.2f}s' --require 'loss<0.1%'"
    with link() as cable:
        cable.shape(mbit, f"burst 32kb {queue}")
        status, result = measure(cable, f"{SWEEP} --size 64K --sweep auto --arrival {arrival} {limits}", folder)
    # Random arrivals queue long before a link is full, so its knee is lower.
    wrong = off_capacity(result["knee"], mbit, 0.6 if arrival == "poisson" else 0.85) if result["knee"] else ""
    return report(f"{mbit:.0f} Mbit/s, {queue}, {arrival}", status, folder, wrong=wrong)


def slo_beside_a_stall(draw: random.Random, folder: Path) -> Reported:
    start_s, length_s = draw.uniform(SETUP_S, 3), draw.uniform(0.3, 1)
    with link() as cable:
        cable.shape(100)
        flags = f"{SWEEP} --size 16K --wait sleep --slo p99=100ms --require 'p99<100ms'"
        status, result = measure(cable, flags, folder, lambda _: pause(cable.server_pid, start_s, length_s))
    return report(
        f"one pause at {start_s:.1f} s for {length_s:.1f} s", status, folder, wrong=off_capacity(result["slo"], 100)
    )


CASES = [
    Case("bench-frozen-end", True, frozen_end, 2),
    Case("bench-black-hole", True, black_hole, 2),
    Case("bench-overload", True, overload),
    Case("bench-lossy", True, lossy),
    Case("bench-loss-that-stalls", True, loss_that_stalls),
    Case("bench-shallow-queue", True, shallow_queue),
    Case("bench-slow-link", True, slow_link),
    Case("bench-fault-during-sweep", True, fault_during_a_sweep, 2),
    # The link is sound, so it may pass, but only with the right knee and a warning about the host.
    Case("bench-busy-host", False, busy_host),
    Case("bench-throttled", True, throttled),
    Case("bench-lost-link", True, link_lost),
    Case("bench-sound-step", False, sound_step, 3),
    Case("bench-sound-sweep", False, sound_sweep),
    Case("bench-sound-slo", False, slo_beside_a_stall),
]
