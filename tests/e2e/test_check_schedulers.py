"""`check` under Slurm, with a stand-in for scontrol; as a prolog; under node-problem-detector; and in the agent."""

import json
import os
import shlex
import shutil
import signal
import socket
import sys
import time
from pathlib import Path

import pytest
from agents import Agent, call, once
from harness import PROGRAM, Process, is_running, run, wait_for
from node_tree import CONNECTX7, INFINIBAND_CLASS, write
from nodes import Node, hang

ROOT = Path(__file__).resolve().parents[2]
OURS = "rackgauge: xid: an old fault"
HOSTILE = 'x" State=RESUME $(touch y) `z`|\\\n\x1b[2J [a@b]'


@pytest.fixture
def node(tmp_path):
    return Node.server(tmp_path, gpu=None)


def damage(node):
    write(node.port("mlx5_0"), {"state": "garbage"})


def bring_to(node, outcome):
    if outcome == "fail":
        node.take_down("mlx5_1")
    elif outcome == "inconclusive":
        damage(node)


def add_failing_adapter(node, name):
    node.add_adapter(name, node.add("0000:70:00.0", None, CONNECTX7, INFINIBAND_CLASS, "mlx5_core"))
    node.take_down(name)


class Slurm:
    """Its scontrol is first on the PATH, so that a real one is never reached."""

    def __init__(self, node, state="IDLE", reason="", script=None, name="gpu-7", **fields):
        self.node, self.file, self.program = node, node.folder / "slurm.json", node.folder / "scontrol"
        self.file.write_text(json.dumps({"name": name, "state": state, "reason": reason, "calls": []} | fields))
        script = script or f'exec {sys.executable} -IS {Path(__file__).with_name("fake_scontrol.py")} "$@"'
        self.program.write_text(f"#!/bin/sh\n{script}\n")
        self.program.chmod(0o755)
        self.env = {
            "PATH": f"{node.folder}:{os.environ['PATH']}",
            "RACKGAUGE_SCONTROL": "",
            "NODE": str(self.file),
            "SLURMD_NODENAME": name,
        }

    def __getitem__(self, key):
        return json.loads(self.file.read_text())[key]

    @property
    def updates(self):
        return [call for call in self["calls"] if call[0] == "update"]

    def check(self, status, line="", **env):
        line = f"check --slurm {self.node.flags} {line} --json -"
        return run(line, status, env=self.env | env, cwd=self.node.folder).json


def test_a_node_is_drained_once_for_each_reason_and_then_resumed(node):
    slurm = Slurm(node, "MIXED")
    assert slurm.check(0)["scheduler"]["action"] == "none"
    node.take_down("mlx5_1")
    done = slurm.check(3)["scheduler"]
    assert (done["action"], done["node"], done["state"]) == ("drained", "gpu-7", "MIXED")
    assert slurm.updates == [["update", "NodeName=gpu-7", "State=DRAIN", f"Reason={done['reason']}"]]
    assert done["reason"].startswith("rackgauge: port-down")
    assert "mlx5_1" in done["reason"]
    assert slurm.check(3)["scheduler"]["action"] == "none"
    assert len(slurm.updates) == 1

    node.train("0000:14:00.0", width=8)
    assert slurm.check(3)["scheduler"]["action"] == "updated"
    assert slurm["reason"] == done["reason"] + " (+1 more)"
    assert slurm.check(0, "--waive port-down,pcie-link")["scheduler"]["action"] == "resumed"
    assert slurm.updates[2:] == [["update", "NodeName=gpu-7", "State=RESUME"]]


