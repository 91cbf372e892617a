"""`compare` of two made-up scans."""

import pytest
from documents import assert_valid
from harness import run
from pages import HOSTILE, save, sweep
from scans import BYTES_PER_S, SHARED_CPUS, cut, fleet, hosts, link, node, scan, shuffled, suspect

EIGHT = hosts(8)


@pytest.fixture
def compare(tmp_path):
    def compared(old, new, status, flags=""):
        save(tmp_path, "old.json", old)
        save(tmp_path, "new.json", new)
        return run(f"compare old.json new.json {flags} --json -", status, cwd=tmp_path).json

    return compared


def causes(result):
    return [(finding["code"], *finding["subjects"]) for finding in result["findings"]]


def worse(result):
    rows = [row for row in result["changes"] if row["verdict"] == "regression"]
    return [(row["of"], *row.get("hosts", []), row["figure"], round(row["change"], 2)) for row in rows]


@pytest.mark.parametrize("count", [2, 3, 4, 8, 16])
def test_noise_alone_passes_in_any_order_of_ranks(compare, count):
    for seed in range(3):
        old, new = scan(hosts(count), noise=0.05, seed=seed), scan(shuffled(hosts(count)), noise=0.05, seed=seed + 9)
        result = compare(old, new, 0)
        assert (result["outcome"], result["findings"]) == ("pass", [])
        assert result["scans"]["paths_in_both"] == count * (count - 1)


def test_a_large_rack_with_other_pairs_has_only_its_halved_node_named(compare):
    names, shifts = hosts(1024), [1, 100, 300, 500, 524, 724, 924, 1023]
    old = scan(names, noise=0.05, shifts=shifts)
    new = scan(shuffled(names), node("n317", 0.5), noise=0.05, seed=1, shifts=shifts)
    assert causes(compare(old, new, 3)) == [("regression", "n317", "eth0")]


def test_partners_that_are_only_further_away_are_no_regression(compare):
    def far(one, other, _):
        return {"p50_ns": 1.9} if int(one[1:]) // 32 != int(other[1:]) // 32 else {}

    names = hosts(64)
    old = scan(names, far, shifts=[1, 2, 3, 61, 62, 63])
    assert compare(old, scan(names, far, shifts=[4, 8, 12, 13, 14, 15]), 0)["findings"] == []


@pytest.mark.parametrize("count", [3, 8])
@pytest.mark.parametrize("factor", [0.5, 0.1])
def test_a_node_is_one_finding_and_not_its_links_or_partners(compare, count, factor):
    names = hosts(count)
    result = compare(scan(names), scan(shuffled(names), node("n1", factor), node("n1", 1 / factor, "p50_ns")), 3)
    assert causes(result) == [("regression", "n1", "eth0")]
    assert set(worse(result)) == {("node", "n1", "bandwidth", factor - 1), ("node", "n1", "p50", 1 / factor - 1)}
    assert_valid(result)


def test_half_of_the_nodes_do_not_blame_the_other_half(compare):
    result = compare(scan(EIGHT), scan(EIGHT, *(node(name, 0.5) for name in EIGHT[4:])), 3)
    assert causes(result) == [("regression", name, "eth0") for name in EIGHT[4:]]


def test_a_link_is_named_in_the_direction_that_got_worse(compare):
    result = compare(scan(EIGHT, noise=0.05), scan(shuffled(EIGHT), link("n6", "n2", 0.5), noise=0.05, seed=1), 3)
    assert causes(result) == [("regression", "n2", "n6", "eth0")]
    assert [row[:4] for row in worse(result)] == [("link", "n6", "n2", "bandwidth")]


def test_a_fall_of_the_fleet_is_one_finding_and_hides_no_node_that_fell_further(compare):
    rails = ("eth0", "eth1")
    old = scan(EIGHT, noise=0.05, rails=rails)
    assert causes(compare(old, scan(EIGHT, fleet(0.5), noise=0.05, seed=1, rails=rails), 3)) == [("regression", *rails)]
    both = scan(EIGHT, fleet(0.5), node("n3", 0.3, rail="eth1"), noise=0.05, seed=1, rails=rails)
    assert causes(compare(old, both, 3)) == [("regression", *rails), ("regression", "n3", "eth1")]


def test_the_tolerance_and_the_figures_choose_what_counts(compare):
    old, new = scan(EIGHT), scan(EIGHT, fleet(0.85))
    assert worse(compare(old, new, 3)) == [("fleet", "bandwidth", -0.15)]
    assert compare(old, new, 3, "--figures rate")["changes"][0]["new"] == pytest.approx(0.85 * BYTES_PER_S)
    compare(old, new, 0, "--tolerance 15%")
    compare(old, new, 0, "--figures p50,p99")
    assert causes(compare(old, old, 4, "--figures p50,loss")) == [("missing-figures",)]
    assert [row["verdict"] for row in compare(new, old, 0)["changes"]] == ["better", "same", "same"]


