"""On-demand traces, with the test in the part of the job or the driver."""

import json
import os
import shutil
import signal
import struct
import subprocess
import sys
import time
from pathlib import Path

import pytest
from agents import Agent, Kineto, call, datagram
from canned_host import put
from harness import PATIENCE_S, PROGRAM, Process, run, wait_for
from rgp_files import MHZ, Capture, info, timed_stream

NOBODY = 65534


@pytest.fixture
def agent():
    with Agent("--only load --dyno-port 0") as running:
        yield running


def registered(agent, *details):
    job = Kineto(agent.kineto_dir, *details)
    assert job.poll() == {}
    return job


def trace(agent, flags):
    return Process(f"trace pytorch --socket {agent.socket} --json - {flags}")


def test_it_waits_for_the_file_of_its_own_request(agent, tmp_path):
    job, other = registered(agent, (7, 6), 4711), registered(agent, (8, 6), 12)
    (tmp_path / "out_7.json").write_text('{"trace_id": "1"}')
    with trace(agent, f"--job 4711 --iterations 3 --with-stacks -o {tmp_path}/out.json") as command:
        config = job.await_config()
        assert (config["ACTIVITIES_ITERATIONS"], config["PROFILE_WITH_STACK"]) == ("3", "true")
        assert job.poll(mask=0) == other.poll() == {}
        assert is_still_waiting(command)
        write_trace(tmp_path / "out_7.json", config)
        [result] = command.finish().json["traces"]
    assert (result["file"], result["pid"], result["own_pid"]) == (f"{tmp_path}/out_7.json", os.getpid(), 7)
    assert "no optimizer step" in result["note"]


def is_still_waiting(command):
    time.sleep(0.3)
    return command.popen.poll() is None


def write_trace(path, config):
    put(path.parent, {path.name: json.dumps({"trace_id": config["REQUEST_TRACE_ID"]})})


def test_idle_polls_before_a_trace_begins_are_no_failure(agent):
    by_time, by_steps = registered(agent, (7,), 1), registered(agent, (8,), 2)
    with trace(agent, "--job 2 --iterations 3") as stepped, trace(agent, "--job 1 --duration 2s") as timed:
        by_steps.await_config()
        assert by_time.await_config()["ACTIVITIES_DURATION_MSECS"] == "2000"
        assert not any(job.poll() for job in (by_time, by_steps) * 3)
        assert is_still_waiting(timed)
        assert "wrote nothing" in timed.finish(1).json["traces"][0]["reason"]
        assert is_still_waiting(stepped)
        assert by_steps.poll(mask=0) == by_steps.poll() == by_steps.poll() == {}
        assert "wrote nothing" in stepped.finish(1).json["traces"][0]["reason"]


def test_a_second_request_does_not_disturb_the_first(agent, tmp_path):
    job = registered(agent, (7,))
    with trace(agent, f"-o {tmp_path}/first.json") as first:
        first_config = job.await_config()
        assert job.poll(mask=0) == {}
        assert "withdrawn" in run(f"trace pytorch --socket {agent.socket} --timeout 300ms", 1).out
        with trace(agent, f"-o {tmp_path}/second.json") as second:
            second.await_text("asked 1")
            assert job.poll(mask=0) == {} and is_still_waiting(first)
            # As when the first still waits for a step, or its file is slow to show.
            second_config = job.poll()
            assert is_still_waiting(first)
            for command, name, config in ((first, "first", first_config), (second, "second", second_config)):
                write_trace(tmp_path / f"{name}_7.json", config)
                [result] = command.finish().json["traces"]
                assert (result["file"], result["trace_id"]) == (f"{tmp_path}/{name}_7.json", config["REQUEST_TRACE_ID"])


