"""Runs `check` on a node's files: those of a made-up GPU server, or of the corpus's real one."""

import os
import tarfile
from pathlib import Path

import pytest
from harness import PATIENCE_S, Process
from node_tree import NodeTree

CORPUS = Path(os.environ.get("RACKGAUGE_CORPUS", "/nonexistent")) / "nodes"
STATUS_OF = {"pass": 0, "fail": 3, "inconclusive": 4}


def hang(path):
    """Opening a FIFO that has no writer never returns, like reading from a device whose firmware is stuck."""
    path.unlink(missing_ok=True)
    os.mkfifo(path)


def codes(result, severity="error"):
    return sorted(finding["code"] for finding in result["findings"] if finding["severity"] == severity)


def finding(result, code):
    (found,) = [each for each in result["findings"] if each["code"] == code]
    return found


def outcome_of(result, check):
    return next(each["outcome"] for each in result["checks"] if each["name"] == check)


class Node(NodeTree):
    @classmethod
    def h100(cls, folder):
        if not CORPUS.is_dir():
            pytest.skip("RACKGAUGE_CORPUS is not set")
        with tarfile.open(CORPUS / "h100.tar.xz") as archive:
            archive.extractall(folder)
        return cls(folder)

    def check(self, line=""):
        """The result, once the exit status is seen to be that of its outcome."""
        with Process(f"check {self.flags} {line} --json -", env=self.env) as process:
            status = process.popen.wait(PATIENCE_S)
            assert status == STATUS_OF.get(process.json["outcome"]), process.err
            return process.json

    def baseline(self, name="baseline.json"):
        """Saves the node as it is now, and gives the flag that names the file."""
        with Process(f"check {self.flags} --json {self.folder / name}", env=self.env) as process:
            assert process.popen.wait(PATIENCE_S) in STATUS_OF.values(), process.err
        return f"--baseline {self.folder / name}"
