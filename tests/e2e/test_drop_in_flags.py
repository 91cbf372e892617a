"""Every supported flag runs on Soft-RoCE or the URMA stand-in, and with -d tcp is either applied or named."""

import contextlib
import functools
import json
import re
import signal
import subprocess
from pathlib import Path

import pytest
from fabric import await_listener, drop_in, pair, rows, run_pair, standin, with_host, with_port
from flag_cases import (
    GPU_PCI,
    PERFTEST_CASES,
    RXE_ADDRESS,
    RXE_IPV6_ADDRESS,
    URMA_CASES,
    URMA_ON_HUGE_PAGES,
    URMA_OVER_UB,
)
from harness import BUILD, PATIENCE_S, free_port, run, wait_for

STANDINS = standin("trace,device=standin0,device=bonding_dev_0") | {
    "RACKGAUGE_CUDA_LIB": str(BUILD / "standin" / "libcuda.so.1"),
    "RACKGAUGE_HIP_LIB": str(BUILD / "standin" / "libamdhip64.so.6"),
    "RACKGAUGE_GPU_STANDIN": ",".join(f"pci={address}" for address in GPU_PCI),
}

# These mean the same without an adapter, so -d tcp does not name them.
NEED_NO_ADAPTER = """
    --all --atomic_type --bidirectional --burst_size --CPU-freq --cpus --cpu_util --disable_numa --duration --events
    --ipv6-addr --iters --limit_bw --limit_msgrate --margin --noPeak --numa_node --output --perform_warm_up --pin_cores
    --rate_limit --rate_limit_type --rate_units --report_gbits --report-histogram --report-unsorted --run_infinitely
    --size --tclass --tos --tx-depth --use_old_post_send
    --bidirection --bw-only --bw_unit --cpu_freq_f --credit_threshold --dev --dscp --enable_ipv6 --inf_period_ms
    --infinite --jfs_depth --mgmt --mgmt_proto --mode --no_peak --pair_num --qps --sweep --sweep-duration --threads
    --use_jfce --warm_up
"""


@functools.cache
def long_names(program):
    """The long name of each spelling that the help lists."""
    listed = re.findall(r"^  (?:(-\w), |    )(--[\w-]+)", run(f"{program} -h").out, re.MULTILINE)
    return {spelling: name for letter, name in listed for spelling in (letter, name) if spelling}


def flags_in(line):
    program, *words = line.split()
    spellings = [word.partition("=")[0] if word[:2] == "--" else word[:2] for word in words if word[0] == "-"]
    return {long_names(program)[spelling] for spelling in spellings}


def unapplied_in(text):
    return set(re.findall(r"--[\w-]+", " ".join(re.findall(r"not applied: (.*?) \(", text))))


def both_lines(case, device, host, port):
    """The server's and the client's. Later flags win, so a case may name another adapter."""
    program, _, flags = case.line.partition(" ")
    line = f"{program} {flags} -d tcp" if device == "tcp" else f"{program} -d {device} {flags}"
    line = f"{with_port(line, port)} --timeout 30 --out_json --out_json_file"
    if "--mgmt_addr" in line:
        return f"{line} server.json", with_host(f"{line} client.json --mgmt_addr fd00::2", "fd00::1")
    source = f"--bind_source_ip {host} --source_ip {host}" if program.startswith("ib_") else ""
    return f"{line} server.json --bind_ip {host}", with_host(f"{line} client.json {source}", host)


def run_case(case, device, folder, host="127.0.0.1"):
    """Returns the server and the client, once they have ended."""
    port = free_port() % 1000 + 1 if "--mgmt_addr" in case.line else free_port()
    endless = "--run_infinitely" in case.line
    status = 1 if case.refusal and device != "tcp" else 0
    lines = both_lines(case, device, host, port)
    with contextlib.ExitStack() as ends:
        server = ends.enter_context(drop_in(lines[0], env=STANDINS, cwd=folder))
        if device == "tcp":
            await_listener(port, server)
        elif "--mgmt_addr" in case.line:
            server.await_text("Waiting")
        if status and "--use_data_direct" in case.line:
            # A server that has no such adapter does not begin to listen.
            return server.finish(1), server
        client = ends.enter_context(drop_in(lines[1], env=STANDINS, cwd=folder))
        if endless:
            wait_for(lambda: len(rows(client.out)) >= 2, "two rows")
            client.signal(signal.SIGINT)
        client.finish(130 if endless else status), server.finish(status)
    assert "rule broken" not in client.err + server.err
    return server, client


def check_case(case, device, folder, host="127.0.0.1"):
    server, client = run_case(case, device, folder, host)
    if case.refusal:
        assert re.search(case.refusal, server.err) and not rows(client.out)
        return
    assert tuple(rows(client.out)[-1][: len(case.starts)]) == case.starts
    for end in ("client", "server"):
        document = json.loads((folder / f"{end}.json").read_text())
        assert document["results"]["n_iterations"] > 0
        assert document["test_info"].items() >= case.facts.items()
    assert [pattern for pattern in case.says if not re.search(pattern, client.err + server.err)] == []
    assert unapplied_in(client.err) == set(case.unapplied.split())


def each_of(cases):
    return pytest.mark.parametrize("case", cases, ids=[case.line[:50] for case in cases])


