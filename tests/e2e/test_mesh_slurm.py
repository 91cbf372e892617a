"""`mesh` under the srun of a real Slurm."""

import contextlib
import itertools
import os
import re
import signal
from pathlib import Path

import pytest
from clusters import ONLY_TENFOLD, Job, await_cells, journal_lines, mesh, named
from harness import CPUS, PATIENCE_S, run, strict_json
from nodes import Node
from slurm import slurm_cluster

pytestmark = pytest.mark.slurm

PACED = f"--qps 1k --warmup 0 --duration 100ms {ONLY_TENFOLD}"
# As on most clusters, a job gets only the CPUs that it asks for, and is confined to them.
SHARED_NODES = "SelectType=select/cons_tres\nSelectTypeParameters=CR_CPU\nTaskPlugin=task/affinity\n"


@pytest.fixture(scope="module")
def cluster():
    with slurm_cluster(configure=lambda _folder: SHARED_NODES, cpus=len(CPUS)) as inside:
        yield inside


def advised_line():
    """The help's, for one node, up to the program."""
    return re.sub(r"-N \d+", "-Q -N 1", re.search(r"(salloc .*) rackgauge mesh", run("mesh --help").out).group(1))


@pytest.fixture(scope="module")
def srun(cluster):
    """The help's line, for four ranks."""
    return f"{cluster} {advised_line().replace('--ntasks-per-node 1', '--overcommit --ntasks 4')}"


def test_the_advised_line_gives_a_rank_every_cpu_and_the_nodes_own_memlock(cluster):
    def cpus_and_memlock(line):
        return run(f"{line} sh -c 'echo $(nproc) $(ulimit -l)'", program="env").out.split()

    login = f"{cluster} prlimit --memlock=65536:"
    assert cpus_and_memlock(f"{login} srun -N 1 --ntasks-per-node 1 --exclusive --cpu-bind none") == ["1", "64"]
    assert cpus_and_memlock(f"{login} {advised_line()}") == cpus_and_memlock("")


def test_mpich_runs_under_pmi2(srun):
    result = mesh(f"{PACED} --control-device lo", f"{srun} --mpi=pmi2")
    assert (result["outcome"], len(result["ranks"])) == ("pass", 4)


def test_a_launch_without_mpi_is_named(srun):
    with Job("--control-device lo", f"{srun} --mpi=none") as job:
        assert "wrong MPI" in job.finish(2).err


def test_every_pair_is_measured(srun):
    result = mesh(PACED, srun)
    assert (result["status"], result["suspects"]) == ("ok", [])
    measured = sorted((pair["from"], pair["to"]) for pair in result["pairs"] if pair["status"] == "ok")
    assert measured == list(itertools.permutations(range(4), 2))


def test_the_status_of_a_suspect_comes_through(srun):
    assert len(mesh(f"{PACED} --retests 1 --require 'p50<1ns'", srun, 3)["suspects"]) == 4


def pid_of_task(number, folder):
    """Tasks descend from slurmstepd, so they are known by the folder that only this test's job works in."""
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (process / "cwd").readlink() == folder and f"SLURM_PROCID={number}".encode() in (
                process / "environ"
            ).read_bytes().split(b"\0"):
                return int(process.name)
    raise AssertionError(f"there is no task {number}")


def lose_rank_3(srun, fate, folder):
    with Job("--qps 1k --duration 500ms --timeout 0.5 --json mesh.json", srun, cwd=folder) as job:
        await_cells(folder / "mesh.json.journal", 2)
        os.kill(pid_of_task(3, folder), fate)
        assert job.popen.wait(PATIENCE_S) != 0
    return job.err


def test_a_frozen_rank_ends_the_job_and_is_named(srun, tmp_path):
    assert "waiting for rank 3" in lose_rank_3(srun, signal.SIGSTOP, tmp_path)
    result = strict_json((tmp_path / "mesh.json").read_text())
    assert (result["status"], named(result)) == ("failed", [("node", [3])])


def test_slurm_kills_all_when_a_rank_dies_and_the_journal_is_left(srun, tmp_path):
    assert "task 3: Killed" in lose_rank_3(srun, signal.SIGKILL, tmp_path)
    lines = journal_lines(tmp_path / "mesh.json.journal")
    ordered = [tuple(path) for line in lines for path in line.get("measuring", [])]
    measured = [(line["from"], line["to"]) for line in lines if "status" in line]
    assert measured == ordered[: len(measured)]
    assert len(ordered) - len(measured) <= 1


def test_scontrol_takes_the_list_to_drain(cluster, srun, tmp_path):
    node = Node.server(tmp_path, gpu=None)
    node.train("0000:24:00.0", width=8)
    mesh(f"{PACED} --rounds 1 --sysfs {node.sys} --drain {tmp_path}/drain", srun, 3)
    update = f"{cluster} scontrol update NodeName={(tmp_path / 'drain').read_text()}"
    run(f"{update} State=DRAIN Reason=mesh", program="env")
    assert run(f"{cluster} sinfo --noheader --format %E", program="env").out.split() == ["mesh"]
    run(f"{update} State=RESUME", program="env")
