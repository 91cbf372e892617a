"""Containers and clocks: info, check, repair and pack."""

import signal
import struct
from pathlib import Path

import pytest
from harness import Process, run, wait_for
from rgp_files import (
    MEMORY_CLOCK_AT,
    MHZ,
    SHADER_CLOCK_AT,
    Capture,
    Gfx9,
    Rdna,
    elf,
    info,
    md5_hash,
    problems,
    rdf,
    save,
    timed_stream,
    zstd_frame,
)

UNTIMED = Rdna().dispatch().wave(100)
CODE = [elf([b"gemm"]), elf([b"add"])]


def full(omit_padding=False, **device):
    capture = Capture(**device).chunk(77, b"odd").stream(timed_stream(md5_hash(CODE[0]))).code(CODE, omit_padding)
    return bytes(capture.loads({1: 2, 3: 4}).pipelines((md5_hash(CODE[0]), md5_hash(CODE[0]), b"")).stream(UNTIMED))


def repair(folder, content, flags=""):
    done = run(f"rgp repair {save(folder, content)} -o {folder}/out.rgp {flags} --json -")
    run(f"rgp check {folder}/out.rgp")
    return (folder / "out.rgp").read_bytes(), done


def with_field(content, at, value):
    return content[:at] + struct.pack("<I", value) + content[at + 4 :]


def offsets(folder):
    return {chunk["type"]: chunk["offset"] for chunk in info(save(folder, full()))["chunks"]}


def test_a_sound_file_has_no_problems_and_is_rewritten_as_it_is(tmp_path):
    result = info(save(tmp_path, full()))
    assert [chunk["type"] for chunk in result["chunks"]] == [0, 77, 1, 2, 9, 10, 11, 1, 2]
    assert (result["chunks"][1]["offset"], result["chunks"][1]["size"]) == (56 + 768, 19)
    assert (result["problems"], result["dispatches"][0]["name"]) == ([], "gemm")
    repaired, done = repair(tmp_path, full())
    assert (repaired, done.json["changes"]) == (full(), [])
    run(f"rgp pack {tmp_path}/in.rgp -o {tmp_path}/again.rgp")
    assert (tmp_path / "again.rgp").read_bytes() == full()


@pytest.mark.parametrize(
    ("clocks", "peaks", "timed", "flags", "expected", "guessed"),
    [
        ((0, 0), (2500, 1200), True, "--shader-clock 1.5GHz --memory-clock 800MHz", (1500, 800), False),
        ((0, 0), (2500, 1200), True, "", (2000, 1200), False),
        ((0, 0), (2500, 1200), False, "", (2500, 1200), False),
        ((0, 0), (0, 0), False, "", (1000, 1000), True),
        ((0, 900), (0, 0), True, "", (2000, 900), False),
        ((1300, 687), (0, 0), True, "", (2000, 687), True),
        ((1000, 1000), (0, 0), True, "", (2000, 1000), True),
        ((1300, 687), (0, 0), False, "", (1300, 687), True),
        ((1300, 687), (1300, 687), True, "", (1300, 687), False),
        ((1700, 900), (2500, 1200), True, "--memory-clock 1100000000", (1700, 1100), False),
    ],
)
def test_the_clock_policy(tmp_path, clocks, peaks, timed, flags, expected, guessed):
    def capture(megahertz):
        made = Capture(*(MHZ * each for each in megahertz), peaks=[MHZ * each for each in peaks])
        return bytes(made.stream(timed_stream() if timed else UNTIMED))

    repaired, done = repair(tmp_path, capture(clocks), flags)
    assert repaired == capture(expected)
    assert len(done.json["changes"]) == sum(old != new for old, new in zip(clocks, expected, strict=True))
    assert ("only relative" in done.err) == guessed


@pytest.mark.parametrize(
    ("device", "origin", "status", "found"),
    [
        ({"shader": 0, "memory": 0}, "missing", 1, [("zero-clock", SHADER_CLOCK_AT), ("zero-clock", MEMORY_CLOCK_AT)]),
        ({"shader": 1300 * MHZ, "peaks": (0, 1)}, "substituted", 0, [("substituted-clock", SHADER_CLOCK_AT)]),
        ({"shader": 1300 * MHZ}, "reported", 0, [("clock-disagrees", SHADER_CLOCK_AT)]),
        ({"shader": 2050 * MHZ}, "reported", 0, []),
    ],
)
def test_clocks_are_judged(tmp_path, device, origin, status, found):
    path = save(tmp_path, full(**device))
    assert problems(path, status) == found
    assert info(path)["clocks"]["shader"]["origin"] == origin


