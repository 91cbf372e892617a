"""Peers that die, freeze or never come, and what is left afterwards."""

import fcntl
import os
import signal
import time
from pathlib import Path

import pytest
from harness import BRIEF, Process, Server, bench, free_port, is_running, strict_json, wait_for
from relay import Relay

TWO_STEPS_AND_MORE = "--sweep 1k:100k:1k --sweep-duration 300ms --warmup 0 --wait sleep"
SECOND_ROW = r"\n +2 +64 B"


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
@pytest.mark.parametrize("transport", ["shm", "tcp"])
@pytest.mark.parametrize(
    ("phase", "message", "count", "lengths"),
    [
        ("handshake", "hello", 1, ""),
        ("setup", "configure", 1, ""),
        ("setup", "blob", 1, ""),
        ("step start", "begin_step", 1, ""),
        ("warm-up", "ping", 2, "--warmup 50"),
        ("measurement", "ping", 6, "--warmup 0 --duration 50"),
        ("step end", "end_step", 1, BRIEF),
    ],
)
def test_a_peer_lost_in_any_phase_is_named_in_time(server, transport, blow, phase, message, count, lengths):
    seen = []

    def strike(connection, to_server, _offset, chunk):
        if connection == 0 and f'"type": "{message}"'.encode() in chunk and to_server:
            seen.append(time.monotonic())
            if len(seen) == count:
                server.signal(blow)
                os.waitid(os.P_PID, server.pid, os.WEXITED | os.WSTOPPED | os.WNOWAIT)
        return chunk

    with Relay(server.port, strike) as relay:
        result = bench(f"{relay.address} --transport {transport} {lengths} --qps 500 --wait sleep --timeout 0.5", 1)
    assert time.monotonic() - seen[count - 1] < 4
    assert (result["status"], result["error"]["phase"]) == ("failed", phase)
    assert f"peer {relay.address} failed during {phase}" in result["error"]["message"]


def test_an_absent_peer_is_retried_until_the_timeout():
    port, start = free_port(), time.monotonic()
    error = bench(f"127.0.0.1:{port} --timeout 0.4", 1)["error"]
    assert 0.4 <= time.monotonic() - start < 4
    assert f"127.0.0.1:{port} failed during connect" in error["message"]
    assert "rackgauge serve" in error["hint"]


def test_a_client_may_start_before_its_server():
    port = free_port()
    with Process(f"bench 127.0.0.1:{port} {BRIEF} --timeout 30") as client:
        time.sleep(0.3)
        with Process(f"serve --port {port}"):
            client.finish()


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
def test_finished_steps_are_still_written(tmp_path, blow):
    files = "--json run.json --csv run.csv --hlog run.hlog"
    with Process(f"bench {TWO_STEPS_AND_MORE} --timeout 0.5 {files}", cwd=tmp_path) as client:
        peer = int(client.await_text(r"pid (\d+)").group(1))
        client.await_text(SECOND_ROW)
        os.kill(peer, blow)
        client.finish(1)
    result = strict_json((tmp_path / "run.json").read_text())
    steps = result["steps"] + ([result["unfinished_step"]] if result["unfinished_step"] else [])
    assert [step["target_ops_per_s"] for step in steps[:2]] == [1000, 2000]
    assert len((tmp_path / "run.csv").read_text().splitlines()) == len(steps) + 1
    assert (tmp_path / "run.hlog").read_text().count("#[Step") == len(steps)
    assert not is_running(peer)


@pytest.mark.parametrize("blow", ["peer-frozen", "peer-killed", "hangup"])
def test_a_step_that_is_cut_short_is_in_every_output(tmp_path, blow):
    line = "--qps 1k --duration 50 --warmup 0 --wait sleep --timeout 1 --require 'p99<1h'"
    with Process(f"bench {line} --json r.json --csv r.csv --hlog r.hlog --html r.html", cwd=tmp_path) as client:
        peer = int(client.await_text(r"pid (\d+)").group(1))
        time.sleep(0.7)
        if blow == "hangup":
            client.signal(signal.SIGHUP)
        else:
            os.kill(peer, signal.SIGSTOP if blow == "peer-frozen" else signal.SIGKILL)
        client.finish(130 if blow == "hangup" else 1)
    result = strict_json((tmp_path / "r.json").read_text())
    step = result["unfinished_step"]
    assert result["outcome"] == ("inconclusive" if blow == "hangup" else "fail")
    assert step["ops"] > 100 and step["counters"]["client"]["cpu_ns"] > 0
    assert f",{step['ops']},{step['unsent_ops']}," in (tmp_path / "r.csv").read_text().splitlines()[1]
    assert (tmp_path / "r.hlog").read_text().count(",HISTF") == len(step["intervals"])
    assert "unfinished" in (tmp_path / "r.html").read_text()


