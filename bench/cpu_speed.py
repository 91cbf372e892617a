"""What `stat` costs beside `perf stat`, and what loading perf's largest tables costs."""

import os
import statistics
import subprocess
import time
from pathlib import Path

from tools import PROGRAMS

EVENTS = "task-clock,context-switches,cpu-migrations,page-faults"
MOST_OF_PERF = 0.5
MOST_LOAD_MS = 100
MOST_LOAD_MB = 40


def milliseconds(*words: str | Path) -> float:
    start = time.perf_counter()
    subprocess.run(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
    return 1000 * (time.perf_counter() - start)


def verdict(met: bool) -> str:
    return "met" if met else "MISSED"


def check_stat(rounds: int) -> bool:
    flags = ("stat", "-e", EVENTS, "--", "true")
    pairs = [(milliseconds(PROGRAMS / "rackgauge", *flags), milliseconds("perf", *flags)) for _ in range(20 * rounds)]
    ours, theirs = (statistics.median(pair[side] for pair in pairs) for side in (0, 1))
    met = ours / theirs <= MOST_OF_PERF
    print(
        f"\nstat -- true: {ours:.1f} ms, perf {theirs:.1f} ms, {ours / theirs:.2f}x  <= {MOST_OF_PERF} {verdict(met)}"
    )
    return met


def check_tables(rounds: int) -> bool:
    tables = Path(os.environ.get("RACKGAUGE_CORPUS", "")) / "pmu-events"
    if not tables.is_dir():
        print("\ntables: skipped, as RACKGAUGE_CORPUS has no pmu-events, a copy of Linux's tools/perf/pmu-events/arch")
        return True
    words = (PROGRAMS / "rackgauge", "events", "uops_issued.any", "--cpuid", "GenuineIntel-6-8F-8", "--tables", tables)
    took = statistics.median(milliseconds(*words) for _ in range(3 * rounds))
    peak = (
        int(subprocess.run(("/usr/bin/time", "-f", "%M", *words), capture_output=True, check=True).stderr) * 1024 / 1e6
    )
    met = took < MOST_LOAD_MS and peak < MOST_LOAD_MB
    print(f"\nSapphire Rapids: {took:.0f} ms, {peak:.0f} MB  < {MOST_LOAD_MS} ms, {MOST_LOAD_MB} MB {verdict(met)}")
    return met
