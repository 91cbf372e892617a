"""Streams from real GPUs and files from other writers, against what other decoders and the GPUs themselves say."""

import json
import struct
from collections import Counter
from decimal import Decimal
from pathlib import Path

import pytest
from harness import run
from rgp_files import CORPUS, MHZ, NS_PER_TICK, info, needs_corpus, problems, save
from rgp_perfetto import Trace

pytestmark = needs_corpus

SETS = pytest.mark.parametrize(
    "folder", [pytest.param(each, id=each.name) for each in sorted(CORPUS.glob("streams/*/"))]
)
FILES = pytest.mark.parametrize(
    "path", [pytest.param(each, id=each.stem) for each in sorted(CORPUS.glob("files/*.rgp"))]
)
GFX9_TOKENS = {0: "MISC", 1: "TIMESTAMP", 2: "REG", 3: "WAVE_START", 5: "REG_CS", 6: "WAVE_END", 10: "INST"}
GFX9_TOKENS |= {13: "ISSUE", 15: "REG_CS"}
MISREAD_BY_TINYGRAD = {"gfx1100_ops/d0_se01.bin", "gfx1201_ops/d0_se01.bin"}


def load(path):
    return json.loads(path.read_text())


def pack(folder, out):
    run(f"rgp pack {' '.join(map(str, sorted(folder.glob('*.bin'))))} --sysfs {out.parent} -o {out}")
    return out


def test_the_corpus_is_whole():
    assert (len(list(CORPUS.glob("streams/*/*.bin"))), len(list(CORPUS.glob("files/*.rgp")))) == (186, 17)


@SETS
def test_streams_match_the_second_decoder(folder):
    expected = load(folder / "crosscheck.json")["streams"]
    engines = {each["file"]: each["shader_engine"] for each in load(folder / "device.json")["streams"]}
    results = {Path(each["file"]).name: each for each in info(folder)["captures"]}
    assert results.keys() == expected.keys()
    for name, result in results.items():
        (stream,) = result["streams"]
        assert (stream["waves"], stream["last_cycle"]) == (expected[name]["wave_count"], expected[name]["last_time"])
        counts = Counter(expected[name].get("token_counts"))
        for number, count in expected[name].get("token_counts_by_type_number", {}).items():
            counts[GFX9_TOKENS[int(number)]] += count
            assert stream["shader_engine"] == engines[name]
        assert (result["tokens"], result["problems"]) == (counts, [])


@SETS
def test_every_wave_matches(folder):
    source = "crosscheck.json" if "gfx950" in folder.name else "expected.tinygrad.json"
    for name, expected in load(folder / source)["streams"].items():
        if expected["wave_count"] and f"{folder.name}/{name}" not in MISREAD_BY_TINYGRAD:
            rows = run(f"rgp export {folder / name} --format json --rows waves -o -").json["waves"]
            keys = ("shader_array", "unit", "simd", "slot", "start_cycle", "end_cycle")
            assert sorted([row[key] for key in keys] for row in rows) == sorted(expected["waves"])


@SETS
def test_dispatches_lie_within_the_gpus_own_times(folder, tmp_path):
    kernels = load(folder / "device.json")["kernel_gpu_times"]
    result = info(pack(folder, tmp_path / "packed.rgp"))
    assert [row["command"] for row in result["dispatches"]] == ["Dispatch"] * len(kernels)
    assert "wave-count" not in [each["rule"] for each in result["problems"]]
    streams = load(folder / "expected.tinygrad.json")["streams"]
    for index, (dispatch, kernel) in enumerate(zip(result["dispatches"], kernels, strict=True)):
        begin, end = (int(Decimal(kernel[key]) * 1000) for key in ("start_us", "end_us"))
        assert 0 < dispatch["duration_ns"] <= end - begin
        if any(stream["realtime"] for name, stream in streams.items() if name.startswith(f"d{index}_")):
            wrap = 2 ** (36 if "gfx11" in folder.name else 52) * NS_PER_TICK
            assert (dispatch["start_ns"] - begin) % wrap + dispatch["duration_ns"] <= end - begin


@pytest.mark.parametrize("name", ["gfx1100_gemm", "gfx950_gemm"])
def test_the_instruction_mix_agrees_with_the_hardware_counters(name, tmp_path):
    folder = CORPUS / "streams" / name
    counters = load(folder / "device.json")["hardware_counter_sums"]["d0"]
    result = info(pack(folder, tmp_path / "packed.rgp"))
    assert result["dispatches"][0]["waves"] == 32 * 32
    # Only some waves are traced, and all run the same code.
    traced = result["instructions"]["vector_alu"] / (counters["SQ_INSTS_VALU"] / 1024)
    assert traced.is_integer()
    assert result["instructions"]["scalar_alu"] == traced * counters["SQ_INSTS_SALU"] / 1024


def with_marker_dword(content, old, new):
    """Changes what an RDNA stream writes to a user-data register. A token can start on any nibble."""
    old, new = (struct.pack("<HI", *each)[::-1].hex() for each in (old, new))
    nibbles = content[::-1].hex()
    assert old in nibbles
    return bytes.fromhex(nibbles.replace(old, new))[::-1]


