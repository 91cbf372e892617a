"""HdrHistogram's reference implementation reads what we write, and finds the same figures in it."""

import subprocess
from collections import namedtuple
from pathlib import Path

import pytest
from harness import PATIENCE_S, bench

pytestmark = pytest.mark.hdrhistogram

Read = namedtuple("Read", "start_ms count p50 p99 max")


def read_with_java(log):
    command = ["java", "-cp", "/usr/share/java/hdrhistogram.jar", Path(__file__).parent / "ReadHistograms.java", log]
    out = subprocess.run(command, capture_output=True, text=True, check=True, timeout=PATIENCE_S).stdout
    *intervals, total = (Read(*map(int, line.split())) for line in out.splitlines())
    return intervals, total


def assert_same(read, count, times):
    assert read.count == count
    # Java gives the top of the maximum's bucket, where we keep the exact value.
    assert times["max"] <= read.max <= times["max"] * 1.001
    assert (min(read.p50, times["max"]), min(read.p99, times["max"])) == (times["p50"], times["p99"])


def test_the_interval_log(tmp_path):
    [step] = bench(f"--qps 20k --iters 10k --threads 2 --hlog {tmp_path}/run.hlog")["steps"]
    intervals, total = read_with_java(tmp_path / "run.hlog")
    assert_same(total, 20_000, step["response_ns"])
    for read, ours in zip(intervals, step["intervals"], strict=True):
        assert read.count == ours["ops"]
        assert read.start_ms == pytest.approx(step["start_unix_ns"] / 1e6 + ours["start_s"] * 1e3, abs=2)


def test_the_histograms_in_the_json(tmp_path):
    [step] = bench("--transport tcp --qps 20k --arrival poisson --iters 10k")["steps"]
    (tmp_path / "log").write_text("".join(f"0.0,1.0,0.0,{encoded}\n" for encoded in step["histograms"].values()))
    histograms, total = read_with_java(tmp_path / "log")
    for read, name in zip(histograms, step["histograms"], strict=True):
        assert_same(read, 10_000, step[name])
    assert total.count == 30_000
