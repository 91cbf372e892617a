"""Times `rackgauge rgp` beside md5sum on joined real streams, and measures its memory on a 1 GB capture."""

import json
import os
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from tools import PROGRAMS

MB = 1_000_000
HEADER_BYTES = 8
ENGINES = 6
LEAST_OF_MD5SUM = 1.0
LEAST_ISA_OF_MD5SUM = 0.25
MOST_GROWTH = 11
RGP = [str(PROGRAMS / "rackgauge"), "rgp"]
MIXES = {
    "All streams": "*/*.bin",
    "gfx950": "gfx950*/*.bin",
    "gfx11": "gfx11*/*.bin",
    "gfx12": "gfx12*/*.bin",
    "gfx11, nearly all instructions": "gfx1100_gemm3/d2_se00.bin",
}
# A stream of the traced shader engine, and a capture that has its code.
KERNELS = {
    "gfx1100, a matrix product's loop": ("gfx1100_gemm3/d2_se00.bin", "rgptool_gfx1100_gemm3.rgp"),
    "gfx1200, the same": ("gfx1200_gemm3/d2_se00.bin", "rgptool_gfx1200_gemm3.rgp"),
    "gfx950, short waves": ("gfx950_gemm/d0_se00.bin", "mesa26.1_gfx9_spm2.rgp"),
}


def write_repeated(path: Path, unit: bytes, size: int, first: bytes = b"") -> Path:
    with path.open("wb") as file:
        file.write(first)
        file.writelines(unit for _ in range(round(size / len(unit))))
    return path


def joined(streams: Path, pattern: str) -> bytes:
    return b"".join(path.read_bytes() for path in sorted(streams.glob(pattern)))


