"""`check` on the host's CPUs, memory and settings."""

import ctypes
import shutil
import tarfile

import pytest
from harness import PATIENCE_S, Process
from node_tree import write
from nodes import CORPUS, Node, codes, finding, hang, outcome_of

GIB_KB = 1 << 20
HOST_CHECKS = ["host-memory", "edac", "governor", "clock-source", "numa-balancing", "time-sync"]
CLOCK_SOURCE = "clocksource/clocksource0/current_clocksource"


class Host(Node):
    """Two sockets, each with four CPUs and two memory controllers of four 64 GiB DIMMs."""

    def furnish(self):
        self.system = self.sys / "devices/system"
        self.set_memory([("0-3", 502), ("4-7", 504)])
        write(self.system, {"cpu/online": "0-7", CLOCK_SOURCE: "tsc"})
        write(self.proc, {"sys/kernel/numa_balancing": 0, "sys/kernel/osrelease": "6.8.0"})
        write(self.sys, {"class/dmi/id/bios_version": "2.3.5"})
        self.set_governor("performance")
        for number in range(4):
            files = {"mc_name": f"Intel_10nm Socket#{number // 2} IMC#{number % 2}", "ue_count": 0, "ce_count": 0}
            for slot in range(4):
                dimm = {"size": 65536, "dimm_label": f"{'ABCD'[number]}{slot}", "dimm_ue_count": 0, "dimm_ce_count": 0}
                files |= {f"dimm{slot}/{name}": value for name, value in dimm.items()}
            write(self.controller(number), files)
        return self

    def controller(self, number):
        return self.system / f"edac/mc/mc{number}"

    def set_memory(self, nodes, corrupted_kb=0):
        """Each NUMA node is its CPUs and its GiB."""
        shutil.rmtree(self.system / "node", ignore_errors=True)
        for number, (cpus, gib) in enumerate(nodes):
            meminfo = f"Node {number} MemTotal:  {gib * GIB_KB} kB\nNode {number} MemFree: 0 kB"
            write(self.system / f"node/node{number}", {"cpulist": cpus, "meminfo": meminfo})
        total = sum(gib for _, gib in nodes) * GIB_KB
        write(self.proc, {"meminfo": f"MemTotal:  {total} kB\nHardwareCorrupted:  {corrupted_kb} kB"})

    def set_governor(self, governor, preference=None, cpus=range(8)):
        files = {"scaling_governor": governor} | ({"energy_performance_preference": preference} if preference else {})
        for cpu in cpus:
            write(self.system / f"cpu/cpu{cpu}/cpufreq", files)

    def verdicts(self, line=""):
        return [(each["code"], each["severity"]) for each in self.check(line)["findings"]]


@pytest.fixture
def host(tmp_path):
    return Host.server(tmp_path, rails=1, gpu=None).furnish()


def test_a_sound_host_is_read_and_passes_against_itself(host):
    result = host.check(host.baseline())
    assert result["findings"] == []
    assert [outcome_of(result, name) for name in HOST_CHECKS] == ["pass"] * 5 + [None]
    read = result["inventory"]["host"]
    assert (read["kernel"], read["bios"], read["cpus"], read["memory_bytes"]) == ("6.8.0", "2.3.5", 8, 1006 << 30)
    assert sum(dimm["size_bytes"] for each in read["memory_controllers"] for dimm in each["dimms"]) == 1 << 40


def test_a_lost_dimm_is_one_error_with_or_without_a_baseline(host):
    baseline = host.baseline()
    host.set_memory([("0-3", 502), ("4-7", 441)])
    shutil.rmtree(host.controller(3) / "dimm2")
    assert host.verdicts() == host.verdicts(baseline) == [("host-memory", "error")]
    assert host.verdicts(host.baseline("bad.json")) == [("host-memory", "error")]


@pytest.mark.parametrize(
    ("gib", "expected"), [(96, []), (94, [("host-memory", "error")]), (106, [("host-memory", "warning")])]
)
def test_the_total_may_be_five_percent_from_the_baseline(host, gib, expected):
    host.set_memory([("0-7", 100)])
    baseline = host.baseline()
    host.set_memory([("0-7", gib)])
    assert host.verdicts(baseline) == expected


def test_reservations_and_nodes_without_cpus_are_no_fault(host):
    host.set_memory([("0-3", 58), ("4-7", 63), ("", 95), ("", 0)])
    assert host.verdicts() == []


def test_a_baseline_settles_a_node_without_memory(host):
    full = host.baseline()
    host.set_memory([("0-3", 502), ("4-7", 0)])
    assert host.check()["outcome"] == "inconclusive"
    assert host.verdicts(full) == [("host-memory", "error")]
    assert host.verdicts(host.baseline("alike.json")) == []


def test_unlike_controllers_warn_and_fewer_dimms_than_the_baseline_fail(host):
    baseline = host.baseline()
    write(host.controller(1), {"dimm0/size": 32768})
    assert host.verdicts() == [("host-memory", "warning")]
    assert host.verdicts(baseline) == [("host-memory", "error")]


def test_missing_cpus_and_sockets_are_one_finding(host):
    baseline = host.baseline()
    write(host.system, {"cpu/online": "0-6"})
    assert host.verdicts() == []
    assert host.verdicts(baseline) == [("missing-device", "error")]
    write(host.system, {"cpu/online": "0-3"})
    host.set_memory([("0-3", 502)])
    assert host.verdicts(baseline) == [("missing-device", "error")]


