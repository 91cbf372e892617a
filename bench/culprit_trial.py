"""Plants those who take a worker's CPU, counts how often the first culprit is right, and measures what that costs."""

import argparse
import contextlib
import json
import os
import statistics
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import culprit_plants as plants
from tools import LOOPBACK, PROGRAMS, TIMEOUT_S, listening, output_of

CPUS = {"client": min(os.sched_getaffinity(0)), "server": max(os.sched_getaffinity(0))}
LOADS = [
    "--transport shm",
    "--transport tcp",
    "--transport shm --qps 100k",
    "--transport tcp --qps 5k --depth 128",
    "--transport tcp --wait sleep",
]
LEAST_RIGHT = 0.95
LARGE_SHARE = 0.5
MOST_COST = 0.03
Plant = Callable[[int, int], contextlib.AbstractContextManager[plants.Expected | None]]
Culprit = dict[str, Any]

PLANTS: dict[str, Plant] = {
    "busy": plants.busy_neighbour,
    "periodic": plants.periodic_neighbour,
    "forking": plants.forking_neighbour,
    "quota": plants.quota,
    "quota-bystander": plants.quota_and_bystander,
    "interrupt": plants.network_interrupts,
    "short-interrupt": plants.timer_interrupts,
    "quiet": lambda _cpu, _pid: contextlib.nullcontext(),
}
COSTS = {
    "cost-shm": "--transport shm",
    "cost-shm-deep": "--transport shm --op send --depth 128",
    "cost-tcp": "--transport tcp",
    "cost-tcp-sleep": "--transport tcp --wait sleep",
}


def is_right(culprits: list[Culprit], expected: plants.Expected | None, end: str) -> bool:
    if expected is None:
        return all(culprit["share"] < LARGE_SHARE for culprit in culprits)
    if not culprits:
        return False
    first = culprits[0]
    is_named = (first["name"] or "").startswith(expected.names) and " or " not in first["name"]
    return is_named and (first["end"], first["kind"]) == (end, expected.kind) and expected.pid in (None, first["pid"])


def trial(plant: Plant, end: str, load: str) -> tuple[bool, dict[str, Any]]:
    with listening(f"{PROGRAMS}/rackgauge serve --cpus {CPUS['server']} --port {{port}}") as (server, port):
        line = f"{PROGRAMS}/rackgauge bench {LOOPBACK}:{port} --cpus {CPUS['client']} --duration 1 --json - {load}"
        # The client waits for a line, so that the plant is in place first.
        with (
            subprocess.Popen(
                ["sh", "-c", f"read _; exec {line}"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
            ) as client,
            plant(CPUS[end], server if end == "server" else client.pid) as expected,
        ):
            tail = json.loads(client.communicate(b"\n", TIMEOUT_S)[0])["steps"][0]["tail"]
    return is_right(tail["culprits"], expected, end), tail


def check_plant(name: str, rounds: int) -> bool:
    shares = []
    for number in range(rounds):
        end, load = list(CPUS)[number % 2], LOADS[number % len(LOADS)]
        right, tail = trial(PLANTS[name], end, load)
        if right:
            shares.append(tail["culprits"][0]["share"] if tail["culprits"] else 0)
        else:
            print(f"  wrong, at the {end} with {load}: {tail['verdict']}", flush=True)
    met = len(shares) >= LEAST_RIGHT * rounds
    figure = f"median share {statistics.median(shares):.0%}" if shares else ""
    print(f"{name:<18}right {len(shares)} of {rounds}, {figure}  {'met' if met else 'MISSED'}", flush=True)
    return met


def check_cost(name: str, baseline: Path | None, rounds: int) -> bool:
    line = f"bench --cpus {CPUS['client']} --peer-cpus {CPUS['server']} --warmup 50ms --duration 200ms --json -"
    sides = [(PROGRAMS / "rackgauge", ""), (baseline or PROGRAMS / "rackgauge", "" if baseline else "--no-explain")]
    steps: list[list[dict[str, Any]]] = [[], []]
    for number in range(3 * rounds):
        for side in (number % 2, 1 - number % 2):
            program, flag = sides[side]
            steps[side].append(json.loads(output_of(f"{line} {COSTS[name]} {flag}", program=program))["steps"][0])
    rates = [statistics.median(step["ops_per_s"] for step in side) for side in steps]
    times = [statistics.median(step["response_ns"]["p50"] for step in side) for side in steps]
    met: bool = rates[0] >= (1 - MOST_COST) * rates[1] and times[0] <= (1 + MOST_COST) * times[1]
    print(
        f"{name:<18}{rates[0]:.0f}/s against {rates[1]:.0f}/s ({rates[0] / rates[1]:.3f}), median {times[0]:.0f} ns "
        f"against {times[1]:.0f} ns ({times[0] / times[1]:.3f})  {'met' if met else 'MISSED'}",
        flush=True,
    )
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=20, help="trials of each plant; each cost has 3 pairs for each")
    parser.add_argument("--baseline", type=Path, help="a program to measure the cost against, not --no-explain")
    parser.add_argument("cases", nargs="*", help=f"of {', '.join([*PLANTS, *COSTS])}")
    options = parser.parse_args()
    checks: dict[str, Callable[[int], bool]] = {name: partial(check_plant, name) for name in PLANTS}
    checks |= {name: partial(check_cost, name, options.baseline) for name in COSTS}
    if unknown := set(options.cases) - set(checks):
        parser.error(f"no such case: {', '.join(sorted(unknown))}")
    results = [checks[name](options.rounds) for name in options.cases or checks]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
