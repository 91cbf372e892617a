"""The sources that stand for node_exporter's collectors, on made-up files. The figures are canned_server.py's."""

import calendar
import os

import canned_server
import pytest
from agents import Agent, once
from canned_host import CannedHost, numbers, put, under

PORT = 'device="mlx5_0",port="1"'


@pytest.fixture
def host(tmp_path):
    return canned_server.add_to(CannedHost(tmp_path))


def values(host, source, flags=""):
    found = once(f"{host.flags} --only {source} {flags}")[source]
    assert found["errors"] == 0, found["reason"]
    return found["values"]


def by_label(found, family):
    """By the value of its first label."""
    return {key.split('"')[1]: value for key, value in found.items() if key.startswith(family + "{")}


def test_figures(host):
    found = {key: value for source in once(host.flags).values() for key, value in source["values"].items()}
    expected = {
        'node_bonding_slaves{master="bond0"}': 2,
        'node_bonding_active{master="bond0"}': 1,
        'node_md_disks{device="md0",state="active"}': 1,
        'node_md_disks{device="md0",state="failed"}': 1,
        'node_md_disks_required{device="md0"}': 2,
        'node_md_state{device="md0",state="recovering"}': 1,
        'node_md_blocks_synced{device="md0"}': 85,
        'node_md_disks_required{device="md1"}': 3,
        'node_md_blocks_synced{device="md2"}': 0,
        'node_md_state{device="md3",state="inactive"}': 1,
        'node_schedstat_waiting_seconds_total{cpu="0"}': 0.5,
        'node_softnet_dropped_total{cpu="0"}': 251,
        'node_softnet_received_rps_total{cpu="1"}': 25,
        'node_softnet_backlog_len{cpu="0"}': None,
        "node_sockstat_TCP_mem_bytes": 3 * os.sysconf("SC_PAGESIZE"),
        "node_netstat_UdpLite6_InErrors": 4,
        'node_udp_queues{ip="v4",queue="rx"}': 272,
        'node_udp_queues{ip="v6",queue="rx"}': None,
        'node_tcp_connection_states{state="established"}': 2,
        'node_tcp_connection_states{state="rx_queued_bytes"}': 20,
        'node_arp_entries{device="eth0"}': 2,
        "node_nf_conntrack_stat_drop": 10 + 110,
        'node_nfs_requests_total{method="Read",proto="3"}': 306,
        'node_nfs_requests_total{method="LayoutCommit",proto="4"}': 446,
        'node_nfsd_requests_total{method="Write",proto="4"}': 438,
        "node_filefd_maximum": 1631329,
        'node_processes_state{state="D"}': 1,
        "node_processes_threads": 39,
        'node_edac_csrow_correctable_errors_total{controller="0",csrow="unknown"}': 1,
        'rackgauge_edac_dimm_correctable_errors_total{controller="0",dimm="dimm0",dimm_label="CPU0_DIMM_A1"}': 3,
        'node_cpu_core_throttles_total{core="1",package="1"}': 13,
        'node_cpu_package_throttles_total{package="1"}': 21,
        'rackgauge_nvme_namespace_size_bytes{device="nvme0",nsid="7"}': 8000 * 512,
        'node_nvme_namespace_used_bytes{device="nvme0",nsid="7"}': 250 * 4096,
        'node_dmi_info{chassis_version="",product_name="Server 1",system_vendor="Maker"}': 1,
        'node_network_flags{device="eth0"}': 0x1003,
        'node_network_receive_nohandler_total{device="eth0"}': 6,
        'node_hwmon_in_max_volts{chip="nct6779",sensor="in0"}': 1.744,
        'node_hwmon_temp_type{chip="nct6779",sensor="temp1"}': 4,
    }
    assert {key: found.get(key) for key in expected} == expected


def test_a_broken_stripe_lacks_a_disk(host):
    put(host.proc, {"mdstat": "md1 : broken raid0 sda[0] sdb[1]\n      3000 blocks super 1.2 512k chunks"})
    found = values(host, "md")
    assert (found['node_md_disks_required{device="md1"}'], found['node_md_disks{device="md1",state="active"}']) == (
        2,
        1,
    )


