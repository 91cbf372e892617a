"""What `check` makes of NVML's answers, on the stand-in."""

import pytest
from node_tree import write
from nodes import Node, codes, finding, hang, outcome_of
from nvidia_gpus import (
    ALL_UP,
    DRIVER_MISMATCH,
    IDLE_CARD,
    LOST,
    NO_PERMISSION,
    ON_NVSWITCHES,
    RESET_REQUIRED,
    TOOLKIT_STUB,
    UNKNOWN,
    Nvml,
    can_reset,
    compile_library,
)

CHECKS = ["nvidia-state", "nvidia-memory", "nvlink", "nvidia-throttling", "nvidia-replays", "nvidia-persistence"]
ONE_DOWN, NONE_UP = "1" * 7 + "0" + "1" * 10, "0" * 18
BRIDGED = "111100" * 3
SECOND = 10**9

FAULTS = [
    ({"broken": LOST}, "missing-device"),
    ({"broken": RESET_REQUIRED}, "missing-device"),
    ({"broken": UNKNOWN}, "missing-device"),
    ({"handle": f"error {LOST}"}, "missing-device"),
    ({"handle": f"error {UNKNOWN}"}, "missing-device"),
    ({"handle": "error 8"}, "missing-device"),
    ({"replays": f"error {LOST}", "nvlinks": NONE_UP, "rows_pending": 1}, "missing-device"),
    ({"field230": 1, "nvlinks": NONE_UP}, "gpu-reset"),
    ({"field230": 2}, "gpu-reset"),
    ({"ecc1": 1, "lifetime_ecc1": 1}, "gpu-memory"),
    ({"sram1": 1}, "gpu-memory"),
    ({"sram_threshold": 1}, "gpu-memory"),
    ({"rows_pending": 1, "rows1": 1, "ecc1": 2, "field230": 4}, "gpu-memory"),
    ({"rows_failed": 1}, "gpu-memory"),
    ({"rows1": 513}, "gpu-memory"),
    ({"pages0": 60, "pages1": 3}, "gpu-memory"),
    ({"pages_pending": 1}, "gpu-memory"),
    ({"ecc_mode": 0}, "gpu-memory"),
    ({"nvlinks": ONE_DOWN, "fabric_health": 1}, "nvlink"),
    ({"nvlinks": NONE_UP, "fabric": 2}, "nvlink"),
    ({"nvlinks": None}, "nvlink"),
    ({"fabric": 1}, "nvlink"),
    ({"fabric_status": 23}, "nvlink"),
    ({"fabric_health": 1 << 4}, "nvlink"),
    ({"fabric_health": 4 << 8}, "nvlink"),
    ({"reasons": 0x8}, "throttled"),
    ({"reasons": 0x20}, "throttled"),
    ({"reasons": 0x48}, "throttled"),
    ({"reasons": 0x88}, "throttled"),
    ({"limit": 500_000}, "throttled"),
    ({"width": 8}, "pcie-link"),
]


@pytest.fixture
def node(tmp_path):
    return Node.server(tmp_path)


def all_findings(result):
    return [(each["severity"], each["code"], each["subjects"]) for each in result["findings"]]


def gpu_of(result, index):
    return result["inventory"]["nvidia"]["gpus"][index]


def test_a_sound_node_passes_and_is_described(node):
    # Idling, the power cap, sleeping links, a few corrected errors and a healthy fabric's answers are no faults.
    harmless = {"reasons": 0x7, "field74": 900 * SECOND, "nvlinks": "2" * 18, "ecc0": 1000, "rows0": 3}
    harmless |= {"fabric_health": 0x1AA, "sram_threshold": f"error {NO_PERMISSION}"}
    nvml = Nvml(node, ON_NVSWITCHES | harmless | {"temperature": 41, "field82": 47, "busy": 87})
    result = node.check()
    assert result["findings"] == [] and {outcome_of(result, check) for check in CHECKS} == {"pass"}
    assert result["inventory"]["nvidia"]["version"] == "580.95.05"
    assert result["inventory"]["gpus"][0]["model"] == IDLE_CARD["name"]
    gpu = gpu_of(result, 3)
    expected = {"pci": "0000:43:00.0", "vbios": IDLE_CARD["vbios"], "busy_ratio": 0.87, "link_generation": 5}
    expected |= {"celsius": 41, "memory_celsius": 47, "power_limit_watts": 700}
    assert {key: gpu[key] for key in expected} == expected
    assert gpu["throttled_s"]["power_cap"] == 900 and gpu["memory"]["is_past_sram_threshold"] is None
    assert can_reset(nvml.folder)
    assert node.check(node.baseline())["findings"] == []