def test_ranks_that_share_cpus_get_their_wider_tolerance(compare):
    def shared(*harms):
        return scan(EIGHT, *harms, tolerance=SHARED_CPUS)

    compare(shared(), shared(fleet(0.8), fleet(3, "p50_ns"), link("n0", "n1", 0.6)), 0)
    assert causes(compare(shared(), shared(node("n2", 0.5)), 3)) == [("regression", "n2", "eth0")]
    assert causes(compare(shared(), shared(link("n0", "n1", 0.5)), 4)) == [("noisy", "eth0", "n0", "n1")]
    compare(shared(), shared(link("n0", "n1", 0.5), link("n1", "n0", 0.5)), 3)


def test_what_shared_cpus_set_is_not_blamed_on_the_fabric(compare):
    def waiting(share, *harms):
        result = scan(EIGHT, *harms, tolerance=SHARED_CPUS)
        return result | {"pairs": [pair | {"sender": {"cpu_wait_share": share}} for pair in result["pairs"]]}

    compare(waiting(0.4), waiting(0.4, fleet(0.65), node("n2", 0.5), link("n0", "n1", 0.3)), 0)
    assert causes(compare(waiting(0), waiting(0.5, fleet(0.3)), 4)) == [("busy-host", "eth0")]
    assert causes(compare(waiting(0.4), waiting(0.4, node("n2", 0.1)), 3)) == [("regression", "n2", "eth0")]


def with_cut(names, factor):
    return scan(names, cut(EIGHT[:3], factor), suspects=[suspect(names, "cut", EIGHT[:3], EIGHT[3:])])


def test_a_cut_comes_stays_worsens_and_goes(compare):
    order = shuffled(EIGHT)
    came = compare(scan(EIGHT), with_cut(order, 0.5), 3)
    assert causes(came) == [("regression", "n0", "n1", "n2", "eth0")]
    assert [each["kind"] for each in came["scans"]["suspects_only_new"]] == ["cut"]
    assert [cause[0] for cause in causes(compare(with_cut(EIGHT, 0.5), with_cut(order, 0.5), 0))] == ["still-suspect"]
    assert worse(compare(with_cut(EIGHT, 0.5), with_cut(order, 0.1), 3)) == [("cut", *EIGHT[:3], "bandwidth", -0.8)]
    went = compare(with_cut(EIGHT, 0.5), scan(order), 0)
    assert causes(went) == [("suspect-gone", "n0", "n1", "n2")]
    assert went["scans"]["suspects_only_old"][0]["hosts"] == EIGHT[:3]


def test_a_cut_of_one_direction_is_judged_in_that_direction(compare):
    def slow(factor, outward):
        def harm(one, other, _):
            is_slow = (one in EIGHT[:3], other in EIGHT[:3]) == (outward, not outward)
            return {"bytes_per_s": factor} if is_slow else {}

        return scan(EIGHT, harm, suspects=[suspect(EIGHT, "cut", EIGHT[:3], EIGHT[3:])])

    for outward in (True, False):
        assert worse(compare(slow(0.5, outward), slow(0.1, outward), 3)) == [("cut", *EIGHT[:3], "bandwidth", -0.8)]


def test_a_cut_is_not_gone_while_its_switch_is_a_suspect(compare):
    switch = scan(EIGHT, cut(EIGHT[:3], 0.5), suspects=[suspect(EIGHT, "switch", EIGHT[:3])])
    assert [cause[0] for cause in causes(compare(with_cut(EIGHT, 0.5), switch, 3))] == ["new-suspect"]


def test_a_cut_that_no_scan_names_blames_no_node(compare):
    result = compare(scan(EIGHT), scan(EIGHT, cut(EIGHT[:4], 0.5)), 3)
    assert len(result["findings"]) == 1 and {row[0] for row in worse(result)} == {"link"}


def test_a_new_suspect_or_oversubscription_fails_without_a_worse_figure(compare):
    flapping = scan(EIGHT, suspects=[suspect(EIGHT, "node", ["n4"], code="flapping")])
    assert causes(compare(scan(EIGHT), flapping, 3)) == [("new-suspect", "n4", "eth0")]
    shared = scan(EIGHT, oversubscription=[{"device": "eth0", "ratio": 2, "together_bytes_per_s": 5e9}])
    assert causes(compare(scan(EIGHT), shared, 3)) == [("oversubscribed", "eth0")]
    assert causes(compare(shared, shared, 0)) == []
    assert causes(compare(shared, scan(EIGHT), 0)) == [("suspect-gone", "eth0")]


