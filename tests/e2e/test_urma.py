"""The URMA transport on the stand-in library, which reports any rule of the API that is broken."""

import errno
import os
import re
import signal

import pytest
from fabric import standin, urma
from harness import BRIEF, Process, Server, run

OPS = ["echo", "send", "write", "read", "cas", "faa"]
COUNTED = "--iters 600 --warmup 5ms"


def sizes_for(op, largest):
    return "8" if op in ("cas", "faa") else f"1,100,{largest}"


@pytest.mark.parametrize("link", ["", "--ctp", "--link-mode rc", "--link-mode rc --ctp --order-type target"])
@pytest.mark.parametrize("op", OPS)
def test_every_operation_in_every_reliable_mode(op, link):
    result = urma(f"--op {op} {link} --size {sizes_for(op, 4096)} --depth 24 --threads 2 --verify {COUNTED}").json
    for step in result["steps"]:
        assert step["ops"] == 1200
        assert step["peer_ops"] == (1200 if op in ("echo", "send") else None)
        assert "simulated" in step["flags"]


@pytest.mark.parametrize(
    "line",
    [
        "--op write --size 64M --iters 3 --warmup 0 --timeout 30",
        "--op read --size 8M --depth 128 --iters 9 --warmup 0",
        "--op send --size 64K --depth 128",
        "--op echo --link-mode um --depth 100",
        "--op send --link-mode um --depth 700 --queues 3 --receive-list 16",
        "--op send --acknowledge 50 --depth 64 --queues 4",
        "--op send --inline 128 --post-list 3 --pieces 4 --immediate --depth 16",
        "--op write --immediate --inline 64 --queues 5 --depth 12 --region-per-queue",
        "--op echo --echo-by write --size 1,2,4K",
        "--op echo --echo-by write --immediate --depth 8 --queues 2",
        "--op read --pieces 6 --size 96 --queues 2 --depth 6 --align 64K --lock-free",
        "--op write --pieces 13 --size 130",
        "--op faa --queues 7 --depth 100",
        "--op echo --wait sleep --event-timeout 2ms --inline-completions",
        "--op cas --wait sleep --qps 20k --depth 4",
        "--op echo --bidirectional --depth 8 --threads 2",
        "--op write --tp-aware --link-mode rc",
    ],
)
def test_options_keep_the_data_intact(line):
    result = urma(f"{line} --verify {'' if '--iters' in line else COUNTED}").json
    for step in result["steps"]:
        assert [worker["ops"] for worker in step["workers"]] == [result["plan"]["iters"]] * step["threads"]


@pytest.mark.parametrize(
    "line",
    [
        "--op write --depth 128 --signal-every 100",
        "--op send --depth 96 --queues 4 --queues-per-receiver 2 --signal-every 7 --receive-depth 4",
        "--op cas --depth 64 --queues 2 --post-list 1",
        "--op read --depth 64 --signal-every 64 --qps 50k",
    ],
)
def test_moderated_completions_account_for_every_operation(line):
    assert urma(f"{line} --bw-only --iters 1001").json["steps"][0]["ops"] == 1001


@pytest.mark.parametrize("op", ["write", "faa", "echo"])
def test_completions_may_come_out_of_order(op):
    verify = "" if op == "echo" else "--verify"
    assert urma(f"--op {op} --depth 40 --queues 2 {verify} {COUNTED}", "reorder").json["steps"][0]["ops"] == 600


def test_options_reach_the_library_and_it_is_shut_down_in_order():
    process = urma(
        "--op write --ctp --bond-mode balance --priority 9 --ack-timeout 5 --inline 32 --lock-free "
        f"--link-mode rc --depth 10 --queues 2 --completion-depth 999 {BRIEF}",
        "trace,bond",
    )
    # Balance is mode 2, and the I/O die level 0. Lock-free is the lowest flag.
    for words in ("bonding mode 2 level 0", "queue of 999 flags 1", "import on path type 1", "liburma: uninit"):
        assert words in process.err
    assert process.err.count("jetty of 5 mode 2 priority 9 inline 32 timeout 5 flags 1") == 2


