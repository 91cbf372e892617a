"""Faults of one link, as `link` meets them."""

import contextlib
import json
import random
import shlex
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from busy_hosts import busy_cpus
from fault_case import Case, Reported
from shaped_link import ADDRESSES, PROGRAM, Link, link, tcp_bytes_per_s
from tools import TIMEOUT_S

# A token bucket's burst can put a short run this far above the link's rate.
MOST_CAPACITY = 1.03


@dataclass
class Plant:
    """What was planted on a link that should run at `mbit`, and what a right report says of it."""

    words: str
    code: str = ""  # The finding that names it.
    hogs: int = 0  # Busy loops on each CPU.
    meanwhile: Callable[[], None] = lambda: None


def contradiction(plant: Plant, mbit: float, result: Path) -> str:
    document = json.loads(result.read_text())
    if plant.code and not any(finding["code"] == plant.code for finding in document["findings"]):
        return f"no finding '{plant.code}'"
    best = max((direction["bytes_per_s"] or 0 for direction in document["directions"]), default=0)
    share = best / tcp_bytes_per_s(mbit)
    return f"a direction has {share:.0%} of the link's capacity" if share > MOST_CAPACITY else ""


def case(name: str, plant_fault: Callable[[random.Random, Link, int], Plant], weight: int = 1) -> Case:
    def run(draw: random.Random, folder: Path) -> Reported:
        mbit, result = draw.choice([50, 100, 200, 500, 1000]), folder / "link.json"
        with link() as cable, contextlib.ExitStack() as undo:
            cable.shape(mbit)
            plant = plant_fault(draw, cable, mbit)
            undo.enter_context(busy_cpus(plant.hogs))
            line = f"{cable.inside('client')} {PROGRAM} link {ADDRESSES['server']} --expect {mbit}Mbit/s"
            words, nowhere = [*shlex.split(line), "--json", str(result)], subprocess.DEVNULL
            client = undo.enter_context(subprocess.Popen(words, stdout=nowhere, stderr=nowhere))
            undo.callback(client.kill)
            plant.meanwhile()
            status = client.wait(TIMEOUT_S)
        return Reported.of(f"{mbit} Mbit/s, {plant.words}", status, result, contradiction(plant, mbit, result))

    return Case(f"link-{name}", not name.startswith("sound"), run, weight)


def sound(draw: random.Random, cable: Link, mbit: int) -> Plant:
    queue = draw.choice(["burst 32kb limit 8mb", "burst 32kb latency 20ms", "burst 16kb limit 60kb"])
    cable.shape(mbit, queue)
    return Plant(queue)


def sound_on_busy_hosts(draw: random.Random, *_: object) -> Plant:
    hogs = draw.randint(1, 2)
    return Plant(f"{hogs} busy loops on each CPU", hogs=hogs)


def slow(draw: random.Random, cable: Link, mbit: int) -> Plant:
    share, towards = draw.uniform(0.2, 0.85), draw.choice(list(ADDRESSES))
    cable.shape_towards(towards, share * mbit)
    return Plant(f"{share:.0%} of that towards the {towards}", "below-line-rate")


def slow_on_busy_hosts(draw: random.Random, cable: Link, mbit: int) -> Plant:
    """The busy hosts may make this inconclusive, but must not excuse the link."""
    return Plant(f"{slow(draw, cable, mbit).words}, busy CPUs", hogs=1)


def lossy(draw: random.Random, cable: Link, _: int) -> Plant:
    one_in, sender = draw.randint(30, 800), draw.choice(list(ADDRESSES))
    cable.drop(f"ip saddr {ADDRESSES[sender]} numgen random mod {one_in} == 0")
    return Plant(f"1 packet in {one_in} from the {sender} lost", "loss")


def black_hole(draw: random.Random, cable: Link, _: int) -> Plant:
    mtu = draw.choice([4200, 9000])
    cable.set_hosts_mtu(mtu)
    return Plant(f"hosts at an MTU of {mtu}, and the switch at 1500", "mtu")


def fault_during_the_test(draw: random.Random, cable: Link, mbit: int) -> Plant:
    start_s, how = draw.uniform(0.5, 6), draw.choice(["cut for 2 s", "slowed"])

    def strike() -> None:
        time.sleep(start_s)
        if how == "slowed":
            return cable.shape(mbit * draw.uniform(0.2, 0.6))
        cable.drop()
        time.sleep(2)
        return cable.mend()

    return Plant(f"{how} after {start_s:.1f} s", meanwhile=strike)


CASES = [
    case("slow", slow),
    case("slow-on-busy-hosts", slow_on_busy_hosts),
    case("lossy", lossy),
    case("black-hole", black_hole),
    case("fault-during-test", fault_during_the_test),
    case("sound", sound, weight=2),
    case("sound-on-busy-hosts", sound_on_busy_hosts),
]
