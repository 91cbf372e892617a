"""Real results of a shaped link, with faults so large that no busy machine hides them."""

import pytest
from clusters import Cluster
from harness import Server, run

pytestmark = pytest.mark.namespaces

SENDS = "--op send --size 16K --depth 8 --warmup 0 --duration 300ms --wait sleep"


@pytest.fixture
def cluster(tmp_path):
    with Cluster(2, tmp_path) as running:
        yield running


@pytest.fixture
def measure(cluster, tmp_path):
    near, far = (f"ip netns exec {cluster.prefix}-{host}" for host in cluster.hosts)
    with Server("--listen 192.0.2.2 --no-auth", prefix=far) as server:

        def call(name, status=0, flags=""):
            (tmp_path / name).parent.mkdir(exist_ok=True)
            run(f"bench 192.0.2.2:{server.port} {SENDS} {flags} --json {tmp_path / name}", status, prefix=near)

        yield call


def judged(folder, old, new, status):
    document = run(f"compare {old} {new} --json -", status, cwd=folder).json
    return document["outcome"], [finding["code"] for finding in document["findings"]]


def test_a_tenth_of_the_bandwidth_is_a_regression(cluster, measure, tmp_path):
    cluster.limit(1, "50mbit")
    measure("old.json")
    cluster.lift_limit(1)
    cluster.limit(1, "5mbit")
    measure("new.json")
    assert judged(tmp_path, "old.json", "old.json", 0) == ("pass", [])
    outcome, codes = judged(tmp_path, "old.json", "new.json", 3)
    assert (outcome, codes[0]) == ("fail", "regression")


def test_a_run_that_could_not_connect_fails_its_folder(cluster, measure, tmp_path):
    cluster.limit(1, "50mbit")
    for name in ("old/1.json", "old/2.json"):
        measure(name)
    (tmp_path / "new").mkdir()
    (tmp_path / "new/1.json").write_bytes((tmp_path / "old/1.json").read_bytes())
    cluster.drop(1, "")
    measure("new/2.json", 1, "--timeout 200ms")
    assert judged(tmp_path, "old", "new", 1) == ("fail", ["run-failed"])
