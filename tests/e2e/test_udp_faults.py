"""Datagrams that nftables drops, repeats or delays, between the hosts of test_two_hosts. Its counters are the truth."""

import re
import signal
import time

import pytest
from harness import Process, Server, bench, run
from test_link_faults import drop_at_far_end, findings, shell
from test_two_hosts import FAR, NEAR, ON_FAR, ON_NEAR, hosts, ip  # noqa: F401
from test_udp import datagram_counts

pytestmark = pytest.mark.namespaces

UDP = "--transport udp --warmup 0 --wait sleep"


@pytest.fixture
def far():
    with Server("--listen :: --no-auth", prefix=ON_FAR) as server:
        yield server


def add_rule(on, hook, rule):
    chain = f"add table inet faults; add chain inet faults c {{ type filter hook {hook} priority 0; }}"
    shell(f"{on} nft '{chain}; add rule inet faults c {rule}'")


def counted(on):
    return int(re.search(r"counter packets (\d+)", shell(f"{on} nft list ruleset")).group(1))


@pytest.mark.parametrize(
    ("host", "on", "hook", "load"),
    [
        ("192.0.2.2", ON_FAR, "input", "--op echo"),
        ("192.0.2.2", ON_NEAR, "input", "--op echo --depth 16 --qps 5k --verify"),
        ("2001:db8::2", ON_FAR, "input", "--op send --depth 128 --size 1400"),
        ("192.0.2.2", ON_NEAR, "output", "--op send --depth 128 --bw-only"),
        ("2001:db8::2", ON_FAR, "output", "--op echo --depth 32 --no-explain"),
        ("192.0.2.2", ON_NEAR, "input", "--op send --depth 8 --reverse"),
    ],
)
def test_every_nth_datagram_is_counted_exactly(far, host, on, hook, load):
    add_rule(on, hook, "meta l4proto udp numgen inc mod 50 == 7 counter drop")
    result = bench(f"{host} --port {far.port} {UDP} {load} --iters 2000", prefix=ON_NEAR)
    [step] = result["steps"]
    assert counted(on) == 40
    assert datagram_counts(step) == [40, 0, 0]
    assert (step["ops"], step["receiver_dropped_ops"], step["loss"]["share"]) == (1960, 0, 0.02)
    assert "lossy" in step["flags"] and findings(result, "loss")


def test_a_long_run_at_full_speed_is_as_exact(far):
    drop_at_far_end("meta l4proto udp numgen inc mod 1000 == 0 counter")
    [step] = bench(f"192.0.2.2:{far.port} {UDP} --op send --depth 128 --iters 60k", prefix=ON_NEAR)["steps"]
    assert step["lost_ops"] == counted(ON_FAR) == 60


def test_lost_operations_decide_the_percentiles_that_they_reach(far):
    drop_at_far_end("meta l4proto udp numgen inc mod 50 == 0")
    limits = "--require 'p99<1h' --require 'p95<1h'"
    result = bench(f"192.0.2.2:{far.port} {UDP} --iters 1000 {limits}", 3, prefix=ON_NEAR)
    [step] = result["steps"]
    assert [miss["require"] for miss in result["missed"]] == ["p99<1h"]
    assert step["response_ns"]["p99"] == step["lost_as_ns"] > step["service_ns"]["max"]


@pytest.mark.parametrize("op", ["echo", "send"])
def test_repeated_datagrams_are_counted_apart(far, op):
    rule = "meta l4proto udp numgen inc mod 50 == 7 counter dup to 192.0.2.2 device cable"
    chain = "add table ip faults; add chain ip faults c { type filter hook postrouting priority 0; }"
    shell(f"{ON_NEAR} nft '{chain}; add rule ip faults c {rule}'")
    [step] = bench(f"192.0.2.2:{far.port} {UDP} --op {op} --iters 1000", prefix=ON_NEAR)["steps"]
    assert datagram_counts(step) == [0, 0, counted(ON_NEAR)]
    assert step["peer_ops"] == 1000 + counted(ON_NEAR) > 1000


