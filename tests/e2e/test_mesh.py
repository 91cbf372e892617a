"""`mesh` on one host, over loopback."""

import contextlib
import csv
import itertools
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from clusters import MPIRUN, NO_OUTLIERS, Job, await_cells, journal_lines, mesh, named, on_this_host
from fabric import standin
from harness import BUILD, PATIENCE_S, PROGRAM, is_running, run, strict_json, wait_for
from pages import report

mpi = pytest.mark.mpi

BRIEF = f"--warmup 5ms --duration 30ms {NO_OUTLIERS}"


def test_without_a_launcher_it_says_how_to_start():
    if not PROGRAM.with_name("rackgauge-mesh").exists():
        pytest.skip("this build has no MPI")
    message = run("mesh", 2).err
    assert "mpirun" in message
    assert "srun" in message


def test_only_the_helper_needs_mpi(tmp_path):
    assert "libmpi" not in subprocess.run(["ldd", PROGRAM], capture_output=True, text=True, check=True).stdout
    alone = shutil.copy(PROGRAM, tmp_path)
    assert "this build has no MPI" in run("mesh", 1, program=alone).err
    checks = {check["name"]: check for check in run("doctor --json -", program=alone).json["checks"]}
    assert checks["mesh"]["state"] == "warning"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--rounds 0", "--rounds: 0 is out of range"),
        ("--pattern ring", "choose one of pairs, many-to-one, bisection"),
        ("--target 1", "add --pattern many-to-one"),
        ("--pattern bisection --parallel 2", "meant to compete"),
        ("--pattern bisection --sweep auto", "give --sweep the rates"),
        ("--probe beside --iters 5", "use --duration"),
        ("--bandwidth-ratio 80", "use a ratio below 1"),
        ("--latency-ratio 0.5", "use a ratio above 1"),
        ("--transport null", "has no other end"),
        ("--device eth0,,eth1", "not a list of devices"),
        ("--journal -", "must be a file"),
        ("--json same --journal same", "name the same file"),
        ("--json missing/mesh.json", "cannot write"),
        ("--rate 50%", "--rate in %"),
        ("--sweep 10%,50%", "--sweep in %"),
        ("--ssh", "--ssh"),
        ("--expect 1Gbit/s --qps 1k", "this one is paced"),
        ("--oversubscription 1:3", "out of range"),
        ("--memory cuda", "--memory"),
        ("--topology missing.csv", "missing.csv"),
        ("--resume missing", "missing"),
        ("--drain hosts.csv", "ends in .csv"),
    ],
)
def test_a_wrong_request_is_refused_before_mpi_starts(line, message, tmp_path):
    assert message in run(f"mesh {line}", 2, cwd=tmp_path).err


@mpi
def test_a_bandwidth_paces_each_pair_at_each_size():
    with Job("--rate 800kbit/s --size 100,200 --json -", on_this_host(2)) as job:
        job.popen.wait(PATIENCE_S)
    assert {(pair["size_bytes"], pair["target_ops_per_s"]) for pair in job.json["pairs"]} == {(100, 1000), (200, 500)}


@mpi
def test_each_direction_of_each_pair_is_measured_and_saved(tmp_path):
    with Job(f"{BRIEF} --json mesh.json --csv mesh.csv", on_this_host(5), cwd=tmp_path) as job:
        summary = job.finish().out.splitlines()
    result = strict_json((tmp_path / "mesh.json").read_text())
    assert (result["schema"], result["status"], result["suspects"]) == ("rackgauge.mesh/1", "ok", [])
    assert result["finished_rounds"] == 5
    assert sorted((pair["from"], pair["to"]) for pair in result["pairs"]) == list(itertools.permutations(range(5), 2))
    for pair in result["pairs"]:
        assert pair["status"] == "ok"
        assert pair["bytes_per_s"] > 0
        assert 0 < pair["p50_ns"] <= pair["p99_ns"]
    assert {rank["address"] for rank in result["ranks"]} == {"127.0.0.1"}
    assert (result["outcome"], result["findings"]) == ("pass", [])
    assert (summary[0].split()[0], summary[-1]) == ("PASS:", result["verdict"])
    rows = list(csv.DictReader((tmp_path / "mesh.csv").read_text().splitlines()))
    assert sum(row["retest"] == "0" for row in rows) == 20
    assert len(rows) == len(result["pairs"]) + len(result["earlier"])
    assert sorted(path.name for path in tmp_path.iterdir()) == ["mesh.csv", "mesh.json"]