@pytest.mark.parametrize("load", ["--qps 2k", ""], ids=["paced", "unpaced"])
def test_a_peer_that_is_frozen_past_the_windows_end_fails_a_latency_limit(server, load):
    line = f"bench {server.address} {load} --warmup 0 --duration 1.5 --wait sleep --require 'p99<100ms' --json -"
    with Process(line) as client:
        client.await_text("achieved")
        time.sleep(0.4)
        server.signal(signal.SIGSTOP)
        time.sleep(1.5)
        server.signal(signal.SIGCONT)
        [step] = client.finish(3).json["steps"]
    assert step["stalls"]["total_ns"] > 1.2e9
    assert not load or step["response_ns"]["p99"] > 1e9


def test_the_two_ends_have_poisson_streams_of_their_own():
    line = "--bidirectional --arrival poisson --sweep 1k,2k,3k --sweep-duration 200ms --warmup 0 --wait sleep"
    due = [[worker["ops"] + worker["unsent_ops"] for worker in step["workers"]] for step in bench(line)["steps"]]
    assert any(ours != theirs for ours, theirs in due)


def test_ctrl_c_keeps_the_steps_and_exits_130():
    with Process(f"bench {TWO_STEPS_AND_MORE} --json -", start_new_session=True) as client:
        client.await_text(SECOND_ROW)
        os.killpg(client.pid, signal.SIGINT)
        result = client.finish(130).json
    assert result["status"] == "interrupted"
    assert len(result["steps"]) >= 2
    assert not is_running(result["peer"]["own_process"])


def test_ctrl_c_works_while_nobody_reads_the_table(tmp_path):
    reader, writer = os.pipe()
    os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096)))
    with Server() as server, Process(f"bench {server.address} --json {tmp_path}/run.json", stdout=writer) as client:
        server.await_text("echo over tcp")
        time.sleep(0.3)
        client.signal(signal.SIGINT)
        client.finish(130)
    assert strict_json((tmp_path / "run.json").read_text())["status"] == "interrupted"
    os.close(reader)
    os.close(writer)


@pytest.mark.parametrize("transport", ["shm", "tcp"])
def test_kill_9_leaves_nothing_behind(tmp_path, transport):
    shared_before = set(Path("/dev/shm").iterdir())
    line = f"bench --transport {transport} --duration 50 --json run.json"
    with Process(line, cwd=tmp_path, env={"TMPDIR": str(tmp_path)}) as client:
        peer = int(client.await_text(r"pid (\d+)").group(1))
    wait_for(lambda: not is_running(peer), "the peer to end")
    assert not list(tmp_path.iterdir())
    assert set(Path("/dev/shm").iterdir()) <= shared_before


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
def test_a_server_outlives_a_lost_client_and_frees_what_it_held(blow):
    with Server("--timeout 0.5") as server:
        descriptors = Path(f"/proc/{server.pid}/fd")
        idle = len(list(descriptors.iterdir()))
        with Process(f"bench {server.address} --transport shm --threads 2 --duration 50 --timeout 0.5") as client:
            client.await_text("achieved")
            client.signal(blow)
            server.await_text("failed during")
        wait_for(lambda: len(list(descriptors.iterdir())) == idle, "its descriptors to close")
        assert "memfd:rackgauge" not in Path(f"/proc/{server.pid}/maps").read_text()
        assert bench(f"{server.address} {BRIEF}")["status"] == "ok"


def test_a_server_that_is_stopped_tells_its_clients(server):
    with Process(f"bench {server.address} --duration 50") as client:
        client.await_text("achieved")
        server.signal(signal.SIGTERM)
        assert "the server was told to stop" in client.finish(1).err
    server.finish(0)
