import csv
import io

from harness import run
from rgp_files import Capture, Gfx9, Rdna, info, save, timed_stream
from rgp_perfetto import MONOTONIC, Trace

HOST = 7 * 10**12  # The host's time at tick 1000.


def export(folder, content, status=0):
    run(f"rgp export {save(folder, bytes(content))} -o {folder}/out.pftrace", status)
    return Trace(folder / "out.pftrace")


def two_dispatches():
    """1 GHz for 10 us, and then 3 GHz."""
    stream = Rdna().real_time(1000).user_event(2, b"pass").bind(1).dispatch(1).wait(1000).start(0).wait(1000)
    stream.dispatch(2).start(1).wait(1000).end(0).wait(7000).real_time(2000).wait(3000).end(1)
    stream.marker(3, 2).wait(6000).marker(4, 0).marker(5 | 1 << 12).user_event(0, b"done").timestamp(0, lost=True)
    return Capture().stream(stream.wait(21_000).real_time(3000)).pipelines((1, 1, b"blur")).calibration(HOST, 1000)


def test_a_trace_on_the_hosts_clock(tmp_path):
    trace = export(tmp_path, two_dispatches().submit(HOST - 500, 1050, 2500).counter({1100: 5, 1200: 70_000}))
    assert (trace.primary_clock, trace.clocks) == (MONOTONIC, {MONOTONIC})
    assert (
        trace.slices["dispatch"] == trace.slices["wave"] == [("blur", HOST + 1000, 2000), ("blur", HOST + 2000, 9000)]
    )
    assert trace.slices["barrier"] == [("render pass", HOST + 11_000, 2000)]
    assert trace.slices["user-region"] == [("pass", HOST, 13_000)]
    assert trace.slices["queue"] == [("submit", HOST + 500, 14_500)]
    assert trace.instants == {
        "user-instant": [("done", HOST + 13_000)],
        "loss": [("tokens lost", HOST + 13_000)],
        "queue-call": [("submit", HOST - 500)],
    }
    assert {name: [(time - HOST, value) for time, value in rows] for name, rows in trace.counters.items()} == {
        "Occupancy": [(0, 0), (1000, 1), (2000, 2), (3000, 1), (11_000, 0)],
        "Shader clock": [(0, 1000), (10_000, 3000)],
        "TCP[1] event 9": [(1000, 5), (2000, 70_000)],
    }


def test_without_a_calibration_the_hosts_clock_is_not_claimed(tmp_path):
    trace = export(tmp_path, timed_stream())
    assert (trace.primary_clock, trace.clocks) == (None, {0})
    assert [row[1:] for row in trace.slices["dispatch"]] == [(11_000, 2000)]


def test_gfx9_is_placed_at_the_first_submission_and_says_so(tmp_path):
    capture = Capture().stream(Gfx9().wait(800).dispatch().wait(200).wave(1000), version=6)
    trace = export(tmp_path, capture.calibration(HOST, 1000).submit(HOST, 1500, 1700))
    assert trace.slices["dispatch"] == [("Dispatch", HOST + 5000 + 100, 500)]
    assert info(tmp_path / "in.rgp")["timing"]["placement_assumed"]


def test_a_cut_file_is_exported_as_far_as_it_goes(tmp_path):
    assert len(export(tmp_path, bytes(two_dispatches())[:-8], status=1).slices["wave"]) == 2


def test_rows(tmp_path):
    path = save(tmp_path, bytes(two_dispatches()))
    for rows in ("dispatches", "waves"):
        as_json = run(f"rgp export {path} --format json --rows {rows} -o -").json[rows]
        run(f"rgp export {path} --rows {rows} -o {tmp_path}/out.csv")
        as_csv = list(csv.DictReader(io.StringIO((tmp_path / "out.csv").read_text())))
        for table in (as_json, as_csv):
            times = [(row["name"], int(row["start_ns"]) - HOST, int(row["duration_ns"])) for row in table]
            assert times == [("blur", 1000, 2000), ("blur", 2000, 9000)]
    assert [(row["dispatch"], row["slot"], row["end_cycle"]) for row in as_json] == [(0, 0, 3000), (1, 1, 13_000)]
    assert list(as_csv[0]) == list(as_json[0])


def test_names_stay_text(tmp_path):
    name = b'=SUM(A1),"\\\x1b[2J\n\xff\xc2\x9b\xc3\xa9'
    as_text = name.decode(errors="replace")
    capture = Capture(name=name).stream(timed_stream(1)).pipelines((1, 1, name))
    assert export(tmp_path, capture).slices["dispatch"][0][0] == as_text
    path = (tmp_path / "in.rgp").rename(tmp_path / "\x1b[1m.rgp")
    done = run(f"rgp info {path} --json -")
    assert done.json["dispatches"][0]["name"] == done.json["device"]["name"] == as_text
    harmless = '=SUM(A1),"\\?[2J?\ufffd?\xe9'
    assert harmless in done.err
    assert "\x1b" not in done.err
    (row,) = csv.DictReader(io.StringIO(run(f"rgp export {path} --format csv -o -").out))
    assert row["name"] == "'" + harmless
