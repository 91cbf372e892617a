"""Faults of switches, in network namespaces on two bridges that an uplink joins."""

import contextlib
import os
import signal

import pytest
from clusters import ONLY_TENFOLD, Cluster, Job, await_cells, findings, journal_lines, mesh, named
from harness import run, strict_json
from nodes import Node

pytestmark = pytest.mark.mpi

# Paced, so that a sound pair has the same bandwidth however busy the machine is: 131 Mbit/s.
PACED = f"--device data --op send --size 16K --qps 1k --depth 8 --warmup 0 --duration 60ms --retests 2 {ONLY_TENFOLD}"
UNPACED = "--device data --warmup 30ms --duration 120ms --probe none --latency-ratio 0 --tail-ratio 0 --retests 1"
A_TENTH_OF_THE_RATE = "13mbit"
NEAR, FAR = [0, 3, 4], [1, 2, 5]


@pytest.fixture
def rack(tmp_path):
    with Cluster(6, tmp_path) as running:
        yield running


def cut_of(result):
    [cut] = [suspect for suspect in result["suspects"] if suspect["kind"] == "cut"]
    return cut


def test_a_slow_uplink_is_a_cut_in_any_order_of_ranks_and_no_node_is_drained(rack, tmp_path):
    rack.move_behind_uplink(NEAR, A_TENTH_OF_THE_RATE)
    (tmp_path / "drain").write_text("node[1-2]\n")
    result = mesh(f"{PACED} --drain {tmp_path}/drain", rack.launcher(), 3)
    assert (named(result), cut_of(result)["groups"]) == ([("cut", NEAR)], [NEAR, FAR])
    assert [code for code, _ in findings(result)] == ["low-bandwidth"]
    assert (result["drain"], (tmp_path / "drain").read_text()) == ([], "")


def test_a_lossy_uplink_is_named_by_a_spreadsheets_map(rack, tmp_path):
    rack.move_behind_uplink(NEAR)
    rack.drop_on_uplink("meta length > 1400 numgen random mod 10 == 0")
    rows = "".join(f"NODE{rank};{'top' if rank in NEAR else 'bottom'}\r\n" for rank in range(6))
    (tmp_path / "map.csv").write_text(f"\ufeffRack 7;\r\nHost;Switch\r\n{rows}")
    result = mesh(f"{PACED} --topology {tmp_path}/map.csv", rack.launcher(), 3)
    assert (named(result), cut_of(result)["switches"]) == ([("cut", NEAR)], ["top", "bottom"])
    assert cut_of(result)["code"] == "loss"


def test_a_bad_node_behind_a_bad_uplink_is_named_beside_it(rack, tmp_path):
    rack.move_behind_uplink(NEAR, A_TENTH_OF_THE_RATE)
    rack.limit(3, "20mbit")
    (tmp_path / "topology.conf").write_text(
        "SwitchName=leaf Nodes=node[0,3-4]\nSwitchName=top Nodes=node[1-2,5] Switches=leaf\n"
    )
    result = mesh(f"{PACED} --topology {tmp_path}/topology.conf --drain {tmp_path}/drain", rack.launcher(), 3)
    assert (named(result), cut_of(result)["switches"]) == ([("cut", NEAR), ("node", [3])], ["leaf"])
    assert (tmp_path / "drain").read_text() == "node3\n"


def test_a_wrong_mtu_on_a_switch_port_is_named_as_that(rack):
    rack.use_jumbo_frames()
    rack.ip("switch", "link set dev data2 mtu 1500")
    result = mesh(f"{PACED.replace('--retests 2', '--retests 1')} --rounds 2 --timeout 400ms", rack.launcher(4), 3)
    assert (named(result), findings(result)) == ([("node", [2])], [("mtu", ["node2", "data"])])
    assert {pair["path_mtu_bytes"] for pair in result["pairs"] if "path_mtu_bytes" in pair} == {1500}


