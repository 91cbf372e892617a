"""What a command is called, which waves it gets, and which engine a bare stream is from."""

import struct

import pytest
from harness import run
from pages import report
from rgp_files import Capture, Gfx9, Rdna, info, save

# Bits of the dispatch initiator, with the one that launches.
WAVE64, PARTIAL, IN_THREADS, WAVE32 = 1, 1 | 1 << 1, 1 | 1 << 5, 1 | 1 << 15


def rows(folder, content, *keys):
    return [tuple(row[key] for key in keys) for row in info(save(folder, bytes(content)))["dispatches"]]


def warnings(folder, *streams, version=11):
    """A Capture says that its GPU has two shader engines."""
    capture = Capture()
    for stream in streams:
        capture.stream(stream, version=version)
    found = run(f"rgp check {save(folder, bytes(capture))} --json -").json["problems"]
    return [each["message"] for each in found if each["rule"] == "wave-count"]


@pytest.mark.parametrize("api", ["HIP", "OpenCL"])
def test_copies_and_fills_of_rocm_are_dispatches_with_their_own_names(tmp_path, api):
    stream = Rdna().bind(0xA1)
    for command in range(8):
        stream.dispatch(command, (command + 1, 0, 0), command).waves(command + 1)
    transfers = ["CopyBuffer", "CopyImageToBuffer", "CopyBufferToImage", "FillBuffer", "CopyImage", "FillImage"]
    capture = Capture().api(api).stream(stream).pipelines((0xA1, 0x77, b"kernel"))
    assert rows(tmp_path, capture, "name", "command") == [
        ("kernel", "Dispatch"),
        ("kernel", "Scheduler"),
        *zip(transfers, transfers, strict=True),
    ]
    assert rows(tmp_path, capture, "kind", "pipeline", "groups", "waves") == [
        ("dispatch", "0x00000000000000a1", [count, 1, 1], count) for count in range(1, 9)
    ]


@pytest.mark.parametrize(
    ("api", "names"),
    [
        ("Vulkan", ["Dispatch", "Dispatch", "Dispatch", "CopyBuffer"]),
        ("Direct3D 12", ["Dispatch", None, None, None]),
        ("generic", ["Dispatch", None, None, None]),
        (None, ["Dispatch", None, None, None]),
    ],
)
def test_a_marker_with_groups_is_a_dispatch_and_only_a_known_list_names_it(tmp_path, api, names):
    stream = Rdna()
    for command in (0, 2, 6, 8):
        stream.dispatch(command, command=command).waves(1)
    found = rows(tmp_path, Capture().api(api).stream(stream) if api else stream, "kind", "command", "waves")
    assert found == [("dispatch", name, 1) for name in names]


def test_a_copy_on_a_compute_queue_takes_no_waves_before_its_launch(tmp_path):
    stream = Rdna().dispatch(1).waves(1).marker(8 << 7, 0, 2).waves(2).launch().waves(4)
    found = rows(tmp_path, Capture().api("Vulkan").stream(stream), "kind", "command", "waves")
    assert found == [("dispatch", "Dispatch", 3), ("dispatch", "CopyBuffer", 4)]


@pytest.mark.parametrize("generation", [10, 11, 12])
def test_waves_follow_the_engines_own_write_of_the_initiator(tmp_path, generation):
    stream = Rdna(generation).dispatch(1).dispatch(2).dispatch(9, pipe=1).reach().waves(1).dispatch(3).waves(2)
    stream.reach().waves(5).dispatch(4).reach().reach().waves(7).dispatch(5).waves(1)
    assert rows(tmp_path, stream, "waves") == [(3,), (5,), (0,), (0,), (8,), (0,)]


def test_a_lost_write_of_the_initiator_does_not_shift_later_dispatches(tmp_path):
    stream = Rdna().dispatch(1).reach().waves(1).dispatch(2).timestamp(5, lost=True).dispatch(3).reach().waves(3)
    assert rows(tmp_path, stream, "waves") == [(1,), (0,), (3,)]


def test_a_late_first_write_of_the_initiator_is_not_for_launches_that_ran(tmp_path):
    stream = Rdna().dispatch(1).waves(1).dispatch(2).end_dispatch().dispatch(3).reach().waves(3)
    assert rows(tmp_path, stream, "waves") == [(1,), (0,), (3,)]


def test_gfx11_tells_a_draws_waves_from_a_dispatchs_on_the_graphics_queue(tmp_path):
    stream = Rdna(micro_engine=0).marker(0, 0, 1).dispatch(2)
    for stage in (0, 6, 0):
        stream.start(stage=stage).end()
    stream.marker(0, 0, 3).marker(8 << 7, 0, 4).start(stage=6).end().launch()
    for stage in (6, 2, 6, 6):
        stream.start(stage=stage).end()
    found = rows(tmp_path, Capture().api("Vulkan").stream(stream), "command", "waves")
    assert found == [("Draw", 2), ("Dispatch", 2), ("Draw", 1), ("CopyBuffer", 3)]


