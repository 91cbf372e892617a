"""Jobs under MPI: on this host, or on network namespaces that stand for hosts."""

import contextlib
import subprocess
from pathlib import Path

from harness import PATIENCE_S, Process, strict_json, wait_for
from mesh_rack import MPIRUN as MPIRUN
from mesh_rack import ON_MANAGEMENT as ON_MANAGEMENT
from mesh_rack import Cluster as Cluster
from mesh_rack import from_rank as from_rank
from shaped_link import link as switched_link  # noqa: F401

# For a machine that is busy with other things.
ONLY_TENFOLD = "--latency-floor 10ms --tail-floor 100ms"
NO_OUTLIERS = "--bandwidth-ratio 0 --latency-ratio 0 --tail-ratio 0"


class Job(Process):
    def __init__(self, line, launcher, **options):
        super().__init__(f"mesh {line}", prefix=launcher, stdin=subprocess.DEVNULL, **options)

    # A launcher that is killed leaves its ranks behind.
    def __exit__(self, *details):
        self.popen.terminate()
        self.popen.wait(PATIENCE_S)
        super().__exit__(*details)

    def pid_of_rank(self, rank):
        marks = {f"{name}={rank}".encode() for name in ("OMPI_COMM_WORLD_RANK", "PMI_RANK")}
        for pid in descendants(self.pid):
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                if marks & set(Path(f"/proc/{pid}/environ").read_bytes().split(b"\0")):
                    return pid
        raise AssertionError(f"there is no rank {rank}")


def descendants(pid):
    """Each before its own children."""
    for task in Path(f"/proc/{pid}/task").glob("*"):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            for child in map(int, (task / "children").read_text().split()):
                yield child
                yield from descendants(child)


def on_this_host(ranks):
    return f"{MPIRUN} -np {ranks} --mca btl self,vader"


def mesh(line, launcher, status=0, **options):
    with Job(f"{line} --json -", launcher, **options) as job:
        return job.finish(status).json


def named(result, key="suspects"):
    return [(suspect["kind"], suspect["ranks"]) for suspect in result[key]]


def findings(result):
    return [(finding["code"], finding["subjects"]) for finding in result["findings"]]


def journal_lines(path):
    text = path.read_text() if path.exists() else ""
    return [strict_json(line) for line in text[: text.rfind("\n") + 1].splitlines()]


def await_cells(path, count):
    wait_for(lambda: sum("status" in line for line in journal_lines(path)) >= count, "the journal")