def test_a_disks_kind_comes_from_sysfs(host):
    disks = {"sda": 8, "hdfs1": 252, "cciss/c0d0": 104, "vd1": 254}
    partitions = {"sda1": 8, "pmem0s1": 259, "mpatha_part": 253}
    others = {"backing": 7, "brd0": 1}
    lines = [
        f"{major} {minor} {name} {numbers(1, 17)}"
        for minor, (name, major) in enumerate((disks | partitions | others).items())
    ]
    put(host.proc, {"diskstats": "\n".join(lines)})
    put(host.sys / "class/block", {f"{name.replace('/', '!')}/size": 1 for name in disks | others})
    put(host.sys / "class/block", {f"{name}/partition": 1 for name in partitions})
    assert by_label(values(host, "disks"), "node_disk_io_now").keys() == disks.keys()


def test_udev_and_os_release_are_read_below_rootfs(host, tmp_path):
    udev = "S:disk/by-id/x\nE:ID_MODEL=Big\nE:ID_SERIAL=Big_S9\nE:ID_SERIAL_SHORT=S9\nE:ID_ATA_ROTATION_RATE_RPM=7200"
    put(tmp_path / "root", {"run/udev/data/b8:0": udev, "usr/lib/os-release": canned_server.OS_RELEASE})
    disks = values(host, "disks", f"--rootfs {tmp_path}/root/")
    assert (
        'node_disk_info{device="sda",major="8",minor="0",model="Big",path="",revision="",serial="S9",wwn=""}' in disks
    )
    assert disks['node_disk_ata_rotation_rate_rpm{device="sda"}'] == 7200
    found = values(host, "os", f"--rootfs {tmp_path}/root")
    assert found[r'node_os_version{id="rocky",id_like="rhel centos",name="Rocky \"Linux\""}'] == 9.4
    assert found["node_os_support_end_timestamp_seconds"] == calendar.timegm((2032, 5, 31, 0, 0, 0))


def test_softnet_lines_go_to_their_cpus_when_one_is_offline(host):
    put(host.sys, {"devices/system/cpu/online": "0,3"})
    assert by_label(values(host, "softnet"), "node_softnet_processed_total") == {"0": 250, "3": 16}
    put(host.proc, {"net/softnet_stat": f"{canned_server.hex_row(1, 12)} 0000001a 0 0"})
    assert by_label(values(host, "softnet"), "node_softnet_backlog_len") == {"26": 12}


@pytest.mark.parametrize(
    ("speed", "rate"), [(-1, None), (0, None), (65535, None), (4294967295, None), ("N/A", None), (400_000, 50e9)]
)
def test_an_unknown_speed_is_absent(host, speed, rate):
    put(host.sys, {"class/net/eth0/speed": speed})
    assert values(host, "links").get('node_network_speed_bytes{device="eth0"}') == rate


def test_sensors_unknown_values_are_absent_and_an_old_drivers_files_are_found(tmp_path):
    unknown = {"temp1_min": -273_150, "temp1_max": 65_261_850, "fan1_input": 65535, "power1_average": 4_294_967_295_000}
    put(tmp_path / "sys", under("class/hwmon/hwmon0", unknown | {"temp2_input": "N/A", "device/temp1_input": 35_000}))
    put(tmp_path / "sys", under("class/thermal/thermal_zone0", {"type": "x", "temp": -274_000}))
    found = once(f"--only sensors --sysfs {tmp_path}/sys")["sensors"]["values"]
    assert found == {'node_hwmon_temp_celsius{chip="hwmon0_device",sensor="temp1"}': 35}


def test_rdma_levels_are_gauges_and_unknown_counters_are_no_errors(host):
    port = host.sys / "class/infiniband/mlx5_0/ports/1"
    put(port, under("hw_counters", {"active_qps": 9, "watermark_qps": 12, "max_retry_exceeded": 2}))
    put(port, {"counters/link_downed": "N/A (no PMA)", "counters_ext/port_rcv_data_64": 5, "rate": "0 Gb/sec"})
    with Agent(f"{host.flags} --only rdma") as agent:
        series, text = agent.await_state("rdma", "ok"), agent.text()
    assert by_label(series, "rackgauge_rdma_statistic") == {"active_qps": 9, "watermark_qps": 12}
    assert "# TYPE rackgauge_rdma_statistic gauge" in text
    assert by_label(series, "rackgauge_rdma_counter_total") == {"max_retry_exceeded": 2}
    assert series[f"node_infiniband_legacy_data_received_bytes_total{{{PORT}}}"] == 20
    assert series['rackgauge_source_errors_total{source="rdma"}'] == 0
    assert not any("link_downed" in key or "rate_bytes" in key for key in series)


def test_processes_are_not_counted_when_others_are_hidden(host):
    (host.proc / "1/stat").unlink()
    assert values(host, "processes").keys() == {"node_processes_max_processes", "node_processes_max_threads"}
