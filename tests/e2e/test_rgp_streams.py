"""Tokens, markers and time, on streams whose answers follow from how they are built."""

import pytest
from harness import run
from rgp_files import MHZ, NS_PER_TICK, Capture, Gfx9, Rdna, elf, info, md5_hash, problems, save, timed_stream

RDNA = pytest.mark.parametrize("generation", [10, 11, 12])


def timings(result, key="dispatches"):
    return [(each["name"], each["start_ns"], each["duration_ns"]) for each in result[key]]


@RDNA
def test_waves_and_occupancy(tmp_path, generation):
    stream = Rdna(generation).end(slot=9).start(0).wait(100).start(1).wait(100).end(0).wait(100).end(1)
    stream.start(2, count=68).token(0b1000 | 3 << 4, 8)  # A context switch, and a TIME of 3 + 4.
    (row,) = info(save(tmp_path, bytes(Capture().stream(stream, engine=5))))["streams"]
    assert (row["shader_engine"], row["generation"]) == (5, f"gfx{generation}")
    assert (row["waves"], row["last_cycle"], row["busy_cycles"], row["peak_waves"]) == (2, 307, 300, 2)
    assert row["occupancy"] == pytest.approx(400 / 300 / (4 * 2 * 16))


@RDNA
def test_instruction_classes_and_stalls(tmp_path, generation):
    stream = Rdna(generation).instruction(0).instruction(41).instruction(3).instruction(80).token(0b011, 12)
    stream.token(0b00100 | 0b111 << 8, 24)
    stream.token(0b10100 | 1 << 4 << 8, 24).wait(10).instruction(0, slot=3).wait(15).instruction(47, slot=4)
    stream.misc(20).wait(7).misc(21).misc(22).wait(9).misc(23)
    result = info(save(tmp_path, bytes(stream)))
    mix = {"scalar_alu": 2, "lds": 1, "branch": 1, "vector_alu": 1, "immediate": 3, "vector_load": 1}
    assert result["instructions"] == mix
    assert {kind: stall["cycles"] for kind, stall in result["stalls"].items()} == {"issue": 25, "trace": 7, "power": 9}


@RDNA
def test_time_follows_a_clock_that_moves(tmp_path, generation):
    stream = Rdna(generation).real_time(5000).wait(1000).bind(0xA1).dispatch().start()
    stream.wait(9000).real_time(6000).wait(15_000).end().wait(15_000).real_time(7000)  # 1 GHz, then 3 GHz.
    result = info(save(tmp_path, bytes(stream)))
    assert result["clocks"]["shader"]["recovered_hz"] == 2000 * MHZ
    assert timings(result) == [("pipeline 0x00000000000000a1", 5000 * NS_PER_TICK + 1000, 9000 + 5000)]


def test_the_short_counter_of_gfx11_wraps_and_is_completed_by_the_calibration(tmp_path):
    ticks = 5 * 2**36 - 500
    stream = Rdna().real_time(ticks).wait(12_000).dispatch().wave(2000).wait(6000).real_time(ticks + 1000)
    result = info(save(tmp_path, bytes(Capture().calibration(10**12, ticks - 100).stream(stream))))
    assert result["timing"] == {"origin": "host-monotonic", "placement_assumed": False, "fixed_clock": None}
    assert timings(result) == [("Dispatch", 10**12 + 1000 + 6000, 1000)]


def test_tokens_too_close_together_recover_no_clock(tmp_path):
    clock = info(save(tmp_path, bytes(Rdna(12).real_time(8).wait(300).real_time(24))))["clocks"]["shader"]
    assert clock["recovered_hz"] is None
    assert "real-time" in clock["recovered_reason"]


def test_an_engine_without_real_time_borrows_it_at_the_launch(tmp_path):
    late = Rdna().wait(77_777).bind(0xA1).dispatch().wait(1000).wave(9000)
    result = info(save(tmp_path, bytes(Capture(shader=999 * MHZ).stream(late).stream(timed_stream()))))
    assert [(each["start_ns"], each["duration_ns"], each["waves"]) for each in result["dispatches"]] == [
        (11_000, 5000, 2)
    ]


def test_waves_belong_to_the_launch_of_their_own_queue(tmp_path):
    stream = Rdna().dispatch(1, pipe=0).dispatch(2, pipe=1).announce(3, (8, 4, 2))
    stream.start(0, pipe=0).start(1, pipe=1).wait(200).end(0).wait(200).end(1).launch()
    rows = info(save(tmp_path, bytes(Capture().stream(stream))))["dispatches"]
    assert [(row["waves"], row["duration_ns"]) for row in rows] == [(1, 100), (1, 200), (0, None)]
    assert rows[2]["groups"] == [8, 4, 2]


