"""Runs rackgauge and its peers alternately on the same two CPUs, and prints how they compare.

In a virtual machine the latency between two CPUs can change fourfold from one second to the next. So the
runs are short and paired, and a target is judged by the median of the pairs' ratios.
"""

import argparse
import os
import statistics
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from agent_cost import check_agent
from check_speed import check_node
from cpu_speed import check_stat, check_tables
from mesh_speed import check_mesh_overhead, check_mesh_scale
from planted_causes import TRIALS, check_cause
from profile_speed import check_profile
from rgp_speed import check_rgp
from tools import PROGRAMS, Tools, bench

BRIEFLY = "--warmup 20ms --duration 80ms"
FOR_A_SECOND = "--duration 1"
OVERLOAD = "--qps 10G"
PACING_RATES = (1_000, 10_000, 100_000, 1_000_000)
PACING_TOLERANCE = 0.001
MOST_URMA_NS = 25


@dataclass(frozen=True)
class Case:
    name: str
    peer: str
    unit: str
    target: float  # An upper limit on the ratio for a time, and a lower one for a rate.
    ours: Callable[[], float]
    theirs: Callable[[], float]
    more_rounds: int = 1  # Quick cases can afford more.

    def meets_target(self, ratio: float) -> bool:
        return ratio <= self.target if self.unit == "ns" else ratio >= self.target


def cases(tools: Tools) -> list[Case]:
    def median(flags: str) -> Callable[[], float]:
        return lambda: float(tools.rackgauge(flags)["response_ns"]["p50"])

    def sends(flags: str, key: str, unit: float) -> Callable[[], float]:
        return lambda: float(tools.rackgauge(f"--op send --depth 128 {flags}")[key]) / unit

    def on_null(flags: str) -> Callable[[], float]:
        loop_alone = f"--transport null --depth 128 --cpus {tools.client_cpu} --warmup 20ms --duration 300ms"
        return lambda: float(bench(f"{loop_alone} {flags}")["ops_per_s"]) / 1e6

    def ucx_rate() -> float:
        return tools.ucx("-t am_bw -x posix -d memory -s 64 -n 1000000")["overall_mr"] / 1e6

    def ucx_bandwidth() -> float:
        return tools.ucx("-t tag_bw -s 65536 -w 1000 -n 10000")["overall_mr"] * 65536 / 1e9

    echo_8, echo_64 = median(f"--size 8 {BRIEFLY}"), median(f"--size 64 {BRIEFLY}")
    tcp = f"--transport tcp {FOR_A_SECOND}"
    udp = f"--transport udp {FOR_A_SECOND}"
    brief_tcp = "--transport tcp --warmup 20ms --duration 200ms"

    def udp_sends(size: int) -> Case:
        return Case(
            f"udp-send-{size}",
            "sockperf, iperf3",
            "M/s",
            2,
            sends(f"--size {size} {udp}", "ops_per_s", 1e6),
            lambda: max(tools.sockperf_delivered(size), tools.iperf_delivered(size)) / 1e6,
        )

    def mean(flags: str) -> Callable[[], float]:
        return lambda: float(tools.rackgauge(flags)["quiet"]["response_ns"]["mean"])

    return [
        Case("shm-echo-8", "UCX am_lat", "ns", 0.85, echo_8, lambda: tools.ucx_round_trip(8), 4),
        Case("shm-echo-64", "UCX am_lat", "ns", 0.85, echo_64, lambda: tools.ucx_round_trip(64), 4),
        Case("shm-echo-floor", "bare ping-pong", "ns", 1.1, echo_8, tools.bare_round_trip, 4),
        Case("shm-send-64", "UCX am_bw", "M/s", 3, sends(f"--size 64 {BRIEFLY}", "ops_per_s", 1e6), ucx_rate, 4),
        Case(
            "shm-send-64K",
            "UCX tag_bw",
            "GB/s",
            1,
            sends(f"--size 64K {BRIEFLY}", "bytes_per_s", 1e9),
            ucx_bandwidth,
            4,
        ),
        Case("null-paced", "unpaced", "M/s", 0.18, on_null(OVERLOAD), on_null("")),
        Case("null-poisson", "unpaced", "M/s", 0.08, on_null(f"{OVERLOAD} --arrival poisson"), on_null("")),
        Case("explain-echo", "--no-explain", "ns", 1.05, echo_64, median(f"--no-explain {BRIEFLY}"), 8),
        Case(
            "explain-send",
            "--no-explain",
            "M/s",
            0.97,
            sends(BRIEFLY, "ops_per_s", 1e6),
            sends(f"--no-explain {BRIEFLY}", "ops_per_s", 1e6),
            8,
        ),
        Case("tcp-echo-64", "sockperf pp", "ns", 1.05, median(f"--size 64 {tcp}"), tools.sockperf_round_trip),
        Case(
            "tcp-send-64",
            "sockperf tp",
            "M/s",
            5,
            sends(f"--size 64 {tcp}", "ops_per_s", 1e6),
            lambda: tools.sockperf_rate() / 1e6,
        ),
        Case(
            "tcp-send-128K",
            "iperf3",
            "GB/s",
            1,
            sends(f"--size 128K {tcp}", "bytes_per_s", 1e9),
            lambda: tools.iperf_bytes_per_s() / 1e9,
        ),
        # Few operations are stamped, so the median would not show what they cost.
        Case("stamps-echo", "--no-timestamps", "ns", 1.03, mean(brief_tcp), mean(f"--no-timestamps {brief_tcp}"), 4),
        Case(
            "stamps-send",
            "--no-timestamps",
            "M/s",
            0.97,
            sends(brief_tcp, "ops_per_s", 1e6),
            sends(f"--no-timestamps {brief_tcp}", "ops_per_s", 1e6),
            4,
        ),
        Case("udp-echo-64", "sockperf pp", "ns", 1, median(f"--size 64 {udp}"), lambda: tools.sockperf_round_trip("")),
        udp_sends(64),
        udp_sends(1400),
    ]