def test_each_end_has_its_own_eid_index():
    link = urma(f"--eid-index 1 {BRIEF}").json["link"]
    assert (link["eid"], link["peer_eid"]) == ("fd00::2", "fd00::1")


def test_a_write_with_immediate_data_inlines_only_what_udma_allows():
    line = f"--op write --inline 208 --size 192,200 --verify {COUNTED}"
    assert urma(line).json["link"]["inline_bytes"] == 208
    assert urma(f"{line} --immediate").json["link"]["inline_bytes"] == 192


@pytest.mark.parametrize("line", ["--op write", "--op send --depth 40", "--op echo --wait sleep --queues 2 --depth 8"])
def test_a_driver_that_shares_no_completion_queue_gets_two(line):
    result = urma(f"{line} --verify {COUNTED}", "separate_completions").json
    assert (result["link"]["completion_queues"], result["steps"][0]["ops"]) == (2, 600)


def test_the_librarys_log_goes_to_standard_error_only_on_request():
    assert "liburma: this is the stand-in" in urma(f"--library-log {BRIEF}").err
    assert "liburma:" not in urma(BRIEF).err


def test_only_the_target_exposes_memory_and_only_as_the_operation_needs():
    assert sorted(re.findall(r"access (\d+)", urma(f"--op read {BRIEF}", "trace").err)) == ["1", "2"]
    assert re.findall(r"access (\d+)", urma(f"--op send {BRIEF}", "trace").err) == ["1", "1"]


def test_each_end_routes_its_own_path_over_ethernet():
    trace = urma(f"--uboe --source-ip 192.0.2.1 --dest-ip 192.0.2.9 --vlan 5 --dscp 3 {BRIEF}", "trace").err
    bits = 5 | 1 << 12 | 3 << 13
    assert f"path from .1 to .9 mac 9 bits {bits}" in trace
    assert f"path from .9 to .1 mac 1 bits {bits}" in trace


def test_buffers_go_to_the_adapters_numa_node(tmp_path):
    folder = tmp_path / "class/ubcore/standin0/device"
    folder.mkdir(parents=True)
    (folder / "numa_node").write_text("0\n")
    if not os.path.isdir("/sys/devices/system/node/node0"):
        pytest.skip("this kernel has no NUMA")
    assert urma(f"--sysfs {tmp_path} {BRIEF}").json["link"]["numa_node"] == 0
    assert "numa_node" not in urma(BRIEF).json["link"]


def test_a_planted_delay_shows_whole():
    times = urma("--op read --iters 20 --warmup 0", "delay_ns=5000000").json["steps"][0]["service_ns"]
    assert 5e6 * 0.99 <= times["min"] < 7.5e6


@pytest.mark.parametrize("op", OPS)
def test_a_flipped_bit_is_found(op):
    error = urma(f"--op {op} --verify --iters 100 --warmup 0", "flip,after=40", 1).json["error"]
    assert f"corrupt data in operation {20 if op == 'write' else 40} at byte 0" in error["message"]


@pytest.mark.parametrize("status", range(1, 18))
def test_each_completion_error_is_put_in_words_at_both_ends(status):
    with Server(env=standin()) as server:
        error = urma(f"{server.address} --op write --depth 8", f"status={status},after=50", 1).json["error"]
        cause = re.search(rf": ([a-z][a-z' ,]+ \(URMA status {status} on standin0\))", error["message"]).group(1)
        assert error["hint"]
        server.await_text(re.escape(cause))
        assert {8: "denied access", 9: "did not acknowledge", 10: "no receive buffer"}.get(status, "") in cause


