"""GPU memory through the stand-in drivers: alone, on Soft-RoCE, and in the PCI tree of a real server."""

import os
import re
import tarfile
from pathlib import Path

import pytest
from fabric import await_listener, drop_in, standin
from harness import BUILD, bench, free_port, run
from soft_roce import second_adapter, seen_by_shim, shim

H100 = Path(os.environ.get("RACKGAUGE_CORPUS", "/nonexistent")) / "nodes" / "h100.tar.xz"
SHORT = "--transport verbs --timeout 30 --iters 20 --warmup 0 --no-explain"
SWITCH = "pci0000:10/0000:10:01.0/0000:11:00.0"


def gpus(words=""):
    return {
        "RACKGAUGE_CUDA_LIB": str(BUILD / "standin" / "libcuda.so.1"),
        "RACKGAUGE_HIP_LIB": str(BUILD / "standin" / "libamdhip64.so.6"),
        "RACKGAUGE_GPU_STANDIN": words,
    }


def doctor(env, line=""):
    return {check["name"]: check for check in run(f"doctor {line} --json -", env=env).json["checks"]}


def on_soft_roce(line, env, status=0):
    process = run(f"bench {SHORT} {line} --json -", status, env=env)
    assert "rule broken" not in process.err
    return process


def add_function(sysfs, path, node=0, adapter=None):
    folder = sysfs / "devices" / path
    folder.mkdir(parents=True)
    (folder / "numa_node").write_text(f"{node}\n")
    link = sysfs / "class/infiniband" / adapter / "device" if adapter else sysfs / "bus/pci/devices" / folder.name
    link.parent.mkdir(parents=True, exist_ok=True)
    link.symlink_to(folder)


def turn_acs_on(port):
    config = bytearray(4096)
    config[0x100:0x108] = bytes.fromhex("0d0001001f001d00")
    (port / "config").write_bytes(config)


@pytest.fixture
def two_sockets(tmp_path):
    """A sysfs with rxe0 and a GPU on one switch, whose port to the GPU has ACS on, and a GPU on the other socket."""
    add_function(tmp_path, f"{SWITCH}/0000:12:00.0/0000:13:00.0")
    add_function(tmp_path, f"{SWITCH}/0000:12:01.0/0000:14:00.0", adapter="rxe0")
    add_function(tmp_path, "pci0000:80/0000:80:01.0/0000:8a:00.0", node=1)
    turn_acs_on(tmp_path / "devices" / SWITCH / "0000:12:00.0")
    return tmp_path


TWO_GPUS = "pci=0000:13:00.0,pci=0000:8A:00.0"


@pytest.mark.parametrize(
    ("line", "flag"),
    [
        ("--memory cuda", "--memory"),
        ("--peer-memory vulkan:0", "--peer-memory"),
        ("--memory cuda:0 --transport tcp", "--memory"),
        ("--peer-memory rocm:0 --transport shm", "--peer-memory"),
        ("--transport verbs --memory cuda:0 --echo-by write", "--echo-by"),
        ("--transport verbs --peer-memory cuda:0 --echo-by write", "--echo-by"),
        ("--transport urma --peer-memory cuda:0 --inline 64", "--inline"),
        ("--transport urma --memory cuda:0 --inline-completions", "--inline-completions"),
        ("--transport verbs --memory rocm:0 --huge-pages 2M", "--huge-pages"),
        ("--transport verbs --memory cuda:0 --on-demand-paging", "--on-demand-paging"),
        ("--transport verbs --gpu-registration dmabuf", "--gpu-registration"),
        ("--transport urma --memory cuda:0 --gpu-registration dmabuf", "--gpu-registration"),
        ("--transport verbs --memory rocm:0 --pcie-mapping", "--pcie-mapping"),
        ("--transport verbs --memory cuda:0 --data-direct --gpu-registration peermem", "--data-direct"),
    ],
)
def test_what_cannot_work_is_a_usage_error(line, flag):
    assert flag in run(f"bench {line}", 2, env=gpus()).err


def test_every_transport_has_host_memory():
    assert bench("--transport tcp --memory host --peer-memory host --iters 10 --warmup 0")["status"] == "ok"


