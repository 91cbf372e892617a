"""`link` on one host, and its result in the other commands."""

import json

import pytest
from fabric import standin
from harness import Process, Server, bench, free_port, run
from pinned_names import assert_keys_kept


@pytest.fixture(scope="module")
def loopback(tmp_path_factory):
    """The folder of one run that no CPU can pass, and what it printed."""
    folder = tmp_path_factory.mktemp("link")
    line = "link --transport tcp --expect 100000Gbit/s --json link.json --html link.html"
    return folder, run(line, 4, cwd=folder).out


def saved(folder):
    return json.loads((folder / "link.json").read_text())


def test_our_own_cpus_make_it_inconclusive(loopback):
    result = saved(loopback[0])
    assert_keys_kept("link", [result])
    assert result["outcome"] == "inconclusive"
    assert {finding["code"] for finding in result["findings"]} <= {"cpu-bound", "busy-host", "throttled"}
    assert [direction["from"] for direction in result["directions"]] == ["client", "server"]
    assert all(0 < direction["line_rate_share"] < 0.9 for direction in result["directions"])


def test_show_and_report_give_what_the_command_did(loopback):
    folder, printed = loopback
    assert run("show link.json", cwd=folder).out == printed
    run("report link.json -o report.html", cwd=folder)
    for page in ("link.html", "report.html"):
        text = (folder / page).read_text()
        assert text.count('<div class="verdict ') == 1 and saved(folder)["outcome_reason"] in text


def test_compare_names_the_direction_that_got_slower(loopback, tmp_path):
    result = saved(loopback[0])
    for name, from_server in {"old": 1e8, "new": 0.9e8}.items():
        for direction, bytes_per_s in zip(result["directions"], (1e8, from_server), strict=True):
            direction |= {"bytes_per_s": bytes_per_s, "limited_by": "link"}
        (tmp_path / f"{name}.json").write_text(json.dumps(result))
    run("compare old.json old.json", cwd=tmp_path)
    changes = run("compare old.json new.json --json -", 3, cwd=tmp_path).json["changes"]
    [worse] = [change for change in changes if change["verdict"] == "regression"]
    assert (worse["of"], worse["figure"], worse["change"]) == ("server to client", "bandwidth", pytest.approx(-0.1))


@pytest.mark.lengthy
def test_a_fabric_is_measured_both_ways():
    with Process("link --transport urma --json -", env=standin()) as command:
        # A long pause of the host looks like a wait for a resend.
        assert command.popen.wait(60) in (0, 4), command.err
    assert "rule broken" not in command.err and command.json["simulated"]
    assert all(direction["bytes_per_s"] > 0 for direction in command.json["directions"])


def test_an_absent_server_is_a_failure():
    result = run(f"link 127.0.0.1:{free_port()} --timeout 10ms --json -", 1).json
    assert (result["outcome"], result["error"]["phase"]) == ("fail", "connect")
    assert all(each["bytes_per_s"] is None and each["reasons"]["bytes_per_s"] for each in result["directions"])


@pytest.mark.parametrize("flags", ["--expect 1G", "--expect 0bit/s", "--transport null", "--queues 2", "--size 4K"])
def test_a_wrong_request_is_refused(flags):
    assert "hint:" in run(f"link {flags}", 2).err


def test_a_plain_bench_points_to_link():
    def is_called_a_latency_test(line):
        return "latency test" in [each["name"] for each in bench(f"{line} --iters 5 --warmup 0")["explanations"]]

    with Server() as server:
        assert "rackgauge link" in run(f"bench {server.address} --iters 5 --warmup 0").out
        assert is_called_a_latency_test(server.address)
        assert not is_called_a_latency_test(f"{server.address} --depth 8")
    assert not is_called_a_latency_test("")
