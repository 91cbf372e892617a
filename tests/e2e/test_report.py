"""What `report` and `bench --html` put on a page. test_report_browser.py opens such pages."""

import json
import math
import re
import signal

import pytest
from harness import BRIEF, Process, bench, free_port, run
from pages import HOSTILE, MIB, UNIX_S, Page, mesh, quiet_sweep, report, sample, save, step, sweep, times
from rgp_files import Capture, info, timed_stream

CURVE = "Bandwidth against latency"
OVER_TIME = "Latency over time"


def test_the_documented_keys_are_enough(tmp_path):
    page = report(tmp_path, sweep())
    order = [
        "Knee: 307k ops/s, 300 MiB/s",
        "In step 3, 70% of the tail is because the server's",
        CURVE,
        OVER_TIME,
        "Client node1",
    ]
    assert sorted(order, key=page.text.index) == order
    assert page.line(CURVE, "p99")["x"] == pytest.approx([100 * MIB, 200 * MIB, 300 * MIB, 400 * MIB], rel=1e-4)
    assert page.line(CURVE, "p99")["y"] == [4000, 8000, 12_000, 2_000_000]
    assert [rule["x"] for rule in page.figures[CURVE]["rules"]] == [300 * MIB]
    assert page.line("completed", "")["y"] == [307_200] * 10
    percentiles = page.line("Percentiles", "307k/s (step 3)")
    assert percentiles["x"] == pytest.approx([0, math.log10(2), 1, 2, 3, 4, 5, math.log10(307_200)], rel=1e-4)
    assert percentiles["y"] == [1500, 3000, 6000, 12_000, 24_000, 48_000, 96_000, 192_000]


def test_a_sweep_leads_with_its_answer_and_has_both_curves(tmp_path):
    page = report(tmp_path, quiet_sweep())
    answer = page.text[: page.text.index(CURVE)]
    assert "Knee: 307k ops/s, 300 MiB/s (2.52 Gbit/s); 90% interval 256k to 358k ops/s" in answer
    assert "Peak: 410k ops/s, 400 MiB/s (3.36 Gbit/s)" in answer
    assert "quiet p50 1.50 us quiet p99 6.00 us quiet share 75%" in answer
    assert page.line(CURVE, "quiet p99")["y"] == [2000, 4000, 6000]
    assert page.line(CURVE, "p99")["y"] == [4000, 8000, 12_000, 4e8]
    [band] = page.figures[CURVE]["bands"]
    assert (band["from"], band["to"]) == pytest.approx((250 * MIB, 350 * MIB), rel=1e-4)
    assert re.findall(r"(\d) 1 KiB \S+ \S+ \S+ [MG]bit/s", page.text) == list("45321")


def test_a_line_over_time_breaks_between_turns(tmp_path):
    intervals = [{"start_s": start, "ops": 50} for start in (0, 0.25, 2, 4)]
    page = report(tmp_path, sweep(steps=[step(200, 1000, turns=3, intervals=intervals)], knee=None))
    line = page.line("completed", "")
    assert line["y"] == [200, 200, None, 200, None, 200]
    assert line["x"][-1] == 4.125


def test_the_unfinished_step_is_never_the_highest(tmp_path):
    stopped = {"status": "interrupted", "plan": {"slo": "p99=1ms"}, "knee": None}
    for rate in (40_960, 4_096_000):
        page = report(tmp_path, sweep(**stopped, unfinished_step=step(rate, 1000)))
        assert "Highest bandwidth: 410k ops/s, 400 MiB/s" in page.text


def test_a_missed_slo_is_shown_with_the_step_that_missed(tmp_path):
    curves = [
        {"size_bytes": 4 * MIB, "first_step": 0, "step_count": 1, "slo": {}},
        {"size_bytes": 64, "first_step": 1, "step_count": 1, "slo": {"step": 1}},
    ]
    steps = [step(10, 900_000, 4 * MIB), step(1000, 20_000, 64)]
    page = report(tmp_path, sweep(plan={"slo": "p50=300us"}, steps=steps, curves=curves, knee=None))
    assert "No rate meets p50=300us at 4 MiB" in page.text
    assert "step 1 size 4 MiB rate 10 ops/s bandwidth 40.0 MiB/s p50 900 us" in page.text


