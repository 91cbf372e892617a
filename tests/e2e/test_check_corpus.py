"""`check` on the tree of a real server with 8 H100 GPUs: as it is, and with each fault at each position."""

import contextlib
import subprocess

import pytest
from node_tree import ACS_REDIRECTS, write
from nodes import Node, codes, finding, outcome_of

# From the lspci dump that the tree was made from: each GPU, and the ConnectX-7 on its switch.
RAILS = {
    "0000:19:00.0": ("mlx5_0", "0000:1a:00.0"),
    "0000:3b:00.0": ("mlx5_1", "0000:3c:00.0"),
    "0000:4c:00.0": ("mlx5_4", "0000:4d:00.0"),
    "0000:5d:00.0": ("mlx5_5", "0000:5e:00.0"),
    "0000:9b:00.0": ("mlx5_6", "0000:9c:00.0"),
    "0000:bb:00.0": ("mlx5_7", "0000:bc:00.0"),
    "0000:cb:00.0": ("mlx5_8", "0000:cc:00.0"),
    "0000:db:00.0": ("mlx5_9", "0000:dc:00.0"),
}
DEVICES = {*RAILS, *(name for rail in RAILS.values() for name in rail)}
GEN1, GEN4 = "2.5 GT/s PCIe", "16.0 GT/s PCIe"

every_rail = pytest.mark.parametrize("gpu", [pytest.param(gpu, marks=pytest.mark.lengthy) for gpu in RAILS])


@pytest.fixture(scope="module")
def h100(tmp_path_factory):
    return Node.h100(tmp_path_factory.mktemp("h100"))


@pytest.fixture(scope="module")
def sound(h100):
    return h100.check()


@pytest.fixture(scope="module")
def baseline(h100):
    return h100.baseline()


@contextlib.contextmanager
def restoring(*folders):
    files = [path for folder in folders for path in folder.iterdir() if path.is_file()]
    saved = {path: path.read_bytes() for path in files}
    try:
        yield
    finally:
        for path, contents in saved.items():
            path.write_bytes(contents)


def assert_only(result, sound, code, devices):
    """One error, on those GPUs and adapters and no others, and no kind of finding that the sound node lacks."""
    assert (result["outcome"], codes(result)) == ("fail", [code])
    (error,) = [each for each in result["findings"] if each["severity"] == "error"]
    assert DEVICES.intersection(error["subjects"]) == set(devices)
    assert error["remedy"]
    assert {each["code"] for each in result["findings"]} <= {code, *(each["code"] for each in sound["findings"])}
    return error


def test_the_real_server_gets_no_blame(sound):
    assert codes(sound) == []
    assert {check: outcome_of(sound, check) for check in ("devices", "ports", "pcie-links", "acs")} == dict.fromkeys(
        ("devices", "ports", "pcie-links", "acs"), "pass"
    )
    assert finding(sound, "flapping")["subjects"] == ["mlx5_1", "0000:3c:00.0"]
    # No NVML can be asked about a copy, so the GPUs' health is not known.
    assert sound["outcome"] == "inconclusive"


def test_each_gpu_is_paired_with_the_adapter_on_its_switch(sound):
    gpus = sound["inventory"]["gpus"]
    assert {gpu["pci"]: (gpu["nearest_adapter"], gpu["distance"]) for gpu in gpus} == {
        gpu: (name, "PIX") for gpu, (name, _) in RAILS.items()
    }
    assert [gpu["numa_node"] for gpu in gpus] == [0] * 4 + [1] * 4
    assert all(gpu["link"] == {"gt_per_s": 32, "lanes": 16} for gpu in gpus)


def test_its_own_baseline_adds_no_blame(h100, baseline):
    result = h100.check(baseline)
    assert (codes(result), result["baseline"]["is_same_node"]) == ([], True)
    # link_downed is at its ceiling, so it could not rise.
    assert "flapping" in codes(result, "warning")


