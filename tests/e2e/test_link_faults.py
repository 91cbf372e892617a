"""Loss, busy CPUs and quotas, planted on the cable and the hosts of test_two_hosts."""

import contextlib
import json
import os
import shlex
import subprocess
import time
from pathlib import Path

import pytest
from harness import CPUS, PATIENCE_S, Process, Server, bench
from test_two_hosts import ON_FAR, ON_NEAR, hosts  # noqa: F401

pytestmark = pytest.mark.namespaces

STEADY = "--qps 500 --depth 16 --warmup 0 --duration 1.5 --wait sleep"
SERVE = "--listen 0.0.0.0 --no-auth"


def shell(line):
    return subprocess.run(shlex.split(line), check=True, timeout=PATIENCE_S, capture_output=True, text=True).stdout


def drop_at_far_end(condition):
    rules = "add table ip faults; add chain ip faults in { type filter hook input priority 0; }; "
    shell(f"{ON_FAR} nft '{rules} add rule ip faults in {condition} drop'")


def findings(result, code):
    return [finding for finding in result["findings"] if finding["code"] == code]


def test_lost_packets_are_a_finding_and_miss_a_limit():
    drop_at_far_end("meta length 1000-1500 numgen inc mod 20 == 0")
    with Server(SERVE, prefix=ON_FAR) as server:
        result = bench(f"192.0.2.2:{server.port} --size 1K {STEADY} --require 'loss<1%'", 3, prefix=ON_NEAR)
    [step] = result["steps"]
    assert step["loss"]["share"] == pytest.approx(0.05, rel=0.7)
    assert "lossy" in step["flags"]
    assert findings(result, "loss")[0]["severity"] == "warning"


def test_what_another_connection_loses_is_not_ours():
    with Server(SERVE, prefix=ON_FAR) as ours, Server(SERVE, prefix=ON_FAR) as other:
        drop_at_far_end(f"tcp dport {other.port} meta length 1000-1500 numgen inc mod 10 == 0")
        with Process(f"bench 192.0.2.2:{other.port} --size 1K {STEADY} --json -", prefix=ON_NEAR) as neighbour:
            result = bench(f"192.0.2.2:{ours.port} {STEADY} --require 'loss<1%'", prefix=ON_NEAR)
            assert findings(neighbour.finish().json, "loss")
    assert result["outcome"] == "pass" and not findings(result, "loss")


@pytest.mark.parametrize("host", ["192.0.2.2", "2001:db8::2"])
def test_our_own_queue_disciplines_drops_are_those_that_tc_counts(host):
    shell(f"{ON_NEAR} tc qdisc add dev cable root tbf rate 200mbit burst 16kb limit 20kb")
    with Server("--listen :: --no-auth", prefix=ON_FAR) as server:
        line = "--op send --size 16K --qps 700 --arrival burst:16 --depth 64 --warmup 0 --duration 1 --wait sleep"
        result = bench(f"{host} --port {server.port} {line}", prefix=ON_NEAR)
    dropped = json.loads(shell(f"{ON_NEAR} tc -s -j qdisc show dev cable"))[0]["drops"]
    counters = result["steps"][0]["counters"]["client"]
    assert dropped > 10 and counters["qdisc_drops"] == pytest.approx(dropped, rel=0.5)
    assert counters["network_drops"] >= counters["qdisc_drops"]
    assert findings(result, "loss")


@pytest.mark.skipif(len(CPUS) < 2, reason="needs two CPUs")
def test_a_worker_beside_busy_loops_is_a_busy_host_and_gives_no_knee():
    with contextlib.ExitStack() as loops:
        for _ in range(3):
            loop = loops.enter_context(
                subprocess.Popen(["taskset", "-c", str(CPUS[0]), "sh", "-c", "while :; do :; done"])
            )
            loops.callback(loop.kill)
        result = bench(f"--cpus {CPUS[1]} --peer-cpus {CPUS[0]} --sweep 1k,1G --sweep-duration 400ms --warmup 0")
    assert all("busy-host" in step["flags"] for step in result["steps"])
    assert any("server" in finding["message"] for finding in findings(result, "busy-host"))
    assert result["knee"] is None


def test_a_server_that_uses_up_its_quota_is_throttled(server):
    version_1 = Path("/sys/fs/cgroup/cpu/cpu.cfs_quota_us")
    root = version_1.parent if version_1.exists() else Path("/sys/fs/cgroup")
    group = root / f"rackgauge-{os.getpid()}"
    with contextlib.ExitStack() as undo:
        try:
            group.mkdir()
            undo.callback(group.rmdir)
            (group / (version_1.name if version_1.exists() else "cpu.max")).write_text("20000")
            (group / "cgroup.procs").write_text(str(server.pid))
        except OSError as error:
            pytest.skip(f"cannot set a CPU quota here: {error}")
        undo.callback((root / "cgroup.procs").write_text, str(server.pid))
        result = bench(f"{server.address} --qps 2k --duration 1")
    [finding] = findings(result, "throttled")
    assert "server" in finding["message"] and "quota" in finding["remedy"]
    [step] = result["steps"]
    assert step["counters"]["server"]["throttled_ns"] > 0.3e9
    quota = step["tail"]["culprits"][0]
    assert (quota["end"], quota["kind"], quota["name"]) == ("server", "quota", f"/{group.name}")
    assert group.name in finding["message"]
    assert "throttled" in step["flags"] and "oversubscribed" not in step["flags"]


def test_a_stall_of_the_link_stays_in_the_quiet_figures():
    with (
        Server(SERVE, prefix=ON_FAR) as server,
        Process(f"bench 192.0.2.2:{server.port} {STEADY} --json -", prefix=ON_NEAR) as client,
    ):
        client.await_text("achieved")
        time.sleep(0.2)
        drop_at_far_end("meta l4proto tcp")
        time.sleep(0.4)
        shell(f"{ON_FAR} nft flush ruleset")
        [step] = client.finish().json["steps"]
    assert step["quiet"]["response_ns"]["p99"] > 0.3e9