@mpi
def test_a_limit_that_nobody_meets_fails_every_node():
    result = mesh(f"{BRIEF} --retests 1 --require 'p50<1ns'", on_this_host(3), 3)
    assert named(result) == [("node", [0]), ("node", [1]), ("node", [2])]
    assert {pair["reason"] for pair in result["pairs"]} == {"misses p50<1ns"}
    assert "3 of 3 nodes fall short" in result["verdict"]


@mpi
def test_an_automatic_sweep_compares_peaks_of_one_size_and_is_judged_by_its_answer():
    line = f"--sweep auto --sweep-duration 20ms --warmup 0 --size 64,128 --wait sleep --retests 1 {NO_OUTLIERS}"
    result = mesh(f"{line} --require 'rate>1G' --require 'min>1h'", on_this_host(2), 3)
    assert [(norm["step"], norm["pairs"]) for norm in result["fleet"]] == [(1, 2), (15, 2)]
    for sender, size in itertools.product((0, 1), (64, 128)):
        steps = [pair for pair in result["pairs"] if (pair["from"], pair["size_bytes"]) == (sender, size)]
        missed = [(pair["peak"], pair["reason"]) for pair in steps if pair["reason"]]
        assert missed == [(True, "misses rate>1G"), (False, "misses min>1h")]


@mpi
def test_many_to_one_sweeps_with_a_probe_beside_the_load(tmp_path):
    line = "--pattern many-to-one --target 2 --sweep 500,1k --sweep-duration 200ms --size 4K --depth 8 --probe beside"
    result = mesh(f"{line} {NO_OUTLIERS}", on_this_host(4))
    for group, rate in zip(result["groups"], (500, 1000), strict=True):
        shares = [sender["share"] for sender in group["senders"]]
        assert sorted((sender["from"], sender["to"]) for sender in group["senders"]) == [(0, 2), (1, 2), (3, 2)]
        assert sum(shares) == pytest.approx(1, abs=1e-5)
        assert group["fairness"] == pytest.approx(1 / (3 * sum(share**2 for share in shares)), abs=1e-5)
        assert group["bytes_per_s"] == pytest.approx(3 * rate * 4096, rel=0.5)
    assert all(pair["p50_ns"] > 0 for pair in result["pairs"])
    assert "Together Fairness" in report(tmp_path, result).text


@mpi
def test_bisection_crosses_the_middle_both_ways():
    result = mesh(f"{BRIEF} --pattern bisection --qps 1k --rounds 1", on_this_host(4))
    crossings = [sorted((sender["from"], sender["to"]) for sender in group["senders"]) for group in result["groups"]]
    assert crossings == [[(0, 2), (1, 3)], [(2, 0), (3, 1)]]


@mpi
def test_a_transport_with_adapters_is_measured_too():
    result = mesh(f"{BRIEF} --transport urma --size 4K", on_this_host(2), env=standin())
    assert [(pair["status"], "simulated" in pair["flags"]) for pair in result["pairs"]] == [("ok", True)] * 2


@mpi
def test_with_gpu_memory_each_port_names_its_gpu():
    gpu = {"RACKGAUGE_CUDA_LIB": str(BUILD / "standin" / "libcuda.so.1"), "RACKGAUGE_GPU_STANDIN": "untouchable"}
    with Job(
        f"{BRIEF} --transport urma --size 4K --memory cuda --json -", on_this_host(2), env=standin("trace") | gpu
    ) as job:
        result = job.finish().json
    assert [port["memory"][:5] for port in result["rails"][0]["ports"]] == ["cuda:"] * 2
    assert job.err.count("hidden from the CPU") == 4


@mpi
@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP], ids=["dies", "freezes"])
def test_a_lost_rank_ends_the_run_and_is_named(fate, tmp_path):
    journal = tmp_path / "mesh.json.journal"
    with Job("--qps 1k --timeout 0.3 --json mesh.json", on_this_host(5), cwd=tmp_path) as job:
        await_cells(journal, 2)
        victim = job.pid_of_rank(3)
        os.kill(victim, fate)
        job.finish(128 + fate if fate == signal.SIGKILL else 1)
    result = strict_json((tmp_path / "mesh.json").read_text())
    assert (result["status"], result["waiting_for"], named(result)) == ("failed", [3], [("node", [3])])
    assert "waiting for rank 3" in job.err
    assert len(result["pairs"]) == sum("status" in line for line in journal_lines(journal)) >= 2
    wait_for(lambda: not is_running(victim), "the rank to be ended")


