"""`rgp isa` on real GPUs' waves, against their hardware counters and AMD's decoder."""

import json
import struct

import pytest
import rgp_code
from harness import run
from rgp_files import CORPUS, needs_corpus, save
from rgp_perfetto import Trace

pytestmark = needs_corpus

# Each capture, and the set of streams that it was made of.
CAPTURES = {
    "rgptool_gfx1100_gemm": "gfx1100_gemm",
    "rgptool_gfx1100_gemm3": "gfx1100_gemm3",
    "rgptool_gfx1200_gemm3": "gfx1200_gemm3",
    "rgptool_gfx1201_gemm": "gfx1201_gemm",
    "rgptool_gfx1201_handwritten": "gfx1201_handwritten",
    "mesa26.1_gfx1100_gemm_zero_clocks": "gfx1100_gemm",
    "mesa26.1_gfx1201_gemm": "gfx1201_gemm",
}


def isa(words, status=0):
    return run(f"rgp isa {words} --json -", status).json


def counters(name):
    return json.loads((CORPUS / "streams" / name / "device.json").read_text())["hardware_counter_sums"].values()


def hits_of_all_waves(kernel, *prefixes):
    hits = sum(line["hits"] for line in kernel["lines"] if line["text"].startswith(prefixes))
    return hits * kernel["waves"] / kernel["traced_waves"]


@pytest.mark.parametrize("capture", CAPTURES)
def test_vector_hits_equal_the_hardware_counter(capture):
    result = isa(CORPUS / "files" / f"{capture}.rgp")
    assert result["left_out_waves"] == 0
    for kernel, counted in zip(result["kernels"], counters(CAPTURES[capture]), strict=True):
        assert hits_of_all_waves(kernel, "v_") == counted["SQ_INSTS_VALU"]
        assert hits_of_all_waves(kernel, "s_endpgm") == kernel["waves"]


def test_gfx950_whose_code_mesa_calls_gfx900(tmp_path):
    content = (CORPUS / "files/mesa26.1_gfx9_spm2.rgp").read_bytes()
    start = content.index(b"\x7fELF")
    code = save(tmp_path, content[start : start + struct.unpack_from("<I", content, start - 4)[0]], "a.co")
    streams = " ".join(map(str, sorted(CORPUS.glob("streams/gfx950_gemm/*.bin"))))
    (kernel,) = isa(f"{streams} --code-object {code}")["kernels"]
    (counted,) = counters("gfx950_gemm")
    assert hits_of_all_waves(kernel, "v_") == counted["SQ_INSTS_VALU"]
    assert hits_of_all_waves(kernel, "s_lshl", "s_and", "s_add", "s_ashr") == counted["SQ_INSTS_SALU"]
    assert hits_of_all_waves(kernel, "s_endpgm") == 1024


def test_gfx1151s_one_wave_finishes():
    (kernel,) = isa(CORPUS / "files/mesa26.1_gfx1151_plus_zero_clocks.rgp")["kernels"]
    assert ([line["hits"] for line in kernel["lines"]], kernel["lines"][-1]["text"]) == ([1] * 14, "s_endpgm")
    # tinygrad's decoder gives the wave's start and end.
    assert kernel["cycles"] == 305_679 - 296_960


def test_the_start_times_of_amds_decoder(tmp_path):
    """As tinygrad's tests record them. The corpus lacks this kernel's code, so one with the same kinds stands in."""
    program = "s_nop s_load s_load v_mov wait_lds s_nop load load wait_loads v_mov load s_nop s_sendmsg s_endpgm"
    code = save(tmp_path, rgp_code.kernel(12, program), "a.co")
    run(f"rgp export {CORPUS}/streams/gfx1201_plus/d0_se01.bin --code-object {code}@0x200001008600 -o {tmp_path}/out")
    events = [event for _, _, event in Trace(tmp_path / "out").begins if event.categories[0] == "instruction"]
    starts = [
        int(note.string_value) for each in events for note in each.debug_annotations if note.name == "start_cycle"
    ]
    assert starts == [28178, 28179, 28180, 28181, 28182, 29882, 29883, 29884, 29885, 30966, 30983, 30985, 30992, 30993]


def test_a_code_object_without_the_elf_magic_is_a_named_problem():
    result = isa(CORPUS / "files/rgptool_gfx1100_ops.rgp", status=1)
    assert result["left_out_waves"] == 1
    assert {"code-object", "no-code-object"} <= {problem["rule"] for problem in result["problems"]}
