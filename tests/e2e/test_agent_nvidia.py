"""The agent's NVIDIA source, on the stand-in of NVML."""

import shutil
import subprocess
import time

import pytest
from agents import Agent, call, once
from canned_host import CannedHost, put, under
from harness import run, wait_for
from nvidia_gpus import (
    DRIVER_MISMATCH,
    IDLE_CARD,
    LIBRARY,
    ON_NVSWITCHES,
    TOOLKIT_STUB,
    can_reset,
    compile_library,
    nvidia,
)

SAMPLES = 'rackgauge_source_samples_total{source="nvidia"}'
FIRST_IS_UP = 'rackgauge_nvidia_up{gpu="0"}'


@pytest.fixture
def host(tmp_path):
    return CannedHost(tmp_path)


def values(host, source, **options):
    return once(f"{host.flags} --only {source}", **options)[source]["values"]


def process_info(pid, job="", sluid="", user=""):
    slurm = f'slurm_account="",slurm_job="{job}",slurm_partition="",slurm_sluid="{sluid}",slurm_user="{user}"'
    return f'process_info{{gpu="0",pid="{pid}",{slurm}}}'


def test_nvidia_gpus_and_their_jobs(host, tmp_path):
    gpu = {"uuid": "GPU-a", "name": "NVIDIA H100", "minor": 3, "busy": 87, "total": 80 << 30, "used": 20 << 30}
    gpu |= {"power": 350_500, "clock1": 1980, "clock2": 0, "reasons": 0x44, "gpm/2": 62.5, "gpm/5": 25, "gpm/61": 3}
    gpu["processes"] = "\n".join(["7 4000", "7 96", f"8 {2**64 - 1}"] + [f"{pid} 1" for pid in range(100, 140)])
    put(
        tmp_path / "gpus", under("0", gpu) | under("1", {"uuid": "error 15"}) | under("2", {"uuid": "GPU-c", "busy": 1})
    )
    put(host.proc, {"7/cgroup": "0::/system.slice/slurmstepd.scope/job_4711/step_0", "7/environ": b"SLURM_JOB_ID=1\0"})
    put(host.proc, {"8/environ": b"A=b\0SLURM_JOB_ID=99\0SLURM_JOB_USER=u\0"})
    job = "system.slice/n1_slurmstepd.scope/sEKNKTV3WPV500"
    put(host.proc, {"100/cgroup": f"0::/{job}/step_0/user/task_0", "50/cmdline": b"slurmstepd: [12.0]\0"})
    put(host.sys, {f"fs/cgroup/{job}/step_0/slurm/cgroup.procs": 50})
    put(host.proc, {"101/cgroup": "0::/user.slice/user-5.slice/user@5.service/slurmstepd.scope/job_13"})
    document = run(
        f"agent --once --json - {host.flags} --only nvidia --dynolog-keys", env=nvidia(tmp_path / "gpus")
    ).json
    [source] = document["sources"]
    found = {key.removeprefix("rackgauge_nvidia_"): value for key, value in source["values"].items()}
    expected = {
        'busy_ratio{gpu="0"}': 0.87,
        'power_watts{gpu="0"}': 350.5,
        'clock_hertz{clock="sm",gpu="0"}': 1.98e9,
        'clock_hertz{clock="memory",gpu="0"}': None,
        'throttled{gpu="0",reason="hardware_thermal"}': 1,
        'throttled{gpu="0",reason="hardware"}': 0,
        'sm_active_ratio{gpu="0"}': 0.625,
        'tensor_active_ratio{gpu="0"}': 0.25,
        'fp64_active_ratio{gpu="0"}': None,
        'nvlink_transmit_bytes_per_second{gpu="0"}': 3 << 20,
        'process_memory_bytes{gpu="0",pid="7",slurm_job="4711"}': 4096,
        'process_memory_bytes{gpu="0",pid="8",slurm_job="99"}': None,
        process_info(8, job="99", user="u"): 1,
        process_info(100, job="12", sluid="sEKNKTV3WPV500"): 1,
        process_info(101): 1,
        'process_memory_bytes{gpu="0",pid="139",slurm_job=""}': 1,
        'up{gpu="1"}': 0,
        'busy_ratio{gpu="2"}': 0.01,
    }
    assert {key: found.get(key) for key in expected} == expected
    assert "GPU 1: GPU is lost" in source["reason"]
    keys = ("minor_id", "gpu_memory_utilization", "sm_active_ratio", "gpu_frequency_mhz", "job_id")
    assert [document["gpus"][0][key] for key in keys] == [3, 25, 0.625, 1980, "4711"]


