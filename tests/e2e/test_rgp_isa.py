"""`rgp isa` on made-up waves, whose figures follow by arithmetic from the rules of AMD's decoder."""

import csv
import io
import struct
import sys

import pytest
from harness import run
from rgp_code import (
    BARRIER,
    JUMP,
    LDS_LOAD,
    LOAD,
    LOADED_AT,
    MACHINES,
    MESSAGE,
    NOT_TAKEN,
    RETURN,
    SCALAR,
    TAKEN,
    TEXT_AT,
    TRAP,
    Gfx9Waves,
    RdnaWaves,
    assemble,
    capture_of,
    code_object,
    kernel,
)
from rgp_files import Capture, info, md5_hash, save
from rgp_perfetto import Trace

RDNA = pytest.mark.parametrize("generation", [10, 11, 12])
ENTRY = LOADED_AT + TEXT_AT


def isa(folder, content, flags="", status=0, **options):
    return run(f"rgp isa {save(folder, bytes(content))} {flags} --json -", status, **options).json


def lines_of(folder, code, stream):
    result = isa(folder, capture_of(code, stream))
    assert (result["left_out_waves"], result["problems"]) == (0, [])
    return result["kernels"][0]["lines"]


def figures(lines):
    return [(line["hits"], line["latency_cycles"], line["stall_cycles"], line["idle_cycles"]) for line in lines]


def column(lines, key):
    return [line[key] for line in lines]


def rules(result):
    return column(result["problems"], "rule")


def one_wave(stream):
    return stream.start().wait(10).vector().wait(5).end()


@RDNA
def test_a_loads_latency_lands_on_the_wait_for_it(tmp_path, generation):
    stream = (
        RdnaWaves(generation).start().wait(100).instruction(LOAD[generation]).wait(10).instruction(LOAD[generation])
    )
    stream.wait(500).immediate().wait(1).vector(two_passes=True).wait(200).immediates(0).wait(31).end()
    code = kernel(generation, "load load wait_all_but_one_load v_mov wait_loads s_endpgm")
    lines = lines_of(tmp_path, code, stream)
    assert figures(lines) == [
        (1, 1, 0, 100),
        (1, 1, 0, 9),
        (1, 500, 499, 0),
        (1, 2, 0, 0),
        (1, 199, 198, 0),
        (1, 30, 0, 0),
    ]
    assert column(lines, "share") == pytest.approx([cycles / 842 for cycles in (101, 10, 500, 2, 199, 30)])
    assert column(lines, "waits_for") == ["launch", "operands", "vector-memory", None, "vector-memory", "end"]
    assert (lines[2]["awaited_address"], lines[4]["awaited_address"]) == (lines[0]["address"], lines[1]["address"])


def test_a_wait_in_a_loop_names_the_load_of_the_turn_before(tmp_path):
    stream = RdnaWaves().start().instruction(LOAD[11])
    for wait, branch in ((5, TAKEN), (900, NOT_TAKEN)):
        stream.wait(wait).immediate().instruction(LOAD[11]).instruction(branch)
    lines = lines_of(tmp_path, kernel(11, "load wait_loads load s_cbranch:-4 s_endpgm"), stream.end())
    assert lines[1]["awaited_address"] == lines[2]["address"]


def test_on_rdna2_a_waits_time_shows_before_the_next_instruction(tmp_path):
    stream = RdnaWaves(10).start().instruction(LDS_LOAD).wait(3).immediate().wait(80).vector().end()
    assert lines_of(tmp_path, kernel(10, "ds_load wait_lds v_mov s_endpgm"), stream)[2]["waits_for"] == "lds"


@RDNA
def test_a_ready_wave_stalls_from_the_cycle_before_its_token(tmp_path, generation):
    stream = (
        RdnaWaves(generation).start().wait(10).ready().wait(7).instruction(11).wait(10).vector().ready().wait(1).end()
    )
    lines = lines_of(tmp_path, kernel(generation, "v_mov v_mov s_endpgm"), stream)
    assert figures(lines[:2]) == [(1, 8 + 4, 8, 9), (1, 2, 1, 5)]
    assert lines[0]["waits_for"] == "unit"


