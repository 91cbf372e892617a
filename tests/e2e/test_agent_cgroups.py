"""The agent's source `cgroups` on each layout of /sys/fs/cgroup, and the Slurm jobs that it finds there."""

import pytest
from agents import once
from canned_host import put, under

SLUID = "sEKNKTV3WPV500"


def values(folder, files, flags=""):
    put(folder, under("fs/cgroup", files))
    source = once(f"--only cgroups --sysfs {folder} --procfs {folder} {flags}")["cgroups"]
    assert source["errors"] == 0
    return {key.removeprefix("rackgauge_cgroup_"): value for key, value in source["values"].items()}


@pytest.mark.parametrize(("cpu", "cpuacct"), [("cpu", "cpuacct"), ("cpu,cpuacct",) * 2, ("cpuacct,cpu",) * 2])
def test_version_1_however_its_controllers_are_mounted(tmp_path, cpu, cpuacct):
    disks = "8:0 Read 10\n8:0 Write 20\n8:0 Total 30\n(unknown) Read 5\nTotal 35"
    files = {f"{cpuacct}/a/cpuacct.usage": 3 * 10**9, f"{cpu}/b/cpu.stat": "nr_throttled 1\nthrottled_time 500000000"}
    files |= {"pids/a/pids.current": 4, "blkio/a/blkio.throttle.io_service_bytes_recursive": disks}
    files |= {"memory/a/memory.limit_in_bytes": 2**63 - 4096, "memory/b/memory.limit_in_bytes": 8192}
    files |= {"memory/a/memory.oom_control": "oom_kill_disable 0\nunder_oom 0\noom_kill 2"}
    assert values(tmp_path, files) == {
        'cpu_seconds_total{cgroup="/a"}': 3,
        'cpu_throttled_seconds_total{cgroup="/b"}': 0.5,
        'tasks{cgroup="/a"}': 4,
        'read_bytes_total{cgroup="/a",device="8:0"}': 10,
        'written_bytes_total{cgroup="/a",device="8:0"}': 20,
        'memory_limit_bytes{cgroup="/b"}': 8192,
        'oom_kills_total{cgroup="/a"}': 2,
    }


def test_a_hybrid_without_cpuacct(tmp_path):
    files = {"memory/a/memory.usage_in_bytes": 4096, "unified/a/cpu.stat": "usage_usec 2000000"}
    assert values(tmp_path, files) == {'memory_bytes{cgroup="/a"}': 4096, 'cpu_seconds_total{cgroup="/a"}': 2}


def test_version_2_with_cgroups_named_like_hierarchies_and_disks_without_figures(tmp_path):
    files = {"cgroup.controllers": "cpu io memory", "cpuacct/memory.current": 1, "unified/memory.max": "max"}
    files["unified/io.stat"] = "7:7 7:6 8:0 rbytes=10 wbytes=20 rios=1\n(unknown) rbytes=5 wbytes=5\n252:0 "
    assert values(tmp_path, files) == {
        'memory_bytes{cgroup="/cpuacct"}': 1,
        'read_bytes_total{cgroup="/unified",device="8:0"}': 10,
        'written_bytes_total{cgroup="/unified",device="8:0"}': 20,
    }


@pytest.mark.parametrize("scope", ["system.slice/slurmstepd.scope", "system.slice/node1_slurmstepd.scope"])
def test_slurms_jobs_in_version_2(tmp_path, scope):
    put(tmp_path, {"8/cmdline": b"slurmstepd: [4711.0]\0"})
    files = {f"{name}/memory.current": 1 for name in ("job_7", SLUID, "system")}
    files[f"{SLUID}/step_0/slurm/cgroup.procs"] = 8
    found = values(tmp_path, under(scope, files), f"--cgroup 'system.slice/*slurmstepd.scope/*' --cgroup {scope}/job_9")
    assert found == {f'memory_bytes{{cgroup="/{scope}/{name}"}}': 1 for name in ("job_7", SLUID, "system")} | {
        f'job_info{{cgroup="/{scope}/job_7",slurm_job="7",slurm_sluid=""}}': 1,
        f'job_info{{cgroup="/{scope}/{SLUID}",slurm_job="4711",slurm_sluid="{SLUID}"}}': 1,
    }


def test_slurms_jobs_in_version_1(tmp_path):
    job = "/slurm_node1/uid_5/job_7"
    files = {f"memory{job}/memory.usage_in_bytes": 1, f"cpu,cpuacct{job}/cpuacct.usage": 10**9}
    assert values(tmp_path, files, "--cgroup 'slurm*/uid_*/job_*'") == {
        f'memory_bytes{{cgroup="{job}"}}': 1,
        f'cpu_seconds_total{{cgroup="{job}"}}': 1,
        f'job_info{{cgroup="{job}",slurm_job="7",slurm_sluid=""}}': 1,
    }
