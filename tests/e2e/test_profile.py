"""Sampling with the real kernel. The shares are planted in CPU time, so a busy machine does not move them."""

import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from harness import CPUS, PATIENCE_S, PROGRAM, Process, is_running, run, wait_for
from profiles import AS_NOBODY, PLANTED, SHARES, WORK, Folded, Profile, assert_planted_shares, needs_root

pytestmark = pytest.mark.skipif(
    os.geteuid() != 0
    and subprocess.run([PROGRAM, "profile", "true"], capture_output=True, check=False).returncode != 0,
    reason="this kernel lets us sample nothing",
)

PARANOIA = Path("/proc/sys/kernel/perf_event_paranoid")
as_plain_user = pytest.mark.skipif(
    os.geteuid() != 0 or not PARANOIA.exists() or int(PARANOIA.read_text()) != 2, reason="needs root, and level 2"
)
each_user = pytest.mark.parametrize(
    "prefix", [pytest.param("", id="own"), pytest.param(AS_NOBODY, id="nobody", marks=as_plain_user)]
)


@each_user
def test_planted_shares_come_out_with_whole_stacks(prefix):
    profile = Profile("./planted-stacks shares 0.6", prefix=prefix)
    assert_planted_shares(profile.folded)
    assert profile.folded.weight("planted-stacks", "_start", "shares", "middle", "thirty") == profile.folded.weight(
        "thirty"
    )
    assert re.search(rf"sixty\n.*thirty\n.*{re.escape(WORK)}\n", profile.process.err)
    if prefix:
        assert "user-mode-only" in profile.notes


def test_the_clocks_samples_add_up_to_the_commands_cpu_time():
    result = Profile("-e cpu-clock -F 500 ./planted-stacks shares 0.4").json
    assert sum(stack["counts"][0] for stack in result["stacks"]) == result["samples"] * 2_000_000
    assert result["samples"] + result["lost_samples"] == pytest.approx(0.4 * 500, rel=0.25)


def test_a_deep_stack_is_whole_and_a_deeper_one_is_said_to_be_truncated():
    deep = Profile("-F 999 ./planted-stacks deep 0.1").folded
    assert deep.share("main", *["descend"] * 200, "sixty") > 0.8 and deep.weight(*["descend"] * 201) == 0
    deeper = Profile("-F 999 ./planted-stacks bottomless 0.1")
    assert deeper.folded.share("[truncated]", "descend", "sixty") > 0.8 and "truncated" in deeper.notes
    assert deeper.json["truncated_samples"] > 0.8 * deeper.json["samples"]


def test_a_stack_passes_through_a_signals_frame():
    assert Profile("./planted-stacks signal 0.1").folded.share("main", "handle_signal", "compare_slowly") > 0.8


@needs_root
def test_kernel_frames_follow_the_users():
    folded = Profile("./planted-stacks faults 0.3").folded
    assert folded.weight("main", "many_faults", "handle_mm_fault_[k]") > 10


@pytest.mark.parametrize("rate", ["-c 7", "-F 9999"])
def test_another_event_gives_its_own_shares(rate):
    folded = Profile(f"-e page-faults {rate} --stack-size 4K ./planted-stacks faults 0.6").folded
    many, few = folded.weight("many_faults"), folded.weight("few_faults")
    assert many / (many + few) == pytest.approx(0.75, abs=0.03 if rate == "-c 7" else 0.15)


@needs_root
def test_each_hit_of_a_tracepoint_is_a_sample():
    folded = Profile("-e syscalls:sys_enter_clock_nanosleep ./planted-stacks naps 0.1").folded
    assert folded.weight("short_nap") == 5 * folded.weight("long_nap") > 0


def test_samples_carry_a_groups_counts():
    profile = Profile("-e '{page-faults,minor-faults}' -c 10 --stack-size 4K ./planted-stacks faults 0.1")
    names = [function["name"] for function in profile.json["functions"]]
    inside = [stack["counts"] for stack in profile.json["stacks"] if names.index("many_faults") in stack["frames"]]
    # Each of these faults is minor.
    assert sum(counts[1] for counts in inside) == pytest.approx(sum(counts[0] for counts in inside), rel=0.25)


@pytest.mark.parametrize("mode", ["generated", "generated-late"])
def test_a_perf_map_names_generated_code_and_its_names_stay_text(mode):
    profile = Profile(f"./planted-stacks {mode} 0.2")
    Path(f"/tmp/perf-{profile.threads('planted-stacks')[0]['pid']}.map").unlink()
    assert profile.folded.share("main", "generated", "js:hot <b>: ?[31mloop") > 0.8
    assert "js:hot <b>; \x1b[31mloop" in [function["name"] for function in profile.json["functions"]]
    assert "\x1b" not in profile.process.err


