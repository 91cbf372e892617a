"""The mesh's verdicts on a simulated fleet of 4,096 ranks, and its real overhead per round at 8."""

import json
import statistics

from tools import PROGRAMS, output_of

RANKS = 4096
LEAST_FOUND = 0.99
MOST_FALSE = 1
MOST_SECONDS = 10
MOST_BYTES = 2e9
MOST_OVERHEAD_MS = 100
WINDOW_MS = 50
PROBE_MS = 50
LAUNCH = "mpirun --allow-run-as-root --oversubscribe --bind-to none -np 8"
NO_RETESTS = "--bandwidth-ratio 0 --latency-ratio 0 --tail-ratio 0"


def check_mesh_scale(rounds: int) -> bool:
    print(f"\nSimulated: {RANKS} ranks with 5% noise, and 51 each of bad nodes, bad links and passing dips")
    print("| Rounds | Runs | Results | Found | Most false suspects | Slowest | Memory |\n|---|---|---|---|---|---|---|")
    met = True
    for scanned, seeds in ((8, 10 * rounds), (RANKS - 1, rounds)):
        lines = (output_of(f"{RANKS} {scanned} {seed}", program=PROGRAMS / "mesh-scale") for seed in range(seeds))
        runs = [json.loads(line) for line in lines]
        found, planted = (sum(run[key] for run in runs) for key in ("found", "planted"))
        results, false, seconds, memory = (
            max(run[key] for run in runs) for key in ("results", "false", "elapsed_s", "peak_bytes")
        )
        cells = f"{results:,} | {found} of {planted} | {false} | {seconds:.2f} s | {memory / 1e6:.0f} MB"
        print(f"| {scanned} | {seeds} | {cells} |", flush=True)
        met &= all(run["found"] >= LEAST_FOUND * run["planted"] for run in runs)
        met &= false <= MOST_FALSE and seconds < MOST_SECONDS and memory < MOST_BYTES
    print(f"mesh-scale: 99% found, one false at most, under 10 s and 2 GB: {'met' if met else 'MISSED'}")
    return met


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