def test_missing_padding_is_read_and_repaired(tmp_path):
    assert all(len(code) % 4 for code in CODE)
    path = save(tmp_path, full(omit_padding=True))
    assert [rule for rule, _ in problems(path, 1)] == ["missing-padding"] * 2
    assert info(path)["dispatches"][0]["name"] == "gemm"
    assert repair(tmp_path, full(omit_padding=True))[0] == full()


def test_padding_that_is_there_is_not_taken_for_the_start_of_a_chunk(tmp_path):
    # One byte early, the last header reads as version 1.0 of 196,608 bytes, which is likelier than version 0.256.
    sound = bytes(Capture().stream(timed_stream()).code(CODE).chunk(0, bytes(752), minor=256))
    path = save(tmp_path, sound)
    assert problems(path, 0) == []
    assert info(path)["chunks"][-1]["offset"] == len(sound) - 768
    assert repair(tmp_path, with_field(sound, len(sound) - 768 + 8, 0))[0] == sound


@pytest.mark.parametrize(
    ("kind", "field", "value", "rule"),
    [
        (None, 16, 824, "wrong-offset"),
        (2, 16, 0, "wrong-offset"),
        (9, 16, 5, "wrong-offset"),
        (11, 16, 2**31, "wrong-offset"),
        (2, 20, 2**31 - 1, "wrong-size"),
        (9, 24, 40, "wrong-size"),
        (9, 8, 0, "wrong-size"),
        (10, 8, 2**32 - 1, "wrong-size"),
    ],
)
def test_a_wrong_field_is_found_and_repaired(tmp_path, kind, field, value, rule):
    at = offsets(tmp_path).get(kind, 0) + field
    damaged = with_field(full(), at, value)
    assert problems(save(tmp_path, damaged), 1) == [(rule, at)]
    assert repair(tmp_path, damaged)[0] == full()


def test_a_cut_file_keeps_what_is_there(tmp_path):
    tokens = timed_stream()
    repaired, done = repair(tmp_path, bytes(Capture().stream(tokens).stream(tokens))[:-32])
    assert repaired == bytes(Capture().stream(tokens).stream(tokens[:-32]))
    assert {change["rule"] for change in done.json["changes"]} == {"truncated"}
    result = info(tmp_path / "in.rgp", status=1)
    assert (result["status"], result["streams"][0]["waves"]) == ("failed", 1)
    assert repair(tmp_path, bytes(Capture().stream(tokens).code(CODE))[:-20])[0] == bytes(
        Capture().stream(tokens).code(CODE[:1])
    )


def test_every_cut_but_between_chunks_is_an_error(tmp_path):
    whole = full()
    complete = {chunk["offset"] for chunk in info(save(tmp_path, whole))["chunks"] if chunk["type"] not in (0, 2)}
    (cuts := tmp_path / "cuts").mkdir()
    for size in range(len(whole)):
        save(cuts, whole[:size], f"{size}.rgp")
    found = run(f"rgp check {cuts} --json -", 1).json["problems"]
    damaged = {int(Path(each["file"]).stem) for each in found if each["severity"] == "error"}
    assert damaged == set(range(len(whole))) - complete


def test_what_cannot_be_repaired_writes_nothing(tmp_path):
    path = save(tmp_path, with_field(full(), offsets(tmp_path)[11] + 28, 2**32 - 1))
    done = run(f"rgp repair {path} -o {tmp_path}/out.rgp --json -", 1)
    assert (done.json["status"], done.json["changes"]) == ("failed", [])
    assert "pso-correlation" in done.err
    assert not (tmp_path / "out.rgp").exists()


