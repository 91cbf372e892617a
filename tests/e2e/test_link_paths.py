"""`link`, and `bench` after a timeout, on the cable of test_two_hosts: shaped, lossy, or too narrow for its packets."""

import signal

import pytest
from harness import Process, Server, bench, run
from test_link_faults import SERVE, drop_at_far_end, findings, shell
from test_two_hosts import ON_FAR, ON_NEAR, hosts  # noqa: F401

pytestmark = pytest.mark.namespaces


def link(flags, status, host="192.0.2.2"):
    with Server("--listen :: --no-auth", prefix=ON_FAR) as server:
        return run(f"link {host} --port {server.port} {flags} --json -", status, prefix=ON_NEAR).json


def codes(result):
    return {finding["code"] for finding in result["findings"]}


def use_jumbo_frames():
    for host in (ON_NEAR, ON_FAR):
        shell(f"{host} ip link set cable mtu 9000 gso_max_segs 1")


def test_a_slow_direction_fails_and_the_other_has_its_line_rate():
    for host, mbit in ((ON_NEAR, 100), (ON_FAR, 20)):
        shell(f"{host} tc qdisc add dev cable root tbf rate {mbit}mbit burst 64kb limit 8mb")
    result = link("--expect 100Mbit/s", 3)
    assert codes(result) == {"below-line-rate"} and result["path_mtu_bytes"] == 1500
    for direction, mbit in zip(result["directions"], (100, 20), strict=True):
        assert direction["bytes_per_s"] == pytest.approx(mbit * 1e6 / 8 * 1448 / 1514, rel=0.1)
        assert direction["line_rate_share"] == pytest.approx(mbit / 100, rel=0.1)


def test_loss_fails_a_link_that_has_no_rate():
    shell(f"{ON_NEAR} ip link set cable gso_max_segs 1")
    drop_at_far_end("meta length 1000-1500 numgen inc mod 200 == 199")
    result = link("", 3)
    assert codes(result) == {"loss"}
    from_client, from_server = result["directions"]
    assert from_client["loss"]["share"] == pytest.approx(0.005, rel=0.7) and from_server["loss"]["share"] < 0.001
    assert from_client["line_rate_share"] is None and from_client["reasons"]["line_rate_share"]


@pytest.mark.parametrize("host", ["192.0.2.2", "2001:db8::2"])
def test_link_names_a_black_hole(host):
    use_jumbo_frames()
    rules = "add table inet faults; add chain inet faults in { type filter hook input priority 0; }; "
    for end, mtu in ((ON_FAR, 4321), (ON_NEAR, 1500)):
        shell(f"{end} nft '{rules} add rule inet faults in meta length > {mtu} drop'")
    result = link("", 3, host)
    assert codes(result) == {"mtu"} and result["path_mtu_bytes"] == 1500
    assert [(each["passed_bytes"], each["dropped_bytes"]) for each in result["path"]["probes"]] == [
        (4321, 9000),
        (1500, 9000),
    ]


def test_bench_names_a_black_hole_in_one_direction():
    use_jumbo_frames()
    drop_at_far_end("meta length > 1500")
    with Server(SERVE, prefix=ON_FAR) as server:
        line = f"192.0.2.2:{server.port} --op send --size 64K --iters 20 --warmup 0 --wait sleep --timeout 1"
        # The server's report of its counters is long, and comes over the control connection.
        assert bench(f"{line} --reverse", prefix=ON_NEAR)["status"] == "ok"
        result = bench(line, 1, prefix=ON_NEAR)
    assert findings(result, "mtu") and "MTU" in result["error"]["hint"]
    assert [(each["passed_bytes"], each["dropped_bytes"]) for each in result["packet_sizes"]] == [
        (1500, 9000),
        (9000, None),
    ]


def test_a_frozen_server_is_no_black_hole():
    use_jumbo_frames()
    with (
        Server(SERVE, prefix=ON_FAR) as server,
        Process(
            f"bench 192.0.2.2:{server.port} --size 64K --duration 50 --timeout 0.5 --json -", prefix=ON_NEAR
        ) as client,
    ):
        client.await_text("achieved")
        server.signal(signal.SIGSTOP)
        result = client.finish(1).json
    assert result["error"]["code"] == "timeout" and not findings(result, "mtu")
