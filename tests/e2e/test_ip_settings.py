"""The settings of tcp's and udp's sockets, as nftables and ss see them, and the kernel's timestamps."""

import re

import pytest
from clusters import switched_link
from harness import Process, Server, bench
from test_link_faults import shell
from test_two_hosts import NEAR, ON_FAR, ON_NEAR, hosts, ip  # noqa: F401
from test_udp_faults import add_rule, counted, far  # noqa: F401

pytestmark = pytest.mark.namespaces

FEW = "--size 1000 --iters 50 --warmup 0 --wait sleep"


@pytest.mark.parametrize("transport", ["tcp", "udp"])
@pytest.mark.parametrize(("host", "family"), [("192.0.2.2", "ip"), ("2001:db8::2", "ip6")])
def test_both_directions_carry_the_dscp(far, transport, host, family):  # noqa: F811
    for on in (ON_NEAR, ON_FAR):
        add_rule(on, "input", f"meta l4proto {transport} {family} dscp 26 meta length gt 1000 counter")
    link = bench(f"{host} --port {far.port} --transport {transport} --dscp 26 {FEW}", prefix=ON_NEAR)["link"]
    assert min(counted(ON_NEAR), counted(ON_FAR)) >= 50
    assert link["dscp"] == link["peer_dscp"] == 26


@pytest.mark.parametrize("transport", ["tcp", "udp"])
def test_the_data_comes_from_the_source_address(far, transport):  # noqa: F811
    ip(f"-n {NEAR} address add 192.0.2.9/24 dev cable")
    ip(f"-n {NEAR} link set cable mtu 1400")
    add_rule(ON_FAR, "input", "ip saddr 192.0.2.9 meta length gt 1000 counter")
    line = f"192.0.2.2:{far.port} --transport {transport} {FEW} --source-address"
    link = bench(f"{line} 192.0.2.9", prefix=ON_NEAR)["link"]
    assert counted(ON_FAR) >= 50
    assert (link["address"], link["interface"], link["mtu_bytes"], link["peer_mtu_bytes"]) == (
        "192.0.2.9",
        "cable",
        1400,
        1500,
    )
    assert link["speed_bits_per_s"] == 1e6 * int(shell(f"{ON_NEAR} cat /sys/class/net/cable/speed"))
    assert "192.0.2.77" in bench(f"{line} 192.0.2.77", 1, prefix=ON_NEAR)["error"]["message"]


def test_ss_sees_the_settings_at_both_ends(far):  # noqa: F811
    settings = "--mss 900 --congestion-control reno --send-buffer 48K --receive-buffer 80K"
    with Process(f"bench 192.0.2.2:{far.port} {settings} --qps 100 --duration 1 --json -", ON_NEAR) as client:
        client.await_text("achieved")
        seen = [shell(f"{on} ss -HOtmi state established") for on in (ON_NEAR, ON_FAR)]
        link = client.finish().json["link"]
    # The kernel doubles the buffers, and TCP's timestamps take 12 bytes of each segment.
    for sockets in seen:
        assert re.search(rf"rb{2 * 80 * 1024},.*tb{2 * 48 * 1024},.* reno .* mss:888 ", sockets), sockets
    for end in ("", "peer_"):
        keys = ("mss_bytes", "congestion_control", "send_buffer_bytes", "receive_buffer_bytes")
        assert [link[end + key] for key in keys] == [888, "reno", 48 * 1024, 80 * 1024]


@pytest.mark.parametrize(
    ("flags", "remedy"), [("--congestion-control none", "reno"), ("--receive-buffer 512M", "rmem_max")]
)
def test_a_setting_that_the_kernel_does_not_grant_fails_the_run(flags, remedy):
    with Server(prefix=ON_NEAR) as server:
        assert remedy in bench(f"{server.address} {flags} {FEW}", 1, prefix=ON_NEAR)["error"]["hint"]


@pytest.mark.parametrize(("host", "port", "part"), [("client", "eth0", "sender_stack"), ("switch", "server", "wire")])
def test_timestamps_place_a_queue_that_another_flow_fills(host, port, part):
    with switched_link() as link:
        shell(f"{link.inside(host)} tc qdisc add dev {port} root tbf rate 20mbit burst 2kb limit 1mb")
        on_client = {
            "prefix": link.inside("client"),
        }
        # Every 40 ms, 10 ms of datagrams.
        bursts = "--transport udp --op send --size 1400 --depth 32 --arrival burst:18 --qps 450"
        with Process(f"bench 192.0.2.2 {bursts} --duration 50 --wait sleep", **on_client) as other:
            other.await_text("achieved")
            [step] = bench("192.0.2.2 --rate 1000 --duration 3 --wait sleep", **on_client)["steps"]
    parts = step["tail"]["link_parts"]
    assert parts[part] > step["tail"]["shares"]["link"] / 2
    assert parts["sender_stack"] + parts["wire"] + parts["receiver_wait"] == pytest.approx(
        step["tail"]["shares"]["link"]
    )
