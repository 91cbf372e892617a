import pytest

pytest.register_assert_rewrite("harness")

from harness import Server  # noqa: E402


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    listed = {line.partition(":")[0] for line in config.inicfg["markers"].splitlines()}
    special = listed - {"plain", "footprint", "lengthy"}
    for item in items:
        if not any(mark.name in special for mark in item.iter_markers()):
            item.add_marker("plain")


@pytest.fixture
def server():
    with Server() as running:
        yield running


@pytest.fixture
def token(tmp_path):
    path = tmp_path / "token"
    path.write_text("correct horse battery staple\n")
    return path
