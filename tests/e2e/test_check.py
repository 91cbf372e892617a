"""`check` on made-up nodes: its rules for devices, links and ports, baselines, waivers, and files that fail."""

import json
import os
import shutil
import time

import pytest
from harness import PATIENCE_S, Process, run
from node_tree import (
    ACS_REDIRECTS,
    BRIDGE_CLASS,
    CONNECTX7,
    ETHERNET_CLASS,
    GPU_CLASS,
    H100,
    INFINIBAND_CLASS,
    ROOT_PORT,
    SWITCH,
    write,
)
from nodes import Node, codes, finding, hang, outcome_of

GPU, ADAPTER = "0000:13:00.0", "0000:14:00.0"
GPU_PORT, ADAPTER_PORT = "0000:12:01.0", "0000:12:02.0"
# An accelerator whose health no library gives, so that a copy of its node can pass.
GAUDI = {"gpu": "1da3:1020", "driver": "habanalabs", "gpu_class": 0x120000}
WEEK_S = 7 * 24 * 3600


@pytest.fixture
def node(tmp_path):
    return Node.server(tmp_path, **GAUDI)


def verdict(result):
    return result["outcome"], sorted((each["severity"], each["code"]) for each in result["findings"])


def fails_with(code):
    return "fail", [("error", code)]


CLEAN = ("pass", [])


def aged(node, seconds):
    flag = node.baseline()
    path = node.folder / "baseline.json"
    saved = json.loads(path.read_text())
    path.write_text(json.dumps(saved | {"checked_unix_s": saved["checked_unix_s"] - seconds}))
    return flag


def add_card(node, bus, name, function=0, **more):
    root = f"0000:{bus:02x}:01.0"
    if function == 0:
        node.add(root, None, ROOT_PORT, BRIDGE_CLASS, "pcieport")
    address = node.add(f"0000:{bus + 1:02x}:00.{function}", root, CONNECTX7, INFINIBAND_CLASS, "mlx5_core")
    node.add_adapter(name, address, **more)
    return address


def test_a_sound_node_passes(node):
    assert verdict(node.check()) == CLEAN
    assert verdict(node.check(node.baseline())) == CLEAN


def test_this_machine_gets_a_verdict_that_matches_its_status():
    with Process("check --json -") as process:
        status = process.popen.wait(PATIENCE_S)
        result = process.json
    assert (result["status"], result["inventory"]["is_copy"]) == ("ok", False)
    assert status == {"pass": 0, "fail": 3, "inconclusive": 4}[result["outcome"]]


def test_hardware_that_is_not_there_is_not_checked(tmp_path):
    result = Node(tmp_path).check()
    assert verdict(result) == CLEAN
    assert {outcome_of(result, check) for check in ("devices", "ports", "pcie-links", "acs")} == {None}


def test_a_folder_that_is_no_sysfs_earns_no_pass(node):
    result = run(f"check --sysfs {node.folder} --kernel-log {node.log} --json -", 4).json
    assert verdict(result) == ("inconclusive", [("warning", "unreadable")])


def test_distances_are_those_of_nvidia_smi(tmp_path):
    node = Node.server(tmp_path, rails=1, **GAUDI)
    kind = (GAUDI["gpu"], GAUDI["gpu_class"], GAUDI["driver"])
    port = node.add("0000:12:03.0", "0000:11:00.0", SWITCH, BRIDGE_CLASS)
    inner = node.add("0000:16:00.0", node.add("0000:15:00.0", port, SWITCH, BRIDGE_CLASS), SWITCH, BRIDGE_CLASS)
    node.add("0000:17:00.0", inner, *kind)
    for root, address, numa in (("10:02.0", "18", 0), ("20:01.0", "21", 0), ("80:01.0", "81", 1)):
        node.add(
            f"0000:{address}:00.0", node.add(f"0000:{root}", None, ROOT_PORT, BRIDGE_CLASS, numa=numa), *kind, numa
        )
    gpus = node.check()["inventory"]["gpus"]
    assert [gpu["distance"] for gpu in gpus] == ["PIX", "PXB", "PHB", "NODE", "SYS"]
    assert {gpu["nearest_adapter"] for gpu in gpus} == {"mlx5_0"}