def test_a_bench_page_says_what_the_terminal_does(tmp_path):
    sides = [{"from": "client", "ops_per_s": 9216}, {"from": "server", "ops_per_s": 1024}]
    behind = step(10_240, 10**6, service_ns=times(1000), directions=sides)
    curves = [{"size_bytes": 1024, "knee": {"step": 0}}, {"size_bytes": 64, "knee_reason": "it never bent"}]
    plan = {"bidirectional": True, "verify": True, "sweep_ops_per_s_per_thread": [10_240]}
    page = report(tmp_path, sweep(plan=plan, steps=[behind, step(10_240, 1000, 64)], curves=curves))
    shown = " ".join(run(f"show {tmp_path}/a.json").out.split())
    for words in (
        "in both directions, verified",
        "No knee at 64 B: it never bent",
        "p99 is 4.00 ms from when an operation was due",
        "client -> server 9.22k 9.00 MiB/s",
        "server -> client 1.02k 1.00 MiB/s",
    ):
        assert words in shown and words in page.text


def test_pages_of_stat_and_a_capture_say_what_the_terminal_does(tmp_path):
    command = {"words": ["true"], "exit_status": 137, "signal": 9, "user_s": 1.5, "system_s": 0.25}
    stat = {"schema": "rackgauge.stat/1", "status": "ok", "command": command}
    summary = info(save(tmp_path, "frame", bytes(Capture().stream(timed_stream()))))
    summary["stalls"]["issue"] = {"count": 7, "cycles": 4242}
    page = report(tmp_path, stat, summary)
    assert "took 1.50 s in user mode and 250 ms in the kernel, and was ended by signal 9" in page.text
    assert "Stalls Kind Count Cycles issue 7 4242" in page.text
    for line in run(f"show {tmp_path}/b.json").out.split("\n\n")[2].splitlines():
        assert " ".join(line.split()).replace("Device", "GPU") in page.text


def test_an_overlay_gives_the_differences_and_puts_a_failure_first(tmp_path):
    failed = sweep(slowness=2, knee={"ops_per_s": 204_800}, outcome="fail", outcome_reason="it was slow")
    page = report(tmp_path, sweep(), failed)
    assert page.text.index("Fail: it was slow") < page.text.index("Knee: 307k")
    assert "Figure a.json b.json Change" in page.text
    assert "1 KiB knee 300 MiB/s 200 MiB/s -33.3%" in page.text
    assert "1 KiB, 102k ops/s p99 4.00 us 8.00 us +100.0%" in page.text


def test_no_colour_means_both_a_run_and_an_end(tmp_path):
    result = sweep()
    for each in result["steps"]:
        each["tail"]["stalls"] = [{"cause": cause, "length_ns": 1000} for cause in ("client", "server", "link")]
    page = report(tmp_path, *[result] * 8)
    runs = {line["colour"] for line in page.figures[CURVE]["lines"]}
    ends = {line["colour"] for line in page.figures[OVER_TIME]["lines"] if line["stroke"] == "stalls"}
    assert (len(runs), len(ends), runs & ends) == (8, 3, set())


def test_results_overlay_under_names_that_tell_them_apart(tmp_path):
    page = report(tmp_path, sweep(), sweep(slowness=2), names=["old/run.json", "new/run.json"])
    assert page.line(CURVE, "old/run.json p50")["y"] == [1000, 2000, 3000, 500_000]
    assert page.line(CURVE, "new/run.json p50")["y"] == [2000, 4000, 6000, 1_000_000]
    assert page.line("p99 over time", "new/run.json")["y"] == [24_000] * 10
    assert len(page.figures["Percentiles"]["lines"]) == 2
    assert tmp_path.name not in page.source


