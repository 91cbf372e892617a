"""URMA with buffers on the stand-in GPU, whose pages end the process if its CPU touches them."""

import pytest
from fabric import urma
from harness import BRIEF, BUILD

GPUS = {
    "RACKGAUGE_CUDA_LIB": str(BUILD / "standin" / "libcuda.so.1"),
    "RACKGAUGE_HIP_LIB": str(BUILD / "standin" / "libamdhip64.so.6"),
    "RACKGAUGE_GPU_STANDIN": "untouchable",
}
BOTH_ENDS = "--memory cuda:0 --peer-memory cuda:0"
OPS = ["write", "read", "send", "echo", "faa"]


@pytest.mark.parametrize("op", OPS)
def test_only_the_device_touches_gpu_memory(op):
    process = urma(f"--op {op} {BOTH_ENDS} --depth 8 --iters 200 --warmup 0", "trace", env=GPUS)
    assert process.err.count("hidden from the CPU") == 2
    link = process.json["link"]
    assert (link["memory"], link["peer_memory"], link["gpu_registration"]) == ("cuda:0", "cuda:0", "address")
    assert process.json["steps"][0]["ops"] == 200


@pytest.mark.parametrize("op", OPS)
def test_verify_checks_gpu_memory_by_copying_it(op):
    line = f"--op {op} {BOTH_ENDS} --verify --iters 100 --warmup 0"
    assert urma(f"{line} --depth 8", env=GPUS).json["steps"][0]["ops"] == 100
    error = urma(line, "flip,after=40", 1, env=GPUS).json["error"]
    assert f"corrupt data in operation {20 if op == 'write' else 40} at byte 0" in error["message"]


def test_one_end_may_be_on_a_gpu_and_the_device_a_bond():
    process = urma(f"--op write --peer-memory rocm:0 --bond-mode balance {BRIEF}", "trace,bond", env=GPUS)
    assert process.err.count("hidden from the CPU") == 1
    assert (process.json["link"]["memory"], process.json["link"]["peer_memory"]) == ("host", "rocm:0")


@pytest.mark.parametrize("flag", ["--inline 64", "--inline-completions"])
def test_what_the_cpu_would_copy_is_refused(flag):
    assert flag.split()[0] in urma(f"{BOTH_ENDS} {flag}", status=2, env=GPUS).err


@pytest.mark.parametrize("end", ["--memory", "--peer-memory"])
def test_a_driver_that_cannot_pin_gpu_memory_ends_the_run(end):
    error = urma(f"--op write {end} cuda:0", "no_gpu_memory", 1, env=GPUS).json["error"]
    assert "standin0 cannot pin the memory of cuda:0" in error["message"]