@pytest.mark.parametrize(
    ("files", "up"),
    [
        ({"field230": 0}, 1),
        ({"field230": "error 2"}, 1),
        ({"temperature": "error 999"}, 1),
        ({"broken": 4}, 1),
        ({"broken": 15}, 0),
        ({"broken": 16}, 0),
        ({"broken": 999}, 0),
        ({"temperature": "error 16"}, 0),
        ({"field230": "error 15"}, 0),
        ({"field230": 1}, 0),
        ({"field230": 2}, 0),
        ({"field230": 4}, 0),
    ],
    ids=str,
)
def test_a_gpu_that_is_lost_or_needs_a_reset_is_down(host, tmp_path, files, up):
    for number, more in enumerate([files, {}]):
        put(tmp_path, under(f"gpus/{number}", {"uuid": f"GPU-{number}", "busy": 5} | more))
    found = values(host, "nvidia", env=nvidia(tmp_path / "gpus"))
    assert [found[f'rackgauge_nvidia_up{{gpu="{number}"}}'] for number in range(2)] == [up, 1]
    action = files.get("field230")
    assert found.get('rackgauge_nvidia_recovery_action_id{gpu="0"}') == (action if isinstance(action, int) else None)


def test_a_gpu_that_fails_later_is_logged_and_one_that_vanishes_stays_down(host, tmp_path):
    gpus = tmp_path / "gpus"
    first, second = (f'rackgauge_nvidia_up{{gpu="{number}"}}' for number in range(2))
    put(gpus, {"0/uuid": "GPU-a", "0/busy": 1, "0/power": "error 4", "1/uuid": "GPU-b", "1/busy": 1})
    with Agent(f"{host.flags} --only nvidia", env=nvidia(gpus)) as agent:
        agent.await_series(second, lambda value: value == 1)
        put(gpus, {"1/broken": 16})
        assert agent.await_series(second, lambda value: value == 0)[first] == 1
        agent.await_text("GPU 1: the GPU needs a reset")
        put(gpus, {"broken": 15})
        assert agent.await_series(first, lambda value: value == 0)[second] == 0
        shutil.rmtree(gpus / "1")
        (gpus / "broken").unlink()
        assert agent.await_series(first, lambda value: value == 1)[second] == 0


@pytest.mark.parametrize(
    ("vendor", "kind", "state"),
    [("0x10de", "0x030200", "failed"), ("0x10de", "0x060400", "absent"), ("0x1002", "0x030000", "absent")],
)
def test_a_driver_that_is_not_loaded_is_a_failure_if_there_is_a_gpu(host, tmp_path, vendor, kind, state):
    put(host.sys, under("bus/pci/devices/0000:17:00.0", {"vendor": vendor, "class": kind}))
    source = once(f"{host.flags} --only nvidia", env=nvidia(tmp_path / "gpus"))["nvidia"]
    assert source["state"] == state and "driver is not loaded" in source["reason"]


@pytest.mark.parametrize(("vendor", "state"), [("0x10de", "failed"), ("0x1002", "absent")])
def test_the_toolkits_stub_is_named_and_writes_nothing_into_the_json(host, tmp_path, vendor, state):
    put(host.sys, under("bus/pci/devices/0000:17:00.0", {"vendor": vendor, "class": "0x030200"}))
    compile_library(tmp_path / "libnvidia-ml.so.1", TOOLKIT_STUB)
    env = {"LD_LIBRARY_PATH": str(tmp_path), "RACKGAUGE_NVML_LIB": ""}
    [source] = run(f"agent --once --json - {host.flags} --only nvidia", env=env).json["sources"]
    assert source["state"] == state and "LD_LIBRARY_PATH" in source["reason"]


def test_a_library_that_is_of_no_use_is_not_started_for_each_sample(host, tmp_path):
    starts = tmp_path / "starts"
    with Agent(f"{host.flags} --only nvidia", env=nvidia(tmp_path) | {"RACKGAUGE_NVML_STARTS": str(starts)}) as agent:
        agent.await_series('rackgauge_source_samples_total{source="nvidia"}', lambda value: value > 30)
        assert "shows no GPU" in agent.err and 1 <= starts.read_text().count("\n") < 10