def plant_faults(node, rounds):
    """Each round has a row of FAULTS for some of the GPUs, by their index."""
    nvml = Nvml(node, ON_NVSWITCHES)
    sound = node.check()
    assert sound["outcome"] == "pass" and {outcome_of(sound, check) for check in CHECKS} == {"pass"}
    for faults in rounds:
        for index, (files, _) in faults.items():
            nvml.set(index, files)
        found = [each for each in all_findings(node.check()) if each not in all_findings(sound)]
        expected = [("error", code, [nvml.addresses[index]]) for index, (_, code) in faults.items()]
        assert sorted(found) == sorted(expected), faults
        for index, (files, _) in faults.items():
            nvml.set(index, {name: (IDLE_CARD | ON_NVSWITCHES).get(name) for name in files})


def test_each_fault_gives_its_finding_and_no_other(node):
    plant_faults(node, [{number % 4: fault} for number, fault in enumerate(FAULTS)])


@pytest.mark.lengthy
def test_each_fault_at_each_gpu_of_the_real_server(tmp_path):
    # The eight GPUs have different faults at once, so that as many checks as there are faults cover every pair.
    rounds = [{index: FAULTS[(first + 3 * index) % len(FAULTS)] for index in range(8)} for first in range(len(FAULTS))]
    plant_faults(Node.h100(tmp_path), rounds)


@pytest.mark.parametrize("index", range(4))
def test_a_gpu_that_nvml_lacks_is_missing_and_its_neighbours_are_not_blamed(node, index):
    nvml = Nvml(node, {"nvlinks": BRIDGED, "field230": 2})
    nvml.set(index ^ 1, {"nvlinks": NONE_UP})
    nvml.unlist(index)
    assert all_findings(node.check()) == [("error", "missing-device", [nvml.addresses[index]])]


def test_a_gpu_that_alone_gives_no_ecc_counts_earns_no_pass(node):
    nvml = Nvml(node)
    nvml.set(2, {"ecc_mode": None, "ecc1": None})
    result = node.check()
    assert (result["outcome"], all_findings(result)) == (
        "inconclusive",
        [("warning", "unreadable", [nvml.addresses[2]])],
    )


def test_a_gpu_that_only_nvml_has_is_missing(node):
    nvml = Nvml(node)
    nvml.set(4, IDLE_CARD | {"pci": "0001:AB:00.0"})
    assert all_findings(node.check()) == [("error", "missing-device", ["0001:ab:00.0"])]


def test_an_unlisted_gpu_fails_the_node_though_another_is_forbidden(node):
    nvml = Nvml(node)
    nvml.set(0, {"handle": f"error {NO_PERMISSION}"})
    nvml.unlist(3)
    assert finding(node.check(), "missing-device")["subjects"] == [nvml.addresses[0], nvml.addresses[3]]


def test_a_gpu_that_a_container_hides_is_not_missing(node):
    nvml = Nvml(node)
    nvml.unlist(2)
    write(node.proc / "driver/nvidia/gpus", {f"{nvml.addresses[index]}/information": "" for index in (0, 1, 3)})
    result = node.check()
    assert result["outcome"] == "inconclusive" and nvml.addresses[2] in finding(result, "unreadable")["subjects"]


def test_a_gpu_that_fell_off_the_bus_is_left_to_the_check_of_devices(node):
    nvml = Nvml(node, ON_NVSWITCHES)
    node.patch_config(nvml.addresses[1], 0, b"\xff" * 256)
    nvml.set(1, {"handle": f"error {LOST}"})
    result = node.check()
    assert {outcome_of(result, check) for check in CHECKS} == {"pass"}


@pytest.mark.parametrize(
    ("files", "code"),
    [
        ({"broken": LOST}, "missing-device"),
        ({"field230": 2}, "gpu-reset"),
        ({"fabric": 2}, "nvlink"),
        ({"fabric": 1, "nvlinks": NONE_UP}, "nvlink"),
        ({"nvlinks": NONE_UP}, "nvlink"),
        ({"fabric_status": 23}, "nvlink"),
    ],
    ids=str,
)
def test_a_fault_that_every_gpu_has_is_one_finding(node, files, code):
    nvml = Nvml(node, ON_NVSWITCHES | files)
    assert all_findings(node.check()) == [("error", code, nvml.addresses)]