def test_faults_off_the_paths_do_not_matter(h100):
    disk, management, nvswitch = "0000:18:00.0", "0000:01:00.0", "0000:83:00.0"
    ends = [h100.pci(end) for each in (disk, management, nvswitch) for end in h100.branch(each)[-2:]]
    with restoring(*ends, h100.pci("0000:15:01.0")):
        for each in (disk, management, nvswitch):
            h100.train(each, width=1, speed=GEN1)
        for port in ("0000:17:00.0", "0000:15:01.0"):
            h100.set_acs(port, ACS_REDIRECTS)
        assert codes(h100.check()) == []


@every_rail
def test_a_degraded_link(h100, sound, gpu):
    name, adapter = RAILS[gpu]
    switch = h100.branch(gpu)[1]
    for lower, devices, modes in (
        (gpu, [gpu], [{"width": 8}, {"width": 8, "speed": GEN1}]),
        (adapter, [name, adapter], [{"width": 8}, {"speed": GEN4}]),
        (switch, [gpu, name, adapter], [{"width": 4}, {"speed": GEN4}]),
    ):
        for mode in modes:
            with restoring(*(h100.pci(end) for end in h100.branch(lower)[-2:])):
                h100.train(lower, **mode)
                error = assert_only(h100.check(), sound, "pcie-link", devices)
                assert set(h100.branch(lower)[-2:]) <= set(error["subjects"])


@every_rail
def test_an_idle_gpu(h100, gpu):
    with restoring(*(h100.pci(end) for end in h100.branch(gpu)[-2:])):
        h100.train(gpu, speed=GEN1)
        result = h100.check()
    assert (codes(result), outcome_of(result, "pcie-links")) == ([], "pass")
    assert finding(result, "idle-link")["subjects"] == [gpu]


@every_rail
def test_acs(h100, sound, gpu):
    for device in (gpu, RAILS[gpu][1]):
        port = h100.branch(device)[-2]
        with restoring(h100.pci(port)):
            h100.set_acs(port, ACS_REDIRECTS)
            assert port in assert_only(h100.check(), sound, "acs", [gpu, *RAILS[gpu]])["subjects"]


@every_rail
def test_a_port(h100, sound, baseline, gpu):
    name, _ = rail = RAILS[gpu]
    with restoring(h100.port(name)):
        h100.take_down(name)
        assert_only(h100.check(), sound, "port-down", rail)
    with restoring(h100.port(name)):
        write(h100.port(name), {"rate": "200 Gb/sec (2X NDR)"})
        assert_only(h100.check(), sound, "port-rate", rail)
    with restoring(h100.port(name) / "counters"):
        write(h100.port(name), {"counters/symbol_error": 5000})
        assert codes(h100.check()) == []
        assert_only(h100.check(baseline), sound, "port-errors", rail)
    with restoring(h100.port(name) / "counters"):
        write(h100.port(name), {"counters/link_downed": 7})
        assert codes(h100.check()) == []
        assert_only(h100.check(baseline), sound, "flapping", rail)


@every_rail
def test_a_device_that_reads_as_all_ones(h100, sound, gpu):
    for device, devices in ((gpu, [gpu]), (RAILS[gpu][1], RAILS[gpu])):
        with restoring(h100.pci(device)):
            files = {"config": b"\xff" * 4096, "current_link_width": 63, "current_link_speed": "Unknown"}
            write(h100.pci(device), files)
            assert_only(h100.check(), sound, "missing-device", devices)


@every_rail
def test_a_device_that_is_gone(h100, sound, baseline, gpu, tmp_path):
    name, adapter = RAILS[gpu]
    for gone, alone, with_baseline in (
        (gpu, [gpu], [gpu]),
        (adapter, [adapter], [name, adapter]),
        (h100.branch(gpu)[1], [], [gpu, name, adapter]),
    ):
        folder = tmp_path / gone
        subprocess.run(["cp", "-al", h100.folder, folder], check=True)
        node = Node(folder)
        node.remove(gone)
        assert_only(node.check(), sound, "missing-device", alone)
        assert_only(node.check(baseline), sound, "missing-device", with_baseline)