def test_rdf(tmp_path):
    def container(shader):
        device = struct.pack("<I4x5Q56x3H50x256s", 0, shader, 900 * MHZ, 100 * MHZ, 0, 0, 11, 5, 0, b"STRIX")
        return rdf(
            (b"AsicInfo", 3, b"", device, 0),
            (b"SqttData", 5, struct.pack("<6IQQ", 0, 3, 11, 1, 0, 0, 0, 0), zstd_frame(tokens), len(tokens)),
            (b"ClockCalibration", 2, b"", struct.pack("<QQQ", 0, 10**9, 1000), 0),
            (b"CodeObject", 2, struct.pack("<QQQ", 0, 5, 6), CODE[0], 0),
            (b"PsoCorrelation", 3, struct.pack("<I", 1), struct.pack("<4Q64x", 0, 0xA1, 5, 6), 0),
            (b"SpmSession", 2, struct.pack("<5I", 0, 0, 4096, 2, 1), struct.pack("<QQ", 1000, 1100), 0),
            (b"SpmCounterData", 2, struct.pack("<5I", 0, 6, 0, 4, 2), struct.pack("<HH", 10, 30), 0),
            (b"Novel", 1, b"", b"?", 0),
        )

    tokens = timed_stream()
    result = info(save(tmp_path, container(0)))
    assert (result["device"]["name"], result["device"]["generation"]) == ("STRIX", "gfx11.5")
    assert (result["streams"][0]["shader_engine"], result["chunks"][-1]["type"]) == (3, "Novel")
    assert [(row["name"], row["start_ns"]) for row in result["dispatches"]] == [("gemm", 10**9 + 1000)]
    assert [(row["name"], row["mean"]) for row in result["counters"]] == [("SQ[0] event 4", 20)]
    assert repair(tmp_path, container(0))[0] == container(2000 * MHZ)


@pytest.mark.parametrize(
    ("stored", "declared", "rule"),
    [
        (zstd_frame(zero_blocks=20_000), 20_000 << 17, "limit"),
        (zstd_frame(zero_blocks=20_000), 100, "decompression"),
        (zstd_frame(b"abc"), 2**30, "decompression"),
        (zstd_frame(b"abc")[:-1], 3, "decompression"),
    ],
    ids=["over the limit", "more than declared", "less than declared", "cut"],
)
def test_bad_compression(tmp_path, stored, declared, rule):
    assert problems(save(tmp_path, rdf((b"Big", 1, b"", stored, declared))), 1)[0] == (rule, 32 + len(stored))


