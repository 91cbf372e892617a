"""Cases for the trial: two results of one shaped link, with a fault planted in the second, go to `compare`."""

import random
import subprocess
import time
from pathlib import Path

from fault_case import Case, Reported
from shaped_link import PROGRAM, Link, link
from tools import TIMEOUT_S

SENDS = "--op send --size 16K --depth 8 --warmup 50ms --wait sleep"
REPEATED = f"{SENDS} --duration 300ms --repeat 5"
REPEAT_S = 0.35


def measure(cable: Link, flags: str, result: Path) -> Path:
    cable.start_bench(flags, result).wait(TIMEOUT_S)
    return result


def compared(planted: str, old: Path, new: Path) -> Reported:
    result = old.parent / "comparison.json"
    line = [str(PROGRAM), "compare", str(old), str(new), "--json", str(result)]
    done = subprocess.run(line, capture_output=True, timeout=TIMEOUT_S, check=False)
    return Reported.of(planted, done.returncode, result)


def any_rate(generator: random.Random) -> int:
    return generator.choice([50, 100, 200])


def unchanged(generator: random.Random, folder: Path) -> Reported:
    mbit, duration_ms = any_rate(generator), generator.randrange(300, 1500, 100)
    # The paced load is a third of what the link carries.
    pace = generator.choice(["", f" --qps {mbit * 2.5:.0f}"])
    flags = f"{SENDS} --duration {duration_ms}ms{pace}"
    with link() as cable:
        cable.shape(mbit)
        old, new = (measure(cable, flags, folder / name) for name in ("old.json", "new.json"))
    return compared(f"nothing; {mbit} Mbit/s, {duration_ms} ms{pace}", old, new)


def slower(generator: random.Random, folder: Path) -> Reported:
    mbit, duration_ms = any_rate(generator), generator.randrange(300, 1500, 100)
    lost = generator.choice([0.2, generator.uniform(0.2, 0.9)])
    flags = f"{SENDS} --duration {duration_ms}ms"
    with link() as cable:
        cable.shape(mbit)
        old = measure(cable, flags, folder / "old.json")
        cable.shape(mbit * (1 - lost))
        new = measure(cable, flags, folder / "new.json")
    return compared(f"{lost:.0%} less than {mbit} Mbit/s, {duration_ms} ms", old, new)


def erratic(generator: random.Random, folder: Path) -> Reported:
    mbit, factor = any_rate(generator), 2 * 15 ** generator.random()
    start_s, length_s = generator.uniform(0.1, 2 * REPEAT_S), generator.uniform(2, 4) * REPEAT_S
    with link() as cable:
        cable.shape(mbit)
        old = measure(cable, REPEATED, folder / "old.json")
        client = cable.start_bench(REPEATED, folder / "new.json")
        time.sleep(start_s)
        cable.shape(mbit / factor)
        time.sleep(length_s)
        cable.shape(mbit)
        client.wait(TIMEOUT_S)
    return compared(f"{factor:.1f} times slower for {length_s:.2f} s from {start_s:.2f} s", old, folder / "new.json")


def died(generator: random.Random, folder: Path) -> Reported:
    start_s = generator.uniform(0, 4 * REPEAT_S)
    flags = f"{REPEATED} --timeout 500ms"
    with link() as cable:
        cable.shape(any_rate(generator))
        old = measure(cable, flags, folder / "old.json")
        client = cable.start_bench(flags, folder / "new.json")
        time.sleep(start_s)
        cable.drop()
        client.wait(TIMEOUT_S)
    return compared(f"the link went down at {start_s:.2f} s", old, folder / "new.json")


def failed_runs(generator: random.Random, folder: Path) -> Reported:
    runs = 4
    failing = generator.sample(range(runs), generator.randrange(1, runs))
    flags = f"{SENDS} --duration 200ms --timeout 500ms"
    with link() as cable:
        cable.shape(any_rate(generator))
        for side in ("old", "new"):
            (folder / side).mkdir()
            for run in range(runs):
                if side == "new" and run in failing:
                    cable.drop()
                measure(cable, flags, folder / side / f"{run}.json")
                cable.mend()
    return compared(f"{len(failing)} of {runs} new runs could not connect", folder / "old", folder / "new")


CASES = [
    Case("compare-unchanged", False, unchanged, weight=3),
    Case("compare-slower", True, slower),
    Case("compare-erratic", True, erratic),
    Case("compare-died", True, died),
    Case("compare-failed-runs", True, failed_runs),
]
