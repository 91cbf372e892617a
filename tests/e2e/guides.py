"""Runs the commands of a page of the manual as they are typed, on a rack of network namespaces.

A page's ```sh blocks run in order, in one bash on node0. A ```text block that follows one is its output. The page gives
further instructions in comments, each on a line of its own:

    <!-- test-run: COMMAND -->    Runs what the reader does by other means, such as a repair; see FAULTS.
    <!-- test-status: 3 1 -->     The next block's failing commands exit with these, whatever its output shows.
    <!-- test-skip: REASON -->    The next block cannot run here.
"""

import contextlib
import re
import shutil
import subprocess
import textwrap
from dataclasses import dataclass
from pathlib import Path

from clusters import Cluster
from harness import BUILD
from nodes import STATUS_OF, Node

ROOT = Path(__file__).resolve().parents[2]
PAGE_TIMEOUT_S = 180
SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
# So slow that the link is the limit, even on two busy CPUs. Without --expect, `mesh` passes a veth only above 500mbit.
LINE_RATE = "100mbit"

PART = re.compile(r"^ *(?:<!-- test-(\w+): (.+?) -->|```(\w*)\n((?s:.*?))^ *```)$", re.MULTILINE)
OUTCOME = re.compile(r"^(PASS|FAIL|INCONCLUSIVE)\b", re.MULTILINE)
# A finding has its code in front, and a problem of a GPU capture has it at the end.
CODE = re.compile(r"^(?:error|warning|note) \[([\w-]+)\]|(?:error|warning): .* \[([\w-]+)\]$", re.MULTILINE)

# The commands that a page's test-run comments can use, beside any other.
FAULTS = r"""
# set_rate HOST RATE: of what the switch sends to that host.
set_rate() { tc -n "$rack-switch" qdisc replace dev "mgmt${1#node}" root tbf rate "$2" burst 32kb limit 8mb; }

# lose_packets HOST N: drops every Nth packet that reaches that host.
lose_packets() {
  ssh "$1" "nft 'add table ip faults; add chain ip faults in { type filter hook input priority 0; };
    add rule ip faults in numgen inc mod $2 == $(($2 - 1)) drop'"
}
lose_no_packets() { ssh "$1" nft flush ruleset; }

# start_backup CPU: a process named `backup` takes that CPU for 100 ms at a time.
start_backup() {
  cp /bin/bash "$world/backup"
  taskset -c "$1" chrt --fifo 1 "$world/backup" -c 'while sleep 0.3; do
    end=$((${EPOCHREALTIME/./} + 100000)); while ((${EPOCHREALTIME/./} < end)); do :; done; done' &
  backup=$!
}
stop_backup() { kill "$backup"; }

# set_pcie_width HOST LANES: of that host's adapter mlx5_2.
set_pcie_width() {
  echo "$2" | tee "$world/$1"/sys/bus/pci/devices/0000:{32:02,34:00}.0/current_link_width >/dev/null
}

await_url() { curl -sS -o /dev/null --retry 20 --retry-delay 1 --retry-connrefused "$1"; }
"""

# Like the real ones, ssh and sudo pass on neither the caller's variables nor its PATH.
SSH = """while [ "${{1#-}}" != "$1" ]; do shift; done
host=$1
shift
cd "{world}/$host" || exit 255
exec env -i PATH="{path}" HOME="$PWD" ip netns exec "{rack}-$host" unshare --uts sh -c "hostname $host; $*"
"""
# Only root can read all of a node's hardware, so sudo is where `check` is given the made-up node.
SUDO = """node={world}/$(hostname)
[ "$1 $2" = "rackgauge check" ] && set -- "$@" --sysfs "$node/sys" --procfs "$node/proc" --kernel-log "$node/kernel.log"
exec env -i PATH="{path}" HOME="$HOME" "$@"
"""
# A /run of its own lets a page make namespaces and sockets under any name. The rack's namespaces are carried over.
ENTER = """mount --bind {world}/hosts /etc/hosts
mount --rbind /run/netns {world}/netns
mount -t tmpfs tmpfs /run
mkdir /run/netns
for name in $(cd {world}/netns && echo {rack}-*); do
  touch /run/netns/$name
  mount --bind {world}/netns/$name /run/netns/$name
done
# A high priority keeps other programs out of the figures. With autogroups, it is the session's that counts.
[ ! -e /proc/self/autogroup ] || echo -15 >/proc/self/autogroup
exec nice -n -15 {world}/bin/ssh node0 "cd {world}/checkout && exec bash {world}/page.sh"
"""


@dataclass
class Block:
    line: int
    commands: str
    shown: str = ""
    statuses: list[int] | None = None

    def expected_failures(self):
        """The exit statuses other than 0, in order. Unless the page gives them, they follow from its verdicts."""
        statuses = self.statuses or [STATUS_OF[outcome.lower()] for outcome in OUTCOME.findall(self.shown)]
        return [status for status in statuses if status]


def codes(text):
    return {leading or trailing for leading, trailing in CODE.findall(text)}