@pytest.mark.parametrize(
    ("files", "outcome"),
    [
        ({"nvlinks": ONE_DOWN}, "fail"),
        ({"nvlinks": NONE_UP, "fabric": None}, "fail"),
        ({"nvlinks": None}, "inconclusive"),
        ({"nvlinks": "1" * 8 + "0" * 10, "name": "NVIDIA H800"}, "pass"),
        ({"mig": 1}, None),
    ],
    ids=str,
)
def test_nvswitches_in_the_tree_take_every_link(tmp_path, files, outcome):
    node = Node.h100(tmp_path)
    Nvml(node, ON_NVSWITCHES | files)
    result = node.check()
    assert (outcome_of(result, "nvlink"), codes(result)) == (outcome, ["nvlink"] * (outcome == "fail"))


@pytest.mark.parametrize(
    ("links", "severity", "blamed"),
    [
        ([NONE_UP] * 4, None, []),
        ([BRIDGED] * 4, None, []),
        ([BRIDGED, BRIDGED, NONE_UP, NONE_UP], "warning", [2, 3]),
        ([ALL_UP, ONE_DOWN, ALL_UP, ONE_DOWN], "error", [1, 3]),
        ([BRIDGED, NONE_UP, BRIDGED, BRIDGED], "error", [1]),
    ],
)
def test_links_between_gpus_are_judged_by_like_gpus(node, links, severity, blamed):
    nvml = Nvml(node)
    for index, states in enumerate(links):
        nvml.set(index, {"nvlinks": states})
    expected = [(severity, "nvlink", [nvml.addresses[index] for index in blamed])]
    assert all_findings(node.check()) == (expected if severity else [])


def test_gpus_of_different_models_are_not_compared(node):
    nvml = Nvml(node, {"nvlinks": BRIDGED})
    for index in (2, 3):
        nvml.set(index, {"name": "NVIDIA L4", "nvlinks": None, "limit": 72_000, "ecc_mode": 0})
    assert node.check()["findings"] == []


@pytest.mark.parametrize(
    ("files", "severity", "code"),
    [
        ({"nvlinks": NONE_UP}, "error", "nvlink"),
        ({"ecc_mode": 0}, "error", "gpu-memory"),
        ({"limit": 300_000}, "warning", "throttled"),
    ],
    ids=str,
)
def test_only_the_baseline_shows_what_every_gpu_has_lost(node, files, severity, code):
    nvml = Nvml(node, {"nvlinks": BRIDGED})
    baseline = node.baseline()
    nvml.set_all(files)
    assert node.check()["findings"] == []
    assert {each[:2] for each in all_findings(node.check(baseline))} == {(severity, code)}


@pytest.mark.parametrize(
    ("name", "count", "code"),
    [
        ("lifetime_ecc1", 1, "gpu-memory"),
        ("lifetime_sram1", 1, "gpu-memory"),
        ("rows1", 1, "gpu-memory"),
        ("nvlink_errors2.7", 1, "nvlink"),
        ("field208.17", 1, "nvlink"),
        ("field269", 100 * SECOND, "throttled"),
        ("field271", 5 * SECOND, "throttled"),
        ("replays", 32, "pcie-errors"),
    ],
)
def test_a_count_is_a_warning_and_its_rise_an_error(node, name, count, code):
    # NVLink 5 has its counts in fields, and not in the older call.
    nvml = Nvml(node, ON_NVSWITCHES | ({"nvlink_errors": None} if name == "field208.17" else {}))
    subjects = [nvml.addresses[2]]
    nvml.set(2, {name: count})
    assert all_findings(node.check()) == [("warning", code, subjects)]
    baseline = node.baseline()
    assert node.check(baseline)["findings"] == []
    nvml.set(2, {name: 2 * count})
    assert all_findings(node.check(baseline)) == [("error", code, subjects)]
    nvml.set(2, {"uuid": "GPU-replaced"})
    assert all_findings(node.check(baseline)) == [("warning", code, subjects)]


@pytest.mark.parametrize(("version", "field"), [("570.86.15", 75), ("580.65.06", 251), ("580.82.07", 269)])
def test_throttle_totals_are_read_from_the_fields_of_that_driver(node, version, field):
    nvml = Nvml(node, {f"field{each}": each * SECOND for each in (75, 251, 269)})
    write(nvml.folder, {"version": version})
    assert gpu_of(node.check(), 0)["throttled_s"]["software_thermal"] == field


def test_an_old_driver_is_asked_through_its_old_functions(node):
    nvml = Nvml(node, ON_NVSWITCHES | {"temperature": 90, "field230": "error 2"})
    write(nvml.folder, {"version": "525.60.13"})
    nvml.set(1, {"reasons": 0x40, "fabric": 2})
    result = node.check()
    assert codes(result) == ["nvlink", "throttled"] and gpu_of(result, 0)["celsius"] == 90


