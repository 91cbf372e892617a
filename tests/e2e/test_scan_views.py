"""The terminal's summary and the page of made-up scans."""

import pytest
from harness import run
from pages import HOSTILE, report, save
from scans import BYTES_PER_S, P50_NS, cut, fleet, hosts, link, node, scan, shuffled, suspect

EIGHT = hosts(8)
BEHIND = ["n1", "n4", "n6", "n7"]
OTHERS = ["n0", "n2", "n3", "n5"]


def with_cut(**more):
    return scan(EIGHT, cut(BEHIND, 0.25), suspects=[suspect(EIGHT, "cut", BEHIND, OTHERS, switches=["leaf2"])], **more)


def red(page, title):
    return {(one, other) for one, other, *_, falls_short in page.figures[title]["cells"] if falls_short}


def shown(tmp_path, result):
    return run(f"show {save(tmp_path, 'scan.json', result)}").out


def matrix(text):
    """Each row's rank and cells."""
    rows = [line.replace("|", "").partition(": ") for line in text.partition("row to column")[2].splitlines()[2:]]
    return {int(head.split()[-1]): cells.split() for head, colon, cells in rows if colon}


def test_a_sound_rack_has_no_red_cell(tmp_path):
    page = report(tmp_path, scan(EIGHT, lambda one, *_: {"p99_ns": 20 if one == "n3" else 1}, noise=0.03))
    assert [red(page, title) for title in ("Bandwidth", "p50", "p99")] == [set()] * 3


def test_a_cut_is_red_and_its_groups_are_together(tmp_path):
    page = report(tmp_path, with_cut())
    assert len(red(page, "Bandwidth")) == 2 * 4 * 4
    assert page.figures["Bandwidth"]["limit"] == 0.8 * BYTES_PER_S
    axis = page.axis("Bandwidth")
    assert (axis["order"], [group["size"] for group in axis["groups"]]) == ([1, 4, 6, 7, 0, 2, 3, 5], [4, 4])
    assert all(words in page.text for words in ("n[1,4,6-7]", "n[0,2-3,5]", "leaf2"))


def test_a_map_of_switches_orders_the_ranks(tmp_path):
    switches = [{"name": "odd", "ranks": [1, 3, 5]}, {"name": "other", "device": "ib0", "ranks": [0]}]
    axis = report(tmp_path, scan(EIGHT, switches=[*switches, {"name": "even", "ranks": [2, 4]}])).axis("Bandwidth")
    assert axis["order"] == [1, 3, 5, 2, 4, 0, 6, 7]
    assert [group["name"] for group in axis["groups"]] == ["odd", "even", ""]


def test_a_rows_own_symptom_goes_before_the_limits(tmp_path):
    result = scan(EIGHT, link("n0", "n1", 0.5))
    for pair in result["pairs"]:
        lossy = (pair["from"], pair["to"]) == (2, 3)
        pair |= {"symptom": "loss" if lossy else "none", "resent_share": 0.02 * lossy}
    page = report(tmp_path, result)
    assert (page.titles[0], red(page, "Loss"), red(page, "Bandwidth")) == ("Loss", {(2, 3)}, set())


@pytest.mark.parametrize("where", [{"rail": "eth1", "symptom": "p50"}, {"rail": None, "step": None, "symptom": "none"}])
def test_the_views_open_on_the_rail_and_figure_of_the_fault(tmp_path, where):
    slow = suspect(EIGHT, "node", ["n5"], code="high-latency", devices=["eth1"]) | where
    result = scan(EIGHT, node("n5", 5, "p50_ns", "eth1"), rails=("eth0", "eth1", "eth2"), suspects=[slow])
    page = report(tmp_path, result)
    assert (page.titles[0], len(red(page, "p50")), page.figures["p50"]["suspects"]) == ("p50", 2 * 7, [5])
    assert matrix(shown(tmp_path, result))[5] == [f"{5 * P50_NS / 1000:.1f}*"] * 7


def test_the_focus_is_the_suspects_step_and_not_the_last(tmp_path):
    result = scan(EIGHT, node("n5", 0.5), suspects=[suspect(EIGHT, "node", ["n5"])])
    result["pairs"] += [pair | {"step": 2} for pair in scan(EIGHT)["pairs"]]
    assert len(red(report(tmp_path, result), "Bandwidth")) == 2 * 7


