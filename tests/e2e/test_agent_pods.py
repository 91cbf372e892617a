"""The agent's source `pods` against a real gRPC server, and the example's DaemonSet."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from agents import Agent, once
from canned_host import CannedHost, put, under
from harness import PATIENCE_S, Process, run, wait_for
from nvidia_gpus import nvidia

pytestmark = pytest.mark.clients

ROOT = Path(__file__).resolve().parents[2]
COUNT = "rackgauge_kubelet_pods"


class Kubelet(Process):
    def __init__(self, folder):
        self.home = Path(folder)
        self.flag = f"--pod-resources-socket {folder}/kubelet.sock"
        super().__init__(f"{Path(__file__).with_name('kubelet.py')} {folder}", program=sys.executable)
        self.await_text("serving")

    def answer(self, *pods, **plan):
        put(self.home, {"plan.json": json.dumps({"pods": pods} | plan)})

    def sample(self, line="--only pods", **options):
        return once(f"{line} {self.flag}", **options)["pods"]


@pytest.fixture(scope="module")
def kubelet():
    with tempfile.TemporaryDirectory() as folder, Kubelet(folder) as server:
        yield server


@pytest.fixture
def gpus(tmp_path):
    """Four, whose minor numbers run against their indexes. The last has two MIG devices.

    With GPM, as on real GPUs, the first reading takes so long that the kubelet answers before it ends.
    """
    for index in range(4):
        files = {"uuid": f"GPU-{index}", "minor": 3 - index, "busy": 10 * (index + 1), "gpm/2": 50}
        put(tmp_path, under(f"gpus/{index}", files))
    put(tmp_path, under("gpus/3", {"mig": 1, "mig0/uuid": "MIG-x", "mig4/uuid": "MIG-y"}))
    return nvidia(tmp_path / "gpus")


def pod(name, *ids, resource="nvidia.com/gpu", namespace="ml"):
    """As the kubelet does, it lists each device apart, and once for each NUMA node that it is near."""
    devices = [
        {"resource_name": resource, "device_ids": [each], "topology": {"nodes": [{"ID": node}]}}
        for each in ids
        for node in range(2)
    ]
    containers = [{"name": "sidecar"}, {"name": "main", "devices": devices, "cpu_ids": [2, 3]}]
    return {"name": name, "namespace": namespace, "containers": containers}


def claiming_pod(name, driver, device):
    claim = {"claim_name": "c", "claim_resources": [{"driver_name": driver, "pool_name": "n", "device_name": device}]}
    return {"name": name, "namespace": "ml", "containers": [{"name": "main", "dynamic_resources": [claim]}]}


def holder(gpu, name, namespace="ml"):
    labels = f'container_name="main",gpu="{gpu}",pod_name="{name}",pod_namespace="{namespace}"'
    return f"rackgauge_nvidia_pod_info{{{labels}}}"


def family(values, name):
    return {key: value for key, value in values.items() if key.startswith(name)}


def test_each_gpu_gets_its_pods(kubelet, gpus):
    kubelet.answer(
        pod("train", "GPU-0", "GPU-1"),
        pod("slices", "GPU-2::0", "GPU-2::5", resource="nvidia.com/gpu.shared"),
        pod("slices", "GPU-2::1", resource="nvidia.com/gpu.shared", namespace="lab"),
        pod("mig", "MIG-y", resource="nvidia.com/mig-1g.10gb"),
        pod("gke", "nvidia0/gi1"),
        claiming_pod("dra", "gpu.nvidia.com", "gpu-0-mig-1g10gb-19-0"),
        pod("storage", "0", "1", "2", resource="rdma/hca"),
        pod("web"),
    )
    document = run(f"agent --once --json - --only nvidia,pods --dynolog-keys {kubelet.flag}", env=gpus).json
    source = document["sources"][1]
    assert (source["state"], source["reason"], source["values"][COUNT]) == ("ok", None, 8)
    holders = [(0, "train"), (1, "train"), (2, "slices"), (2, "slices", "lab"), (3, "mig"), (3, "gke"), (3, "dra")]
    assert family(source["values"], "rackgauge_nvidia_") == {holder(*each): 1 for each in holders}
    devices = 'rackgauge_pod_devices{container_name="main",pod_name="storage",pod_namespace="ml",resource="rdma/hca"}'
    assert source["values"][devices] == 3
    assert [(gpu["pod_namespace"], gpu["pod_name"], gpu["container_name"]) for gpu in document["gpus"]] == [
        ("ml", "train", "main"),
        ("ml", "train", "main"),
        ("lab", "slices", "main"),
        ("ml", "dra", "main"),
    ]


def test_the_documented_queries_join_under_the_labels_of_kubernetes_discovery(kubelet, gpus, tmp_path):
    kubelet.answer(pod("train", "GPU-0", "GPU-1"), pod("a", "GPU-2::0", "GPU-2::1"), pod("b", "GPU-2::2"))
    sources = once(f"--only nvidia,pods {kubelet.flag}", env=gpus)
    target = 'instance="n1",namespace="rackgauge",pod="agent-x",container="agent"'
    series = [
        {"series": key.replace("{", f"{{{target},") if "{" in key else f"{key}{{{target}}}", "values": f"{value}"}
        for source in sources.values()
        for key, value in source["values"].items()
    ]
    by_pod, unheld = re.findall(r"```promql\n(.*?)```", (ROOT / "docs/reference/jobs.md").read_text(), re.DOTALL)[:2]
    means = {"train": 15, "a": 30, "b": 30}
    cases = [
        {
            "expr": f"round(100 * ({by_pod}))",
            "exp_samples": [{"labels": f'{{pod_namespace="ml",pod_name="{n}"}}', "value": v} for n, v in means.items()],
        },
        {"expr": f"count by (gpu) ({unheld})", "exp_samples": [{"labels": '{gpu="3"}', "value": 1}]},
    ]
    put(tmp_path, {"cases.yml": json.dumps({"tests": [{"input_series": series, "promql_expr_test": cases}]})})
    command = ["promtool", "test", "rules", tmp_path / "cases.yml"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S)
    assert done.returncode == 0, done.stdout + done.stderr


def test_amd_cards_and_their_partitions(kubelet, tmp_path):
    for number, address in enumerate(["0000:19:00.0", "0001:c5:00.0"]):
        (tmp_path / f"class/drm/card{number}").mkdir(parents=True)
        (tmp_path / f"class/drm/card{number}/device").symlink_to(f"../../../devices/{address}")
    partition = f"cpu_cores_count 0\nlocation_id {0xC5 << 8 | 3}\ndomain 1\ndrm_render_minor 139"
    put(tmp_path, {"class/kfd/kfd/topology/nodes/5/properties": partition})
    put(tmp_path, under("devices/platform/amdgpu_xcp_9/drm", {"card11/dev": "226:11", "renderD139/dev": "226:139"}))
    kubelet.answer(
        pod("whole", "0000:19:00.0", resource="amd.com/gpu"),
        pod("part", "amdgpu_xcp_9", resource="amd.com/cpx_nps4"),
        claiming_pod("dra", "gpu.amd.com", "gpu-0-128"),
        claiming_pod("dra-part", "gpu.amd.com", "gpu-11-139"),
    )
    found = family(kubelet.sample(f"--only pods --sysfs {tmp_path}")["values"], "rackgauge_amdgpu_pod_info")
    assert {re.search(r'card="(.*?)".*pci="(.*?)",pod_name="(.*?)"', key).groups() for key in found} == {
        ("card0", "0000:19:00.0", "whole"),
        ("card1", "0001:c5:00.0", "part"),
        ("card0", "0000:19:00.0", "dra"),
        ("card1", "0001:c5:00.0", "dra-part"),
    }


def test_a_gpu_that_nvml_does_not_show_is_an_error_and_is_given_to_no_other(kubelet, gpus):
    kubelet.answer(pod('a"\n', "GPU-0"), pod("hidden", "GPU-9"))
    source = kubelet.sample("--only nvidia,pods", env=gpus)
    assert family(source["values"], "rackgauge_nvidia_") == {holder(0, r"a\"\n"): 1}
    assert source["errors"] > 0 and "ml/hidden holds GPU-9" in source["reason"]


@pytest.mark.parametrize(
    ("plan", "count", "words"),
    [
        ({}, 0, None),
        ({"limited": 2}, 0, None),
        # Many times HTTP/2's window.
        ({"pods": [{"name": "n" * 253}] * 2000}, 2000, None),
        ({"status": "RESOURCE_EXHAUSTED"}, None, "100 calls a second"),
        ({"status": "UNIMPLEMENTED"}, None, "Kubernetes 1.20"),
        ({"status": "INTERNAL"}, None, "status 13 (as planned)"),
        ({"hex": "0a000a05"}, None, "damaged"),
    ],
    ids=["empty", "limited", "long", "exhausted", "unimplemented", "internal", "damaged"],
)
def test_the_kubelets_answers(kubelet, plan, count, words):
    kubelet.answer(**plan)
    source = kubelet.sample()
    assert (source["state"], source["values"]) == (("failed", {}) if words else ("ok", {COUNT: count}))
    assert words is None or words in source["reason"]


def test_an_answer_beyond_the_limit_is_refused(kubelet):
    kubelet.answer(hex="00", times=(16 << 20) + 1)
    with Agent(f"--only pods {kubelet.flag}") as agent:
        agent.await_text(r"pods: failed .*larger than 16 MiB")


def test_no_pod_outlives_its_listing_or_its_kubelet(gpus, tmp_path):
    def awaits_owner(name):
        """Both in /metrics and in dynolog's keys."""

        def recorded():
            lines = [json.loads(line) for line in agent.out.split("\n")[:-1]]
            return [line["gpus"][0]["pod_name"] for line in lines if "gpus" in line][-1:]

        wait_for(lambda: list(family(agent.scrape(), "rackgauge_nvidia_pod")) == [holder(0, name)] * bool(name), name)
        wait_for(lambda: recorded() == [name], name)

    with tempfile.TemporaryDirectory() as folder:
        line = f"--only load,nvidia,pods --period pods=70ms --pod-resources-socket unix://{folder}/kubelet.sock"
        with Agent(f"{line} --json - --dynolog-keys", interval="100ms", env=gpus) as agent:
            agent.await_state("pods", "absent")
            assert "nghttp2" not in Path(f"/proc/{agent.pid}/maps").read_text()
            with Kubelet(folder) as first:
                for name in ["old", None, "new"]:
                    first.answer(*[pod(name, "GPU-0")] * bool(name))
                    awaits_owner(name)
                assert "nghttp2" in Path(f"/proc/{agent.pid}/maps").read_text()
            # It was killed, and has left its socket.
            agent.await_state("pods", "failed")
            awaits_owner(None)
            with Kubelet(folder) as second:
                awaits_owner("new")
                second.signal(signal.SIGSTOP)
                before = agent.scrape()['rackgauge_source_samples_total{source="load"}']
                awaits_owner(None)
                # The owner goes after a second, which is ten intervals.
                assert agent.scrape()['rackgauge_source_samples_total{source="load"}'] >= before + 3
                agent.await_text("pods: failed .*did not answer in time")
                second.signal(signal.SIGCONT)
                awaits_owner("new")
                os.unlink(f"{folder}/kubelet.sock")
                awaits_owner(None)
                agent.await_state("pods", "failed")


