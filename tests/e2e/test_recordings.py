"""Compressed and rotated recordings beside the zstd program, ranges of time, periods, and the table of `history`."""

import gzip
import re
import socket
import subprocess
import threading
from pathlib import Path

import pytest
from agents import Agent, framed
from canned_host import CannedHost
from harness import PATIENCE_S, Process, run, strict_json, wait_for
from jobs import STORED
from pages import MIB, UNIX_S, Page, sample, save
from rgp_perfetto import Trace
from test_output import on_terminal

SHIPPED = Path(__file__).resolve().parents[2] / "packaging/agent.toml"
QUIET = "--listen off --socket off --no-kineto"
SENT = 'rackgauge_output_sent_total{output="record"}'
DROPPED = 'rackgauge_output_dropped_total{output="record"}'
RECEIVED = 'node_network_receive_bytes_total{device="eth0"}'
S, DAY = 10**9, 86400


@pytest.fixture
def host(tmp_path):
    return CannedHost(tmp_path)


def zstd(flags, content):
    return subprocess.run(["zstd", flags], input=content, capture_output=True, check=True, timeout=PATIENCE_S).stdout


def unpacked(path):
    """The zstd program must take the file without complaint."""
    text = zstd("-dc", path.read_bytes()).decode()
    assert text.endswith("\n")
    return [strict_json(line) for line in text.splitlines()]


def test_it_is_whole_while_it_is_written_and_after_a_kill(host, tmp_path):
    path = tmp_path / "run.jsonl.zst"
    with Agent(f"{host.flags} --record {path}", interval="1h") as agent:
        agent.await_series(SENT, bool)
        first = unpacked(path)[0]
        assert "another agent" in run(f"agent {QUIET} --record {path}", 2).err
        assert "is recording" in run(f"history --socket {agent.socket} -o {path}", 2).err
    with Process(f"agent {QUIET} {host.flags} --only load --interval 1ms --record {path} --json -") as agent:
        # Beyond the end of a frame.
        wait_for(lambda: agent.out.count("\n") > 400, "samples")
    run(f"show {path}")
    with Agent(f"{host.flags} --only memory --record {path}") as agent:
        agent.await_series(SENT, bool)
    lines = unpacked(path)
    assert lines[0] == first and len(lines) > 300 and lines[-1]["sources"][0]["name"] == "memory"
    times = [line["monotonic_ns"] for line in lines if [each["name"] for each in line["sources"]] == ["load"]]
    assert times == sorted(set(times))


def test_it_holds_the_plain_lines_in_a_tenth_of_the_room(tmp_path):
    plain, packed = tmp_path / "run.jsonl", tmp_path / "run.jsonl.zst"
    with Agent(f"--json {plain} --record {packed}", interval="10ms") as agent:
        agent.await_series(SENT, lambda count: count > 100)
    assert zstd("-dc", packed.read_bytes()) == plain.read_bytes()
    assert packed.stat().st_size < plain.stat().st_size / 10


def test_a_full_disk_leaves_it_whole(host, tmp_path):
    path = tmp_path / "run.jsonl.zst"
    with Agent(f"{host.flags} --only load --record {path}", interval="1ms", prefix="prlimit --fsize=3000") as agent:
        sent = agent.await_series(DROPPED, lambda count: count > 3)[SENT]
    assert len(unpacked(path)) == sent > 3


def test_what_the_zstd_program_packed_is_added_to_if_it_is_a_recording(host, tmp_path):
    older = (STORED / "recording.jsonl").read_text()
    path = save(tmp_path, "run.jsonl.zst", zstd("-c", older.encode()))
    with Agent(f"{host.flags} --only load --record {path}") as agent:
        sent = agent.await_series(SENT, bool)[SENT]
        archive = save(tmp_path, "archive.zst", packed := zstd("-c", b"precious"))
        run(f"agent {QUIET} --record {archive}", 2)
        run(f"history --socket {agent.socket} -o {archive}", 2)
    assert zstd("-dc", path.read_bytes()).decode().startswith(older)
    assert len(unpacked(path)) >= older.count("\n") + sent and archive.read_bytes() == packed