@pytest.mark.parametrize(
    ("rate", "verdict"), [(204_800, "Highest rate with p99.9=20us: 205k ops/s, 200 MiB/s"), (None, "No rate meets")]
)
def test_the_slo_is_drawn(tmp_path, rate, verdict):
    page = report(tmp_path, sweep(plan={"slo": "p99.9=20us"}, slo={"ops_per_s": rate}))
    assert verdict in page.text
    for title in (CURVE, "Percentiles", OVER_TIME):
        assert ("--slo p99.9=20us", 20_000) in [(rule["label"], rule["y"]) for rule in page.figures[title]["rules"]]
    assert page.line(CURVE, "p99.9")["y"] == [8000, 16_000, 24_000, 4_000_000]


def test_the_verdict_on_repeats_is_their_median(tmp_path):
    steps = [step(rate, 1000, size, target_ops_per_s=None) for rate in (3072, 1024, 2048) for size in (512, 1024)]
    page = report(tmp_path, sweep(steps=steps, knee=None, unfinished_step=step(9999, 1000, target_ops_per_s=None)))
    assert "at 1 KiB: 2.05k ops/s, 2.00 MiB/s, with a p99 of 4.00 us (the median of 3 repeats)" in page.text
    assert page.line("Highest bandwidth at each size", "")["y"] == pytest.approx([MIB, 2 * MIB], rel=1e-4)


def test_stalls_and_counters_share_the_time_axis(tmp_path):
    only = step(1000, 1000, counters={"client": {"cpu_ns": 5e8, "page_faults": 0}, "server": {"cpu_ns": 1e9}})
    only["tail"]["stalls"] = [{"cause": "server", "kind": "descheduled", "start_s": 0.25, "length_ns": 200e6}]
    for interval in only["intervals"]:
        interval["counters"] = {"client": {"cpu_ns": 5e7, "page_faults": 0}, "server": {"cpu_ns": 1e8}}
    page = report(tmp_path, sweep(steps=[only], knee=None))
    for title in (OVER_TIME, "CPU time"):
        assert [(band["from"], band["to"]) for band in page.figures[title]["bands"]] == [(0.25, 0.45)]
        assert page.figures[title]["x"]["end"] == pytest.approx(1)
    assert page.line("CPU time", "client")["y"] == [50] * 10
    assert "CPU time 500 ms 500 us 1.00 s 1.00 ms" in page.text
    assert "page faults" not in page.figures


def test_bench_writes_the_page_that_report_would(tmp_path):
    result = bench(
        f"--transport tcp --qps 20k --depth 128 --iters 2000 --require 'p99<1ns' --html {tmp_path}/now.html", 3
    )
    page = Page(tmp_path / "now.html")
    assert page.source == report(tmp_path, result, names=["bench"]).source
    assert "ops/s) missed p99<1ns" in page.text
    assert "--require 'p99<1ns'" in page.text
    # The curve comes from the encoded histogram, and must pass through the saved percentiles.
    line = page.line("Percentiles", "response")
    for nines, name in ((0.30103, "p50"), (1, "p90"), (2, "p99")):
        assert line["y"][line["x"].index(nines)] == pytest.approx(result["steps"][0]["response_ns"][name], rel=1e-4)
    assert 0.5 in line["x"]


def test_the_step_that_missed_is_not_called_the_fastest(tmp_path):
    bench(f"--sweep 100,2k --warmup 0 --sweep-duration 100ms --require 'rate>500' --html {tmp_path}/page.html", 3)
    assert "Highest bandwidth" not in Page(tmp_path / "page.html").text


def test_a_failed_run_has_a_page(tmp_path):
    result = bench(f"127.0.0.1:{free_port()} --timeout 200ms --html {tmp_path}/page.html", 1)
    assert f"Failed: {result['error']['message']}" in Page(tmp_path / "page.html").text