@pytest.mark.parametrize(
    ("programs", "cases"),
    [
        (["ib_write_bw"], PERFTEST_CASES),
        (["urma_perftest", "ub_bench"], [*URMA_CASES, URMA_ON_HUGE_PAGES, URMA_OVER_UB]),
    ],
    ids=["perftest", "urma"],
)
def test_every_supported_flag_has_a_case(programs, cases):
    tested = {flag for case in cases for line in both_lines(case, "any", "host", 1) for flag in flags_in(line)}
    for program in programs:
        assert run(f"{program} -V").out.startswith("Version: ")
        assert set(long_names(program).values()) - tested == {"--help", "--version"}


@each_of([*URMA_CASES, URMA_OVER_UB])
def test_on_the_urma_stand_in(case, tmp_path):
    check_case(case, "standin0", tmp_path)


@each_of([*PERFTEST_CASES, *URMA_CASES, URMA_ON_HUGE_PAGES])
def test_without_an_adapter_each_flag_is_applied_or_named(case, tmp_path):
    if re.search("--use_(cuda|rocm)", case.line):
        assert re.search("--use_(cuda|rocm).* needs an adapter", run(f"{case.line} -d tcp 127.0.0.1", 2).err)
        return
    _, client = run_case(case, "tcp", tmp_path)
    expected = flags_in(case.line) - set(NEED_NO_ADAPTER.split()) | set(case.unapplied.split())
    assert unapplied_in(client.err) == expected


def test_a_server_names_the_flags_that_the_clients_replace():
    line = "urma_perftest write_bw -d standin0 -n 10 -s 64 -l 2"
    server, client = run_pair(f"{line} -E 9", f"{line} -E 10 -I 32 -O 1", env=standin())
    assert (unapplied_in(server.err), unapplied_in(client.err)) == ({"--err_timeout", "--inline_size"}, set())


def test_tcp_takes_the_traffic_class_and_the_source_address(tmp_path):
    line = "ib_write_bw -d tcp -n 5 -R -T 104"
    port = free_port()
    with drop_in(f"{line} -p {port} --bind_ip 127.0.0.1") as server:
        await_listener(port, server)
        run(f"{line} -p {port} --bind_source_ip 127.0.0.9 --out_json 127.0.0.1", cwd=tmp_path)
        server.finish()
    facts = json.loads((tmp_path / "perftest_out.json").read_text())["test_info"]
    assert facts.items() >= {"dscp": 26, "peer_dscp": 26, "address": "127.0.0.9"}.items()


def ip(line):
    subprocess.run(["ip", *line.split()], check=True, timeout=PATIENCE_S)


@pytest.fixture(scope="module")
def huge_pages_and_ipv6():
    reserve = Path("/sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages")
    reserve.write_text("16")
    ip(f"address add {RXE_IPV6_ADDRESS}/64 dev dummy0 nodad")
    yield
    ip(f"address delete {RXE_IPV6_ADDRESS}/64 dev dummy0")
    reserve.write_text("0")


@pytest.mark.rdma
@pytest.mark.usefixtures("huge_pages_and_ipv6")
@each_of([*PERFTEST_CASES, URMA_ON_HUGE_PAGES])
def test_in_the_emulated_pc(case, tmp_path):
    check_case(case, "rxe0" if case.line.startswith("ib_") else "standin0", tmp_path, RXE_ADDRESS)


@pytest.mark.rdma
def test_each_end_keeps_its_own_memory(tmp_path):
    """The size is that of Azure's health check, which looks for it in the row alone."""
    line = "ib_write_bw -s 8388608 -n 1 --timeout 30 --out_json"
    server_line = f"{line} --out_json_file=server.json --use_rocm=0"
    lines = f"{line} --use_cuda_bus_id={GPU_PCI[1]}", server_line
    server, client = run_pair(*lines, host=RXE_ADDRESS, env=STANDINS, cwd=tmp_path)
    for file, own in (("perftest_out.json", "cuda:1"), ("server.json", "rocm:0")):
        assert json.loads((tmp_path / file).read_text())["test_info"]["memory"] == own
    assert "CUDA device 1: PCIe address is 3B:00\n\nPicking device No. 1\n" in client.out
    assert json.loads((tmp_path / "server.json").read_text())["test_info"]["Use_ROCm_memory"] == "ON"
    assert "Using ROCm Device with ID: 0" in server.out
    for end in (server, client):
        assert re.search(r"allocated \d+ bytes of GPU buffer at 0x", end.out)
        assert [text.split()[0] for text in (end.out + end.err).splitlines() if "8388608" in text] == ["8388608"]
        assert not re.search("error|fail", end.out + end.err, re.IGNORECASE)


@pytest.mark.rdma
def test_each_end_has_its_own_node_and_lowers_its_mtu():
    """The emulated PC has CPU 0 on node 0, and CPU 1 on node 1."""
    line = "ib_write_bw -s 64 -n 5 -m 4096 --timeout 30"
    ip("link set dummy0 mtu 1500")
    try:
        server, client = run_pair(f"{line} --numa_node 0 --cpus 1", f"{line} --numa_node 1", host=RXE_ADDRESS)
    finally:
        ip("link set dummy0 mtu 4200")
    for end, node in ((server, 1), (client, 0)):
        assert "-m/--mtu is lowered to 1024" in end.err
        assert re.search(f"mtu_bytes 1024;.* numa_node {node}", end.err)
    assert (unapplied_in(server.err), unapplied_in(client.err)) == (set(), {"--numa_node"})


@pytest.mark.rdma
def test_a_servers_partition_holds_at_its_end():
    """Soft-RoCE's table has one entry."""
    line = "ib_write_bw -s 64 -n 5 --timeout 30"
    with pair(line, f"{line} --pkey_index 1", host=RXE_ADDRESS) as ends:
        for end in ends:
            assert "--pkey_index" in end.finish(1).err
