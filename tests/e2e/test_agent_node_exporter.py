"""Beside node_exporter: Debian's program, and from the corpus its own fixtures and the usual dashboard."""

import json
import lzma
import os
import re
import subprocess
import time
from pathlib import Path

import canned_server
import pytest
from agents import Agent, once, series_of
from canned_host import CannedHost, put
from harness import PATIENCE_S, wait_for
from nodes import CORPUS
from peers import node_exporter, output_of, started

needs_corpus = pytest.mark.skipif(not CORPUS.exists(), reason="RACKGAUGE_CORPUS has no nodes")
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")

COLLECTORS = """arp bonding conntrack cpu cpufreq diskstats dmi drm edac entropy filefd hwmon infiniband interrupts
loadavg mdadm meminfo meminfo_numa netclass netdev netstat nfs nfsd nvme powersupplyclass pressure processes rapl
schedstat sockstat softnet stat thermal_zone time udp_queues vmstat"""
# Release 1.5 of node_exporter does not have these yet, has them with other labels, or does not take them from files.
NEWER = re.compile(
    r"node_(softirqs_functions|infiniband_(lifespan|np_|rp_|out_of|packet_seq|local_ack)|cpu_scaling_governor|"
    r"edac_channel|nvme_|network_info|network_receive_nohandler|softnet_(cpu|received|flow)|tcp_connection|"
    # It also skips these two of the server's operations in RFC 7530, and so misnames the three after them.
    r'nfsd_requests_total{method="(SetClientID\w*|Verify|Write|RelLockOwner)",proto="4")'
)
# What the rules of node_exporter's mixin read.
ALERTS = """bonding_active bonding_slaves cpu_seconds_total disk_io_time_weighted_seconds_total filefd_allocated
filefd_maximum filesystem_avail_bytes filesystem_files filesystem_files_free filesystem_readonly filesystem_size_bytes
load1 md_disks md_disks_required memory_MemAvailable_bytes memory_MemTotal_bytes network_receive_errs_total
network_receive_packets_total network_transmit_errs_total network_transmit_packets_total nf_conntrack_entries
nf_conntrack_entries_limit systemd_service_restart_total systemd_unit_state textfile_scrape_error timex_maxerror_seconds
timex_offset_seconds timex_sync_status vmstat_pgmajfault"""


def families(series):
    return {key.partition("{")[0] for key in series if key.startswith("node_")}


def types(text):
    return dict(line.split()[2:] for line in text.split("\n") if line.startswith("# TYPE"))


def page(flags, **options):
    with Agent(flags, **options) as agent:
        wait_for(lambda: "not answered" not in agent.err and 'state="stale"' not in agent.text(), "every source")
        return agent.text()


@pytest.fixture
def server(tmp_path):
    return canned_server.add_to(CannedHost(tmp_path, ports=2))


@pytest.mark.clients
def test_values_and_types_on_made_up_files(server):
    put(
        server.proc,
        {"cpuinfo": ""} | {f"{pid}/task/{pid}/stat": canned_server.PROC[f"{pid}/stat"] for pid in (1, 20, 21)},
    )
    theirs = node_exporter(
        "--collector.disable-defaults",
        *(f"--collector.{name}" for name in COLLECTORS.split()),
        f"--path.procfs={server.proc}",
        f"--path.sysfs={server.sys}",
        "--no-collector.netdev.netlink",
        "--collector.netdev.device-exclude=^$",
    )
    text = page(f"{server.flags} --without identity")
    ours = {key: value for key, value in series_of(text).items() if key.startswith("node_") and not NEWER.match(key)}
    assert len(ours) > 500
    expected = series_of(theirs)
    assert [key for key in ours if key not in expected] == []
    assert ours == pytest.approx({key: expected[key] for key in ours}, rel=1e-12)
    assert {name: types(text)[name] for name in families(ours)}.items() <= types(theirs).items()