def test_an_interrupted_run_keeps_its_steps(tmp_path):
    with Process(
        f"bench --transport tcp --sweep 100:9000:100 --sweep-duration 200ms --html {tmp_path}/page.html"
    ) as process:
        process.await_text(r"\n +2 +64 B")
        process.signal(signal.SIGINT)
        process.finish(130)
    page = Page(tmp_path / "page.html")
    assert "Interrupted during" in page.text
    assert len(page.line(CURVE, "p50")["y"]) >= 2


def test_runs_without_timestamps_show_their_bandwidth(tmp_path):
    page = report(tmp_path, bench(f"--transport null --bw-only --size 64,4K {BRIEF}"))
    assert page.line("Highest bandwidth at each size", "")["x"] == [64, 4096]
    assert CURVE not in page.figures


def test_many_steps_keep_the_slowest_and_the_verdicts(tmp_path):
    steps = [step(1000 * number, 1000 * number) for number in range(1, 201)]
    page = report(tmp_path, sweep(steps=steps, knee={"ops_per_s": 5000}))
    assert page.views == [f"run1-step{number}" for number in (5, *range(51, 201))]
    assert len(page.line(CURVE, "p99")["y"]) == 200
    assert "151 of the 200 steps" in page.text


def test_a_heat_map_has_every_pair(tmp_path):
    page = report(tmp_path, mesh(3, slow=2, failed=(0, 1)))
    cells = {(one, other): value and round(value / MIB) for one, other, value, *_ in page.figures["Bandwidth"]["cells"]}
    assert cells == {(0, 1): None, (1, 0): 1024, (0, 2): 256, (2, 0): 256, (1, 2): 256, (2, 1): 256}
    for words in (
        "1 suspect among 3 ranks",
        "node node2 2 a quarter",
        "node0 (rank 0) node1 (rank 1) timeout",
        "1500 on node2",
    ):
        assert words in page.text


def test_steps_of_a_mesh_are_not_mixed(tmp_path):
    result = mesh(2)
    light = [pair | {"step": 1, "bytes_per_s": MIB} for pair in result["pairs"]]
    page = report(tmp_path, result | {"pairs": light + [pair | {"step": 2} for pair in result["pairs"]]})
    assert [round(cell[2] / MIB) for cell in page.figures["Bandwidth"]["cells"]] == [1024, 1024]
    assert len(page.views) == 2


def test_a_large_mesh_keeps_the_worst_of_each_block(tmp_path):
    page = report(tmp_path, mesh(4096, rounds=[1000], slow=317, failed=(5, 1005)))
    cells = page.figures["Bandwidth"]["cells"]
    assert {(one, other) for one, other, value, *_ in cells if value and value < 300 * MIB} == {
        (317, 1317),
        (3413, 317),
    }
    assert [cell[:2] for cell in cells if cell[4]] == [[5, 1005]]
    assert sum(cell[3] for cell in cells) == 4096
    assert "the worst pair of 32 by 32 ranks" in page.text
    assert len(page.source) < 1_000_000


def test_a_long_recording_keeps_its_spikes_and_gaps(tmp_path):
    def values(second):
        received = 1000 * second + (MIB if second >= 700 else 0)
        return {
            'node_network_receive_bytes_total{device="eth0"}': received,
            'rackgauge_host_cpu_seconds_total{mode="idle"}': 3 * second,
            'rackgauge_host_cpu_seconds_total{mode="user"}': second,
            "node_netstat_Tcp_RetransSegs": 7 if second > 100 else 2,
        }

    lines = [sample(second, values(second)) for second in range(1500)]
    lines += [sample(second, values(second), boot="two") for second in range(3000, 3601)]
    page = report(tmp_path, "".join(lines))
    assert "Over 60 min, the CPUs were 25% busy, and 25% at most" in page.text
    assert "Network faults: TCP retransmits 5." in page.text
    line = page.line("Network", "eth0 in")
    assert len(line["x"]) < 410
    assert line["y"].count(None) == 1
    spike = line["peak"].index(max(peak or 0 for peak in line["peak"]))
    assert line["peak"][spike] == pytest.approx(MIB + 1000, rel=1e-4)
    assert line["x"][spike] == pytest.approx(UNIX_S + 700, abs=8)
    assert line["y"].count(1000) == len(line["y"]) - 2