def test_a_stripped_program_keeps_its_stacks_and_gets_its_names_from_a_debug_file(tmp_path):
    program, symbols = tmp_path / "stripped", tmp_path / "stripped.debug"
    subprocess.run(["objcopy", "--only-keep-debug", PLANTED, symbols], check=True)
    subprocess.run(["objcopy", "--strip-all", f"--add-gnu-debuglink={symbols}", PLANTED, program], check=True)
    assert Profile(f"{program} shares 0.1").folded.share("main", "shares") > 0.8
    # Another build's names would be wrong.
    shutil.copy(PROGRAM, symbols)
    profile = Profile(f"{program} shares 0.1")
    assert profile.folded.share("__libc_start_main", *["[stripped]"] * 3) > 0.8 and "no-symbols" in profile.notes


def test_a_program_that_is_replaced_gives_each_build_its_own_names(tmp_path):
    other = tmp_path / "other"
    subprocess.run(["objcopy", "--redefine-sym", "sixty=renamed", PLANTED, other], check=True)
    script = f"cp {PLANTED} a; ./a shares 0.2; rm a; cp {other} a; ./a shares 0.2; rm a"
    folded = Profile(f"sh -c '{script}'").folded
    assert folded.weight("renamed") / (folded.weight("renamed") + folded.weight("sixty")) == pytest.approx(0.5, abs=0.2)


def test_without_libdw_it_says_what_stacks_lack(tmp_path):
    (tmp_path / "libdw.so.1").touch()
    profile = Profile("./planted-stacks shares 0.1", env={"LD_LIBRARY_PATH": str(tmp_path)})
    assert profile.folded.share("sixty") > 0.4 and "no-libdw" in profile.notes


@pytest.mark.footprint
def test_no_socket_is_opened_for_symbols(tmp_path):
    log = tmp_path / "calls"
    Profile(
        "sleep 0.05",
        prefix=f"strace -f -e trace=socket,connect -o {log}",
        env={"DEBUGINFOD_URLS": "http://127.0.0.1:9"},
    )
    assert "AF_INET" not in log.read_text() and "exited with 0" in log.read_text()


@each_user
def test_waits_go_to_their_stacks_and_add_up_to_the_life(prefix):
    profile = Profile("--off-cpu ./planted-stacks naps 1", prefix=prefix)
    exact = "estimated-waits" not in profile.notes
    for name, seconds in zip(("long_nap", "short_nap"), map(float, profile.process.out.split()), strict=True):
        assert profile.folded.weight("main", "naps", name) / 1e6 == pytest.approx(seconds, abs=0.03 if exact else 0.2)
    (thread,) = profile.threads("planted-stacks")
    assert profile.folded.total() * 1000 == pytest.approx(thread["runnable_ns"] + thread["blocked_ns"], rel=0.001)
    assert thread["running_ns"] + thread["runnable_ns"] + thread["blocked_ns"] == thread["life_ns"]
    assert sum(piece["length_ns"] for piece in thread["slices"]) == thread["life_ns"] > 1e9


def test_threads_on_one_cpu_wait_for_it_and_are_not_blocked():
    profile = Profile(f"--off-cpu taskset -c {CPUS[-1]} ./planted-stacks threads 0.6")
    workers = profile.threads("worker")
    assert [worker["running_ns"] / 1e9 for worker in workers] == pytest.approx([0.2] * 3, rel=0.25)
    assert all(worker["runnable_ns"] > 0.25e9 and worker["blocked_ns"] < 0.1e9 for worker in workers)
    assert profile.folded.weight("worker", "sixty", "[waiting for a CPU]") > 0.7e6


def test_a_process_that_is_stuck_shows_where():
    if os.geteuid() != 0:
        pytest.skip("Yama may keep us from looking at a process that is not our child")
    with Process("stuck 50", program=PLANTED) as stuck:
        stuck.await_text("ready")
        wait_for(lambda: Path(f"/proc/{stuck.pid}/stat").read_text().split()[2] == "S", "its sleep")
        profile = Profile(f"--off-cpu -p {stuck.pid} --duration 0.2")
    assert profile.folded.weight("main", "stuck") == pytest.approx(profile.json["window_s"] * 1e6, rel=0.01)


def test_a_running_process_is_profiled_after_its_file_is_gone(tmp_path):
    program = Path(shutil.copy(PLANTED, tmp_path))
    with Process("threads 50", program=program) as busy:
        wait_for(lambda: len(os.listdir(f"/proc/{busy.pid}/task")) == 4, "its threads")
        program.unlink()
        profile = Profile(f"-p {busy.pid} --duration 0.3")
    assert profile.folded.share("worker", "sixty") > 0.9 and len(profile.json["threads"]) == 4


@needs_root
def test_a_process_whose_first_thread_has_ended_keeps_its_names():
    with Process("headless 50", program=PLANTED) as busy:
        wait_for(lambda: not is_running(busy.pid), "its first thread's end")
        assert Profile(f"-p {busy.pid} --duration 0.2").folded.share("sixty") > 0.9