def test_a_real_dispatch_marked_as_a_copy(tmp_path):
    path = CORPUS / "files/rgptool_gfx1100_gemm.rgp"
    copy = with_marker_dword(path.read_bytes(), (0xC342, 1 << 31), (0xC342, 1 << 31 | 2 << 7))
    (kernel,) = info(path)["dispatches"]
    assert info(save(tmp_path, copy))["dispatches"] == [kernel | {"name": "CopyBuffer", "command": "CopyBuffer"}]


@pytest.mark.parametrize("name", ["rgptool_gfx1100_gemm", "mesa26.1_gfx1201_gemm"])
@pytest.mark.parametrize("groups", [31, 33])
def test_a_real_dispatch_marked_with_other_groups(tmp_path, name, groups):
    content = with_marker_dword((CORPUS / f"files/{name}.rgp").read_bytes(), (0xC343, 32), (0xC343, groups))
    assert "wave-count" in dict(problems(save(tmp_path, content), 0))


def test_all_streams_joined_into_one(tmp_path):
    streams = sorted(CORPUS.glob("streams/*/*.bin"))
    expected = [row for path in CORPUS.glob("streams/*/crosscheck.json") for row in load(path)["streams"].values()]
    (row,) = info(save(tmp_path, b"".join(path.read_bytes() for path in streams)))["streams"]
    assert row["traces"] == len(streams)
    assert row["waves"] == sum(each["wave_count"] for each in expected)
    assert row["last_cycle"] == sum(each["last_time"] for each in expected)


@FILES
def test_files(path, tmp_path):
    expected, result = load(path.with_suffix(".expected.json")), info(path)
    chunks = [
        [(each["type"], each["offset"], each["size"]) for each in which["chunks"]] for which in (result, expected)
    ]
    if expected["chunks_end_at_eof"]:
        assert chunks[0] == chunks[1]
    else:
        assert chunks[0][:-2] == chunks[1][: len(chunks[0]) - 2]
        assert [kind for kind, _, _ in chunks[0][-3:]] == [9, 10, 11]
    device = next(chunk["fields"] for chunk in expected["chunks"] if chunk["type"] == 0)
    assert (result["device"]["name"], result["device"]["pci_id"]) == (device["gpu_name"], device["device_id"])
    assert (result["clocks"]["shader"]["hz"] or 0) == device["trace_shader_core_clock"]
    assert (result["clocks"]["memory"]["hz"] or 0) == device["trace_memory_clock"]
    origin = "missing" if "zero" in path.name else "substituted" if "fallback" in path.name else "reported"
    assert {clock["origin"] for clock in result["clocks"].values()} == {origin}

    assert {row["command"] for row in result["dispatches"]} == {"Dispatch"}
    assert "wave-count" not in [each["rule"] for each in result["problems"]]

    payload = CORPUS / expected["payload"]
    by_name = load(payload / "crosscheck.json")["streams"]
    for stream in result["streams"]:
        parts = [row for name, row in by_name.items() if name.endswith(f"se{stream['shader_engine']:02}.bin")]
        assert stream["waves"] == sum(part["wave_count"] for part in parts)
        assert stream["last_cycle"] == sum(part["last_time"] for part in parts)
    names = [kernel["name"] for kernel in load(payload / "device.json")["kernel_gpu_times"]]
    if expected["chunks_end_at_eof"]:  # The other two hold code without symbols.
        assert [row["name"] for row in result["dispatches"]] == (["_amdgpu_cs_main"] if "mesa" in path.name else names)

    run(f"rgp export {path} -o {tmp_path}/trace")
    trace = Trace(tmp_path / "trace")
    assert len(trace.slices["wave"]) == sum(stream["waves"] for stream in result["streams"])
    for _, start, length in trace.slices["queue"] if "gfx9" not in path.name else ():
        ((_, dispatch_start, duration),) = trace.slices["dispatch"]
        assert start <= dispatch_start < dispatch_start + duration <= start + length
    if "gfx9" in path.name and "spm" in path.name:
        series = [[value for _, value in trace.counters[row["name"]]] for row in result["counters"]]
        assert series == [[1000 - 20 * counter + sample for sample in range(5)] for counter in range(3)]


@FILES
def test_repair_and_rewriting(path, tmp_path):
    has_errors = "zero" in path.name or not load(path.with_suffix(".expected.json"))["chunks_end_at_eof"]
    run(f"rgp check {path}", int(has_errors))
    changes = run(f"rgp repair {path} -o {tmp_path}/out --json -").json["changes"]
    run(f"rgp check {tmp_path}/out")
    changed = has_errors or path.stem.endswith("gfx1201_gemm_fallback_vgh")
    assert bool(changes) == ((tmp_path / "out").read_bytes() != path.read_bytes()) == changed
    if changed and "gemm" in path.name:
        measured = 2965 if "gfx1100" in path.name else 3368
        assert info(tmp_path / "out")["clocks"]["shader"]["hz"] == pytest.approx(measured * MHZ, rel=0.005)
    if not has_errors:
        run(f"rgp pack {path} -o {tmp_path}/again")
        assert (tmp_path / "again").read_bytes() == path.read_bytes()


def test_rdf_samples():
    for name in ("test", "empty-chunk", "empty-header"):
        rows = info(CORPUS / f"rdf/{name}.rdf")["chunks"]
        assert [(row["type"], row["header_bytes"], row["data_bytes"]) for row in rows] == [
            (chunk["id"], len(chunk.get("header", [])), len(chunk.get("data", [])))
            for chunk in load(CORPUS / f"rdf/{name}.json")["chunks"]
        ]