def test_a_gpu_that_is_lost_keeps_its_pod(kubelet, gpus, tmp_path):
    kubelet.answer(pod("train", "GPU-1"))
    # Without GPM a reading is quick, and so is the rest after it.
    for index in range(4):
        shutil.rmtree(tmp_path / f"gpus/{index}/gpm")
    with Agent(f"--only nvidia,pods --period pods=20ms {kubelet.flag}", env=gpus) as agent:
        agent.await_series(holder(1, "train"))
        put(tmp_path, {"gpus/1/handle": "error 15"})
        agent.await_series('rackgauge_nvidia_up{gpu="1"}', lambda up: up == 0)
        kubelet.answer(pod("train", "GPU-1"), pod("web"))
        assert holder(1, "train") in agent.await_series(COUNT, lambda count: count == 2)


def test_an_index_names_no_gpu_once_the_driver_numbers_them_anew(kubelet, gpus, tmp_path):
    kubelet.answer(pod("by-index", "2"), pod("by-uuid", "GPU-0"))
    for index in range(4):
        shutil.rmtree(tmp_path / f"gpus/{index}/gpm")
    with Agent(f"--only nvidia,pods --period pods=20ms {kubelet.flag}", env=gpus) as agent:
        agent.await_series(holder(2, "by-index"))
        (tmp_path / "gpus/3").rename(tmp_path / "gone")
        series = agent.await_series('rackgauge_source_errors_total{source="pods"}', lambda errors: errors > 0)
    assert [key for key in series if key.startswith("rackgauge_nvidia_pod_info")] == [holder(0, "by-uuid")]


