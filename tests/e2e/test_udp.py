"""UDP over loopback. test_udp_faults.py has the links that lose datagrams."""

import socket

import pytest
from harness import BRIEF, CPUS, Process, Server, bench, has_ipv6, run

UDP = "--transport udp"


def datagram_counts(step):
    return [step[key] for key in ("lost_ops", "reordered_ops", "duplicate_ops")]


@pytest.mark.parametrize("op", ["echo", "send"])
@pytest.mark.parametrize("load", ["--size 4,1400", "--depth 64 --threads 2 --wait sleep", "--depth 8 --bidirectional"])
def test_every_datagram_arrives_whole(op, load):
    for step in bench(f"{UDP} --op {op} {load} --verify --iters 300 --warmup 5ms")["steps"]:
        assert step["ops"] == step["peer_ops"] == 300 * step["threads"]
        assert datagram_counts(step) == [0, 0, 0]
        assert step["loss"]["share"] == 0


@pytest.mark.skipif(not has_ipv6(), reason="this host has no IPv6")
def test_ipv6():
    with Server("--listen ::1") as server:
        result = bench(f"::1 --port {server.port} {UDP} --iters 100 --warmup 0 --require 'loss<5%'")
    assert (result["outcome"], result["link"]["peer_address"]) == ("pass", "::1")


def test_a_reliable_transport_has_no_counts_of_datagrams():
    assert "lost_ops" not in bench(f"--transport tcp {BRIEF}")["steps"][0]


@pytest.mark.parametrize("flags", ["--op write", "--size 3", "--size 64K", "--mss 1000", "--size 2,64"])
def test_what_udp_cannot_do_is_refused(flags):
    assert "hint" in run(f"bench {UDP} {flags}", 2).err


def test_a_stranger_is_not_answered_and_not_counted(server):
    with (
        Process(f"bench {server.address} {UDP} --qps 500 --iters 500 --warmup 0 --wait sleep --json -") as client,
        socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as stranger,
    ):
        client.await_text("achieved")
        stranger.settimeout(0.3)
        for number in range(20):
            stranger.sendto(number.to_bytes(4, "little").ljust(64, b"."), ("127.0.0.1", server.port))
        with pytest.raises(TimeoutError):
            stranger.recv(100)
        [step] = client.finish().json["steps"]
    assert step["peer_ops"] == 500
    assert datagram_counts(step) == [0, 0, 0]


def test_a_full_receive_buffer_is_not_the_links_loss():
    burst = "--op send --size 1400 --depth 64 --qps 6400 --arrival burst:64 --iters 640 --warmup 0 --wait sleep"
    # On one CPU the receiver cannot read while a burst is being sent.
    cpu = f"--cpus {CPUS[0]} --peer-cpus {CPUS[0]}"
    result = bench(f"{UDP} {burst} {cpu} --receive-buffer 4K --loss-timeout 50ms --require 'loss<1%'", 4)
    [step] = result["steps"]
    assert step["receiver_dropped_ops"] + step["late_ops"] == step["lost_ops"] > 0
    assert step["loss"]["lost_packets"] == 0
    codes = {finding["code"] for finding in result["findings"]}
    assert "receiver-drops" in codes and "loss" not in codes
