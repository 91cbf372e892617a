"""One short use of each command that writes a file, and what it needs around it."""

import contextlib
import csv
import os
import shutil
import tempfile
import threading
from pathlib import Path

from agents import Agent
from fabric import await_listener, drop_in
from harness import PATIENCE_S, PROGRAM, free_port, strict_json
from rgp_perfetto import Trace

STORED = Path(__file__).resolve().parents[1] / "stored"
BENCH = "bench --transport tcp --iters 20 --warmup 0 --wait sleep"

# By the name of the file that it writes, which takes the place of {out}.
JOBS = {
    "bench.json": f"{BENCH} --json {{out}}",
    "bench.csv": f"{BENCH} --csv {{out}}",
    "bench.hlog": f"{BENCH} --hlog {{out}}",
    "bench.html": f"{BENCH} --html {{out}}",
    "drop-in.json": "ib_write_bw -d tcp -n 20 -s 64 -p {port} 127.0.0.1 --out_json --out_json_file={out}",
    "doctor.json": "doctor --json {out}",
    "cpu.json": "cpu --json {out}",
    "events.json": "events page-faults --json {out}",
    "metrics.json": "metrics cpus_used --json {out}",
    "stat.json": "stat -e page-faults --json {out} -- true",
    "profile.json": "profile --json {out} -- true",
    "rgp-info.json": "rgp info capture.rgp --json {out}",
    "rgp-check.json": "rgp check capture.rgp --json {out}",
    "repair.rgp": "rgp repair capture.rgp -o {out}",
    "pack.rgp": "rgp pack d0_se0.bin --code-object gemm.co --memory-clock 1GHz -o {out}",
    "export.pftrace": "rgp export capture.rgp -o {out}",
    "export.csv": "rgp export capture.rgp -o {out}",
    "agent.json": "agent --once --only load --json {out}",
    "history.jsonl": "history --socket {socket} -o {out}",
    "trace-list.json": "trace list --socket {socket} --json {out}",
    "trace.rgp": "trace rgp --trigger trigger --folder . -o {out}",
    "compare.json": "compare bench.json bench.json --json {out}",
    "report.html": "report bench.json recording.jsonl -o {out}",
    "timeline.pftrace": "timeline bench.json recording.jsonl -o {out}",
}


@contextlib.contextmanager
def open_folder():
    """The stored files and the program, where any user may use them."""
    with tempfile.TemporaryDirectory() as name:
        shutil.copytree(STORED, name, dirs_exist_ok=True, copy_function=shutil.copyfile)
        shutil.copy(PROGRAM, name)
        Path(name).chmod(0o777)
        yield Path(name)


@contextlib.contextmanager
def mesa(folder):
    """Takes the trigger file, and writes a capture as the user who made it."""
    over = threading.Event()

    def drive():
        while not over.wait(0.005):
            with contextlib.suppress(FileNotFoundError):
                owner = (folder / "trigger").stat().st_uid
                (folder / "trigger").unlink()
                with (folder / "game.rgp").open("wb") as capture:
                    os.fchown(capture.fileno(), owner, -1)
                    capture.write((STORED / "capture.rgp").read_bytes())

    driver = threading.Thread(target=drive)
    driver.start()
    try:
        yield
    finally:
        over.set()
        driver.join(PATIENCE_S)


@contextlib.contextmanager
def completed(line, folder, out):
    """Gives the whole line, while whatever it speaks to is running."""
    fields = {"out": out}
    with contextlib.ExitStack() as stack:
        if "{socket}" in line:
            fields["socket"] = stack.enter_context(Agent("--only load")).socket
        if "{port}" in line:
            port = fields["port"] = free_port()
            server = drop_in(f"{line.split()[0]} -d tcp -n 20 -s 64 -p {port} --bind_ip 127.0.0.1")
            await_listener(port, stack.enter_context(server))
        if "--trigger" in line:
            stack.enter_context(mesa(folder))
        yield line.format(**fields)


def assert_whole(path):
    if path.suffix == ".rgp":
        assert len(path.read_bytes()) == len((STORED / "capture.rgp").read_bytes())
        assert (STORED / "d0_se0.bin").read_bytes() in path.read_bytes()
        return
    if path.suffix == ".pftrace":
        assert Trace(path, nested=True).slices
        return
    text = path.read_text()
    if path.suffix == ".html":
        assert text.rstrip().endswith("</html>")
        return
    assert text.endswith("\n")
    if path.suffix in (".json", ".jsonl"):
        documents = [text] if path.suffix == ".json" else text.splitlines()
        assert {strict_json(document)["status"] for document in documents} == {"ok"}
    elif path.suffix == ".csv":
        header, row = csv.reader(text.splitlines())
        assert len(header) == len(row)
    else:
        assert text.startswith("#[Histogram log") and ",HISTF" in text.splitlines()[-1]
