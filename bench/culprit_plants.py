"""Ways to take a CPU from a worker. Each is a context that gives what the first culprit should then be."""

import contextlib
import ctypes
import fcntl
import mmap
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
GROUP_MEMBERS = 900
TIMER_PERIOD_NS = 293_000  # In step with no load.
RULES = 20_000
# One frame of 1,000 bytes goes round a veth pair, 340 times a second. It never leaves the namespace.
PACKET_LOOP = """
ip link add out type veth peer name in
ip link set out addrgenmode none up
ip link set in addrgenmode none up
tc qdisc add dev out root tbf rate 2720kbit burst 1001 limit 10000
nft -f "$1"
"$2" -S -c "import socket; socket.socket(socket.AF_PACKET, socket.SOCK_RAW).sendto(bytes(1000), ('out', 0))"
echo
cat
ip link delete out
"""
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
def network_interrupts(cpu: int, _: int) -> Iterator[Expected]:
    """A packet that a long firewall forwards again and again. Its shaper's timer and its softirqs stay on the CPU
    that first sent it, with no process behind them."""
    rules = "".join(f"meta mark {number + 1} drop\n" for number in range(RULES))
    # The packet keeps its namespace alive, so it must end by itself if the trial is killed: after half a minute.
    bound = "quota over 10 mbytes drop"
    chain = f"chain loop {{ type filter hook ingress device in priority 0;\n{rules}{bound}\nfwd to out\n}}"
    with tempfile.NamedTemporaryFile("w") as firewall:
        print(f"table netdev plant {{\n{chain}\n}}", file=firewall, flush=True)
        line = ["taskset", "-c", str(cpu), "unshare", "--net", "sh", "-ec", PACKET_LOOP, "-", firewall.name]
        with subprocess.Popen([*line, sys.executable], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
            if holder.stdout is None or not holder.stdout.readline():
                raise RuntimeError("cannot plant the packet loop")
            # A CPU that has other work leaves part of the softirqs to its thread.
            yield Expected("interrupt", ("LOC", "arch_timer", f"ksoftirqd/{cpu}"))


@contextlib.contextmanager
def timer_interrupts(cpu: int, _: int) -> Iterator[Expected]:
    """A perf event that samples the CPU's clock is a timer that rearms itself, with no process behind it. Its handler
    is long because each sample reads a large group. Many timers in its place would make the kernel record a hang, and
    then hold back that CPU's timers after each later one, until it is rebooted."""
    software, size, cpu_clock, sample_read, format_group = 1, 128, 0, 1 << 4, 1 << 3
    syscall = ctypes.CDLL(None, use_errno=True).syscall
    with contextlib.ExitStack() as events:

        def open_clock(period: int, leader: int) -> int:
            attributes = struct.pack(
                "IIQQQQQ", software, size, cpu_clock, period, sample_read, format_group, leader < 0
            )
            event: int = syscall(PERF_EVENT_OPEN, attributes.ljust(size, b"\0"), -1, cpu, leader, 0)
            if event < 0:
                raise OSError(ctypes.get_errno(), "cannot open a perf event on a whole CPU")
            events.callback(os.close, event)
            return event

        timer = open_clock(TIMER_PERIOD_NS, -1)
        for _member in range(GROUP_MEMBERS):
            open_clock(0, timer)
        # The kernel overwrites a ring that is mapped for reading only.
        events.enter_context(mmap.mmap(timer, 17 * mmap.PAGESIZE, prot=mmap.PROT_READ))
        fcntl.ioctl(timer, PERF_EVENT_IOC_ENABLE, 0)
        yield Expected("interrupt", ("LOC", "arch_timer"))