def emulated_cases(tools: Tools) -> list[Case]:
    def writes(name: str, size: int, count: int) -> Case:
        ours = f"--transport verbs --timeout 60 --op write --depth 128 --bw-only --size {size} --iters {count}"
        return Case(
            name,
            "ib_write_bw",
            "MB/s",
            0.9,
            lambda: float(tools.rackgauge(f"{ours} --warmup 0")["ops_per_s"]) * size / 1e6,
            lambda: tools.stock_write_rate(f"-s {size} -n {count} -t 128") * size / 1e6,
        )

    return [writes("rxe-write-4K", 4096, 3000), writes("rxe-write-64K", 65536, 400)]


def paired_runs(case: Case, rounds: int) -> list[tuple[float, float]]:
    """Each tool goes first in half of the rounds."""
    pairs = []
    for number in range(rounds * case.more_rounds):
        if number % 2 == 0:
            ours, theirs = case.ours(), case.theirs()
        else:
            theirs, ours = case.theirs(), case.ours()
        pairs.append((ours, theirs))
    return pairs


def compare(case: Case, rounds: int) -> bool:
    pairs = paired_runs(case, rounds)
    ours, theirs = (statistics.median(side) for side in zip(*pairs, strict=True))
    low, paired, high = statistics.quantiles([a / b for a, b in pairs], n=4, method="inclusive")
    met = case.meets_target(paired)
    print(
        f"{case.name:<15}{case.peer:<17}{ours:>10.4g}{theirs:>10.4g} {case.unit:<5}{ours / theirs:>8.2f}x"
        f"{paired:>8.2f}x {f'({low:.2f}-{high:.2f})':<14}{len(pairs):>5}  {'<=' if case.unit == 'ns' else '>='} "
        f"{case.target:<5g}{'met' if met else 'MISSED'}",
        flush=True,
    )
    return met


def check_pacing(tools: Tools, rounds: int) -> bool:
    print("\nAchieved against asked rate: shm echo, 64 B, depth 128, 1 s")
    all_met = True
    for rate in PACING_RATES:
        runs = [tools.rackgauge(f"--qps {rate} --depth 128 {FOR_A_SECOND}") for _ in range(rounds)]
        errors = [abs(run["ops_per_s"] / rate - 1) for run in runs]
        met = statistics.median(errors) <= PACING_TOLERANCE
        all_met &= met
        print(
            f"{rate:>9}/s  median error {statistics.median(errors):.4%}, worst {max(errors):.4%}"
            f"  <= {PACING_TOLERANCE:.1%} {'met' if met else 'MISSED'}",
            flush=True,
        )
    return all_met