def test_a_recording_that_is_cut_short_says_so(tmp_path):
    path = save(tmp_path, "cut", "".join(sample(second, {"node_load1": second}) for second in (1, 2, 3))[:-9])
    assert "is cut short" in run(f"report {path} -o {tmp_path}/page.html").err
    page = Page(tmp_path / "page.html")
    assert "cut short" in page.text
    assert page.line("Load average", "1 minute")["y"] == [1, 2]


def test_what_the_agent_and_stat_write_is_shown(tmp_path):
    with Process(
        f"agent --interval 50ms --listen 127.0.0.1:0 --socket {tmp_path}/s --only load,memory --json -"
    ) as agent:
        agent.await_text(r"(\{.*\n){3}")
        recording = agent.out
    counted = run("stat -e task-clock -I 20ms --json - -- sleep 0.1").json
    page = report(tmp_path, recording, counted)
    assert page.line("Memory", "available")["y"][0] > MIB
    assert "Command sleep 0.1" in page.text
    assert "task-clock" in page.figures


def test_a_capture_reads_as_its_summary_does(tmp_path):
    capture = bytes(Capture().stream(timed_stream()).pipelines((0xA1, 0xA1, b"gemm")))
    direct = report(tmp_path, capture, names=["frame"])
    assert "The longest dispatch or draw is gemm, at 2.00 us" in direct.text
    assert direct.line("Dispatches and draws", "gemm")["y"] == [2000]
    assert report(tmp_path, info(tmp_path / "frame"), names=["frame"]).source == direct.source


@pytest.mark.parametrize(
    "respell",
    [
        lambda result: json.dumps(result, indent="\t", sort_keys=True),
        lambda result: "\ufeff" + json.dumps(result, indent=1).replace("\n", "\r\n") + "\r\n",
    ],
)
def test_a_result_that_was_saved_again_reads_the_same(tmp_path, respell):
    assert report(tmp_path, sweep()).source == report(tmp_path, respell(sweep())).source


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (json.dumps(sweep())[:-40], "is cut short"),
        ("", "is empty"),
        ({"name": "something"}, "of another kind"),
        ({"schema": "rackgauge.cpu/1"}, "of another kind: a rackgauge.cpu/1 document"),
        (sweep(schema="rackgauge.bench/2"), "newer schema"),
        (sweep(steps=3), "steps is a number, not an array"),
        (sweep(steps=[step(1, 1, ops_per_s="fast")]), "steps[0].ops_per_s is a string, not a number"),
        (mesh(2) | {"pairs": [{"from": 0, "to": 10**12}]}, "pairs[0].to is not within 0 to 65535"),
    ],
    ids=range(8),
)
def test_bad_input_is_named_and_costs_no_page(tmp_path, content, words):
    good, bad, old = save(tmp_path, "good", sweep()), save(tmp_path, "bad", content), save(tmp_path, "p.html", "kept")
    error = run(f"report {good} {bad} -o {old}", 1).err
    assert f"'{bad}'" in error
    assert words in error
    assert old.read_text() == "kept"


def test_wrong_usage(tmp_path):
    path = save(tmp_path, "a.json", sweep())
    assert "never overwritten" in run(f"report {path} -o {tmp_path}/./a.json", 2).err
    assert json.loads(path.read_text()) == sweep()
    assert "-o is missing" in run(f"report {path}", 2).err
    assert "RESULT is missing" in run(f"report -o {tmp_path}/page.html", 2).err
    assert "name the same file" in run(f"bench --json {path} --html {path}", 2).err


def test_names_bring_no_tags(tmp_path):
    page = report(tmp_path, sweep(host=HOSTILE), mesh(2, slow=1, host=HOSTILE))
    assert "img" not in page.tags
    assert f"Client {HOSTILE}" in page.text
    assert page.axis("Bandwidth")["hosts"] == [f"{HOSTILE}0", f"{HOSTILE}1"]
