"""Counters and the tail's shares in real runs. Planted stalls are thousands of times a usual response."""

import signal
import time

import pytest
from harness import BRIEF, Process, Server, bench, run
from relay import Relay

# So light and so deep that even a loaded machine keeps up.
LIGHT = "--qps 100 --depth 128 --warmup 0 --duration 2"
LONG = f"{LIGHT} --wait yield --json -"
STALL_S = 0.6
KERNEL = ["cpu_ns", "run_queue_wait_ns", "context_switches", "page_faults", "steal_ns", "interrupts"]
NETWORK = ["tcp_retransmits", "network_drops"]
OTHERS = ["cycles", "instructions", "cache_misses", "rdma_cnp_sent", "rdma_retransmits"]


def stall(process):
    time.sleep(0.7)
    process.signal(signal.SIGSTOP)
    time.sleep(STALL_S)
    process.signal(signal.SIGCONT)


@pytest.mark.parametrize("transport", ["shm", "tcp"])
def test_each_counter_has_a_value_or_a_reason_and_the_intervals_add_up(transport):
    step = bench(f"--transport {transport} --warmup 10ms --duration 350ms")["steps"][0]
    for end in ("client", "server"):
        counters = step["counters"][end]
        for name in KERNEL + NETWORK + OTHERS:
            if counters[name] is None:
                assert counters["reasons"][name]
                assert counters["per_op"][name] is None
            else:
                assert counters["per_op"][name] == pytest.approx(counters[name] / step["ops"])
                assert sum(interval["counters"][end][name] for interval in step["intervals"]) == counters[name]
        assert 0 < counters["cpu_ns"] <= 1.05e9 * step["window_s"]
        assert (counters["tcp_retransmits"] is None) == (transport == "shm")
    assert step["server_clock"] == {"offset_ns": 0, "error_ns": 0}
    assert step["tail"]["threshold_ns"] == step["response_ns"]["p99"]
    assert sum(step["tail"]["shares"].values()) == pytest.approx(1)


def test_the_warm_up_is_not_counted():
    step = bench("--warmup 1 --duration 50ms")["steps"][0]
    assert all(counters["cpu_ns"] < 100e6 for counters in step["counters"].values())


def test_a_sleeping_worker_is_switched_out_for_each_operation():
    step = bench("--transport tcp --wait sleep --qps 200 --warmup 0 --duration 500ms")["steps"][0]
    for counters in step["counters"].values():
        assert 0.5 < counters["per_op"]["context_switches"] < 20


def test_a_metric_that_cannot_be_counted_says_why():
    counters = bench(f"-M ipc {BRIEF}")["steps"][0]["counters"]["server"]
    assert (counters["metrics"]["ipc"] is None) == (counters["cycles"] is None) == ("ipc" in counters["reasons"])
    assert "no_such_metric" in run(f"bench -M no_such_metric {BRIEF}", 2).err


@pytest.mark.parametrize("end", ["client", "server"])
def test_a_stopped_end_is_named(end):
    with Server() as server, Process(f"bench {server.address} {LONG}") as client:
        client.await_text("achieved")
        stall(server if end == "server" else client)
        tail = client.finish().json["steps"][0]["tail"]
    assert tail["shares"][end] > 0.8
    assert tail["stalls"][0]["cause"] == end
    assert tail["stalls"][0]["length_ns"] == pytest.approx(STALL_S * 1e9, rel=0.5)
    assert f"the {end}'s worker was descheduled" in tail["verdict"]
    assert tail["verdict"] in client.err


def test_bytes_held_on_the_way_are_not_blamed_on_a_sleeping_end():
    def hold_once(connection, to_server, offset, chunk):
        if connection == 1 and to_server and offset <= 6400 < offset + len(chunk):
            time.sleep(STALL_S)
        return chunk

    with Server() as server, Relay(server.port, hold_once) as relay:
        tail = bench(f"{relay.address} {LIGHT} --wait sleep")["steps"][0]["tail"]
    assert tail["shares"]["link"] > 0.8


def test_what_was_not_observed_is_null_with_a_reason():
    step = bench(f"--no-explain {BRIEF}")["steps"][0]
    assert (step["counters"], step["tail"], step["reasons"]["tail"]) == (None, None, "--no-explain was given")
    step = bench(f"--bw-only {BRIEF}")["steps"][0]
    assert step["tail"] is None
    assert "--bw-only" in step["reasons"]["tail"]
    assert step["counters"]["client"]["cpu_ns"] > 0
    server = bench(f"--transport null {BRIEF}")["steps"][0]["counters"]["server"]
    assert (server["cpu_ns"], server["reasons"]["cpu_ns"]) == (None, "there is no server")


def test_repeats_take_turns():
    steps = bench("--sweep 1k,2k --repeat 3 --warmup 0 --sweep-duration 20ms")["steps"]
    assert [(step["repeat"], step["target_ops_per_s"]) for step in steps] == [
        (number, rate) for number in range(3) for rate in (1000, 2000)
    ]


@pytest.mark.namespaces
def test_a_server_with_another_clock_is_mapped_onto_ours():
    ahead = "unshare --time --monotonic 86400"
    with Server(prefix=ahead) as server, Process(f"bench {server.address} {LONG}") as client:
        client.await_text("achieved")
        stall(server)
        step = client.finish().json["steps"][0]
    clock = step["server_clock"]
    assert abs(clock["offset_ns"] + 86400 * 10**9) <= clock["error_ns"] < 50e6
    assert step["tail"]["shares"]["server"] > 0.8