def test_gpus_on_one_switch_take_an_adapter_each(tmp_path):
    node = Node.server(tmp_path, rails=1, **GAUDI)
    ports = [node.add(f"0000:12:0{slot}.0", "0000:11:00.0", SWITCH, BRIDGE_CLASS) for slot in (3, 4)]
    node.add("0000:15:00.0", ports[0], GAUDI["gpu"], GAUDI["gpu_class"], GAUDI["driver"])
    node.add_adapter("mlx5_1", node.add("0000:16:00.0", ports[1], CONNECTX7, INFINIBAND_CLASS, "mlx5_core"))
    assert [gpu["nearest_adapter"] for gpu in node.check()["inventory"]["gpus"]] == ["mlx5_0", "mlx5_1"]


class TestDevices:
    def test_a_device_without_a_driver(self, node):
        (node.pci(GPU) / "driver").unlink()
        result = node.check()
        assert (verdict(result), finding(result, "missing-device")["subjects"]) == (fails_with("missing-device"), [GPU])

    @pytest.mark.parametrize(("rails", "outcome"), [(1, "inconclusive"), (4, "fail")])
    def test_gpus_that_nouveau_has_taken(self, tmp_path, rails, outcome):
        result = Node.server(tmp_path, rails=rails, driver="nouveau").check()
        assert (result["outcome"], {each["code"] for each in result["findings"]}) == (outcome, {"missing-device"})

    def test_what_only_draws_a_screen_is_not_counted(self, tmp_path):
        node = Node.server(tmp_path, rails=8, **GAUDI)
        for bus, ident, kind, driver in (
            ("a", "10de:22a3", 0x068000, "nvidia-nvswitch"),
            ("b", "1002:7422", 0x030000, "amdgpu"),
            ("c", "1002:515e", 0x030000, None),
        ):
            node.add(
                f"0000:{bus}1:00.0", node.add(f"0000:{bus}0:01.0", None, ROOT_PORT, BRIDGE_CLASS), ident, kind, driver
            )
        assert verdict(node.check()) == CLEAN
        node.remove(GPU_PORT)
        assert verdict(node.check()) == fails_with("missing-device")

    def test_a_switch_is_blamed_only_if_several_cards_went_with_it(self, tmp_path):
        node = Node.server(tmp_path, rails=1, **GAUDI)
        card = add_card(node, 0x90, "mlx5_9")
        baseline = node.baseline()
        node.remove(card), node.remove("0000:11:00.0")
        findings = node.check(baseline)["findings"]
        assert sorted(each["subjects"][0] for each in findings) == ["0000:11:00.0", card]

    def test_a_device_that_is_handed_to_a_guest_is_its_affair(self, node):
        shutil.rmtree(node.pci(ADAPTER) / "infiniband")
        (node.sys / "class/infiniband/mlx5_0").unlink()
        assert verdict(node.check()) == fails_with("missing-device")
        (node.pci(ADAPTER) / "driver").unlink()
        (node.pci(ADAPTER) / "driver").symlink_to("vfio-pci")
        node.set_acs(ADAPTER_PORT, ACS_REDIRECTS)
        assert verdict(node.check()) == CLEAN

    def test_an_empty_slot_is_blamed_only_where_it_breaks_a_pattern(self, tmp_path):
        node = Node.server(tmp_path, rails=8, **GAUDI)
        outcomes = []
        for rail in range(1, 7):
            node.remove(f"0000:{rail}4:00.0")
            outcomes.append(node.check()["outcome"])
        # From half down, the slots may be meant to be empty.
        assert outcomes == ["fail"] * 3 + ["pass"] * 3

    def test_a_board_with_nvswitches_has_eight_gpus(self, tmp_path):
        node = Node.server(tmp_path, rails=8, **GAUDI)
        node.add("0000:a1:00.0", node.add("0000:a0:01.0", None, ROOT_PORT, BRIDGE_CLASS), "10de:22a3", 0x068000, "x")
        for rail in range(1, 9):
            node.remove(f"0000:{rail}3:00.0")
            assert set(codes(node.check())) == {"missing-device"}

    def test_an_adapter_that_went_with_its_port(self, tmp_path):
        node = Node.server(tmp_path, rails=8, **GAUDI)
        node.remove(ADAPTER_PORT)
        result = node.check()
        assert (verdict(result), finding(result, "missing-device")["subjects"]) == (fails_with("missing-device"), [GPU])

    def test_seven_gpus_need_a_baseline(self, tmp_path):
        node = Node.server(tmp_path, rails=7, **GAUDI)
        assert verdict(node.check()) == ("inconclusive", [("warning", "missing-device")])
        assert verdict(node.check(node.baseline())) == CLEAN

    def test_a_switch_that_fell_off_the_bus_is_one_finding(self, node):
        for address in ("0000:11:00.0", GPU_PORT, ADAPTER_PORT, GPU, ADAPTER):
            write(node.pci(address), {"config": b"\xff" * 4096, "current_link_width": 63})
        node.take_down("mlx5_0")
        result = node.check()
        assert verdict(result) == fails_with("missing-device")
        assert {GPU, ADAPTER, "mlx5_0"} < set(finding(result, "missing-device")["subjects"])

    def test_a_baseline_with_other_addresses_is_compared_by_count(self, tmp_path):
        good, other = Node(tmp_path / "good"), Node(tmp_path / "other")
        add_card(good, 0x10, "mlx5_0"), add_card(good, 0x20, "mlx5_1")
        add_card(other, 0x30, "mlx5_0")
        assert verdict(other.check(good.baseline())) == fails_with("missing-device")
        add_card(other, 0x40, "mlx5_1")
        assert verdict(other.check(good.baseline())) == CLEAN
        add_card(other, 0x50, "mlx5_2")
        assert verdict(other.check(good.baseline())) == ("pass", [("warning", "changed-device")])


