"""The arm64 build: MIDR under qemu-user, and real counting in tests/rigs/pmu-vm. scripts/test-arm64 runs these."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from cpus import ask, by_name
from harness import BUILD, PROGRAM
from profiles import SHARES

pytestmark = pytest.mark.arm64

SYSROOT = os.environ.get("RACKGAUGE_ARM64_SYSROOT")
TURNS = 100_000_000
CROWD = ",".join(f"inst_retired:u{extra}" for extra in ("", "h", "H", "hH", "GH", "hGH"))
CROWD += "," + ",".join(f"r{code:x}:u" for code in range(0x50, 0x58))
GROUP = f"rackgauge stat --json - -e '{{inst_retired:u,inst_retired:uh,inst_retired:uH}}' known-loop {TURNS}"
WITH_IPC = "--json - -e '{cycles,instructions}' -F 999 planted-stacks shares 1 2>/dev/null"


def beside_a_holder(counters):
    """GROUP, while another process has that many of the six counters on every CPU."""
    events = ",".join(f"r{0x50 + index:x}" for index in range(counters))
    return (
        f"rackgauge stat -a -e '{{{events}}}' -I 1s -o /tmp/held{counters} & holder=$!\n"
        f"until grep -qs r50 /tmp/held{counters}; do sleep 1; done\n"
        f"{GROUP}\nkill $holder; wait $holder || :"
    )


JOBS = {
    "cpu": "rackgauge cpu --json -",
    "short": "rackgauge stat --json - -e instructions:u,inst_retired:u -- known-loop 1000001",
    "long": "rackgauge stat --json - -e instructions:u,inst_retired:u -- known-loop 9000001",
    "crowded": f"rackgauge stat --json - -I 100ms -e {CROWD} -- known-loop {TURNS}",
    "metrics": f"rackgauge stat --json - -M ipc,l1d_miss_ratio -- known-loop {TURNS // 10}",
    "alone": GROUP,
    "fits": beside_a_holder(3),
    "split": beside_a_holder(5),
    "starved": beside_a_holder(6),
    "profile": f"rackgauge profile {WITH_IPC}",
    "profile_all": f"rackgauge profile -a {WITH_IPC}",
    "by_call": "known-loop 1000000 instructions:u",
    "directly": "echo 1 >/proc/sys/kernel/perf_user_access; known-loop 1000000 '{instructions:u,cycles:u}'",
}


@pytest.mark.parametrize(
    ("midr", "uarch"),
    [(0x410FD4F0, "neoverse-v2"), (0x481FD010, "tsv110"), (0xC00FAC30, "ampereone"), (0x410FD990, "unknown")],
)
def test_midr_is_read_under_emulation(midr, uarch):
    cpu = ask("cpu", prefix=f"qemu-aarch64 -L {SYSROOT} -cpu max,midr={midr}")
    assert (cpu["cpuid"], cpu["uarch"]) == (hex(midr), uarch)


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    """What each job printed, from one boot."""
    root = tmp_path_factory.mktemp("guest")
    loaded = subprocess.check_output(
        ["qemu-aarch64", "-L", SYSROOT, "-E", "LD_TRACE_LOADED_OBJECTS=1", "-E", "LD_PRELOAD=libdw.so.1", PROGRAM],
        text=True,
    )
    for library in re.findall(r"(/\S+) \(", loaded):
        (root / library[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(SYSROOT + library, root / library[1:])
    (root / "bin").mkdir()
    for name in ("rackgauge", "known-loop", "planted-stacks"):
        shutil.copy(BUILD / "bin" / name, root / "bin")
    script = root / "jobs"
    script.write_text("#!/bin/sh\nset -e\n" + "".join(f"{job}\necho ====\n" for job in JOBS.values()))
    rig = Path(__file__).parents[1] / "rigs/pmu-vm"
    output = subprocess.check_output([rig, script], text=True, env=os.environ | {"PMU_VM_ROOT": str(root)})
    return dict(zip(JOBS, output.split("====\n"), strict=False))


def test_the_guests_cpu_and_pmu_are_found(guest):
    cpu = json.loads(guest["cpu"])
    assert cpu["uarch"] == "neoverse-n1" and [pmu["kind"] for pmu in cpu["pmus"]].count("core") == 1


def test_a_loop_of_known_length_gives_that_many_instructions(guest):
    short, long = (json.loads(guest[name])["counts"] for name in ("short", "long"))
    for before, after in zip(short, long, strict=True):
        assert after["value"] - before["value"] == pytest.approx(2 * 8_000_000, rel=0.001)
        assert after["running_share"] == 1


def test_more_events_than_counters_give_scaled_counts(guest):
    counts = [count for count in json.loads(guest["crowded"])["counts"] if count["name"].startswith("inst_retired")]
    assert len(counts) > 4
    for count in counts:
        assert count["scaled"] and 0.2 < count["running_share"] < 0.7
        assert count["value"] == pytest.approx(2 * TURNS, rel=0.1)


@pytest.mark.parametrize(("job", "share"), [("alone", 1), ("fits", 1), ("split", 1 / 3)])
def test_a_group_is_split_only_if_others_counters_would_starve_it(guest, job, share):
    counts = json.loads(guest[job])["counts"]
    assert len(counts) == 3
    for count in counts:
        assert count["value"] == pytest.approx(2 * TURNS, rel=0.1)
        assert count["running_share"] == pytest.approx(share, rel=0.2)
        assert ("rackgauge (pid" in count.get("note", "")) == (job == "split")


def test_with_no_counter_left_the_holder_is_named(guest):
    for count in json.loads(guest["starved"])["counts"]:
        assert (count["value"], count["obstacle"]) == (None, "never-ran") and "rackgauge (pid" in count["remedy"]


def test_a_metric_is_worked_out_and_an_event_that_the_core_lacks_is_no_zero(guest):
    metrics = by_name(json.loads(guest["metrics"])["metrics"])
    # The rig gives each instruction two cycles.
    assert metrics["ipc"]["value"] == pytest.approx(0.5, rel=0.01)
    assert metrics["l1d_miss_ratio"]["obstacle"] == "unsupported"


@pytest.mark.parametrize(("job", "directly"), [("by_call", "0"), ("directly", "1")])
def test_the_library_counts_a_region(guest, job, directly):
    _, value, _, how = guest[job].splitlines()[0].split()
    assert 2_000_000 <= int(value) < 2_010_000 and how == directly


@pytest.mark.parametrize("job", ["profile", "profile_all"])
def test_samples_of_cycles_give_each_function_its_share_and_its_ipc(guest, job):
    profile = json.loads(guest[job])
    assert [event["name"] for event in profile["events"]] == ["cycles", "instructions"]
    # Debian 12's kernel lets only the samples of whole CPUs carry a group's counts.
    assert ("sampled-apart" in [note["code"] for note in profile["notes"]]) == (job == "profile")
    counts = {name: [0, 0] for name in SHARES}
    for stack in profile["stacks"]:
        frames = [profile["functions"][frame]["name"] for frame in stack["frames"]]
        for name in SHARES.keys() & frames:
            assert frames[0] == "_start" and "shares" in frames
            counts[name] = [total + count for total, count in zip(counts[name], stack["counts"], strict=True)]
    for name, (cycles, instructions) in counts.items():
        assert cycles / sum(pair[0] for pair in counts.values()) == pytest.approx(SHARES[name], abs=0.03)
        assert instructions / cycles == pytest.approx(0.5, rel=0.1)
