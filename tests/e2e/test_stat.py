"""Counting with the real kernel. Only its software events are needed."""

import os
import re
import resource
import select
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from cpus import UNKNOWN, ZEN5, ask, by_name, make_sysfs
from harness import BUILD, CPUS, PATIENCE_S, PROGRAM, Process, run, strict_json

PAGES = 5000
TOUCH = f"""
import mmap
def touch():
    memory = mmap.mmap(-1, {PAGES} * mmap.PAGESIZE)
    for page in range({PAGES}): memory[page * mmap.PAGESIZE] = 1
"""
PYTHON = [sys.executable, "-S", "-c"]
PARANOIA = Path("/proc/sys/kernel/perf_event_paranoid")

pytestmark = pytest.mark.skipif(
    not PARANOIA.exists() or ask("stat", "-e", "faults", "--", "true")["counts"][0]["value"] is None,
    reason="this kernel lets us count nothing",
)
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


def counts(*words, **options):
    return {name: row["value"] for name, row in by_name(ask("stat", *words, **options)["counts"]).items()}


def test_a_command_and_its_children_agree_with_getrusage():
    program = f"""{TOUCH}
import os, resource, sys, time
if os.fork() == 0:
    touch()
    while time.process_time() < 0.2: pass
    os._exit(0)
os.wait()
touch()
usages = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
print("spent", sum(usage.ru_minflt for usage in usages), sum(usage.ru_utime + usage.ru_stime for usage in usages))
sys.stdout.flush()
os._exit(0)
"""
    done = run(f"stat -e minor-faults,task-clock --json - -- {shlex.join([*PYTHON, program])}")
    faults, seconds = map(float, done.await_text(r"spent (\d+) ([\d.]+)").groups())
    ours = by_name(done.json["counts"])
    assert faults > 2 * PAGES and ours["minor-faults"]["value"] == pytest.approx(faults, rel=0.05)
    assert seconds / 3 < ours["task-clock"]["value"] / 1e9 < 3 * seconds
    assert ours["minor-faults"]["running_share"] == 1


@pytest.mark.peers
@needs_root
def test_software_counts_and_tracepoints_agree_with_perf():
    command = ["--", *PYTHON, f"{TOUCH}\nimport os\ntouch()\nfor _ in range(777): os.getppid()"]
    perf = subprocess.run(
        ["perf", "stat", "-x,", "-e", "page-faults", *command],
        capture_output=True,
        text=True,
        timeout=PATIENCE_S,
        check=True,
    )
    ours = counts("-e", "page-faults,syscalls:sys_enter_getppid", *command)
    assert ours == {
        "page-faults": pytest.approx(int(perf.stderr.split(",")[0]), rel=0.01),
        "syscalls:sys_enter_getppid": 777,
    }


@pytest.mark.parametrize(
    ("command", "status"),
    [("sh -c 'exit 42'", 42), ("sh -c 'kill -9 $$'", 137), ("no-such-program", 127), ("/etc/passwd", 126)],
)
def test_the_commands_status_is_returned(command, status):
    result = run(f"stat --json - -- {command}", status).json
    assert result["status"] == ("failed" if status in (126, 127) else "ok")


def test_the_command_is_left_as_it_would_be_without_us():
    script = "grep -E 'Sig(Ign|Blk)' /proc/self/status; ulimit -n; ls /proc/self/fd; echo '[a,b]' -- \"$0\""

    def lower_limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (100, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))

    alone = subprocess.run(
        ["sh", "-c", script, "-a"], capture_output=True, text=True, preexec_fn=lower_limit, check=True
    ).stdout
    assert run(f"stat -- sh -c {shlex.quote(script)} -a", preexec_fn=lower_limit).out == alone


@pytest.mark.parametrize("line", ["-e nonsense", "-M nonsense", "-I 0", "-p 1 -a", "-C 8000", "--duration 1"])
def test_wrong_usage_runs_nothing(tmp_path, line):
    run(f"stat {line} -- touch {tmp_path}/ran", 2)
    assert not (tmp_path / "ran").exists()


def test_a_target_must_exist():
    assert "nothing to count" in run("stat", 2).err
    assert "no process" in ask("stat", "-p", 2**31 - 1, status=1)["error"]["message"]
    assert "no cgroup" in ask("stat", "-G", "no/such", status=1)["error"]["message"]


def test_intervals_add_up_and_show_when_the_work_was():
    result = ask(
        "stat",
        "-e",
        "faults",
        "-M",
        "cpus_used",
        "-I",
        "50ms",
        "--",
        *PYTHON,
        f"{TOUCH}\nimport time\ntime.sleep(0.5)\ntouch()",
    )
    gains = [
        (interval["start_s"] + interval["length_s"], interval["counts"][0]["value"]) for interval in result["intervals"]
    ]
    assert sum(gain for _, gain in gains) == result["counts"][0]["value"]
    assert sum(gain for end, gain in gains if end > 0.5) >= PAGES
    assert any(gain == 0 for _, gain in gains)
    assert result["metrics"][0]["value"] == pytest.approx(
        by_name(result["counts"])["task-clock"]["value"] / 1e9 / result["window_s"]
    )


