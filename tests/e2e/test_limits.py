"""Under a cap on memory: each limit of docs/reference/limits.md just above it, and jobs of ten times the usual size."""

import gzip
import json
import os
import shutil
import struct

import pytest
from agents import Agent, Kineto, call, connect, once
from canned_host import CannedHost, put
from cpus import ZEN3
from fabric import standin
from harness import Server, bench, run
from jobs import STORED
from nodes import Node
from rgp_files import Capture, Rdna, rdf, save, zstd_frame
from rgp_perfetto import Trace
from test_serve import RawClient

pytestmark = pytest.mark.footprint

MIB = 1 << 20
CAPPED = {"prefix": f"prlimit --data={256 * MIB}", "env": standin()}
URMA = "--transport urma --device standin0"
ALONE = "agent --listen off --socket off --no-kineto"


@pytest.mark.parametrize(
    ("line", "limit"),
    [
        (f"bench --size {64 * MIB + 1}", "64 MiB"),
        ("bench --threads 1025", "1024"),
        ("bench --depth 65537", "65536"),
        ("bench --threads 65 --size 64M", "4 GiB"),
        ("bench --size 64M --depth 1025", "64 GiB"),
        (f"bench {URMA} --op write --size 64M --queues 1025 --depth 1025", "64 GiB"),
        (f"bench {URMA} --queues 16385", "16384"),
        (f"bench {URMA} --post-list 16385", "16384"),
        ("ib_write_bw -d tcp -q 513 -t 128 127.0.0.1", "65536"),
        ("urma_perftest write_bw -d tcp --pair_num 257 -S 127.0.0.1", "256"),
        ("bench --qps 10.1G", "10G"),
        ("bench --qps 0.0000009", "0.000001"),
        ("bench --qps 1G --arrival burst:4294967296", "4294967295"),
        (f"bench --iters {10**15 + 1}", str(10**15)),
        (f"bench --qps 1 --iters {90 * 86400 + 1}", "90 days"),
        (f"bench --duration {90 * 86400 + 1}", "7776000 s"),
        ("bench --sweep 1,2 --sweep-duration 999us", "1.00 ms"),
        ("bench --timeout 3601", "3600 s"),
        ("bench --timeout 9ms", "10.0 ms"),
        ("bench --sweep 1:10001:1", "10000 steps"),
        ("bench --sweep 1:100:1 --size 1,2 --repeat 51", "10000 steps"),
        ("bench --cpus 8192", "below 8192"),
        ("bench --rate 10001%", "10000%"),
        (f"bench --transport tcp --send-buffer {512 * MIB + 1}", str(512 * MIB)),
        ("bench --transport udp --receive-buffer 4095", "4096"),
        ("bench --transport udp --size 3", "4 or more"),
        ("ib_write_lat -d tcp -H -n 10000001 127.0.0.1", "10000000"),
        ("link --expect 1000.001Tbit/s", "1000Tbit/s"),
        ("link --expect 999bit/s", "1kbit/s"),
        ("check --timeout 3601", "3600 s"),
        ("check --timeout 99ms", "100 ms"),
        ("mesh --pattern many-to-one --senders 129", "128"),
        ("mesh --retests 100", "99"),
        ("mesh --hosts 'n[1-262145]'", "262144"),
        ("stat -I 999us -- true", "1.00 ms"),
        ("stat -r 10001 true", "10000"),
        ("profile -F 100001 true", "100000"),
        ("rgp export absent -o /dev/null --instructions 100000001", "100000000"),
        ("rgp info absent --top 1001", "1000"),
        ("rgp repair absent -o /dev/null --shader-clock 20.001GHz", "20 GHz"),
        ("rgp repair absent -o /dev/null --memory-clock 999999", "1 MHz"),
        (f"{ALONE} --interval 86401", "86400 s"),
        (f"{ALONE} --period load=999us", "1.00 ms"),
        (f"{ALONE} --history {(1 << 30) + 1}", "1G"),
        (f"{ALONE} --queue 1000001", "1000000"),
        (f"{ALONE} --record absent/r.jsonl --rotate-size 65535", "64 KiB"),
        (f"{ALONE} --record absent/r.jsonl --rotate-size {(1 << 40) + 1}", "1024 GiB"),
        (f"{ALONE} --record absent/r.jsonl --rotate-age 101d", "8640000 s"),
        (f"{ALONE} --record absent/r.jsonl --rotate-size 1M --rotate-keep 10001", "10000"),
        (f"agent --listen off --no-kineto --socket /{'s' * 107}", "107"),
        ("trace pytorch --duration 86401", "86400 s"),
    ],
)
def test_a_flag(line, limit):
    assert limit in run(line, 2, **CAPPED).err


