import os
import re
import zlib
from collections import Counter
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness", "profiles")

from harness import Server  # noqa: E402

# These modules only give the program files, and so do not mind a busy machine.
UNTIMED = re.compile(r"test_(check\w*|rgp_\w+|cpu\w*|events|perf_tables|compare)\.py")


def pytest_addoption(parser):
    """For `-o NAME=N`. pytest reads its flags before it finds this file."""
    parser.addini("one_in", "run one test in N, and always the same ones", default="1")
    parser.addini("cases", "run only the first N cases of each test; 0 runs all", default="0")


def keep_a_sample(config, items):
    one_in, cases = int(config.getini("one_in")), int(config.getini("cases"))
    seen = Counter()
    kept, dropped = [], []
    for item in items:
        test = item.nodeid.partition("[")[0]
        seen[test] += 1
        # By its place among the cases, since a case's name may hold a path or a random value.
        is_drawn = zlib.crc32(f"{test} {seen[test]}".encode()) % one_in == 0
        (kept if is_drawn and seen[test] <= (cases or seen[test]) else dropped).append(item)
    config.hook.pytest_deselected(items=dropped)
    items[:] = kept


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    listed = {line.partition(":")[0] for line in config.inicfg["markers"].splitlines()}
    special = listed - {"plain", "footprint", "lengthy", "untimed"}
    for item in items:
        if not any(mark.name in special for mark in item.iter_markers()):
            item.add_marker("plain")
        if UNTIMED.fullmatch(item.path.name):
            item.add_marker("untimed")
    keep_a_sample(config, items)


@pytest.fixture
def server():
    with Server() as running:
        yield running


@pytest.fixture
def token(tmp_path):
    path = tmp_path / "token"
    path.write_text("correct horse battery staple\n")
    return path


@pytest.fixture
def cgroup():
    """A new one, in the hierarchy that perf events go by."""
    mounts = [Path("/sys/fs/cgroup") / name for name in ("perf_event", "unified", "")]
    mount = next((mount for mount in mounts if os.access(mount / "cgroup.procs", os.W_OK)), None)
    if mount is None:
        pytest.skip("no cgroup can be made")
    group = mount / f"rackgauge-test-{os.getpid()}"
    group.mkdir()
    yield group
    group.rmdir()