def test_a_laptop_may_throttle_and_needs_no_persistence_mode(tmp_path):
    node = Node(tmp_path)
    node.add("0000:01:00.0", None, "10de:28a0", 0x030000, "nvidia")
    nvml = Nvml(node, {"persistence": 0})
    assert all_findings(node.check()) == [("warning", "persistence-mode", nvml.addresses)]
    write(node.sys, {"class/dmi/id/chassis_type": 10})
    nvml.set(0, {"reasons": 0x20})
    assert node.check()["findings"] == []


@pytest.mark.parametrize("driver", ["nvidia", "vfio-pci"])
def test_nvml_is_not_started_for_a_gpu_that_sleeps_or_has_another_driver(tmp_path, driver):
    node = Node(tmp_path)
    address = node.add("0000:01:00.0", None, "10de:28a0", 0x030000, driver)
    write(node.pci(address), {"power/runtime_status": "suspended" if driver == "nvidia" else "active"})
    Nvml(node)
    node.env["RACKGAUGE_NVML_STARTS"] = str(tmp_path / "starts")
    assert node.check()["outcome"] == "pass" and not (tmp_path / "starts").exists()


def assert_only_nvml_is_unread(node):
    result = node.check("--timeout 3s")
    assert [each["code"] for each in result["findings"]] == ["unreadable"] and result["findings"][0]["remedy"]
    assert {each["name"] for each in result["checks"] if each["outcome"] == "inconclusive"} == set(CHECKS)
    return result["findings"][0]


@pytest.mark.parametrize("library", ["", "missing.so", "kernel.log"])
def test_without_a_library_it_is_inconclusive(node, library):
    node.env["RACKGAUGE_NVML_LIB"] = library and str(node.folder / library)
    assert_only_nvml_is_unread(node)


@pytest.mark.parametrize(
    "source",
    [
        "int unrelated;",
        "int nvmlInit_v2(void) { __builtin_trap(); }",
        "int pause(void); __attribute__((constructor)) void load(void) { for (;;) pause(); }",
        "int nvmlInit_v2(void) { return 0; } int nvmlDeviceGetCount_v2(unsigned* n) { *n = 4; return 0; }",
    ],
    ids=["empty", "crashes", "hangs", "only counts"],
)
def test_a_library_of_no_use_is_one_finding(node, source):
    node.env["RACKGAUGE_NVML_LIB"] = compile_library(node.folder / "odd.so", source)
    assert_only_nvml_is_unread(node)


def test_the_toolkits_stub_is_one_finding_that_names_it(node):
    node.env["RACKGAUGE_NVML_LIB"] = compile_library(node.folder / "odd.so", TOOLKIT_STUB)
    assert "odd.so is the CUDA toolkit's stub" in assert_only_nvml_is_unread(node)["message"]


@pytest.mark.parametrize("result", [NO_PERMISSION, DRIVER_MISMATCH])
def test_a_library_that_does_not_start_is_one_finding(node, result):
    write(Nvml(node).folder, {"broken": result})
    assert_only_nvml_is_unread(node)


def test_a_start_that_blames_a_gpu_fails_the_node(node):
    write(Nvml(node).folder, {"broken": LOST})
    assert all_findings(node.check()) == [("error", "missing-device", ["node7"])]


@pytest.mark.parametrize("name", ["handle", "ecc1"])
@pytest.mark.parametrize("trouble", ["hang", "crash", f"error {NO_PERMISSION}"])
def test_a_gpu_that_cannot_be_read_costs_only_itself(node, name, trouble):
    nvml = Nvml(node, ON_NVSWITCHES)
    nvml.set(1, {name: trouble})
    if trouble == "hang":
        hang(nvml.folder / "1" / name)
    nvml.set(3, {"reasons": 0x80})
    result = node.check("--timeout 3s")
    assert sorted(each["code"] for each in result["findings"]) == ["throttled", "unreadable"]
    assert nvml.addresses[1] in finding(result, "unreadable")["subjects"]
    assert outcome_of(result, "nvidia-memory") == "inconclusive"


def test_a_query_that_fails_costs_only_its_check(node):
    Nvml(node, ON_NVSWITCHES).set(0, {"nvlinks": f"error {UNKNOWN}", "temperature": f"error {UNKNOWN}"})
    result = node.check()
    assert [check for check in CHECKS if outcome_of(result, check) != "pass"] == ["nvlink"]
    assert result["outcome"] == "inconclusive"
