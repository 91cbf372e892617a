import signal

import pytest
from harness import Process, bench


@pytest.mark.parametrize("transport", ["shm", "tcp"])
@pytest.mark.parametrize("op", ["echo", "write"])
def test_the_directions_are_added(transport, op):
    line = f"--transport {transport} --op {op} --bidirectional --threads 2 --qps 2k --iters 500 --verify"
    [step] = bench(line)["steps"]
    assert [(worker["end"], worker["ops"]) for worker in step["workers"]] == [("client", 500)] * 2 + [
        ("server", 500)
    ] * 2
    assert (step["ops"], step["target_ops_per_s"]) == (2000, 8000)
    assert sum(interval["ops"] for interval in step["intervals"]) == 2000
    assert step["response_ns"]["max"] == max(worker["response_ns"]["max"] for worker in step["workers"])


def test_a_server_stops_offering_load_when_its_client_is_lost(server):
    with Process(f"bench {server.address} --bidirectional --duration 50") as client:
        client.await_text("achieved")
        client.signal(signal.SIGKILL)
    server.await_text("failed during")
    assert bench(f"{server.address} --bidirectional --iters 10")["steps"][0]["ops"] == 20