@pytest.mark.parametrize(
    ("state", "reason", "fields"),
    [
        ("IDLE+DRAIN", f"not {OURS}", {}),
        ("IDLE+DRAIN", f"State=IDLE Reason={OURS}", {}),
        ("IDLE+DRAIN", f"bad fan\nReason={OURS}", {}),
        ("IDLE+DRAIN", f"{OURS}\nkeep it drained", {}),
        ("IDLE+DRAIN", "bad fan", {"Extra": f"\n   State=IDLE\n   Reason={OURS}"}),
        ("IDLE+DRAIN", "", {}),
        ("IDLE+DRAIN", "", {"Comment": f"\n   Reason={OURS}"}),
        ("DOWN+DRAIN", OURS, {}),
        ("IDLE+DRAIN+MAINTENANCE+RESERVED", OURS, {}),
        ("MIXED+DRAIN+REBOOT_REQUESTED", OURS, {}),
        ("IDLE+CLOUD+POWERING_UP", "", {}),
        ("IDLE+FAIL", OURS, {}),
        ("ALLOCATED@+DRAIN", OURS, {}),
    ],
)
def test_a_node_that_is_not_ours_is_left_alone(node, state, reason, fields):
    slurm = Slurm(node, state, reason, **fields)
    assert slurm.check(0)["scheduler"]["action"] == "none"
    node.take_down("mlx5_1")
    assert slurm.check(3)["scheduler"]["action"] == "none"
    assert slurm["calls"] == [["show", "node", "gpu-7"]] * 2


@pytest.mark.parametrize("state", ["ALLOCATED+COMPLETING", "IDLE+NOT_RESPONDING", "UNKNOWN", "IDLE+RESERVED"])
def test_a_comment_does_not_keep_a_failed_node_in_service(node, state):
    slurm = Slurm(node, state, Comment="State=DOWN\n   Reason=bad fan")
    node.take_down("mlx5_1")
    assert slurm.check(3)["scheduler"]["action"] == "drained"


def test_only_a_pass_resumes_and_only_a_fail_drains(node):
    slurm = Slurm(node, "IDLE+DRAIN", OURS)
    (node.folder / "cut.json").write_text('{"schema": "rackgauge.check/1", ')
    assert slurm.check(1, f"--baseline {node.folder}/cut.json")["scheduler"] is None
    damage(node)
    assert slurm.check(4)["scheduler"]["action"] == "none"
    assert slurm["calls"] == []


def children_of(pid):
    try:
        lists = Path(f"/proc/{pid}/task").glob("*/children")
        return [int(child) for path in lists for child in path.read_text().split()]
    except (FileNotFoundError, ProcessLookupError):
        return []


def test_an_interrupted_check_changes_nothing(node):
    slurm = Slurm(node, "IDLE+DRAIN", OURS)
    hang(node.port("mlx5_0") / "state")
    with Process(f"check --slurm {node.flags}", env=slurm.env) as process:
        wait_for(lambda: children_of(process.pid), "a probe")
        process.signal(signal.SIGTERM)
        process.finish(130)
    assert slurm["calls"] == []


def test_without_the_flag_scontrol_is_not_run(node):
    slurm = Slurm(node)
    node.take_down("mlx5_1")
    for mode, status in [("", 3), ("--prolog", 3), ("--npd", 1)]:
        run(f"check {mode} {node.flags}", status, env=slurm.env)
    assert slurm["calls"] == []


@pytest.mark.parametrize("name", [HOSTILE, "é" * 120])
def test_text_from_a_device_stays_text(node, name):
    slurm = Slurm(node)
    add_failing_adapter(node, name)
    assert slurm.check(3)["scheduler"]["reason"] == slurm["reason"]
    assert slurm["reason"].isprintable()
    assert len(slurm["reason"].encode()) <= 200
    assert not set(slurm["reason"]) & set('"=|\\')
    assert not (node.folder / "y").exists()
    assert slurm.check(3)["scheduler"]["action"] == "none"


def test_the_name_is_the_short_host_name_unless_slurmd_gives_one(node):
    name = socket.gethostname().split(".")[0]
    slurm = Slurm(node, name=name)
    assert slurm.check(0, SLURMD_NODENAME="")["scheduler"]["node"] == name
    for many in ("ALL", "a,b", "gpu-[1-9]", "-a"):
        assert "SLURMD_NODENAME" in slurm.check(1, SLURMD_NODENAME=many)["error"]["hint"]
    assert len(slurm["calls"]) == 1


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (None, "cannot run"),
        ("echo Node gpu-7 not found; exit 1", "gpu-7 not found"),
        ("echo nonsense", "no State"),
        ('[ "$1" = show ] && echo State=IDLE || { echo Invalid user id >&2; exit 1; }', "Invalid user id"),
        ("yes", "more than"),
        ("trap '' TERM; sleep 60 & echo $! > pid; wait", "did not answer"),
    ],
)
def test_a_broken_scontrol_is_an_error_and_the_result_is_kept(node, script, cause):
    node.take_down("mlx5_1")
    result = Slurm(node, script=script).check(1, "--timeout 3s", RACKGAUGE_SCONTROL="" if script else "/nonexistent")
    assert (result["status"], result["outcome"], result["scheduler"]["action"]) == ("failed", "fail", "failed")
    assert cause in result["error"]["message"]
    assert result["error"]["hint"]
    if cause == "did not answer":
        wait_for(lambda: not is_running(int((node.folder / "pid").read_text())), "scontrol's child to end")