def make_capture(streams: Path, path: Path, size: int, one_trace: bool = False) -> Path:
    """Each shader engine's streams over and over; for one long trace, with filler in place of later headers."""
    parts = []
    for engine in range(ENGINES):
        part = path.with_name(f"se{engine}.bin")
        if one_trace:
            stream = joined(streams, "gfx1100_gemm/d0_se00.bin")
            parts.append(write_repeated(part, bytes(HEADER_BYTES) + stream[HEADER_BYTES:], size // ENGINES, stream))
        else:
            parts.append(write_repeated(part, joined(streams, f"gfx1100_*/*_se0{engine}.bin"), size // ENGINES))
    subprocess.run([*RGP, "pack", *map(str, parts), "-o", str(path)], capture_output=True, check=True)
    for part in parts:
        part.unlink()
    return path


def median_seconds(commands: list[list[str]], rounds: int) -> list[float]:
    """The commands take turns, so that a busy moment costs them alike."""
    times: list[list[float]] = [[] for _ in commands]
    for _ in range(rounds):
        for command, samples in zip(commands, times, strict=True):
            start = time.perf_counter()
            subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
            samples.append(time.perf_counter() - start)
    return [statistics.median(samples) for samples in times]


def peak_own_memory(command: list[str]) -> int:
    """The most anonymous memory seen, which leaves out the mapped file. A limit on data covers what sampling misses."""
    peak = 0
    limited = ["prlimit", f"--data={100 * MB}", *command]
    with subprocess.Popen(limited, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            if found := re.search(r"RssAnon:\s*(\d+) kB", Path(f"/proc/{process.pid}/status").read_text()):
                peak = max(peak, 1024 * int(found.group(1)))
            time.sleep(0.002)
    if process.returncode != 0:
        raise RuntimeError(f"{' '.join(limited)} failed")
    return peak


def report_speed(streams: Path, folder: Path, one_core: list[str], rounds: int) -> bool:
    met = True
    print("\n| 100 MB of | md5sum | `rgp info` | Ratio | With `--json` | Ratio |\n|---|---|---|---|---|---|")
    for name, pattern in MIXES.items():
        path = write_repeated(folder / "joined.bin", joined(streams, pattern), 100 * MB)
        commands = [["md5sum"], [*RGP, "info"], [*RGP, "info", "--json", "-"]]
        times = median_seconds([[*one_core, *command, str(path)] for command in commands], rounds)
        peer, *ours = (path.stat().st_size / MB / seconds for seconds in times)
        print(f"| {name} | {peer:.0f} MB/s |", *(f"{rate:.0f} MB/s | {rate / peer:.2f} |" for rate in ours), flush=True)
        met &= ours[0] / peer >= LEAST_OF_MD5SUM
    return met


def report_instructions(streams: Path, folder: Path, one_core: list[str], rounds: int) -> bool:
    met = True
    print("\n| 100 MB of | md5sum | `rgp isa` | Ratio | Instructions a second | Memory | For 10 MB |")
    print("|---|---|---|---|---|---|---|")
    for name, (stream, capture) in KERNELS.items():
        large, small = (str(folder / f"{size}.rgp") for size in (100, 10))
        for path, size in ((large, 100 * MB), (small, 10 * MB)):
            part = write_repeated(folder / "se0.bin", joined(streams, stream), size)
            pack = [*RGP, "pack", str(streams.parent / "files" / capture), str(part), "-o", path]
            subprocess.run(pack, capture_output=True, check=True)
        result = json.loads(subprocess.run([*RGP, "isa", large, "--json", "-"], capture_output=True, check=True).stdout)
        hits = sum(line["hits"] for kernel in result["kernels"] for line in kernel["lines"])
        peer, ours = median_seconds([[*one_core, "md5sum", large], [*one_core, *RGP, "isa", large]], rounds)
        rates = (f"{Path(large).stat().st_size / MB / seconds:.0f} MB/s |" for seconds in (peer, ours))
        memory = (f"{peak_own_memory([*RGP, 'isa', path]) / MB:.1f} MB |" for path in (large, small))
        print(f"| {name} |", *rates, f"{peer / ours:.2f} | {hits / ours / 1e6:.0f} million |", *memory, flush=True)
        met &= peer / ours >= LEAST_ISA_OF_MD5SUM and result["left_out_waves"] == 0
    return met


def report_scale(streams: Path, folder: Path, one_core: list[str], rounds: int) -> bool:
    met = True
    cores = len(os.sched_getaffinity(0))
    print(f"\n| Capture | Command | 100 MB | 1 GB | Ratio | 1 GB on {cores} cores | Memory beyond the file |")
    print("|---|---|---|---|---|---|---|")
    for name, one_trace in (("Joined traces", False), ("One trace", True)):
        small = str(make_capture(streams, folder / "small.rgp", 100 * MB, one_trace))
        large = str(make_capture(streams, folder / "large.rgp", 1000 * MB, one_trace))
        for words in ("info --json -", "check"):
            command = [*RGP, *words.split()]
            runs = [[*one_core, *command, small], [*one_core, *command, large], [*command, large]]
            short, long, parallel = median_seconds(runs, rounds)
            memory = peak_own_memory([*command, large]) / MB
            cells = f"{short:.2f} s | {long:.2f} s | {long / short:.1f} | {parallel:.2f} s | {memory:.0f} MB"
            print(f"| {name} | `{words}` | {cells} |", flush=True)
            met &= long / short <= MOST_GROWTH
    return met


def check_rgp(rounds: int) -> bool:
    streams = Path(os.environ.get("RACKGAUGE_CORPUS", "")) / "rgp" / "streams"
    if not streams.is_dir():
        print("\nrgp: skipped, as RACKGAUGE_CORPUS has no rgp/streams")
        return True
    one_core = ["taskset", "-c", str(max(os.sched_getaffinity(0)))]
    with tempfile.TemporaryDirectory() as folder:
        targets = {
            f"info at {LEAST_OF_MD5SUM}x md5sum": report_speed,
            f"isa at {LEAST_ISA_OF_MD5SUM}x md5sum": report_instructions,
            f"{MOST_GROWTH}x for 10x the input": report_scale,
        }
        verdicts = {target: report(streams, Path(folder), one_core, rounds) for target, report in targets.items()}
    for target, met in verdicts.items():
        print(f"rgp: {target}: {'met' if met else 'MISSED'}")
    return all(verdicts.values())
