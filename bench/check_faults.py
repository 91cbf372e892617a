"""Faults of a node, as `check` meets them in the files of a made-up server with eight accelerators and eight rails."""

import json
import random
import shlex
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from fault_case import Case, Reported
from node_tree import ACS_REDIRECTS, NodeTree, write
from shaped_link import PROGRAM
from tools import TIMEOUT_S

RAILS = 8
# An accelerator whose health no library gives, so that a copy of its node's files can pass.
GAUDI, GAUDI_DRIVER, ACCELERATOR_CLASS = "1da3:1020", "habanalabs", 0x120000


@dataclass(frozen=True)
class Rail:
    number: int

    @property
    def adapter(self) -> str:
        return f"mlx5_{self.number}"

    def function(self, device: str) -> str:
        """The PCI address of the rail's `gpu` or `adapter`."""
        return f"0000:{self.number + 1:x}{3 if device == 'gpu' else 4}:00.0"


@dataclass(frozen=True)
class Plant:
    words: str
    code: str = ""  # The finding that names it.
    needs_baseline: bool = False


def contradiction(plant: Plant, rail: Rail, result: Path) -> str:
    errors = [finding for finding in json.loads(result.read_text())["findings"] if finding["severity"] == "error"]
    if plant.code and not any(finding["code"] == plant.code for finding in errors):
        return f"no error '{plant.code}'"
    others = [Rail(number) for number in range(RAILS) if number != rail.number]
    innocent = {name for other in others for name in (other.adapter, other.function("gpu"), other.function("adapter"))}
    blamed = innocent & {subject for finding in errors for subject in finding["subjects"]}
    return f"{min(blamed)} is blamed" if blamed else ""


def check(node: NodeTree, flags: str, result: Path) -> int:
    line = f"{PROGRAM} check {node.flags} {flags} --json {result}"
    return subprocess.run(shlex.split(line), capture_output=True, timeout=TIMEOUT_S, check=False).returncode


def case(name: str, plant_fault: Callable[[random.Random, NodeTree, Rail], Plant], weight: int = 1) -> Case:
    def run(draw: random.Random, folder: Path) -> Reported:
        node = NodeTree.server(folder, RAILS, GAUDI, GAUDI_DRIVER, ACCELERATOR_CLASS)
        baseline, result, rail = folder / "baseline.json", folder / "check.json", Rail(draw.randrange(RAILS))
        check(node, "", baseline)
        plant = plant_fault(draw, node, rail)
        has_baseline = plant.needs_baseline or draw.random() < 0.5
        status = check(node, f"--baseline {baseline}" if has_baseline else "", result)
        words = f"rail {rail.number}: {plant.words}{', with a baseline' if has_baseline else ''}"
        return Reported.of(words, status, result, contradiction(plant, rail, result))

    return Case(f"check-{name}", not name.startswith("sound"), run, weight)


def log(node: NodeTree, *messages: str) -> None:
    with node.log.open("a") as file:
        file.writelines(f"[{100 + second}.000000] {message}\n" for second, message in enumerate(messages))


def sound(draw: random.Random, node: NodeTree, rail: Rail) -> Plant:
    """What a healthy node gathers in its life."""
    errors = draw.randint(0, 5)
    write(node.port(rail.adapter), {"counters/symbol_error": errors, "counters/link_downed": draw.randint(0, 2)})
    log(node, f"mlx5_core {rail.function('adapter')}: PCIe Bus Error: severity=Corrected, type=Physical Layer")
    return Plant(f"{errors} symbol errors, and a corrected PCIe error")


def degraded_pcie_link(draw: random.Random, node: NodeTree, rail: Rail) -> Plant:
    device, mode = draw.choice([("gpu", "width"), ("adapter", "width"), ("adapter", "speed")])
    value = draw.choice([1, 4, 8]) if mode == "width" else f"{draw.choice([2.5, 8, 16]):.1f} GT/s PCIe"
    node.train(rail.function(device), **{mode: value})
    return Plant(f"the {device}'s {mode} is {value}", "pcie-link")


def missing_device(draw: random.Random, node: NodeTree, rail: Rail) -> Plant:
    device, how = draw.choice(["gpu", "adapter"]), draw.choice(["is gone", "reads as all ones"])
    if how == "is gone":
        node.remove(rail.function(device))
    else:
        node.patch_config(rail.function(device), 0, b"\xff" * 4096)
    return Plant(f"the {device} {how}", "missing-device")


def bad_port(draw: random.Random, node: NodeTree, rail: Rail) -> Plant:
    rate = draw.choice(["", "200 Gb/sec (2X NDR)", "200 Gb/sec (4X HDR)", "100 Gb/sec (4X EDR)"])
    if not rate:
        node.take_down(rail.adapter)
        return Plant("the port is down", "port-down")
    write(node.port(rail.adapter), {"rate": rate})
    return Plant(f"the port runs at {rate}", "port-rate")


def rising_counter(draw: random.Random, node: NodeTree, rail: Rail) -> Plant:
    counter, rise = draw.choice(["link_downed", "symbol_error", "port_rcv_errors"]), draw.randint(130, 250)
    write(node.port(rail.adapter), {f"counters/{counter}": rise})
    return Plant(f"{counter} rose by {rise}", "flapping" if counter == "link_downed" else "port-errors", True)


def acs(draw: random.Random, node: NodeTree, rail: Rail) -> Plant:
    device = draw.choice(["gpu", "adapter"])
    node.set_acs(node.branch(rail.function(device))[-2], ACS_REDIRECTS)
    return Plant(f"ACS on the {device}'s switch port", "acs")


def logged_fault(draw: random.Random, node: NodeTree, rail: Rail) -> Plant:
    adapter = f"mlx5_core {rail.function('adapter')}"
    messages = {
        "xid": [f"NVRM: Xid (PCI:{rail.function('gpu')[:-2]}): {draw.choice([48, 64, 74, 79, 119])}, pid=1, name=a"],
        "flapping": [f"{adapter} ib0: Link {state}" for state in ("up", "down")] * draw.randint(5, 20),
        "pcie-errors": [f"{adapter}: PCIe Bus Error: severity=Uncorrected (Fatal), type=Transaction Layer"],
    }
    code = draw.choice(list(messages))
    log(node, *messages[code])
    return Plant(f"{code} in the kernel's log", code)


CASES = [
    case("pcie-link", degraded_pcie_link, weight=2),
    case("missing-device", missing_device, weight=2),
    case("port", bad_port, weight=2),
    case("rising-counter", rising_counter),
    case("acs", acs),
    case("kernel-log", logged_fault, weight=2),
    case("sound", sound, weight=5),
]