@pytest.mark.parametrize(
    ("environment", "line", "cause", "remedy"),
    [
        ({"RACKGAUGE_URMA_LIB": "/absent/liburma.so.0"}, "", "cannot load /absent/liburma.so.0", "umdk-urma-lib"),
        ({"RACKGAUGE_URMA_LIB": "libz.so.1"}, "", "lacks urma_init", "25.12"),
        (standin("no_provider"), "", "cannot start liburma", "provider"),
        (standin("no_device"), "", "no URMA device", "urma_admin"),
        (standin("port_down"), "", "port of standin0 is down", "cable"),
        (standin(), "--device udma9 --peer-device udma9", "no URMA device 'udma9'", "standin0"),
        (standin(), "--eid-index 5", "no EID of index 5", "1 (fd00::2)"),
        (standin(), "--priority 9", "does not list --priority 9 for RTP", "0, 1"),
        (standin(), "--size 8K --ctp", "at most 4096", "--size"),
        (standin(), "--inline 300", "at most 208", "--inline"),
        (standin(), "--op read --size 70 --pieces 7", "pieces of at most 6", "--pieces"),
        (standin(), "--op write --immediate --size 130 --pieces 13", "pieces of at most 12", "--pieces"),
        # The library logs after it has set errno, and its own logger would overwrite that.
        (standin("no_jetty"), "", os.strerror(errno.ENOSPC), "the device has no jetty left"),
    ],
)
def test_what_is_missing_is_named_at_both_ends(environment, line, cause, remedy):
    with Server(env=environment) as server:
        error = run(f"bench {server.address} --transport urma {line} --json -", 1, env=environment).json["error"]
        assert cause in error["message"]
        assert remedy in error["hint"]
        server.await_text(re.escape(cause))


def test_a_fault_of_the_server_alone_reaches_the_client():
    with Server(env=standin("port_down")) as server:
        assert "reports: every port of standin0 is down" in urma(server.address, status=1).err


def test_a_low_locked_memory_limit_is_named_with_its_remedy():
    unprivileged = "setpriv --bounding-set=-ipc_lock --inh-caps=-ipc_lock" if os.geteuid() == 0 else ""
    error = urma("--op write --size 1M", "lock_memory", 1, prefix=f"prlimit --memlock=65536 {unprivileged}").json[
        "error"
    ]
    assert re.search(r"2097152 bytes.*limit is 64 KiB", error["message"])
    assert "ulimit -l" in error["hint"]


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
@pytest.mark.parametrize("op", ["echo", "write"])
def test_a_lost_peer_ends_the_run_in_order(op, blow):
    with Process(f"bench --transport urma --op {op} --depth 8 --duration 50 --timeout 0.5", env=standin()) as client:
        os.kill(int(client.await_text(r"pid (\d+)").group(1)), blow)
        assert "rule broken" not in client.finish(1).err


def test_doctor_names_the_layout_the_device_and_its_limits():
    checks = {check["name"]: check for check in run("doctor --json -", env=standin()).json["checks"]}
    assert "layout of UMDK 26.06" in checks["liburma"]["detail"]
    assert re.search(r"port 0 active.*4096 jetties", checks["standin0"]["detail"])
    assert "simulated" in checks["transport urma"]["detail"]
    assert "locked memory" in checks


@pytest.mark.parametrize(
    "flags",
    ["--op write --bw-only", "--op write --verify", "--op cas --verify", "--op send --verify", "--op echo --verify"],
)
def test_a_slow_queue_does_not_hold_back_the_others(flags):
    line = f"{flags} --queues 4 --depth 32 --warmup 0 --duration 300ms"
    [step] = urma(line, "rate=200,rate=20000,rate=20000,rate=20000").json["steps"]
    # In step with the slow one, the four would carry 800 a second at most.
    assert 2400 < step["ops_per_s"] <= 60_200


@pytest.mark.parametrize("load", ["--op echo --verify", "--op send --depth 32", "--op send --depth 32 --queues 2"])
def test_lost_and_repeated_datagrams_are_counted(load):
    # Only the client's stand-in has the words, so the answers all arrive.
    with Server(env=standin()) as server:
        line = f"{server.address} --link-mode um {load} --iters 1000 --warmup 0 --loss-timeout 100ms"
        [lossy] = urma(line, settings="drop=7").json["steps"]
        [repeating] = urma(line, settings="repeat=7").json["steps"]
    # Each of two jetties counts its own datagrams.
    every_seventh = {142} if "queues" not in load else {141, 142}
    assert lossy["lost_ops"] - lossy["late_ops"] == 1000 - lossy["peer_ops"] in every_seventh
    assert repeating["lost_ops"] == 0
    assert repeating["peer_ops"] - 1000 in every_seventh
    assert repeating["duplicate_ops"] in {141, 142} | ({140} if "queues" in load else set())