@pytest.mark.parametrize(
    ("initiator", "groups", "waves", "warns"),
    [
        # A group of 10 x 7 threads is 3 waves of 32, or 2 of 64.
        (WAVE32, (2, 2, 1), 12, False),
        (WAVE32, (2, 2, 1), 13, True),
        (WAVE32, (2, 2, 1), 11, True),
        (WAVE64, (2, 2, 1), 8, False),
        (WAVE64, (2, 2, 1), 12, True),
        (WAVE64, (2**32 - 1,) * 3, 2, True),
        (WAVE64, (4, 0, 0), 8, False),
        (PARTIAL, (2, 2, 1), 5, False),
        (PARTIAL, (2, 2, 1), 1, False),  # 2 x 2 threads.
        (IN_THREADS, (2, 2, 1), 18, False),  # 3 x 3 groups, rounded down.
        (IN_THREADS, (2, 2, 1), 19, True),
        (IN_THREADS, (20, 14, 1), 8, False),  # Counted in threads.
        (IN_THREADS, (20, 14, 1), 9, True),
    ],
)
def test_waves_are_held_against_groups(tmp_path, initiator, groups, waves, warns):
    streams = [
        Rdna().workgroup(10, 7, 1).dispatch(1, groups, initiator=initiator).waves(share).end_dispatch()
        for share in (1, waves - 1)
    ]
    assert len(warnings(tmp_path, *streams)) == warns


def four_groups(waves, stream=None):
    return (stream or Rdna()).workgroup(64, 1, 1).dispatch(1, (4, 1, 1)).waves(waves)


def test_too_few_waves_count_only_if_the_trace_would_show_them_all(tmp_path):
    ended = four_groups(1).end_dispatch()
    assert warnings(tmp_path, ended, ended) == ["dispatch 0 (Dispatch) has 2 waves, but its groups imply 4"]
    assert warnings(tmp_path, ended, four_groups(1).launch())
    assert not warnings(tmp_path, ended)
    assert not warnings(tmp_path, ended, four_groups(1))
    assert not warnings(tmp_path, ended, four_groups(1).timestamp(5, lost=True).end_dispatch())
    assert not warnings(tmp_path, ended, four_groups(1).misc(19).end_dispatch())
    run(f"rgp pack {save(tmp_path, bytes(ended), 'se0.bin')} --sysfs {tmp_path} -o {tmp_path}/one.rgp")
    assert "wave-count" not in [each["rule"] for each in info(tmp_path / "one.rgp")["problems"]]


def test_too_many_waves_always_count_and_make_one_warning(tmp_path):
    (message,) = warnings(tmp_path, four_groups(6, four_groups(5)).timestamp(5, lost=True))
    assert "has 5 waves" in message
    assert "1 more" in message
    assert warnings(tmp_path, four_groups(5, Gfx9()), version=6)
    assert not warnings(tmp_path, four_groups(4, Gfx9()), version=6)
    # gfx9 starts a wave anew after a context switch.
    assert not warnings(tmp_path, four_groups(4, Gfx9()).token(6 << 13, 2).waves(4), version=6)
    assert not warnings(tmp_path, Gfx9().workgroup(64, 1, 1).launch().waves(5), version=6)


@pytest.mark.parametrize(
    ("name", "family", "field", "announced", "engine"),
    [
        ("a.att", 5, 3 << 26, False, 3),
        ("a.att", 4, 3 << 26, True, 3),
        ("1_shader_engine_3_1.att", 4, 3 << 26, False, 3),
        ("d0_se12.bin", 4, 12 << 24, False, 12),
        ("a.bin", 4, 12 << 24, False, 12),
        ("a.bin", 4, 3 << 24, False, 3),
    ],
)
def test_rocms_header_for_cu_0_is_told_from_tinygrads(tmp_path, name, family, field, announced, engine):
    stream = Gfx9().marker(0x434F5200) if announced else Gfx9()
    path = save(tmp_path, struct.pack("<Q", 0x11 | family << 13 | 0xF << 16 | field) + bytes(stream.waves(1)), name)
    run(f"rgp pack {path} --sysfs {tmp_path} -o {tmp_path}/out.rgp")
    assert [info(each)["streams"][0]["shader_engine"] for each in (path, tmp_path / "out.rgp")] == [engine, engine]
    assert f" {engine} gfx9 " in report(tmp_path, path.read_bytes(), names=[name]).text