def test_pids_are_the_kernels_but_dynos_are_the_jobs_own(agent):
    def chosen(pid):
        return [
            each["own_pid"]
            for each in run(f"trace list --socket {agent.socket} --pid {pid} --json -").json["processes"]
        ]

    def chosen_by_dyno(pid):
        return call(agent.dyno_port, fn="setKinetOnDemandRequest", config="", pids=[pid])["processesMatched"]

    # As in a container, whose pids happen to be those of other processes outside it.
    registered(agent, (7, agent.pid))
    assert (chosen(os.getpid()), chosen(os.getppid()), chosen(agent.pid)) == ([7], [7], [])
    assert (chosen_by_dyno(os.getpid()), chosen_by_dyno(agent.pid)) == ([], [7])


def test_a_request_that_is_given_up_is_withdrawn(agent):
    job = registered(agent)
    with trace(agent, "--timeout 300ms") as command:
        assert "withdrawn" in command.finish(1).json["traces"][0]["reason"]
    with trace(agent, "") as command:
        command.await_text("asked 1")
        assert "another request" in run(f"trace pytorch --socket {agent.socket}", 1).out
        command.signal(signal.SIGINT)
        assert command.finish(130).json["status"] == "interrupted"
    wait_for(lambda: call(agent.socket, fn="processes")["processes"][0]["state"] == "idle", "the withdrawal")
    assert job.poll() == {}


def job_process(agent, **options):
    """Polls whenever it reads a line, and prints the size of the answer."""
    program = """
import socket, struct, sys, os
link = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
link.bind(f"{sys.argv[1]}/dynoconfigclient{os.getpid()}")
for _ in sys.stdin:
    link.sendto(struct.pack("=Q32siiqi", 20, b"req", 2, 1, 0, os.getpid()), f"{sys.argv[1]}/dynolog")
    print(len(link.recv(65536)) - 40, flush=True)
"""
    words = [sys.executable, "-c", program, agent.kineto_dir]
    return subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0, **options)


def poll(job):
    job.stdin.write(b"\n")
    return int(job.stdout.readline())


def test_a_job_that_ends_is_reported(agent):
    with job_process(agent) as job:
        poll(job)
        with trace(agent, f"--pid {job.pid}") as command:
            command.await_text("asked 1")
            job.kill()
            job.wait(PATIENCE_S)
            assert "has ended" in command.finish(1).json["traces"][0]["reason"]


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_a_user_can_trace_and_see_only_their_own(agent):
    roots = registered(agent)
    user = {"program": shutil.copy(PROGRAM, agent.kineto_dir), "user": NOBODY, "cwd": "/"}
    line = f"--socket {agent.socket} --json -"
    assert "none of your" in run(f"trace pytorch {line} --pid {os.getpid()} --timeout 200ms", 1, **user).err
    with job_process(agent, user=NOBODY, cwd="/") as own:
        poll(own)
        assert [each["pid"] for each in run(f"trace list {line}", **user).json["processes"]] == [own.pid]
        assert len(run(f"trace list {line}").json["processes"]) == 2
        with Process(f"trace pytorch {line}", **user) as command:
            command.await_text("asked 1 of 1")
            assert poll(own) > 0 and roots.poll() == {}


@pytest.mark.parametrize("name", ["a.txt", "'a\nPROFILE_MEMORY=1.json'", "a#b.json", "a.json.d/b.json"])
def test_a_name_that_kineto_would_misread_is_refused(name):
    run(f"trace pytorch -o /tmp/{name}", 2)


def test_a_job_that_spells_the_folder_otherwise_is_not_answered(agent):
    job = Kineto(f"{agent.kineto_dir}/")
    job.send(job.request())
    agent.await_text("spell it exactly")
    job.link.settimeout(0.1)
    with pytest.raises(TimeoutError):
        job.link.recv(100)


