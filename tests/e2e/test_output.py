"""What users and their scripts read."""

import contextlib
import csv
import os
import pty
import re
import shlex
import time

import pytest
from harness import BRIEF, Process, bench, run, strict_json

STATISTICS = ["min", "mean", "p50", "p90", "p99", "p99.9", "p99.99", "p99.999", "max"]
SHORT_STEPS = "--sweep-duration 50ms --warmup 10ms"


@pytest.mark.parametrize("end", ["--duration 250ms", "--iters 500"])
def test_the_json_keeps_the_contract(end):
    before = (time.monotonic_ns(), time.time_ns())
    result = bench(f"--qps 2k --threads 2 {end}")
    assert (result["schema"], result["status"], result["knee"]) == ("rackgauge.bench/1", "ok", None)
    assert result["host"]["name"] == os.uname().nodename
    [step] = result["steps"]
    assert (step["size_bytes"], step["threads"], step["target_ops_per_s"]) == (64, 2, 4000)
    assert step["ops"] + step["unsent_ops"] == 1000
    assert step["ops_per_s"] == pytest.approx(step["ops"] / step["window_s"])
    assert step["bytes_per_s"] == pytest.approx(64 * step["ops_per_s"])
    assert before[0] < step["start_monotonic_ns"] < time.monotonic_ns()
    assert before[1] < step["start_unix_ns"] < time.time_ns()
    for times in (step["response_ns"], step["service_ns"], step["lag_ns"]):
        assert list(times) == STATISTICS
        ordered = [value for name, value in times.items() if name != "mean"]
        assert ordered == sorted(ordered)
    # An unsent operation has only a response time.
    if step["unsent_ops"] == 0:
        assert step["response_ns"]["mean"] == pytest.approx(step["service_ns"]["mean"] + step["lag_ns"]["mean"], abs=50)
    assert sum(interval["ops"] for interval in step["intervals"]) == step["ops"]
    assert max(interval["max_ns"] or 0 for interval in step["intervals"]) == step["response_ns"]["max"]


@pytest.mark.parametrize(
    ("line", "reason"), [("--bw-only", "--bw-only"), ("--qps 0.0001 --arrival poisson", "no samples")]
)
def test_what_was_not_measured_is_null_with_a_reason(line, reason):
    [step] = bench(f"{line} {BRIEF}")["steps"]
    assert reason in step["reasons"]["response_ns"]
    assert {key for key, value in step.items() if value is None} == set(step["reasons"])


def test_the_csv_has_every_row_of_the_json(tmp_path):
    result = bench(f"--size 8,1K --sweep 1k:3k:1k --threads 2 {SHORT_STEPS} --csv {tmp_path}/run.csv")
    rows = list(csv.DictReader((tmp_path / "run.csv").read_text().splitlines(), strict=True))
    assert [(row["size_bytes"], row["target_ops_per_s"]) for row in rows] == [
        (size, rate) for size in ("8", "1024") for rate in ("2000", "4000", "6000")
    ]
    for row, step in zip(rows, result["steps"], strict=True):
        assert None not in row and None not in row.values()
        assert float(row["ops_per_s"]) == step["ops_per_s"]


@pytest.mark.lengthy
def test_the_main_job_ends_with_the_curve(tmp_path):
    out = run(f"bench --sweep auto {SHORT_STEPS} --json {tmp_path}/run.json").out
    result = strict_json((tmp_path / "run.json").read_text())
    assert len(re.findall(r"^ +\d+ +64 B ", out, re.MULTILINE)) == len(result["steps"]) >= 9
    assert "Response time against achieved bandwidth" in out
    blames = result["explained_step"] is not None and result["steps"][result["explained_step"]]["tail"] is not None
    assert re.match(r"Peak: .*\n" + ("Knee: " if result["knee"] else "No knee: "), out.split("\n\n")[-1])
    assert ("% of the tail is because " in out) == blames
    assert result["outcome"] is None


def test_a_rate_far_beyond_the_link_makes_a_knee():
    process = run("bench --transport tcp --sweep 2,1G --sweep-duration 1 --no-explain --json -")
    assert "saturated" in process.json["steps"][1]["flags"]
    assert "saturated (step 2)" in process.err
    assert process.json["knee"]["ops_per_s"] == 2