def test_a_driver_that_is_loaded_later_is_found_and_can_be_paused(host, tmp_path):
    active = 'rackgauge_nvidia_sm_active_ratio{gpu="0"}'
    with Agent(f"{host.flags} --only nvidia --dyno-port 0", env=nvidia(tmp_path / "gpus")) as agent:
        agent.await_state("nvidia", "absent")
        put(tmp_path / "soon", {"0/uuid": "GPU-a", "0/gpm/2": 50})
        (tmp_path / "soon").rename(tmp_path / "gpus")
        agent.await_series(active)
        assert call(agent.dyno_port, fn="dcgmProfPause", duration_s=300) == {"status": True}
        agent.await_series(active, lambda value: value is None)
        assert call(agent.dyno_port, fn="dcgmProfResume") == {"status": True}
        assert agent.await_series(active)['rackgauge_source_errors_total{source="nvidia"}'] == 0


def test_health_series_have_the_address_and_released_ones_keep_their_labels(host, tmp_path):
    gpu = IDLE_CARD | ON_NVSWITCHES | {"uuid": "GPU-a", "pci": "0000:9B:00.0", "minor": 2, "gen": 1, "width": 8}
    gpu |= {"temperature": 60, "field82": 71, "field270": 1_500_000_000, "field74": 10**13, "replays": 9, "ecc1": 2}
    gpu |= {"rows0": 3, "rows1": 4, "rows_pending": 1, "pages0": 5, "pages1": 0, "pages_pending": 0, "mig": 0}
    gpu |= {"nvlinks": "1021", "nvlink_errors3.3": 11, "fabric_health": 1, "lifetime_sram1": 6}
    put(tmp_path / "gpus", under("0", gpu) | {"version": "580.95.05"})
    found = values(host, "nvidia", env=nvidia(tmp_path / "gpus"))
    pci = 'pci="0000:9b:00.0"'
    labels = f'gpu="0",{pci}'
    expected = {
        f'info{{driver_version="580.95.05",gpu="0",minor="2",model="{gpu["name"]}",{pci},uuid="GPU-a"}}': 1,
        'temperature_celsius{gpu="0"}': 60,
        'pcie_replays_total{gpu="0"}': 9,
        'power_limit_watts{gpu="0"}': 700,
        'ecc_errors_total{gpu="0",type="uncorrected"}': 2,
        f"memory_temperature_celsius{{{labels}}}": 71,
        f'throttled_seconds_total{{{labels},reason="hardware_thermal"}}': 1.5,
        f'throttled_seconds_total{{{labels},reason="power_cap"}}': 10_000,
        f"ecc_enabled{{{labels}}}": 1,
        f"mig_enabled{{{labels}}}": 0,
        f"sram_uncorrected_errors_total{{{labels}}}": 6,
        f'remapped_rows_total{{cause="correctable",{labels}}}': 3,
        f'remapped_rows_total{{cause="uncorrectable",{labels}}}': 4,
        f"row_remap_pending{{{labels}}}": 1,
        f"row_remap_failed{{{labels}}}": 0,
        f'retired_pages_total{{cause="correctable",{labels}}}': 5,
        f'retired_pages_total{{cause="uncorrectable",{labels}}}': 0,
        f"page_retirement_pending{{{labels}}}": 0,
        f"pcie_generation{{{labels}}}": 1,
        f"pcie_max_generation{{{labels}}}": 5,
        f"pcie_lanes{{{labels}}}": 8,
        f"pcie_max_lanes{{{labels}}}": 16,
        f'nvlink_errors_total{{gpu="0",link="3",{pci},type="crc_data"}}': 11,
        f"fabric_state_id{{{labels}}}": 3,
        f"fabric_healthy{{{labels}}}": 0,
    }
    expected |= {f'nvlink_up{{gpu="0",link="{link}",{pci}}}': up for link, up in enumerate([1, 0, 1, 1, None])}
    assert {key: found.get(f"rackgauge_nvidia_{key}") for key in expected} == expected