def test_dynologs_calls(agent):
    jobs = [registered(agent, (pid, 6), 55) for pid in (7, 8)]
    request = {"fn": "setKinetOnDemandRequest", "config": "ACTIVITIES_DURATION_MSECS=9", "job_id": 55, "pids": [0]}
    assert call(agent.dyno_port, **request | {"job_id": 56})["processesMatched"] == []
    assert call(agent.dyno_port, **request | {"pids": [8]})["activityProfilersTriggered"] == [8]
    reply = call(agent.dyno_port, **request | {"process_limit": 3})
    assert sorted(reply["processesMatched"]) == [7, 8]
    assert (reply["activityProfilersTriggered"], reply["activityProfilersBusy"]) == ([7], 1)
    assert jobs[0].poll(mask=0) == {}
    assert jobs[0].poll() == {"ACTIVITIES_DURATION_MSECS": "9", "REQUEST_TRACE_ID": reply["traceIds"][0]}
    assert jobs[0].poll() == {}
    jobs[0].send(datagram(b"ctxt", struct.pack("=iiq", 0, 7, 55)))
    assert jobs[0].link.recv(100) == datagram(b"ctxt", struct.pack("=i", 1))
    assert "version" in call(agent.dyno_port, fn="getVersion") and call(agent.dyno_port, fn="nonsense") is None
    for wrong in (
        {"fn": "dcgmProfPause", "duration_s": "long"},
        request | {"pids": "7"},
        request | {"config": "a" * 20_000},
    ):
        assert call(agent.dyno_port, **wrong)["status"].startswith("failed")
    assert "RPC on 127.0.0.1:" in agent.err


def test_polls_are_answered_as_fast_as_they_come(agent):
    job, start = registered(agent), time.monotonic()
    assert not any(job.poll() for _ in range(2000))
    assert time.monotonic() - start < 10


def started(program):
    """A new process has no environment in /proc until its exec is through."""
    wait_for(Path(f"/proc/{program.pid}/environ").read_bytes, "its environment")
    return program.pid


def take(trigger):
    wait_for(trigger.exists, "the trigger file")
    trigger.unlink()


def test_a_capture_is_waited_for_checked_and_repaired(tmp_path):
    content = bytes(Capture(shader=0).stream(timed_stream()))
    environment = {"MESA_VK_TRACE_TRIGGER": "trigger"}
    with (
        subprocess.Popen(["cat"], stdin=subprocess.PIPE, env=environment, cwd=tmp_path) as program,
        Process(f"trace rgp --pid {started(program)} --folder {tmp_path} --json -") as command,
    ):
        take(tmp_path / "trigger")
        with (tmp_path / "game_frame9.rgp").open("wb", buffering=0) as file:
            file.write(content[:900])
            time.sleep(0.3)
            file.write(content[900:])
        result = command.finish().json
    assert [each["rule"] for each in result["problems"]] == ["zero-clock"]
    assert Path(result["capture"]).read_bytes() == content
    assert info(result["file"])["clocks"]["shader"]["hz"] == 2000 * MHZ


def test_each_command_gets_the_capture_of_its_own_program(tmp_path):
    content = bytes(Capture(shader=0).stream(timed_stream()))
    line = f"trace rgp --folder {tmp_path} --json - --trigger {tmp_path}"
    with (tmp_path / "earlier.rgp").open("wb") as earlier, Process(f"{line}/one") as first:
        take(tmp_path / "one")
        earlier.write(content)
        earlier.close()
        assert "another 'trace rgp'" in run(f"{line}/two --timeout 100ms", 1).err
        with Process(f"{line}/two") as second:
            (tmp_path / "one.rgp").write_bytes(content)
            take(tmp_path / "two")
            (tmp_path / "two.rgp").write_bytes(content)
            assert [Path(each.finish().json["capture"]).name for each in (first, second)] == ["one.rgp", "two.rgp"]


def test_why_there_is_no_capture(tmp_path):
    line = f"trace rgp --trigger {tmp_path}/trigger --folder {tmp_path} --timeout"
    assert "no driver took" in run(f"{line} 100ms", 1).err and not list(tmp_path.iterdir())
    with Process(f"{line} 2s") as command:
        take(tmp_path / "trigger")
        assert "wrote no capture" in command.finish(1).err
    assert "MESA_VK_TRACE=rgp" in run(f"trace rgp --pid {os.getpid()}", 1).err
