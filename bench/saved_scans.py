"""Usage: saved_scans.py [memory] [noise]

`memory` gives the peak resident set of `show`, `report` and `compare` on large scans, as a multiple of their input.
`noise` counts how often `compare` is right about scans with 5% noise. It exits with 1 if a target is missed.
"""

import json
import random
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from tools import PROGRAMS

MOST_OF_THE_INPUT = 2
NOISE = 0.05
# Ranks, rounds and rails: all pairs of a hall, a default scan of a large one, and the most cells that a page draws.
SHAPES = ((512, 511, 1), (4096, 8, 8), (128, 127, 16))
# Ranks, and the number of trials.
RACKS = ((4, 200), (8, 200), (16, 100), (256, 50), (4096, 10))
LEAST_RIGHT = 0.97

Harm = Callable[[int, int], float]
FIGURES = {"bytes_per_s": 1.2e10, "p50_ns": 5e3, "p99_ns": 2e4}
END = {"cpu_wait_share": 0.0001234, "retransmits": 0, "drops": 0, "congestion": None}
# With these a row is as long as one that mesh writes.
REST_OF_A_ROW = {"resent_share": 0, "outage": False, "symptom": "none", "retest": False, "peak": False}
REST_OF_A_ROW |= {"target_ops_per_s": None, "reason": None, "flags": [], "tail": None, "sender": END, "receiver": END}


def sound(_sender: int, _receiver: int) -> float:
    return 1


def rows(hosts: list[int], rounds: int, rails: int, harm: Harm, draw: random.Random) -> Iterator[dict[str, Any]]:
    count = len(hosts)
    for rail in range(rails):
        for turn in range(rounds):
            for rank in range(count):
                partner = (rank + 1 + turn * (count - 1) // rounds) % count
                row = {key: value * draw.gauss(1, NOISE) for key, value in FIGURES.items()}
                row["bytes_per_s"] *= harm(hosts[rank], hosts[partner])
                path = {"from": rank, "to": partner, "device": f"mlx5_{rail}", "status": "ok", "round": turn + 1}
                yield path | {"step": 1, "size_bytes": 65536} | {key: round(value) for key, value in row.items()}


def write_scan(path: Path, shape: tuple[int, int, int], seed: int, harm: Harm = sound, in_full: bool = False) -> Path:
    """Its ranks are in a random order, so two scans of a large rack have few pairs in common."""
    count, rounds, rails = shape
    draw = random.Random(seed)
    hosts = draw.sample(range(count), count)
    ranks = [{"rank": rank, "host": f"gpu{host:04}.cluster.example.com"} for rank, host in enumerate(hosts)]
    with path.open("w") as file:
        file.write(json.dumps({"schema": "rackgauge.mesh/1", "outcome": "pass", "ranks": ranks})[:-1] + ', "pairs": [')
        for number, row in enumerate(rows(hosts, rounds, rails, harm, draw)):
            file.write((",\n    " if number else "") + json.dumps(row | REST_OF_A_ROW if in_full else row))
        file.write("]}\n")
    return path


def peak_of(folder: Path, *words: str | Path) -> tuple[int, float]:
    """The peak resident set in bytes, which counts the mapped input too, and the seconds."""
    line: list[str | Path] = ["/usr/bin/time", "-f", "%M %e", "-o", folder / "time", PROGRAMS / "rackgauge", *words]
    subprocess.run(line, stdout=subprocess.DEVNULL, check=True)
    kibibytes, seconds = (folder / "time").read_text().split()
    return int(kibibytes) * 1024, float(seconds)


def check_memory(folder: Path) -> bool:
    print("| Ranks, rounds, rails | Command | Input | Peak RSS | Of the input | Time |\n|---|---|---|---|---|---|")
    met = True
    for shape in SHAPES:
        old, new = (write_scan(folder / f"{seed}.json", shape, seed, in_full=True) for seed in range(2))
        for command, files in (("show", [old]), ("report", [old]), ("report", [old, new]), ("compare", [old, new])):
            output = ["-o", str(folder / "page.html")] if command == "report" else []
            peak, seconds = peak_of(folder, command, *files, *output)
            size = sum(file.stat().st_size for file in files)
            met &= peak < MOST_OF_THE_INPUT * size
            print(
                f"| {', '.join(map(str, shape))} | `{command}` of {len(files)} | {size / 1e6:.0f} MB "
                f"| {peak / 1e6:.0f} MB | {peak / size:.2f} | {seconds:.1f} s |",
                flush=True,
            )
    return met


def blamed(old: Path, new: Path) -> list[list[int]]:
    """The hosts of each finding."""
    line: list[str | Path] = [PROGRAMS / "rackgauge", "compare", old, new, "--json", "-"]
    findings = json.loads(subprocess.run(line, capture_output=True, check=False).stdout)["findings"]
    return [sorted(int(name[3:7]) for name in each["subjects"] if name.startswith("gpu")) for each in findings]


def count_right(folder: Path, count: int, trial: int) -> list[bool]:
    shape = (count, count - 1 if count <= 16 else 8, 1)
    old = write_scan(folder / "old.json", shape, 2 * trial)
    # A link can be compared only if both scans have it, so that case keeps the order of the ranks.
    first = json.loads(old.read_text())
    ends = [int(first["ranks"][first["pairs"][0][end]]["host"][3:7]) for end in ("from", "to")]
    second = write_scan(folder / "new.json", shape, 2 * trial + 1)
    same_order = json.loads(second.read_text()) | {"ranks": first["ranks"]}
    same_order["pairs"][0]["bytes_per_s"] /= 2
    (folder / "link.json").write_text(json.dumps(same_order))
    slow_node = write_scan(folder / "node.json", shape, 2 * trial + 1, lambda *pair: 0.5 if 1 in pair else 1)
    slow_fleet = write_scan(folder / "fleet.json", shape, 2 * trial + 1, lambda *_: 0.75)
    return [
        blamed(old, second) == [],
        blamed(old, slow_node) == [[1]],
        blamed(old, folder / "link.json") == [sorted(ends)],
        blamed(old, slow_fleet) == [[]],
    ]


def check_noise(folder: Path) -> bool:
    print("| Ranks | Trials | Unchanged passes | A halved node | A halved link | The fleet 25% slower |")
    print("|---|---|---|---|---|---|")
    met = True
    for count, trials in RACKS:
        results = [count_right(folder, count, trial) for trial in range(trials)]
        right = [sum(case) for case in zip(*results, strict=True)]
        met &= min(right) >= LEAST_RIGHT * trials
        print(f"| {count} | {trials} | {' | '.join(map(str, right))} |", flush=True)
    return met


def main() -> int:
    checks = {"memory": check_memory, "noise": check_noise}
    chosen = sys.argv[1:] or list(checks)
    if not set(chosen) <= checks.keys():
        print(__doc__, file=sys.stderr)
        return 2
    with tempfile.TemporaryDirectory() as folder:
        met = [checks[name](Path(folder)) for name in chosen]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