def test_a_library_that_is_installed_and_then_replaced_is_found(host, tmp_path):
    library = tmp_path / "libnvidia-ml.so.1"
    put(tmp_path, {"gpus/0/uuid": "GPU-a"})
    compile_library(tmp_path / "old.so", f"int nvmlInit_v2(void) {{ return {DRIVER_MISMATCH}; }}")
    env = nvidia(tmp_path / "gpus") | {"RACKGAUGE_NVML_LIB": str(library)}
    with Agent(f"{host.flags} --only nvidia", env=env) as agent:
        agent.await_state("nvidia", "absent")
        (tmp_path / "old.so").rename(library)
        agent.await_state("nvidia", "failed")
        shutil.copy(LIBRARY, tmp_path / "new.so")
        (tmp_path / "new.so").rename(library)
        agent.await_series(FIRST_IS_UP, lambda value: value == 1)


def test_a_gpu_that_sleeps_is_not_woken(host, tmp_path):
    put(tmp_path, {"gpus/0/uuid": "GPU-a"})
    put(host.sys, {"bus/pci/drivers/nvidia/0000:01:00.0/power/runtime_status": "suspended"})
    env = nvidia(tmp_path / "gpus") | {"RACKGAUGE_NVML_STARTS": str(tmp_path / "starts")}
    assert values(host, "nvidia", env=env) == {} and not (tmp_path / "starts").exists()


@pytest.fixture
def job():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
        yield process


def share_of_resets_that_work(gpus, tries=100):
    worked = 0
    for _ in range(tries):
        worked += can_reset(gpus)
        time.sleep(0.003)
    return worked / tries


@pytest.mark.parametrize("second", [{"processes": ""}, {"field230": 1}, {"rows_pending": 1}], ids=str)
def test_a_gpu_that_is_idle_or_needs_a_reset_can_have_one(host, tmp_path, job, second):
    gpus = tmp_path / "gpus"
    busy = {"uuid": "GPU", "rows0": 0, "processes": f"{job.pid} 1"}
    put(gpus, under("0", busy | {"gpm/2": 50}) | under("1", busy | second))
    with Agent(f"{host.flags} --only nvidia", env=nvidia(gpus)) as agent:
        agent.await_series('rackgauge_nvidia_sm_active_ratio{gpu="0"}', lambda value: value == 0.5)
        assert share_of_resets_that_work(gpus) > 0.5
        assert agent.scrape()["rackgauge_nvidia_reading_age_seconds"] > 0.1


def test_busy_gpus_are_read_in_one_start_of_nvml(host, tmp_path, job):
    gpus, starts = tmp_path / "gpus", tmp_path / "starts"
    active = 'rackgauge_nvidia_sm_active_ratio{gpu="0"}'
    put(gpus, under("0", {"uuid": "GPU", "processes": f"{job.pid} 1", "gpm/2": 50}))
    with Agent(f"{host.flags} --only nvidia", env=nvidia(gpus) | {"RACKGAUGE_NVML_STARTS": str(starts)}) as agent:
        agent.await_series(active, lambda value: value == 0.5)
        put(gpus, {"0/gpm/2": 75})
        agent.await_series(active, lambda value: value == 0.75)
        assert starts.read_text() == "\n" and not can_reset(gpus)


@pytest.mark.parametrize("event", ["the job ends", "a pause begins"])
def test_nvml_is_stopped_without_waiting_for_the_next_sample(host, tmp_path, job, event):
    gpus = tmp_path / "gpus"
    put(gpus, under("0", {"uuid": "GPU", "processes": f"{job.pid} 1"}))
    with Agent(f"{host.flags} --only nvidia --dyno-port 0", interval="1h", env=nvidia(gpus)) as agent:
        agent.await_series(FIRST_IS_UP)
        assert not can_reset(gpus)
        if event == "the job ends":
            job.stdin.close()
        else:
            call(agent.dyno_port, fn="dcgmProfPause", duration_s=300)
        wait_for(lambda: can_reset(gpus), "NVML to be stopped")


def test_nvml_is_not_started_during_a_pause(host, tmp_path):
    gpus, starts = tmp_path / "gpus", tmp_path / "starts"
    put(gpus, {"0/uuid": "GPU"})
    env = nvidia(gpus) | {"RACKGAUGE_NVML_STARTS": str(starts)}
    with Agent(f"{host.flags} --only nvidia --dyno-port 0", env=env) as agent:
        agent.await_series(FIRST_IS_UP)
        call(agent.dyno_port, fn="dcgmProfPause", duration_s=300)
        samples = agent.await_state("nvidia", "absent")[SAMPLES]
        before = starts.read_text()
        agent.await_series(SAMPLES, lambda value: value > samples + 10)
        assert starts.read_text() == before and can_reset(gpus)