@pytest.mark.parametrize(("flag", "touches"), [("-p", 2), ("-t", 1)])
def test_a_process_or_one_of_its_threads_is_counted_until_it_ends(flag, touches):
    program = f"""{TOUCH}
import threading
go = threading.Event()
thread = threading.Thread(target=lambda: (go.wait(), touch()))
thread.start()
print(thread.native_id, flush=True)
input(); touch(); go.set()
"""
    with subprocess.Popen([*PYTHON, program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as worker:
        thread = int(worker.stdout.readline())
        with Process(f"stat -e faults -I 20ms {flag} {worker.pid if flag == '-p' else thread} --json -") as stat:
            stat.await_text("faults")
            worker.stdin.write("\n")
            worker.stdin.flush()
            assert stat.finish().json["counts"][0]["value"] == pytest.approx(touches * PAGES, rel=0.1)


@needs_root
@pytest.mark.parametrize(("target", "cpus"), [("-a", os.cpu_count()), (f"-C{CPUS[0]}", 1)])
def test_cpus_are_counted_whether_busy_or_idle(target, cpus):
    assert ask("stat", target, "-M", "cpus_used", "--duration", "0.5")["metrics"][0]["value"] == pytest.approx(
        cpus, rel=0.3
    )


@needs_root
def test_a_cgroup_counts_only_its_members(cgroup):
    program = f"{TOUCH}\ntouch(); touch()\nopen('{cgroup}/cgroup.procs', 'w').write('0')\ntouch()"
    assert counts("-G", cgroup.name, "-e", "faults", "--", *PYTHON, program)["faults"] == pytest.approx(PAGES, rel=0.1)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP])
@pytest.mark.parametrize("rest", ["-- sleep 50", f"-p {os.getpid()}"])
def test_ctrl_c_or_a_hang_up_gives_what_was_counted(rest, number):
    with Process(f"stat -e task-clock -I 20ms --json - {rest}", prefix="env --default-signal=HUP") as stat:
        stat.await_text("task-clock")
        stat.signal(number)
        result = stat.finish(128 + number if "sleep" in rest else 130).json
    assert result["status"] == "interrupted" and result["counts"][0]["value"] is not None


@pytest.mark.parametrize(
    ("hang_up", "rest", "status", "ending"),
    [
        ("default", "-- sleep 50", 129, "interrupted"),
        ("default", f"-p {os.getpid()}", 130, "interrupted"),
        ("ignore", f"-p {os.getpid()} --duration 500ms", 0, "ok"),
        ("ignore", "-- sleep 0.5", 0, "ok"),
    ],
)
def test_a_terminal_that_closes_loses_no_count(tmp_path, hang_up, rest, status, ending):
    ours, theirs = os.openpty()
    line = f"stat -e task-clock -I 20ms --json {tmp_path}/out.json {rest}"
    with Process(line, prefix=f"env --{hang_up}-signal=HUP setsid --ctty", stdin=theirs, stderr=theirs) as stat:
        os.close(theirs)
        assert select.select([ours], [], [], PATIENCE_S)[0]
        os.close(ours)
        stat.finish(status)
    result = strict_json((tmp_path / "out.json").read_text())
    assert result["status"] == ending and result["counts"][0]["value"] is not None and result["intervals"]
    assert ending != "ok" or result["window_s"] > 0.49


def test_without_a_pmu_the_rest_is_counted(tmp_path):
    done = run(f"stat --cpuid {ZEN5} --sysfs {make_sysfs(tmp_path)} --json - -- true")
    rows = by_name(done.json["counts"] + done.json["metrics"])
    assert rows["page-faults"]["value"] > 0 and rows["cpus_used"]["value"] > 0
    assert {(rows[name]["value"], rows[name]["obstacle"]) for name in ("cycles", "instructions", "ipc")} == {
        (None, "no-pmu")
    }
    assert done.err.count("enable the virtual PMU") == 1


def test_an_unsupported_event():
    [count] = ask("stat", "-e", "software/config=999/", "--", "true")["counts"]
    assert (count["value"], count["obstacle"]) == (None, "unsupported")


@pytest.mark.footprint
def test_too_few_descriptors(tmp_path):
    events = ",".join(
        f"{name}:{mode}"
        for name in ("faults", "minor-faults", "major-faults", "dummy")
        for mode in ("u", "uG", "uH", "uI")
    )
    done = run(f"stat -e {events} --json {tmp_path}/out.json -- true", prefix="prlimit --nofile=16")
    assert (
        "need 16" in done.err
        and "ulimit -n" in done.err
        and '"too-few-descriptors"' in (tmp_path / "out.json").read_text()
    )
    assert done.await_text(r"\d+  faults:u\n")


