"""The URMA transport on the stand-in's bonding device."""

import pytest
from clusters import NO_OUTLIERS, mesh, on_this_host
from fabric import run_pair, standin, urma
from harness import BRIEF, Server

BOND = "bonding_dev_0"
MODES = ["standalone", "active_backup", "balance"]


def ops(line, count=600):
    return urma(f"{line} --iters {count} --warmup 0", "bond").json["steps"][0]["ops"]


@pytest.mark.parametrize(
    ("line", "device"),
    [
        ("", BOND),
        ("--device standin0", "standin0"),
        ("--link-mode um", "standin0"),
        ("--tp-aware", "standin0"),
        ("--eid-index 1 --peer-eid-index 1", "standin0"),
    ],
)
def test_the_bond_is_the_default_wherever_it_can_carry_the_run(line, device):
    link = urma(f"{line} {BRIEF}", "bond").json["link"]
    assert (link["device"], link["peer_device"]) == (device, device)


def test_a_bond_refuses_paths_of_our_own():
    assert "--tp-aware" in urma(f"--device {BOND} --tp-aware", "bond", 1).json["error"]["message"]


def test_a_bond_at_one_end_only_is_named():
    with Server(env=standin()) as server:
        error = urma(server.address, "bond", 1).json["error"]
    assert BOND in error["message"]
    assert "standin0" in error["message"]


@pytest.mark.parametrize("mode", MODES)
def test_long_lists_of_requests_and_receives_are_cut(mode):
    assert ops(f"--bond-mode {mode} --op send --depth 600 --post-list 600 --receive-list 400", 2000) == 2000


@pytest.mark.parametrize("mode", MODES[1:])
@pytest.mark.parametrize(
    "line",
    [
        "--op write --bw-only --depth 128",
        "--op send --bw-only --depth 96 --queues 3 --signal-every 7",
        "--op echo --depth 16 --link-mode rc",
        "--op send --acknowledge 8 --depth 32 --ctp",
    ],
)
def test_a_bond_that_can_fail_over_hears_of_every_request(mode, line):
    assert ops(f"--bond-mode {mode} {line}", 1001) == 1001


@pytest.mark.parametrize("mode", MODES[1:])
def test_every_port_of_a_bond_has_receives(mode):
    assert ops(f"--bond-mode {mode} --op echo --receive-depth 1") == 600


@pytest.mark.parametrize("op", ["write", "read", "cas", "faa"])
def test_one_sided_operations_are_verified_over_all_paths(op):
    assert ops(f"--bond-mode balance --op {op} --depth 24 --verify") == 600


@pytest.mark.parametrize("line", ["--op send", "--op echo", "--op send --acknowledge 4"])
def test_messages_that_overtake_each_other_are_not_corrupt(line):
    process = urma(f"--bond-mode balance {line} --depth 16 --verify --iters 600 --warmup 0", "bond,trace")
    assert "a message was overtaken" in process.err
    assert process.json["steps"][0]["ops"] == 600


@pytest.mark.parametrize("op", ["send", "echo"])
def test_a_flipped_bit_is_found_among_messages_that_overtake_each_other(op):
    line = f"--bond-mode balance --op {op} --depth 16 --verify --iters 100 --warmup 0"
    assert "corrupt data in operation 40 at byte 0" in urma(line, "bond,flip,after=40", 1).json["error"]["message"]


def test_echoes_by_write_are_verified_only_where_none_can_overtake():
    line = "--bond-mode balance --op echo --echo-by write --immediate --verify"
    assert ops(line, 100) == 100
    assert "--bond-mode balance" in urma(f"{line} --depth 2", "bond", 2).err


@pytest.mark.parametrize("command", ["write_bw", "send_bw", "send_lat"])
def test_the_drop_in_runs_on_a_balanced_bond(command):
    run_pair(f"urma_perftest {command} -d {BOND} --ctp --bond_mode balance -s 64 -n 1000", env=standin("bond"))


@pytest.mark.mpi
def test_a_mesh_tests_the_bond_and_not_its_members(tmp_path):
    (tmp_path / "class/ubcore" / BOND).mkdir(parents=True)
    (port := tmp_path / "class/ubcore/standin0/port0").mkdir(parents=True)
    (port / "state").write_text("4\n")
    line = f"--transport urma --size 4K --warmup 5ms --duration 30ms {NO_OUTLIERS} --sysfs {tmp_path}"
    result = mesh(line, on_this_host(2), env=standin("bond"))
    assert [rail["device"] for rail in result["rails"]] == [BOND]
    assert [pair["status"] for pair in result["pairs"]] == ["ok"] * 2
