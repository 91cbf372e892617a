"""On a machine that lacks something, each command gives a right result or a clear error, and never half a file."""

import contextlib
import os
import shlex
import signal
import subprocess
from pathlib import Path

import pytest
from agents import Agent
from canned_host import put
from clusters import Job, on_this_host
from harness import BRIEF, CPUS, PATIENCE_S, Process, Server, bench, run, strict_json, wait_for
from jobs import JOBS, assert_whole, completed, open_folder

NOBODY = 65534
# Processes are counted by user, so this is one that has no others.
STRANGER = 2_000_000_000 + os.getpid()
OLDER = b"an older result\n"

each_job = pytest.mark.parametrize("name", JOBS)
needs_root = pytest.mark.mounts


@pytest.fixture(scope="module")
def folder():
    with open_folder() as path:
        yield path


@pytest.fixture
def out(folder, name):
    """Alone in its folder, which anyone may write to."""
    path = folder / "out" / name
    path.parent.mkdir()
    path.parent.chmod(0o777)
    yield path
    for entry in path.parent.iterdir():
        entry.unlink()
    path.parent.rmdir()


def attempt(folder, out, prefix="", line=None, **options):
    """Its messages go through pipes, which no limit on files touches."""
    with completed(line or JOBS[out.name], folder, out) as whole_line:
        words = [*shlex.split(prefix), folder / "rackgauge", *shlex.split(whole_line)]
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "cwd": folder} | options
        return subprocess.run(words, text=True, timeout=PATIENCE_S, check=False, **options)


def assert_done(done, out):
    assert done.returncode == 0, done.stderr
    assert_whole(out)
    assert list(out.parent.iterdir()) == [out]


def assert_refused(done, status, cause):
    assert done.returncode == status, done.stderr
    assert cause in done.stderr and "\nhint: " in done.stderr


def assert_untouched(out):
    assert list(out.parent.iterdir()) == [out] and out.read_bytes() == OLDER


def as_user(user):
    return f"setpriv --reuid {user} --regid {user} --clear-groups"