class TestLinks:
    def test_one_end_is_enough_evidence(self, node):
        write(node.pci(ADAPTER), {"current_link_width": 8})
        assert verdict(node.check()) == fails_with("pcie-link")

    def test_every_link_narrow_is_no_better_than_one(self, node):
        for rail in range(1, 5):
            node.train(f"0000:{rail}4:00.0", width=8)
        assert codes(node.check()) == ["pcie-link"] * 4

    def test_a_link_without_lanes(self, node):
        node.train(GPU, width=0, speed="Unknown")
        assert verdict(node.check()) == fails_with("pcie-link")

    def test_a_gpu_one_generation_down_is_not_taken_for_idle(self, node):
        node.train(GPU, speed="16.0 GT/s PCIe")
        assert verdict(node.check()) == ("inconclusive", [("warning", "pcie-link")])

    def test_a_card_in_a_lesser_slot(self, node):
        baseline = node.baseline()
        expected = [("fail", "error"), ("pass", "warning")]
        for rail, (outcome, severity) in enumerate(expected, 1):
            write(node.pci(f"0000:{rail}2:02.0"), {"max_link_width": 8})
            node.train(f"0000:{rail}4:00.0", width=8)
            assert verdict(node.check()) == (outcome, [(severity, "pcie-link")])
            assert codes(node.check(baseline)) == ["pcie-link"] * rail

    def test_the_same_chip_in_another_use_may_have_a_lesser_slot(self, node):
        for bus, name, board, expected in (
            (0x90, "mlx5_8", "MT_0000001121", CLEAN),
            (0xA0, "mlx5_9", "MT_0000000838", ("pass", [("warning", "pcie-link")])),
        ):
            address = add_card(node, bus, name, link_layer="Ethernet", board=board)
            write(node.port(name), {"rate": "100 Gb/sec (2X HDR)"})
            write(node.pci(node.branch(address)[0]), {"max_link_width": 8})
            node.train(address, width=8)
            assert verdict(node.check()) == expected

    def test_a_device_that_gives_no_link_while_its_port_does(self, node):
        write(node.pci(ADAPTER), {"current_link_width": 0, "current_link_speed": "Unknown"})
        assert verdict(node.check()) == ("inconclusive", [("warning", "pcie-link")])

    def test_a_link_that_cannot_carry_its_port(self, tmp_path):
        node = Node(tmp_path)
        address = add_card(node, 0x10, "mlx5_0")
        write(node.pci("0000:10:01.0"), {"max_link_speed": "16.0 GT/s PCIe"})
        node.train(address, speed="16.0 GT/s PCIe")
        assert verdict(node.check()) == ("pass", [("warning", "pcie-link")])

    def test_a_laptop(self, tmp_path):
        node = Node(tmp_path)
        write(node.sys, {"class/dmi/id/chassis_type": 10})
        root = node.add("0000:00:01.0", None, ROOT_PORT, BRIDGE_CLASS, "pcieport", speed=16)
        gpu = node.add("0000:01:00.0", root, "10de:25a0", GPU_CLASS, "nouveau", speed=16)
        node.train(gpu, width=8, speed="2.5 GT/s PCIe")
        assert verdict(node.check()) == ("pass", [("note", "idle-link")])
        # Reading a suspended GPU's link would wake it.
        write(node.pci(gpu), {"power/runtime_status": "suspended"})
        for name in ("config", "current_link_speed"):
            hang(node.pci(gpu) / name)
        assert verdict(node.check()) == ("pass", [("note", "idle-link")])

    def test_a_virtual_machine_has_a_made_up_tree(self, node):
        write(node.sys, {"class/dmi/id/sys_vendor": "QEMU"})
        for port in (GPU_PORT, ADAPTER_PORT):
            write(node.pci(port), {"current_link_speed": "2.5 GT/s PCIe", "current_link_width": 1})
            node.set_acs(port, ACS_REDIRECTS)
        write(node.pci(GPU), {"iommu_group/type": "DMA-FQ"})
        assert verdict(node.check()) == CLEAN
        write(node.pci(ADAPTER), {"current_link_width": 8})
        assert verdict(node.check()) == fails_with("pcie-link")

    @pytest.mark.parametrize(("count", "outcome"), [(5, "pass"), (500, "fail")])
    def test_corrected_errors_are_judged_by_their_rise(self, node, count, outcome):
        write(node.pci(GPU), {"aer_dev_correctable": "RxErr 900\nBadTLP 0\nTOTAL_ERR_COR 900"})
        assert verdict(node.check()) == ("pass", [("warning", "pcie-errors")])
        baseline = node.baseline()
        write(node.pci(GPU), {"aer_dev_correctable": f"RxErr 900\nBadTLP {count}\nTOTAL_ERR_COR {900 + count}"})
        result = node.check(baseline)
        assert (result["outcome"], finding(result, "pcie-errors")["subjects"]) == (outcome, [GPU])


