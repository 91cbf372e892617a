import gzip
import json

import pytest
from harness import BRIEF, bench, run
from saved_files import result, step, write


@pytest.fixture
def compare(tmp_path):
    def call(old, new, status=0, flags=""):
        files = f"{write(tmp_path / 'old.json', old)} {write(tmp_path / 'new.json', new)}"
        return run(f"compare {files} {flags} --json -", status)

    return call


def verdicts(done):
    return {row["figure"]: row["verdict"] for row in done.json["changes"]}


def judged(done):
    findings = done.json["findings"]
    assert all(finding["message"] and finding["remedy"] for finding in findings)
    return done.json["outcome"], [finding["code"] for finding in findings]


def repeated(*times, **more):
    return result(*(step(p99=time, repeat=index) for index, time in enumerate(times)), **more)


def stat(**values):
    return {"schema": "rackgauge.stat/1", "metrics": [{"name": name, "value": value} for name, value in values.items()]}


@pytest.mark.parametrize(
    ("new", "flags", "status"),
    [
        (step(), "", 0),
        (step(rate=95_000, p50=1050), "", 0),
        (step(rate=200_000, p50=500, p99=1000), "", 0),
        (step(rate=94_000), "", 3),
        (step(p50=1060), "", 3),
        (step(p99=2400), "", 3),
        (step(p99=2400), "--tolerance 25%", 0),
        (step(p99=2400), "--tolerance 25", 0),
        (step(p99=2400), "--figures rate,P50", 0),
        (step(rate=0, response_ns=None), "", 3),
    ],
)
def test_the_exit_status_follows_the_tolerance(compare, new, flags, status):
    done = compare(result(step()), result(new), status, flags)
    assert (done.json["status"], done.json["verdict"]) == ("ok", "regression" if status else "pass")
    assert judged(done)[0] == ("fail" if status else "pass")
    assert [(finding["code"], finding["subjects"]) for finding in done.json["findings"][:1]] == (
        [("regression", ["a"])] if status else []
    )
    assert done.err.startswith("FAIL:" if status else "PASS:")


def test_steps_match_in_any_order_and_the_rest_are_named(compare):
    old = result(step(target=1000, rate=1000), step(size=4096, p99=8000), step(size=8))
    done = compare(old, result(step(size=4096, p99=10_000), step(target=1000.0, rate=1000)), 3)
    (worse,) = [row for row in done.json["changes"] if row["verdict"] != "same"]
    assert (worse["size_bytes"], worse["old"], worse["new"]) == (4096, 8000, 10_000)
    assert worse["change"] == pytest.approx(0.25)
    assert [row["size_bytes"] for row in done.json["only_old"]] == [8]
    assert "+25.0%" in done.err
    assert " 50x " in compare(result(step()), result(step(p99=100_000)), 3).err
    assert judged(done) == ("fail", ["regression", "missing-steps"])


def test_comparing_nothing_is_no_pass(compare):
    for cause, new in {"nothing could be compared": result(step(size=8)), "early": result(status="failed")}.items():
        done = compare(result(step()), new, 1)
        assert cause in done.json["error"]["message"]
        assert (done.json["outcome"], done.json["verdict"]) == ("fail", "incomplete")


def test_a_run_that_ended_early_is_shown_but_does_not_pass(compare):
    whole, part = result(step(), step(size=128)), result(step(), status="interrupted")
    assert verdicts(compare(whole, part, 1)) == {"rate": "same", "p50": "same", "p99": "same"}
    assert judged(compare(part, part | {"status": "failed"}, 1)) == ("fail", ["run-failed", "broken-baseline"])
    assert judged(compare(part, whole, 4)) == ("inconclusive", ["broken-baseline"])
    assert "ended early" in compare(stat(cycles=9), stat(cycles=1) | {"status": "interrupted"}, 1).err


def test_a_run_that_no_longer_meets_its_own_limits_does_not_pass(compare):
    met, missed, unproven = (result(step()) | {"outcome": word} for word in ("pass", "fail", "inconclusive"))
    worse = compare(met, missed, 3)
    assert (judged(worse), worse.json["verdict"]) == (("fail", ["limit-missed"]), "regression")
    assert judged(compare(met, unproven, 4)) == ("inconclusive", ["not-judged"])
    for old, new in ((met, met), (missed, missed), (missed, met)):
        assert judged(compare(old, new)) == ("pass", [])


def test_a_command_that_fails_sooner_is_not_better(compare):
    def counted(seconds, status):
        return stat(cycles=seconds) | {"window_s": seconds, "command": {"exit_status": status}}

    assert "failed, so it may have done less" in compare(counted(9, 0), counted(1, 139), 1).err
    assert verdicts(compare(counted(9, 1), counted(1, 1), 4)) == {"elapsed": "better", "cycles": "better"}