@needs_root
def test_the_machine_has_the_command_among_its_stacks():
    assert_planted_shares(Profile("-a -F 1999 ./planted-stacks shares 0.6").folded)


@needs_root
def test_a_cgroup_has_only_its_members(cgroup):
    script = f"./planted-stacks signal 0.1; echo 0 >{cgroup}/cgroup.procs; exec ./planted-stacks naps 0.2"
    profile = Profile(f"-G {cgroup.name} --off-cpu sh -c '{script}'")
    names = {function["name"] for function in profile.json["functions"]}
    assert "thirty" in names and "compare_slowly" not in names
    assert profile.folded.weight("long_nap") / 1e6 == pytest.approx(float(profile.process.out.split()[0]), abs=0.03)


@pytest.mark.mounts
def test_a_containers_files_are_read_and_not_the_hosts_at_the_same_paths(tmp_path):
    shutil.copy(PROGRAM, tmp_path / "app")
    inside = f"cp ./planted-stacks /dev/shm/app; mount -t tmpfs none {tmp_path}; cp /dev/shm/app {tmp_path}/app"
    script = f"mount -t tmpfs none /dev/shm; {inside}; {tmp_path}/app shares 0.3; cd /; mount -t tmpfs none /tmp"
    folded = Profile(f"unshare --mount --pid --fork sh -ec '{script}; /dev/shm/app generated 0.2'").folded
    assert_planted_shares(folded)
    assert folded.share("generated", "js:hot <b>: ?[31mloop") > 0.25


def test_samples_that_find_no_room_are_counted(tmp_path):
    line = (
        f"profile -e cpu-clock -F 2000 --json - sh -c 'echo ready; kill -STOP $PPID; {PLANTED} shares 0.5; echo over'"
    )
    with Process(line) as stopped:
        stopped.await_text("over")
        stopped.signal(signal.SIGCONT)
        result = stopped.finish().json
    assert result["lost_samples"] > 500 and "lost-samples" in [note["code"] for note in result["notes"]]
    assert result["samples"] + result["lost_samples"] == pytest.approx(1000, rel=0.25)
    assert f"{result['lost_samples']} lost" in stopped.err


def test_the_status_is_the_commands_and_ctrl_c_keeps_the_stacks(tmp_path):
    assert Profile("sh -c 'exit 7'", status=7).json["command"]["exit_status"] == 7
    assert "cannot run 'absent'" in run("profile absent", 127).err
    with Process(f"profile --off-cpu --folded {tmp_path}/stacks {PLANTED} stuck 50") as profile:
        profile.await_text("ready")
        profile.signal(signal.SIGINT)
        profile.finish(128 + signal.SIGINT)
    assert Folded.read(tmp_path / "stacks").total() > 0


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("", 2, "nothing to profile"),
        ("-F 99 -c 5 true", 2, "give one of them"),
        ("--off-cpu -C 0", 2, "another"),
        ("-e cpu-clock -c 100 true", 2, "nanoseconds"),
        ("-e page-fault true", 2, "page-faults"),
        ("-e duration_time true", 1, "--off-cpu"),
        ("-p 5000001", 1, "no process"),
    ],
)
def test_what_cannot_be_profiled_is_refused_with_a_remedy(line, status, words):
    assert words in run(f"profile {line}", status).err


@as_plain_user
def test_a_plain_user_is_told_what_the_machine_takes():
    profile = Profile("-a --duration 0.1", status=1, prefix=AS_NOBODY)
    assert "perf_event_paranoid=0" in profile.json["error"]["hint"]


@pytest.mark.footprint
def test_memory_does_not_grow_with_the_length_of_the_run(tmp_path):
    def peak_kib(seconds):
        line = f"profile --off-cpu -F 9999 --stack-size 1K {PLANTED} ping-pong {seconds}"
        run(line, prefix=f"/usr/bin/time -f %M -o {tmp_path}/peak")
        return int((tmp_path / "peak").read_text())

    # Three more seconds bring over 100 MB of records.
    assert peak_kib(4) < peak_kib(1) + 30_000


@pytest.mark.peers
def test_the_shares_agree_with_perfs(tmp_path):
    data = tmp_path / "perf.data"
    record = ["perf", "record", "-e", "cpu-clock", "--no-buildid-cache", "-o", data, PLANTED, "shares", "1"]
    subprocess.run(record, check=True, capture_output=True, timeout=PATIENCE_S)
    script = subprocess.check_output(["perf", "script", "-F", "ip,sym", "-i", data], text=True, timeout=PATIENCE_S)
    theirs = [line.split(None, 1)[1] for line in script.splitlines()]
    ours = Profile("-e cpu-clock ./planted-stacks shares 1").folded
    for name in SHARES:
        own = sum(weight for frames, weight in ours.items() if frames[-1] == name) / ours.total()
        assert own == pytest.approx(theirs.count(name.removesuffix("(double)")) / len(theirs), abs=0.03)