def test_doctor_names_what_is_missing(tmp_path):
    absent = {"RACKGAUGE_HIP_LIB": str(tmp_path / "libamdhip64.so")}
    check = doctor(gpus("init_error=802") | absent)["GPU memory"]
    assert check["state"] == "warning"
    assert re.search(r"CUDA_ERROR_SYSTEM_NOT_READY \(802\).*libamdhip64.so", check["detail"])
    assert "nvidia-fabricmanager" in check["remedy"]

    checks = doctor(gpus("no_dmabuf") | absent, f"--sysfs {tmp_path}")
    assert "GPU memory" not in checks
    assert checks["cuda:0"]["state"] == "warning"
    assert re.search("modprobe nvidia-peermem.*open kernel modules", checks["cuda:0"]["remedy"])


def test_doctor_warns_of_acs_and_of_a_far_gpu(two_sockets):
    checks = doctor(gpus(TWO_GPUS), f"--sysfs {two_sockets}")
    assert [checks[name]["state"] for name in ("cuda:0", "cuda:1", "rocm:0", "rocm:1")] == ["warning"] * 4
    assert re.search(r"rxe0 \(PIX\).*ACS.*0000:12:00.0", checks["cuda:0"]["detail"])
    assert "rxe0 (SYS)" in checks["rocm:1"]["detail"]


@pytest.mark.skipif(not H100.exists(), reason="RACKGAUGE_CORPUS has no nodes/ folder")
def test_each_gpu_of_a_real_server_has_its_own_adapter_and_no_fault(tmp_path):
    """Four ports above this server's NVSwitches have ACS on, and none is between a GPU and its adapter."""
    with tarfile.open(H100) as archive:
        archive.extractall(tmp_path)
    adapters = {"19": 0, "3B": 1, "4C": 4, "5D": 5, "9B": 6, "BB": 7, "CB": 8, "DB": 9}
    checks = doctor(gpus(",".join(f"pci=0000:{bus}:00.0" for bus in adapters)), f"--sysfs {tmp_path}/sys")
    for ordinal, adapter in enumerate(adapters.values()):
        assert checks[f"cuda:{ordinal}"]["state"] == "ok"
        assert checks[f"cuda:{ordinal}"]["detail"].endswith(f"mlx5_{adapter} (PIX)")


def expect_failure(result, message, hint):
    assert re.search(message, result["error"]["message"])
    assert re.search(hint, result["error"]["hint"])
    assert result["steps"] == []


@pytest.mark.parametrize(
    ("line", "words", "message", "hint"),
    [
        ("--memory cuda:1", "", "no GPU cuda:1", "cuda:0"),
        ("--peer-memory rocm:3b:00.0", "pci=0000:19:00.0", "no GPU rocm:0000:3b:00.0", r"rocm:0 \(0000:19:00.0\)"),
        ("--peer-memory cuda:0 --op write --size 1M", "memory=1000000", "CUDA_ERROR_OUT_OF_MEMORY", "smaller"),
        ("--memory cuda:0 --verify", "copy_error=214", r"copy from the GPU.*\(214\)", "Xid"),
        ("--memory cuda:0", "integrated", "integrated", "host memory"),
        ("--memory cuda:0", "init_error=34", r"\(34\)", "stub"),
        ("--memory rocm:0", "no_device", "hipErrorNoDevice", "/dev/kfd"),
    ],
)
def test_a_drivers_failure_is_named_and_the_run_does_not_move_to_the_host(line, words, message, hint):
    expect_failure(bench(f"--transport urma {line}", 1, env=gpus(words) | standin()), message, hint)


def test_a_drop_in_server_does_not_pass_its_host_memory_off_as_a_gpus():
    port, env = free_port(), gpus() | standin()
    with drop_in(f"urma_perftest write_bw -d standin0 -P {port} --bind_ip 127.0.0.1", env=env) as server:
        await_listener(port, server)
        result = bench(f"127.0.0.1:{port} --transport urma --op write --peer-memory cuda:0", 1, env=env)
    expect_failure(result, "in host memory, not in cuda:0", "its own flags")


@pytest.mark.rdma
def test_the_stand_in_alone_registers_as_peermem_would():
    result = on_soft_roce("--op write --size 5000 --memory cuda:0 --verify", gpus()).json
    expected = {"memory": "cuda:0", "peer_memory": "host", "gpu_registration": "peermem", "gpu_distance": "unknown"}
    # A source area and a target area, each of two pages.
    assert result["link"].items() >= (expected | {"inline_bytes": 0, "gpu_buffer_bytes": 4 * 4096}).items()
    assert int(result["link"]["gpu_buffer_address"], 16) % 65536 == 0
    assert "simulated" in result["steps"][0]["flags"]


