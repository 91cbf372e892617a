"""A check's result on the terminal and on a page."""

import json
import re

import pytest
from documents import assert_valid
from harness import run
from node_tree import CONNECTX7, INFINIBAND_CLASS, write
from nodes import Node
from pages import HOSTILE, Page, report, save, saved_check, sweep


def shown(tmp_path, result):
    return run(f"show {save(tmp_path, 'saved.json', result)}").out


def rows(text):
    return [re.split(r" {2,}", line.strip()) for line in text.splitlines()]


def test_the_text_has_the_node_its_tables_the_checks_and_the_verdict(tmp_path):
    assert rows(shown(tmp_path, saved_check())) == [
        ["node7, XE9680, a virtual machine (KVM)"],
        ["Baseline: good.json, from another node (node1), 3 days earlier"],
        ["GPUs: 2 x H100"],
        [""],
        ["GPU", "NUMA", "PCIe", "adapter", "distance", "PCIe", "port", "rate"],
        ["0000:13:00.0", "0", "Gen5 x16", "mlx5_0", "PIX", "Gen5 x16", "up", "400 Gbit/s"],
        ["0000:23:00.0", "1", "Gen1 x8", "mlx5_1", "SYS", "-", "no-link", "-"],
        [""],
        ["adapter", "address", "NUMA", "PCIe", "port", "rate"],
        ["mlx4_0", "0000:34:00.0", "1", "Gen3 x8", "1: up", "400 Gbit/s"],
        ["2: unknown"],
        [""],
        ["Passed: devices."],
        ["Not applicable (--json gives the reasons): amd-ras."],
        ["FAIL: the reason."],
        ["error [port-down]: mlx5_1: no link."],
        ["remedy: plug it in."],
        ["Slurm: node7 is drained."],
    ]


@pytest.mark.parametrize("make", [Node.h100, lambda folder: Node.server(folder, gpu=None)], ids=["h100", "no-gpus"])
def test_show_and_report_repeat_what_the_command_gave(tmp_path, make):
    node = make(tmp_path)
    baseline = node.baseline()
    node.take_down("mlx5_0")
    text = run(f"check {node.flags} {baseline} --json check --html page.html", 3, cwd=tmp_path).out
    result = json.loads((tmp_path / "check").read_text())
    assert_valid(result)
    assert run("show check", cwd=tmp_path).out == text
    assert max(map(len, text.splitlines())) <= 100 and "from this node" in text
    for device in result["inventory"]["gpus"]:
        assert sum(row[0] == device["pci"] and row[3] == device["nearest_adapter"] for row in rows(text)) == 1
    for device in result["inventory"]["adapters"]:
        assert sum(device["name"] in row for row in rows(text)) == 1
    run("report check -o again.html", cwd=tmp_path)
    assert Page(tmp_path / "again.html").source == Page(tmp_path / "page.html").source


def test_a_waived_finding_says_so(tmp_path):
    node = Node.server(tmp_path, gpu=None)
    node.take_down("mlx5_0")
    text = run(f"check {node.flags} --waive port-down:mlx5_0 --html {tmp_path}/page.html").out
    assert "waived [port-down]: mlx5_0" in text
    assert "port-down, waived mlx5_0" in Page(tmp_path / "page.html").text


def test_a_run_that_failed_before_judging_has_only_its_error(tmp_path):
    node = Node.server(tmp_path, gpu=None)
    write(tmp_path, {"bench.json": json.dumps(sweep())})
    line = f"check {node.flags} --baseline bench.json --json out.json --html page.html"
    assert run(line, 1, cwd=tmp_path).out == run("show out.json", cwd=tmp_path).out == ""
    page = Page(tmp_path / "page.html")
    assert "Failed" in page.text and "bench.json" in page.text and "table" not in page.tags


def test_a_page_has_all_of_a_result(tmp_path):
    text = report(tmp_path, saved_check(), sweep()).text
    for words in (
        "Fail on node7: the reason",
        "port-down mlx5_1: no link. Remedy: plug it in.",
        "Slurm node7 is drained",
        "0000:23:00.0 1 Gen1 x8 mlx5_1 SYS no-link",
        "mlx4_0 0000:34:00.0 1 Gen3 x8 1: up 400 Gbit/s 2: unknown",
        "/dev/kmsg is forbidden kernel-log run as root",
        "ports Fail devices Pass amd-ras Did not apply there is no AMD GPU",
        "Client node1",
    ):
        assert words in text
    assert "private" not in text


def test_a_page_of_many_nodes_leads_with_the_worst(tmp_path):
    outcomes = ["pass", "pass", "inconclusive", "pass", "fail", "pass"]
    page = report(tmp_path, *(saved_check(f"n{number}", outcome) for number, outcome in enumerate(outcomes)))
    assert re.findall(r" on (n\d):", page.text)[:6] == ["n4", "n2", "n0", "n1", "n3", "n5"]
    assert len(page.views) == 6 and "Node n4," in page.text


def test_every_string_of_a_result_stays_text(tmp_path):
    def hostile(value, key=""):
        if isinstance(value, dict):
            return {name: hostile(each, name) for name, each in value.items()}
        if isinstance(value, list):
            return [hostile(each) for each in value]
        is_free = isinstance(value, str) and key not in ("schema", "status", "outcome", "severity", "state")
        return f"{value}{HOSTILE}\x1b[2J\nPASS:" if is_free else value

    result = hostile(saved_check(command=["rackgauge"], version="1"))
    page = report(tmp_path, result)
    assert "img" not in page.tags and "<img src=x" not in page.source and f"mlx5_1{HOSTILE}" in page.text
    text = shown(tmp_path, result)
    assert "\x1b" not in text and "\nPASS:" not in text


def test_a_devices_own_text_cannot_steer_the_terminal(tmp_path):
    node = Node.server(tmp_path, gpu=None)
    write(node.sys, {"class/dmi/id/product_name": "a\x1b[2J\nb"})
    node.add_adapter("x\x1b[2J", node.add("0000:99:00.0", None, CONNECTX7, INFINIBAND_CLASS, "mlx5_core"))
    text = run(f"check {node.flags}").out
    assert "\x1b" not in text and text.count("[2J") == 2


@pytest.mark.parametrize(
    ("line", "hint"), [("compare a.json a.json", "check --baseline"), ("timeline a.json -o out", "rackgauge report")]
)
def test_commands_that_take_no_check_say_which_does(tmp_path, line, hint):
    save(tmp_path, "a.json", saved_check())
    assert hint in run(line, 1, cwd=tmp_path).err
