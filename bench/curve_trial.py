"""Repeats automatic sweeps, and prints whether their quiet figures and knees repeat, and agree with arithmetic."""

import argparse
import contextlib
import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

from shaped_link import PROGRAM, link, tcp_bytes_per_s
from tools import TIMEOUT_S, output_of

SWEEPS = 5
MOST_SPREAD = 2
MOST_WIDTH = 0.5
MOST_SECONDS = 20
BUSY_LOOPS = 3
MOST_KNEE_ERROR = 0.15
SHAPED_LINKS = ((200, "--size 64K"), (100, "--size 16K"), (1000, "--size 64K"), (200, "--size 64K --wait sleep"))


def verdict(name: str, figure: str, target: str, met: bool) -> bool:
    print(f"  {name:<44}{figure:<29}{target:<16}{'met' if met else 'MISSED'}", flush=True)
    return met


def sweep(transport: str) -> dict[str, Any]:
    start = time.monotonic()
    result: dict[str, Any] = json.loads(
        output_of(f"bench --transport {transport} --sweep auto --json -", None, PROGRAM)
    )
    return result | {"seconds": time.monotonic() - start}


def check_repeats(transport: str) -> bool:
    print(f"\n{SWEEPS} sweeps over {transport}")
    results = [sweep(transport) for _ in range(SWEEPS)]
    light = [min(result["steps"][1:], key=lambda step: float(step["target_ops_per_s"])) for result in results]
    knees = [result["knee"] for result in results]
    if not all(knees) or not all(step["quiet"] for step in light):
        return verdict("every sweep has a knee and quiet figures", "no: a host is too busy", "yes", False)
    quiet = [step["quiet"]["response_ns"]["p99"] / 1000 for step in light]
    whole = [step["response_ns"]["p99"] / 1000 for step in light]
    for knee, quiet_us, whole_us in zip(knees, quiet, whole, strict=True):
        low, found, high = (knee[f"ops_per_s{end}"] / 1e6 for end in ("_low", "", "_high"))
        print(
            f"  light p99 {quiet_us:.3g} us quiet, {whole_us:.3g} us whole; knee {found:.3g}M ({low:.3g} to {high:.3g})"
        )
    median = statistics.median(knee["ops_per_s"] for knee in knees)
    held = sum(knee["ops_per_s_low"] <= median <= knee["ops_per_s_high"] for knee in knees)
    width = max(knee["ops_per_s_high"] - knee["ops_per_s_low"] for knee in knees) / median
    spread = max(quiet) / min(quiet)
    longest = max(result["seconds"] for result in results)
    spreads = f"{spread:.2f}x (whole {max(whole) / min(whole):.2f}x)"
    return all(
        [
            verdict("spread of the quiet p99 at light load", spreads, f"<= {MOST_SPREAD}x", spread <= MOST_SPREAD),
            verdict("intervals that hold the median knee", f"{held} of {SWEEPS}", ">= 4", held >= SWEEPS - 1),
            verdict("widest interval, over that knee", f"{width:.2f}", f"< {MOST_WIDTH}", width < MOST_WIDTH),
            verdict("longest sweep", f"{longest:.1f} s", f"< {MOST_SECONDS} s", longest < MOST_SECONDS),
        ]
    )


def check_busy_hosts() -> bool:
    print(f"\nThe knee of a shaped link, over what TCP carries at its rate, beside {BUSY_LOOPS} busy loops")
    met = []
    with contextlib.ExitStack() as stack:
        cable = stack.enter_context(link())
        saved = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "sweep.json"
        for _ in range(BUSY_LOOPS):
            stack.callback(stack.enter_context(subprocess.Popen(["sh", "-c", "while :; do :; done"])).kill)
        for mbit, flags in SHAPED_LINKS:
            # A bucket that is smaller than a segment of 64 KiB makes the kernel cut each up, at a cost in CPU.
            cable.shape(mbit, f"burst {32 if mbit <= 200 else 256}kb limit 8mb")
            cable.start_bench(f"--op send --sweep auto {flags}", saved).wait(TIMEOUT_S)
            knee = json.loads(saved.read_text())["knee"]
            share = knee["bytes_per_s"] / tcp_bytes_per_s(mbit) if knee else 0
            figure = f"{share:.3f}" if knee else "no knee"
            met.append(verdict(f"{mbit} Mbit/s, {flags}", figure, "0.85 to 1.15", abs(share - 1) <= MOST_KNEE_ERROR))
    return all(met)


def check_bias() -> bool:
    print("\nA simulated M/M/1 queue with planted stalls of the hosts; each figure over its exact value without them")
    with tempfile.NamedTemporaryFile(suffix=".json") as report:
        words = [
            str(PROGRAM.with_name("unit-tests")),
            "--gtest_filter=*QuietIsUnbiased*",
            f"--gtest_output=json:{report.name}",
        ]
        subprocess.run(words, stdout=subprocess.DEVNULL, timeout=TIMEOUT_S, check=False)
        cases = json.loads(Path(report.name).read_text())["testsuites"][0]["testsuite"]
    met = []
    for case in cases:
        p50, p99, whole = (float(case[key]) for key in ("quiet_p50", "quiet_p99", "whole_p99"))
        name = f"load {float(case['load']):.0%}, whole p99 {whole:.3g}"
        met.append(verdict(name, f"quiet p50 {p50:.3f}, p99 {p99:.3f}", "4%, 7%", "failures" not in case))
    return all(met)


def main() -> int:
    checks = {
        "tcp": lambda: check_repeats("tcp"),
        "shm": lambda: check_repeats("shm"),
        "busy": check_busy_hosts,
        "bias": check_bias,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="CASE", help=", ".join(checks))
    names = parser.parse_args().names or list(checks)
    if not set(names) <= set(checks):
        parser.error("no such case; choose from " + ", ".join(checks))
    return 0 if all([checks[name]() for name in names]) else 3


if __name__ == "__main__":
    raise SystemExit(main())
