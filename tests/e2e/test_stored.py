"""Files that an earlier release wrote or read still open, whole."""

import csv
import re
import subprocess

import pytest
from agents import fetch, series_of
from clusters import mesh, on_this_host
from cpus import AMD_CORE, ZEN3, ask, make_sysfs
from documents import assert_valid
from harness import BRIEF, PATIENCE_S, Process, Server, bench, run, strict_json, wait_for
from jobs import BENCH, STORED
from nodes import Node, codes
from pages import Page
from rgp_files import MHZ, info
from rgp_perfetto import Trace


def stored(name):
    return strict_json((STORED / name).read_text())


def page_of(folder, name):
    run(f"report {name} -o {folder}/page.html", cwd=STORED)
    return Page(folder / "page.html")


def trace_of(folder, name):
    assert run(f"timeline {name} -o {folder}/trace --json -", cwd=STORED).json["warnings"] == []
    return Trace(folder / "trace", nested=True)


def figures_in(comparison):
    return [(change["figure"], change["old"], change["verdict"]) for change in comparison["changes"]]


def compared(name):
    return figures_in(run(f"compare {name} {name} --json -", cwd=STORED).json)


def text_of(path):
    return subprocess.check_output(["zstd", "-dcf", path], text=True, timeout=PATIENCE_S)


RESULTS = sorted(path.name for pattern in ("*.json", "*.json.zst", "*.journal") for path in STORED.glob(pattern))


@pytest.mark.parametrize("name", RESULTS)
def test_each_result_is_shown_and_none_of_its_keys_is_unknown(name):
    assert run(f"show {name}", cwd=STORED).out
    text, is_journal = text_of(STORED / name), name.endswith(".journal")
    for document in text.splitlines() if is_journal else [text]:
        assert_valid(strict_json(document), "mesh-journal" if is_journal else None)


def test_a_result_of_bench(tmp_path):
    steps = stored("bench.json")["steps"]
    page, trace = page_of(tmp_path, "bench.json"), trace_of(tmp_path, "bench.json")
    curve = page.line("Bandwidth against latency", "p99")
    assert curve["x"] == [64 * 1000, 64 * 2000]
    assert curve["y"] == pytest.approx([step["response_ns"]["p99"] for step in steps], rel=1e-3)
    # These come from the encoded histograms.
    assert [max(line["y"]) for line in page.figures["Percentiles"]["lines"]] == pytest.approx(
        [step["response_ns"]["max"] for step in steps], rel=2e-3
    )
    assert [start for _, start, _ in trace.slices["step"]] == [step["start_monotonic_ns"] for step in steps]
    assert trace.slices["stall"] and trace.counters["server context_switches"]
    assert compared("bench.json") == figures_in(stored("compare.json"))


def test_a_result_of_stat(tmp_path):
    result = stored("stat.json")
    values = {row["name"]: row["value"] for row in result["counts"] + result["metrics"]}
    elapsed = {"elapsed": pytest.approx(1e9 * result["window_s"])}
    assert {name: old for name, old, _ in compared("stat.json")} == values | elapsed
    assert page_of(tmp_path, "stat.json").line("cpus_used", "")["y"] == pytest.approx(
        [interval["metrics"][0]["value"] for interval in result["intervals"]], rel=1e-3
    )
    assert set(trace_of(tmp_path, "stat.json").counters) == set(values)


def test_a_result_of_mesh(tmp_path):
    result, page = stored("mesh.json"), page_of(tmp_path, "mesh.json")
    [suspect] = result["suspects"]
    assert suspect["reason"] in page.text
    assert all(rank["host"] in page.text for rank in result["ranks"])


def test_a_result_of_mesh_is_no_worse_than_itself():
    result = run("compare mesh.json mesh.json --json -", cwd=STORED).json
    assert [finding["code"] for finding in result["findings"]] == ["still-suspect"]


@pytest.mark.parametrize(("name", "blamed"), [("mesh.journal", "node2"), ("mesh-0.2.journal", "leaf2")])
def test_a_journal_names_its_fault(name, blamed):
    [error] = re.findall(r"^error \[low-bandwidth\]: (.*)", run(f"show {name}", cwd=STORED).out, re.MULTILINE)
    assert blamed in error


def test_a_scan_with_a_cut_agrees_with_its_journal():
    result = run("compare mesh-0.2.json mesh-0.2.journal --json -", cwd=STORED).json
    assert figures_in(result) == figures_in(stored("compare-0.2.json"))


@pytest.mark.mpi
@pytest.mark.parametrize("name", ["topology.conf", "switches.csv"])
def test_a_map_of_switches(name):
    named = "unshare --uts sh -c 'hostname node$((2 * OMPI_COMM_WORLD_RANK)); exec \"$@\"' sh"
    result = mesh(f"--topology {name} --transport shm {BRIEF} --no-check", f"{on_this_host(2)} {named}", cwd=STORED)
    assert [(switch["name"], switch["ranks"]) for switch in result["switches"]][:2] == [("leaf1", [0]), ("leaf2", [1])]


@pytest.mark.mpi
def test_a_host_file():
    assert len(run(f"mesh --hosts @hosts --transport shm {BRIEF} --json -", cwd=STORED).json["ranks"]) == 2


def test_a_result_of_link():
    bandwidths = [old for figure, old, _ in compared("link.json.zst") if figure == "bandwidth"]
    # TCP carries 1,448 bytes in each frame of 1,514.
    assert bandwidths[:2] == pytest.approx([100e6 / 8 * 1448 / 1514] * 2, rel=0.01)


def test_a_result_of_bench_with_lost_datagrams(tmp_path):
    assert "40 of 2000" in page_of(tmp_path, "bench-0.2.json").text