@pytest.mark.parametrize(
    ("flags", "remedy"),
    [
        ("--record run.jsonl.gz", "run.jsonl.zst"),
        ("--json run.jsonl.XZ", "run.jsonl.zst"),
        ("--rotate-age 1d", "--record"),
        ("--record - --rotate-size 1M", "--record"),
        ("--record /dev/null --rotate-size 1M", "name a file"),
        ("--record run.zst --rotate-keep 3", "--rotate-size"),
        ("--record run.zst --rotate-size 100", "64"),
        ("--record run.zst --rotate-age 7", "7d"),
        ("--record run.zst --rotate-age 1m", "30min"),
    ],
)
def test_a_wrong_request_writes_nothing(tmp_path, flags, remedy):
    assert remedy in run(f"agent {QUIET} {flags}", 2, cwd=tmp_path).err
    assert not list(tmp_path.iterdir())


def test_the_shipped_settings_compress_and_rotate(host, tmp_path):
    settings = re.sub(r"^# (record|rotate-\w+) =", r"\1 =", SHIPPED.read_text(), flags=re.MULTILINE)
    values = dict(re.findall(r'^([\w-]+) = "?([^"\n]+)', settings, re.MULTILINE))
    assert {"rotate-size", "rotate-age", "rotate-keep"} < values.keys()
    # The unit's StateDirectory.
    config = save(tmp_path, "agent.toml", settings.replace('"/var/lib/rackgauge/', f'"{tmp_path}/'))
    path = tmp_path / Path(values["record"]).name
    path.write_bytes(zstd("-c", sample(-400 * DAY, {"node_load1": 1}).encode()))
    with Agent(f"{host.flags} --config {config}") as agent:
        agent.await_series(SENT, bool)
    assert len(unpacked(tmp_path / "samples-20251211T080000.000Z.jsonl.zst")) == 1 and unpacked(path)


def traffic(start, count=10, host="node1"):
    """1,000 bytes a second, and far more between two periods. The load is the second's number."""
    return "".join(
        sample(second, {RECEIVED: 1000 * second + start * MIB, "node_load1": second}, host)
        for second in range(start, start + count)
    )


def page_of(folder, flags, **options):
    run(f"report {flags} -o page.html", cwd=folder, **options)
    return Page(folder / "page.html")


def charts_of(page, title):
    """The first line of each chart with that title."""
    found = re.findall(rf'aria-label="{title}".*?application/json">(.*?)</script>', page.source, re.DOTALL)
    return [strict_json(chart)["lines"][0] for chart in found]


def trace_of(folder, flags):
    result = run(f"timeline {flags} -o trace --json -", cwd=folder).json
    return result, Trace(folder / "trace", nested=True)


@pytest.fixture(params=["one file", "two files"])
def two_periods(request, tmp_path):
    if request.param == "one file":
        return save(tmp_path, "both", zstd("-c", (traffic(1) + traffic(1 + DAY)).encode()))
    return f"{save(tmp_path, 'new', traffic(1 + DAY))} {save(tmp_path, 'old', gzip.compress(traffic(1).encode()))}"


def test_periods_a_day_apart_get_charts_of_their_own(tmp_path, two_periods):
    page = page_of(tmp_path, two_periods)
    assert [(line["x"][0], line["x"][-1], set(line["y"])) for line in charts_of(page, "Network")] == [
        (UNIX_S + start + 1.5, UNIX_S + start + 9.5, {1000}) for start in (0, DAY)
    ]
    assert "period 2 of 2: 2027-01-16 08:00:01 UTC to 2027-01-16 08:00:10 UTC" in page.text


