"""From start to folded stacks: `profile` beside `perf record --call-graph dwarf` and `perf script`."""

import statistics
import tempfile
from pathlib import Path

from cpu_speed import milliseconds, verdict
from tools import PROGRAMS

MOST_TIME = 0.5
MOST_DISK = 0.1

# Each does a fixed amount of work, so that whatever sampling takes from it shows in its time.
LOOP = "def f(n): return sum(i * i % 7 for i in range(n))\nfor _ in range(30): f(1_000_000)"
SOURCE = "#include <regex>\nbool f(const char* s) { return std::regex_match(s, std::regex(s)); }\n"


def compare_on(name: str, program: list[str | Path], folder: Path, rounds: int) -> bool:
    folded, data = folder / "stacks.folded", folder / "perf.data"

    def perf() -> float:
        data.unlink(missing_ok=True)
        # Both at their defaults, of about 4,000 samples a second. perf is spared the folding, the copies of its
        # build-id cache, and the search for inlined functions, which `profile` does not make.
        record = milliseconds("perf", "record", "--call-graph", "dwarf", "--no-buildid-cache", "-o", data, *program)
        return record + milliseconds("perf", "script", "--no-inline", "-i", data)

    runs = [
        (milliseconds(*program), milliseconds(PROGRAMS / "rackgauge", "profile", "--folded", folded, *program), perf())
        for _ in range(rounds)
    ]
    alone, ours, theirs = (statistics.median(times) for times in zip(*runs, strict=True))
    time, disk = (ours - alone) / (theirs - alone), folded.stat().st_size / data.stat().st_size
    print(
        f"\nprofile of {name} ({alone:.0f} ms): {ours - alone:.0f} ms more, perf {theirs - alone:.0f} ms more,"
        f" {time:.2f}x  <= {MOST_TIME} {verdict(time <= MOST_TIME)}"
        f"\n  disk: {folded.stat().st_size / 1e6:.2f} MB, perf {data.stat().st_size / 1e6:.0f} MB,"
        f" {disk:.3f}x  <= {MOST_DISK} {verdict(disk <= MOST_DISK)}"
    )
    return time <= MOST_TIME and disk <= MOST_DISK


def check_profile(rounds: int) -> bool:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "regex.cpp").write_text(SOURCE)
        programs: dict[str, list[str | Path]] = {
            "a Python loop": ["/usr/bin/python3", "-c", LOOP],
            "a C++ compiler": ["g++", "-O1", "-c", folder / "regex.cpp", "-o", "/dev/null"],
        }
        verdicts = [compare_on(what, program, folder, rounds) for what, program in programs.items()]
    return all(verdicts)