def test_pairs_that_are_slow_only_together_give_the_ratio_of_the_uplink(rack):
    # Three hosts of 100 Mbit/s share an uplink of 100.
    rack.move_behind_uplink([0, 1, 2], "100mbit")
    for rank in range(6):
        rack.shape(rack.hosts[rank], "data", "100mbit")
    line = f"{UNPACED} --pattern bisection --rounds 1 --threads 1 --size 16K --depth 4 --bandwidth-ratio 0.7"
    result = mesh(f"{line} --expect 100Mbit/s", rack.launcher(), 4)
    assert ([code for code, _ in findings(result)], result["suspects"]) == (["oversubscribed"], [])
    assert result["oversubscription"][0]["ratio"] == pytest.approx(3, rel=0.25)


@pytest.mark.parametrize(("expected", "status"), [("100Mbit/s", 0), ("200Mbit/s", 3)])
def test_a_rack_is_held_against_the_expected_rate(rack, expected, status):
    for host in rack.hosts[:2]:
        rack.shape(host, "data", "100mbit")
    result = mesh(f"{UNPACED} --expect {expected}", rack.launcher(2), status)
    assert result["fleet"][0]["line_rate_share"] == pytest.approx(1 if status == 0 else 0.5, rel=0.1)
    assert [code for code, _ in findings(result)] == ([] if status == 0 else ["below-line-rate"])


def test_threads_are_added_where_one_connection_cannot_fill_the_link(rack):
    for host in rack.hosts[:2]:
        rack.limit_each_connection(host, "100mbit", "200mbit")
    result = mesh(f"{UNPACED} --size 16K --expect 140Mbit/s", rack.launcher(2))
    assert result["rails"][0]["threads"] >= 2


def test_a_slow_nodes_reason_cites_its_check(rack, tmp_path):
    for rank, host in enumerate(rack.hosts[:4]):
        node = Node.server(tmp_path / host, gpu=None)
        if rank == 2:
            node.train("0000:24:00.0", width=8)
    rack.limit(2, A_TENTH_OF_THE_RATE)
    own_sysfs = f"sh -c 'exec \"$@\" --sysfs {tmp_path}/$(hostname)/sys' -"
    result = mesh(PACED, f"{rack.launcher(4)} {own_sysfs}", 3)
    assert (named(result), [rank["check"]["outcome"] == "fail" for rank in result["ranks"]]) == (
        [("node", [2])],
        [False, False, True, False],
    )
    assert "Gen5 x8" in result["suspects"][0]["reason"]
    assert "pcie-link" in dict(findings(result))


def test_a_scan_whose_first_host_died_is_judged_and_finished_without_it(rack, tmp_path):
    rack.limit(1, A_TENTH_OF_THE_RATE)
    journal = tmp_path / "mesh.json.journal"
    line = f"{PACED} --json {tmp_path}/mesh.json"
    with Job(line, rack.launcher(5)) as job:
        await_cells(journal, 17)
        for pid in run(f"netns pids {rack.prefix}-node0", program="ip").out.split():
            with contextlib.suppress(ProcessLookupError):
                os.kill(int(pid), signal.SIGKILL)
        job.popen.wait(20)
    before = journal.read_bytes()
    assert "node1" in run(f"show {journal}").out.splitlines()[-1]

    rack.hosts.reverse()
    launcher = rack.launcher().replace("node5,", "").replace(",node0", "")
    with Job(f"{line} --resume {journal}", launcher) as job:
        job.finish(3)
    result = strict_json((tmp_path / "mesh.json").read_text())
    assert (named(result), result["status"], result["drain"]) == (
        [("node", [0]), ("node", [1])],
        "ok",
        ["node0", "node1"],
    )
    left = {(pair["from"], pair["to"]) for pair in result["pairs"] if 0 not in (pair["from"], pair["to"])}
    assert len(left) == 4 * 3
    first = next(row for row in journal_lines(journal) if "status" in row)
    assert first["bytes_per_s"] in [pair["bytes_per_s"] for pair in result["pairs"] + result["earlier"]]
    assert (journal.read_bytes(), sorted(tmp_path.glob("*.journal*"))) == (before, [journal])
