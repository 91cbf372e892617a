"""`compare` of two GPU captures. Durations are given in nanoseconds."""

import json
import math
import random

import pytest
from harness import run
from pages import Page
from rgp_files import MHZ, info, save
from rgp_work import Engine, capture

STEADY = [2000, 2020, 1980, 2010, 1990, 2000]


def stream(*kernels, timed=True, finish=True, lost=False):
    """Each kernel is its durations, and optionally its pipeline and groups. None stands for no wave."""
    engine, serial = Engine(timed), 0
    for kernel in kernels:
        durations, pipeline, groups = kernel if isinstance(kernel, tuple) else (kernel, 0xA1, 1)
        for duration in durations:
            engine.kernel(groups if duration else 0, 2 * (duration or 0), groups, pipeline, serial := serial + 1)
    if not finish:
        engine.kernel(1, 4000, 1, serial=serial + 1, finish=False)
    return (engine.timestamp(0, lost=True) if lost else engine).close()


def of(*kernels, **how):
    return capture(stream(*kernels, **how))


def times(factor, durations=STEADY):
    return [round(factor * duration) for duration in durations]


def compare(folder, old, new, status, flags=""):
    return run(f"compare {save(folder, old, 'old')} {save(folder, new, 'new')} {flags} --json -", status).json


def codes(result):
    return [finding["code"] for finding in result["findings"]]


ADD = (STEADY, 0xB2, 1)
CASES = {
    "itself": (of(STEADY), of(STEADY), 0, []),
    "faster": (of(STEADY), of(times(0.5)), 0, []),
    "within the tolerance": (of(STEADY), of(times(1.04)), 0, []),
    "a tenth slower": (of(STEADY, ADD), of(times(1.1), ADD), 3, ["regression"]),
    "slower within the noise": (of([1000, 2000, 3000]), of([2400, 3600, 1200]), 4, ["noisy"]),
    "short and long, each slower": (of([100, 90_000] * 3), of([150, 135_000] * 3), 3, ["regression", "noisy"]),
    "only the few long ones slower": (of([1000] * 97 + [10**6] * 3), of([1000] * 97 + [1_400_000] * 3), 4, ["noisy"]),
    "one dispatch, itself": (of([2000]), of([2000]), 0, ["noise-unknown"]),
    "one dispatch, slower": (of([2000]), of([2600]), 4, ["few-dispatches"]),
    "one dispatch, twice as slow": (of([2000]), of([4000]), 3, ["regression"]),
    "a kernel is gone": (of(STEADY, ADD), of(STEADY), 4, ["missing-kernels"]),
    "a kernel is new": (of(STEADY), of(STEADY, ADD), 4, ["new-kernels"]),
    "a kernel is gone, another slower": (of(STEADY, ADD), of(times(2)), 3, ["regression", "missing-kernels"]),
    "no kernel in common": (of(STEADY), of(ADD), 1, ["nothing-compared"]),
    "other groups": (of(STEADY), of((times(3), 0xA1, 2)), 4, ["different-groups"]),
    "fewer dispatches": (of(STEADY * 2), of(STEADY), 4, ["different-counts"]),
    "a dispatch without a wave": (of([*STEADY, 2000]), of([*STEADY, None]), 4, ["untimed-dispatches"]),
    "an unfinished dispatch": (of([*STEADY, 2000]), of(STEADY, finish=False), 4, ["untimed-dispatches"]),
    "lost tokens": (of(STEADY), of(times(3), lost=True), 4, ["trace-gaps"]),
    "guessed clocks": (of(STEADY), capture(stream(times(3), timed=False), shader=0), 4, ["unknown-clock"]),
    "a wrong clock that is not used": (of(STEADY), capture(stream(STEADY), shader=900 * MHZ), 0, []),
    "no names": (stream((STEADY, 0, 1)), stream((STEADY, 0, 1)), 4, ["nameless-dispatches"]),
    "only hashes": (stream(STEADY), stream(STEADY), 0, ["matched-by-hash"]),
    "fewer engines": (capture(stream(STEADY), stream(STEADY)), of(STEADY), 4, ["different-engines"]),
    "the new one is cut": (of(STEADY), of(STEADY) + bytes(5), 1, ["run-failed"]),
    "the old one is cut": (of(STEADY) + bytes(5), of(STEADY), 4, ["broken-baseline"]),
}


@pytest.mark.parametrize("case", CASES)
def test_a_pass_is_earned_and_blame_takes_evidence(tmp_path, case):
    old, new, status, expected = CASES[case]
    result = compare(tmp_path, old, new, status)
    assert (codes(result), result["outcome"]) == (expected, {0: "pass", 4: "inconclusive"}.get(status, "fail"))


