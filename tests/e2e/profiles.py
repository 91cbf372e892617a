"""Takes profiles of tests/programs/planted_stacks.cpp, and reads folded stacks."""

import contextlib
import os
import shutil
import tempfile
from collections import Counter
from pathlib import Path

import pytest
from harness import BUILD, PROGRAM, run, strict_json

PLANTED = BUILD / "bin" / "planted-stacks"
WORK = "planted::Worker<10>::work(double)"
SHARES = {"sixty": 0.6, "thirty": 0.3, WORK: 0.1}
AS_NOBODY = "setpriv --reuid 65534 --regid 65534 --clear-groups"

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


class Folded(Counter):
    """Weights by tuple of frames."""

    @classmethod
    def read(cls, path):
        lines = (line.rpartition(" ") for line in Path(path).read_text().splitlines())
        return cls({tuple(frames.split(";")): int(weight) for frames, _, weight in lines})

    def weight(self, *names):
        """Of the stacks that have those frames, in that order."""

        def has_all(frames):
            rest = iter(frames)
            return all(name in rest for name in names)

        return sum(weight for frames, weight in self.items() if has_all(frames))

    def share(self, *names):
        return self.weight(*names) / self.total()


class Profile:
    def __init__(self, line, status=0, **options):
        with open_programs() as folder:
            files = f"--folded {folder}/stacks --json {folder}/profile.json"
            self.process = run(f"profile {files} {line}", status, program=folder / "rackgauge", cwd=folder, **options)
            self.folded = Folded.read(folder / "stacks")
            self.json = strict_json((folder / "profile.json").read_text())
        self.notes = {note["code"] for note in self.json["notes"]}

    def threads(self, name):
        return [thread for thread in self.json["threads"] if thread["name"] == name]


@contextlib.contextmanager
def open_programs():
    """A folder with both programs, which any user may use."""
    with tempfile.TemporaryDirectory() as name:
        for program in (PROGRAM, PLANTED):
            shutil.copy(program, name)
        Path(name).chmod(0o777)
        yield Path(name)


def assert_planted_shares(folded):
    planted = sum(folded.weight(name) for name in SHARES)
    for name, share in SHARES.items():
        assert folded.weight("main", "shares", name) / planted == pytest.approx(share, abs=0.03)
