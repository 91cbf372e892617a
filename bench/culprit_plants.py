"""Ways to take a CPU from a worker. Each is a context that gives what the first culprit should then be."""

import contextlib
import ctypes
import fcntl
import os
import platform
import shutil
import struct
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

PERF_EVENT_OPEN = {"x86_64": 298, "aarch64": 241}[platform.machine()]
PERF_EVENT_IOC_ENABLE = 0x2400
TIMERS = 900
TIMER_PERIOD_NS = 2_930_000  # In step with no load.
BURSTS = """
import time
while True:
    end = time.monotonic() + 0.005
    while time.monotonic() < end: pass
    time.sleep(0.095)
"""


@dataclass(frozen=True)
class Expected:
    kind: str
    names: tuple[str, ...]  # The culprit's name starts with one of these.
    pid: int | None = None


@contextlib.contextmanager
def neighbour(cpu: int, name: str, program: str, *arguments: str) -> Iterator[Expected]:
    """A process takes its name from the link through which it was started."""
    with tempfile.TemporaryDirectory() as folder:
        link = Path(folder, name)
        link.symlink_to(shutil.which(program) or program)
        with subprocess.Popen(["taskset", "-c", str(cpu), link, *arguments]) as process:
            try:
                yield Expected("process", (name,), process.pid)
            finally:
                process.kill()


def busy_neighbour(cpu: int, _: int) -> contextlib.AbstractContextManager[Expected]:
    return neighbour(cpu, "backup", "sh", "-c", "while :; do :; done")


def periodic_neighbour(cpu: int, _: int) -> contextlib.AbstractContextManager[Expected]:
    """5 ms in every 100."""
    return neighbour(cpu, "collector", sys.executable, "-S", "-c", BURSTS)


def forking_neighbour(cpu: int, _: int) -> contextlib.AbstractContextManager[Expected]:
    """A series of processes of about a millisecond each."""
    return neighbour(cpu, "builder", "sh", "-c", "while :; do (i=0; while [ $i -lt 500 ]; do i=$((i+1)); done); done")


@contextlib.contextmanager
def quota(_: int, pid: int) -> Iterator[Expected]:
    """A quarter of a CPU."""
    name = f"rackgauge-trial-{os.getpid()}"
    is_unified = Path("/sys/fs/cgroup/cgroup.controllers").exists()
    root = Path("/sys/fs/cgroup" if is_unified else "/sys/fs/cgroup/cpu")
    (root / name).mkdir()
    try:
        (root / name / ("cpu.max" if is_unified else "cpu.cfs_quota_us")).write_text("25000")
        (root / name / "cgroup.procs").write_text(str(pid))
        yield Expected("quota", (f"/{name}",))
    finally:
        for member in (root / name / "cgroup.procs").read_text().split():
            (root / "cgroup.procs").write_text(member)
        (root / name).rmdir()


@contextlib.contextmanager
def quota_and_bystander(cpu: int, pid: int) -> Iterator[Expected]:
    """The bystander has the lowest priority, so it runs almost only while the worker is throttled."""
    with neighbour(cpu, "bystander", "chrt", "-i", "0", "sh", "-c", "while :; do :; done"), quota(cpu, pid) as expected:
        yield expected


@contextlib.contextmanager
def timer_interrupts(cpu: int, _: int) -> Iterator[Expected]:
    """A perf event that samples the CPU's clock is a timer that rearms itself, with no process behind it. Those of one
    group start together, so that one long interrupt serves them all."""
    software, size, cpu_clock = 1, 128, 0
    syscall = ctypes.CDLL(None, use_errno=True).syscall
    with contextlib.ExitStack() as events:
        leader = -1
        for _timer in range(TIMERS):
            disabled = leader < 0
            attributes = struct.pack("IIQQQQQ", software, size, cpu_clock, TIMER_PERIOD_NS, 0, 0, disabled)
            event = syscall(PERF_EVENT_OPEN, attributes.ljust(size, b"\0"), -1, cpu, leader, 0)
            if event < 0:
                raise OSError(ctypes.get_errno(), "cannot open a perf event on a whole CPU")
            events.callback(os.close, event)
            leader = event if leader < 0 else leader
        fcntl.ioctl(leader, PERF_EVENT_IOC_ENABLE, 0)
        yield Expected("interrupt", ("LOC", "arch_timer"))