def test_repeats_tell_noise_from_change(compare):
    assert verdicts(compare(repeated(1000, 2000, 4000), repeated(1200, 2400, 4800)))["p99"] == "unsure"
    row = compare(repeated(1990, 2000, 2010), repeated(2388, 2400, 2412), 3).json["changes"][2]
    assert 0.15 < row["change_low"] < 0.2 < row["change_high"] < 0.25


def test_an_erratic_link_is_a_regression_and_a_large_doubt_is_no_pass(compare):
    erratic = repeated(3000, 4000, 6000, 20_000, 100_000)
    assert judged(compare(repeated(2000, 2100, 1900, 2200, 1800), erratic, 3)) == ("fail", ["erratic"])
    done = compare(repeated(1000, 2000, 4000), repeated(3000, 6000, 12_000), 4)
    assert judged(done) == ("inconclusive", ["noisy"])
    assert (done.json["status"], done.json["verdict"]) == ("ok", "inconclusive")


FIVE = repeated(*[2000] * 5, plan={"repeat": 5})
MISSING = {
    "a step": (result(step(), step(size=8)), result(step()), "", "missing-steps"),
    "the knee": (result(step(), knee={"ops_per_s": 9}), result(step()), "", "missing-steps"),
    "a repeat": (FIVE, FIVE | {"steps": FIVE["steps"][:4]}, "", "missing-repeats"),
    "a repeat's times": (FIVE, FIVE | {"steps": [*FIVE["steps"][:4], step(response_ns=None)]}, "", "missing-repeats"),
    "the times": (result(step()), result(step(response_ns=None)), "", "missing-figures"),
    "a metric": (stat(cycles=1, ipc=1), stat(cycles=1), "", "missing-figures"),
    "a named metric": (stat(cycles=1), stat(cycles=1, ipc=1), "--figures cycles,ipc", "missing-figures"),
    "a named time": (result(step()), result(step()), "--figures rate,p99.9", "missing-figures"),
}


@pytest.mark.parametrize("part", MISSING)
def test_what_is_missing_is_no_pass(compare, part):
    old, new, flags, code = MISSING[part]
    done = compare(old, new, 4, flags)
    assert (*judged(done), done.json["verdict"]) == ("inconclusive", [code], "incomplete")


def test_a_sweep_that_outgrew_its_knee_passes(compare):
    sweep = result(step(target=1000, rate=1000))
    assert judged(compare(sweep | {"knee": {"ops_per_s": 1000}}, sweep)) == ("pass", [])


def test_failed_and_absent_runs_of_a_folder_are_no_pass(tmp_path):
    whole, failed = result(step()), result(status="failed")
    for side, runs in {"old": [whole] * 3, "failed": [failed, whole, failed], "fewer": [whole]}.items():
        (tmp_path / side).mkdir()
        for index, content in enumerate(runs):
            write(tmp_path / side / f"{index}.json", content)
    assert judged(run("compare old failed --json -", 1, cwd=tmp_path)) == ("fail", ["run-failed"])
    assert judged(run("compare old fewer --json -", 4, cwd=tmp_path)) == ("inconclusive", ["missing-repeats"])
    assert judged(run("compare old fewer/0.json --json -", cwd=tmp_path)) == ("pass", [])


def test_each_file_of_a_folder_is_one_repeat(tmp_path):
    for side, times in {"old": (1000, 2000, 4000), "noisy": (1200, 2400, 4800), "slow": (1e5, 1.1e5, 1.2e5)}.items():
        (tmp_path / side).mkdir()
        for time in times:
            write(tmp_path / side / f"{time}.json", result(*(step(p99=time, repeat=index) for index in range(50))))
    row = run(f"compare {tmp_path}/old {tmp_path}/noisy --json -").json["changes"][2]
    assert (row["old_repeats"], row["verdict"]) == (3, "unsure")
    run(f"compare {tmp_path}/old {tmp_path}/slow", 3)
    assert "never overwritten" in run(f"compare {tmp_path}/old {tmp_path}/slow --json {tmp_path}/old/1000.json", 2).err


def test_automatic_sweeps_meet_by_interpolation_up_to_the_knee(compare):
    def sweep(times):
        steps = [step(target=rate, rate=rate, p50=time) for rate, time in times.items()]
        return result(step(), *steps, plan={"sweep_ops_per_s_per_thread": "auto"}, knee={"ops_per_s": 3000})

    old = sweep({1000: 100, 3000: 200, 5000: 9000})
    done = compare(old, sweep({1500: 125, 4000: 9000})).json
    assert [(row["figure"], row["old"]) for row in done["changes"] if row["interpolated"]] == [
        ("p50", 125),
        ("p99", 2000),
    ]
    assert [row["target_ops_per_s"] for row in done["only_new"]] == [4000]
    compare(old, sweep({1500: 150}), 3)
    compare(old, old | {"knee": {"ops_per_s": 2000}}, 3)