class TestPorts:
    @pytest.mark.parametrize("gpu", [GAUDI, {"gpu": None}], ids=["rails", "no GPUs"])
    def test_more_ports_down_is_never_better(self, tmp_path, gpu):
        node = Node.server(tmp_path, **gpu)
        for down in range(4):
            write(node.port(f"mlx5_{down}"), {"counters/port_rcv_packets": 10})
            node.take_down(f"mlx5_{down}")
            assert codes(node.check()) == ["port-down"] * (down + 1)

    def test_more_slow_ports_is_never_better(self, node):
        for slow in range(3):
            write(node.port(f"mlx5_{slow}"), {"rate": "200 Gb/sec (4X HDR)"})
            assert codes(node.check()) == ["port-rate"] * (slow + 1)

    def test_all_ports_slow_needs_a_baseline_or_a_fallback_mode(self, node):
        baseline = node.baseline()
        for rate, alone in (("200 Gb/sec (2X NDR)", 0), ("100 Gb/sec (1X NDR)", 4), ("10 Gb/sec (4X SDR)", 4)):
            for rail in range(4):
                write(node.port(f"mlx5_{rail}"), {"rate": rate})
            assert (codes(node.check()), codes(node.check(baseline))) == (["port-rate"] * alone, ["port-rate"] * 4)

    def test_unused_second_ports_are_normal(self, node):
        for rail in range(1, 5):
            second = node.add(f"0000:{rail}4:00.1", f"0000:{rail}2:02.0", CONNECTX7, INFINIBAND_CLASS, "mlx5_core")
            node.add_adapter(f"ib_{rail}", second)
            node.take_down(f"ib_{rail}")
        result = node.check()
        assert verdict(result) == CLEAN
        assert [gpu["nearest_adapter"] for gpu in result["inventory"]["gpus"]] == [f"mlx5_{n}" for n in range(4)]

    def test_a_card_may_use_only_its_second_port(self, tmp_path):
        node = Node.server(tmp_path, rails=2, **GAUDI)
        for rail in (1, 2):
            second = node.add(f"0000:{rail}4:00.1", f"0000:{rail}2:02.0", CONNECTX7, INFINIBAND_CLASS, "mlx5_core")
            node.add_adapter(f"mlx5_1{rail}", second)
        node.take_down("mlx5_0")
        assert verdict(node.check()) == fails_with("port-down")
        node.take_down("mlx5_1")
        assert verdict(node.check()) == CLEAN

    def test_a_card_for_management_is_unlike_the_rails_even_on_a_gpus_switch(self, tmp_path):
        node = Node.server(tmp_path, rails=2, **GAUDI)
        write(node.pci(ADAPTER), {"device": "0x101f"})
        write(node.port("mlx5_0"), {"link_layer": "Ethernet", "rate": "25 Gb/sec (1X EDR)"})
        assert verdict(node.check()) == CLEAN
        node.take_down("mlx5_1")
        assert verdict(node.check()) == ("inconclusive", [("warning", "port-down")])

    def test_a_card_for_management_does_not_stand_for_the_fabric(self, tmp_path):
        node = Node(tmp_path)
        add_card(node, 0x10, "mlx5_0"), add_card(node, 0x20, "mlx5_1", link_layer="Ethernet", board="MT_0000000531")
        write(node.port("mlx5_0"), {"counters/port_rcv_packets": 10})
        node.take_down("mlx5_0")
        assert verdict(node.check()) == fails_with("port-down")

    def test_a_rail_that_came_up_as_ethernet(self, node):
        baseline = node.baseline()
        write(node.port("mlx5_0"), {"link_layer": "Ethernet"})
        assert verdict(node.check()) == fails_with("link-layer")
        for rail in (1, 2, 3):
            write(node.port(f"mlx5_{rail}"), {"link_layer": "Ethernet"})
        assert (codes(node.check()), codes(node.check(baseline))) == ([], ["link-layer"] * 4)

    def test_an_active_port_whose_link_is_not_up(self, node):
        write(node.port("mlx5_0"), {"phys_state": "6: LinkErrorRecovery"})
        assert verdict(node.check()) == fails_with("port-down")

    @pytest.mark.parametrize("down", ["eth0", "eth1"])
    def test_a_bond_that_has_lost_a_member(self, tmp_path, down):
        node = Node(tmp_path)
        first = add_card(node, 0x10, "mlx5_bond_0", link_layer="Ethernet")
        second = node.add("0000:11:00.1", "0000:10:01.0", CONNECTX7, ETHERNET_CLASS, "mlx5_core")
        write(node.port("mlx5_bond_0"), {"gid_attrs/ndevs/0": "bond0"})
        for name, address in (("eth0", first), ("eth1", second)):
            node.add_interface(name, address, {"speed": 200000, "bonding_slave/state": "active"})
            (node.sys / "class/net" / name / "master").symlink_to("../bond0")
        assert verdict(node.check()) == CLEAN
        write(node.sys / "class/net" / down, {"operstate": "down"})
        result = node.check()
        assert (verdict(result), finding(result, "port-down")["subjects"][0]) == (fails_with("port-down"), down)

    @pytest.mark.parametrize(
        "counter", ["counters/excessive_buffer_overrun_errors", "hw_counters/rx_icrc_encapsulated"]
    )
    def test_damaged_packets_since_the_baseline(self, node, counter):
        write(node.port("mlx5_0"), {counter: 0})
        baseline = node.baseline()
        write(node.port("mlx5_0"), {counter: 12})
        assert verdict(node.check(baseline)) == fails_with("port-errors")

    def test_a_slower_network_on_the_same_model_is_a_warning(self, node):
        add_card(node, 0x90, "mlx5_9")
        write(node.port("mlx5_9"), {"rate": "200 Gb/sec (2X NDR)"})
        assert verdict(node.check()) == ("pass", [("warning", "port-rate")])
        assert verdict(node.check(node.baseline())) == CLEAN

    def test_a_lone_port_that_never_had_a_link_earns_no_pass(self, tmp_path):
        node = Node(tmp_path)
        add_card(node, 0x10, "mlx5_0")
        baseline = node.baseline()
        node.take_down("mlx5_0")
        assert verdict(node.check()) == ("inconclusive", [("warning", "port-down")])
        assert verdict(node.check(baseline)) == fails_with("port-down")

    def test_a_port_without_a_subnet_manager(self, tmp_path):
        node = Node(tmp_path)
        add_card(node, 0x10, "mlx5_0")
        write(node.port("mlx5_0"), {"state": "2: INIT"})
        assert verdict(node.check()) == fails_with("port-down")

    def test_virtual_functions_are_left_out(self, node):
        function = node.add("0000:14:00.2", ADAPTER_PORT, "15b3:101e", INFINIBAND_CLASS, "mlx5_core", width=0)
        (node.pci(function) / "physfn").symlink_to(node.pci(ADAPTER))
        node.add_adapter("mlx5_20", function)
        write(node.port("mlx5_20"), {"state": "2: INIT"})
        assert verdict(node.check()) == CLEAN

    def test_an_ethernet_adapter_without_rdma(self, tmp_path):
        node = Node(tmp_path)
        root = node.add("0000:10:01.0", None, ROOT_PORT, BRIDGE_CLASS, "pcieport")
        for function in (0, 1):
            address = node.add(f"0000:11:00.{function}", root, "8086:1592", ETHERNET_CLASS, "ice")
            node.add_interface(f"eth{function}", address, {"speed": 100000})
        write(node.sys / "class/net/eth1", {"operstate": "down", "speed": -1})
        assert verdict(node.check()) == CLEAN
        baseline = node.baseline()
        write(node.sys / "class/net/eth0", {"speed": 25000})
        assert verdict(node.check(baseline)) == fails_with("port-rate")

    @pytest.mark.parametrize(
        ("before", "now", "age_s", "expected"),
        [
            (9, 9, 0, CLEAN),
            (9, 10, 0, ("pass", [("warning", "flapping")])),
            (9, 14, WEEK_S, fails_with("flapping")),
            (9, 14, 52 * WEEK_S, ("pass", [("warning", "flapping")])),
            (9, 5, 0, fails_with("flapping")),  # The counter was reset, and has risen by 5 since.
            (254, 255, 0, fails_with("flapping")),  # It stops at 255, so the rise may be any size.
        ],
    )
    def test_flaps_since_the_baseline(self, node, before, now, age_s, expected):
        write(node.port("mlx5_0"), {"counters/link_downed": before})
        baseline = aged(node, age_s)
        write(node.port("mlx5_0"), {"counters/link_downed": now})
        assert verdict(node.check(baseline)) == expected

    @pytest.mark.parametrize("file", ["proc/sys/kernel/hostname", "sys/class/infiniband/mlx5_0/node_guid"])
    def test_another_nodes_counters_are_not_subtracted(self, node, file):
        write(node.folder, {file: "0001"})
        baseline = node.baseline()
        write(node.folder, {file: "0002"})
        write(node.port("mlx5_0"), {"counters/link_downed": 40})
        result = node.check(baseline)
        assert (verdict(result), result["baseline"]["is_same_node"]) == (("pass", [("warning", "flapping")]), False)

    def test_a_port_without_counters_is_not_damaged(self, node):
        write(node.port("mlx5_0"), {"counters/symbol_error": "N/A (no PMA)"})
        assert verdict(node.check()) == CLEAN


