import gzip
import json
import re
import subprocess
from itertools import pairwise

import pytest
from harness import PATIENCE_S, bench, run
from rgp_files import Capture, timed_stream
from rgp_perfetto import MONOTONIC, Trace
from saved_files import result, step, write
from test_agent_peers import CLIENTS

S, MS = 10**9, 10**6
UP = 5000 * S  # Host a's monotonic clock at NOW.
NOW = 1_800_000_000 * S + 1


@pytest.fixture
def merge(tmp_path):
    def call(*contents, flags="", status=0):
        files = " ".join(str(write(tmp_path / f"in{index}", content)) for index, content in enumerate(contents))
        done = run(f"timeline {files} {flags} -o out --json -", status, cwd=tmp_path)
        return done, Trace(tmp_path / "out", nested=True) if (tmp_path / "out").exists() else None

    return call


def measured(up=UP, now=NOW, host="a", **more):
    return result(step(start_monotonic_ns=up, start_unix_ns=now, **more), host=host, boot=f"boot-{host}")


def sample(up, now, host="a", boot=None, **values):
    head = {"schema": "rackgauge.agent/1", "host": {"name": host, "boot_id": boot or f"boot-{host}"}}
    sources = [{"name": "load", "monotonic_ns": up, "values": values}]
    return json.dumps(head | {"unix_ns": now, "monotonic_ns": up, "sources": sources}) + "\n"


def event(name, ts, dur, **more):
    return {"ph": "X", "cat": "cpu_op", "name": name, "pid": 7, "tid": 7, "ts": ts, "dur": dur} | more


def capture(host_time):
    """Its dispatch starts 1 us after `host_time`."""
    return bytes(Capture().stream(timed_stream()).calibration(host_time, 1000))


def methods(done):
    return [row["alignment"] for row in done.json["inputs"]]


def labels(trace):
    return [track.name.rpartition("[")[2][:-1] for track in trace.tracks.values() if not track.parent_uuid]