@pytest.mark.clients
def test_this_machine_has_nearly_all_of_its_families_and_the_same_clock_and_disks():
    theirs, ours = series_of(node_exporter()), series_of(page(""))
    # These are left out by design, and only some machines have them.
    wanted = {name for name in families(theirs) if not re.match("node_(xfs|zfs|btrfs|bcache|ipvs|fibrechannel)_", name)}
    assert len(wanted & families(ours)) >= 0.95 * len(wanted), wanted - families(ours)
    steady = re.compile(r"node_(filesystem_(size_bytes|readonly)|timex_(tick|tai|sync|status)|time_zone|os_|dmi_)")
    expected = {key: value for key, value in theirs.items() if steady.match(key) and value != 0}
    assert len(expected) > 2 and {key: ours.get(key) for key in expected} == expected


@pytest.fixture(scope="module")
def fixtures(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fixtures")
    subprocess.run(
        ["tar", "-xf", CORPUS / "node-exporter-fixtures.tar.xz", "-C", folder], check=True, timeout=PATIENCE_S
    )
    return folder


@needs_corpus
def test_values_and_types_on_its_own_fixtures(fixtures):
    text = page(f"--procfs {fixtures}/proc --sysfs {fixtures}/sys --textfile-dir {fixtures}/textfile/two_metric_files")
    theirs = (fixtures / "e2e-output.txt").read_text()
    ours, expected = series_of(text), series_of(theirs)
    # Its page is for 4 KiB pages.
    shared = [key for key in ours if key in expected and not key.endswith("mem_bytes")]
    assert len(shared) > 1300
    assert {key: ours[key] for key in shared} == pytest.approx({key: expected[key] for key in shared}, rel=1e-12)
    assert {name: types(text)[name] for name in families(shared)}.items() <= types(theirs).items()


@needs_corpus
@pytest.mark.parametrize(
    "case", ["different_metric_types", "histogram_extra_dimension", "inconsistent_metrics", "summary_extra_dimension"]
)
def test_its_textfile_fixtures(fixtures, case):
    def own(series):
        """It fills in a family's missing labels as empty ones, and puts `le` and `quantile` last."""
        wanted = {key: value for key, value in series.items() if not key.startswith(("node_textfile_m", "rackgauge_"))}
        # It also makes up a sum and a count of 0 for a summary that has none.
        wanted = {key: value for key, value in wanted.items() if value != 0 or not re.search(r"_(sum|count){", key)}
        return {(key.partition("{")[0], *sorted(re.findall(r'\w+="[^"]+"', key))): wanted[key] for key in wanted}

    text = page(f"--only textfile --textfile-dir {fixtures}/textfile/{case}")
    theirs = (fixtures / f"textfile/{case}.out").read_text()
    assert own(series_of(text)) == own(series_of(theirs)) and types(theirs).items() <= types(text).items()


UNITS = {
    "default.target": "[Unit]\nWants=dbus.service steady.service broken.service loop.service door.socket tick.timer",
    "dbus.socket": "[Socket]\nListenStream=%t/bus",
    "dbus.service": "[Unit]\nRequires=dbus.socket\n[Service]\n"
    "ExecStart=/usr/bin/dbus-daemon --session --address=systemd: --nofork --nopidfile --systemd-activation",
    "steady.service": "[Service]\nType=exec\nExecStart=/bin/sleep 120",
    "broken.service": "[Service]\nType=oneshot\nExecStart=/bin/false",
    "loop.service": "[Service]\nRestart=on-failure\nRestartSec=10ms\n"
    "ExecStart=/bin/sh -c 'echo >> %t/starts; [ $(wc -l < %t/starts) -gt 3 ] && exec sleep 120'",
    "door.socket": "[Socket]\nListenStream=%t/door\nAccept=yes",
    "door@.service": "[Service]\nExecStart=/bin/true",
    "tick.timer": "[Timer]\nOnActiveSec=0\nAccuracySec=1ms\nUnit=broken.service",
}


@pytest.fixture(scope="module")
def systemd(tmp_path_factory):
    """The environment that leads to a real user manager, in namespaces and a cgroup of its own."""
    folder = tmp_path_factory.mktemp("systemd")
    put(folder / "units", {name: f"[Unit]\nDefaultDependencies=no\n{text}" for name, text in UNITS.items()})
    mounts = [Path("/sys/fs/cgroup") / name for name in ("unified", "")]
    mount = next((mount for mount in mounts if os.access(mount / "cgroup.subtree_control", os.W_OK)), None)
    if mount is None:
        pytest.skip("no cgroup can be made")
    group = mount / f"rackgauge-systemd-{os.getpid()}"
    group.mkdir()
    inside = """mount -t cgroup2 none /sys/fs/cgroup; mount -t tmpfs none /run; mkdir -p /run/systemd/system
        /lib/systemd/systemd --user; true"""
    script = (
        f'echo $$ > {group}/cgroup.procs; exec unshare --cgroup --mount --pid --kill-child --mount-proc sh -ec "$0"'
    )
    names = {
        "XDG_RUNTIME_DIR": folder,
        "HOME": folder,
        "SYSTEMD_UNIT_PATH": folder / "units",
        "PATH": os.environ["PATH"],
    }
    try:
        with started("sh", "-ec", script, inside, env=names):
            wait_for(lambda: (folder / "starts").exists() and len((folder / "starts").read_text()) == 4, "the restarts")
            yield {"DBUS_SYSTEM_BUS_ADDRESS": f"unix:path={folder}/bus"}
    finally:
        wait_for(lambda: "populated 0" in (group / "cgroup.events").read_text(), "systemd's end")
        for below, _, _ in os.walk(group, topdown=False):
            os.rmdir(below)


def systemd_series(environment):
    def look():
        series = once("--only systemd", env=environment)["systemd"]["values"]
        return series.get('node_systemd_unit_state{name="broken.service",state="failed",type="oneshot"}') and series

    return wait_for(look, "the failed unit")


@pytest.mark.clients
@needs_root
def test_a_real_systemds_units(systemd, monkeypatch):
    ours = systemd_series(systemd)
    assert ours['node_systemd_service_restart_total{name="loop.service"}'] == 3
    assert ours['node_systemd_timer_last_trigger_seconds{name="tick.timer"}'] == pytest.approx(time.time(), abs=120)
    monkeypatch.setenv(*next(iter(systemd.items())))
    flags = ["--collector.systemd", "--collector.systemd.enable-restarts-metrics"]
    theirs = series_of(node_exporter("--collector.disable-defaults", *flags))
    # Debian's build leaves out targets.
    ours = {key: value for key, value in ours.items() if ".target" not in key}
    assert len(ours) > 40 and ours == {key: theirs.get(key) for key in ours}


@pytest.mark.clients
@needs_root
def test_every_stock_alert_has_its_series_and_promtool_reads_the_page(server, systemd):
    texts = [page("", env=systemd), page(server.flags)]
    found = families(series_of(texts[0]) | series_of(texts[1]) | systemd_series(systemd))
    assert {f"node_{name}" for name in ALERTS.split()} - found == set()
    assert [output_of("promtool", "check", "metrics", input=text)[0] in (0, 3) for text in texts] == [True, True]


def panels_of(parent):
    for panel in parent.get("panels", []):
        yield from [panel] if panel["type"] != "row" else panels_of(panel)


@pytest.mark.clients
@needs_root
@needs_corpus
def test_every_panel_of_the_usual_dashboard_has_its_series(server, fixtures, systemd):
    found = families(systemd_series(systemd))
    for flags in ("", server.flags, f"--procfs {fixtures}/proc --sysfs {fixtures}/sys"):
        found |= families(key for source in once(flags).values() for key in source["values"])
    lacking = {}
    panels = list(panels_of(json.loads(lzma.decompress((CORPUS / "node-exporter-full.json.xz").read_bytes()))))
    for panel in panels:
        names = {name for target in panel["targets"] for name in re.findall(r"\b(?:node|process)_\w+", target["expr"])}
        if "Exporter" not in panel["title"] and names - found:
            lacking[panel["title"]] = names - found
    # node_exporter has neither by default: it ends the first in _total, and the second is always -1.
    never = {"Processes Status": {"node_kernel_hung_tasks"}, "TCP Connections": {"node_netstat_Tcp_MaxConn"}}
    assert len(panels) == 125 and lacking == never