def test_a_limit_that_is_no_longer_kept_is_a_regression(compare):
    old, new = (result(step(), slo={"limit": "p99<1ms", "ops_per_s": rate}) for rate in (5000, None))
    assert compare(old, new, 3).json["changes"][-1]["change"] == -1


def test_a_backlog_is_not_judged(compare):
    old, new = (result(step(target=1e6, p99=time, flags=["saturated"])) for time in (1e8, 2e8))
    assert verdicts(compare(old, new)) == {"rate": "same", "p50": "not judged", "p99": "not judged"}


def test_other_plans_and_machines_are_warned_of(compare):
    old = result(step(), plan={"op": "echo", "seed": 1, "depth": 1})
    assert (
        compare(old, result(step(), boot="later", plan={"op": "echo", "seed": 2, "depth": 1.0})).json["warnings"] == []
    )
    assert compare(old, result(step(), host="b\x1b", plan={"op": "send", "depth": 1})).json["warnings"] == [
        "the plans differ: op was echo, and is send",
        "the machines differ: host.name was a, and is b?",
    ]


def test_a_busy_machine_is_warned_of(compare):
    def waiting(ns):
        return result(step(threads=2, counters={"client": None, "server": {"run_queue_wait_ns": ns, "steal_ns": ns}}))

    (warning,) = compare(waiting(40e6), waiting(300e6)).json["warnings"]
    assert warning.endswith(
        "new.json' was measured on a busy machine: workers waited for a CPU for up to 30% of a step"
    )


def test_metrics_are_judged_in_their_own_direction(compare):
    old = stat(ipc=2.0, l2_mpki=4, cpus_used=1, context_switches=1, page_faults=100, mips=5)
    done = compare(old, stat(ipc=1.5, l2_mpki=2, cpus_used=2, context_switches=3, page_faults=200, mips=None), 3)
    assert verdicts(done) == {
        "ipc": "regression",
        "l2_mpki": "better",
        "cpus_used": "not judged",
        "context_switches": "unsure",
        "page_faults": "regression",
        "mips": "not judged",
    }
    assert judged(done) == ("fail", ["regression", "missing-figures"])


def test_what_the_program_writes(compare):
    old = bench(f"--transport null --size 64,128 --repeat 3 {BRIEF}")
    assert {row["old_repeats"] for row in compare(old, old).json["changes"]} == {3}
    slower = old | {"steps": [row | {"ops_per_s": row["ops_per_s"] / 1e9} for row in old["steps"]]}
    compare(old, slower, 3)


def test_wrong_usage(compare):
    for flags, cause in {
        "--tolerance -5": "not a percentage",
        "--tolerance nan": "not a",
        "--figures p98": "p99.9",
    }.items():
        assert cause in compare(result(step()), result(step()), 2, flags).err
    assert "means 0.1%, not 10%" in compare(result(step()), result(step()), 0, "--tolerance 0.1").err


TEXT = json.dumps(result(step()), indent=2)
SAVED_AGAIN = {
    "bom": "\ufeff" + TEXT,
    "crlf": TEXT.replace("\n", "\r\n") + "\r\n",
    "sorted": json.dumps(result(step()), indent="\t", sort_keys=True),
    "gzip": gzip.compress(TEXT.encode()),
}
BAD = {
    "is empty": " \n",
    "is cut short": TEXT[:-40],
    "cut short": gzip.compress(TEXT.encode())[:-20],
    "UTF-16": TEXT.encode("utf-16"),
    "newer schema, rackgauge.bench/2": TEXT.replace("bench/1", "bench/2"),
    "another kind: a rackgauge.doctor/1 document": TEXT.replace("bench/1", "doctor/1"),
    "a stat result, not a bench result": json.dumps(stat(ipc=1)),
    "JSON of another kind": "[1]",
    "neither JSON": "size,rate\n",
    "not valid JSON at line 3": TEXT.replace('"ok"', "ok"),
    "not valid JSON at line 1": '{"schema": 1,}\n',
    "has more text after": TEXT + TEXT,
    "nested more than": "[" * 100_000,
    "steps[0].response_ns.p99 is a string": TEXT.replace("2000", '"2000"'),
    "has no steps": TEXT.replace("steps", "stops"),
}


@pytest.mark.parametrize("form", SAVED_AGAIN)
def test_a_result_that_was_saved_again_reads_the_same(compare, form):
    rows = compare(TEXT, SAVED_AGAIN[form]).json["changes"]
    assert [(row["new"], row["change"]) for row in rows] == [(100_000, 0), (1000, 0), (2000, 0)]


@pytest.mark.parametrize("cause", BAD)
def test_a_bad_result_is_named_with_its_fault(compare, cause):
    done = compare(TEXT, BAD[cause], 1)
    assert judged(done) == ("fail", ["unreadable"])
    message = done.json["error"]["message"]
    assert cause in message
    assert "new.json" in message
