import re

import pytest

pytest.register_assert_rewrite("harness")

from harness import Server  # noqa: E402

# These modules only give the program files, and so do not mind a busy machine.
UNTIMED = re.compile(r"test_(check\w*|rgp_\w+|cpu\w*|events|perf_tables|compare)\.py")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    listed = {line.partition(":")[0] for line in config.inicfg["markers"].splitlines()}
    special = listed - {"plain", "footprint", "lengthy", "untimed"}
    for item in items:
        if not any(mark.name in special for mark in item.iter_markers()):
            item.add_marker("plain")
        if UNTIMED.fullmatch(item.path.name):
            item.add_marker("untimed")


@pytest.fixture
def server():
    with Server() as running:
        yield running


@pytest.fixture
def token(tmp_path):
    path = tmp_path / "token"
    path.write_text("correct horse battery staple\n")
    return path
