"""Results outlive a hangup and a slip of the hand, and a command outlives an input that is cut while it reads."""

import contextlib
import gzip
import json
import os
import pty
import signal
import time
from pathlib import Path

import pytest
from harness import Process, Server, is_running, run, strict_json, wait_for
from jobs import JOBS, STORED, assert_whole, completed, open_folder
from rgp_files import Capture, timed_stream

SWEEP = "--sweep 1k:9k:1k --sweep-duration 50ms --warmup 0 --wait sleep"
LONG_SWEEP = SWEEP.replace("9k", "900k")
FIRST_ROW = r"\n +1 "


def test_a_closed_terminal_keeps_the_steps(tmp_path):
    ours, theirs = pty.openpty()
    os.set_blocking(ours, False)
    shown = bytearray()

    def has_two_rows():
        with contextlib.suppress(BlockingIOError):
            shown.extend(os.read(ours, 65536))
        return b"3.00k" in shown

    terminal = {"stdin": theirs, "stdout": theirs, "stderr": theirs, "prefix": "setsid --ctty env --default-signal=HUP"}
    with Process(f"bench {LONG_SWEEP} --json run.json --csv run.csv", cwd=tmp_path, **terminal) as client:
        wait_for(has_two_rows, "two rows")
        os.close(ours), os.close(theirs)
        client.finish(130)
    result = strict_json((tmp_path / "run.json").read_text())
    assert result["status"] == "interrupted"
    assert [step["target_ops_per_s"] for step in result["steps"][:2]] == [1000, 2000]
    assert len((tmp_path / "run.csv").read_text().splitlines()) >= 3
    assert not is_running(result["peer"]["own_process"])


@pytest.mark.parametrize(
    ("disposition", "line", "status"), [("default", LONG_SWEEP, 130), ("ignore", SWEEP, 0)], ids=["caught", "nohup"]
)
def test_a_hangup_of_the_whole_process_group(disposition, line, status):
    with Process(f"bench {line} --json -", f"env --{disposition}-signal=HUP", start_new_session=True) as client:
        client.await_text(FIRST_ROW)
        os.killpg(client.pid, signal.SIGHUP)
        result = client.finish(status).json
    assert result["status"] == ("interrupted" if status else "ok")
    assert result["steps"][0]["target_ops_per_s"] == 1000


def test_a_server_that_is_hung_up_on_tells_its_clients():
    with (
        Server(prefix="env --default-signal=HUP") as server,
        Process(f"bench {server.address} --duration 50 --qps 100 --wait sleep") as client,
    ):
        client.await_text("achieved")
        server.signal(signal.SIGHUP)
        assert "the server was told to stop" in client.finish(1).err
        server.finish(130)


@pytest.fixture(scope="module")
def folder():
    with open_folder() as path:
        yield path


@pytest.mark.parametrize("name", [name for name in JOBS if name != "drop-in.json"])
def test_an_output_replaces_its_own_kind_and_no_other(folder, tmp_path, name):
    def write(status):
        with completed(JOBS[name], folder, out) as line:
            run(line, status, cwd=folder)

    # No ending, so that the contents alone decide.
    out = tmp_path / (name if name == "export.csv" else "out")
    other = (STORED / "mesh.json").read_bytes()
    out.write_bytes(other)
    write(2)
    assert out.read_bytes() == other
    out.write_bytes(b"")
    write(0)
    first = out.stat().st_ino
    write(0)
    assert out.stat().st_ino != first
    assert_whole(out.rename(tmp_path / name))


@pytest.mark.parametrize("name", ["page.png", "page.md", "page.json"])
def test_a_page_is_not_written_under_another_formats_name(tmp_path, name):
    assert ".html" in run(f"report {STORED}/bench.json -o {tmp_path}/{name}", 2).err
    assert not list(tmp_path.iterdir())


def large(kind):
    """Some 30 MB, which take far longer to read than a look at the process does."""
    if kind == "capture":
        return bytes(Capture().stream(timed_stream() * (30_000_000 // len(timed_stream()))))
    if kind == "trace":
        event = json.dumps({"ph": "X", "name": "op", "pid": 1, "tid": 1, "ts": 5, "dur": 1})
        return f'{{"traceEvents": [{",".join([event] * 400_000)}]}}'.encode()
    if kind == "result":
        return json.dumps(json.loads((STORED / "bench.json").read_text()) | {"more": [0.5] * 4_000_000}).encode()
    samples = (STORED / "recording.jsonl").read_bytes()
    samples *= 30_000_000 // len(samples)
    return gzip.compress(samples, 0) if kind == "gzipped" else samples


@pytest.mark.parametrize(
    ("kind", "line"),
    [
        ("recording", "report in -o out"),
        ("gzipped", "timeline in -o out"),
        ("result", "compare in in"),
        ("trace", "timeline in -o out"),
        ("capture", "report in -o out"),
        ("capture", "rgp check in"),
        ("capture", "rgp repair in -o out"),
    ],
)
def test_an_input_that_shrinks_is_an_error(tmp_path, kind, line):
    path = tmp_path / "in"
    path.write_bytes(large(kind))
    with Process(line, cwd=tmp_path) as command:
        # Looks while it is stopped, so that it cannot finish between the look and the cut.
        def has_mapped_it():
            command.signal(signal.SIGCONT)
            time.sleep(0.001)
            command.signal(signal.SIGSTOP)
            return str(path) in Path(f"/proc/{command.pid}/maps").read_text()

        while not has_mapped_it():
            assert command.popen.poll() is None
        os.truncate(path, 0)
        command.signal(signal.SIGCONT)
        command.finish(1)
    assert "shrank" in command.out + command.err
    assert not (tmp_path / "out").exists()
