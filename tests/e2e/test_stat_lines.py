"""The lines that people type for perf stat."""

import json
import os
import re
import resource
import shlex
import signal
import statistics
import subprocess

import pytest
from cpus import ask, by_name, make_sysfs
from harness import CPUS, PATIENCE_S, Process, run, wait_for
from pages import report
from rgp_perfetto import Trace
from test_stat import PAGES, PYTHON, TOUCH, needs_root, pytestmark  # noqa: F401

# Run N, from 1, touches N times PAGES pages, and exits with the Nth of its arguments.
GROWING = f"""{TOUCH}
import os, sys
with open("runs", "a") as runs:
    runs.write("x")
number = os.path.getsize("runs")
for _ in range(number): touch()
sys.exit(int(sys.argv[number]))
"""


def growing(*statuses):
    return shlex.join([*PYTHON, GROWING, *map(str, statuses)])


def fields(line, separator=","):
    return [row.split(separator) for row in run(f"stat {line}").err.splitlines()]


@pytest.mark.parametrize(
    "flags",
    ["-e faults", "-efaults", "--event=faults", "-Be faults", "-r1 -e faults --", "--metrics cpus_used --event faults"],
)
def test_the_command_starts_at_the_first_other_word_and_keeps_its_flags(flags):
    done = run(f"stat {flags} printf '%s|' -e --help -- '[a,b]' ''")
    assert done.out == "-e|--help|--|[a,b]||" and re.search(r"\d  faults\n", done.err)


@pytest.mark.parametrize(
    ("line", "hint"),
    [
        ("-A", "add -a"),
        ("-r2 -I 100", "whole runs"),
        ("-r0", "1 to 10000"),
        ("--append", "-o FILE"),
        ("-x ''", "such as"),
        ("--all-cpus=no", "without a value"),
        ("-ne faults", "one of them"),
        ("-I 100 --interval-count 2", "--timeout"),
        ("--evnt faults", "--event"),
        ("-aj", "--json"),
        ("--per-core", "-A"),
        ("--topdown", "-M topdown"),
        ("-o counts -e nonsense", "rackgauge events"),
        ("-o counts --json counts", "its own"),
    ],
)
def test_a_line_that_cannot_be_followed_gets_a_hint_and_does_nothing(tmp_path, line, hint):
    assert hint in run(f"stat {line} touch ran", 2, cwd=tmp_path).err
    assert not list(tmp_path.iterdir())


def test_a_value_or_a_command_that_is_missing_is_named():
    assert "needs a value" in run("stat -e", 2).err
    assert "needs a command" in run("stat -a -r2", 2).err
    assert run("stat -e faults -h").out.count("Usage: rackgauge stat") == 1


def test_repeats_give_the_mean_and_its_standard_error(tmp_path):
    result = run(f"stat -r3 -e faults --json - {growing(0, 0, 0)}", cwd=tmp_path).json
    [count] = result["counts"]
    first, second, third = values = count["values"]
    assert [second - first, third - second] == pytest.approx([PAGES, PAGES], rel=0.15)
    assert count["value"] == pytest.approx(statistics.mean(values))
    assert count["spread"] == pytest.approx(statistics.stdev(values) / 3**0.5 / statistics.mean(values))
    assert result["window_s"] == pytest.approx(statistics.mean(each["length_s"] for each in result["runs"]))


def test_a_run_that_fails_is_not_hidden_by_a_later_one(tmp_path):
    result = run(f"stat -r3 -e faults --json - {growing(0, 7, 0)}", 7, cwd=tmp_path).json
    assert [each["exit_status"] for each in result["runs"]] == [0, 7, 0]
    assert run("stat -r3 --json - no-such-program", 127).json["counts"] == []


def test_an_interrupted_run_is_left_out_of_the_means(tmp_path):
    script = "if [ -e once ]; then echo second >&2; exec sleep 50; fi; touch once"
    with Process(f"stat -r5 -e faults --json - sh -c '{script}'", cwd=tmp_path) as stat:
        stat.await_text("second")
        stat.signal(signal.SIGINT)
        result = stat.finish(130).json
    assert (result["status"], result["repeat"], len(result["runs"])) == ("interrupted", 5, 1)


