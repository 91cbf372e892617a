"""What CMake makes of the MPI that a machine has."""

import json
import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def helper_link_line(build):
    [target] = build.glob(".cmake/api/v1/reply/target-rackgauge-mesh-*.json")
    return " ".join(part["fragment"] for part in json.loads(target.read_text())["link"]["commandFragments"])


def test_an_mpi_without_headers_is_found_by_its_launcher(tmp_path):
    prefix, build = tmp_path / "mpi", tmp_path / "build"
    for folder in (prefix / "bin", prefix / "lib", build / ".cmake/api/v1/query"):
        folder.mkdir(parents=True)
    (build / ".cmake/api/v1/query/codemodel-v2").touch()
    (prefix / "lib/libmpi.so.40").touch()
    (prefix / "bin/mpirun").touch(0o755)
    # Like that of Debian's openmpi-bin, this wrapper names a folder of headers that is not there.
    (prefix / "bin/mpicxx").write_text(f"#!/bin/sh\necho -I{prefix}/include -L{prefix}/lib -lmpi\n")
    (prefix / "bin/mpicxx").chmod(0o755)
    env = os.environ | {"PATH": f"{prefix}/bin:{os.environ['PATH']}", "MPI_HOME": ""}
    subprocess.run(["cmake", "-S", ROOT, "-B", build, "-G", "Ninja"], env=env, check=True, timeout=120)
    assert f"-rpath,{prefix}/lib" in helper_link_line(build)
