"""What the agent reads, on made-up /proc and /sys trees."""

import contextlib
import os
import shutil
import tempfile
import time
from pathlib import Path

import pytest
from agents import Agent, connect, once
from canned_host import CannedHost, amd_card, net_dev, proc_stat, put, rdma_device, under
from cpus import make_sysfs
from harness import PROGRAM, run, symlink_target

PORT = 'device="mlx5_0",port="1"'
TICK = os.sysconf("SC_CLK_TCK")
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


@pytest.fixture
def host(tmp_path):
    return CannedHost(tmp_path)


def values(host, source, flags="", **options):
    return once(f"{host.flags} --only {source} {flags}", **options)[source]["values"]


def test_this_machine_gives_a_sample_at_once():
    table = run("agent --once").out
    assert 'node_cpu_seconds_total{cpu="0",mode="idle"}' in table and "rackgauge_cpu_info{" in table
    sources = once("")
    assert sources["memory"]["values"]["node_memory_MemTotal_bytes"] == os.sysconf("SC_PHYS_PAGES") * os.sysconf(
        "SC_PAGESIZE"
    )
    assert all(source["state"] == "ok" or source["reason"] for source in sources.values())


def test_an_empty_host_has_no_zeros(tmp_path):
    sources = once(f"--sysfs {tmp_path} --procfs {tmp_path} --without identity,nvidia")
    assert {(source["state"], len(source["values"])) for source in sources.values()} == {("absent", 0)}


def test_units(host):
    found = {key: value for source in once(host.flags).values() for key, value in source["values"].items()}
    expected = {
        'node_cpu_seconds_total{cpu="1",mode="steal"}': 1108 / TICK,
        'rackgauge_socket_cpu_seconds_total{mode="user",socket="1"}': (1101 + 3101) / TICK,
        'rackgauge_host_cpu_seconds_total{mode="idle"}': (104 + 1104 + 2104 + 3104) / TICK,
        'node_cpu_scaling_frequency_hertz{cpu="3"}': 2_400_003_000,
        "node_memory_Active_anon_bytes": 1234 * 1024,
        'node_disk_written_bytes_total{device="nvme0n1"}': 1007 * 512,
        "node_pressure_io_waiting_seconds_total": 1.500001,
        'node_softirqs_functions_total{cpu="2",type="NET_RX"}': 32,
        f"node_infiniband_port_data_received_bytes_total{{{PORT}}}": 4 * 108,
        f"node_infiniband_np_cnp_packets_sent_total{{{PORT}}}": 200,
        f"node_infiniband_rate_bytes_per_second{{{PORT}}}": 25e9,
        'rackgauge_amdgpu_clock_hertz{card="card0",clock="shader"}': 2.1e9,
        'rackgauge_amdgpu_power_watts{card="card0"}': 151,
    }
    assert {key: found.get(key) for key in expected} == expected


def test_a_bad_counter_costs_only_itself_and_a_new_one_is_exported(host):
    port = host.sys / "class/infiniband/mlx5_0/ports/1"
    before = values(host, "rdma")
    put(port, {"counters/symbol_error": "N/A (no PMA)", "hw_counters/brand-new thing": 5, "rate": ""})
    (port / "counters/unreadable").mkdir()
    put(host.sys, {"class/infiniband/odd/node_type": "4: RNIC"})
    source = once(f"{host.flags} --only rdma")["rdma"]
    lost = {key.partition("{")[0] for key in before.keys() - source["values"].keys()}
    assert lost == {"node_infiniband_symbol_error_total", "node_infiniband_rate_bytes_per_second"}
    assert source["values"][f'rackgauge_rdma_counter_total{{counter="brand-new thing",{PORT}}}'] == 5
    assert source["state"] == "ok" and source["errors"] >= 1 and "unreadable" in source["reason"]


@pytest.mark.parametrize(
    ("levels", "hertz"),
    [
        (b"0: 500Mhz\n1: 0Mhz *\n2: 2400Mhz\n", None),
        (b"0: 0Mhz *\n1: 0Mhz *\n\0", None),
        (b"S: 0Mhz *\n1: 96Mhz *\n", 96e6),
    ],
)
def test_a_clock_of_zero_is_unknown(host, levels, hertz):
    put(host.sys / "class/drm/card0/device", {"pp_dpm_sclk": levels, "hwmon/hwmon3/freq1_input": 0})
    found = values(host, "amdgpu")
    assert found.get('rackgauge_amdgpu_clock_hertz{card="card0",clock="shader"}') == hertz
    assert found['rackgauge_amdgpu_clock_known{card="card0",clock="shader"}'] == (hertz is not None)