def test_a_step_with_its_stalls_and_intervals(merge):
    intervals = [
        {"start_s": 0, "ops": 100, "p99_ns": 7, "max_ns": 9, "counters": {"server": {"page_faults": 4}}},
        {"start_s": 0.5, "ops": 0, "p99_ns": None, "max_ns": None},
    ]
    tail = {
        "stalls": [{"cause": "server", "kind": "descheduled", "start_s": 0.25, "length_ns": 41 * MS}],
        "slowest": [{"due_s": due, "response_ns": 40 * MS, "cause": "server"} for due in (0.26, 0.25)],
    }
    _, trace = merge(measured(intervals=intervals, tail=tail))
    assert (trace.primary_clock, trace.clocks) == (MONOTONIC, {MONOTONIC})
    assert "1. in0 (bench on a) [monotonic clock]" in [track.name for track in trace.tracks.values()]
    assert trace.slices["step"] == [("step 1: 64 B, 1 thread, unpaced", UP, S)]
    assert trace.slices["stall"] == [("server descheduled", UP + 250 * MS, 41 * MS)]
    assert [row[1:] for row in trace.slices["slow-operation"]] == [(UP + 250 * MS, 40 * MS), (UP + 260 * MS, 40 * MS)]
    assert trace.counters["Rate"] == [(UP, 200), (UP + S // 2, 0), (UP + S, 0)]
    assert trace.counters["Response p99"] == [(UP, 7), (UP + S // 2, 0)]
    assert trace.counters["server page_faults"][0] == (UP, 8)


def test_a_stalls_culprit_has_a_slice_of_its_own(merge):
    stall = {"cause": "server", "start_s": 0.25, "length_ns": 41 * MS, "culprit": "`backup` (pid 4121)"}
    _, trace = merge(measured(tail={"stalls": [stall, stall | {"start_s": 0.5, "culprit": None}]}))
    assert trace.slices["culprit"] == [("`backup` (pid 4121)", UP + 250 * MS, 41 * MS)]


def test_a_step_in_turns_is_drawn_with_its_pauses(merge):
    intervals = [{"start_s": start, "length_s": 0.25, "ops": 25} for start in (0, 0.25, 2, 4)]
    _, trace = merge(measured(turns=3, intervals=intervals))
    assert trace.slices["step"] == [("step 1: 64 B, 1 thread, unpaced, in 3 turns", UP, 4250 * MS)]
    assert [row[1:] for row in trace.slices["turn"]] == [(UP, 500 * MS), (UP + 2 * S, 250 * MS), (UP + 4 * S, 250 * MS)]
    assert [time - UP for time, rate in trace.counters["Rate"] if rate == 0] == [500 * MS, 2250 * MS, 4250 * MS]


def test_one_boot_meets_on_the_monotonic_clock_and_other_hosts_on_the_wall_clock(merge):
    # The wall clock of host a was set back by an hour in between.
    ours = sample(UP + 7 * S, NOW - 3600 * S, ours=1)
    done, trace = merge(measured(), ours, sample(90 * S, NOW + 3 * S, "b", theirs=2))
    assert methods(done) == ["monotonic", "monotonic", "wall-clock"]
    assert labels(trace) == ["monotonic clock", "monotonic clock", "aligned by wall clock"]
    assert (trace.counters["ours"], trace.counters["theirs"]) == ([(UP + 7 * S, 1)], [(UP + 3 * S, 2)])


def test_totals_become_rates_and_a_reset_is_passed_over(merge):
    counts = (100, 100, 160, 5, 25)
    _, trace = merge("".join(sample(UP + 2 * S * at, NOW, x_total=count, idle=0) for at, count in enumerate(counts)))
    assert trace.counters == {"rate(x_total)": [(UP, 0), (UP + 2 * S, 30), (UP + 6 * S, 10)]}


def test_the_kernels_counters_without_the_suffix_become_rates_too(merge):
    lines = (
        sample(UP + at * S, NOW, node_netstat_Tcp_RetransSegs=5 * at, node_netstat_Tcp_CurrEstab=3) for at in (0, 1)
    )
    assert merge("".join(lines))[1].counters == {
        "rate(node_netstat_Tcp_RetransSegs)": [(UP, 5)],
        "node_netstat_Tcp_CurrEstab": [(UP, 3)],
    }


def test_a_recording_across_a_restart_and_before_the_first_inputs_boot(merge):
    recording = sample(900 * S, NOW - 100 * S, boot="earlier", x=1) + sample(10 * S, NOW, x=2)
    done, trace = merge(measured(up=10 * S), recording)
    assert methods(done) == ["monotonic", "wall-clock", "monotonic"]
    assert (trace.counters["x"], trace.slices["step"][0][1]) == ([(0, 1), (100 * S, 2)], 100 * S)
    assert trace.primary_clock is None


LINES = [sample(UP + at * S, NOW + at * S, x=at + 1) for at in range(3)]
RECORDINGS = {
    "windows": ("\ufeff" + "".join(LINES).replace("\n", "\r\n"), [1, 2, 3], None),
    "indented": ("\n".join(json.dumps(json.loads(line), indent=2) for line in LINES), [1, 2, 3], None),
    "last cut": ("".join(LINES)[:-30], [1, 2], "cut short"),
    "middle cut": (LINES[0] + LINES[1][:-30] + "\n" + LINES[2], [1, 3], "line 2"),
    "first cut": (LINES[0][:50] + "\n" + LINES[1] + LINES[2], [2, 3], "line 1"),
}


@pytest.mark.parametrize("form", RECORDINGS)
def test_a_recording_as_it_may_be_found(merge, form):
    text, values, warning = RECORDINGS[form]
    done, trace = merge(text)
    assert [value for _, value in trace.counters["x"]] == values
    assert warning in done.json["warnings"][0] if warning else not done.json["warnings"]


def test_pytorch_events_nest_and_keep_their_arrows(merge):
    events = [
        event("inner", 2e6, 0.25, args={"Input Dims": [[4]]}),
        event("outer", 2e6, 10),
        event("straddling", 2e6 + 5, 10),
        event("kernel", 2e6 + 20, 1, pid=0, cat="kernel"),
        {"ph": "s", "id": 1, "cat": "ac2g", "pid": 7, "tid": 7, "ts": 2e6},
        {"ph": "f", "id": 1, "cat": "ac2g", "pid": 0, "tid": 7, "ts": 2e6 + 20},
        {"ph": "M", "name": "thread_name", "pid": 7, "tid": 7, "args": {"name": "main"}},
    ]
    packed = gzip.compress(json.dumps({"traceEvents": events, "baseTimeNanoseconds": NOW - S}).encode())
    done, trace = merge(packed, measured())
    assert methods(done) == ["wall-clock", "monotonic"]
    assert sorted(trace.slices["cpu_op"]) == [
        ("inner", UP + S, 250),
        ("outer", UP + S, 10_000),
        ("straddling", UP + S + 5000, 10_000),
    ]
    tracks, begun = ({row[2].name: row[column] for row in trace.begins} for column in (0, 2))
    assert tracks["inner"].uuid == tracks["outer"].uuid != tracks["straddling"].uuid
    assert tracks["outer"].name == "main"
    assert [(note.name, note.string_value) for note in begun["inner"].debug_annotations] == [("Input Dims", "[[4]]")]
    assert begun["inner"].flow_ids == begun["kernel"].flow_ids != begun["outer"].flow_ids


def test_older_pytorch_traces_count_from_1970(merge):
    _, trace = merge({"traceEvents": [event("old", NOW // 1000 + 1, 1)]}, measured())
    assert trace.slices["cpu_op"] == [("old", UP + 999, 1000)]


def test_a_capture_is_tied_to_the_boot_that_fits(merge):
    done, trace = merge(measured(), measured(90 * S, host="b"), capture(90 * S + MS))
    assert methods(done) == ["monotonic", "wall-clock", "calibration"]
    assert trace.slices["dispatch"][0][1:] == (UP + MS + 1000, 2000)
    assert "assuming from its uptime that it was taken on b" in done.err


def test_a_capture_that_fits_two_boots_is_apart_until_it_is_told(merge):
    inputs = measured(), measured(now=NOW + 5 * S, host="b"), capture(UP)
    assert methods(merge(*inputs)[0])[2] == "apart"
    assert merge(*inputs, flags="--captured-with in1")[1].slices["dispatch"][0][1] == UP + 5 * S + 1000
    assert "not among the inputs" in run("timeline x --captured-with y -o -", 2).err


def test_what_cannot_be_aligned_is_apart_and_says_so(merge):
    strangers = timed_stream(), capture(3 * UP), {"traceEvents": [event("undated", 5, 1)]}, measured(0, 0)
    done, trace = merge(*strangers, measured())
    assert labels(trace) == ["not aligned: placed apart"] * 4 + ["monotonic clock"]
    spans = sorted((row["start_ns"], row["start_ns"] + row["duration_ns"]) for row in done.json["inputs"])
    assert spans[0] == (UP, UP + S)
    assert all(one[1] < other[0] for one, other in pairwise(spans))
    assert min(row[1] for row in trace.slices["dispatch"] + trace.slices["cpu_op"]) > UP + S


def test_failed_runs_are_shown(merge):
    cut = measured() | {"status": "interrupted", "unfinished_step": measured(UP + 2 * S)["steps"][0]}
    done, trace = merge(cut, result(status="failed"))
    assert [row[0].partition(":")[0] for row in trace.slices["step"]] == ["step 1", "unfinished step"]
    assert len(done.json["warnings"]) == 2


def test_absurd_times_do_no_harm(merge):
    events = [event("far", 1e300, 1e300), event("back", -1e300, 1), event("last", 4e15, 1)]
    most, far_s = 2**63 - 1, 9e9
    stall = {"cause": "link", "start_s": far_s, "length_ns": most}
    tail = {"stalls": [stall], "slowest": [{"due_s": -far_s, "response_ns": -most}]}
    wild = measured(most, 1, "b", window_s=far_s, intervals=[{"start_s": -far_s, "ops": 1}], tail=tail)
    counted = {"schema": "rackgauge.stat/1", "start_monotonic_ns": most, "window_s": far_s}
    counted["intervals"] = [{"start_s": far_s, "length_s": far_s, "counts": [{"name": "faults", "value": 1e300}]}]
    recording = sample(1, most, "c", x_total=1) + sample(most, -most, "c", x_total=2)
    pytorch = {"traceEvents": events, "baseTimeNanoseconds": 4 * 10**18}
    done, _ = merge(measured(1, most), wild, counted, recording, pytorch, capture(2**64 - 1))
    assert all(row["start_ns"] >= 0 for row in done.json["inputs"])


def test_a_bad_input_leaves_no_output(merge, tmp_path):
    for content, cause in {
        '{"traceEvents": [{"ph": "X"': "cut short",
        '{"schema": "rackgauge.rgp-info/1"}': "name the capture itself",
        LINES[0] + LINES[1].replace("agent/1", "agent/2"): "newer schema",
        json.dumps(measured(window_s="long")): "window_s is a string, not a number",
        json.dumps(measured(window_s=1e300)): "window_s is out of range",
        json.dumps(measured(2**64)): "start_monotonic_ns is out of range",
    }.items():
        done, trace = merge(measured(), content, status=1)
        assert (cause in done.err, "in1" in done.err, trace) == (True, True, None)
    assert "never overwritten" in run(f"timeline {tmp_path}/in0 -o {tmp_path}/in0", 2).err


def test_what_the_program_writes(merge):
    measurement = bench("--warmup 10ms --duration 250ms --qps 2000")
    done, trace = merge(measurement, run("agent --once --json -").out)
    assert methods(done) == ["monotonic", "monotonic"]
    (first,) = measurement["steps"]
    assert (
        trace.slices["step"][0][1] == first["start_monotonic_ns"] < trace.counters["node_memory_MemTotal_bytes"][0][0]
    )
    assert len(trace.slices["slow-operation"]) == len(first["tail"]["slowest"]) > 0
    assert max(value for _, value in trace.counters["Response max"]) == max(
        row["max_ns"] or 0 for row in first["intervals"]
    )


def test_a_stat_result(merge):
    counts = [{"name": "faults", "value": 30}, {"name": "cycles", "value": None}]
    head = {"schema": "rackgauge.stat/1", "host": {"boot_id": "boot-a"}, "start_monotonic_ns": UP, "window_s": 3}
    assert merge(head | {"counts": counts})[1].counters == {"faults": [(UP, 10), (UP + 3 * S, 0)]}
    intervals = [{"start_s": 1, "length_s": 2, "counts": counts}]
    assert merge(head | {"intervals": intervals})[1].counters == {"faults": [(UP + S, 15), (UP + 3 * S, 0)]}


PROFILED = """
import sys, time, torch
with torch.profiler.profile() as profile, torch.profiler.record_function("marked"):
    time.sleep(0.02)
    print(time.monotonic_ns())
    time.sleep(0.02)
profile.export_chrome_trace(sys.argv[1])
"""


@pytest.mark.clients
def test_a_real_pytorch_trace_lands_on_the_monotonic_clock(merge, tmp_path):
    path = tmp_path / "trace.json.gz"
    inside = int(
        subprocess.check_output([CLIENTS / "pytorch-cpu/bin/python", "-c", PROFILED, path], timeout=PATIENCE_S)
    )
    _, trace = merge(run("agent --once --json -").out, path.read_bytes())
    ((_, start, length),) = trace.slices["user_annotation"]
    assert start < inside < start + length


def test_a_date_in_microseconds_keeps_its_nanoseconds(merge):
    # Doubles are 250 ns apart there.
    events = [event("outer", "1800000000000000.007", "0.301"), event("inner", "1.800000000000000008e15", "0.299")]
    done, trace = merge(re.sub(r'"(\d[\d.e]+)"', r"\1", json.dumps({"traceEvents": events})))
    [row] = done.json["inputs"]
    assert (row["start_ns"], row["duration_ns"]) == (1_800_000_000 * S + 7, 301)
    assert trace.slices["cpu_op"] == [("inner", 1_800_000_000 * S + 8, 299), ("outer", 1_800_000_000 * S + 7, 301)]


def test_a_bare_list_with_strings_for_numbers_as_on_ascend(merge):
    events = [
        {"ph": "M", "name": "thread_name", "pid": "7", "tid": "7", "args": {"name": "main"}},
        event("matmul", "1800000000000000.251", "10.5"),
        {"ph": "C", "name": "HBM", "pid": 7, "ts": "1800000000000001.001", "args": {"read": "2.5"}},
    ]
    text = json.dumps(events)
    for form in text, "\ufeff" + text[:-1] + ",\r\n", gzip.compress(text[:-1].encode()):
        done, trace = merge(form)
        assert (done.json["inputs"][0]["kind"], done.json["warnings"]) == ("pytorch", [])
        assert trace.slices["cpu_op"] == [("matmul", 1_800_000_000 * S + 251, 10_500)]
        assert trace.counters == {"HBM read": [(1_800_000_000 * S + 1001, 2.5)]}
        assert trace.begins[-1][0].name == "main"


def test_bad_events_are_counted_and_the_first_is_placed(merge):
    names = b"first", b'load("a")', b"app\\core.py", b"\xff", b"last"
    lines = [json.dumps(event("?", 10 + at, 1)).encode().replace(b"?", name) for at, name in enumerate(names)]
    tail = f'], "note": "a "b"", "baseTimeNanoseconds": {NOW}}}'.encode()
    done, trace = merge(b'{"traceEvents": [\n  ' + b",\n  ".join(lines) + b"\n" + tail)
    assert trace.slices["cpu_op"] == [("first", NOW + 10_000, 1000), ("last", NOW + 14_000, 1000)]
    events, header = done.json["warnings"]
    assert "3 bad events" in events and "line 3, column 3" in events and events in done.err
    assert "line 7" in header


@pytest.mark.parametrize(("ts", "dur"), [(0, 1), (5, 1), (3e15, 1), (NOW // 1000, 1e15), (NOW // 1000, -1)])
def test_one_wrong_time_moves_no_other_event(merge, ts, dur):
    events = [event("wrong", ts, dur), *(event("sound", NOW // 1000 + at, 1) for at in (1, 2))]
    done, trace = merge({"traceEvents": events}, measured())
    assert trace.slices["cpu_op"] == [("sound", UP + 999, 1000), ("sound", UP + 1999, 1000)]
    [warning] = done.json["warnings"]
    assert "1 bad event;" in warning and "line 1, column 18" in warning


def test_an_untimed_event_is_left_out_though_the_base_time_comes_last(merge):
    done, trace = merge({"traceEvents": [event("untimed", 0, 1), event("timed", 1, 1)], "baseTimeNanoseconds": NOW})
    assert trace.slices["cpu_op"] == [("timed", NOW + 1000, 1000)]
    assert "1 bad event;" in done.json["warnings"][0]


def test_begins_and_ends_are_paired_by_their_times(merge):
    events = [event("", 9, None, ph="E"), event("outer", 1, None, ph="B")]
    assert merge({"traceEvents": events})[1].slices["cpu_op"] == [("outer", 1000, 8000)]


@pytest.mark.parametrize("lost", [1, 2])
@pytest.mark.parametrize("time", [float("nan"), "inf"])
@pytest.mark.parametrize("names", [("inner", "inner", "outer"), ("inner", "", ""), ("outer",) * 3])
def test_a_lost_begin_or_end_leaves_the_outer_slice_whole(merge, lost, time, names):
    steps = zip("BBEE", ("outer", *names), strict=True)
    events = [event(name, 1 + at, None, ph=phase) for at, (phase, name) in enumerate(steps)]
    events[lost]["ts"] = time
    assert ("outer", 1000, 3000) in merge({"traceEvents": events})[1].slices["cpu_op"]


def test_a_trace_that_is_cut_short_shows_what_came_before(merge):
    done, trace = merge(json.dumps({"traceEvents": [event("whole", 1, 1), event("cut", 2, 1)]})[:-20])
    assert trace.slices["cpu_op"] == [("whole", 1000, 1000)]
    cut, lost = done.json["warnings"]
    assert "cut short" in cut and "1 bad event;" in lost
