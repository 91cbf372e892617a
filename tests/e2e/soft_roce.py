"""Other adapters than the one that tests/rigs/rdma-vm starts with."""

import contextlib
import re
import subprocess

from harness import BUILD, PATIENCE_S


def system(line):
    subprocess.run(line.split(), check=True, timeout=PATIENCE_S)


@contextlib.contextmanager
def second_adapter():
    """rxe1, on a veth, which has 10 Gbit/s and so is faster than rxe0."""
    system("ip link add quick up type veth peer name other")
    try:
        system("ip link set other up")
        system("ip address add 198.51.100.1/24 dev quick")
        system("rdma link add rxe1 type rxe netdev quick")
        yield
        system("rdma link delete rxe1")
    finally:
        system("ip link delete quick")


def shim(words=""):
    """An environment in which Soft-RoCE behaves as other adapters do. tests/standin/verbs/shim.cpp lists the words."""
    return {"LD_PRELOAD": str(BUILD / "standin" / "verbs-shim.so"), "RACKGAUGE_VERBS_SHIM": words}


def seen_by_shim(process):
    return set(re.findall(r"^verbs shim: (.*)", process.err, re.MULTILINE))