def test_a_missed_requirement_exits_3_and_names_the_row():
    process = run(f"bench --sweep 100,20k {SHORT_STEPS} --require 'rate>1k' --require 'p99<1h' --json -", 3)
    assert "step 1 (64 B, 100 ops/s) missed rate>1k" in process.err
    assert process.json["missed"][0]["step"] == 0
    run(f"bench {BRIEF} --require 'bw>900Gbit/s'", 3)
    assert (process.json["outcome"], process.json["findings"][0]["code"]) == ("fail", "limit-missed")
    assert bench("--warmup 10ms --duration 500ms --require 'bw>1kB/s' --require 'p50<10s'")["outcome"] == "pass"


def test_a_limit_that_cannot_be_judged_exits_4():
    result = bench(f"{BRIEF} --require 'loss<1%'", 4)
    assert (result["outcome"], result["findings"][0]["code"]) == ("inconclusive", "not-judged")


@pytest.mark.lengthy
def test_an_slo_is_confirmed_or_exits_3():
    slo = bench(f"--transport null --threads 2 --slo p50=1s {SHORT_STEPS}")["slo"]
    assert slo["ops_per_s"] == 2 * slo["ops_per_s_per_thread"] > 0
    assert bench(f"--slo p99=1ns {SHORT_STEPS}", 3)["slo"]["ops_per_s"] is None


def test_an_unwritable_output_fails_before_the_run(tmp_path):
    for flag in ("--json", "--csv", "--hlog"):
        assert f"{flag}: cannot write" in run(f"bench --duration 1h {flag} {tmp_path}/absent/file", 2).err


def test_an_input_is_never_overwritten(token):
    assert "same file" in run(f"bench --token-file {token} --json {token}", 2).err
    assert token.read_text().startswith("correct")


@pytest.mark.parametrize("name", ["/dev/stderr", "/dev/fd/2"])
def test_a_descriptor_is_written_to_and_not_replaced(tmp_path, name):
    (tmp_path / "log").write_text("older\n")
    with (tmp_path / "log").open("a") as log:
        run(f"bench {BRIEF} --csv {name}", stderr=log)
    assert (tmp_path / "log").read_text().startswith("older\nstep,")


def test_one_output_that_fails_does_not_cost_the_others(tmp_path):
    assert "No space left" in run(f"bench {BRIEF} --json /dev/full --csv {tmp_path}/run.csv", 1).err
    assert len((tmp_path / "run.csv").read_text().splitlines()) == 2


def test_rows_appear_as_steps_finish():
    with Process("bench --sweep 1k:1M:1k --sweep-duration 200ms --wait sleep") as client:
        client.await_text(r"\n +1 +64 B +1\.00k")
        assert client.popen.poll() is None


def on_terminal(line, env):
    screen, terminal = pty.openpty()
    shown = b""
    with Process(line, stdout=terminal, stderr=terminal, env={"TERM": "xterm", "NO_COLOR": ""} | env) as process:
        os.close(terminal)
        with contextlib.suppress(OSError), open(screen, "rb", buffering=0) as reader:
            while chunk := reader.read(4096):
                shown += chunk
        process.finish()
    return shown.decode()


def test_colour_and_progress_only_on_a_terminal():
    line = "bench --duration 1 --warmup 0 --qps 100 --wait sleep"
    shown = on_terminal(line, {})
    assert "\x1b[" in shown
    assert re.search(r"\r\[#+\.*\] +\d+%", shown)
    assert "\x1b" not in on_terminal(line, {"NO_COLOR": "1"})
    piped = run(line)
    assert "\x1b" not in piped.out
    assert piped.err == ""


def test_the_examples_in_the_help_are_valid(tmp_path):
    (tmp_path / "token").write_text("secret")
    examples = re.findall(r"^  rackgauge (bench .*)", run("bench --help").out, re.MULTILINE)
    assert len(examples) >= 4
    for example in examples:
        # The outputs are checked last, so only a sound command line gets as far as this complaint.
        words = shlex.join([*shlex.split(example), "--csv", "absent/file"])
        assert "--csv: cannot write" in run(words, 2, cwd=tmp_path).err


def test_no_command_is_wrong_usage():
    assert "bench" in run("", 2).err
    assert "bench" in run("frobnicate", 2).err


def test_doctor_tries_each_transport_and_gives_remedies(tmp_path):
    for cpu in os.sched_getaffinity(0):
        folder = tmp_path / f"devices/system/cpu/cpu{cpu}/cpufreq"
        folder.mkdir(parents=True)
        (folder / "scaling_governor").write_text("powersave\n")
    checks = {check["name"]: check for check in run(f"doctor --sysfs {tmp_path} --json -").json["checks"]}
    assert [checks[f"transport {name}"]["state"] for name in ("shm", "tcp", "null")] == ["ok"] * 3
    assert checks["frequency"]["state"] == "warning"
    assert "performance" in checks["frequency"]["remedy"]
