"""Where workers, queues and buffers go. The rdma tests need the two nodes of tests/rigs/rdma-vm, each with one CPU."""

import contextlib
import re
import signal
import subprocess
from pathlib import Path

import pytest
from clusters import NO_OUTLIERS, mesh, on_this_host
from fabric import standin
from harness import BRIEF, CPUS, PATIENCE_S, Process, Server, bench, run, strict_json, wait_for

VERBS = "--transport verbs --timeout 30"
# The process has nothing else of this size.
BUFFER_BYTES = 6 * 2**20


def nodes_of(end):
    return end["adapter_node"], end["worker_nodes"], end["buffer_nodes"]


def notes(result):
    return [finding["code"] for finding in result["findings"] if finding["code"] == "far-from-adapter"]


@pytest.mark.parametrize("command", ["bench", "link", "serve"])
def test_a_node_that_does_not_exist_is_refused(command):
    assert "no NUMA node 1000" in run(f"{command} --numa-node 1000", 2).err
    assert "--numa-node" in run(f"{command} --numa-node near", 2).err


def test_a_running_server_cannot_be_given_a_node(server):
    assert "--ssh" in run(f"bench {server.address} --peer-numa-node 0", 2).err


def test_what_is_not_known_has_a_reason():
    numa = bench(f"--op write --numa-node any {BRIEF}")["numa"]
    assert numa["client"]["requested"] == numa["server"]["requested"] == "any"
    assert numa["client"]["adapter_node"] is None and numa["server"]["worker_nodes"] is None
    for end in numa.values():
        assert {key for key in ("adapter_node", "worker_nodes", "buffer_nodes") if end[key] is None} == set(
            end["reasons"]
        )


@pytest.mark.skipif(len(CPUS) < 2, reason="needs two CPUs")
@pytest.mark.parametrize(("domain", "node", "worker"), [(0, 0, 0), (1, 1, 1), (2, 2, 0), (9, None, 1)])
def test_a_worker_follows_a_unifiedbus_device(tmp_path, domain, node, worker):
    # Node 2 has no CPUs, and is nearer to node 0.
    for number, (cpus, distances) in enumerate([(CPUS[0], "10 21 17"), (CPUS[1], "21 10 28"), ("", "17 28 10")]):
        (folder := tmp_path / f"devices/system/node/node{number}").mkdir(parents=True)
        (folder / "cpulist").write_text(f"{cpus}\n")
        (folder / "distance").write_text(f"{distances}\n")
    (folder := tmp_path / "class/ubcore/standin0/device").mkdir(parents=True)
    (folder / "numa").write_text(f"{domain:#04x}\n")
    line = f"--transport urma --device standin0 --op write --sysfs {tmp_path} {BRIEF}"
    result = bench(line, env=standin(), prefix=f"taskset -c {CPUS[0]},{CPUS[1]}")
    assert result["numa"]["client"]["adapter_node"] == node
    assert result["client_cpus"] == [CPUS[worker]]
    assert notes(result) == []


def system(line):
    subprocess.run(line.split(), check=True, timeout=PATIENCE_S)


@pytest.fixture(scope="module")
def adapters():
    """Soft-RoCE devices rxe_numa0 and rxe_numa1, on the PCI interfaces of those nodes."""
    for node in (0, 1):
        name, other = f"numa{node}", 1 - node
        Path(f"/proc/sys/net/ipv4/conf/{name}/accept_local").write_text("1")
        system(f"ip link set {name} up")
        system(f"ip address add 203.0.113.{node + 1}/24 dev {name}")
        system(f"ip neighbour add 203.0.113.{other + 1} lladdr 02:00:00:00:01:0{other} dev {name}")
        system(f"rdma link add rxe_{name} type rxe netdev {name}")
    yield
    for name in ("numa0", "numa1"):
        system(f"rdma link delete rxe_{name}")
        system(f"ip address flush dev {name}")
        system(f"ip link set {name} down")


def pinned_cpus(pid):
    """Of the threads that may run on one CPU only."""
    cpus = []
    for task in Path(f"/proc/{pid}/task").iterdir():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            cpus += re.findall(r"Cpus_allowed_list:\s(\d+)\n", (task / "status").read_text())
    return sorted(int(cpu) for cpu in cpus)


def memory_nodes(pid):
    """The nodes that hold the process's buffers, and those that hold the queues that it shares with the adapter."""
    buffers, queues = set(), set()
    for line in Path(f"/proc/{pid}/numa_maps").read_text().splitlines():
        pages = {int(node): int(count) for node, count in re.findall(r" N(\d+)=(\d+)", line)}
        if "uverbs" in line:
            queues |= pages.keys()
        elif "file=" not in line and 4096 * sum(pages.values()) >= BUFFER_BYTES:
            buffers.add(max(pages, key=pages.__getitem__))
    return buffers, queues


