"""Faults of a rack, as `mesh` meets them."""

import contextlib
import json
import random
import shlex
import subprocess
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from fault_case import Case, Reported
from mesh_rack import Cluster
from shaped_link import PROGRAM
from tools import TIMEOUT_S

# The default load, for a shorter time.
BRIEF = "--warmup 10ms --duration 50ms"
ON_DATA = f"--device data {BRIEF}"


@dataclass
class Plant:
    """What was planted, and what a right report says of it."""

    words: str
    flags: str = ON_DATA
    codes: tuple[str, ...] = ()  # One of them must be among the findings.
    culprits: Iterable[int] = ()  # Each must be among the findings' subjects.
    cut: list[int] | None = None  # These must be one group of the only suspect, a cut.
    may_replace: bool = False  # Only culprits, and only if this is set, may be advised to be replaced.
    # What to do once the journal has that many measurements.
    later: list[tuple[int, Callable[[], None]]] = field(default_factory=list)


def await_measurements(journal: Path, count: int, job: "subprocess.Popen[bytes]") -> None:
    deadline = time.monotonic() + TIMEOUT_S
    while job.poll() is None and time.monotonic() < deadline:
        if journal.exists() and journal.read_text().count('"status"') >= count:
            return
        time.sleep(0.005)


def contradiction(plant: Plant, result: Path) -> str:
    document = json.loads(result.read_text())
    culprits = {f"node{rank}" for rank in plant.culprits}
    subjects = {subject for finding in document["findings"] for subject in finding["subjects"]}
    if plant.codes and not any(finding["code"] in plant.codes for finding in document["findings"]):
        return f"no finding '{plant.codes[0]}'"
    if culprits - subjects:
        return f"{min(culprits - subjects)} is not named"
    if plant.cut and [plant.cut in suspect.get("groups", []) for suspect in document["suspects"]] != [True]:
        return "the cut is not the one suspect"
    if document["verdict"].startswith("replace"):
        advice = document["verdict"].split(":")[0].split(";")[0]
        named = {word for word in advice.split() if word.startswith("node")}
        if not plant.may_replace or named - culprits:
            return f"it says: {advice}"
    return ""


def case(name: str, hosts: int, plant_fault: Callable[[random.Random, Cluster], Plant], weight: int = 1) -> Case:
    def run(generator: random.Random, folder: Path) -> Reported:
        result, journal = folder / "mesh.json", folder / "journal"
        with Cluster(hosts, folder) as rack, contextlib.ExitStack() as undo:
            plant = plant_fault(generator, rack)
            line = f"{rack.launcher()} {PROGRAM} mesh {plant.flags} --json {result} --journal {journal}"
            nowhere = subprocess.DEVNULL
            job = undo.enter_context(subprocess.Popen(shlex.split(line), stdin=nowhere, stdout=nowhere, stderr=nowhere))
            undo.callback(job.terminate)
            for count, act in plant.later:
                await_measurements(journal, count, job)
                act()
            status = job.wait(TIMEOUT_S)
        return Reported.of(plant.words, status, result, contradiction(plant, result))

    return Case(f"mesh-{name}", not name.startswith("sound"), run, weight)


def some_ranks(generator: random.Random, rack: Cluster, fewest: int, most: int) -> list[int]:
    return sorted(generator.sample(range(len(rack.hosts)), generator.randint(fewest, most)))


def sound(generator: random.Random, rack: Cluster) -> Plant:
    flags = generator.choice(["", "--pattern many-to-one", "--pattern bisection", "--op send --size 16K --qps 1k"])
    rack.add_spare_ports()
    return Plant(f"spare ports; {flags or 'the default load'}", f"{BRIEF} {flags}")


def sound_and_shaped(generator: random.Random, rack: Cluster) -> Plant:
    mbit = generator.randint(800, 1500)
    for rank in range(len(rack.hosts)):
        rack.limit_both_ways(rank, f"{mbit}mbit")
    return Plant(f"every port at {mbit} Mbit/s")


def rail_down(generator: random.Random, rack: Cluster) -> Plant:
    how = generator.choice(["without a link", "set down", "without an address"])
    # A port that has an address on no host is a spare.
    ranks = some_ranks(generator, rack, 1, len(rack.hosts) - (how == "without an address"))
    for rank in ranks:
        if how == "without a link":
            rack.set_switch_port(rank, "down")
        else:
            rack.ip(rack.hosts[rank], "link set dev data down" if how == "set down" else "address flush dev data")
    return Plant(f"data {how} on {ranks}", BRIEF, ("rail-down",), ranks)


def slow_nodes(generator: random.Random, rack: Cluster) -> Plant:
    ranks, mbit = some_ranks(generator, rack, 1, len(rack.hosts)), generator.randint(150, 400)
    for rank in ranks:
        rack.limit_both_ways(rank, f"{mbit}mbit")
    return Plant(f"{ranks} at {mbit} Mbit/s", f"{ON_DATA} --retests 1", (), ranks, may_replace=True)