@needs_root
@pytest.mark.skipif(
    not PARANOIA.exists() or PARANOIA.read_text() != "2\n", reason="the kernel's default level is needed"
)
def test_a_plain_user_gets_user_mode_and_no_false_zero():
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        user = {"program": shutil.copy(PROGRAM, folder), "user": 65534, "cwd": folder}
        rows = by_name(ask("stat", "-e", "faults,cs,faults:k", "--", "sleep", "0.01", **user)["counts"])
        [machine] = ask("stat", "-a", "-e", "faults", "--duration", "1ms", **user)["counts"]
        [other] = ask("stat", "-p", os.getpid(), "-e", "faults", "--duration", "1ms", **user)["counts"]
        assert "modifiers" in run("stat -e cycles:x -- true", 2, **user).err
        assert re.match(r"\d+,,faults:u,", run("stat -x, -e faults true", **user).err)
        assert "paranoid=0" in run("stat -x, -a -e faults true", **user).err.partition("\n# ")[2]
    assert "another user's" in other["reason"]
    assert rows["faults"]["value"] > 0 and "user mode only" in rows["faults"]["note"]
    assert [rows[name]["obstacle"] for name in ("cs", "faults:k")] == ["forbidden", "forbidden"]
    assert "paranoid=0" in machine["remedy"]


def test_both_pmus_of_an_unknown_hybrid_are_counted(tmp_path):
    # The kernel's software PMU plays both, with page faults for instructions.
    core = {"type": 1, "format/event": "config:0-7", "events/instructions": "event=2"}
    sysfs = make_sysfs(tmp_path, cpu_core=core | {"cpus": 0}, cpu_atom=core | {"cpus": 1})
    found = counts("--cpuid", UNKNOWN, "--sysfs", sysfs, "-e", "instructions,faults", "--", "true")
    assert found["instructions"] == 2 * found["faults"] > 0


def test_the_example_counts_its_region():
    out = run("", program=BUILD / "bin/count-region").out
    faults = int(out.partition("page-faults: ")[2].split()[0])
    # 64 MiB, in huge pages at best, and with a sanitizer's shadow at worst.
    assert 32 <= faults <= 1.3 * (64 << 20) / 4096
    assert f"CPU: {ask('cpu')['uarch']}\n" in out
    assert "not an event" in run("1 nonsense", 1, program=BUILD / "bin/known-loop").out


def test_intervals_end_when_nobody_reads_them(tmp_path):
    words = [PROGRAM, "stat", "-e", "faults", "-I", "10ms", "-p", str(os.getpid()), "--json", tmp_path / "out.json"]
    with subprocess.Popen(words, stderr=subprocess.PIPE) as stat:
        try:
            stat.stderr.readline()
            stat.stderr.close()
            assert stat.wait(PATIENCE_S) == 0
        finally:
            stat.kill()
    assert '"intervals"' in (tmp_path / "out.json").read_text()


@needs_root
def test_a_setuid_command_gives_no_false_zero(tmp_path):
    shell = Path(shutil.copy("/bin/sh", tmp_path))
    os.chown(shell, 65534, 65534)
    shell.chmod(0o4755)
    if os.statvfs(tmp_path).f_flag & os.ST_NOSUID or "NoNewPrivs:\t1" in Path("/proc/self/status").read_text():
        pytest.skip("setuid has no effect here")
    busy = "i=0; while [ $i -lt 50000 ]; do i=$((i+1)); done"
    [count] = ask("stat", "-e", "task-clock", "--", shell, "-c", busy)["counts"]
    assert count["value"] is None and "setuid" in count["reason"]


def test_totals_say_what_kind_they_are_and_which_way_is_better():
    result = ask("stat", "-e", "faults:u,dummy", "-M", "cpus_used,page_faults,ipc", "--", "true")
    traits = {row["name"]: (row["kind"], row.get("better")) for row in result["counts"] + result["metrics"]}
    assert [traits[name] for name in ("faults:u", "dummy", "cpus_used", "page_faults", "ipc")] == [
        ("counter", "lower"),
        ("counter", None),
        ("gauge", None),
        ("counter", "lower"),
        ("gauge", "higher"),
    ]


def test_a_command_that_outlives_a_signal_keeps_its_own_status():
    script = "trap 'exit 0' TERM; echo ready >&2; while :; do sleep 0.01; done"
    with Process(f"stat -e faults --json - -- sh -c {shlex.quote(script)}") as stat:
        stat.await_text("ready")
        stat.signal(signal.SIGTERM)
        assert stat.finish(0).json["status"] == "interrupted"