class TestSettings:
    @pytest.fixture
    def roce(self, node):
        for rail in range(4):
            write(node.port(f"mlx5_{rail}"), {"link_layer": "Ethernet", "gid_attrs/ndevs/0": f"eth{rail}"})
            ecn = {f"ecn/roce_{role}/enable/{n}": int(n == 3) for role in ("np", "rp") for n in range(8)}
            node.add_interface(f"eth{rail}", f"0000:{rail + 1}4:00.0", ecn)
        return node

    def test_mtu(self, roce):
        baseline = roce.baseline()
        write(roce.sys / "class/net/eth2", {"mtu": 1500})
        result = roce.check()
        assert verdict(result) == fails_with("mtu")
        assert finding(result, "mtu")["subjects"] == ["mlx5_2", "0000:34:00.0", "eth2"]
        for rail in range(4):
            write(roce.sys / f"class/net/eth{rail}", {"mtu": 1500})
        assert (verdict(roce.check()), codes(roce.check(baseline))) == (CLEAN, ["mtu"] * 4)

    def test_ecn(self, roce):
        write(roce.sys / "class/net/eth1", {"ecn/roce_rp/enable/3": 0})
        result = roce.check()
        assert verdict(result) == ("pass", [("warning", "ecn")])
        assert [each["ports"][0]["ecn_priorities"] for each in result["inventory"]["adapters"]] == [8, 0, 8, 8]

    def test_acs_source_validation_alone_does_no_harm(self, node):
        node.set_acs(GPU_PORT, 0x0001)
        assert verdict(node.check()) == CLEAN

    def test_acs_needs_the_whole_configuration_space(self, node):
        os.truncate(node.pci(GPU_PORT) / "config", 64)
        result = node.check()
        assert verdict(result) == ("inconclusive", [("warning", "unreadable")])
        assert GPU_PORT in finding(result, "unreadable")["subjects"]
        node.set_acs(ADAPTER_PORT, ACS_REDIRECTS)
        assert node.check()["outcome"] == "fail"

    def test_iommu(self, node):
        write(node.pci(GPU), {"iommu_group/type": "identity"})
        assert verdict(node.check()) == CLEAN
        write(node.pci(GPU), {"iommu_group/type": "DMA-FQ"})
        assert verdict(node.check()) == fails_with("iommu")
        (node.sys / "class/iommu/smmu3.0x0000000005000000").mkdir(parents=True)
        assert verdict(node.check()) == CLEAN

    @pytest.mark.parametrize(
        ("files", "errors"),
        [
            ({}, ["peermem"]),
            ({"sys/module/nvidia_peermem/version": "570.86"}, []),
            ({"proc/driver/nvidia/version": "NVRM version: NVIDIA UNIX Open Kernel Module for x86_64"}, []),
            ({"proc/driver/nvidia/version": "Open Kernel Module", "proc/sys/kernel/osrelease": "5.4.0"}, ["peermem"]),
        ],
    )
    def test_peermem(self, tmp_path, files, errors):
        node = Node.server(tmp_path, gpu=H100)
        write(tmp_path, {"sys/module/nvidia/version": "570.86", "proc/sys/kernel/osrelease": "5.15.0-94"} | files)
        assert codes(node.check()) == errors

    def test_firmware(self, node):
        baseline = node.baseline()
        write(node.sys / "class/infiniband/mlx5_2", {"fw_ver": "28.39.1002"})
        for line in ("", baseline):
            result = node.check(line)
            assert verdict(result) == ("pass", [("warning", "firmware")])
            assert finding(result, "firmware")["subjects"] == ["mlx5_2", "0000:34:00.0"]


