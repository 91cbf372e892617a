"""The mesh's verdicts on simulated fat trees, and its real overhead per round at 8."""

import itertools
import json
import statistics

from tools import PROGRAMS, output_of

LEAST_FOUND = 0.99
MOST_FALSE = 1
MOST_BYTES = 2e9
MOST_OVERHEAD_MS = 100
WINDOW_MS = 50
PROBE_MS = 50
LAUNCH = "mpirun --allow-run-as-root --oversubscribe --bind-to none -np 8"
NO_RETESTS = "--bandwidth-ratio 0 --latency-ratio 0 --tail-ratio 0"


def simulate(ranks: int, scanned: int, seeds: int, how: str, most_seconds: float) -> bool:
    lines = (output_of(f"{ranks} {scanned} {seed} {how}", program=PROGRAMS / "mesh-scale") for seed in range(seeds))
    runs = [json.loads(line) for line in lines]
    counts = {
        kind: [sum(run[kind][index] for run in runs) for index in (0, 1)] for kind in ("nodes", "uplinks", "links")
    }
    false, batches, seconds, memory = (
        max(run[key] for run in runs) for key in ("false", "retest_batches", "elapsed_s", "peak_bytes")
    )
    found = " | ".join(f"{named:,} of {planted:,}" for named, planted in counts.values())
    cells = f"{found} | {false} | {batches} | {seconds:.2f} s | {memory / 1e6:.0f} MB"
    print(f"| {ranks:,} | {scanned:,} | {how} | {seeds} | {cells} |", flush=True)
    are_named = all(counts[kind][0] >= LEAST_FOUND * counts[kind][1] for kind in ("nodes", "uplinks"))
    return bool(are_named and false <= MOST_FALSE and seconds < most_seconds and memory < MOST_BYTES)


def check_mesh_scale(rounds: int) -> bool:
    print("\nSimulated: leaves of 32 hosts, 5% noise; bad: 1 in 25 uplinks, 1 in 80 nodes, and as many links")
    print("| Ranks | Rounds | Setting | Runs | Nodes | Uplinks | Links | False | Further batches | Slowest | Memory |")
    print("|---" * 11 + "|")
    settings = [" ".join(words) for words in itertools.product(("map", "no-map"), ("in-order", "shuffled"))]
    met = [simulate(4096, 8, 10 * rounds, how, 10) for how in settings]
    met += [simulate(32_768, 8, rounds, how, 60) for how in ("map shuffled", "no-map in-order", "no-map shuffled")]
    met.append(simulate(4096, 4095, 1, "no-map shuffled", 60))
    print(
        f"mesh-scale: 99% of nodes and uplinks, one false at most, in time and 2 GB: {'met' if all(met) else 'MISSED'}"
    )
    return all(met)


def overhead_ms(flags: str, measuring_ms: float) -> float:
    """A round has both directions of four pairs. The job's set-up is counted in."""
    line = f"mesh --parallel 4 --warmup 0 --duration {WINDOW_MS}ms {NO_RETESTS} {flags} --json -"
    result = json.loads(output_of(f"{LAUNCH} {PROGRAMS / 'rackgauge'} {line}"))
    return float(1000 * result["elapsed_s"] / result["finished_rounds"] - 2 * measuring_ms)


def check_mesh_overhead(rounds: int) -> bool:
    print("\nWhat a round of 8 ranks on this host takes beyond its measuring time")
    medians = []
    for flags, measuring_ms in (("--qps 1k", WINDOW_MS), ("--qps 1k --probe before", WINDOW_MS + PROBE_MS)):
        times = [overhead_ms(flags, measuring_ms) for _ in range(rounds)]
        medians.append(statistics.median(times))
        print(f"{flags:<26}{medians[-1]:5.0f} ms ({min(times):.0f} to {max(times):.0f})", flush=True)
    met = max(medians) < MOST_OVERHEAD_MS
    print(f"mesh-overhead: under {MOST_OVERHEAD_MS} ms: {'met' if met else 'MISSED'}")
    return met
