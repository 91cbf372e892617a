"""What scripts/install-packages says where it cannot install. PATH has only the programs that each case gives it."""

import shutil
from pathlib import Path

from harness import run

SCRIPT = Path(__file__).resolve().parents[2] / "scripts/install-packages"


def advice(folder, groups):
    (folder / "bash").symlink_to(shutil.which("bash"))
    return run(groups, program=SCRIPT, env={"PATH": str(folder)}).err


def test_a_system_with_dnf_is_told_what_it_lacks(tmp_path):
    (tmp_path / "rpm").write_text('#!/bin/sh\n[ "$4" != hwloc-devel ] && [ "$4" != cli11-devel ]\n')
    (tmp_path / "rpm").chmod(0o755)
    (tmp_path / "dnf").touch(0o755)
    [line] = advice(tmp_path, "build mpi").splitlines()
    assert line.endswith("dnf install cli11-devel hwloc-devel")


def test_any_other_system_gets_debians_names(tmp_path):
    assert " libhwloc-dev " in advice(tmp_path, "build")