def test_every_run_is_left_as_it_would_be_without_us():
    words = ["sh", "-c", "grep -E 'Sig(Ign|Blk)' /proc/self/status; ulimit -n; ls /proc/self/fd"]

    def unusual():
        resource.setrlimit(resource.RLIMIT_NOFILE, (100, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)

    alone = subprocess.run(words, capture_output=True, text=True, preexec_fn=unusual, check=True).stdout
    assert run(f"stat -r3 -o /dev/null {shlex.join(words)}", preexec_fn=unusual).out == 3 * alone


def test_the_other_views_take_each_run(tmp_path):
    line = "stat -r3 -e faults --json {} " + growing(*[0] * 6)
    printed = run(line.format("old.json"), cwd=tmp_path).err
    assert run("show old.json", cwd=tmp_path).out == printed and "the mean of 3 runs" in printed
    old = json.loads((tmp_path / "old.json").read_text())
    assert f"±{100 * old['counts'][0]['spread']:.2f}%" in report(tmp_path, old).text

    run("timeline old.json -o trace", cwd=tmp_path)
    trace = Trace(tmp_path / "trace")
    drawn = [dict(trace.counters["faults"])[start] * length / 1e9 for _, start, length in trace.slices["stat"]]
    assert drawn == pytest.approx(old["counts"][0]["values"])

    # A mean that is 10% higher is a regression only where the runs scatter by less than that.
    for values, status in (([1000, 1001, 1002], 3), ([700, 1001, 1302], 0)):
        for name, factor in (("a", 1), ("b", 1.1)):
            count = {"name": "cycles", "value": 1001 * factor, "values": [factor * value for value in values]}
            (tmp_path / name).write_text(json.dumps(old | {"counts": [count]}))
        with Process("compare a b", cwd=tmp_path) as compared:
            assert (compared.popen.wait(PATIENCE_S) == 3) == (status == 3), compared.out


def test_user_and_system_time_are_the_commands():
    program = "import os\nwhile os.times().user < 0.2: sum(range(10**5))"
    result = ask("stat", "-e", "user_time,system_time,task-clock", *PYTHON, program)
    user, system, clock = (count["value"] for count in result["counts"])
    assert user >= 0.2 > system and 1 / 3 < (user + system) / (clock / 1e9) < 3
    [count] = ask("stat", "-e", "user_time", "-p", os.getpid(), "--timeout", "10")["counts"]
    assert count["value"] is None and "command" in count["reason"]


def test_a_bare_interval_is_in_milliseconds_unless_it_is_one_digit():
    intervals = ask("stat", "-e", "faults", "-p", os.getpid(), "-I", "20", "--interval-count", "3")["intervals"]
    assert len(intervals) == 3 and 0.06 <= intervals[-1]["start_s"] + intervals[-1]["length_s"] < 10
    assert len(ask("stat", "-e", "faults", "-I", "9", "sleep", "0.1")["intervals"]) == 1


def test_a_timeout_ends_the_command_and_is_no_failure():
    result = ask("stat", "-n", "--timeout", "50", "sleep", "50")
    assert result["command"]["timed_out"] and 0.05 <= by_name(result["counts"])["duration_time"]["value"] < 40
    run("stat -n --timeout 50s false", 1)


def test_each_d_adds_events():
    assert [len(ask("stat", "-e", "faults", flag, "true")["counts"]) for flag in ("-d", "-dd", "-ddd")] == [5, 11, 13]


@needs_root
def test_each_cpu_has_its_own_count_and_they_add_up(tmp_path):
    work = ["taskset", "-c", CPUS[-1], *PYTHON, f"{TOUCH}\ntouch()"]
    result = ask("stat", "-aA", "-I", "20", "-e", "faults,duration_time", "-M", "cpus_used", *work)
    faults = {cpu["cpu"]: cpu["counts"][0]["value"] for cpu in result["cpus"]}
    assert len(faults) == os.cpu_count() and faults[CPUS[-1]] >= PAGES
    assert sum(faults.values()) == result["counts"][0]["value"]
    for index, cpu in enumerate(result["cpus"]):
        assert sum(each["cpus"][index]["counts"][0]["value"] for each in result["intervals"]) == faults[cpu["cpu"]]
    assert "Each CPU" in report(tmp_path, result).text
    run("timeline a.json -o trace", cwd=tmp_path)
    assert f"CPU {CPUS[-1]} faults" in Trace(tmp_path / "trace").counters


def test_the_fields_of_counts_and_metrics(tmp_path):
    rows = fields(
        f"-x, --sysfs {make_sysfs(tmp_path)} -e task-clock,cycles,user_time -M cpus_used,page_faults sleep 0.02"
    )
    clock, cycles, user, faults, metric = rows
    assert float(clock[0]) == pytest.approx(int(clock[3]) / 1e6, rel=0.01, abs=0.01)
    assert clock[1:3] + clock[4:5] + clock[6:] == ["msec", "task-clock", "100.00", "CPUs utilized"]
    assert cycles == ["<not supported>", "", "cycles", "0", "100.00", "", ""] and user[1:3] == ["ns", "user_time"]
    assert metric[:5] == [""] * 5 and (float(metric[5]), metric[6]) == (int(faults[0]), "page_faults")


@pytest.mark.parametrize("flags", [r"-x '\t'", "-x '; ' -I 10", "-x, -r2"])
def test_fields_are_shown_as_they_were_printed(tmp_path, flags):
    printed = run(f"stat {flags} --json saved sleep 0.03", cwd=tmp_path).err
    assert run("show saved", cwd=tmp_path).out == printed


def shape(field):
    """Whole numbers become 9, and each decimal a 0."""
    return re.sub(r"(?<=\.)\d+", lambda found: "0" * len(found[0]), re.sub(r"(?<![.\w])\d+", "9", field))


@pytest.mark.peers
@needs_root
@pytest.mark.parametrize(
    "flags", ["", "-r3", "-I 9000", "-aA", "-aA -r2", "-aA -I 9000", f"--cpu {CPUS[0]}", "-a -G /"]
)
def test_fields_are_perfs(flags):
    # perf takes one cgroup for each event that comes before it.
    events = "faults" if "-G" in flags else "task-clock,faults,software/config=999/,duration_time"
    line = f"-x ';' -e {events} {flags} sleep 0.01"
    perf = subprocess.run(shlex.split(f"perf stat {line}"), capture_output=True, text=True, timeout=PATIENCE_S)
    assert perf.returncode == 0, perf.stderr
    theirs = [row.split(";") for row in perf.stderr.splitlines()]
    # The last two fields are a metric, and perf works out one of its own for each event.
    assert sorted([*map(shape, row[:-2])] for row in fields(line, ";")) == sorted(
        [*map(shape, row[:-2])] for row in theirs
    )


@pytest.mark.peers
def test_the_spread_is_perfs(tmp_path):
    def standard_error(**program):
        (tmp_path / "runs").write_text("")
        value, _, _, spread, *_ = run(f"stat -x, -r3 -e faults {growing(0, 0, 0)}", cwd=tmp_path, **program).err.split(
            ","
        )
        return float(value) * float(spread.rstrip("%"))

    # perf 6.1 prints the last run's count where its manual promises the mean, and the spread as a share of that.
    assert standard_error() == pytest.approx(standard_error(program="perf"), rel=0.05)


def test_an_output_file_is_replaced_or_appended_to(tmp_path):
    def counts_in_file(flags):
        done = run(f"stat -x, -e faults -o out.csv {flags} echo hello", cwd=tmp_path)
        assert (done.out, done.err) == ("hello\n", "")
        text = (tmp_path / "out.csv").read_text()
        assert re.match(r"# started on \w{3} \w{3} [ \d:]+\n\n\d+,,faults,", text)
        return text.count("faults")

    assert [counts_in_file(flags) for flags in ("", "--append", "")] == [1, 2, 1]
    assert re.search(r"hello\n(.*\n)*.*\d  faults", run("stat -e faults -o - echo hello").out)
    assert "cannot write" in run("stat -e faults -o /dev/full true", 1).err


@pytest.mark.parametrize(
    ("target", "status"), [(f"-p {2**31 - 1}", 1), ("./no-such-program", 127), ("-r2 ./no-such-program", 127)]
)
def test_a_run_that_fails_before_counting_leaves_the_output_file_alone(tmp_path, target, status):
    run(f"stat -e faults -o out.csv {target}", status, cwd=tmp_path)
    assert not (tmp_path / "out.csv").exists()
    run("stat -e faults -o out.csv true", cwd=tmp_path)
    earlier = (tmp_path / "out.csv").read_text()
    run(f"stat -e faults -o out.csv {target}", status, cwd=tmp_path)
    assert "faults" in earlier and (tmp_path / "out.csv").read_text() == earlier


def test_intervals_reach_the_file_as_they_come(tmp_path):
    with Process(f"stat -e faults -I 10 -o counts -p {os.getpid()}", cwd=tmp_path):
        wait_for(lambda: (tmp_path / "counts").exists() and "faults" in (tmp_path / "counts").read_text(), "a line")


@pytest.mark.parametrize(
    ("content", "append", "status"),
    [(b"my notes\n", "", 2), (b"my notes\n", "--append", 0), (b"\x7fELF\0", "--append", 2), (b"{}", "--append", 2)],
)
def test_an_output_spoils_no_other_file(tmp_path, content, append, status):
    (tmp_path / "file").write_bytes(content)
    run(f"stat -e faults -o file {append} true", status, cwd=tmp_path)
    after = (tmp_path / "file").read_bytes()
    assert after.startswith(content) and (after == content) == (status == 2)
