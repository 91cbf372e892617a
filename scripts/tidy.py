"""Runs clang-tidy on every file of a build, but not again on one whose text and settings have passed before."""

import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# From release 22 on it leaves system headers alone, and takes a third of the time.
TIDY = "clang-tidy-22"
PASSED = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "rackgauge" / "tidy"


def output_of(*command: str) -> bytes:
    return subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout


def fingerprint(build: str, entry: dict[str, str]) -> str:
    """Covers the file with all that it includes, comments too, and is the same in every checkout."""
    words = shlex.split(entry["command"])
    flags = words[: words.index("-o")]
    parts = (
        output_of(TIDY, "--version").partition(b"Host CPU")[0],
        output_of(TIDY, "-p", build, "--dump-config", entry["file"]),
        shlex.join(flags).encode(),
        output_of(*flags, "-E", "-C", "-P", entry["file"]),
    )
    return hashlib.sha256(b"\0".join(parts).replace(bytes(ROOT), b"")).hexdigest()


def passes(build: str, entry: dict[str, str], brief: bool) -> bool:
    in_full = PASSED / fingerprint(build, entry)
    marker = in_full.with_suffix(".brief") if brief else in_full
    if in_full.exists() or marker.exists():
        return True
    # The analyser turns -Werror off. With it on, Clang's warnings about GCC's own headers would be errors.
    checks = ["--checks=-clang-analyzer-*", "--extra-arg=-Wno-error"] if brief else []
    command = [TIDY, "--quiet", *checks, "-p", build, entry["file"]]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode == 0:
        marker.touch()
    else:
        print(done.stdout or done.stderr, flush=True)
    return done.returncode == 0


def main(build: str, brief: bool) -> int:
    PASSED.mkdir(parents=True, exist_ok=True)
    entries = json.loads((Path(build) / "compile_commands.json").read_text())
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        failures = list(pool.map(lambda entry: passes(build, entry, brief), entries)).count(False)
    print(f"clang-tidy: {len(entries) - failures} of {len(entries)} files pass")
    return 1 if failures else 0


if __name__ == "__main__":
    raise SystemExit(main(sys.argv[1], "--brief" in sys.argv[2:]))