def test_a_timeline_closes_the_day_between_two_periods(tmp_path, two_periods):
    result, trace = trace_of(tmp_path, two_periods)
    first, second = result["inputs"]
    # A tenth of the 18 s that hold samples stays open.
    assert second["start_ns"] - first["start_ns"] == 9 * S + 18 * S // 10 == DAY * S - result["closed_gaps_ns"]
    assert result["clock"] == "own" and "2027-01-16T08:00:01Z" in second["explanation"]
    assert sorted(trace.counters[f"rate({RECEIVED})"]) == [
        (first["start_ns"], 1000),
        (first["start_ns"] + 9 * S, 0),
        (second["start_ns"], 1000),
    ]
    result, _ = trace_of(tmp_path, f"{two_periods} --keep-gaps")
    assert [row["start_ns"] for row in result["inputs"]] == [(UNIX_S + 1) * S, (UNIX_S + 1 + DAY) * S]


def test_no_rate_is_taken_across_a_gap_within_a_period(tmp_path):
    save(tmp_path, "run", traffic(1, 100) + traffic(200, 100))
    [line] = charts_of(page_of(tmp_path, "run"), "Network")
    assert line["y"] == [1000] * 99 + [None] + [1000] * 99
    rates = trace_of(tmp_path, "run")[1].counters[f"rate({RECEIVED})"]
    assert rates == [((UNIX_S + second) * S, rate) for second, rate in ((1, 1000), (100, 0), (200, 1000))]


def test_pieces_make_one_recording_in_any_order(tmp_path):
    lines = traffic(1, 9).splitlines(keepends=True)
    for name, start in (("c", 0), ("a", 3), ("b", 6)):
        save(tmp_path, name, "".join(lines[start : start + 3]))
    [line] = charts_of(page_of(tmp_path, "a b c"), "Network")
    assert line["y"] == [1000] * 8
    [row] = trace_of(tmp_path, "a b c")[0]["inputs"]
    assert (row["file"], row["duration_ns"]) == ("b", 8 * S)
    # Another host's file, and one that overlaps, are recordings of their own.
    save(tmp_path, "other", traffic(10, 3, "node2"))
    save(tmp_path, "twin", traffic(1, 9))
    assert len(charts_of(page_of(tmp_path, "a b c other twin"), "Network")) == 3


@pytest.mark.parametrize(
    ("flags", "seconds"),
    [
        (f"--from {UNIX_S + 3} --to {UNIX_S + 4}", [3, 4]),
        ("--from '2027-01-15 09:00:03' --to 09:00:04", [3, 4]),
        ("--from 09:00:09", [DAY + 9, DAY + 10]),
        ("--from 08:00:02Z --to 08:00:03Z", [DAY + 2, DAY + 3]),
        ("--to 2027-01-15", range(1, 11)),
        ("--last 1s", [DAY + 9, DAY + 10]),
        ("--last 1s --to 2027-01-15T08:00:05Z", [4, 5]),
    ],
)
def test_a_range_chooses_samples(tmp_path, two_periods, flags, seconds, monkeypatch):
    monkeypatch.setenv("TZ", "CET-1")
    assert page_of(tmp_path, f"{two_periods} {flags}").line("Load average", "1 minute")["y"] == list(seconds)
    assert [value for _, value in trace_of(tmp_path, f"{two_periods} {flags}")[1].counters["node_load1"]] == [*seconds]


def test_local_time_follows_daylight_saving(tmp_path):
    summer = 181 * DAY  # 2027-07-15.
    save(tmp_path, "run", traffic(summer, 3))
    for flags in ("--from 10:00:02", "--from 2027-07-15T10:00:02"):
        page = page_of(tmp_path, f"run {flags}", env={"TZ": "CET-1CEST,M3.5.0,M10.5.0/3"})
        assert page.line("Load average", "1 minute")["x"] == [UNIX_S + summer + 2]


@pytest.mark.parametrize("command", ["report", "timeline"])
def test_a_range_without_samples_gives_the_span_that_there_is(tmp_path, two_periods, command):
    for flags in ("--from 2027-02-01", "--from 2027-01-15T12:00Z --to 13:00Z"):
        done = run(f"{command} {two_periods} {flags} -o out", 1, cwd=tmp_path)
        assert "from 2027-01-15T08:00:01Z to 2027-01-16T08:00:10Z" in done.err
    assert "no input is a recording" in run(f"{command} {STORED}/bench.json --last 1h -o out", 2, cwd=tmp_path).err
    assert not (tmp_path / "out").exists()