def test_cgroups_of_both_versions(host):
    job = {"cpu.stat": "usage_usec 2500000\nthrottled_usec 500000", "memory.current": 4096, "memory.max": "max"}
    put(host.sys, under("fs/cgroup/slurm/job_7", job | {"io.stat": "8:0 rbytes=10 wbytes=20 rios=1"}))
    put(host.sys, under("fs/cgroup/slurm/other", job))
    assert values(host, "cgroups", "--cgroup '/sys/fs/cgroup/slurm/job_*'") == {
        'rackgauge_cgroup_cpu_seconds_total{cgroup="/slurm/job_7"}': 2.5,
        'rackgauge_cgroup_cpu_throttled_seconds_total{cgroup="/slurm/job_7"}': 0.5,
        'rackgauge_cgroup_memory_bytes{cgroup="/slurm/job_7"}': 4096,
        'rackgauge_cgroup_read_bytes_total{cgroup="/slurm/job_7",device="8:0"}': 10,
        'rackgauge_cgroup_written_bytes_total{cgroup="/slurm/job_7",device="8:0"}': 20,
    }
    put(
        host.sys / "fs/cgroup",
        {"cpuacct/old/cpuacct.usage": 3 * 10**9, "memory/old/memory.limit_in_bytes": 2**63 - 4096},
    )
    assert values(host, "cgroups") == {'rackgauge_cgroup_cpu_seconds_total{cgroup="/old"}': 3}


def test_a_cgroup_is_given_once_however_it_is_reached(host):
    put(host.sys / "fs/cgroup", {"cpuacct/a/cpuacct.usage": 3 * 10**9})
    put(host.sys / "fs/cgroup/unified", {"a/cpu.stat": "usage_usec 1000000", "b/cpu.stat": "usage_usec 2000000"})
    assert values(host, "cgroups", "--cgroup '*' --cgroup a --cgroup /b/") == {
        'rackgauge_cgroup_cpu_seconds_total{cgroup="/a"}': 3,
        'rackgauge_cgroup_cpu_seconds_total{cgroup="/b"}': 2,
    }


def test_chips_that_share_a_device_or_a_name_each_keep_their_readings(tmp_path):
    chips = [("board", "cpu"), ("board", "dimm"), ("board", "dimm"), ("nic", "cpu"), (None, "acpi"), (None, "acpi")]
    for number, (device, name) in enumerate(chips):
        put(tmp_path, under(f"class/hwmon/hwmon{number}", {"name": name, "temp1_input": 1000 * number}))
        if device:
            (tmp_path / "platform" / device).mkdir(parents=True, exist_ok=True)
            (tmp_path / f"class/hwmon/hwmon{number}/device").symlink_to(tmp_path / "platform" / device)
    found = once(f"--only sensors --sysfs {tmp_path}")["sensors"]["values"]
    labels = ["platform_board_cpu", "platform_board_hwmon1", "platform_board_hwmon2", "platform_nic"]
    labels += ["acpi_hwmon4", "acpi_hwmon5"]
    assert [found[f'node_hwmon_temp_celsius{{chip="{label}",sensor="temp1"}}'] for label in labels] == list(range(6))


def test_two_counters_of_one_name_are_both_exported(host):
    put(host.sys / "class/infiniband/mlx5_0/ports/1", {"counters/twin": 5, "hw_counters/twin": 6})
    with Agent(f"{host.flags} --only rdma") as agent:
        series = agent.await_state("rdma", "ok")
    start = f'rackgauge_rdma_counter_total{{counter="twin",{PORT}'
    assert (series[start + "}"], series[start + ',duplicate="1"}']) == (5, 6)


def test_unified_bus_ports(host):
    put(host.sys, under("class/ubcore/udma0/port1", {"state": 4, "active_width": 4, "active_speed": 11}))
    found = values(host, "ub")
    assert found['rackgauge_ub_port_speed_bytes_per_second{device="udma0",port="1"}'] == 25e9
    assert found['rackgauge_ub_port_state_id{device="udma0",port="1"}'] == 4