@RDNA
def test_interleaved_waves_loop_beyond_what_is_held_back(tmp_path, generation):
    stream = RdnaWaves(generation).start(0).start(5)
    for turn in range(400):
        for slot in (0, 5) if turn < 300 else (5,):
            stream.vector(slot).wait(1).instruction(NOT_TAKEN if turn == (399 if slot else 299) else TAKEN, slot).wait(
                1
            )
    lines = lines_of(tmp_path, kernel(generation, "v_mov s_cbranch:-2 s_endpgm s_nop"), stream.end(0).end(5))
    assert (column(lines, "hits"), lines[1]["target_address"]) == ([700, 700, 2], TEXT_AT)


def test_silent_and_passed_over_instructions_and_the_other_simd(tmp_path):
    stream = RdnaWaves().start().immediate().instruction(81).instruction(SCALAR).instruction(MESSAGE).end()
    lines = lines_of(tmp_path, kernel(11, "s_delay_alu v_mov s_delay_alu s_delay_alu s_mov s_endpgm"), stream)
    assert column(lines, "hits") == [0, 1, 0, 0, 1, 1]


@pytest.mark.parametrize("generation", [10, 11])
def test_before_gfx12_a_barrier_lasts_until_the_next_token(tmp_path, generation):
    stream = RdnaWaves(generation).start().vector().wait(1).instruction(BARRIER).wait(70).vector().wait(1).end()
    lines = lines_of(tmp_path, kernel(generation, "v_mov s_barrier v_mov s_endpgm"), stream)
    assert (figures(lines[1:3]), lines[1]["waits_for"]) == ([(1, 70, 0, 0), (1, 1, 0, 0)], "barrier")


@pytest.mark.parametrize(("generation", "name"), [(12, "s_barrier"), (11, "s_waitcnt_depctr")])
@pytest.mark.parametrize("has_token", [False, True])
def test_the_steps_after_it_tell_whether_a_line_left_a_token(tmp_path, generation, name, has_token):
    stream = RdnaWaves(generation).start().vector().wait(40)
    if has_token:
        stream.immediate().wait(10)
    stream.immediate().wait(1).vector().wait(1).vector().wait(1).instruction(SCALAR).wait(1).end()
    lines = lines_of(tmp_path, kernel(generation, f"v_mov {name} s_nop v_mov v_mov s_mov s_endpgm"), stream)
    assert column(lines, "hits") == [1] * 7
    assert column(lines[1:3], "latency_cycles") == ([40, 10] if has_token else [1, 39])


@RDNA
def test_a_call_is_followed_though_its_address_comes_after_the_waves_end(tmp_path, generation):
    functions = {b"main": "s_swappc s_endpgm", b"leaf": "v_mov s_setpc"}
    code = code_object({name: assemble(generation, each) for name, each in functions.items()}, MACHINES[generation])
    stream = RdnaWaves(generation).start().instruction(JUMP).vector().instruction(JUMP).new_pc(ENTRY + 256).end()
    lines = lines_of(tmp_path, code, stream.new_pc(ENTRY + 4))
    assert [(line["address"] - TEXT_AT, line["hits"], line.get("function")) for line in lines] == [
        (0, 1, "main"),
        (4, 1, None),
        (256, 1, "leaf"),
        (260, 1, None),
    ]


def test_a_trap_handlers_tokens_are_passed_over(tmp_path):
    stream = RdnaWaves().start().vector().instruction(TRAP).new_pc(0x9000).instruction(SCALAR).immediate()
    stream.instruction(RETURN).new_pc(ENTRY + 4).vector().end()
    assert column(lines_of(tmp_path, kernel(11, "v_mov v_mov s_endpgm"), stream), "hits") == [1, 1, 1]


@pytest.mark.parametrize(("wave_size", "mask"), [(32, "vcc_lo"), (64, "vcc")])
def test_the_launch_gives_the_wave_size(tmp_path, wave_size, mask):
    lines = lines_of(tmp_path, kernel(10, "v_cmp s_endpgm"), one_wave(RdnaWaves(10, wave_size=wave_size)))
    assert lines[0]["text"] == f"v_cmp_eq_u32_e32 {mask}, 0, v0"