def test_draws_barriers_and_user_markers(tmp_path):
    stream = Rdna().user_event(2, b"frame").wait(20).user_event(2, b"shadows!").bind(0xB2, compute=False)
    stream.marker(1 << 7, 0, 1).wave(200).marker(5 | 1 << 12).user_event(0, b"note")
    stream.marker(3, 1).wait(600).marker(4, 0).marker(3, 0xC0000001).wait(60).marker(4, 0).marker(5 | 1 << 12)
    result = info(save(tmp_path, bytes(Capture().api("Vulkan").stream(stream).stream(stream))))
    assert [(row["kind"], row["command"], row["waves"]) for row in result["dispatches"]] == [("draw", "DrawIndexed", 2)]
    assert timings(result, "longest_barriers") == [("pipeline barrier", 110, 300), ("driver-internal", 410, 30)]
    assert timings(result, "longest_user_regions") == [("frame", 0, 440), ("shadows!", 10, 100)]
    assert result["totals"]["user-instant"]["count"] == 1


def test_rocm_user_data_is_not_taken_for_markers(tmp_path):
    result = info(save(tmp_path, bytes(Rdna().marker(0x434F5200, 1).marker(3, 1).marker(4, 0).launch().wave(50))))
    assert result["totals"]["barrier"]["count"] == 0
    assert timings(result) == [("dispatch", 0, 50)]


def test_names_come_by_hash_and_by_address(tmp_path):
    mesa, hsa, library = elf([b"_amdgpu_cs_main"], pipeline=0x77), elf([b"gemm"]), elf([b"first", b"second"])
    stream = Rdna().bind(1).dispatch().bind(2).dispatch().bind(3).dispatch().program(0x7F00_0000_0100).launch()
    capture = Capture().stream(stream).code([library, hsa, mesa]).loads({md5_hash(library): 0x7F00_0000_0000})
    capture.pipelines((1, 0x77, b""), (2, md5_hash(hsa), b""), (3, 0x77, b"blur"))
    names = [row["name"] for row in info(save(tmp_path, bytes(capture)))["dispatches"]]
    assert names == ["_amdgpu_cs_main", "gemm", "blur", "second"]


def test_joined_streams_even_after_a_cut_token(tmp_path):
    cut = Rdna().wave(100)
    cut.token(0, 256 - cut.length - 8).token(0b1001, 8)
    joined = bytes(cut) + bytes(Rdna().wave(20)) + bytes(Rdna(12).wave(3)) + bytes(Rdna(10).wave(400))
    (row,) = info(save(tmp_path, joined))["streams"]
    assert (row["traces"], row["waves"], row["last_cycle"]) == (4, 4, 523)


def test_joined_traces_keep_their_real_times_unless_those_go_back(tmp_path):
    later = bytes(Rdna().real_time(9000).dispatch().wave(20_000).real_time(10_000))
    untimed = bytes(Rdna().dispatch().wave(2000))
    rows = info(save(tmp_path, timed_stream() + untimed + later + timed_stream()))["dispatches"]
    assert [row["start_ns"] for row in rows] == [11_000, 20_000, 90_000, 101_000]


def test_gfx12_skips_the_extension_of_a_wave_start(tmp_path):
    stream = Rdna(12).token(0b11100 | 100 << 25, 40).token(0x19, 8).token(0x03, 8).token(0, 4).wait(64).end()
    result = info(save(tmp_path, bytes(stream)))
    assert result["streams"][0]["busy_cycles"] == 64
    assert set(result["tokens"]) == {"HEADER", "WAVE_START_EXT", "NOP", "TIMESTAMP", "WAVE_END"}


def test_gfx9_takes_its_time_from_the_timestamp_after_a_reset(tmp_path):
    reset = 1 << 13
    stream = Gfx9().wait(400).token(reset, 2).token(1 | 50_000 << 16, 8).bind(0xC3).dispatch().token(3, 4)
    stream.token(13 | 1 << 8, 4).wait(40).token(13 | 2 << 8, 4).token(10 | 28 << 11, 2)
    stream.token(reset, 2).token(6, 2).token(1 | 51_004 << 16, 8)
    result = info(save(tmp_path, stream.bare(engine=3)), "--shader-clock 2GHz")
    (row,) = result["streams"]
    assert (row["shader_engine"], row["waves"], row["last_cycle"], row["busy_cycles"]) == (3, 1, 1400, 1004)
    assert timings(result) == [("pipeline 0x00000000000000c3", 198, 502)]
    assert (result["instructions"], result["stalls"]["issue"]["cycles"]) == ({"matrix": 1}, 40)


def test_losses_are_named(tmp_path):
    stream = Rdna().start().timestamp(5, lost=True).token(0b0111, 4).marker(3)
    found = problems(save(tmp_path, bytes(stream)[:-1]), 0)
    assert ("unknown-tokens", 8 + 4 + 6) in found
    others = {"lost-tokens", "unfinished-waves", "broken-markers", "stream-length"}
    assert {rule for rule, _ in found} == {"unknown-tokens", *others}


def test_a_summary_says_what_it_leaves_out_and_export_has_it_all(tmp_path):
    launches = 140_000
    header, launch = bytes(Rdna())[:8], bytes(Rdna().launch())[8:16]
    path = save(tmp_path, header + launch * launches + bytes(24))
    result = info(path)
    assert len(result["dispatches"]) == 131_072
    assert f"last {launches - 131_072} commands" in result["problems"][0]["message"]
    assert run(f"rgp export {path} --format csv -o -").out.count("\n") == 1 + launches