def test_cpus_go_and_come_and_sums_never_fall(host):
    def ticks(user, iowait=50):
        return [user, 0, 0, 1000, iowait, 0, 0, 0, 0, 0]

    total = 'rackgauge_host_cpu_seconds_total{mode="user"}'
    put(host.proc, {"stat": proc_stat({0: ticks(100), 1: ticks(200)})})
    with Agent(host.flags) as agent:
        put(host.proc, {"stat": proc_stat({0: ticks(150, iowait=49)})})
        series = agent.await_series('node_cpu_seconds_total{cpu="1",mode="user"}', lambda value: value is None)
        assert (series[total], series['node_cpu_seconds_total{cpu="0",mode="iowait"}']) == (350 / TICK, 50 / TICK)
        put(host.proc, {"stat": proc_stat({0: ticks(150), 1: ticks(210), 7: ticks(5)})})
        assert agent.await_series('node_cpu_seconds_total{cpu="7",mode="user"}')[total] == 365 / TICK


def test_idle_time_that_restarts_does_not_count_the_other_modes_twice(host):
    put(host.proc, {"stat": proc_stat({0: [700, 0, 300, 9000, 500, 0, 0, 0, 0, 0]})})
    with Agent(f"{host.flags} --only cpu") as agent:
        agent.await_state("cpu", "ok")
        put(host.proc, {"stat": proc_stat({0: [710, 0, 300, 20, 4, 0, 0, 0, 0, 0]})})
        series = agent.await_series('node_cpu_seconds_total{cpu="0",mode="idle"}', lambda value: value == 20 / TICK)
    expected = {"user": 710 / TICK, "system": 300 / TICK, "idle": 9020 / TICK, "iowait": 504 / TICK}
    assert {mode: series[f'rackgauge_host_cpu_seconds_total{{mode="{mode}"}}'] for mode in expected} == expected


def test_a_suspended_chip_is_not_read(host):
    def temperatures(status):
        put(host.sys, {"class/hwmon/hwmon0/device/power/runtime_status": status})
        return [value for key, value in values(host, "sensors").items() if key.startswith("node_hwmon_temp_celsius")]

    assert (temperatures("active"), temperatures("suspended")) == ([61.25], [])


def test_devices_come_and_go_and_counters_reset_or_wrap(tmp_path):
    host = CannedHost(tmp_path, gpus=0, ports=0)
    zone = host.sys / "class/powercap/intel-rapl:0"
    with Agent(host.flags) as agent:
        agent.await_state("rdma", "absent")
        put(host.sys, rdma_device("mlx5_0") | amd_card(2))
        put(host.proc, {"net/dev": net_dev({"eth0": 1})})
        put(zone, {"energy_uj": 500_000})
        agent.await_series(f"node_infiniband_state_id{{{PORT}}}")
        agent.await_series('node_drm_gpu_busy_percent{card="card2"}')
        agent.await_series('node_network_receive_bytes_total{device="eth0"}', lambda value: value == 1)
        agent.await_series(f'node_rapl_package_joules_total{{index="0",path="{zone}"}}', lambda value: value == 10.5)
        shutil.rmtree(host.sys / "class/infiniband")
        assert not any("infiniband" in key for key in agent.await_state("rdma", "absent"))


def test_a_source_that_blocks_goes_stale_and_is_tried_again(host):
    samples = 'rackgauge_source_samples_total{source="tcp"}'
    with Agent(host.flags) as agent:
        os.mkfifo(host.proc / "pipe")
        (host.proc / "pipe").replace(host.proc / "loadavg")
        series = agent.await_state("load", "stale")
        assert "node_load1" not in series and series['rackgauge_source_errors_total{source="load"}'] == 1
        start = time.monotonic()
        agent.await_series(samples, lambda value: value > series[samples] + 5)
        assert time.monotonic() - start < 3
        put(host.proc, {"loadavg": "7 7 7"})
        agent.await_series("node_load1", lambda value: value == 7)
        assert "source load: stale" in agent.err


def test_a_blocked_source_keeps_neither_one_sample_nor_the_end_waiting(host):
    (host.proc / "stat").unlink()
    os.mkfifo(host.proc / "stat")
    sources = once(host.flags)
    assert (sources["cpu"]["state"], sources["memory"]["state"]) == ("stale", "ok")