@pytest.mark.parametrize(
    ("outcome", "prolog", "npd", "word"),
    [("pass", 0, 0, "no fault"), ("fail", 3, 1, "port-down"), ("inconclusive", 0, 2, "unreadable")],
)
def test_the_statuses_of_a_prolog_and_a_plug_in(node, outcome, prolog, npd, word):
    bring_to(node, outcome)
    assert run(f"check --prolog {node.flags} --json -", prolog).json["outcome"] == outcome
    (line,) = run(f"check --npd {node.flags}", npd).out.splitlines()
    assert word in line


@pytest.mark.parametrize("trouble", ["--baseline /nonexistent", "--json /nonexistent/a.json", "--json /dev/full"])
def test_a_failure_of_ours_is_no_fault_of_the_node(node, trouble):
    assert "rackgauge:" in run(f"check --prolog {node.flags} {trouble}", 0).err
    (line,) = run(f"check --npd {node.flags} {trouble}", 2).out.splitlines()
    assert line.startswith("not checked")


def test_a_fault_counts_even_if_the_result_cannot_be_saved(node):
    node.take_down("mlx5_1")
    run(f"check --prolog {node.flags} --json /dev/full", 3)
    run(f"check --npd {node.flags} --json /dev/full", 1)


@pytest.mark.parametrize(
    "line", ["--slurm --prolog", "--slurm --npd", "--prolog --npd", "--npd --json -", "--prolog -x"]
)
def test_wrong_flags_are_usage_errors_in_every_mode(node, line):
    run(f"check {node.flags} {line}", 2, env=Slurm(node).env)


@pytest.mark.parametrize("name", [HOSTILE, "é" * 60, "a" + "é" * 60])
def test_a_plug_ins_line_has_80_bytes_and_whole_characters(node, name):
    add_failing_adapter(node, name)
    out = run(f"check --npd {node.flags}", 1).out
    assert len(out.encode()) <= 80
    assert out.removesuffix("\n").isprintable()


def test_a_plug_in_gives_up_on_a_file_within_a_tenth_of_4_s(node):
    hang(node.port("mlx5_0") / "state")
    run(f"check --npd {node.flags} --json {node.folder}/result.json", 2)
    (unread,) = json.loads((node.folder / "result.json").read_text())["unread"]
    assert "400 ms" in unread["reason"]


def test_the_example_of_a_plug_in_runs(node):
    config = json.loads((ROOT / "examples/kubernetes/rackgauge-monitor.json").read_text())
    (rule,) = config["rules"]
    assert rule["condition"] in [condition["type"] for condition in config["conditions"]]
    node.take_down("mlx5_1")
    run(f"{shlex.join(rule['args'])} {node.flags}", 1)


def agent_flags(node):
    return f"--sysfs {node.sys} --procfs {node.proc} --check-kernel-log {node.log}"


def outcome_key(outcome):
    return f'rackgauge_check_outcome{{outcome="{outcome}"}}'


def test_the_agent_checks_only_when_asked(node):
    source = once(f"--sysfs {node.sys} --procfs {node.proc}")["check"]
    assert (source["state"], source["values"]) == ("absent", {})
    assert "--check" in source["reason"]


@pytest.mark.parametrize("outcome", ["pass", "fail", "inconclusive"])
def test_the_agents_series_are_those_of_the_result(node, outcome):
    bring_to(node, outcome)
    expected = {outcome_key(each): int(each == outcome) for each in ("pass", "fail", "inconclusive")}
    for found in node.check()["findings"]:
        for subject in found["subjects"]:
            labels = f'code="{found["code"]}",severity="{found["severity"]}",subject="{subject}"'
            expected[f"rackgauge_check_finding{{{labels}}}"] = 1
    start = int(time.time())
    values = once(f"--only check {agent_flags(node)}")["check"]["values"]
    assert start <= values.pop("rackgauge_check_timestamp_seconds") <= time.time()
    assert values == expected