class Mounts:
    """A mount namespace that ends with the test."""

    def __init__(self, *commands):
        script = " && ".join([*commands, "echo", "exec cat"])
        self.holder = subprocess.Popen(
            ["unshare", "--mount", "sh", "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )

    def __enter__(self):
        assert self.holder.stdout.readline() == b"\n"
        return self

    def __exit__(self, *_):
        self.holder.communicate(timeout=PATIENCE_S)

    def enter(self, folder):
        return f"nsenter --mount --target {self.holder.pid} env --chdir {folder}"

    def view(self, path):
        return Path(f"/proc/{self.holder.pid}/root{path}")


def small_disk(path, pages):
    return Mounts(f"mount -t tmpfs -o nr_blocks={pages} small {path}")


@each_job
def test_a_write_that_fails_midway_keeps_the_older_file(folder, out):
    out.write_bytes(OLDER)
    assert_refused(attempt(folder, out, "prlimit --fsize=40"), 1, "File too large")
    assert_untouched(out)


@needs_root
@each_job
def test_a_full_disk(folder, out):
    with small_disk(out.parent, 1) as disk:
        disk.view(out).write_bytes(OLDER)
        assert_refused(attempt(folder, out, disk.enter(folder)), 2, "No space left")
        assert_untouched(disk.view(out))


@needs_root
@pytest.mark.parametrize("name", ["bench.html", "report.html"])
def test_a_disk_that_fills_while_it_writes(folder, out):
    with small_disk(out.parent, 2) as disk:
        disk.view(out).write_bytes(OLDER)
        assert_refused(attempt(folder, out, disk.enter(folder)), 1, "No space left")
        assert_untouched(disk.view(out))


@needs_root
@pytest.mark.mpi
@pytest.mark.parametrize(("pages", "status"), [(1, 2), (2, 1)], ids=["full", "fills"])
def test_a_full_disk_under_mesh(tmp_path, pages, status):
    with small_disk(tmp_path, pages) as disk:
        disk.view(tmp_path / "mesh.json").write_bytes(OLDER)
        launcher = f"{disk.enter(tmp_path)} {on_this_host(3)}"
        with Job("--warmup 0 --duration 20ms --retests 1 --json mesh.json", launcher) as job:
            assert "cannot write 'mesh.json': No space left" in job.finish(status).err
        assert disk.view(tmp_path / "mesh.json").read_bytes() == OLDER
        for journal in disk.view(tmp_path).glob("*.journal"):
            assert all(map(strict_json, journal.read_text().splitlines()))


@needs_root
def test_a_recording_goes_on_in_whole_lines_when_there_is_room_again(tmp_path):
    dropped = 'rackgauge_output_dropped_total{output="record"}'
    with small_disk(tmp_path, 2) as disk:
        disk.view(tmp_path / "ballast").write_bytes(OLDER)
        with Agent("--only load --record run.jsonl", interval="2ms", prefix=disk.enter(tmp_path)) as agent:
            agent.await_series(dropped, lambda value: value > 0)
            recording = disk.view(tmp_path / "run.jsonl")
            disk.view(tmp_path / "ballast").unlink()
            wait_for(lambda: recording.stat().st_size > 1.5 * os.sysconf("SC_PAGESIZE"), "further lines")
            assert "No space left" in agent.err
        assert_whole(recording)


def test_a_recording_through_standard_output_keeps_whole_lines_too(tmp_path):
    with (
        (tmp_path / "run.jsonl").open("w") as file,
        Agent("--only load --json -", interval="2ms", prefix="prlimit --fsize=3000", stdout=file) as agent,
    ):
        agent.await_series('rackgauge_output_dropped_total{output="stdout"}', lambda value: value > 1)
    assert_whole(tmp_path / "run.jsonl")


@needs_root
@each_job
def test_a_read_only_folder(folder, out):
    with Mounts(f"mount -t tmpfs -o ro fixed {out.parent}") as mounts:
        assert_refused(attempt(folder, out, mounts.enter(folder)), 2, "Read-only file system")


@needs_root
@pytest.mark.parametrize("name", ["bench.json"])
def test_a_file_that_cannot_be_replaced_is_refused_before_the_run(folder, out):
    line = "bench --duration 1h --json {out}"
    out.write_bytes(OLDER)
    with Mounts(f"mount --bind {out} {out}") as mounts:
        assert_refused(attempt(folder, out, mounts.enter(folder), line), 2, "is itself a mount point")
    out.chmod(0o666)
    out.parent.chmod(0o1777)
    assert_refused(attempt(folder, out, as_user(NOBODY), line), 2, "belongs to another user")
    assert_untouched(out)


@needs_root
@pytest.mark.parametrize("name", ["cpu.json"])
def test_a_file_that_root_replaces_stays_its_owners(folder, out):
    out.write_bytes(OLDER)
    out.chmod(0o600)
    os.chown(out, NOBODY, NOBODY)
    assert_done(attempt(folder, out), out)
    assert (out.stat().st_uid, out.stat().st_gid, out.stat().st_mode & 0o777) == (NOBODY, NOBODY, 0o600)


@needs_root
@pytest.mark.parametrize("name", ["repair.rgp"])
def test_files_are_written_without_proc(folder, out):
    with Mounts() as mounts:
        hidden = f"{mounts.enter(folder)} sh -c 'mount -t tmpfs empty /proc/$$/fd && exec \"$@\"' -"
        assert_done(attempt(folder, out, hidden), out)


def test_a_killed_command_leaves_no_draft(tmp_path):
    with Process("trace rgp --trigger trigger --folder . --json out.json", cwd=tmp_path) as command:
        wait_for((tmp_path / "trigger").exists, "the trigger file")
        command.signal(signal.SIGKILL)
        command.finish(-signal.SIGKILL)
    assert [path.name for path in tmp_path.iterdir()] == ["trigger"]


@contextlib.contextmanager
def unread_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        yield pipe


@each_job
def test_a_reader_that_has_left_does_not_cost_the_file(folder, out):
    with unread_pipe() as pipe:
        assert_done(attempt(folder, out, stdout=pipe, stderr=pipe), out)


@each_job
def test_a_result_that_goes_to_a_closed_pipe_is_an_error(folder, out):
    with unread_pipe() as pipe:
        done = attempt(folder, out, line=JOBS[out.name].replace("{out}", "/dev/stdout"), stdout=pipe)
    assert_refused(done, 1, "Broken pipe")


@each_job
@pytest.mark.parametrize("redirection", [">/dev/full", "<&- >&- 2>&-", ">&-"], ids=["full", "none", "closed"])
def test_a_lost_table_is_an_error_and_does_not_cost_the_file(folder, out, redirection):
    done = attempt(folder, out, f"sh -c 'exec \"$@\" {redirection}' -")
    has_table = out.name not in ("stat.json", "profile.json", "history.jsonl", "report.html")
    assert done.returncode == has_table, done.stderr
    assert not has_table or "2>&-" in redirection or "cannot write the output" in done.stderr
    assert_whole(out)


def test_counts_that_are_lost_are_no_success():
    with open("/dev/full", "wb") as full:
        run("stat -e page-faults -- true", 1, stderr=full)
        run("stat -e page-faults -- sh -c 'exit 7'", 7, stderr=full)
        assert "No space left" in run("agent --listen off --socket off --no-kineto --json -", 2, stdout=full).err


@needs_root
@each_job
def test_a_user_without_root_in_a_small_container(folder, out):
    """One CPU, a full /dev/shm, and no environment."""
    with Mounts("mount -t tmpfs -o nr_blocks=1 small /dev/shm", "echo > /dev/shm/ballast") as mounts:
        prefix = f"{mounts.enter(folder)} taskset -c {CPUS[0]} {as_user(NOBODY)} env -i"
        assert_done(attempt(folder, out, prefix, JOBS[out.name].replace("bench --transport tcp", "bench")), out)


@needs_root
@each_job
def test_a_folder_that_is_not_the_users(folder, out):
    out.parent.chmod(0o755)
    assert_refused(attempt(folder, out, as_user(NOBODY)), 2, "Permission denied")


@needs_root
def test_a_user_without_root_serves_and_watches(folder):
    user = {"program": folder / "rackgauge", "prefix": f"taskset -c {CPUS[0]} {as_user(NOBODY)}", "cwd": folder}
    with Server(**user) as server, Agent(**user) as agent:
        [step] = bench(f"{server.address} --transport shm --size 4M --iters 5 --warmup 0 --verify", **user)["steps"]
        assert step["peer_ops"] == 5 and "oversubscribed" in step["flags"]
        assert agent.scrape()["node_memory_MemTotal_bytes"] > 0


def assert_done_or_clear(done, out, *causes):
    if done.returncode == 0:
        return assert_whole(out)
    assert done.returncode in (1, 2), done.stderr
    assert any(cause in done.stdout + done.stderr for cause in causes), done.stderr


@needs_root
@pytest.mark.parametrize("name", ["bench.json", "stat.json", "rgp-info.json", "agent.json", "cpu.json"])
def test_too_few_processes(folder, out):
    for count in range(1, 12):
        done = attempt(folder, out, f"{as_user(STRANGER)} prlimit --nproc={count}")
        assert_done_or_clear(done, out, "ulimit -u")
    assert_done(done, out)


@pytest.mark.footprint
@pytest.mark.parametrize("name", ["bench.json", "stat.json", "rgp-info.json", "agent.json", "report.html"])
def test_too_few_descriptors(folder, out):
    for count in [*range(6, 20), 64]:
        done = attempt(folder, out, f"prlimit --nofile={count}")
        assert_done_or_clear(done, out, "Too many open files")
    assert_done(done, out)


@pytest.mark.footprint
def test_a_server_says_that_it_listens_only_if_it_can_serve():
    statuses = set()
    for count in range(4, 12):
        with Process("serve --port 0", prefix=f"prlimit --nofile={count}") as server:
            listens = server.await_text("listening on|Too many open files").group() == "listening on"
            if listens:
                server.signal(signal.SIGTERM)
            statuses.add(server.finish(0 if listens else 1).popen.returncode)
    assert statuses == {0, 1}


def container(folder, files, membership="0::/job/step"):
    put(folder, {"proc/self/cgroup": membership} | {f"sys/fs/cgroup/{name}": text for name, text in files.items()})
    return f"--procfs {folder}/proc --sysfs {folder}/sys"


def test_a_quota_that_is_never_used_up_is_no_finding_but_doctor_names_it(tmp_path):
    flags = container(tmp_path, {"cpu.max": "50000 100000", "cpu.stat": "nr_throttled 7\nthrottled_usec 900000"})
    [step] = bench(f"{BRIEF} {flags}")["steps"]
    assert step["counters"]["client"]["throttled_ns"] == 0 and "throttled" not in step["flags"]
    [cpus] = [check for check in run(f"doctor {flags} --json -").json["checks"] if check["name"] == "cpus"]
    assert cpus["state"] == "warning" and "a quota of 0.5" in cpus["detail"]


def test_a_run_that_the_kernel_would_kill_is_refused(tmp_path):
    flags = container(tmp_path, {"job/memory.max": 160 << 20})
    # Both ends hold the message, the client its echo too, and each worker counts as 3 MiB.
    assert "needs 198 MiB here, and this machine or container has 160 MiB" in run(f"bench --size 64M {flags}", 1).err
    with Server(flags) as server:
        assert "whose limit is 80 MiB" in run(f"bench {server.address} --size 64M --threads 2", 1).err
        assert bench(f"{server.address} --size 1M --iters 2 --warmup 0")["steps"][0]["ops"] == 2
