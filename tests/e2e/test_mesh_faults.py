"""Network namespaces on a bridge, with faults planted by nftables and tc."""

import itertools

import pytest
from clusters import (
    NO_OUTLIERS,
    ONLY_TENFOLD,
    Cluster,
    Job,
    await_cells,
    findings,
    from_rank,
    journal_lines,
    mesh,
    named,
)
from harness import wait_for
from pages import report

pytestmark = pytest.mark.mpi

# Paced, so that a sound pair has the same bandwidth however busy the machine is: 16 KiB x 1,000 a second.
PACED = "--device data --op send --size 16K --qps 1k --depth 8 --warmup 0 --duration 100ms --parallel 2"
PACED += f" {ONLY_TENFOLD}"
BYTES_PER_S = 16_384_000
A_TENTH_OF_THE_RATE = "13mbit"
A_TENTH_OF_THE_LOAD = "meta length > 1400 numgen random mod 10 == 0"
LIGHT = f"--qps 1k --warmup 0 --duration 30ms {NO_OUTLIERS}"
ALL_PAIRS = sorted(itertools.permutations(range(8), 2))


@pytest.fixture
def cluster(tmp_path):
    with Cluster(8, tmp_path) as running:
        yield running


@pytest.fixture
def four(tmp_path):
    with Cluster(4, tmp_path) as running:
        yield running


def paths(result, status="ok"):
    return sorted((pair["from"], pair["to"]) for pair in result["pairs"] if pair["status"] == status)


def test_a_clean_mesh_has_no_suspect_and_an_odd_mtu_is_listed(cluster):
    cluster.ip("node6", "link set dev data mtu 1400")
    result = mesh(PACED, cluster.launcher())
    assert (result["status"], result["suspects"], paths(result)) == ("ok", [], ALL_PAIRS)
    assert (result["outcome"], result["findings"]) == ("pass", [])
    assert [rank["host"] for rank in result["ranks"]] == cluster.hosts
    assert result["fleet"][0]["bytes_per_s"] == pytest.approx(BYTES_PER_S, rel=0.2)
    assert result["differences"] == [
        {"fact": "mtu", "device": "data", "value": "1400", "usual": "1500", "ranks": [6], "hosts": ["node6"]}
    ]


def test_a_node_that_loses_packets_is_named_once(cluster):
    cluster.drop(5, A_TENTH_OF_THE_LOAD)
    result = mesh(PACED, cluster.launcher(), 3)
    assert named(result) == [("node", [5])]
    assert (result["suspects"][0]["hosts"], result["suspects"][0]["devices"]) == (["node5"], ["data"])
    assert result["verdict"].startswith("replace node5 [data]: ")
    assert ("loss", ["node5", "data"]) in findings(result)


@pytest.mark.parametrize("lossy", [[], [2]], ids=["clean", "lossy"])
def test_lost_datagrams_name_their_node(four, lossy):
    for rank in lossy:
        four.drop(rank, f"meta l4proto udp {A_TENTH_OF_THE_LOAD}")
    line = "--transport udp --device data --op send --size 1440 --qps 3k --depth 8 --warmup 0 --duration 100ms"
    result = mesh(f"{line} {ONLY_TENFOLD}", four.launcher(), 3 if lossy else 0)
    assert ("loss" in dict(findings(result))) == bool(lossy)
    assert named(result) == [("node", [rank]) for rank in lossy]
    assert {pair["to"] for pair in result["pairs"] if pair["p99_ns"] == 3600e9} >= set(lossy)
    assert all(pair["p50_ns"] < 1e9 for pair in result["pairs"])


def test_a_slow_node_and_a_slow_link_are_told_apart_and_drawn(cluster, tmp_path):
    cluster.limit(5, A_TENTH_OF_THE_RATE)
    cluster.limit(6, A_TENTH_OF_THE_RATE, sender=2)
    result = mesh(PACED, cluster.launcher(), 3)
    assert named(result) == [("node", [5]), ("link", [2, 6])]
    assert result["verdict"] == "replace node5 [data]; check the link node2 [data] - node6 [data]"
    assert [suspect["side"] for suspect in result["suspects"]] == ["network", "network"]
    assert "when it receives" in result["suspects"][0]["reason"]
    assert "node2 -> node6" in result["suspects"][1]["reason"]

    page = report(tmp_path, result)
    bandwidths = page.figures["Bandwidth"]
    assert (page.axis("Bandwidth")["hosts"], bandwidths["suspects"]) == (cluster.hosts, [5])
    drawn = {(sender, receiver): value for sender, receiver, value, *_ in bandwidths["cells"]}
    assert sorted(drawn) == ALL_PAIRS
    assert max(drawn[path] for path in drawn if path[1] == 5 or path == (2, 6)) < BYTES_PER_S / 5


def test_a_dip_that_does_not_last_is_unstable(cluster, tmp_path):
    cluster.limit(6, A_TENTH_OF_THE_RATE, sender=1)
    journal = tmp_path / "journal"
    with Job(f"{PACED} --journal {journal} --json -", cluster.launcher()) as job:
        wait_for(
            lambda: any((line.get("from"), line.get("to")) == (1, 6) for line in journal_lines(journal)), "the dip"
        )
        cluster.lift_limit(6)
        result = job.finish().json
    assert result["suspects"] == []
    assert any(ranks in ([1, 6], [1], [6]) for _, ranks in named(result, "unstable"))