def test_a_baseline_and_waivers_pass_through_the_config_file(node):
    baseline = node.baseline().split()[1]
    node.remove("0000:14:00.0")
    node.take_down("mlx5_1")
    config = node.folder / "agent.toml"
    config.write_text(f'check = true\ncheck-baseline = "{baseline}"\ncheck-waive = ["port-down:mlx5_1"]')
    values = once(f"--config {config} {agent_flags(node)}")["check"]["values"]
    assert 'rackgauge_check_finding{code="port-down",severity="note",subject="mlx5_1"}' in values
    assert 'rackgauge_check_finding{code="missing-device",severity="error",subject="0000:14:00.0"}' in values


@pytest.mark.parametrize(
    "line",
    [
        "--check-waive xid",
        "--check --check-waive nonsense",
        "--check --check-baseline /nonexistent",
        f"--check --check-baseline {__file__}",
        "--check --check-kernel-log /",
    ],
)
def test_the_agent_refuses_bad_settings_at_the_start(line):
    assert line.split()[-2] in run(f"agent --listen off --socket off --no-kineto {line}", 2).err


def test_the_agent_follows_the_node_through_an_upgrade_and_a_failure(node):
    program = Path(shutil.copy(PROGRAM, node.folder))
    baseline = Path(node.baseline().split()[1])
    with Agent(
        f"--only check --period check=50ms --check-baseline {baseline} {agent_flags(node)}", program=program
    ) as agent:
        agent.await_series(outcome_key("pass"), lambda value: value == 1)
        program.unlink()
        node.take_down("mlx5_1")
        agent.await_series('rackgauge_check_finding{code="port-down",severity="error",subject="mlx5_1"}')
        baseline.unlink()
        assert not [key for key in agent.await_state("check", "failed") if key.startswith("rackgauge_check_")]
        agent.await_text(f"failed.*{baseline.name}")
        wait_for(lambda: not children_of(agent.pid), "every child to be reaped")


def test_a_pause_for_the_gpus_stops_the_checks_and_keeps_their_series(node):
    samples = 'rackgauge_source_samples_total{source="check"}'
    with Agent(f"--only check --period check=50ms --dyno-port 0 {agent_flags(node)}") as agent:

        def after(count):
            now = agent.scrape()[samples]
            return agent.await_series(samples, lambda value: value >= now + count)

        agent.await_series(outcome_key("pass"), lambda value: value == 1)
        call(agent.dyno_port, fn="dcgmProfPause", duration_s=300)
        after(1)
        node.take_down("mlx5_1")
        assert after(3)[outcome_key("pass")] == 1
        call(agent.dyno_port, fn="dcgmProfResume")
        agent.await_series(outcome_key("fail"), lambda value: value == 1)


def test_a_slow_check_holds_up_nothing_and_ends_with_the_agent(node):
    write(node.proc, {"loadavg": "1.00 1.00 1.00 1/100 99"})
    loads = 'rackgauge_source_samples_total{source="load"}'
    with Agent(f"--only check,load --period check=50ms --check-timeout 13s {agent_flags(node)}") as agent:
        first = agent.await_series(outcome_key("pass"), lambda value: value == 1)
        # The file gets 1.3 s, and any other source with this period would be stale after 1 s.
        os.mkfifo(node.folder / "fifo")
        (node.folder / "fifo").replace(node.port("mlx5_0") / "state")
        last = wait_for(lambda: (series := agent.scrape())[outcome_key("inconclusive")] and series, "the slow check")
        assert last[loads] - first[loads] > 6
        assert last['rackgauge_source_errors_total{source="check"}'] == 0

        def hanging():
            checks = children_of(agent.pid)
            probes = [probe for check in checks for probe in children_of(check)]
            return probes and checks + probes

        processes = wait_for(hanging, "the next check")
    wait_for(lambda: not any(map(is_running, processes)), "the check to end")
