"""Two hosts in network namespaces, cabled to a bridge in a third, whose ports can be slowed or broken."""

import contextlib
import os
import shlex
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tools import PROGRAMS, TIMEOUT_S

PROGRAM = Path(os.environ.get("RACKGAUGE_BUILD", PROGRAMS.parent)) / "bin" / "rackgauge"
ADDRESSES = {"client": "192.0.2.1", "server": "192.0.2.2"}
# Deep enough never to drop.
DEEP_QUEUE = "burst 32kb limit 8mb"


def run(line: str) -> None:
    subprocess.run(shlex.split(line), check=True, timeout=TIMEOUT_S)


def tcp_bytes_per_s(mbit: float) -> float:
    """What TCP carries at that line rate: 1,448 bytes of each frame of 1,514."""
    return mbit * 1e6 / 8 * 1448 / 1514


@dataclass
class Link:
    prefix: str
    server_pid: int = 0

    def inside(self, host: str) -> str:
        """The start of a command line that runs on `client`, `server` or `switch`."""
        return f"nsenter --net=/run/netns/{self.prefix}-{host}"

    def shape(self, mbit: float, queue: str = DEEP_QUEUE) -> None:
        """Sets the rate of both directions."""
        for host in ADDRESSES:
            self.shape_towards(host, mbit, queue)

    def shape_towards(self, host: str, mbit: float, queue: str = DEEP_QUEUE) -> None:
        """Sets the rate at which the switch sends to `client` or `server`."""
        run(f"{self.inside('switch')} tc qdisc replace dev {host} root tbf rate {mbit * 1000:.0f}kbit {queue}")

    def set_hosts_mtu(self, mtu: int) -> None:
        """The switch keeps its 1,500. Hosts send single packets, since a bridge passes any unsegmented one."""
        for host in ADDRESSES:
            run(f"{self.inside(host)} ip link set eth0 mtu {mtu} gso_max_segs 1")

    def drop(self, condition: str = "") -> None:
        """Drops the packets that cross the bridge and meet the nftables condition, until `mend`."""
        rules = "add table bridge faults; add chain bridge faults across { type filter hook forward priority 0; }; "
        run(f"{self.inside('switch')} nft '{rules} add rule bridge faults across {condition} drop'")

    def mend(self) -> None:
        run(f"{self.inside('switch')} nft flush ruleset")

    def start_bench(self, flags: str, result: Path, launcher: str = "") -> "subprocess.Popen[bytes]":
        line = f"{launcher} {self.inside('client')} {PROGRAM} bench {ADDRESSES['server']} {flags} --json {result}"
        return subprocess.Popen(shlex.split(line), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


@contextlib.contextmanager
def link() -> Iterator[Link]:
    """An unshaped link, with `rackgauge serve` listening on its server."""
    made = Link(f"rackgauge-{os.getpid()}")
    with contextlib.ExitStack() as undo:
        for host in ("switch", *ADDRESSES):
            run(f"ip netns add {made.prefix}-{host}")
            undo.callback(run, f"ip netns delete {made.prefix}-{host}")
        switch = f"ip -n {made.prefix}-switch"
        run(f"{switch} link add name fabric up type bridge")
        for host, address in ADDRESSES.items():
            run(f"{switch} link add name {host} up master fabric type veth peer name eth0 netns {made.prefix}-{host}")
            run(f"ip -n {made.prefix}-{host} address add {address}/24 dev eth0")
            run(f"ip -n {made.prefix}-{host} link set eth0 up")
        line = f"{made.inside('server')} {PROGRAM} serve --listen {ADDRESSES['server']} --no-auth"
        server = undo.enter_context(
            subprocess.Popen(shlex.split(line), stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        )
        undo.callback(server.kill)
        assert server.stdout
        server.stdout.readline()  # It says that it listens only once it can serve.
        made.server_pid = server.pid
        yield made