def node_below_the_expected_rate(generator: random.Random, rack: Cluster) -> Plant:
    """Too mild for a comparison with the other nodes to show it."""
    rank, percent = generator.randrange(len(rack.hosts)), generator.randint(50, 85)
    for each in range(len(rack.hosts)):
        rack.limit_both_ways(each, f"{2 * percent if each == rank else 200}mbit")
    flags = "--device data --expect 200Mbit/s"
    return Plant(f"{rank} at {percent}% of the expected rate", flags, ("low-bandwidth",), [rank], may_replace=True)


def sound_at_the_expected_rate(generator: random.Random, rack: Cluster) -> Plant:
    mbit = generator.randint(100, 1000)
    for rank in range(len(rack.hosts)):
        rack.limit_both_ways(rank, f"{mbit}mbit")
    return Plant(f"every port at the expected {mbit} Mbit/s", f"--device data --expect {mbit}Mbit/s")


def slow_target(generator: random.Random, rack: Cluster) -> Plant:
    target, mbit = generator.randrange(len(rack.hosts)), generator.randint(50, 800)
    rack.limit(target, f"{mbit}mbit")
    flags = f"{ON_DATA} --pattern many-to-one --target {target}"
    return Plant(f"target {target} at {mbit} Mbit/s", flags, (), [target], may_replace=True)


def lossy_node(generator: random.Random, rack: Cluster) -> Plant:
    rank, percent = generator.randrange(len(rack.hosts)), generator.randint(3, 8)
    rack.drop(rank, f"meta length > 1400 numgen random mod 100 < {percent}")
    return Plant(f"{rank} loses {percent}% of large packets", ON_DATA, ("loss",), [rank], may_replace=True)


def lossy_rail(generator: random.Random, rack: Cluster) -> Plant:
    one_in = generator.randint(30, 80)
    for rank in range(len(rack.hosts)):
        rack.limit_both_ways(rank, "1gbit")
        rack.drop(rank, f"meta length > 1400 numgen random mod {one_in} == 0")
    return Plant(f"every node loses 1 large packet in {one_in}", "--device data --warmup 10ms", ("loss",))


def cut_off_node(generator: random.Random, rack: Cluster) -> Plant:
    rank = generator.randrange(len(rack.hosts))
    # A round of 4 hosts has 4 measurements, so any 5 in a row include one of each host, whatever is under way.
    start = generator.randint(1, 5)
    end = generator.randint(start + 5, 12)
    later = [(start, lambda: rack.drop(rank)), (end, lambda: rack.mend(rank))]
    words = f"{rank} cut off from measurement {start} to {end}"
    return Plant(words, f"{ON_DATA} --timeout 500ms", ("flapping",), [rank], later=later)


def bouncing_port(generator: random.Random, rack: Cluster) -> Plant:
    rank, start, seconds = generator.randrange(len(rack.hosts)), generator.randint(1, 5), generator.uniform(0.01, 0.4)

    def bounce() -> None:
        rack.set_switch_port(rank, "down")
        time.sleep(seconds)
        rack.set_switch_port(rank, "up")

    words = f"{rank} loses its link for {seconds:.2f} s after measurement {start}"
    return Plant(words, ON_DATA, ("flapping",), [rank], later=[(start, bounce)])


def slow_uplink(generator: random.Random, rack: Cluster) -> Plant:
    ranks, mbit = some_ranks(generator, rack, 2, 3), generator.randint(150, 400)
    rack.move_behind_uplink(ranks, f"{mbit}mbit")
    return Plant(f"{ranks} behind an uplink of {mbit} Mbit/s", f"{ON_DATA} --retests 1", cut=ranks)


def lossy_uplink(generator: random.Random, rack: Cluster) -> Plant:
    ranks, percent = some_ranks(generator, rack, 2, 3), generator.randint(3, 8)
    rack.move_behind_uplink(ranks)
    rack.drop_on_uplink(f"meta length > 1400 numgen random mod 100 < {percent}")
    return Plant(f"{ranks} behind an uplink that loses {percent}% of large packets", ON_DATA, ("loss",), cut=ranks)


def black_hole(generator: random.Random, rack: Cluster) -> Plant:
    rank, mtu = generator.randrange(len(rack.hosts)), generator.choice([1500, 4200])
    rack.use_jumbo_frames()
    rack.ip("switch", f"link set dev data{rank} mtu {mtu}")
    return Plant(f"the switch port of {rank} at an MTU of {mtu}", f"{ON_DATA} --timeout 500ms", ("mtu",), [rank])


CASES = [
    case("sound", 4, sound, weight=2),
    case("sound-shaped", 4, sound_and_shaped),
    case("sound-expected", 4, sound_at_the_expected_rate),
    case("below-expected", 4, node_below_the_expected_rate),
    case("rail-down", 4, rail_down),
    case("slow-nodes", 6, slow_nodes),
    case("slow-target", 4, slow_target),
    case("lossy-node", 4, lossy_node),
    case("lossy-rail", 4, lossy_rail),
    case("cut-off", 4, cut_off_node),
    case("bouncing-port", 4, bouncing_port),
    case("slow-uplink", 6, slow_uplink),
    case("lossy-uplink", 6, lossy_uplink),
    case("black-hole", 4, black_hole),
]
