"""Real libibverbs on Soft-RoCE, beside Debian's perftest. These run inside tests/rigs/rdma-vm."""

import os
import re
import signal
from pathlib import Path

import pytest
from clusters import NO_OUTLIERS, mesh, on_this_host
from command_lines import PERFTEST, shortened
from fabric import await_listener, drop_in, pair, rows, run_pair, stock
from harness import PATIENCE_S, Process, Server, bench, free_port, run, wait_for
from soft_roce import second_adapter, seen_by_shim, shim, system

pytestmark = pytest.mark.rdma

HOST = "192.0.2.1"
PATIENT = "--timeout 30"


def verbs(line, status=0, **options):
    return bench(f"--transport verbs {PATIENT} {line}", status, **options)


@pytest.mark.parametrize(
    "line",
    [
        *(f"--op {op} --size 1,5000 --depth 8 --queues 2 --threads 2" for op in ("echo", "send", "write", "read")),
        "--op cas --depth 8",
        "--op write --reverse --depth 8",
        "--op faa --depth 8 --queues 2 --outstanding-reads 2",
        "--op send --link-mode ud --size 1,4096 --depth 16 --queues 2",
        "--op echo --link-mode ud --wait sleep",
        "--op echo --echo-by write --inline 0 --size 1,9000",
        "--op write --immediate --pieces 4 --post-list 2 --depth 8 --queues 2 --region-per-queue --mtu 256 --size 1K",
        "--op read --rdma-cm --bidirectional --depth 4 --queues 2 --tclass 32",
        "--op echo --rdma-cm --threads 2 --flow-label 5 --hop-limit 3 --service-level 1 --strict-ordering",
    ],
)
def test_operations_with_verify(line):
    for step in verbs(f"{line} --verify --iters 40 --warmup 0")["steps"]:
        assert step["ops"] == 40 * step["threads"]
        assert "simulated" not in step["flags"]


def test_link_measures_a_fabric_and_finds_no_fault():
    # A pause of the emulator would outlast the usual wait for an acknowledgement, and the resend count as loss.
    with Process(f"link --transport verbs {PATIENT} --ack-timeout 20 --json -") as process:
        # An emulated PC may run out of time, which is inconclusive.
        assert process.popen.wait(PATIENCE_S) in (0, 4), process.err
        result = process.json
    assert result["path_mtu_bytes"] >= 1024
    assert result["directions"][0]["bytes_per_s"] > 0
    assert {finding["code"] for finding in result["findings"]} <= {"not-judged"}


@pytest.mark.parametrize("op", ["write", "echo"])
def test_the_retries_of_an_expiring_timer_are_no_loss(op):
    (step,) = verbs(f"--op {op} --depth 4 --duration 2")["steps"]
    assert step["loss"]["sent_packets"] > 0
    assert step["loss"]["lost_packets"] == 0, step["counters"]["client"]["rdma_retransmits"]


@pytest.fixture
def lossy_cable():
    """Flags for two devices on a veth pair that drops 2% of the client's packets."""
    ends = {"near": ("198.51.100.1", "02:00:00:00:00:01"), "far": ("198.51.100.2", "02:00:00:00:00:02")}
    system("ip link add near type veth peer name far")
    for (name, (address, mac)), (peer, peer_mac) in zip(ends.items(), reversed(ends.values()), strict=True):
        Path(f"/proc/sys/net/ipv4/conf/{name}/accept_local").write_text("1")
        system(f"ip link set {name} address {mac} up")
        system(f"ip address add {address}/24 dev {name}")
        system(f"ip neighbour add {peer} lladdr {peer_mac} dev {name}")
        system(f"rdma link add rxe_{name} type rxe netdev {name}")
    system("tc qdisc add dev near root netem loss 2%")
    yield "--device rxe_near --peer-device rxe_far"
    for name in ends:
        system(f"rdma link delete rxe_{name}")
    system("ip link delete near")


@pytest.mark.parametrize("op", ["echo --verify", "send --queues 2"])
def test_datagrams_outlive_a_lossy_cable(lossy_cable, op):
    [step] = verbs(f"{lossy_cable} --link-mode ud --op {op} --depth 8 --iters 600 --warmup 0 --loss-timeout 1s")[
        "steps"
    ]
    assert step["ops"] + step["lost_ops"] == 600
    # Only the client's packets are dropped, so the server's own count shows how many.
    assert step["lost_ops"] - step["late_ops"] == 600 - step["peer_ops"] > 0


