"""Ways to keep a worker from its CPU: busy loops beside it, and a cgroup's quota."""

import contextlib
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def busy(cpu: int) -> Iterator[None]:
    with subprocess.Popen(["taskset", "-c", str(cpu), "sh", "-c", "while :; do :; done"]) as process:
        try:
            yield
        finally:
            process.kill()


@contextlib.contextmanager
def busy_cpus(hogs_each: int) -> Iterator[None]:
    with contextlib.ExitStack() as hogs:
        for cpu in [*os.sched_getaffinity(0)] * hogs_each:
            hogs.enter_context(busy(cpu))
        yield


@contextlib.contextmanager
def cpu_quota(pid: int, share: float) -> Iterator[None]:
    version_1 = Path("/sys/fs/cgroup/cpu/cpu.cfs_quota_us")
    root = version_1.parent if version_1.exists() else Path("/sys/fs/cgroup")
    group = root / f"rackgauge-{os.getpid()}"
    group.mkdir()
    try:
        (group / (version_1.name if version_1.exists() else "cpu.max")).write_text(f"{share * 100_000:.0f}")
        (group / "cgroup.procs").write_text(str(pid))
        yield
    finally:
        (root / "cgroup.procs").write_text(str(pid))
        group.rmdir()