def test_gfx9_times(tmp_path):
    stream = Gfx9Waves().start().wait(100).run("load").wait(8).stalled().wait(20).run("vector").wait(400)
    lines = lines_of(tmp_path, kernel(9, "load v_mov wait_loads s_endpgm"), stream.run("immediate", "message").end())
    assert figures(lines) == [(1, 4, 0, 100), (1, 24, 20, 8), (1, 404, 404, 0), (1, 4, 0, 0)]


def test_gfx9_classes_come_late_and_a_replay_lengthens_its_load(tmp_path):
    stream = Gfx9Waves().start().issued().wait(4).issued().classed("load").classed("vector").wait(96).run("replay")
    lines = lines_of(tmp_path, kernel(9, "load v_mov s_endpgm"), stream.run("message").end())
    assert figures(lines[:2]) == [(1, 104, 104 - 4, 0), (1, 4, 0, 0)]


@pytest.mark.parametrize(
    ("program", "steps"),
    [
        ("s_barrier v_mov", "message immediate vector"),
        ("s_barrier wait_lds v_mov", "message immediate vector"),
        ("s_barrier v_mov", "immediate vector"),
        ("s_mov v_mov", "vector scalar"),
        ("s_cbranch:0 s_cbranch:9", "taken next"),
    ],
)
def test_gfx9_barriers_and_swapped_neighbours_are_one_hit_each(tmp_path, program, steps):
    stream = Gfx9Waves().start().run(*steps.split(), "message").end()
    assert set(column(lines_of(tmp_path, kernel(9, f"{program} s_endpgm"), stream), "hits")) == {1}


def test_gfx9_jumps_and_its_traced_unit_survives_packing(tmp_path):
    stream = Gfx9Waves(unit=3).start().run("jump").new_pc(ENTRY + 8).run("message").end()
    bare = save(tmp_path, struct.pack("<Q", 5 << 13 | 0xF << 16 | 3 << 20) + bytes(stream), "se0.att")
    code = f"--code-object {save(tmp_path, kernel(9, 's_setpc v_mov s_endpgm'), 'a.co')}@{LOADED_AT:#x}"
    run(f"rgp pack {bare} {code} -o {tmp_path}/packed.rgp")
    for words in (f"{bare} {code}", tmp_path / "packed.rgp"):
        (only,) = run(f"rgp isa {words} --json -").json["kernels"]
        assert (column(only["lines"], "hits"), only["source_only"][0]) == ([1, 0, 1], "hits")


SPOILT = {
    "code-mismatch": lambda stream: stream.start().instruction(SCALAR).end(),
    "code-mismatch, too few": lambda stream: stream.start().vector().end(),
    "code-mismatch, too many": lambda stream: stream.start().vector().instruction(NOT_TAKEN).immediate().vector().end(),
    "unknown-instruction": lambda stream: stream.start().vector().instruction(TAKEN).vector().end(),
    "unknown-start": lambda stream: stream.vector(3).instruction(NOT_TAKEN, 3).end(3),
    "unknown-end": lambda stream: stream.start().vector().instruction(NOT_TAKEN),
    "lost-instructions": lambda stream: stream.start().vector().timestamp(0, lost=True).instruction(NOT_TAKEN).end(),
    "preempted-waves": lambda stream: stream.start().vector().misc(19).instruction(NOT_TAKEN).end(),
    "no-code-object": lambda stream: one_wave(stream.program(0x5500).launch()),
}


@pytest.mark.parametrize("case", SPOILT)
def test_a_wave_that_cannot_be_followed_is_counted_and_adds_nothing(tmp_path, case):
    stream = RdnaWaves().start().wait(10).vector().wait(1).instruction(NOT_TAKEN).wait(3).end()
    result = isa(tmp_path, capture_of(kernel(11, "v_mov s_cbranch:1 s_endpgm unknown"), SPOILT[case](stream)))
    assert (result["traced_waves"], result["left_out_waves"]) == (1, 1)
    assert [each["rule"] for each in result["problems"] if each["offset"] is None] == [case.split(",")[0]]
    assert figures(result["kernels"][0]["lines"][:3]) == [(1, 1, 0, 10), (1, 1, 0, 0), (1, 2, 0, 0)]


