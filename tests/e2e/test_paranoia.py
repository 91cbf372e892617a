"""Debian's own kernel, in tests/rigs/rdma-vm: a user who is refused applies the remedy, and may then count."""

import os
import re
import shutil
import tempfile
from pathlib import Path

import pytest
from cpus import ask, by_name
from harness import PROGRAM, run

pytestmark = [
    pytest.mark.rdma,
    pytest.mark.skipif(
        not Path("/sys/class/net/numa0").exists(), reason="it sets a sysctl, so only in the emulated PC"
    ),
]

LEVEL = Path("/proc/sys/kernel/perf_event_paranoid")
PLAIN = "setpriv --reuid 65534 --regid 65534 --clear-groups"
# As the agent's unit has it.
PERFMON = f"{PLAIN} --inh-caps +perfmon --ambient-caps +perfmon"


@pytest.fixture(scope="module")
def program():
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        yield {"program": shutil.copy(PROGRAM, folder), "cwd": folder}


@pytest.fixture(autouse=True)
def debians_default():
    assert LEVEL.read_text() == "3\n"
    yield
    LEVEL.write_text("3")


def apply(remedy):
    LEVEL.write_text(re.search(r"sysctl kernel\.perf_event_paranoid=(\d)", remedy)[1])


@pytest.mark.parametrize(
    ("user", "line", "level"),
    [(PERFMON, "-a -e cs", 2), (PLAIN, "-e faults", 2), (PLAIN, "-e cs", 1), (PLAIN, "-a -e faults", 0)],
    ids=["capable", "user-mode", "kernel", "machine"],
)
def test_the_remedy_of_stat_works(program, user, line, level):
    def count():
        return ask("stat", *line.split(), "sleep", "0.01", prefix=user, **program)["counts"][0]

    refused = count()
    assert refused["obstacle"] == "forbidden" and "is 3" in refused["reason"] and "setcap" not in refused["remedy"]
    apply(refused["remedy"])
    assert int(LEVEL.read_text()) == level and count()["value"] > 0


@pytest.mark.parametrize("user", [PERFMON, PLAIN], ids=["capable", "plain"])
def test_the_remedy_of_doctor_works(program, user):
    def checks():
        found = by_name(ask("doctor", prefix=user, **program)["checks"])
        return [found[name] for name in ("perf events", "sampling", "software events")]

    before = checks()
    assert [check["state"] for check in before] == ["warning"] * 3
    apply(before[0]["remedy"])
    assert [check["state"] for check in checks()] == ["ok"] * 3


def test_the_remedy_of_the_agent_works(program):
    def source():
        return run("agent --once --only pmu -M cpus_used --json -", prefix=PERFMON, **program).json["sources"][0]

    refused = source()
    assert refused["state"] == "forbidden"
    apply(refused["reason"])
    assert int(LEVEL.read_text()) == 2 and source()["state"] == "ok"