def test_the_figures_of_a_kernel_and_their_noise(tmp_path):
    result = compare(tmp_path, of([1000, 2000, 4000]), of([8000, 2000, 4000]), 4)
    count, duration, total = result["changes"]
    assert [(row["kernel"], row["groups"]) for row in result["changes"]] == [("gemm", [1, 1, 1])] * 3
    assert [(row["old"], row["new"]) for row in (count, total)] == [(3, 3), (7000, 14_000)]
    assert (duration["old"], duration["new"]) == pytest.approx((2000, 4000))
    # Each side's logarithms have the deviation ln 2. Student's t exceeds 4.088 with chance 0.75% at 4 degrees.
    assert 1 + duration["change_low"] == pytest.approx(2 / math.exp(4.088 * math.log(2) * math.sqrt(2 / 3)), rel=1e-3)


def test_flags_choose_the_tolerance_and_the_figures(tmp_path):
    compare(tmp_path, of(STEADY), of(times(1.1)), 0, "--tolerance 11%")
    compare(tmp_path, of(STEADY * 2), of(STEADY), 0, "--figures duration")
    assert "duration" in run("compare old new --figures p50", 2, cwd=tmp_path).err


def test_shaders_that_share_their_stages_name_are_told_apart_by_hash(tmp_path):
    names = [(key, b"_amdgpu_cs_main") for key in (0xA1, 0xB2, 0xC3)]
    old, new = (capture(stream(times(a), (times(b), 0xB2, 1)), names=names) for a, b in ((1, 2), (2, 1)))
    assert compare(tmp_path, old, new, 3)["findings"][0]["subjects"] == [f"_amdgpu_cs_main {0xA1:#018x}"]
    old, new = (capture(stream((STEADY, key, 1)), names=names) for key in (0xA1, 0xC3))
    assert codes(compare(tmp_path, old, new, 0)) == ["matched-by-stage"]


def test_a_saved_result_is_compared_beyond_its_top_pipelines(tmp_path):
    for name, factor in (("old", 1), ("new", 2)):
        save(tmp_path, of(times(10), (times(factor), 0xB2, 1)), f"{name}.rgp")
        run(f"rgp info {name}.rgp --top 1 --json {name}.json", cwd=tmp_path)
    text = run("compare old.json new.rgp --json result.json", 3, cwd=tmp_path).out
    assert run("show result.json", cwd=tmp_path).out == text
    assert run("compare old.rgp new.json --json -", 3, cwd=tmp_path).json["findings"][0]["subjects"] == ["add"]


def test_dispatches_that_a_result_leaves_out_stand_against_a_pass(tmp_path):
    whole = info(save(tmp_path, of(STEADY)))
    cut = json.dumps(whole | {"dispatches_omitted": 1}).encode()
    assert codes(compare(tmp_path, json.dumps(whole).encode(), cut, 4)) == ["missing-dispatches"]


def test_the_captures_of_one_result_are_repeats(tmp_path):
    for name, durations in (("old", STEADY), ("new", times(1.2)[:4])):
        (tmp_path / name).mkdir()
        for index, duration in enumerate(durations):
            save(tmp_path / name, of([duration]), f"{index}.rgp")
        run(f"rgp info {name} --json {name}.json", cwd=tmp_path)
    result = run("compare old.json new.json --json -", 3, cwd=tmp_path).json
    assert [row["verdict"] for row in result["changes"]] == ["same", "regression", "regression"]
    assert "rgp info DIR" in run("compare old new", 1, cwd=tmp_path).err


def test_noise_alone_blames_none_of_many_kernels(tmp_path):
    base = info(save(tmp_path, of([2000])))

    def noisy(seed):
        draw = random.Random(seed).lognormvariate
        rows = [{"name": f"k{index % 200}", "duration_ns": round(draw(9, 0.2))} for index in range(2000)]
        return json.dumps(base | {"dispatches": rows}).encode()

    result = compare(tmp_path, noisy(1), noisy(2), 4)
    assert (codes(result), result["judged"]) == (["noisy"], 600)


def test_a_comparison_has_a_page(tmp_path):
    result = compare(tmp_path, of([2000]), of([4000]), 3)
    save(tmp_path, json.dumps(result).encode(), "result.json")
    run("report result.json -o page.html", cwd=tmp_path)
    text = Page(tmp_path / "page.html").text
    assert result["findings"][0]["message"] in text
    assert "gemm, 1x1x1 groups duration 2.00 us 4.00 us +100.0% regression" in text