@pytest.mark.rdma
@pytest.mark.parametrize(
    ("line", "adapter", "registration"),
    [
        ("--op echo --size 1,5000 --threads 2 --peer-memory rocm:0", "peermem,dmabuf", "peermem"),
        ("--echo-by write --immediate --gpu-registration dmabuf --peer-memory cuda:0", "peermem,dmabuf", "dmabuf"),
        ("--op read --depth 4 --queues 2 --region-per-queue --peer-memory rocm:0", "dmabuf", "dmabuf"),
        ("--op send --link-mode ud --depth 4 --pcie-mapping --peer-memory cuda:0", "peermem,dmabuf", "dmabuf-pcie"),
    ],
)
def test_the_cpu_never_touches_a_gpu_buffer(line, adapter, registration):
    process = on_soft_roce(f"{line} --memory cuda:0 --verify", gpus("untouchable") | shim(f"mlx5,{adapter}"))
    result = process.json
    assert (result["link"]["gpu_registration"], result["link"]["peer_gpu_registration"]) == (registration,) * 2
    assert [step["ops"] for step in result["steps"]] == [20 * step["threads"] for step in result["steps"]]
    exports = {"peermem": set(), "dmabuf": {"dma-buf"}, "dmabuf-pcie": {"dma-buf through BAR1"}}[registration]
    assert seen_by_shim(process) == {"open rxe0", "scatter to CQE off"} | exports


@pytest.mark.rdma
def test_data_direct_is_measured_from_its_own_function(two_sockets):
    function = "pci0000:80/0000:80:02.0/0000:90:00.0"
    add_function(two_sockets, function, node=1)
    env = gpus(f"untouchable,{TWO_GPUS}") | shim(f"mlx5,data_direct=/devices/{function}")
    process = on_soft_roce(f"--op write --memory cuda:1 --data-direct --verify --sysfs {two_sockets}", env)
    expected = {"gpu_registration": "data-direct", "device_pci": "0000:90:00.0", "gpu_distance": "PHB"}
    assert process.json["link"].items() >= expected.items()
    assert seen_by_shim(process) >= {"Data Direct", "dma-buf through BAR1"}


@pytest.mark.rdma
def test_a_far_gpu_and_acs_are_findings_at_either_end(two_sockets):
    line = f"--op write --memory cuda:8A:00.0 --peer-memory cuda:0 --sysfs {two_sockets}"
    result = on_soft_roce(line, gpus(TWO_GPUS)).json
    expected = {"memory": "cuda:1", "gpu_distance": "SYS", "peer_gpu_distance": "PIX", "peer_gpu_acs": "on"}
    assert result["link"].items() >= expected.items()
    subjects = {finding["code"]: finding["subjects"][1:] for finding in result["findings"]}
    assert subjects["far-gpu"] == ["rxe0", "0000:8a:00.0", "0000:14:00.0"]
    assert subjects["acs"] == ["rxe0", "0000:13:00.0", "0000:14:00.0", "0000:12:00.0"]


@pytest.mark.rdma
@second_adapter()
def test_the_default_adapter_is_the_nearest_to_the_gpu_and_not_the_fastest(two_sockets):
    add_function(two_sockets, "pci0000:80/0000:80:02.0/0000:90:00.0", node=1, adapter="rxe1")
    result = on_soft_roce(f"--op read --peer-memory cuda:0 --sysfs {two_sockets}", gpus(TWO_GPUS)).json
    link = result["link"]
    assert (link["memory"], link["peer_device"], link["peer_gpu_distance"]) == ("host", "rxe0", "PIX")
    # Only the server has loaded a stand-in.
    assert "simulated" in result["steps"][0]["flags"]


@pytest.mark.rdma
@pytest.mark.parametrize(
    ("line", "words", "message", "hint"),
    [
        (
            "--memory cuda:0",
            "untouchable",
            "nvidia-peermem is not loaded.*rxe0 does not support dma-buf",
            "modprobe.*mlx5",
        ),
        ("--memory cuda:0 --pcie-mapping", "version=12040", "12.4 has no PCIe mapping", "12.8"),
        ("--memory rocm:0", "untouchable,no_dmabuf", "amdkfd.*0x1000", "CONFIG_PCI_P2PDMA"),
    ],
)
def test_where_no_registration_works_each_ones_lack_is_named(line, words, message, hint):
    expect_failure(on_soft_roce(line, gpus(words), 1).json, message, hint)