def test_real_loss_does_not_pass_for_the_retries_of_a_timer(lossy_cable):
    line = f"bench --transport verbs {PATIENT} {lossy_cable} --op write --duration 2 --require loss<0.2% --json -"
    # A packet that is alone is resent only by the timer, so its loss looks like a needless retry.
    with Process(f"{line} --depth 1") as process:
        assert process.popen.wait(PATIENCE_S) in (3, 4), process.err
        loss = process.json["steps"][0]["loss"]
    assert loss["lost_packets"] + loss["doubtful_packets"] > 0.002 * loss["sent_packets"]
    with Process(f"{line} --depth 16") as process:
        assert process.popen.wait(PATIENCE_S) == 3, process.err


def test_a_sweep_shows_the_chosen_path_and_finds_the_knee():
    result = verbs("--op write --depth 8 --sweep 5,10M --sweep-duration 1")
    assert result["link"].items() >= {"gid_index": 1, "gid": f"{HOST}, RoCE v2", "mtu_bytes": 4096}.items()
    assert result["knee"]["ops_per_s"] == 5


def test_a_mesh_finds_the_port_and_measures_over_it():
    # Open MPI refuses the guest's own host name, "(none)".
    named_host = """unshare --uts sh -c 'hostname guest && exec "$@"' sh"""
    result = mesh(
        f"--transport verbs --size 4K {PATIENT} {NO_OUTLIERS}", f"{named_host} {on_this_host(2)} --mca pml ob1"
    )
    assert [(pair["device"], pair["status"]) for pair in result["pairs"]] == [("rxe0:1", "ok")] * 2


def test_huge_pages():
    reserve = Path("/sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages")
    assert str(reserve) in verbs("--huge-pages 2M", 1)["error"]["hint"]
    reserve.write_text("8")
    assert verbs("--huge-pages any --verify --iters 10 --warmup 0")["status"] == "ok"
    reserve.write_text("0")


@pytest.mark.parametrize("op", ["echo", "write"])
def test_a_killed_peer(op):
    with Process(f"bench --transport verbs --op {op} --depth 4 --duration 50 {PATIENT}") as client:
        os.kill(int(client.await_text(r"pid (\d+)").group(1)), signal.SIGKILL)
        assert "peer 127.0.0.1" in client.finish(1).err


def test_gids_that_cannot_talk_are_shown_at_both_ends():
    with Server() as server:
        message = verbs(f"{server.address} --gid-index 1 --peer-gid-index 0", 1)["error"]["message"]
        for words in (rf"client's rxe0 offers 1 \({HOST}", r"server's rxe0 offers 0 \(fe80::"):
            assert re.search(words, message)
            server.await_text(words)
    assert f"1 ({HOST}" in verbs("--gid-index 9", 1)["error"]["hint"]


def test_a_low_locked_memory_limit():
    limited = "prlimit --memlock=1048576 setpriv --bounding-set=-ipc_lock --inh-caps=-ipc_lock"
    error = verbs("--op write --size 4M", 1, prefix=limited)["error"]
    assert re.search(r"8388608 bytes.*limit is 1 MiB", error["message"])
    assert "ulimit -l" in error["hint"]


def test_a_port_that_is_down_and_a_device_that_is_not_there():
    system("ip link add idle0 type dummy")
    system("rdma link add rxe1 type rxe netdev idle0")
    try:
        assert "port 1 of rxe1 is down" in verbs("--device rxe1", 1)["error"]["message"]
        assert "rxe1" in verbs("--device mlx5_0", 1)["error"]["hint"]
        checks = {check["name"]: check["state"] for check in run("doctor --json -").json["checks"]}
        assert (checks["rxe0 port 1"], checks["rxe1 port 1"], checks["transport verbs"]) == ("ok", "warning", "ok")
    finally:
        system("rdma link delete rxe1")


def through_shim(line, words="", status=0):
    return run(f"bench --transport verbs {PATIENT} --iters 5 --warmup 0 {line} --json -", status, env=shim(words))


@pytest.mark.parametrize(
    ("words", "line", "facts"),
    [
        ("inline_grants=32,infiniband,grh", "--size 32,64", {"inline_bytes": 32, "gid_index": 1}),
        ("inline_most=101,vendor=0x2c9,part=4099", "--size 101,220", {"inline_bytes": 101, "mtu_bytes": 2048}),
    ],
)
def test_the_rules_of_other_adapters(words, line, facts):
    assert through_shim(line, words).json["link"].items() >= facts.items()


@pytest.mark.parametrize(
    ("words", "line", "message"),
    [
        ("inline_most=101", "--inline 128", "at most 101"),
        ("transport=1", "", "iWARP is not supported"),
        ("transport=4", "", "EFA.*not supported"),
    ],
)
def test_what_other_adapters_cannot_do(words, line, message):
    assert re.search(message, through_shim(line, words, 1).json["error"]["message"])


