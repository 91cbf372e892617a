"""Who took the CPU, in real runs. What is planted takes half of a CPU or more."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from clusters import NO_OUTLIERS, journal_lines, mesh, on_this_host
from harness import CPUS, Process, Server, bench
from jobs import open_folder
from pages import report
from relay import Relay
from test_surroundings import NOBODY, as_user

pytestmark = pytest.mark.skipif(len(CPUS) < 2, reason="needs two CPUs")
needs_root = pytest.mark.mounts
CLIENT_CPU, SERVER_CPU = CPUS[0], CPUS[-1]
# Unpaced, so that each stall counts by its length, and a few long ones of the machine's own cannot outweigh the rest.
LOAD = f"--transport tcp --cpus {CLIENT_CPU} --warmup 0 --duration 700ms"
OWN_PEER = f"{LOAD} --peer-cpus {SERVER_CPU}"
# It would be markup in a page.
NAME = "<b>backup"


@pytest.fixture
def neighbour(tmp_path):
    (tmp_path / NAME).symlink_to(shutil.which("sh"))

    @contextlib.contextmanager
    def start(cpu=SERVER_CPU):
        with subprocess.Popen(["taskset", "-c", str(cpu), tmp_path / NAME, "-c", "while :; do :; done"]) as process:
            try:
                yield process
            finally:
                process.kill()

    return start


def first_at(end, result):
    return next(each for each in result["steps"][0]["tail"]["culprits"] if each["end"] == end and "own" not in each)


def skip_unless_cpus_can_be_recorded(result):
    if reason := result["steps"][0]["tail"]["reasons"].get("client_culprits"):
        pytest.skip(reason)


@needs_root
@pytest.mark.parametrize(("end", "flags"), [("server", ""), ("client", ""), ("server", "--reverse")])
def test_a_busy_neighbour_is_named_in_the_tail_the_finding_and_the_page(neighbour, tmp_path, end, flags):
    cpu = SERVER_CPU if end == "server" else CLIENT_CPU
    with neighbour(cpu) as busy:
        result = bench(f"{OWN_PEER} {flags}")
    skip_unless_cpus_can_be_recorded(result)
    culprit = first_at(end, result)
    assert (culprit["kind"], culprit["name"], culprit["pid"], culprit["cpus"]) == ("process", NAME, busy.pid, [cpu])
    assert 0.1 < culprit["share"] <= result["steps"][0]["tail"]["shares"][end] + 1e-6
    assert any(NAME in each["message"] for each in result["findings"] if each["code"] == "busy-host")
    assert f"`{NAME}` (pid {busy.pid}) ran on the {end}'s CPU {cpu}" in report(tmp_path, result).text


@needs_root
def test_a_neighbour_that_has_exited_is_named(neighbour):
    with Process(f"bench {OWN_PEER.replace('700ms', '2')} --json -") as client:
        client.await_text("achieved")
        time.sleep(0.3)
        with neighbour() as brief:
            time.sleep(0.6)
        result = client.finish().json
    skip_unless_cpus_can_be_recorded(result)
    assert (NAME, brief.pid) in [(each["name"], each["pid"]) for each in result["steps"][0]["tail"]["culprits"]]


@needs_root
def test_who_runs_while_the_server_is_stopped_is_no_culprit(neighbour):
    line = f"--transport tcp --cpus {CLIENT_CPU} --qps 100 --depth 128 --warmup 0 --duration 2 --json -"
    with Server(f"--cpus {SERVER_CPU}") as server, Process(f"bench {server.address} {line}") as client:
        client.await_text("achieved")
        time.sleep(0.5)
        server.signal(signal.SIGSTOP)
        with neighbour():
            time.sleep(0.8)
        server.signal(signal.SIGCONT)
        tail = client.finish().json["steps"][0]["tail"]
    assert tail["shares"]["server"] > 0.8
    assert all(each["share"] < 0.2 for each in tail["culprits"] if each["name"] == NAME)


def test_the_other_end_on_the_same_cpu_is_said_to_be_ours():
    step = bench(f"{LOAD} --peer-cpus {CLIENT_CPU} --size 8M")["steps"][0]
    if "busy-host" in step["flags"]:
        pytest.skip("other programs had that CPU too")
    assert "other-end" in [each.get("own") for each in step["tail"]["culprits"]]


@needs_root
def test_a_plain_user_learns_that_it_was_a_process_and_what_would_name_it(neighbour):
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) <= 0:
        pytest.skip("any user may record whole CPUs here")
    with open_folder() as folder, neighbour():
        result = bench(OWN_PEER, prefix=as_user(NOBODY), program=folder / "rackgauge", cwd=folder)
    culprit = first_at("server", result)
    assert (culprit["kind"], culprit["name"], culprit["pid"]) == ("process", None, None)
    assert "privilege" in culprit["reason"]


HIDEPID = "unshare --mount sh -c 'mount -t proc -o hidepid=2 proc /proc && exec \"$@\"' -"
OWN_PIDS = "unshare --pid --fork --kill-child --mount-proc"


@needs_root
@pytest.mark.parametrize(
    ("prefix", "has_token", "is_told"),
    [
        (as_user(NOBODY), False, True),
        (OWN_PIDS, False, False),
        (f"{HIDEPID} {as_user(NOBODY)}", False, False),
        (OWN_PIDS, True, True),
    ],
    ids=["another user", "another PID namespace", "hidepid", "a token"],
)
def test_a_server_tells_names_only_to_a_client_that_may_know_them(neighbour, token, prefix, has_token, is_told):
    flag = f"--token-file {token}" if has_token else ""
    heard = bytearray()

    def listen(connection, to_server, _, chunk):
        if connection == 0 and not to_server:
            heard.extend(chunk)
        return chunk

    with (
        open_folder() as folder,
        Server(f"--cpus {SERVER_CPU} {flag}") as server,
        Relay(server.port, listen) as relay,
        neighbour() as busy,
    ):
        line = f"{relay.address} {LOAD} {flag}"
        result = bench(line, prefix=prefix, program=folder / "rackgauge", cwd=folder)
    if "naming processes" in result["steps"][0]["tail"]["reasons"].get("server_culprits", ""):
        pytest.skip("the server cannot record whole CPUs")
    assert (NAME.encode() in heard) == is_told
    assert (f'\\"pid\\": {busy.pid},'.encode() in heard) == is_told
    assert (NAME in json.dumps(result)) == is_told


@pytest.mark.mpi
@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_a_mesh_names_the_neighbour_in_its_rows_and_its_journal_keeps_it(neighbour, tmp_path):
    line = f"--wait spin --warmup 0 --duration 400ms --probe none {NO_OUTLIERS} --journal {tmp_path}/journal"
    with neighbour(CLIENT_CPU), neighbour(SERVER_CPU):
        result = mesh(line, on_this_host(2))
    for rows in (result["pairs"], [line for line in journal_lines(tmp_path / "journal") if "status" in line]):
        assert NAME in [each["name"] for row in rows for each in row["tail"]["culprits"]]