class TestWaiversAndBaselines:
    @pytest.mark.parametrize("subject", [":mlx5_0", f":{ADAPTER}", ":14:00.0", "=MLX5_0", ""])
    def test_a_waived_finding_is_still_listed(self, node, subject):
        node.take_down("mlx5_0")
        result = node.check(f"--waive port-down{subject}")
        assert (verdict(result), finding(result, "port-down")["waived"]) == (("pass", [("note", "port-down")]), True)

    def test_a_waiver_covers_one_code_and_subject(self, node):
        node.take_down("mlx5_0"), node.take_down("mlx5_1")
        node.train(ADAPTER, width=8)
        result = node.check("--waive port-down:mlx5_0")
        assert verdict(result) == ("fail", [("error", "pcie-link"), ("error", "port-down"), ("note", "port-down")])

    def test_a_waiver_does_not_cover_what_only_affects_its_subject(self, node):
        node.train("0000:11:00.0", width=8)
        assert verdict(node.check("--waive pcie-link:mlx5_0")) == fails_with("pcie-link")
        assert verdict(node.check("--waive pcie-link:11:00.0")) == ("pass", [("note", "pcie-link")])

    def test_a_waived_file_hides_no_missing_device(self, node):
        baseline = node.baseline()
        write(node.pci(GPU), {"device": "?"})
        node.remove("0000:44:00.0")
        assert node.check(baseline)["outcome"] == "inconclusive"
        assert node.check(f"{baseline} --waive unreadable:{GPU}")["outcome"] == "fail"

    @pytest.mark.parametrize("waiver", ["portdown:mlx5_0", "port-down:", "mlx5_0"])
    def test_a_misspelt_waiver_is_refused(self, node, waiver):
        assert "--waive" in run(f"check {node.flags} --waive {waiver}", 2).err

    def test_a_baseline_excuses_no_error(self, node):
        node.take_down("mlx5_0")
        node.train(GPU, width=8)
        assert codes(node.check(node.baseline())) == ["pcie-link", "port-down"]

    def test_what_the_baseline_could_check_must_not_vanish(self, node):
        baseline = node.baseline()
        for path in list(node.sys.glob("bus/pci/devices/*/*_link_*")):
            path.unlink()
        assert verdict(node.check()) == CLEAN
        assert outcome_of(node.check(baseline), "pcie-links") == "inconclusive"
        assert node.check(f"{baseline} --waive unreadable:pcie-links")["outcome"] == "pass"

    def test_a_missing_id_blames_no_neighbour(self, tmp_path):
        node = Node.server(tmp_path, rails=8, **GAUDI)
        (node.pci(ADAPTER) / "device").unlink()
        assert verdict(node.check()) == ("inconclusive", [("warning", "unreadable")])

    def test_a_baseline_must_be_a_finished_check(self, node):
        run(f"doctor --json {node.folder}/doctor.json")
        (node.folder / "cut.json").write_text(json.dumps({"schema": "rackgauge.check/1", "status": "interrupted"}))
        for name in ("doctor.json", "cut.json", "absent.json"):
            assert name in run(f"check {node.flags} --baseline {node.folder / name}", 1).err

    def test_the_baseline_is_not_overwritten(self, node):
        run(f"check {node.flags} {node.baseline()} --json {node.folder}/baseline.json", 2)


