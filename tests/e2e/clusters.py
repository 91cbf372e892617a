"""Jobs under Open MPI: on this host, or on network namespaces that stand for hosts."""

import os
import shlex
import subprocess
from pathlib import Path

from harness import PATIENCE_S, Process, strict_json, wait_for

MPIRUN = "mpirun --allow-run-as-root --oversubscribe --bind-to none"
ON_MANAGEMENT = (
    "env OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,tcp OMPI_MCA_btl_tcp_if_include=mgmt OMPI_MCA_oob_tcp_if_include=mgmt"
)
# For a machine that is busy with other things.
ONLY_TENFOLD = "--latency-floor 10ms --tail-floor 100ms"
NO_OUTLIERS = "--bandwidth-ratio 0 --latency-ratio 0 --tail-ratio 0"

# What mpirun calls in place of ssh.
REMOTE_SHELL = """#!/bin/sh
host=$1
shift
exec ip netns exec "{prefix}-$host" unshare --uts sh -c "hostname $host; $*"
"""


class Job(Process):
    def __init__(self, line, launcher, **options):
        super().__init__(f"mesh {line}", prefix=launcher, stdin=subprocess.DEVNULL, **options)

    # A launcher that is killed leaves its ranks behind.
    def __exit__(self, *details):
        self.popen.terminate()
        self.popen.wait(PATIENCE_S)
        super().__exit__(*details)

    def pid_of_rank(self, rank):
        for task in Path(f"/proc/{self.pid}/task").iterdir():
            for child in (task / "children").read_text().split():
                if f"OMPI_COMM_WORLD_RANK={rank}".encode() in Path(f"/proc/{child}/environ").read_bytes().split(b"\0"):
                    return int(child)
        raise AssertionError(f"there is no rank {rank}")


def on_this_host(ranks):
    return f"{MPIRUN} -np {ranks} --mca btl self,vader"


def mesh(line, launcher, status=0, **options):
    with Job(f"{line} --json -", launcher, **options) as job:
        return job.finish(status).json


def named(result, key="suspects"):
    return [(suspect["kind"], suspect["ranks"]) for suspect in result[key]]


def journal_lines(path):
    text = path.read_text() if path.exists() else ""
    return [strict_json(line) for line in text[: text.rfind("\n") + 1].splitlines()]


def await_cells(path, count):
    wait_for(lambda: sum("status" in line for line in journal_lines(path)) >= count, "the journal")


def command(line):
    subprocess.run(shlex.split(line), check=True, timeout=PATIENCE_S)


class Cluster:
    """Hosts node0, node1... Each has a port on two bridges: `mgmt` carries MPI, and `data` is there to be broken."""

    SUBNETS = (("mgmt", "198.51.100"), ("data", "192.0.2"))

    def __init__(self, size, folder):
        self.prefix = f"rackgauge-{os.getpid()}"
        self.hosts = [f"node{rank}" for rank in range(size)]
        self.shell = folder / "remote-shell"
        self.shell.write_text(REMOTE_SHELL.format(prefix=self.prefix))
        self.shell.chmod(0o755)

    def __enter__(self):
        for host in ["switch", *self.hosts]:
            command(f"ip netns add {self.prefix}-{host}")
            self.ip(host, "link set lo up")
        for name, subnet in self.SUBNETS:
            self.ip("switch", f"link add name {name} up type bridge")
            for rank, host in enumerate(self.hosts):
                self.ip(
                    "switch", f"link add name {name}{rank} up type veth peer name {name} netns {self.prefix}-{host}"
                )
                self.ip("switch", f"link set dev {name}{rank} master {name}")
                self.ip(host, f"address add {subnet}.{rank + 1}/24 dev {name}")
                self.ip(host, f"link set dev {name} up")
        self.ip("switch", "address add 198.51.100.254/24 dev mgmt")
        return self

    def __exit__(self, *_):
        for host in ["switch", *self.hosts]:
            command(f"ip netns delete {self.prefix}-{host}")

    def ip(self, host, line):
        command(f"ip -n {self.prefix}-{host} {line}")

    def drop(self, rank, condition):
        """Drops what arrives on that rank's `data` and meets the condition."""
        rules = "add table ip faults; add chain ip faults in { type filter hook input priority 0; }; "
        rules += f"add rule ip faults in iifname data {condition} drop"
        command(f"ip netns exec {self.prefix}-node{rank} nft '{rules}'")

    def limit(self, rank, rate, sender=None):
        """Slows what the switch hands to that rank's `data`: all of it, or one sender's."""
        tc = f"tc -n {self.prefix}-switch {{}} add dev data{rank}".format
        source = "192.0.2.0/24" if sender is None else f"192.0.2.{sender + 1}"
        command(f"{tc('qdisc')} root handle 1: htb")
        command(f"{tc('class')} parent 1: classid 1:1 htb rate {rate} quantum 1514")
        command(f"{tc('filter')} parent 1: protocol ip u32 match ip src {source} flowid 1:1")

    def lift_limit(self, rank):
        command(f"tc -n {self.prefix}-switch qdisc delete dev data{rank} root")

    def launcher(self, ranks=None):
        return (
            f"ip netns exec {self.prefix}-switch {ON_MANAGEMENT} {MPIRUN} --host {','.join(self.hosts[:ranks])} -N 1 "
            f"--mca plm_rsh_agent {self.shell} --mca plm_rsh_no_tree_spawn 1 --mca rtc ^hwloc"
        )


def from_rank(rank):
    return f"ip saddr 192.0.2.{rank + 1}"