def test_a_result_of_check_is_a_baseline(tmp_path):
    node, baseline = Node.server(tmp_path, rails=2, gpu=None), f"--baseline {STORED}/check.json"
    assert codes(node.check(baseline)) == []
    for adapter in ("mlx5_0", "mlx5_1"):
        (node.port(adapter) / "rate").write_text("200 Gb/sec (4X HDR)\n")
    assert set(codes(node.check(baseline))) == {"port-rate"}


def test_a_result_of_profile(tmp_path):
    assert "nanosleep" in page_of(tmp_path, "profile.json").text
    assert trace_of(tmp_path, "profile.json").slices


def test_a_recording_is_read_and_added_to(tmp_path):
    older = (STORED / "recording.jsonl").read_text()
    assert page_of(tmp_path, "recording.jsonl").line("Load average", "1 minute")["y"] == [0.25] * older.count("\n")
    assert {value for _, value in trace_of(tmp_path, "recording.jsonl").counters["node_load1"]} == {0.25}
    (path := tmp_path / "run.jsonl").write_text(older)
    with Process(f"agent --config {STORED}/agent.toml --record {path}"):
        wait_for(lambda: len(path.read_text()) > len(older), "a further line")
    assert path.read_text().startswith(older + '{"schema"')


def test_a_compressed_recording_is_read_and_added_to(tmp_path):
    name = "recording.jsonl.zst"
    packed, older = (STORED / name).read_bytes(), text_of(STORED / name)
    assert page_of(tmp_path, name).line("Load average", "1 minute")["y"] == [0.25] * older.count("\n")
    assert {value for _, value in trace_of(tmp_path, name).counters["node_load1"]} == {0.25}
    # As a power cut would leave it, within its last sample.
    (path := tmp_path / name).write_bytes(packed[:-10])
    with Process(f"agent --config {STORED}/agent.toml --record {path}") as agent:
        wait_for(lambda: path.stat().st_size > len(packed), "a further line")
        agent.popen.terminate()
        agent.finish()
    kept = older.splitlines()[:-1]
    lines = text_of(path).splitlines()
    assert lines[: len(kept)] == kept and strict_json(lines[len(kept)])["host"] != strict_json(kept[0])["host"]


def test_a_capture_its_parts_and_its_summary(tmp_path):
    run(f"rgp pack d0_se0.bin --code-object gemm.co --memory-clock 1GHz -o {tmp_path}/again.rgp", cwd=STORED)
    for summary in (info(STORED / "capture.rgp"), info(tmp_path / "again.rgp"), stored("rgp-info.json")):
        assert [(each["name"], each["duration_ns"]) for each in summary["dispatches"]] == [("gemm", 2000)]
        assert (summary["clocks"]["shader"]["hz"], summary["problems"]) == (2000 * MHZ, [])
    assert page_of(tmp_path, "rgp-info.json").line("Dispatches and draws", "gemm")["y"] == [2000]
    run(f"rgp pack capture.rgp -o {tmp_path}/copy.rgp", cwd=STORED)
    assert (tmp_path / "copy.rgp").read_bytes() == (STORED / "capture.rgp").read_bytes()


def test_other_programs_find_the_same_columns_and_log_as_before(tmp_path):
    run(f"{BENCH} --csv bench.csv --hlog bench.hlog", cwd=tmp_path)
    then, now = (next(csv.reader((folder / "bench.csv").read_text().splitlines())) for folder in (STORED, tmp_path))
    assert now[: len(then)] == then
    then, now = ((folder / "bench.hlog").read_text().splitlines() for folder in (STORED, tmp_path))
    assert (now[0], now[3]) == (then[0], then[3])
    assert all(re.fullmatch(r"(\d+\.\d{3},){3}HISTF\S+", lines[5]) for lines in (then, now))


def test_an_agents_config():
    with Process(f"agent --config {STORED}/agent.toml") as agent:
        url = agent.await_text(r"http://127.0.0.1:\d+/metrics").group()
        samples = 'rackgauge_source_samples_total{{source="{}"}}'.format
        wait_for(lambda: series_of(fetch(url)).get(samples("load"), 0) > 2, "three samples")
        series = series_of(fetch(url))
        assert (series[samples("memory")], series.get(samples("cpu"))) == (1, None)
        assert "control:" not in agent.err and "pytorch:" not in agent.err


def test_a_token(tmp_path):
    (tmp_path / "token").write_text((STORED / "token").read_text().strip())
    with Server(f"--token-file {STORED}/token") as server:
        assert bench(f"{server.address} --token-file {tmp_path}/token --iters 3 --warmup 0")["steps"][0]["ops"] == 3


def test_event_tables(tmp_path):
    flags = ["--tables", STORED / "tables", "--cpuid", ZEN3, "--sysfs", make_sysfs(tmp_path, cpu=AMD_CORE)]
    # Bits 8 to 11 of the event's number go to bit 32.
    assert ask("events", "made", *flags)["events"][0]["config"] == "0x1000003a0"
    assert ask("metrics", "kept_share", "--set", "kept=1", "--set", "made=4", *flags)["metrics"][0]["value"] == 25


def test_a_result_of_rgp_isa():
    for result in (stored("rgp-isa.json"), run("rgp isa waves.rgp --json -", cwd=STORED).json):
        assert [line["latency_cycles"] for line in result["kernels"][0]["lines"]] == [1, 99, 0]
    assert run("show rgp-isa.json", cwd=STORED).out == run("rgp isa waves.rgp", cwd=STORED).out
    assert "<td>s_endpgm</td>" in run("report rgp-isa.json -o -", cwd=STORED).out