def test_the_waves_of_draws_are_left_out(tmp_path):
    capture = Capture().api("Vulkan").stream(one_wave(RdnaWaves(12, address=0).marker(0, 0, 0)), version=12)
    assert rules(isa(tmp_path, capture, status=1)) == ["graphics-waves"]


def test_kernels_are_in_the_order_of_first_dispatch_with_or_without_traced_waves(tmp_path):
    code = code_object(dict.fromkeys([b"a", b"b", b"c"], assemble(11, "v_mov s_endpgm")), MACHINES[11])
    stream = one_wave(RdnaWaves(address=ENTRY + 512)).program(ENTRY).launch().wave(9)
    one_wave(one_wave(stream.program(ENTRY + 256).launch()).program(ENTRY + 512).launch())
    rows = [
        (each["name"], each["dispatches"], each["waves"], each["traced_waves"], each["cycles"])
        for each in isa(tmp_path, capture_of(code, stream))["kernels"]
    ]
    assert rows == [("c", 2, 2, 2, 30), ("a", 1, 1, 0, None), ("b", 1, 1, 1, 15)]


def test_a_capture_without_instruction_tokens_is_no_profile(tmp_path):
    result = isa(tmp_path, capture_of(kernel(11, "v_mov s_endpgm"), RdnaWaves().wave(50)), status=1)
    assert (result["traced_waves"], result["left_out_waves"], result["kernels"][0]["lines"]) == (0, 0, [])


def code_flags(folder, **files):
    return " ".join(f"--code-object {save(folder, code, name + '.out')}" for name, code in files.items())


def test_a_bare_stream_finds_its_code_by_hash_or_by_rocms_id(tmp_path):
    first, second = (kernel(11, "v_mov s_endpgm", name) for name in (b"first", b"second"))
    flags = code_flags(tmp_path, a_code_object_id_4=first, a_code_object_id_9=second)
    by_hash = RdnaWaves(address=0).program(ENTRY).bind(md5_hash(second)).dispatch()
    by_id = RdnaWaves(address=0).register(0xC342, 0x434F5200).rocm_load(4, LOADED_AT).rocm_load(9, LOADED_AT)
    for stream in (by_hash, by_id.program(ENTRY).launch()):
        result = isa(tmp_path, one_wave(stream), flags)
        assert (column(result["kernels"], "name"), rules(result)) == (["second"], [])
        assert result["kernels"][0]["lines"][0]["code_object"] == 9
    assert rules(isa(tmp_path, one_wave(RdnaWaves()), flags, status=1)) == ["ambiguous-code-object"]


def test_code_is_assumed_only_for_one_load_address(tmp_path):
    flags = code_flags(tmp_path, a=kernel(11, "v_mov s_endpgm"))
    result = isa(tmp_path, one_wave(RdnaWaves()), flags)
    assert (result["kernels"][0]["code_object_assumed"], rules(result)) == (True, ["assumed-code-object"])
    result = isa(tmp_path, one_wave(one_wave(RdnaWaves()).program(ENTRY + 0x8000).launch()), flags, status=1)
    assert (result["left_out_waves"], rules(result)) == (2, ["ambiguous-code-object"] * 2)


def test_the_address_outweighs_a_pipeline_that_is_still_bound(tmp_path):
    first, second = (kernel(11, "v_mov s_endpgm", name) for name in (b"first", b"second"))
    stream = one_wave(RdnaWaves(address=0).program(ENTRY).bind(md5_hash(first)).dispatch())
    capture = Capture().stream(one_wave(stream.program(ENTRY + 0x8000).dispatch(1))).code([first, second])
    capture.loads({md5_hash(first): LOADED_AT, md5_hash(second): LOADED_AT + 0x8000})
    result = isa(tmp_path, capture.pipelines((md5_hash(first), md5_hash(first), b"")))
    assert [(each["name"], each["traced_waves"]) for each in result["kernels"]] == [("first", 1), ("second", 1)]
    assert column(info(tmp_path / "in.rgp")["dispatches"], "name") == ["first", "second"]