def sparse(path, size):
    path.touch()
    os.truncate(path, size)
    return path


@pytest.mark.parametrize(
    ("line", "size", "limit"),
    [
        ("bench --token-file", 4096, "4 KiB"),
        ("agent --once --config", MIB, "1 MiB"),
        (f"{ALONE} --otlp https://127.0.0.1:1 --otlp-ca-cert", 16 * MIB, "16 MiB"),
        ("mesh --hosts localhost,localhost --topology", 64 * MIB, "64 MiB"),
    ],
)
def test_a_file_of_settings(tmp_path, line, size, limit):
    assert limit in run(f"{line} {sparse(tmp_path / 'file', size + 1)}", 2, **CAPPED).err


@pytest.mark.parametrize(
    ("flag", "lines", "limit"),
    [
        ("--hosts @", ["localhost"] * 32769, "32768"),
        ("--topology ", [f"SwitchName=s{number} Nodes=n{number}" for number in range(65537)], "65536"),
        ("--topology ", [f"SwitchName=s{number} Nodes=r{number}n[1-246724]" for number in range(17)], "4194304"),
    ],
    ids=["ranks", "switches", "hosts"],
)
def test_a_list_for_a_mesh(tmp_path, flag, lines, limit):
    (tmp_path / "list").write_text("\n".join(lines))
    hosts = "" if "hosts" in flag else "--hosts localhost,localhost"
    assert limit in run(f"mesh {hosts} {flag}{tmp_path}/list", 2, **CAPPED).err


def test_a_baseline(tmp_path):
    node = Node.server(tmp_path, rails=1, gpu=None)
    flag = node.baseline()
    saved = json.loads((tmp_path / "baseline.json").read_text())
    saved["inventory"]["pci"] = saved["inventory"]["pci"][:1] * 1025
    (tmp_path / "baseline.json").write_text(json.dumps(saved))
    assert "1024" in run(f"check {node.flags} {flag}", 1, **CAPPED).err


def chain(length):
    links = [{"MetricName": f"m{number}", "MetricExpr": f"m{number + 1} + 1"} for number in range(length)]
    return [*links, {"MetricName": f"m{length}", "MetricExpr": "1"}]


