"""Filesystems: real mounts, in a mount namespace that each test makes."""

import contextlib
import os
import struct
import subprocess
import threading
import time

import pytest
from agents import Agent, once
from canned_host import put
from harness import PATIENCE_S, is_running, wait_for

FUSE_LOOKUP, FUSE_FORGET, FUSE_GETATTR, FUSE_STATFS, FUSE_INIT = 1, 2, 3, 17, 26


def of_mount(series, point):
    """By the rest of the family's name."""
    ours = {key: value for key, value in series.items() if f'mountpoint="{point}"' in key}
    return {key.partition("{")[0].removeprefix("node_filesystem_"): value for key, value in ours.items()}


@pytest.mark.parametrize(
    ("file", "line"),
    [("1/mountinfo", "9 1 8:1 / {} rw shared:1 - ext4 /dev/a rw,emergency_ro"), ("mounts", "/dev/a {} ext4 ro 0 0")],
)
def test_both_lists_of_mounts_are_read(tmp_path, file, line):
    (tmp_path / "a b").mkdir()
    points = [f"{tmp_path}/a\\040b", f"{tmp_path}/gone", "/dev/shm", f"{tmp_path}/not/this"]
    put(tmp_path / "proc", {file: "\n".join(map(line.format, points))})
    flags = f"--only filesystems --procfs {tmp_path}/proc --without-mount '*/not/'"
    series = once(flags)["filesystems"]["values"]
    real = os.statvfs(tmp_path)
    found = of_mount(series, tmp_path / "a b")
    assert (found["size_bytes"], found["readonly"], found["device_error"]) == (real.f_blocks * real.f_frsize, 1, 0)
    assert of_mount(series, tmp_path / "gone") == {"device_error": 1, "readonly": 1}
    assert not any("/dev/shm" in key or "/not/" in key for key in series)


class Host:
    """Its process 1 stands for the host's."""

    def __init__(self, stack):
        words = ["unshare", "--mount", "--pid", "--kill-child", "--mount-proc", "sh", "-c", "echo; exec sleep 120"]
        outer = stack.enter_context(subprocess.Popen(words, stdout=subprocess.PIPE))
        stack.callback(outer.kill)
        outer.stdout.readline()
        self.enter = f"nsenter --mount=/proc/{outer.pid}/ns/mnt --pid=/proc/{outer.pid}/ns/pid_for_children"
        self.enter_mounts = f"nsenter --mount=/proc/{outer.pid}/ns/mnt"

    def shell(self, script, **options):
        subprocess.run([*self.enter.split(), "sh", "-ec", script], check=True, timeout=PATIENCE_S, **options)


@pytest.fixture
def host():
    with contextlib.ExitStack() as stack:
        yield Host(stack)


@pytest.mark.mounts
def test_a_sandbox_makes_no_filesystem_read_only_and_lends_none_its_figures(host, tmp_path):
    host.shell(f"""cd {tmp_path}; mkdir data home
        mount -t tmpfs -o size=1M under data; mount -t tmpfs -o size=4M,nr_inodes=10 top data
        head -c 1M /dev/zero > data/file; mount -t tmpfs home home""")
    # As systemd does for ProtectSystem=strict and ProtectHome=yes.
    sandbox = f'mount -o remount,bind,ro {tmp_path}/data; mount -t tmpfs cover {tmp_path}/home; exec "$0" "$@"'
    series = once("--only filesystems", prefix=f"{host.enter} unshare --mount sh -ec '{sandbox}'")["filesystems"][
        "values"
    ]
    sizes = {"size_bytes": 4 << 20, "free_bytes": 3 << 20, "avail_bytes": 3 << 20, "files": 10, "files_free": 8}
    assert of_mount(series, tmp_path / "data") == sizes | {"readonly": 0, "device_error": 0, "mount_info": 1}
    assert not any('device="under"' in key for key in series)
    assert of_mount(series, tmp_path / "home") == {"device_error": 1, "readonly": 0}


@pytest.mark.mounts
def test_in_a_container_the_hosts_mounts_are_those_below_rootfs(host, tmp_path):
    host.shell(f"cd {tmp_path}; mount -t tmpfs root .; cd {tmp_path}; mkdir data; mount -t tmpfs -o size=4M data data")
    series = once(f"--only filesystems --rootfs {tmp_path}", prefix=host.enter)["filesystems"]["values"]
    assert {key.split('"')[-2] for key in series} == {"/", "/data"}
    assert of_mount(series, "/data")["size_bytes"] == 4 << 20