def test_datagrams_that_take_a_slower_queue_are_reordered_and_not_lost(far):
    shell(f"{ON_NEAR} tc qdisc add dev cable root handle 1: htb default 1")
    shell(f"{ON_NEAR} tc class add dev cable parent 1: classid 1:1 htb rate 1gbit quantum 1514")
    shell(f"{ON_NEAR} tc class add dev cable parent 1: classid 1:2 htb rate 400kbit burst 1 cburst 1 quantum 1514")
    add_rule(ON_NEAR, "output", "meta l4proto udp numgen inc mod 100 lt 2 meta priority set 1:2")
    line = f"192.0.2.2:{far.port} {UDP} --size 1000 --qps 1000 --depth 8 --iters 1000 --loss-timeout 2s"
    [step] = bench(line, prefix=ON_NEAR)["steps"]
    # The second of each pair waits 20 ms for the first.
    assert (step["lost_ops"], step["duplicate_ops"]) == (0, 0)
    assert 8 <= step["reordered_ops"] <= 20


def freeze(server, client, after_s, for_s):
    client.await_text("achieved")
    time.sleep(after_s)
    server.signal(signal.SIGSTOP)
    time.sleep(for_s)
    server.signal(signal.SIGCONT)


def test_a_frozen_server_loses_nothing(far):
    with Process(f"bench 192.0.2.2:{far.port} {UDP} --qps 1k --depth 16 --iters 1000 --json -", ON_NEAR) as client:
        freeze(far, client, after_s=0.2, for_s=1.2)
        assert datagram_counts(client.finish().json["steps"][0]) == [0, 0, 0]


def test_a_server_that_is_frozen_at_the_end_is_no_loss_of_the_link(far):
    line = f"192.0.2.2:{far.port} {UDP} --op send --rate 1k --duration 1 --loss-timeout 50ms --require 'loss<1%'"
    with Process(f"bench {line} --json -", ON_NEAR) as client:
        freeze(far, client, after_s=0.3, for_s=1.7)
        result = client.finish(4).json
    [step] = result["steps"]
    assert step["late_ops"] + step["receiver_dropped_ops"] == step["lost_ops"]
    assert not findings(result, "loss")


def test_compare_sees_a_rise_in_loss(far, tmp_path):
    for name, rule in (("old", "mod 50 == 0"), ("new", "mod 30 == 0")):
        drop_at_far_end(f"meta l4proto udp numgen inc {rule}")
        line = f"bench 192.0.2.2:{far.port} {UDP} --depth 16 --iters 4000 --json {tmp_path / name}.json"
        run(line, prefix=ON_NEAR)
    run(f"compare {tmp_path}/old.json {tmp_path}/new.json --figures lost_ppm", 3)
    run(f"compare {tmp_path}/old.json {tmp_path}/old.json --figures lost_ppm")


def test_a_firewall_that_drops_all_datagrams_fails_the_run(far):
    drop_at_far_end("meta l4proto udp")
    result = bench(f"192.0.2.2:{far.port} {UDP} --duration 0.3 --timeout 1", 1, prefix=ON_NEAR)
    assert result["error"]["code"] == "timeout"


@pytest.mark.parametrize(("host", "largest"), [("192.0.2.2", 1472), ("2001:db8::2", 1452)])
def test_nothing_is_fragmented(far, host, largest):
    line = f"{host} --port {far.port} {UDP} --iters 10 --size"
    assert bench(f"{line} {largest}", prefix=ON_NEAR)["link"]["largest_datagram_bytes"] == largest
    assert bench(f"{line} {largest + 1}", 1, prefix=ON_NEAR)["error"]["phase"] == "setup"


def test_a_black_hole_for_large_datagrams_is_named(far):
    for name in (NEAR, FAR):
        ip(f"-n {name} link set cable mtu 9000")
    drop_at_far_end("meta length gt 1500")
    result = bench(f"192.0.2.2:{far.port} {UDP} --size 4K --duration 0.3 --timeout 1", 1, prefix=ON_NEAR)
    assert findings(result, "mtu")
