"""Identity."""

import os
import platform
import re
from pathlib import Path

import pytest
from cpus import UNKNOWN, ask, by_name, make_sysfs, write_tree
from harness import run


@pytest.mark.skipif(platform.machine() != "x86_64", reason="/proc/cpuinfo has these keys on x86")
def test_this_cpu_is_what_the_kernel_says():
    first = dict(re.findall(r"^(.*?)\s*: (.*)$", Path("/proc/cpuinfo").read_text().split("\n\n")[0], re.M))
    cpu = ask("cpu")
    assert [str(cpu[key]) for key in ("vendor", "family", "model", "stepping")] == [
        first[key] for key in ("vendor_id", "cpu family", "model", "stepping")
    ]
    assert cpu["virtual"] == ("hypervisor" in first["flags"].split())
    assert cpu["topology"]["cpus"] == os.cpu_count()
    assert set(by_name(cpu["pmus"])) == set(os.listdir("/sys/bus/event_source/devices"))
    assert cpu["uarch"] in run("cpu").out


@pytest.mark.parametrize(
    ("cpuid", "uarch"),
    [
        ("AuthenticAMD-23-51-0", "zen1"),
        ("AuthenticAMD-25-30-0", "zen3"),
        ("authenticamd-25-a0-2", "zen4"),
        ("AuthenticAMD-26-D7", "zen5"),
        ("AuthenticAMD-26-58-0", "zen6"),
        ("GenuineIntel-25-1-1", "unknown"),
        ("0x00000000481FD010", "tsv110"),
        (UNKNOWN, "unknown"),
    ],
)
def test_a_named_cpu_says_nothing_of_this_machine(cpuid, uarch):
    cpu = ask("cpu", "--cpuid", cpuid)
    assert cpu["uarch"] == uarch
    assert cpu["topology"] is None and cpu["reasons"]["topology"]


@pytest.mark.parametrize(
    "cpuid", ["zen4", "AuthenticAMD-25", "AuthenticAMD-1A-2-1", "AuthenticAMD-25-100-0", "0x1410fd4f0"]
)
def test_a_malformed_id(cpuid):
    assert "AuthenticAMD-26-2-1" in run(f"cpu --cpuid {cpuid}", 2).err


def test_a_hybrids_core_types_and_topology(tmp_path):
    make_sysfs(tmp_path, "0-3", cpu_core={"type": 4, "cpus": "0-1"}, cpu_atom={"type": 10, "cpus": "2-3"})
    for cpu, siblings in enumerate(["0-1", "0-1", "2", "3"]):
        topology = {"thread_siblings_list": siblings, "physical_package_id": 0}
        write_tree(tmp_path / f"devices/system/cpu/cpu{cpu}/topology", topology)
    cpu = ask("cpu", "--cpuid", "GenuineIntel-6-97-2", "--sysfs", tmp_path)
    assert {kind["uarch"]: kind["cpus"] for kind in cpu["core_types"]} == {"goldencove": "0-1", "gracemont": "2-3"}
    assert (cpu["topology"]["cores"], cpu["topology"]["packages"]) == (3, 1)


@pytest.mark.peers
@pytest.mark.parametrize(
    ("vendor", "family", "model", "stepping", "uarch"),
    [
        ("AuthenticAMD", 25, 0x01, 1, "zen3"),
        ("AuthenticAMD", 25, 0x11, 1, "zen4"),
        ("AuthenticAMD", 26, 0x02, 1, "zen5"),
        ("AuthenticAMD", 26, 0xC0, 0, "zen6"),
        ("HygonGenuine", 24, 0x01, 1, "hygon-m1"),
        ("GenuineIntel", 6, 0xAD, 1, "redwoodcove"),
        ("GenuineIntel", 6, 0x97, 2, "goldencove+gracemont"),
        ("GenuineIntel", 19, 0x01, 0, "panthercove"),
    ],
)
def test_cpuid_is_read_under_emulation(vendor, family, model, stepping, uarch):
    cpu = ask("cpu", prefix=f"qemu-x86_64 -cpu max,vendor={vendor},family={family},model={model},stepping={stepping}")
    assert [cpu[key] for key in ("vendor", "family", "model", "stepping", "uarch")] == [
        vendor,
        family,
        model,
        stepping,
        uarch,
    ]


def test_doctor_names_what_keeps_a_user_from_counting(tmp_path):
    proc = write_tree(tmp_path, {"sys/kernel/perf_event_paranoid": 2, "self/status": "CapEff:\t0000000000000001"})
    check = by_name(ask("doctor", "--procfs", proc)["checks"])["perf events"]
    assert check["state"] == "warning" and "without CAP_PERFMON" in check["detail"] and "sysctl" in check["remedy"]
    write_tree(proc, {"self/status": f"CapEff:\t{1 << 38:016x}"})
    assert by_name(ask("doctor", "--procfs", proc)["checks"])["perf events"]["state"] == "ok"


@pytest.mark.parametrize(
    ("level", "capability", "ids", "remedy"),
    [(4, 38, 2**32 - 1, "paranoid=2"), (4, 21, 2**32 - 1, None), (3, 21, 65536, "paranoid=0")],
)
def test_above_level_2_only_cap_sys_admin_of_the_first_namespace_helps(tmp_path, level, capability, ids, remedy):
    status = {"self/status": f"CapEff:\t{1 << capability:016x}", "self/uid_map": f"0 0 {ids}"}
    proc = write_tree(tmp_path, {"sys/kernel/perf_event_paranoid": level} | status)
    check = by_name(ask("doctor", "--procfs", proc)["checks"])["perf events"]
    assert check["state"] == "ok" if remedy is None else remedy in check["remedy"] and "setcap" not in check["remedy"]