def check_urma(rounds: int) -> bool:
    print("\nWhat the URMA transport adds to an operation: 64 B writes to a stand-in that completes at once")
    instant = {"RACKGAUGE_URMA_LIB": str(PROGRAMS.parent / "standin/liburma.so.0"), "RACKGAUGE_STANDIN": "instant"}

    def cost(transport: str, flags: str) -> float:
        return 1e9 / float(bench(f"--transport {transport} --op write {flags} {BRIEFLY}", instant)["ops_per_s"])

    all_met = True
    for flags in ("--depth 128 --bw-only", "--depth 128 --qps 1G", "--depth 128", "--depth 1"):
        added = [cost("urma", flags) - cost("null", flags) for _ in range(4 * rounds)]
        low, median, high = statistics.quantiles(added, n=4, method="inclusive")
        met = median <= MOST_URMA_NS
        all_met &= met
        print(
            f"{flags:<23}{median:5.1f} ns over null ({low:.1f}-{high:.1f})"
            f"  <= {MOST_URMA_NS} {'met' if met else 'MISSED'}",
            flush=True,
        )
    return all_met


def show_scaling(rounds: int) -> None:
    print("\nMedian rate by threads, 64 B, depth 128, every operation timed (x: against one thread)")
    cpus = len(os.sched_getaffinity(0))
    for flags, most_threads in (
        ("--transport null", cpus),
        ("--op send", cpus // 2),
        ("--op send --transport tcp", cpus // 2),
    ):
        rates = {
            threads: statistics.median(
                bench(f"{flags} --depth 128 --threads {threads} --duration 300ms")["ops_per_s"] for _ in range(rounds)
            )
            for threads in (1 << power for power in range(most_threads.bit_length()))
        }
        figures = "  ".join(
            f"{threads}: {rate / 1e6:.0f}M/s ({rate / rates[1]:.1f}x)" for threads, rate in rates.items()
        )
        print(f"{flags:<27}{figures}", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="CASE", help="run only cases that start like this")
    parser.add_argument("--rounds", type=int, default=9, help="pairs of runs for each case; four times that for shm")
    parser.add_argument("--cpus", metavar="A,B", help="the client's and the server's CPU (the first two)")
    parser.add_argument("--emulated", action="store_true", help="the Soft-RoCE cases, in an emulated PC")
    options = parser.parse_args()
    cpus = [int(cpu) for cpu in options.cpus.split(",")] if options.cpus else sorted(os.sched_getaffinity(0))[:2]
    if len(cpus) != 2 or options.rounds < 2:
        parser.error("two CPUs and at least two rounds are needed")
    tools = Tools(*cpus)

    def wanted(name: str) -> bool:
        return name in known and (not options.names or name.startswith(tuple(options.names)))

    checks: dict[str, Callable[[int], bool]] = {
        "pacing": lambda rounds: check_pacing(tools, rounds),
        "urma": check_urma,
        "stat": check_stat,
        "profile": check_profile,
        "tables": check_tables,
        "check": check_node,
        "rgp": check_rgp,
        "agent": check_agent,
        "mesh-scale": check_mesh_scale,
        "mesh-overhead": check_mesh_overhead,
        **{name: partial(check_cause, name) for name in TRIALS},
    }
    pairs = emulated_cases(tools) if options.emulated else cases(tools)
    known = [case.name for case in pairs] + ([] if options.emulated else [*checks, "scaling"])
    if not any(map(wanted, known)):
        parser.error(f"no such case; there are {', '.join(known)}")
    chosen = [case for case in pairs if wanted(case.name)]
    if chosen:
        print(
            f"{'case':<15}{'peer':<17}{'rackgauge':>10}{'peer':>10}{'':6}"
            f"{'medians':>9}{'paired':>9} {'(quartiles)':<14}pairs  target"
        )
    verdicts = [compare(case, options.rounds) for case in chosen]
    if any("send" in case.name for case in chosen):
        print("rackgauge posts whatever is due as one batch; the peers post one message at a time.")
    verdicts += [check(options.rounds) for name, check in checks.items() if wanted(name)]
    if wanted("scaling"):
        show_scaling(options.rounds)
    return 0 if all(verdicts) else 3


if __name__ == "__main__":
    raise SystemExit(main())
