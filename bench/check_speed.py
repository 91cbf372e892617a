"""What `check` costs on the tree of a real server with 8 GPUs, beside `lspci -vvv` on the same tree."""

import os
import statistics
import subprocess
import tarfile
import tempfile
import time
from pathlib import Path

from cpu_speed import verdict
from tools import PROGRAMS, TIMEOUT_S

MOST_MS = 100
MOST_MB = 30
INCONCLUSIVE = 4  # No NVML can be asked about a copy.


def cost(words: list[str | Path], status: int) -> float:
    start = time.perf_counter()
    done = subprocess.run(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=False)
    took = 1000 * (time.perf_counter() - start)
    if done.returncode != status:
        raise RuntimeError(f"{words} exited with {done.returncode}")
    return took


def check_node(rounds: int) -> bool:
    nodes = Path(os.environ.get("RACKGAUGE_CORPUS", "")) / "nodes"
    if not nodes.is_dir():
        print("\ncheck: skipped, as RACKGAUGE_CORPUS has no nodes/h100.tar.xz, the sysfs tree of a GPU server")
        return True
    with tempfile.TemporaryDirectory() as folder, tarfile.open(nodes / "h100.tar.xz") as archive:
        archive.extractall(folder)
        check: list[str | Path] = [PROGRAMS / "rackgauge", "check", "--sysfs", f"{folder}/sys"]
        check += ["--kernel-log", nodes / "kmsg-harmless.txt"]
        lspci: list[str | Path] = ["lspci", "-vvv", "-A", "linux-sysfs", "-O", f"sysfs.path={folder}/sys/bus/pci"]
        pairs = [(cost(check, INCONCLUSIVE), cost(lspci, 0)) for _ in range(10 * rounds)]
        # The largest of its processes. The probes share their pages with it.
        report = subprocess.run(
            ["/usr/bin/time", "-qf", "%M", *check], capture_output=True, timeout=TIMEOUT_S, check=False
        )
    ours, theirs = (statistics.median(pair[side] for pair in pairs) for side in (0, 1))
    peak = int(report.stderr) * 1024 / 1e6
    met = ours < min(theirs, MOST_MS) and peak < MOST_MB
    print(
        f"\ncheck: {ours:.1f} ms, {peak:.0f} MB; lspci {theirs:.1f} ms, {ours / theirs:.2f}x"
        f"  < 1, {MOST_MS} ms, {MOST_MB} MB {verdict(met)}"
    )
    return met