class TestFilesThatFail:
    FILES = (
        ("class/infiniband/mlx5_0/ports/1/state", "ports"),
        ("class/infiniband/mlx5_0/ports/1/rate", "ports"),
        ("class/infiniband/mlx5_0/ports/1/counters/link_downed", "port-errors"),
        (f"bus/pci/devices/{GPU}/current_link_width", "pcie-links"),
        (f"bus/pci/devices/{ADAPTER_PORT}/max_link_speed", "pcie-links"),
        (f"bus/pci/devices/{GPU}/class", "devices"),
    )

    @staticmethod
    def assert_costs_one_check(result, file, check):
        assert verdict(result) == ("fail", [("error", "pcie-link"), ("warning", "unreadable")])
        assert file in finding(result, "unreadable")["message"]
        doubted = {each["name"] for each in result["checks"] if each["outcome"] == "inconclusive"}
        assert doubted == {check} - {"pcie-links"}

    @pytest.mark.parametrize(("file", "check"), FILES)
    @pytest.mark.parametrize("contents", [b"", b"\x1b[2J\xff\x00 banana"], ids=["empty", "garbage"])
    def test_a_damaged_file(self, node, file, check, contents):
        node.train("0000:44:00.0", width=8)
        write(node.sys, {file: contents})
        self.assert_costs_one_check(node.check(), file, check)

    @pytest.mark.parametrize(("file", "check"), [FILES[0], FILES[3], (f"bus/pci/devices/{GPU_PORT}/config", "acs")])
    def test_a_hanging_file(self, node, file, check):
        node.train("0000:44:00.0", width=8)
        hang(node.sys / file)
        self.assert_costs_one_check(node.check("--timeout 6s"), file, check)

    def test_a_node_where_everything_hangs_ends_by_the_deadline(self, node):
        for path in [path for path in (node.sys / "devices").rglob("*") if path.is_file()]:
            hang(path)
        start = time.monotonic()
        result = node.check("--timeout 500ms")
        assert (result["outcome"], codes(result)) == ("inconclusive", [])
        assert time.monotonic() - start < 5

    def test_a_file_without_end(self, node):
        (node.port("mlx5_0") / "state").unlink()
        (node.port("mlx5_0") / "state").symlink_to("/dev/zero")
        assert verdict(node.check()) == ("inconclusive", [("warning", "unreadable")])

    def test_what_is_unread_can_be_waived(self, node):
        write(node.port("mlx5_0"), {"state": "?"})
        assert verdict(node.check("--waive unreadable:mlx5_0")) == ("pass", [("note", "unreadable")])