def read_blocks(text):
    """What is to be run. Raises ValueError for anything that would otherwise be passed over in silence."""
    blocks, instructions, awaiting_output = [], {}, None
    parts = list(PART.finditer(text))
    if text.count("<!-- test-") + text.count("```") != sum(1 if part[1] else 2 for part in parts):
        raise ValueError("a code block or a test comment is malformed")
    for part in parts:
        instruction, argument, language, body = part.groups()
        line = text.count("\n", 0, part.start()) + 1
        if instruction == "run":
            blocks.append(Block(line, argument))
        elif instruction in ("status", "skip"):
            instructions[instruction] = argument
        elif language == "sh":
            statuses = [int(word) for word in instructions.get("status", "").split()]
            awaiting_output = Block(line, textwrap.dedent(body), statuses=statuses)
            if "skip" not in instructions:
                blocks.append(awaiting_output)
            instructions = {}
        elif language == "text":
            if awaiting_output:
                awaiting_output.shown += textwrap.dedent(body)
        elif language not in ("toml", "yaml", "json", "promql"):
            raise ValueError(f"line {line}: '{instruction or language}' is no known instruction or language")
    return blocks


def script(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


class OneNetwork(Cluster):
    """Hosts with a single port, so that their names lead over the link that is measured."""

    SUBNETS = (("mgmt", "192.0.2"),)


class World:
    """Hosts node0 to node7, each with made-up hardware and a slow port eth0, and a built checkout on node0."""

    def __init__(self, cluster, folder, installed):
        self.cluster, self.folder = cluster, folder
        self.names = {"world": folder, "rack": cluster.prefix, "path": f"{folder}/bin:{SYSTEM_PATH}"}
        for name in ("bin", "netns", "output"):
            (folder / name).mkdir()
        for path, body in (("bin/ssh", SSH), ("bin/sudo", SUDO), ("enter", f"set -e\n{ENTER}")):
            script(folder / path, body.format(**self.names))
        if installed:
            (folder / "bin/rackgauge").symlink_to(BUILD / "bin/rackgauge")
        self.make_hosts()
        self.make_checkout(folder / "checkout")

    def make_hosts(self):
        names = "".join(f"192.0.2.{rank + 1} {host}\n" for rank, host in enumerate(self.cluster.hosts))
        (self.folder / "hosts").write_text(f"127.0.0.1 localhost\n{names}")
        for host in self.cluster.hosts:
            for change in ("mgmt down", "mgmt name eth0", "eth0 up"):
                self.cluster.ip(host, f"link set dev {change}")
            node = Node.server(self.folder / host, gpu=None)
            (node.proc / "sys/kernel/hostname").write_text(f"{host}\n")

    @staticmethod
    def make_checkout(checkout):
        """scripts/run is the real one. scripts/build and scripts/test do nothing, since .ci/run begins with them."""
        shutil.copytree(ROOT / "tests/stored", checkout / "tests/stored")
        (checkout / "build").symlink_to(BUILD)
        (checkout / "scripts").mkdir()
        shutil.copy(ROOT / "scripts/run", checkout / "scripts")
        for name in ("build", "test"):
            script(checkout / "scripts" / name, f"test -x {ROOT}/scripts/{name}")

    def output(self, block):
        path = self.folder / f"output/{block.line}"
        return path.read_text() if path.exists() else ""

    def failures(self, block):
        """The exit statuses other than 0, in order; None if the block did not run to its end."""
        path = self.folder / f"output/{block.line}.statuses"
        *statuses, last = path.read_text().split("\n") if path.exists() else [""]
        return [int(status) for status in statuses] if last == "end" else None

    def run(self, blocks, line_rate):
        lines = ["world={world} rack={rack}".format(**self.names), FAULTS]
        lines += [f"set_rate {host} {line_rate} || exit" for host in self.cluster.hosts]
        lines += ["set -o pipefail", """trap 'echo $? >>"$output.statuses"' ERR"""]
        for block in blocks:
            lines += [f'output=$world/output/{block.line}; exec >>"$output" 2>&1', block.commands]
            lines += ['printf end >>"$output.statuses"']
        (self.folder / "page.sh").write_text("\n".join(lines) + "\n")
        # The PID namespace ends whatever the page leaves running.
        line = ["unshare", "--mount", "--pid", "--mount-proc", "--kill-child", self.folder / "enter"]
        with contextlib.suppress(subprocess.TimeoutExpired):  # The block that hung is then reported as unfinished.
            subprocess.run(line, stdin=subprocess.DEVNULL, timeout=PAGE_TIMEOUT_S, start_new_session=True)

    def differences(self, block):
        """How the block's run differs from what the page shows. Figures and wording are not compared."""
        output, failures = self.output(block), self.failures(block)
        if failures is None:
            yield "it did not run to its end"
        elif failures != block.expected_failures():
            yield f"its commands failed with {failures}, and the page implies {block.expected_failures()}"
        shown, real = OUTCOME.findall(block.shown), OUTCOME.findall(output)
        if shown and shown != real:
            yield f"its outcomes are {real}, and the page shows {shown}"
        if missing := codes(block.shown) - codes(output):
            yield f"it lacks the findings {sorted(missing)}"


def follow(text, folder, installed=True, line_rate=LINE_RATE):
    """Runs a page, and describes each block that does not do what the page shows.

    With `installed=False` the reader has only the source tree, so neither ssh nor sudo finds a rackgauge.
    """
    blocks = read_blocks(text)
    assert blocks, "the page has no commands"
    with OneNetwork(8, folder) as cluster:
        world = World(cluster, folder, installed)
        world.run(blocks, line_rate)
    return [
        f"line {block.line}: {'; '.join(differences)}\n{block.commands}\n{world.output(block)}"
        for block in blocks
        if (differences := list(world.differences(block)))
    ]