def test_a_socket_that_the_user_may_not_use_is_forbidden(kubelet):
    kubelet.answer()
    socket = kubelet.home / "kubelet.sock"
    socket.chmod(0o555)
    try:
        source = kubelet.sample(prefix="setpriv --bounding-set=-all" if os.geteuid() == 0 else "")
    finally:
        socket.chmod(0o755)
    assert source["state"] == "forbidden" and "as root" in source["reason"]


@pytest.mark.parametrize("path", ["''", "/" + "x" * 107], ids=["empty", "long"])
def test_a_path_that_no_socket_can_have_is_refused(path):
    assert "107 bytes" in run(f"agent --once --only pods --pod-resources-socket {path}", 2).err


def test_the_daemonset_starts_the_agent_on_what_it_mounts(kubelet, gpus, tmp_path):
    # Imported here, since only this suite's packages bring it.
    import yaml

    _, daemon_set = yaml.safe_load_all((ROOT / "examples/kubernetes/daemonset.yaml").read_text())
    spec = daemon_set["spec"]["template"]["spec"]
    [container] = spec["containers"]
    host = CannedHost(tmp_path)
    stand_ins = {"/proc": host.proc, "/sys": host.sys, "/var/lib/kubelet/pod-resources": kubelet.home}
    volumes = {each["name"]: stand_ins.get(each.get("hostPath", {}).get("path"), tmp_path) for each in spec["volumes"]}
    mounts = {each["mountPath"]: volumes[each["name"]] for each in container["volumeMounts"]}

    def outside(path):
        mount = max((mount for mount in mounts if Path(path).is_relative_to(mount)), key=len)
        return str(mounts[mount] / Path(path).relative_to(mount))

    command, *flags = container["args"]
    flags = [re.sub(r"(?<==)/.*", lambda path: outside(path.group()), flag) for flag in flags]
    flags.remove(f"--listen=:{container['ports'][0]['containerPort']}")
    kubelet.answer(pod("train", "GPU-0"))
    with Process(shlex.join([command, *flags, "--listen=127.0.0.1:0", "--json=-"]), env=gpus) as agent:
        agent.await_text(re.escape(json.dumps(holder(0, "train"))))
        agent.await_text('"node_memory_MemTotal_bytes": 16384000000')