def test_a_recording_that_the_range_misses_is_named(tmp_path):
    save(tmp_path, "early", traffic(1))
    save(tmp_path, "late", traffic(100, host="node2"))
    result, _ = trace_of(tmp_path, "early late --last 5s")
    assert [row["host"] for row in result["inputs"]] == ["node2"] and "'early' has no sample" in result["warnings"][0]


@pytest.mark.parametrize("pack", [lambda text: zstd("-c", text), gzip.compress], ids=["zstd", "gzip"])
def test_a_packed_recording_is_read_in_bounded_memory_up_to_its_tear(tmp_path, pack):
    whole, torn = pack(traffic(1, 3).encode()), pack(traffic(4, 1).encode())[:20]
    done = run(f"show {save(tmp_path, 'torn', whole + torn)}")
    assert done.out.count("node_load1") == 3 and "cut short" in done.err
    # A gigabyte without a line feed.
    assert "64 MiB" in run(f"show {save(tmp_path, 'bomb', whole + pack(b'x' * MIB) * 1024)}", 1).err


@pytest.mark.footprint
def test_a_long_packed_recording_is_not_held(tmp_path):
    padded = sample(1, {"node_load1": 1, "x" * MIB: 0})
    save(tmp_path, "long", zstd("-c", padded.encode()) * 300 + zstd("-c", traffic(2).encode()))
    page = page_of(tmp_path, "long --last 1s", prefix=f"prlimit --data={100 * MIB}")
    assert page.line("Load average", "1 minute")["y"] == [10, 11]


@pytest.fixture
def history(tmp_path_factory):
    """The command, for an agent whose history is known."""
    values = zip((0, 1, 3), (1, 5, 3), (100, 110, 170), strict=True)
    lines = "".join(
        sample(second, {"node_load1": load, "drops_total": drops, "idle_total": 7, "node_netstat_Ip_Forwarding": 1})
        for second, load, drops in values
    )
    path = tmp_path_factory.mktemp("h") / "socket"
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(path))
        listener.listen()
        listener.settimeout(PATIENCE_S)

        def answer():
            with listener.accept()[0] as link:
                link.recv(4096)
                link.sendall(framed() + lines.encode() + b"\n")

        server = threading.Thread(target=answer)
        server.start()
        yield f"history --socket {path}", lines
        server.join()


def rows_of(text):
    return {words[5]: words[:5] for words in map(str.split, text.splitlines()) if len(words) == 6 and "_" in words[5]}


def test_a_terminal_gets_a_table_of_what_changed(history):
    shown = on_terminal(history[0], {"NO_COLOR": "1"})
    assert rows_of(shown) == {
        "node_load1": ["1", "3", "5", "3", "+2"],
        "drops_total": ["10/s", "23.33/s", "30/s", "30/s", "+70"],
    }
    assert "2 series unchanged" in shown


def test_all_lists_what_did_not_change(history):
    rows = rows_of(run(f"{history[0]} --all").out)
    assert (rows["idle_total"][1], rows["node_netstat_Ip_Forwarding"][1]) == ("0/s", "1")


def test_a_terminal_gets_lines_if_it_asks(history):
    assert on_terminal(f"{history[0]} --json -", {}).replace("\r", "") == history[1]


def test_a_pipe_gets_the_lines(history):
    assert run(history[0]).out == history[1]


def test_history_replaces_a_compressed_recording_with_another(history, tmp_path):
    path = save(tmp_path, "out.jsonl.zst", (STORED / "recording.jsonl.zst").read_bytes())
    kept = save(tmp_path, "kept.json", path.read_bytes())
    assert "recording" in run(f"agent --once --only load --json {kept}", 2).err
    assert "out.jsonl.zst" in run(f"{history[0]} -o {tmp_path}/out.jsonl.gz", 2).err
    run(f"{history[0]} -o {path}")
    assert zstd("-dc", path.read_bytes()).decode() == history[1]
