"""A real Slurm of one node, with its own key and files, inside a network namespace."""

import contextlib
import shlex
import socket
import subprocess
import tempfile
from pathlib import Path

from clusters import ON_MANAGEMENT, Cluster
from harness import PATIENCE_S, wait_for

HOST = socket.gethostname().split(".")[0]

CONFIGURATION = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
NodeName={node} NodeHostname={host} NodeAddr=127.0.0.1 CPUs={cpus}
PartitionName=all Nodes=ALL Default=YES
"""


@contextlib.contextmanager
def daemon(line):
    with subprocess.Popen(shlex.split(line), stdin=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.terminate()
            process.wait(PATIENCE_S)


@contextlib.contextmanager
def slurm_cluster(node=HOST, configure=lambda _folder: "", cpus=1):
    """Gives the prefix of a command that uses it. `configure` gets the folder of slurm.conf, and gives more lines."""
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        folder.chmod(0o755)
        cluster = stack.enter_context(Cluster(1, folder))
        (folder / "slurm.conf").write_text(
            CONFIGURATION.format(host=HOST, node=node, folder=folder, cpus=cpus) + configure(folder)
        )
        # Nothing here uses cgroups, and this plugin, unlike that for v2, starts without any.
        (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
        (folder / "spool").mkdir()
        inside = f"ip netns exec {cluster.prefix}-node0 {ON_MANAGEMENT} SLURM_CONF={folder}/slurm.conf"

        subprocess.run(["mungekey", "--keyfile", folder / "munge.key"], check=True)
        files = (f"--{name}-file {folder}/munge.{name}" for name in ("key", "pid", "seed"))
        stack.enter_context(daemon(f"munged --foreground --socket {folder}/munge.socket {' '.join(files)}"))
        wait_for((folder / "munge.socket").exists, "munged")
        for program in ("slurmctld", "slurmd"):
            stack.enter_context(daemon(f"{inside} {program} -D"))
        state = shlex.split(f"{inside} sinfo --noheader --format %t")
        wait_for(lambda: subprocess.run(state, capture_output=True, check=False).stdout == b"idle\n", "the node")
        yield inside