def test_a_blocked_pair_does_not_stop_the_rest(cluster):
    cluster.drop(1, from_rank(4))
    result = mesh(f"{PACED} --timeout 1 --retests 2", cluster.launcher(), 3)
    assert (named(result), result["suspects"][0]["side"]) == ([("link", [1, 4])], "network")
    assert paths(result, "timeout") == [(1, 4), (4, 1)]
    assert len(paths(result)) == len(ALL_PAIRS) - 2


def test_rails_are_found_and_tested_in_turn_and_a_port_that_is_down_is_named(cluster):
    cluster.ip("node2", "link set dev data down")
    result = mesh(LIGHT, cluster.launcher(4), 3)
    assert [rail["device"] for rail in result["rails"]] == ["mgmt", "data"]
    assert len(result["pairs"]) == 2 * 4 * 3
    for pair in result["pairs"]:
        assert (pair["status"] == "ok") == (pair["device"] == "mgmt" or 2 not in (pair["from"], pair["to"]))
    assert (named(result), result["suspects"][0]["devices"]) == ([("node", [2])], ["data"])
    assert "node2 has no interface data that is up" in result["verdict"]


def test_a_rail_that_is_down_on_most_hosts_fails_and_a_spare_port_is_only_named(four, tmp_path):
    four.add_spare_ports()
    four.set_switch_port(1, "down")
    four.ip("node2", "link set dev data down")
    four.ip("node3", "address flush dev data")
    result = mesh(LIGHT, four.launcher(), 3)
    assert (result["outcome"], findings(result)) == ("fail", [("rail-down", ["node1", "node2", "node3", "data"])])
    assert [port["state"] for port in result["rails"][1]["ports"]] == ["up", "no-link", "disabled", "no-address"]
    assert [(rail["device"], rail["reason"]) for rail in result["skipped_rails"]] == [("spare", "unconfigured")]
    assert "rail-down" in report(tmp_path, result).text


def test_a_rail_that_only_one_host_has_set_up_is_inconclusive(four):
    four.add_spare_ports()
    four.ip("node0", "address add 203.0.113.1/24 dev spare")
    result = mesh(f"{LIGHT} --rounds 1", four.launcher(), 4)
    assert (result["outcome"], findings(result)) == ("inconclusive", [("untested", [*four.hosts, "spare"])])


def test_two_rails_in_one_subnet_are_judged_only_if_each_port_answers_arp_for_itself_alone(four):
    four.add_spare_ports()
    for rank, host in enumerate(four.hosts):
        four.ip("switch", f"link set dev spare{rank} master data up")
        four.ip(host, f"address add 192.0.2.{101 + rank}/24 dev spare")
    flags = f"{LIGHT} --device data --rounds 1 --timeout 500ms"
    result = mesh(flags, four.launcher(), 4)
    assert (findings(result), result["suspects"]) == ([("arp-flux", [*four.hosts, "data"])], [])
    for host in four.hosts:
        four.answer_arp_strictly(host)
    assert mesh(flags, four.launcher())["outcome"] == "pass"


def test_a_limit_on_loss_does_not_excuse_a_rack_that_is_slow_throughout(four):
    for rank in range(4):
        four.limit_both_ways(rank, "100mbit")
    result = mesh("--device data --rounds 1 --retests 1 --duration 50ms --require 'loss<5%'", four.launcher(), 3)
    assert "below-line-rate" in dict(findings(result))


def test_one_sound_pair_shows_that_most_nodes_are_slow(cluster):
    for rank in range(2, 6):
        cluster.limit_both_ways(rank, A_TENTH_OF_THE_RATE)
    result = mesh(f"{PACED} --retests 1", cluster.launcher(6), 3)
    assert named(result) == [("node", [rank]) for rank in range(2, 6)]
    assert result["fleet"][0]["bytes_per_s"] > BYTES_PER_S / 2


def test_the_ports_rate_shows_that_all_nodes_are_slow(four):
    for rank in range(3):
        four.limit(rank, A_TENTH_OF_THE_RATE)
    result = mesh(f"{PACED} --retests 1", four.launcher(3), 3)
    assert ("below-line-rate", [*four.hosts[:3], "data"]) in findings(result)


def test_a_slow_target_of_many_to_one_is_named(four):
    four.limit(0, A_TENTH_OF_THE_RATE)
    result = mesh(f"{PACED.replace('--parallel 2', '')} --pattern many-to-one --retests 1", four.launcher(), 3)
    assert named(result) == [("node", [0])]


def test_a_node_that_was_cut_off_for_the_scan_is_flapping_and_so_is_a_link_that_bounced(four, tmp_path):
    four.drop(3)
    journal = tmp_path / "journal"
    with Job(f"{LIGHT} --device data --timeout 400ms --journal {journal} --json -", four.launcher()) as job:
        await_cells(journal, 1)
        four.set_switch_port(0, "down")
        four.set_switch_port(0, "up")
        await_cells(journal, 12)
        four.mend(3)
        result = job.finish(3).json
    assert {("flapping", "node0"), ("flapping", "node3")} <= {(code, names[0]) for code, names in findings(result)}
    assert ("node", [3]) in named(result)
