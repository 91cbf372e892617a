"""Runs `rackgauge link` on links whose rate and faults are known, and prints its answers beside the arithmetic."""

import argparse
import contextlib
import json
import shlex
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from busy_hosts import busy_cpus, cpu_quota
from shaped_link import ADDRESSES, DEEP_QUEUE, PROGRAM, Link, link, tcp_bytes_per_s
from tools import TIMEOUT_S

MOST_ERROR = 0.03
MOST_SECONDS = 20
SHALLOW = "burst 16kb limit 30kb"
# Returns a context if the fault has to be undone.
Fault = Callable[[Link], contextlib.AbstractContextManager[None] | None]


@dataclass(frozen=True)
class Case:
    name: str
    mbit: tuple[float, float]  # From the client, and from the server.
    expect_mbit: float
    verdicts: tuple[str, ...] = ("pass",)  # Each is the outcome and the findings' codes.
    queue: str = DEEP_QUEUE
    fault: Fault = lambda _: None
    is_exact: bool = True  # The capacity is to be that of arithmetic.


def lose(per_thousand: int, sender: str) -> Fault:
    return lambda cable: cable.drop(f"ip saddr {ADDRESSES[sender]} numgen random mod 1000 < {per_thousand}")


LOSSY = ("fail loss", "fail below-line-rate loss")
CASES = [
    *(Case(f"sound-{mbit}", (mbit, mbit), mbit) for mbit in (10, 50, 200, 1000)),
    Case("sound-2500", (2500, 2500), 2500, queue="burst 256kb limit 16mb"),
    Case("large-burst", (20, 20), 20, queue="burst 1mb limit 8mb"),
    *(Case(f"shallow-{mbit}", (mbit, mbit), mbit, queue=SHALLOW) for mbit in (10, 200, 1000)),
    Case("shallower-1000", (1000, 1000), 1000, queue="burst 16kb limit 20kb"),
    Case("slow-from-client", (800, 1000), 1000, ("fail below-line-rate",)),
    Case("slow-from-server", (1000, 800), 1000, ("fail below-line-rate",)),
    Case("lopsided", (1000, 10), 1000, ("fail below-line-rate",), is_exact=False),
    *(
        Case(f"loss-{mbit}-{each / 10}%-{end}", (mbit, mbit), mbit, LOSSY, fault=lose(each, end), is_exact=False)
        for mbit, each, end in [(10, 1, "client"), (10, 10, "server"), (1000, 1, "server"), (1000, 10, "client")]
    ),
    Case(
        "loss-200-5%",
        (200, 200),
        200,
        LOSSY,
        fault=lambda cable: cable.drop("numgen random mod 20 == 0"),
        is_exact=False,
    ),
    Case(
        "black-hole", (1000, 1000), 1000, ("fail mtu",), fault=lambda cable: cable.set_hosts_mtu(9000), is_exact=False
    ),
    Case(
        "busy-sound", (200, 200), 200, ("pass", "inconclusive busy-host"), fault=lambda _: busy_cpus(2), is_exact=False
    ),
    Case("busy-slow", (200, 200), 1000, ("fail below-line-rate",), fault=lambda _: busy_cpus(2), is_exact=False),
    Case(
        "throttled",
        (1000, 1000),
        1000,
        ("inconclusive throttled",),
        fault=lambda cable: cpu_quota(cable.server_pid, 0.02),
        is_exact=False,
    ),
]


def judge(case: Case) -> tuple[dict[str, Any], float]:
    """The result, and the seconds that the command took."""
    with link() as cable:
        for receiver, mbit in zip(("server", "client"), case.mbit, strict=True):
            cable.shape_towards(receiver, mbit, case.queue)
        line = f"{cable.inside('client')} {PROGRAM} link {ADDRESSES['server']} --expect {case.expect_mbit}Mbit/s"
        with case.fault(cable) or contextlib.nullcontext():
            start = time.monotonic()
            done = subprocess.run([*shlex.split(line), "--json", "-"], capture_output=True, timeout=TIMEOUT_S)
            return json.loads(done.stdout), time.monotonic() - start


def report(case: Case) -> bool:
    """Prints a row, and returns whether it meets the targets."""
    result, seconds = judge(case)
    errors = [
        None if direction["bytes_per_s"] is None else direction["bytes_per_s"] / tcp_bytes_per_s(mbit) - 1
        for direction, mbit in zip(result["directions"], case.mbit, strict=True)
    ]
    verdict = " ".join([result["outcome"], *sorted({finding["code"] for finding in result["findings"]})])
    is_close = not case.is_exact or all(error is not None and abs(error) <= MOST_ERROR for error in errors)
    is_right = is_close and verdict in case.verdicts and seconds < MOST_SECONDS
    knee = f"{result['knee']['bytes_per_s'] / tcp_bytes_per_s(case.mbit[0]):.0%}" if result["knee"] else "-"
    cells = "".join(f"{'-' if error is None else format(error, '+.1%'):>13}" for error in errors)
    print(f"{case.name:<24}{cells}{knee:>6}{seconds:>9.1f}  {verdict}{'' if is_right else '  MISSED'}", flush=True)
    return is_right


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help="the start of the names of the cases to run")
    parser.add_argument("--rounds", type=int, default=1)
    options = parser.parse_args()
    chosen = [case for case in CASES if case.name.startswith(tuple(options.cases) or "")]
    if not chosen:
        parser.error("no such case; choose from " + ", ".join(case.name for case in CASES))

    print(f"{'link':<24}{'from client':>13}{'from server':>13}{'knee':>6}{'seconds':>9}  verdict")
    right = [report(case) for case in chosen * options.rounds]
    print(f"\n{sum(right)} of {len(right)} had the right verdict in under {MOST_SECONDS} s, and where the link is")
    print(f"otherwise sound, a capacity within {MOST_ERROR:.0%} of arithmetic.")
    return int(not all(right))


if __name__ == "__main__":
    raise SystemExit(main())
