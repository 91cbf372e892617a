"""Two network namespaces joined by a cable stand for two hosts."""

import os
import subprocess

import pytest
from harness import BRIEF, PATIENCE_S, Process, Server, bench

pytestmark = pytest.mark.namespaces

NEAR, FAR = (f"rackgauge-{os.getpid()}-{end}" for end in ("near", "far"))
ON_NEAR, ON_FAR = (f"ip netns exec {name}" for name in (NEAR, FAR))


def ip(line):
    subprocess.run(["ip", *line.split()], check=True, timeout=PATIENCE_S)


@pytest.fixture(autouse=True)
def hosts():
    ip(f"netns add {NEAR}")
    ip(f"netns add {FAR}")
    try:
        ip(f"-n {NEAR} link add cable type veth peer name cable netns {FAR}")
        for number, name in enumerate((NEAR, FAR), 1):
            ip(f"-n {name} address add 192.0.2.{number}/24 dev cable")
            ip(f"-n {name} address add 2001:db8::{number}/64 dev cable nodad")
            ip(f"-n {name} link set cable up")
            ip(f"-n {name} link set lo up")
        yield
    finally:
        ip(f"netns delete {NEAR}")
        ip(f"netns delete {FAR}")


@pytest.mark.parametrize("host", ["192.0.2.2", "2001:db8::2"])
def test_a_server_with_a_token_takes_both_families(token, host):
    with Server(f"--listen :: --token-file {token}", prefix=ON_FAR) as server:
        line = f"{host} --port {server.port} --token-file {token} --device cable --verify --iters 100"
        assert bench(line, prefix=ON_NEAR)["steps"][0]["peer_ops"] == 100


def test_a_server_is_out_of_reach_by_default():
    with Server(prefix=ON_FAR) as server:
        assert bench(f"192.0.2.2:{server.port} --timeout 0.3", 1, prefix=ON_NEAR)["error"]["phase"] == "connect"


def test_shared_memory_across_hosts_is_explained():
    with Server("--listen 0.0.0.0 --no-auth", prefix=ON_FAR) as server:
        result = bench(f"192.0.2.2:{server.port} --transport shm {BRIEF}", 1, prefix=ON_NEAR)
        assert "--transport tcp" in result["error"]["hint"]


def test_a_pulled_cable_ends_the_run_at_both_ends():
    with (
        Server("--listen 0.0.0.0 --no-auth --timeout 0.5", prefix=ON_FAR) as server,
        Process(f"bench 192.0.2.2:{server.port} --duration 50 --timeout 0.5", prefix=ON_NEAR) as client,
    ):
        client.await_text("achieved")
        ip(f"-n {FAR} link set cable down")
        assert "no answer for 500 ms" in client.finish(1).err
        server.await_text("no answer for 500 ms")


@pytest.mark.parametrize("host", ["192.0.2.2", "2001:db8::2"])
def test_a_drop_in_server_listens_on_all_addresses(host):
    with Process("ib_write_bw -d tcp -n 10", prefix=ON_FAR) as server:
        with Process(f"ib_write_bw -d tcp -n 10 {host}", prefix=ON_NEAR) as client:
            client.finish()
        assert " 65536 " in server.finish().out