def test_code_for_another_gpu_or_for_none_is_named_and_costs_no_older_output(tmp_path):
    stream = RdnaWaves().start().instruction(LOAD[11]).end()
    old = save(tmp_path, b"CodeObj,Vaddr,Instruction\n1,2,3\n", "old.csv")
    result = isa(tmp_path, stream, f"{code_flags(tmp_path, a=kernel(12, 'load s_endpgm'))} --csv {old}", status=1)
    assert rules(result) == ["code-for-another-gpu"]
    assert isa(tmp_path, stream, f"--code-object {sys.executable} --csv {old}", status=1)["traced_waves"] is None
    assert old.read_text().endswith("1,2,3\n")


def test_a_line_table_out_of_proportion_costs_only_the_source_lines(tmp_path):
    code = kernel(11, "v_mov s_endpgm", lines=dict.fromkeys(range(TEXT_AT, TEXT_AT + 80_000), 1))
    result = isa(tmp_path, capture_of(code, one_wave(RdnaWaves())))
    assert (rules(result), column(result["kernels"][0]["lines"], "source")) == (["no-source-lines"], [None, None])


def test_only_relocatable_code_is_assumed_anywhere_in_a_page(tmp_path):
    shared = kernel(11, "v_mov s_endpgm")
    stream = one_wave(RdnaWaves(address=ENTRY + 0x300))
    assert rules(isa(tmp_path, stream, code_flags(tmp_path, a=shared), status=1)) == ["no-code-object"]
    relocatable = shared[:16] + b"\1" + shared[17:]
    assert rules(isa(tmp_path, stream, code_flags(tmp_path, a=relocatable))) == ["assumed-code-object"]


@pytest.mark.parametrize("machine", [0, 0x20, 0x49, 0x4F, 0xFF])
def test_a_processor_that_is_unknown_or_wrong_gives_way_to_the_streams(tmp_path, machine):
    code = code_object({b"main": assemble(12, "v_mov s_endpgm")}, machine)
    (only,) = isa(tmp_path, capture_of(code, one_wave(RdnaWaves(12))))["kernels"]
    assert (only["traced_waves"], only["instruction_set"], only["instruction_set_assumed"]) == (1, "gfx1200", True)


def test_words_that_crash_llvm_cost_only_their_kernel(tmp_path):
    """LLVM 22 dies of these on gfx10. Another release may reject them instead."""
    code = code_object(
        {b"bad": bytes.fromhex("f9ca070789879241c754d857"), b"good": assemble(10, "v_mov s_endpgm")}, 0x36
    )
    result = isa(tmp_path, capture_of(code, one_wave(one_wave(RdnaWaves(10)).program(ENTRY + 256).launch())))
    assert [(each["traced_waves"], each["left_out_waves"]) for each in result["kernels"]] == [(0, 1), (1, 0)]


def test_a_code_object_whose_code_is_cut_off_or_too_long(tmp_path):
    sound = kernel(11, "v_mov s_endpgm")
    text_size_at = struct.unpack_from("<Q", sound, 40)[0] + 64 + 32
    cut = sound[:text_size_at] + struct.pack("<Q", 2**63) + sound[text_size_at + 8 :]
    long = code_object({b"main": assemble(11, "s_nop") * (2**20 + 1)}, MACHINES[11])
    for code, rule in ((cut, "damaged-code-object"), (long, "code-limit")):
        assert rules(isa(tmp_path, capture_of(code, one_wave(RdnaWaves())), status=1)) == [rule]