def test_a_source_that_fails_says_why_and_recovers(host):
    put(host.proc, {"loadavg": "nonsense"})
    with Agent(host.flags) as agent:
        assert "node_memory_MemFree_bytes" in agent.await_state("load", "failed")
        assert "three numbers" in agent.err
        put(host.proc, {"loadavg": "1 2 3"})
        agent.await_state("load", "ok")


def test_each_source_has_its_own_period(host):
    with Agent(f"{host.flags} --period memory=1h") as agent:
        series = agent.await_series('rackgauge_source_samples_total{source="load"}', lambda value: value > 10)
    assert series['rackgauge_source_samples_total{source="memory"}'] == 1
    assert series['rackgauge_source_cpu_seconds_total{source="load"}'] > 0


@needs_root
@pytest.mark.parametrize(
    ("flags", "holds"),
    [("", False), ("--cgroup '*'", False), ("-M general", True), ("--only pmu", True), ("--period pmu=1s", True)],
)
def test_counters_are_held_only_when_asked_for(tmp_path, flags, holds):
    # The kernel's software events stand in for a PMU: with these fields, each of the CPU's events is its clock.
    core = {"type": 1, "format/event": "config1:0-15", "format/umask": "config1:16-23"}
    with Agent(f"--sysfs {make_sysfs(tmp_path, '0', cpu=core)} {flags}") as agent:
        line = agent.await_text("source pmu: .*").group()
        links = [symlink_target(path) for path in Path(f"/proc/{agent.pid}/fd").iterdir()]
    assert ("this source is off" in line) != holds
    assert holds or not any("perf_event" in link for link in links)


@needs_root
def test_metrics_are_of_the_last_interval():
    faults = 'rackgauge_pmu_metric{cgroup="",metric="page_faults",unit="faults"}'
    with Agent("--only pmu -M page_faults,cpus_used", interval="200ms") as agent:
        cpus = agent.await_series(faults)['rackgauge_pmu_metric{cgroup="",metric="cpus_used",unit="CPUs"}']
        assert cpus == pytest.approx(os.cpu_count(), rel=0.5)
        highest = 0

        def has_fallen(value):
            nonlocal highest
            highest = max(highest, value)
            return value < highest

        agent.await_series(faults, has_fallen)


@pytest.fixture
def mount():
    mounts = [f"/sys/fs/cgroup/{name}" for name in ("perf_event", "unified", "")]
    mount = next((mount for mount in mounts if os.access(f"{mount}/cgroup.procs", os.W_OK)), None)
    if mount is None:
        pytest.skip("no cgroup can be made")
    return mount


@needs_root
def test_counters_leave_descriptors_for_clients_and_other_sources(mount):
    name = f"rackgauge-many-{os.getpid()}"
    with contextlib.ExitStack() as stack:
        for number in range(64):
            os.mkdir(f"{mount}/{name}-{number}")
            stack.callback(os.rmdir, f"{mount}/{name}-{number}")
        flags = f"--only pmu,memory -M page_faults,cpus_used --cgroup '{name}-*'"
        agent = stack.enter_context(Agent(flags, interval="1h", prefix="prlimit --nofile=100"))
        agent.await_text("source pmu: .*too few file descriptors")
        for _ in range(40):
            stack.enter_context(connect(agent.port))
        assert "node_memory_MemTotal_bytes" in agent.await_state("memory", "ok")


@needs_root
def test_metrics_of_a_cgroup_that_appears_later(mount):
    name = f"rackgauge-agent-{os.getpid()}"
    with Agent(f"--only pmu -M page_faults --cgroup {name}") as agent:
        os.mkdir(f"{mount}/{name}")
        try:
            agent.await_series(
                f'rackgauge_pmu_metric{{cgroup="/{name}",metric="page_faults",unit="faults"}}', lambda value: value == 0
            )
        finally:
            os.rmdir(f"{mount}/{name}")


@needs_root
def test_without_root_it_says_what_it_lacks():
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        host = CannedHost(folder)
        for path in host.sys.glob("class/powercap/*/energy_uj"):
            path.chmod(0o400)
        sources = once(host.flags, program=shutil.copy(PROGRAM, folder), user=65534, cwd=folder)
    assert (sources["energy"]["state"], sources["cpu"]["state"]) == ("forbidden", "ok")
    assert "Permission denied" in sources["energy"]["reason"]