def test_a_partition_is_chosen_by_its_index():
    table = "pkey=0x7fff,pkey=0,pkey=0x8005"
    process = through_shim("--pkey-index 2", table)
    assert process.json["link"]["pkey"] == "0x8005"
    assert seen_by_shim(process) == {"open rxe0", "pkey_index 2"}
    assert "0 (0x7fff) 2 (0x8005)" in through_shim("--pkey-index 1", table, 1).json["error"]["hint"]


@second_adapter()
def test_the_fastest_port_is_the_default_and_no_other_is_opened():
    """The slower rxe0 is first, and carries the control connection."""
    with Server(f"--listen {HOST} --no-auth") as server:
        process = through_shim(f"{HOST}:{server.port} --threads 2")
        link = process.json["link"]
        assert (link["device"], link["peer_device"], link["passed_over"][:6]) == ("rxe1", "rxe1", "rxe0:1")
        assert seen_by_shim(process) == {"open rxe1"}
        for line in ("--first-device", "--peer-device rxe0"):
            link = through_shim(f"{HOST}:{server.port} {line}").json["link"]
            assert (link["device"], link["peer_device"]) == ("rxe0", "rxe0")


@pytest.mark.parametrize("name", ["write_bw", "read_bw", "atomic_bw", "read_lat", "atomic_lat"])
def test_our_clients_against_stock_servers(name):
    port = free_port()
    line = f"ib_{name} -F -p {port} -n 20 {'-q 2 --report_gbits' if 'bw' in name else ''}"
    with stock(line) as server:
        await_listener(port, server)
        with drop_in(f"{line} {HOST} {PATIENT}") as client:
            [row] = rows(client.finish().out)
        theirs = rows(server.finish().out)
    assert row[1] == (40 if "bw" in name else 20)
    assert theirs == ([pytest.approx(row, abs=0.01)] if "bw" in name else [])


def test_a_sweep_against_a_stock_server():
    port = free_port()
    with stock(f"ib_write_bw -F -q 2 -p {port}") as server:
        await_listener(port, server)
        result = verbs(f"{HOST}:{port} --peer perftest --op write --size 4K --threads 2 --sweep 20,50 --warmup 0")
        server.finish()
    assert [step["ops"] + step["unsent_ops"] for step in result["steps"]] == [40, 100]
    step = result["steps"][1]
    assert step["tail"]["shares"]["server"] is None
    assert "cannot be observed" in step["tail"]["verdict"]
    assert "cannot be observed" in step["counters"]["server"]["reasons"]["cpu_ns"]
    assert step["counters"]["client"]["rdma_retransmits"] is not None


@pytest.mark.parametrize(
    ("theirs", "ours", "words"),
    [
        ("ib_write_bw -q 2", "ib_write_bw", "a different number of queue pairs"),
        ("ib_write_bw", "ib_write_bw -q 2", "a different number of queue pairs"),
        ("ib_write_bw -s 64", "ib_write_bw -n 5", "denied access"),
        ("ib_send_bw", "ib_send_bw", "cannot take part in sends"),
    ],
)
def test_a_stock_server_that_does_not_match(theirs, ours, words):
    port = free_port()
    with stock(f"{theirs} -F -p {port}") as server:
        await_listener(port, server)
        assert words in run(f"{ours} -p {port} {HOST} {PATIENT}", 1).err


def test_a_stock_client_and_our_server_both_end():
    port = free_port()
    with drop_in(f"ib_write_bw -p {port}") as server:
        await_listener(port, server)
        with stock(f"ib_write_bw -F -p {port} {HOST}") as client:
            assert "run rackgauge's command" in server.finish(1).err
            assert client.popen.wait(PATIENCE_S) != 0


@pytest.mark.parametrize(
    "line", ["ib_send_lat -e", "ib_send_bw -c UD", "ib_atomic_lat -A CMP_AND_SWAP", "ib_read_bw -R"]
)
def test_our_clients_against_our_servers(line):
    server, client = run_pair(f"{line} -n 20 {PATIENT}", host=HOST)
    assert rows(server.out) == rows(client.out) != []


@pytest.mark.parametrize("line", PERFTEST)
def test_real_command_lines(line, tmp_path):
    """With this adapter and its GID, and a queue that the emulator drains in good time."""
    line = f"{shortened(line)} -d rxe0 {'-x 1' if ' -x ' in line else ''} -t 2 {PATIENT}"
    if " -z " in line:
        with drop_in(line) as server, drop_in(f"{line} {HOST}") as client:
            assert rows(client.finish().out) == rows(server.finish().out) != []
        return
    with pair(line, host=HOST, cwd=tmp_path) as (server, client):
        if "--run_infinitely" in line:
            wait_for(lambda: len(rows(client.out)) >= 2, "two rows")
            client.signal(signal.SIGINT)
        client.finish(130 if "--run_infinitely" in line else 0), server.finish()
    assert rows(client.out)