def watch(line, server_line="", **options):
    """The result of a run, and for each end what the kernel shows meanwhile: its CPUs, buffers and queues."""
    load = f"--size {BUFFER_BYTES} --qps 0.01 --wait sleep --no-explain --warmup 0 --duration 200"
    with (
        Server(server_line) as server,
        Process(f"bench {server.address} {VERBS} {load} {line} --json -", **options) as client,
    ):
        # A thread that connects is pinned too, but it is the process's first.
        def is_measuring():
            assert client.popen.poll() is None, client.err
            tasks = [task for task in Path(f"/proc/{client.pid}/task").iterdir() if task.name != str(client.pid)]
            return any(re.search(r"Cpus_allowed_list:\s\d+\n", (task / "status").read_text()) for task in tasks)

        wait_for(is_measuring, "the client's worker")
        seen = [(set(pinned_cpus(end.pid)), *memory_nodes(end.pid)) for end in (client, server)]
        client.signal(signal.SIGINT)
        return client.finish(130).json, *seen


@pytest.mark.rdma
def test_each_end_goes_to_the_node_of_its_own_adapter(adapters):
    # Without regard to nodes, the client would take CPU 1 and the server CPU 0.
    ours, theirs = 0, 1
    result, client, server = watch(f"--device rxe_numa{ours} --peer-device rxe_numa{theirs}")
    for name, seen, node in [("client", client, ours), ("server", server, theirs)]:
        assert seen == ({node}, {node}, {node})
        assert nodes_of(result["numa"][name]) == (node, [node], [node])
    assert result["link"]["numa_node"] == ours
    assert notes(result) == []


@pytest.mark.rdma
def test_memory_stays_with_the_adapter_when_a_named_cpu_is_far_or_there_is_no_worker(adapters):
    result, client, server = watch("--device rxe_numa1 --op write --cpus 0")
    assert (client, server) == (({0}, {1}, {1}), (set(), {1}, {1}))
    assert [nodes_of(end) for end in result["numa"].values()] == [(1, [0], [1]), (1, None, [1])]
    assert notes(result) == ["far-from-adapter"]


@pytest.mark.rdma
def test_a_named_node_outranks_the_adapters(adapters):
    result, client, server = watch("--device rxe_numa1 --op write --numa-node 0", "--numa-node 0")
    assert (client, server) == (({0}, {0}, {0}), (set(), {0}, {0}))
    assert nodes_of(result["numa"]["client"]) == (1, [0], [0])


@pytest.mark.rdma
def test_tcp_follows_its_interface_and_keeps_buffers_beside_their_workers(adapters, token):
    with Server(f"--listen 203.0.113.1 --token-file {token}") as server:
        numa = bench(f"203.0.113.1:{server.port} --token-file {token} --timeout 30 --iters 5 --warmup 0")["numa"]
    assert [nodes_of(end) for end in numa.values()] == [(0, [0], [0]), (0, [1], [1])]


@pytest.mark.rdma
def test_a_cpuset_may_exclude_the_adapters_node(adapters, tmp_path):
    system(f"mount -t cgroup -o cpuset cpuset {tmp_path}")
    try:
        (group := tmp_path / "far").mkdir()
        for name in ("cpuset.cpus", "cpuset.mems"):
            (group / name).write_text("0")
        enter = f"""sh -c 'echo $$ > {group}/cgroup.procs && exec "$@"' sh"""
        result = bench(f"{VERBS} --device rxe_numa1 --op write --iters 5 --warmup 0", prefix=enter)
        group.rmdir()
    finally:
        system(f"umount {tmp_path}")
    assert nodes_of(result["numa"]["client"]) == (1, [0], [0])
    assert "numa_node" not in result["link"]
    assert notes(result) == ["far-from-adapter"]


@pytest.mark.rdma
def test_ends_that_share_an_adapter_spill_rather_than_share_its_one_cpu(adapters, tmp_path):
    with Process(f"link {VERBS} --device rxe_numa0 --json {tmp_path}/link.json") as link:
        link.await_text(r"\nidle ")
        link.signal(signal.SIGINT)
        link.finish(130)
    result = strict_json((tmp_path / "link.json").read_text())
    numa = result["runs"][0]["result"]["numa"]
    assert sorted(nodes_of(end) for end in numa.values()) == [(0, [0], [0]), (0, [1], [0])]
    assert notes(result) == ["far-from-adapter"]


@pytest.mark.rdma
def test_a_mesh_drives_each_rail_from_its_own_node(adapters):
    # Open MPI refuses the guest's own host name, "(none)".
    named_host = """unshare --uts sh -c 'hostname guest && exec "$@"' sh"""
    # The node check is right that these two ports have a lower MTU than the guest's own.
    result = mesh(
        f"{VERBS} --device rxe_numa0,rxe_numa1 --size 4K --probe none --waive mtu {NO_OUTLIERS}",
        f"{named_host} {on_this_host(2)} --mca pml ob1",
    )
    for node, rail in enumerate(result["rails"]):
        assert [nodes_of(port["numa"]) for port in rail["ports"]] == [(node, [node], [node])] * 2
    assert (len(result["rails"]), result["findings"]) == (2, [])