@pytest.mark.parametrize(
    ("entries", "limit"),
    [
        (None, "64 MiB"),
        ([{"MetricName": "m0", "MetricExpr": "1+" * (MIB // 2) + "1"}], "1 MiB"),
        ([{"MetricName": "m0", "MetricExpr": "(" * 201 + "1" + ")" * 201}], "200"),
        (chain(201), "200"),
    ],
    ids=["file", "length", "nesting", "chain"],
)
def test_a_table(tmp_path, entries, limit):
    shutil.copytree(STORED / "tables", tmp_path, dirs_exist_ok=True)
    file = tmp_path / "x86/sample/core.json"
    if entries:
        file.write_text(json.dumps(entries))
    else:
        sparse(file, 64 * MIB + 1)
    assert limit in run(f"metrics m0 --tables {tmp_path} --cpuid {ZEN3}", 1, **CAPPED).err


def test_a_pattern_of_the_mapfile(tmp_path):
    (tmp_path / "mapfile.csv").write_text("AuthenticAMD-25-".ljust(257, "1") + ",v1,sample,core")
    assert "256" in run(f"events --tables {tmp_path} --cpuid {ZEN3}", 1, **CAPPED).err


def with_table(kind, size, count):
    return bytes(Capture().stream(Rdna()).table(kind, size, [bytes(size)] * count, major=kind == 10))


@pytest.mark.parametrize(
    ("make", "limit"),
    [
        (lambda: rdf((b"SqttData", 5, b"", zstd_frame(zero_blocks=16384, data=b"x"), (2 << 30) + 1)), "2 GiB"),
        (lambda: bytes(Capture()) + struct.pack("<BBHHHii", 77, 0, 0, 0, 0, 16, 0) * 500_000, "500000"),
        (lambda: with_table(10, 40, 250_001), "250000"),
        (lambda: with_table(11, 88, 250_001), "250000"),
    ],
    ids=["decompressed", "chunks", "loads", "pipelines"],
)
def test_a_capture(tmp_path, make, limit):
    found = run(f"rgp check {save(tmp_path, make())} --json -", 1, **CAPPED).json["problems"]
    assert any(problem["rule"] == "limit" and limit in problem["message"] for problem in found), found[:3]


def test_streams_to_pack(tmp_path):
    stream = save(tmp_path, bytes(Rdna().wave(1)), "stream")
    assert "128 streams" in run(f"rgp pack {f'{stream} ' * 129} -o {tmp_path}/out", 1, **CAPPED).err
    assert not (tmp_path / "out").exists()


def test_saved_files(tmp_path):
    deep = save(tmp_path, b'{"schema": "rackgauge.bench/1", "notes": ' + b"[" * 64 + b"]" * 64 + b"}", "deep.json")
    assert "64" in run(f"report {deep} -o -", 1, **CAPPED).err
    packed = save(tmp_path, gzip.compress(b" " * MIB) * 2049, "large.json.gz")
    assert "memory" in run(f"report {packed} -o -", 1, **CAPPED).err


def test_requests_to_the_agent():
    with Agent("--only load", **CAPPED) as agent:
        with connect(agent.socket) as link:
            link.sendall(struct.pack("=i", 256 * 1024 + 1))
            assert link.recv(1) == b""
        assert "16 KiB" in call(agent.socket, fn="trace", config="x" * (16 * 1024 + 1))["error"]
        assert call(agent.socket, fn="processes") == {"processes": []}


def test_clients_of_a_server():
    with Server("--timeout 1h", prefix=f"prlimit --data={256 * MIB} --stack={256 * 1024}") as server:
        clients = [RawClient(server) for _ in range(256)]
        assert {client.greet()["type"] for client in clients} == {"welcome"}
        assert "256 clients" in RawClient(server).greet()["cause"]


@pytest.mark.parametrize(
    "line",
    [
        "bench --size 64M --threads 4",
        "bench --transport tcp --threads 200",
        "agent --listen off --no-kineto --socket s --history 1G",
    ],
)
def test_what_is_within_the_limits_but_not_the_cap_says_so(tmp_path, line):
    assert "ulimit" in run(line, 1, cwd=tmp_path, **CAPPED).err


def test_cgroups_beyond_the_limit_are_counted_as_an_error(tmp_path):
    put(tmp_path, {f"fs/cgroup/job{number}/memory.current": 1 for number in range(1001)})
    source = once(f"--only cgroups --sysfs {tmp_path}", **CAPPED)["cgroups"]
    assert len(source["values"]) == 1000 and "1000" in source["reason"]


def test_ten_times_the_steps(tmp_path):
    line = "--transport tcp --sweep 1k:140k:1k --sweep-duration 1ms --warmup 0 --wait sleep"
    run(f"bench {line} --json run.json --csv run.csv --hlog run.hlog --html run.html", cwd=tmp_path, **CAPPED)
    assert (tmp_path / "run.csv").read_text().count("\n") == 141
    assert run("compare run.json run.json --figures rate --json -", cwd=tmp_path, **CAPPED).json["regressions"] == 0
    run("timeline run.json -o trace", cwd=tmp_path, **CAPPED)
    assert len(Trace(tmp_path / "trace", nested=True).slices["step"]) == 140


@pytest.mark.parametrize("transport", ["shm", "tcp", "udp"])
def test_the_most_threads_can_sleep(transport):
    [step] = bench(f"--transport {transport} --threads 1024 --wait sleep --qps 2 --duration 1")["steps"]
    assert step["ops"] == pytest.approx(2048, rel=0.5)


def test_ten_times_the_host(tmp_path):
    host = CannedHost(tmp_path, cpus=640, gpus=80, ports=80)
    with Agent(host.flags, interval="1s", **CAPPED) as agent:
        agent.await_state("rdma", "ok")
        agent.await_state("cpu", "ok")
        names = [name.partition("{")[0] for name in agent.scrape()]
    assert (names.count("node_cpu_seconds_total"), names.count("node_infiniband_state_id")) == (640 * 8, 80)


def test_a_users_pytorch_processes():
    with Agent("--only load", **CAPPED) as agent:
        for _ in range(2049):
            assert Kineto(agent.kineto_dir).poll() == {}
        assert len(call(agent.socket, fn="processes")["processes"]) == 2048


def test_a_file_of_proc(tmp_path):
    sparse(tmp_path / "meminfo", 64 * MIB + 1)
    source = once(f"--only memory --procfs {tmp_path}", **CAPPED)["memory"]
    assert source["state"] == "failed" and "too large" in source["reason"]
