import signal
import time

import pytest
from harness import Process, bench


@pytest.mark.parametrize("transport", ["shm", "tcp"])
@pytest.mark.parametrize("op", ["echo", "write"])
@pytest.mark.lengthy
def test_the_directions_are_added(transport, op):
    line = f"--transport {transport} --op {op} --bidirectional --threads 2 --qps 2k --iters 500 --verify"
    [step] = bench(line)["steps"]
    assert [(worker["end"], worker["ops"]) for worker in step["workers"]] == [("client", 500)] * 2 + [
        ("server", 500)
    ] * 2
    assert (step["ops"], step["target_ops_per_s"]) == (2000, 8000)
    assert sum(interval["ops"] for interval in step["intervals"]) == 2000
    assert [(each["from"], each["ops"]) for each in step["directions"]] == [("client", 1000), ("server", 1000)]
    assert step["response_ns"]["max"] == max(worker["response_ns"]["max"] for worker in step["workers"])


def test_a_server_stops_offering_load_when_its_client_is_lost(server):
    with Process(f"bench {server.address} --bidirectional --duration 50") as client:
        client.await_text("achieved")
        client.signal(signal.SIGKILL)
    server.await_text("failed during")
    assert bench(f"{server.address} --bidirectional --iters 10")["steps"][0]["ops"] == 20


@pytest.mark.parametrize(("transport", "op"), [("shm", "echo"), ("shm", "write"), ("tcp", "send"), ("tcp", "read")])
@pytest.mark.parametrize("flags", ["", "--no-explain"])
def test_in_reverse_only_the_server_offers_load(transport, op, flags):
    before = time.time_ns()
    [step] = bench(f"--transport {transport} --op {op} --reverse --threads 2 --qps 2k --iters 200 --verify {flags}")[
        "steps"
    ]
    assert [(worker["end"], worker["ops"]) for worker in step["workers"]] == [("server", 200)] * 2
    assert [(direction["from"], direction["ops"]) for direction in step["directions"]] == [("server", 400)]
    assert step["peer_ops"] == (None if op == "write" else 400)
    assert before < step["start_unix_ns"] < time.time_ns()


def test_an_interrupted_reverse_run_keeps_the_seconds_that_it_reported():
    with Process("bench --reverse --qps 1k --depth 64 --wait sleep --duration 50 --json -") as client:
        client.await_text(r"2 s .* from the server")
        client.signal(signal.SIGINT)
        step = client.finish(130).json["unfinished_step"]
    assert step["window_s"] >= 2
    assert step["ops_per_s"] == pytest.approx(1000, rel=0.3)