def test_pack_names_dispatches_and_takes_engines_from_file_names(tmp_path):
    streams = [save(tmp_path, timed_stream(md5_hash(CODE[0])), f"base7_se{engine}.bin") for engine in (2, 5)]
    by_address = save(tmp_path, bytes(Rdna().program(0x5000).launch()), "other.bin")
    code = f"--code-object {save(tmp_path, CODE[0], 'a.co')} --code-object {save(tmp_path, CODE[1], 'b.co')}@0x5000"
    run(f"rgp pack {streams[0]} {streams[1]} {by_address} {code} --memory-clock 1GHz -o {tmp_path}/out.rgp")
    result = info(tmp_path / "out.rgp")
    assert [row["shader_engine"] for row in result["streams"]][:2] == [2, 5]
    assert [(row["name"], row["waves"]) for row in result["dispatches"]] == [("gemm", 2), ("add", 0)]
    assert (result["clocks"]["shader"]["hz"], result["problems"]) == (2000 * MHZ, [])


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (
            {"pp_dpm_sclk": "0: 500Mhz\n1: 0Mhz *\n\0002: 2371Mhz\n", "pp_dpm_mclk": "0: 96Mhz *\n1: 1124Mhz"},
            (2371, 1124),
        ),
        ({"pp_dpm_sclk": "0: 0Mhz *\n", "hwmon/hwmon3/freq1_input": "1850000000\n"}, (1850, 1000)),
        ({"pp_dpm_sclk": "0: 0Mhz *\n1: 0Mhz *\n", "hwmon/hwmon3/freq1_input": "0\n"}, (1000, 1000)),
    ],
)
def test_pack_asks_sysfs_and_passes_over_zeros(tmp_path, files, expected):
    for name, text in (files | {"vendor": "0x1002\n"}).items():
        (path := tmp_path / "class/drm/card1/device" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    stream = Gfx9().dispatch().wave(400)
    done = run(f"rgp pack {save(tmp_path, stream.bare())} --sysfs {tmp_path} -o {tmp_path}/out.rgp")
    result = info(tmp_path / "out.rgp")
    assert tuple(clock["hz"] / MHZ for clock in result["clocks"].values()) == expected
    assert done.err.count("only relative") == expected.count(1000)
    assert (result["streams"][0]["size_bytes"], result["streams"][0]["waves"]) == (len(bytes(stream)), 1)


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("info", 2, "FILE is missing"),
        ("info absent.rgp", 1, "No such file"),
        ("info notes.txt", 1, "not-a-capture"),
        ("info empty", 1, "no capture was found"),
        ("info in.rgp --json ./in.rgp", 2, "never overwritten"),
        ("repair in.rgp", 2, "-o is missing"),
        ("repair in.rgp -o link", 2, "never overwritten"),
        ("repair in.rgp -o out --shader-clock 0", 2, "2500MHz"),
        ("repair in.rgp -o out --memory-clock 945", 2, "2500MHz"),
        ("export notes.txt -o out", 1, "notes.txt"),
        ("export in.rgp -o out --rows waves", 2, "--format csv"),
        ("pack notes.txt -o out", 1, "notes.txt: the file is not a bare SQTT stream"),
        ("pack in.rgp gfx12.bin -o out", 1, "from gfx12, and the streams before it from gfx11"),
        ("pack gfx12.bin --code-object notes.txt -o out", 1, "not an ELF file"),
        ("pack " + "gfx12.bin " * 129 + "-o out", 1, "at most 128 streams"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_refusals(tmp_path, line, status, words):
    (tmp_path / "link").symlink_to(save(tmp_path, full()))
    (tmp_path / "empty").mkdir()
    save(tmp_path, b"nothing of the kind", "notes.txt")
    save(tmp_path, bytes(Rdna(12)), "gfx12.bin")
    assert words in run(f"rgp {line}", status, cwd=tmp_path).err
    assert (tmp_path / "in.rgp").read_bytes() == full()
    assert not (tmp_path / "out").exists()


def test_a_folder_gives_every_capture_even_after_a_bad_one(tmp_path):
    (tmp_path / "deeper").mkdir()
    for name, content in {"a.rgp": b"junk", "deeper/b.bin": timed_stream(), "notes.txt": b"text"}.items():
        save(tmp_path, content, name)
    rows = info(tmp_path, status=1)["captures"]
    assert [(Path(row["file"]).name, row["status"]) for row in rows] == [("a.rgp", "failed"), ("b.bin", "ok")]


def test_long_work_shows_progress_and_ctrl_c_leaves_no_output(tmp_path):
    path = save(tmp_path, timed_stream())
    with path.open("ab") as file:
        file.truncate(64 << 30)  # A hole, which reads as filler.
    with Process(f"rgp export {path} -o {tmp_path}/out --json -") as process:
        wait_for(lambda: "% of in.rgp" in process.err, "progress")
        process.signal(signal.SIGINT)
        assert process.finish(130).json["status"] == "interrupted"
    assert list(tmp_path.iterdir()) == [path]
    path.unlink()


@pytest.mark.footprint
def test_memory_does_not_grow_with_the_number_of_traces(tmp_path):
    def beyond_file(copies):
        path = save(tmp_path, bytes(Capture().stream(timed_stream() * copies).stream(timed_stream() * copies)))
        return int(run(f"rgp info {path}", prefix="/usr/bin/time -f %M").err.split()[-1]) * 1024 - path.stat().st_size

    assert beyond_file(200_000) < beyond_file(20_000) + 8_000_000


def many_captures(folder, count):
    """Each has 20,000 dispatches, and its own name for them."""
    folder.mkdir()
    for index in range(count):
        capture = Capture().stream(timed_stream() * 20_000).pipelines((0xA1, 0xA1, b"kernel%d" % index))
        save(folder, bytes(capture), f"{index:02}.rgp")
    return folder


def test_a_folder_lists_the_same_dispatches_as_its_files_do(tmp_path):
    folder = many_captures(tmp_path / "all", 3)
    listed = [capture["dispatches"] for capture in info(folder)["captures"]]
    assert listed == [info(path)["dispatches"] for path in sorted(folder.iterdir())]
    assert [(len(rows), rows[-1]["name"]) for rows in listed] == [(20_000, f"kernel{index}") for index in range(3)]


@pytest.mark.footprint
def test_memory_does_not_grow_with_the_number_of_captures(tmp_path):
    def peak(count):
        line = f"rgp info {many_captures(tmp_path / str(count), count)} --json /dev/null"
        return int(run(line, prefix="/usr/bin/time -f %M").err.split()[-1]) * 1024

    assert peak(14) < peak(2) + 8_000_000