def test_an_old_suspect_is_not_cleared_by_a_scan_that_left_it_out(compare):
    old = scan(EIGHT, link("n0", "n4", 0.1), suspects=[suspect(EIGHT, "link", ["n0", "n4"])])
    assert causes(compare(old, scan(EIGHT, shifts=[1, 2]), 0)) == [("suspect-untested", "n0", "n4")]


def test_what_the_new_scan_lacks_stands_against_a_pass(compare):
    result = compare(scan(EIGHT), scan([*EIGHT[1:], "spare"]), 4)
    assert causes(result) == [("missing-hosts", "n0"), ("new-hosts", "spare")]
    assert causes(compare(scan(EIGHT[1:]), scan(EIGHT), 0)) == [("new-hosts", "n0")]
    assert causes(compare(scan(EIGHT), scan([f"{name}.example.com" for name in EIGHT]), 0)) == []
    assert causes(compare(scan(EIGHT, rails=("eth0", "eth1")), scan(EIGHT), 4)) == [("missing-steps",)]
    idle = scan(EIGHT)
    idle["pairs"] = [pair for pair in idle["pairs"] if 5 not in (pair["from"], pair["to"])]
    assert causes(compare(scan(EIGHT), idle, 4)) == [("missing-figures", "n5")]


def test_paths_that_failed_carried_nothing(compare):
    dead = scan(EIGHT)
    dead["pairs"] = [pair | {"status": "timeout"} if pair["to"] == 5 else pair for pair in dead["pairs"]]
    assert worse(compare(scan(EIGHT), dead, 3)) == [("node", "n5", "bandwidth", -1)]


@pytest.mark.parametrize(("status", "code"), [("failed", "run-failed"), ("interrupted", "run-interrupted")])
def test_an_unfinished_scan_never_passes_and_is_still_judged(compare, status, code):
    assert causes(compare(scan(EIGHT), scan(EIGHT, shifts=[1, 7], status=status), 1)) == [(code,)]
    slow = scan(EIGHT, node("n2", 0.5), shifts=[1, 7], status=status)
    assert causes(compare(scan(EIGHT), slow, 3)) == [("regression", "n2", "eth0"), (code,)]
    assert causes(compare(scan(EIGHT, status=status), scan(EIGHT), 4)) == [("broken-baseline",)]


def test_the_new_scans_own_outcome_counts(compare):
    below = {"code": "below-line-rate", "severity": "error"}
    assert causes(compare(scan(EIGHT), scan(EIGHT, outcome="fail", findings=[below]), 3)) == [("limit-missed",)]
    assert causes(compare(scan(EIGHT), scan(EIGHT, outcome="inconclusive"), 4)) == [("not-judged",)]


def test_a_fault_that_both_scans_have_passes_until_it_reaches_another_host(compare):
    def unfit(*names):
        return scan(EIGHT, outcome="fail", findings=[{"code": "pcie-link", "severity": "error", "subjects": names}])

    assert causes(compare(unfit("n1"), unfit("n1"), 0)) == []
    assert causes(compare(unfit("n1"), unfit("n2"), 3)) == [("limit-missed", "n2")]
    resumed = unfit("n1") | {"suspects": [suspect(EIGHT, "node", ["n3"], code="run-failed")]}
    assert causes(compare(unfit("n1"), resumed, 3)) == [("new-suspect", "n3", "eth0")]


def test_what_cannot_be_compared_is_refused(compare, tmp_path):
    assert causes(compare(scan(EIGHT), scan(["a", "b"]), 1)) == [("nothing-compared",)]
    assert causes(compare(scan(EIGHT), scan(EIGHT, rails=("ib0",)), 1)) == [("nothing-compared",)]
    for old, new in ((sweep(), scan(EIGHT)), (scan(EIGHT), sweep())):
        assert causes(compare(old, new, 1)) == [("unreadable",)]
    save(tmp_path, "scans/a.json", scan(EIGHT))
    for line in ("scans scans", "old.json scans"):
        assert causes(run(f"compare {line} --json -", 1, cwd=tmp_path).json) == [("unreadable",)]
    run("compare old.json old.json --figures p90", 2, cwd=tmp_path)


def test_a_saved_comparison_is_shown_as_it_was_printed(tmp_path):
    names = [*EIGHT, HOSTILE + "\x1b[2J"]
    save(tmp_path, "old.json", scan([*names, "gone"]))
    save(tmp_path, "new.json", scan(names, node(names[-1], 0.5), link("n0", "n1", 0.1)))
    printed = run("compare old.json new.json --json saved.json", 3, cwd=tmp_path).out
    assert printed == run("show saved.json", cwd=tmp_path).out
    assert "40.0 Gbit/s" in printed and "\x1b" not in printed