@mpi
def test_a_rank_that_keeps_stalling_is_named_as_a_host(tmp_path):
    journal = tmp_path / "journal"
    with Job(f"--qps 2k --depth 8 --warmup 0 --journal {journal} --json -", on_this_host(3)) as job:
        wait_for(lambda: journal_lines(journal), "the first round")
        victim = os.pidfd_open(job.pid_of_rank(2))
        deadline = time.monotonic() + PATIENCE_S
        with contextlib.suppress(ProcessLookupError):
            while job.popen.poll() is None and time.monotonic() < deadline:
                for change, seconds in ((signal.SIGSTOP, 0.08), (signal.SIGCONT, 0.02)):
                    signal.pidfd_send_signal(victim, change)
                    time.sleep(seconds)
        os.close(victim)
        result = job.finish(3).json
    assert (named(result), result["suspects"][0]["side"]) == ([("node", [2])], "host"), result["verdict"]


@mpi
def test_a_frozen_rank_0_ends_the_run_too(tmp_path):
    with Job("--qps 1k --timeout 0.1 --json mesh.json", on_this_host(4), cwd=tmp_path) as job:
        await_cells(tmp_path / "mesh.json.journal", 1)
        os.kill(job.pid_of_rank(0), signal.SIGSTOP)
        assert "rank 0 has stopped answering" in job.finish(1).err


@mpi
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGHUP], ids=["SIGINT", "SIGHUP"])
def test_an_interrupted_run_keeps_what_it_has_and_blames_nobody(stop, tmp_path):
    with Job("--qps 1k --json mesh.json", on_this_host(4), cwd=tmp_path) as job:
        await_cells(tmp_path / "mesh.json.journal", 2)
        job.signal(stop)
        job.popen.wait(20)
    result = strict_json((tmp_path / "mesh.json").read_text())
    assert (result["status"], result["outcome"], result["suspects"]) == ("interrupted", "inconclusive", [])
    assert len(result["pairs"]) >= 2
    assert {pair["status"] for pair in result["pairs"]} == {"ok"}


@mpi
def test_a_hang_up_keeps_the_step_that_was_under_way(tmp_path):
    with Job("--qps 1k --warmup 0 --duration 30 --json mesh.json", on_this_host(2), cwd=tmp_path) as job:
        sender, _ = wait_for(lambda: journal_lines(tmp_path / "mesh.json.journal")[1:], "a round")[0]["measuring"][0]
        time.sleep(0.7)
        for pid in [job.pid_of_rank(rank) for rank in {sender, 0}]:
            os.kill(pid, signal.SIGHUP)
        job.popen.wait(20)
    [pair] = strict_json((tmp_path / "mesh.json").read_text())["pairs"]
    assert (pair["status"], pair["bytes_per_s"]) == ("ok", pytest.approx(64_000, rel=0.5))


@mpi
def test_start_up_has_a_deadline(tmp_path):
    with Job("--startup-timeout 0.5 --json mesh.json : -np 1 sleep 30", f"{MPIRUN} -np 2", cwd=tmp_path) as job:
        assert "did not start all ranks within 500 ms" in job.finish(1).err
    result = strict_json((tmp_path / "mesh.json").read_text())
    assert (result["status"], result["error"]["phase"], result["pairs"]) == ("failed", "start-up", [])


@mpi
def test_waiting_ranks_sleep_and_admit_no_stranger(tmp_path):
    journal = tmp_path / "journal"
    with Job(f"--qps 10 --duration 30 --journal {journal}", on_this_host(4)) as job:
        busy = wait_for(lambda: journal_lines(journal)[1:], "the first round")[0]["measuring"][0]
        idle = job.pid_of_rank(max(set(range(4)) - set(busy)))

        def cpu_ns():
            return int(Path(f"/proc/{idle}/schedstat").read_text().split()[0])

        sockets = subprocess.run(["ss", "-Hltnp"], capture_output=True, text=True, check=True).stdout
        [address] = [line.split()[3] for line in sockets.splitlines() if f"pid={idle}," in line]
        assert address.startswith("127.0.0.1:")
        guess = tmp_path / "token"
        guess.write_text("a guess at the secret")
        before = cpu_ns()
        assert "the token is wrong" in run(f"bench {address} --token-file {guess}", 1).err
        run("bench --transport null --qps 10 --wait sleep --duration 1")
        assert cpu_ns() - before < 100e6


@mpi
@pytest.mark.parametrize(
    ("ranks", "line", "message"),
    [(1, "", "only one rank"), (3, "--device nothing0", "interface 'nothing0'"), (3, "--rounds 0", "out of range")],
)
def test_a_job_that_cannot_run_says_so_once(ranks, line, message):
    with Job(line, on_this_host(ranks)) as job:
        assert job.finish(2).err.count(message) == 1