@pytest.mark.parametrize(
    ("pattern", "label"),
    [("gpu-r00-n01{}.cluster.example.com", "gpu-r00-n013"), ("building7-gpu-r00-n01{}-ib.example.com", "n013-ib")],
)
def test_long_names_show_the_part_that_differs(tmp_path, pattern, label):
    assert report(tmp_path, scan([pattern.format(n) for n in range(4)])).axis("Bandwidth")["labels"][3] == label


def test_a_spare_of_another_pattern_leaves_the_other_names_short(tmp_path):
    names = ["spare.example.com", *(f"building7-gpu-n0{n}.example.com" for n in range(2))]
    assert report(tmp_path, scan(names)).axis("Bandwidth")["labels"] == ["spare", "n00", "n01"]


def test_a_suspect_of_two_ranks_without_a_kind_is_a_link(tmp_path):
    page = report(tmp_path, scan(EIGHT, suspects=[{"ranks": [1, 2]}]))
    assert page.figures["Bandwidth"]["suspects"] == [] and "link n[1-2]" in page.text


def test_both_views_have_the_rails_the_drain_list_and_what_differs(tmp_path):
    rate = {"bits_per_s": 100e9, "source": "expect", "payload_bytes_per_s": 12.5e9}
    odd = [{"fact": f"fact{n}", "value": "x8", "usual": "x16", "ranks": [n], "hosts": [f"n{n}"]} for n in range(8)]
    result = with_cut(drain=BEHIND, differences=odd, oversubscription=[{"device": "eth0", "ratio": 3}])
    result["rails"] = [{"device": "eth0", "threads": 4, "line_rate": rate, "ports": [{"memory": "cuda:3"}] * 8}]
    result["ranks"][2]["check"] = {"outcome": "fail", "findings": [{"code": "pcie-link", "message": "runs at x8"}]}
    page = report(tmp_path, result)
    assert "pcie-link n2 runs at x8" in page.text and "80.0%" in page.text
    for text in (page.text, shown(tmp_path, result)):
        for words in ("80.0 Gbit/s", "100 Gbit/s", "cuda:3", "3.0 to 1", "fact7", "n[1,4,6-7]"):
            assert words in text
    assert " 80% " in shown(tmp_path, result)


def test_the_terminals_matrix_is_in_groups_and_marks_what_falls_short(tmp_path):
    rows = matrix(shown(tmp_path, with_cut()))
    assert list(rows) == [1, 4, 6, 7, 0, 2, 3, 5]
    assert (rows[1], rows[5]) == (["80.0"] * 3 + ["20.0*"] * 4, ["20.0*"] * 4 + ["80.0"] * 3)
    assert matrix(shown(tmp_path, scan(hosts(17)))) == {}


@pytest.mark.parametrize("status", ["ok", "interrupted"])
def test_the_errors_and_the_verdict_are_whole(tmp_path, status):
    errors = [{"code": f"code{n}", "severity": "error", "message": "it is bad"} for n in range(20)]
    verdict = "replace " + ", ".join(hosts(100))
    text = shown(tmp_path, with_cut(findings=errors, verdict=verdict, status=status))
    assert text.count("error [code") == 20 and text.splitlines()[-1] == verdict


def test_scans_overlay_on_one_scale_with_hosts_matched_by_name(tmp_path):
    order = shuffled([*EIGHT[:7], HOSTILE])
    page = report(tmp_path, scan(EIGHT), scan(order, fleet(0.5), node("n2", 0.5)))
    maps = ("a.json", "b.json", "b.json, divided by that of a.json")
    old, new, ratio = (page.figures[f"Bandwidth of {of}"] for of in maps)
    assert (old["baseline"], old["limit"], old["axis"]) == (new["baseline"], new["limit"], new["axis"])
    assert page.axis("Bandwidth of a.json")["hosts"] == [*EIGHT, HOSTILE]
    assert (len(red(page, "Bandwidth of a.json")), len(red(page, "Bandwidth of b.json"))) == (0, 8 * 7)
    assert len(ratio["cells"]) == 7 * 6
    assert all(value == (0.25 if 2 in (one, other) else 0.5) for one, other, value, *_ in ratio["cells"])
    assert "-50.0%" in page.text and "-75.0%" in page.text and "img" not in page.tags


def test_scans_of_different_racks_stay_apart(tmp_path):
    assert report(tmp_path, scan(EIGHT), scan(["a", "b"])).titles.count("Bandwidth") == 2
