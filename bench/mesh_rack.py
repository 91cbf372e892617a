"""A rack of network namespaces under Open MPI, whose ports can be slowed or broken. The tests use it too."""

import os
import shlex
import subprocess
from pathlib import Path

PATIENCE_S = 60
MPIRUN = "mpirun --allow-run-as-root --oversubscribe --bind-to none"
ON_MANAGEMENT = (
    "env OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,tcp OMPI_MCA_btl_tcp_if_include=mgmt OMPI_MCA_oob_tcp_if_include=mgmt"
)

# What mpirun calls in place of ssh.
REMOTE_SHELL = """#!/bin/sh
host=$1
shift
exec ip netns exec "{prefix}-$host" unshare --uts sh -c "hostname $host; $*"
"""


def command(line: str) -> None:
    subprocess.run(shlex.split(line), check=True, timeout=PATIENCE_S)


def from_rank(rank: int) -> str:
    return f"ip saddr 192.0.2.{rank + 1}"


class Cluster:
    """Hosts node0, node1... Each has a port on two bridges: `mgmt` carries MPI, and `data` is there to be broken."""

    SUBNETS = (("mgmt", "198.51.100"), ("data", "192.0.2"))

    def __init__(self, size: int, folder: Path):
        self.prefix = f"rackgauge-{os.getpid()}"
        self.hosts = [f"node{rank}" for rank in range(size)]
        self.shell = folder / "remote-shell"
        self.shell.write_text(REMOTE_SHELL.format(prefix=self.prefix))
        self.shell.chmod(0o755)

    def __enter__(self) -> "Cluster":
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

    def __exit__(self, *_: object) -> None:
        for host in ["switch", *self.hosts]:
            command(f"ip netns delete {self.prefix}-{host}")

    def ip(self, host: str, line: str) -> None:
        command(f"ip -n {self.prefix}-{host} {line}")

    def add_spare_ports(self) -> None:
        """Gives each host a port `spare` that is up, and has neither a link nor an address."""
        for rank, host in enumerate(self.hosts):
            self.ip("switch", f"link add name spare{rank} type veth peer name spare netns {self.prefix}-{host}")
            self.ip(host, "link set dev spare up")

    def answer_arp_strictly(self, host: str) -> None:
        """Each of that host's interfaces then answers for its own addresses only."""
        command(f"ip netns exec {self.prefix}-{host} sh -c 'echo 1 > /proc/sys/net/ipv4/conf/all/arp_ignore'")
        self.ip(host, "neighbour flush all")

    def set_switch_port(self, rank: int, state: str) -> None:
        self.ip("switch", f"link set dev data{rank} {state}")

    def drop(self, rank: int, condition: str = "") -> None:
        """Drops what arrives on that rank's `data` and meets the condition, until `mend`."""
        rules = "add table ip faults; add chain ip faults in { type filter hook input priority 0; }; "
        rules += f"add rule ip faults in iifname data {condition} drop"
        command(f"ip netns exec {self.prefix}-node{rank} nft '{rules}'")

    def mend(self, rank: int) -> None:
        command(f"ip netns exec {self.prefix}-node{rank} nft flush ruleset")

    def limit(self, rank: int, rate: str, sender: int | None = None) -> None:
        """Slows what the switch hands to that rank's `data`: all of it, or one sender's."""
        tc = f"tc -n {self.prefix}-switch {{}} add dev data{rank}".format
        source = "192.0.2.0/24" if sender is None else f"192.0.2.{sender + 1}"
        command(f"{tc('qdisc')} root handle 1: htb")
        command(f"{tc('class')} parent 1: classid 1:1 htb rate {rate} quantum 1514")
        command(f"{tc('filter')} parent 1: protocol ip u32 match ip src {source} flowid 1:1")

    def lift_limit(self, rank: int) -> None:
        command(f"tc -n {self.prefix}-switch qdisc delete dev data{rank} root")

    def shape(self, host: str, device: str, rate: str) -> None:
        """Slows what leaves by that device, behind a queue that is deep enough never to drop."""
        command(
            f"tc -n {self.prefix}-{host} qdisc add dev {device} root handle 1: tbf rate {rate} burst 128kb limit 8mb"
        )

    def limit_both_ways(self, rank: int, rate: str) -> None:
        self.shape("switch", f"data{rank}", rate)
        self.shape(self.hosts[rank], "data", rate)

    def move_behind_uplink(self, ranks: list[int], rate: str | None = None) -> None:
        """Puts those ranks' `data` on a second bridge, which a link of that rate joins to the first."""
        self.ip("switch", "link add name leaf up type bridge")
        self.ip("switch", "link add name uplink type veth peer name downlink")
        for end, bridge in (("uplink", "leaf"), ("downlink", "data")):
            self.ip("switch", f"link set dev {end} master {bridge} up")
            if rate:
                self.shape("switch", end, rate)
        for rank in ranks:
            self.ip("switch", f"link set dev data{rank} master leaf")

    def drop_on_uplink(self, condition: str) -> None:
        """Drops what arrives at either end of the uplink and meets the condition."""
        rules = "add table bridge faults; add chain bridge faults across { type filter hook forward priority 0; }; "
        rules += f"add rule bridge faults across iifname {{ uplink, downlink }} {condition} drop"
        command(f"ip netns exec {self.prefix}-switch nft '{rules}'")

    def use_jumbo_frames(self) -> None:
        """Sets an MTU of 9,000 on `data`. Hosts send single packets, since a bridge passes any unsegmented one."""
        for rank, host in enumerate(self.hosts):
            self.ip("switch", f"link set dev data{rank} mtu 9000")
            self.ip(host, "link set dev data mtu 9000 gso_max_segs 1")

    def limit_each_connection(self, host: str, bits_per_s: float) -> None:
        """Under the limit that `shape` has put on that host's `data`."""
        command(f"tc -n {self.prefix}-{host} qdisc add dev data parent 1: fq maxrate {bits_per_s:.0f}bit")

    def launcher(self, ranks: int | None = None) -> str:
        return (
            f"ip netns exec {self.prefix}-switch {ON_MANAGEMENT} {MPIRUN} --host {','.join(self.hosts[:ranks])} -N 1 "
            f"--mca plm_rsh_agent {self.shell} --mca plm_rsh_no_tree_spawn 1 --mca rtc ^hwloc"
        )
