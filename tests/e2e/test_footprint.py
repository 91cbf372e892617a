"""What a run takes from the machine."""

import re
import resource
import time

import pytest
from harness import CPUS, bench, run

pytestmark = pytest.mark.footprint


def peak_megabytes(line):
    return int(run(f"bench {line}", prefix="/usr/bin/time -f %M").err.splitlines()[-1]) / 1000


def test_memory_is_small_and_does_not_grow_with_operations():
    assert peak_megabytes("--duration 1") < 32
    # One run's peak varies by up to a megabyte, so each is the median of three.
    line = "--transport null --depth 128 --iters {}"
    few, many = (sorted(peak_megabytes(line.format(count)) for _ in range(3))[1] for count in ("100k", "100M"))
    assert many < few + 1


@pytest.mark.skipif(len(CPUS) < 2, reason="needs two CPUs")
@pytest.mark.parametrize("line", ["--op echo", "--op send --depth 128 --qps 2M", "--op write"])
def test_shared_memory_makes_no_system_call_for_an_operation(tmp_path, line):
    [step] = bench(f"{line} --iters 200k --warmup 0", prefix=f"strace -f -o {tmp_path}/calls")["steps"]
    calls = re.findall(r"^\d+ +\w+\(", (tmp_path / "calls").read_text(), re.MULTILINE)
    assert 100 < len(calls) < step["ops"] / 20


@pytest.mark.parametrize("transport", ["shm", "tcp"])
def test_sleeping_frees_the_core(transport):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    bench(f"--transport {transport} --wait sleep --qps 20 --duration 2")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    # Two spinning ends would take four seconds.
    assert after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime < 0.4


@pytest.mark.parametrize("transport", ["shm", "tcp"])
def test_eight_threads_on_two_cores_finish_on_time_and_hold_a_modest_rate(transport):
    start = time.monotonic()
    two_cpus = ",".join(map(str, CPUS[:2]))
    [step] = bench(f"--transport {transport} --threads 8 --qps 2k --duration 1", prefix=f"taskset -c {two_cpus}")[
        "steps"
    ]
    assert time.monotonic() - start < 10
    assert "oversubscribed" in step["flags"]
    # Workers that spun would each manage one operation a time slice: a few hundred in all.
    assert step["ops"] > 8000