def test_without_llvm_the_package_is_named_and_the_export_still_works(tmp_path):
    absent = {"RACKGAUGE_LLVM_LIB": str(tmp_path / "absent.so")}
    result = isa(tmp_path, capture_of(kernel(11, "v_mov s_endpgm"), one_wave(RdnaWaves())), status=1, env=absent)
    assert rules(result) == ["no-disassembler"]
    assert rules(run(f"rgp export {tmp_path}/in.rgp -o {tmp_path}/out --json -", env=absent).json) == [
        "no-disassembler"
    ]
    assert len(Trace(tmp_path / "out").slices["wave"]) == 1
    (check,) = (each for each in run("doctor --json -", env=absent).json["checks"] if each["name"] == "llvm")
    assert (check["state"], "libllvm22" in check["remedy"]) == ("warning", True)


def test_csv_source_lines_the_page_and_show(tmp_path):
    name = "=<b>\x1b[2J"
    code = kernel(11, "v_mov v_mov s_endpgm", name.encode(), lines={TEXT_AT: 12, TEXT_AT + 8: 9})
    path = save(tmp_path, capture_of(code, RdnaWaves().start().wait(10).vector().wait(1).vector().wait(5).end()))
    printed = run(f"rgp isa {path} --csv {tmp_path}/out.csv --json {tmp_path}/out.json --html {tmp_path}/out.html").out
    assert list(csv.reader(io.StringIO((tmp_path / "out.csv").read_text()))) == [
        ["CodeObj", "Vaddr", "Instruction", "Hitcount", "Latency", "Stall", "Idle", "Source"],
        ["1", "4096", "; =<b>?[2J", "0", "0", "0", "0", "'=<b>?[2J"],
        ["1", "4096", "v_mov_b32_e32 v0, 0", "1", "1", "0", "10", "/src/kernel.hip:12"],
        ["1", "4100", "v_mov_b32_e32 v0, 0", "1", "1", "0", "0", "/src/kernel.hip:12"],
        ["1", "4104", "s_endpgm", "1", "4", "0", "0", "/src/kernel.hip:9"],
    ]
    assert "\x1b" not in printed
    assert run(f"show {tmp_path}/out.json").out == printed
    for page in (
        (tmp_path / "out.html").read_text(),
        *(run(f"report {each} -o -").out for each in (path, tmp_path / "out.json")),
    ):
        assert page.count("<td>s_endpgm</td>") == 2
        assert "=<b>" not in page


def test_slices_follow_one_another_up_to_their_limit(tmp_path):
    """At 2 GHz. The first instruction takes four cycles, and the second issues after two."""
    stream = (
        RdnaWaves().start().wait(20).instruction(11).wait(2).vector().wait(19).end().start().instruction(SCALAR).end()
    )
    path = save(tmp_path, capture_of(kernel(11, "v_mov v_mov s_endpgm"), stream))
    for flags, count, warned in (("", 3, False), ("--instructions 2", 2, True), ("--instructions 0", 0, False)):
        result = run(f"rgp export {path} {flags} -o {tmp_path}/out --json -").json
        slices = [row[1:] for row in Trace(tmp_path / "out").slices["instruction"]]
        assert [start for start, _ in slices] == [10, 11, 12][:count]
        assert sum(duration for _, duration in slices) == {3: 11, 2: 2, 0: 0}[count]
        assert ("too-many-instructions" in rules(result)) == warned


@pytest.mark.footprint
def test_memory_does_not_grow_with_a_waves_length(tmp_path):
    """Four million steps would take 128 MB if they were kept. A limit on data leaves the mapped files out."""
    start = RdnaWaves().start()
    turn = RdnaWaves(address=0).vector().instruction(TAKEN)
    end = RdnaWaves(address=0).vector().instruction(NOT_TAKEN).end()
    stream = bytes(start)[: start.length // 8] + bytes(turn)[8:12] * (2**21 - 1) + bytes(end)[8:]
    flags = code_flags(tmp_path, a=kernel(11, "v_mov s_cbranch:-2 s_endpgm"))
    result = isa(tmp_path, stream + bytes(-len(stream) % 32), flags, prefix=f"prlimit --data={64 << 20}")
    assert column(result["kernels"][0]["lines"], "hits") == [2**21, 2**21, 1]
