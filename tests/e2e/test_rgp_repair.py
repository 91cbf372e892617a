"""Damage and odd orders that must not give a wrong figure in silence."""

import struct

import pytest
from harness import run
from rgp_files import MHZ, Capture, Gfx9, Rdna, info, problems, rdf, save, timed_stream


def test_a_trace_without_real_time_gets_the_clock_of_a_later_one(tmp_path):
    joined = bytes(Rdna().bind(1).dispatch().wave(4000)) + timed_stream()
    assert [each["duration_ns"] for each in info(save(tmp_path, joined))["dispatches"]] == [2000, 2000]


def test_real_time_tokens_that_are_too_close_do_not_bend_time(tmp_path):
    stream = Rdna().real_time(1000).bind(1).dispatch().wave(3000).real_time(1016)
    assert info(save(tmp_path, bytes(stream)), "--shader-clock 3GHz")["dispatches"][0]["duration_ns"] == 1000


@pytest.mark.parametrize("field", [8, 20], ids=["chunk", "stream"])
def test_any_flipped_bit_of_a_size_is_repaired(tmp_path, field):
    capture = Capture()
    at = len(bytes(capture)) + 32 + field
    sound = bytes(
        capture.stream(timed_stream().rstrip(b"\0").ljust(128, b"\0")).stream(timed_stream()).stream(timed_stream())
    )
    [size] = struct.unpack_from("<I", sound, at)
    for bit in range(12):
        damaged = save(tmp_path, sound[:at] + struct.pack("<I", size ^ 1 << bit) + sound[at + 4 :])
        run(f"rgp repair {damaged} -o {tmp_path}/out.rgp")
        assert (tmp_path / "out.rgp").read_bytes() == sound, bit


def test_joined_gfx9_streams_keep_their_traces_and_engine_in_a_capture(tmp_path):
    joined = save(tmp_path, 3 * Gfx9().launch().wave(400).bare(engine=5), "in.bin")
    run(f"rgp pack {joined} -o {tmp_path}/out.rgp")
    [stream] = info(tmp_path / "out.rgp")["streams"]
    assert (stream["shader_engine"], stream["traces"], stream["last_cycle"]) == (5, 3, 1200)


def test_a_capture_that_is_added_to_loses_its_substitute(tmp_path):
    capture = save(tmp_path, bytes(Capture(shader=1000 * MHZ, peaks=(0, 0)).stream(timed_stream())))
    run(f"rgp pack {capture} {save(tmp_path, timed_stream(), 'more.bin')} -o {tmp_path}/out.rgp")
    assert info(tmp_path / "out.rgp")["clocks"]["shader"]["hz"] == 2000 * MHZ


def test_an_impossible_clock_is_named_and_an_impossible_peak_is_not_used(tmp_path):
    capture = save(tmp_path, bytes(Capture(shader=5, memory=0, peaks=(5, 5)).stream(Rdna())))
    assert "implausible-clock" in dict(problems(capture, 1))
    assert run(f"rgp repair {capture} -o {tmp_path}/out.rgp --json -").json["clocks"]["memory"]["hz"] == 1000 * MHZ


def test_counters_may_come_before_their_times(tmp_path):
    values = (b"SpmCounterData", 2, struct.pack("<5I", 0, 10, 1, 9, 2), struct.pack("<3H", 1, 2, 3), 0)
    times = (b"SpmSession", 2, bytes(20), struct.pack("<3Q", 10, 20, 30), 0)
    assert info(save(tmp_path, rdf(values, times)))["counters"][0]["samples"] == 3


def test_a_barrier_without_its_end_is_not_complete(tmp_path):
    stream = Rdna().marker(3, 2).wait(2000).marker(3, 2).wait(1000).marker(4, 0)
    assert [each["complete"] for each in info(save(tmp_path, bytes(stream)))["longest_barriers"]] == [False, True]


def test_the_clock_is_recovered_from_tokens_that_a_wrong_size_hid(tmp_path):
    sound = bytes(Capture().stream(timed_stream()))
    damaged = bytearray(bytes(Capture(shader=0).stream(timed_stream())))
    struct.pack_into("<I", damaged, len(damaged) - len(timed_stream()) - 4, 29)
    run(f"rgp repair {save(tmp_path, damaged)} -o {tmp_path}/out.rgp")
    assert (tmp_path / "out.rgp").read_bytes() == sound


@pytest.mark.parametrize("size", [0, 29])
def test_a_stream_is_read_whole_despite_a_wrong_size(tmp_path, size):
    damaged = bytearray(bytes(Capture().stream(timed_stream())))
    struct.pack_into("<I", damaged, len(damaged) - len(timed_stream()) - 4, size)
    assert [each["duration_ns"] for each in info(save(tmp_path, damaged))["dispatches"]] == [2000]


def test_a_wrong_size_does_not_hide_that_a_stream_is_lost(tmp_path):
    damaged = bytearray(bytes(Capture().stream(b"\xff" * 64)))
    start = len(damaged) - 64
    struct.pack_into("<I", damaged, start - 4, 0)
    assert {("wrong-size", start - 4), ("stream-header", start)} <= set(problems(save(tmp_path, damaged), 1))