class FuseServer:
    """Answers a statfs or a lookup only while `answers` is set. No signal ends the wait for one that it has taken."""

    def __init__(self, host, point):
        self.device = os.open("/dev/fuse", os.O_RDWR)
        self.answers = threading.Event()
        self.taken = 0
        point.mkdir()
        options = f"fd={self.device},rootmode=40000,user_id=0,group_id=0"
        host.shell(f"mount -i -t fuse -o {options} server {point}", pass_fds=[self.device])
        threading.Thread(target=self.serve, daemon=True).start()

    def serve(self):
        with contextlib.suppress(OSError):
            while True:
                code, unique, node = struct.unpack_from("=4xIQQ", os.read(self.device, 1 << 20))
                if code == FUSE_FORGET:
                    continue
                if code in (FUSE_STATFS, FUSE_LOOKUP):
                    self.taken += 1
                    self.answers.wait(PATIENCE_S)
                # Every name is the folder with inode 2, and nothing may be cached.
                folder = struct.pack("=Q52x2I20x", 2 if code == FUSE_LOOKUP else node, 0o40755, 2)
                body = {
                    FUSE_INIT: struct.pack("=4I2HI40x", 7, 31, 0, 0, 0, 0, 4096),
                    FUSE_STATFS: struct.pack("=5Q3I28x", 1000, 200, 100, 50, 5, 65536, 255, 512),
                    FUSE_LOOKUP: struct.pack("=Q32x", 2) + folder,
                    FUSE_GETATTR: bytes(16) + folder,
                }.get(code, b"")
                os.write(self.device, struct.pack("=IiQ", 16 + len(body), 0 if body else -38, unique) + body)
        os.close(self.device)


@pytest.mark.mounts
@pytest.mark.skipif(not os.path.exists("/dev/fuse"), reason="needs FUSE")
def test_a_hung_mount_stalls_nothing_else_and_comes_back(host, tmp_path):
    servers = [FuseServer(host, tmp_path / f"hung{number}") for number in range(5)]
    host.shell(f"mkdir {tmp_path}/later; mount -t tmpfs -o size=4M later {tmp_path}/later")
    labels = f'device="server",fstype="fuse",mountpoint="{tmp_path}/hung0"'
    timeout = "node_filesystem_device_error{" + labels.replace(",", ',device_error="mountpoint timeout",', 1) + "}"
    samples = 'rackgauge_source_samples_total{source="filesystems"}'
    try:
        start = time.monotonic()
        series = once("--only filesystems", prefix=host.enter_mounts)["filesystems"]["values"]
        assert time.monotonic() - start < 10
        assert series[timeout] == 1 and of_mount(series, tmp_path / "later")["size_bytes"] == 4 << 20
        for server in servers:
            server.answers.set()
        with Agent("--only filesystems,load --period filesystems=50ms", prefix=host.enter_mounts) as agent:
            # Its blocks are counted in the fragment size, not in the size that it likes to transfer.
            agent.await_series(f"node_filesystem_size_bytes{{{labels}}}", lambda value: value == 1000 * 512)
            servers[0].answers.clear()
            series = agent.await_series(timeout)
            assert of_mount(series, tmp_path / "hung0").keys() == {"device_error", "readonly"}
            series = agent.await_series(samples, lambda value: value > series[samples] + 5)
            assert "node_load1" in series and of_mount(series, tmp_path / "hung1")["avail_bytes"] == 100 * 512
            assert len(os.listdir(f"/proc/{agent.pid}/task")) < 15
            servers[0].answers.set()
            agent.await_series(f"node_filesystem_device_error{{{labels}}}", lambda value: value == 0)
            servers[0].answers.clear()
            taken = servers[0].taken
            wait_for(lambda: servers[0].taken > taken, "another call")
        assert not is_running(agent.pid)
    finally:
        for server in servers:
            server.answers.set()


@pytest.mark.mounts
@pytest.mark.skipif(not os.path.exists("/dev/fuse"), reason="needs FUSE")
def test_a_local_mount_below_a_hung_one_does_not_keep_the_agent_from_ending(host, tmp_path):
    server = FuseServer(host, tmp_path / "remote")
    server.answers.set()
    host.shell(f"mount -t tmpfs below {tmp_path}/remote/below")
    server.answers.clear()
    try:
        series = once("--only filesystems", prefix=f"timeout -s KILL 10 {host.enter_mounts}")["filesystems"]["values"]
        assert of_mount(series, tmp_path / "remote/below")["device_error"] == 1
    finally:
        server.answers.set()
