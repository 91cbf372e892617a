"""Plants each cause of a slow tail in real processes, and prints the share that rackgauge gives it."""

import contextlib
import json
import os
import signal
import socket
import statistics
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

from busy_hosts import busy
from tools import LOOPBACK, PROGRAMS, TIMEOUT_S, bench, listening

CLIENT_CPU, SERVER_CPU = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))
STALL_AT_S = 0.8
STALL_S = 0.2
TARGET = 0.8
Tail = dict[str, Any]


def serving() -> contextlib.AbstractContextManager[tuple[int, int]]:
    return listening(f"{PROGRAMS}/rackgauge serve --cpus {SERVER_CPU} --port {{port}}")


def tail_of(port: int, flags: str, meanwhile: Callable[[int], None] = lambda _: None) -> Tail:
    line = f"{PROGRAMS}/rackgauge bench {LOOPBACK}:{port} --cpus {CLIENT_CPU} --duration 1.5 --json - {flags}"
    with subprocess.Popen(line.split(), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as client:
        meanwhile(client.pid)
        tail: Tail = json.loads(client.communicate(timeout=TIMEOUT_S)[0])["steps"][0]["tail"]
    return tail


def stall(pid: int) -> None:
    time.sleep(STALL_AT_S)
    os.kill(pid, signal.SIGSTOP)
    time.sleep(STALL_S)
    os.kill(pid, signal.SIGCONT)


@contextlib.contextmanager
def relay(port: int, opened: threading.Event) -> Iterator[int]:
    """Passes bytes on only while `opened` is set."""

    def copy(source: socket.socket, sink: socket.socket) -> None:
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with contextlib.suppress(OSError):
            while (chunk := source.recv(1 << 16)) and opened.wait(TIMEOUT_S):
                sink.sendall(chunk)
            sink.shutdown(socket.SHUT_WR)

    def accept() -> None:
        with contextlib.suppress(OSError):
            while True:
                ends = listener.accept()[0], socket.create_connection((LOOPBACK, port), TIMEOUT_S)
                for pair in (ends, ends[::-1]):
                    threading.Thread(target=copy, args=pair, daemon=True).start()

    with socket.create_server((LOOPBACK, 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        yield listener.getsockname()[1]
        listener.shutdown(socket.SHUT_RDWR)


def stopped_server(flags: str) -> Tail:
    with serving() as (pid, port):
        return tail_of(port, flags, lambda _: stall(pid))


def stopped_client(flags: str) -> Tail:
    with serving() as (_, port):
        return tail_of(port, flags, stall)


def delaying_relay(flags: str) -> Tail:
    opened = threading.Event()
    opened.set()

    def hold(_: int) -> None:
        time.sleep(STALL_AT_S)
        opened.clear()
        time.sleep(STALL_S)
        opened.set()

    with serving() as (_, port), relay(port, opened) as front:
        return tail_of(front, flags, hold)


def too_much(flags: str) -> Tail:
    peak = bench(f"{flags} --duration 300ms")["ops_per_s"]
    with serving() as (_, port):
        return tail_of(port, f"{flags} --qps {2 * peak:.0f}")


def beside_busy(cpu: int) -> Callable[[str], Tail]:
    def trial(flags: str) -> Tail:
        with serving() as (_, port), busy(cpu):
            return tail_of(port, flags)

    return trial


SHM, TCP = "--transport shm", "--transport tcp"
PACED = [f"{SHM} --qps 100k", f"{SHM} --qps 1M --depth 128", f"{TCP} --qps 10k", f"{TCP} --qps 20k --depth 128"]
SLEEPING = [f"{TCP} --qps 2k --wait sleep"]
TRIALS: dict[str, tuple[str, Callable[[str], Tail], list[str]]] = {
    "cause-stopped-server": ("server", stopped_server, PACED + SLEEPING),
    "cause-stopped-client": ("client", stopped_client, PACED + SLEEPING),
    "cause-relay": ("link", delaying_relay, [f"{TCP} --qps 1k", f"{TCP} --qps 2k --depth 128", *SLEEPING]),
    "cause-too-much": ("load", too_much, [SHM, f"{SHM} --size 64K --depth 16", TCP, f"{TCP} --depth 128"]),
    "cause-busy-server": ("server", beside_busy(SERVER_CPU), PACED),
    "cause-busy-client": ("client", beside_busy(CLIENT_CPU), PACED),
}


def check_cause(name: str, rounds: int) -> bool:
    cause, trial, variants = TRIALS[name]
    print(f"\n{name}: the share of '{cause}', at least {TARGET:.0%} each time")
    all_met = True
    for flags in variants:
        tails = sorted((trial(flags) for _ in range(rounds)), key=lambda tail: float(tail["shares"][cause]))
        shares = [tail["shares"][cause] for tail in tails]
        met = shares[0] >= TARGET
        all_met &= met
        remark = "met" if met else f"MISSED: {tails[0]['verdict']}"
        print(f"{flags:<44}least {shares[0]:4.0%}, median {statistics.median(shares):4.0%}  {remark}", flush=True)
    return all_met