def test_retired_pages_warn_and_their_rise_fails(host):
    baseline = host.baseline()
    host.set_memory([("0-3", 502), ("4-7", 504)], corrupted_kb=4)
    assert host.verdicts() == [("host-memory", "warning")]
    assert host.verdicts(baseline) == [("host-memory", "error")]


def test_an_uncorrected_error_is_one_finding_that_names_its_dimm(host):
    write(host.controller(2), {"ue_count": 1, "dimm1/dimm_ue_count": 1})
    host.set_memory([("0-3", 502), ("4-7", 504)], corrupted_kb=4)
    host.log.write_text("[  206.764307] Memory failure: 0x3710b3: recovery action for dirty LRU page: Recovered\n")
    assert host.verdicts() == host.verdicts(host.baseline()) == [("edac", "error")]
    assert finding(host.check(), "edac")["subjects"] == ["mc2", "node7", "C1"]


def test_corrected_errors_are_judged_by_their_rise(host):
    write(host.controller(0), {"ce_count": 5000})
    assert host.verdicts() == [("edac", "warning")]
    baseline = host.baseline()
    for count, expected in [(5000, []), (5099, [("edac", "warning")]), (5100, [("edac", "error")])]:
        write(host.controller(0), {"ce_count": count})
        assert host.verdicts(baseline) == expected


@pytest.mark.parametrize(
    ("governor", "preference", "cpus", "warns"),
    [
        ("schedutil", None, range(8), True),
        ("powersave", None, range(8), True),
        ("powersave", "balance_power", range(8), True),
        ("powersave", "performance", range(8), False),
        ("ondemand", None, [7], True),
    ],
)
def test_the_governor_should_favour_speed_on_every_cpu(host, governor, preference, cpus, warns):
    host.set_governor(governor, preference, cpus)
    assert host.verdicts() == [("governor", "warning")] * warns


def spoil_settings(host):
    host.set_governor("powersave")
    write(host.system, {CLOCK_SOURCE: "hpet"})
    write(host.proc, {"sys/kernel/numa_balancing": 1})


def test_numa_balancing_matters_only_beside_gpus(host, tmp_path):
    spoil_settings(host)
    assert host.verdicts() == [("governor", "warning"), ("clock-source", "warning")]
    gpus = Host.server(tmp_path / "gpus", rails=1).furnish()
    spoil_settings(gpus)
    assert finding(gpus.check(), "numa-balancing")["severity"] == "warning"


@pytest.mark.parametrize("dmi", [{"chassis_type": 10}, {"sys_vendor": "QEMU"}])
def test_a_laptop_or_a_plain_vm_is_warned_only_of_changes(tmp_path, dmi):
    host = Host(tmp_path).furnish()
    write(host.sys / "class/dmi/id", dmi)
    host.set_memory([("0-3", 8), ("4-7", 32)])
    baseline = host.baseline()
    spoil_settings(host)
    assert host.verdicts() == []
    assert host.verdicts(baseline) == [(code, "warning") for code in ("governor", "clock-source", "numa-balancing")]


@pytest.mark.parametrize(
    ("file", "check"),
    [
        ("node/node1/meminfo", "host-memory"),
        ("cpu/online", "host-memory"),
        ("edac/mc/mc1/dimm0/size", "host-memory"),
        ("edac/mc/mc1/ue_count", "edac"),
        ("cpu/cpu3/cpufreq/scaling_governor", "governor"),
        (CLOCK_SOURCE, "clock-source"),
    ],
)
def test_a_damaged_or_hanging_file_costs_its_check_and_blames_nothing(host, file, check):
    baseline = host.baseline()
    for spoil in (lambda path: path.write_bytes(b"\xff 9 \0"), hang):
        spoil(host.system / file)
        result = host.check(f"{baseline} --timeout 3s")
        assert [each["code"] for each in result["findings"]] == ["unreadable"]
        assert [(each["what"], each["checks"]) for each in result["unread"]] == [(str(host.system / file), [check])]


def test_node_exporters_fixtures_have_uncorrected_errors(tmp_path):
    if not CORPUS.is_dir():
        pytest.skip("RACKGAUGE_CORPUS is not set")
    with tarfile.open(CORPUS / "node-exporter-fixtures.tar.xz") as archive:
        archive.extractall(tmp_path)
    result = Node(tmp_path).check()
    read = result["inventory"]["host"]
    assert read["memory_controllers"][0]["errors"] == {"ue_count": 5, "ce_count": 1}
    assert [(each["governor"], each["cpus"]) for each in read["governors"]] == [("powersave", "0-3")]
    assert "edac" in codes(result)
    assert outcome_of(result, "host-memory") == "pass"


def test_this_machines_clock_is_read_as_the_kernel_gives_it():
    # The fields of struct timex that come first: modes, offset, freq and maxerror.
    timex = (ctypes.c_long * 32)()
    expected = timex[3] < 16_000_000 if ctypes.CDLL(None).adjtimex(timex) >= 0 else None
    with Process("check --json -") as process:
        process.popen.wait(PATIENCE_S)
        assert process.json["inventory"]["host"]["is_time_synchronized"] == expected
