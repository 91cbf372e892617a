"""Every operation moves the right bytes, and --verify notices when it does not."""

import contextlib
import re
from pathlib import Path

import pytest
from harness import BRIEF, Process, bench, has_ipv6, wait_for
from relay import Relay

OPS = ["echo", "send", "write", "read", "cas", "faa"]
SIZES = [1, 7, 64, 2049, 300_001, 64 << 20]


@pytest.mark.parametrize("depth", [1, 16])
@pytest.mark.parametrize("op", OPS)
@pytest.mark.parametrize("transport", ["shm", "tcp"])
def test_every_operation_and_size(transport, op, depth):
    sizes = [8] if op in ("cas", "faa") else SIZES
    result = bench(
        f"--transport {transport} --op {op} --size {','.join(map(str, sizes))} --depth {depth} --verify "
        "--iters 3 --warmup 0 --timeout 30"
    )
    direct = transport == "shm" and op not in ("echo", "send")
    assert result["plan"]["direct_access"] == direct
    assert [step["size_bytes"] for step in result["steps"]] == sizes
    for step in result["steps"]:
        assert (step["ops"], step["peer_ops"]) == (3, None if direct else 3)
        assert step["bytes_per_s"] == pytest.approx(3 * step["size_bytes"] / step["window_s"])


@pytest.mark.parametrize("wait", ["spin", "yield", "sleep"])
@pytest.mark.parametrize("pace", ["", "--qps 200k --arrival poisson", "--qps 200k --arrival burst:50", "--bw-only"])
@pytest.mark.parametrize("transport", ["shm", "tcp"])
def test_every_way_of_offering_load(transport, pace, wait):
    [step] = bench(f"--transport {transport} {pace} --wait {wait} --depth 32 --threads 2 --iters 2k --verify")["steps"]
    assert step["ops"] == step["peer_ops"] == 4000
    assert [worker["ops"] for worker in step["workers"]] == [2000, 2000]


@pytest.mark.parametrize("op", OPS)
def test_null_says_that_it_is_simulated(op):
    assert "simulated" in bench(f"--transport null --op {op} --iters 10 --warmup 0")["steps"][0]["flags"]


@pytest.mark.skipif(not has_ipv6(), reason="this machine has no IPv6 loopback")
def test_ipv6(server):
    result = bench(f"::1 --port {server.port} --verify {BRIEF}")
    assert result["peer"]["address"] == f"[::1]:{server.port}"


@pytest.mark.parametrize("to_server", [True, False])
@pytest.mark.parametrize("op", OPS)
def test_one_flipped_byte_on_the_wire_is_named_at_both_ends(server, op, to_server):
    def flip(connection, direction, offset, chunk):
        index = 1000 - offset
        if connection == 1 and direction == to_server and 0 <= index < len(chunk):
            return chunk[:index] + bytes([chunk[index] ^ 0x10]) + chunk[index + 1 :]
        return chunk

    with Relay(server.port, flip) as relay:
        result = bench(f"{relay.address} --op {op} --verify --depth 64 --iters 2000 --warmup 0 --wait sleep", 1)
        cause = re.search(r"--verify .*operation \d+.*", result["error"]["message"]).group()
        server.await_text(re.escape(cause))


@pytest.mark.parametrize("op", OPS)
def test_damage_to_shared_memory_is_found(op):
    # At exit the leak checker may map its own memory where the segment was, and get the last of the damage.
    no_leak_check = {"LSAN_OPTIONS": "detect_leaks=0"}
    with Process(f"bench --op {op} --verify --depth 64 --duration 50 --json -", env=no_leak_check) as client:
        client.await_text("achieved")
        [segment] = re.findall(r"(\w+)-(\w+) .*memfd:rackgauge", Path(f"/proc/{client.pid}/maps").read_text())
        start, end = (int(address, 16) for address in segment)
        # Past the rings' counters. Most damage is overwritten before it is read, so keep at it.
        target = start + (20_000 if end - start > 20_000 else 0)
        with open(f"/proc/{client.pid}/mem", "wb", buffering=0) as memory:

            def damage():
                with contextlib.suppress(OSError):
                    for _ in range(2000):
                        memory.seek(target)
                        memory.write(b"\xa5")
                return client.popen.poll() is not None

            wait_for(damage, "the damage to be noticed")
        assert re.search(r"--verify .*operation \d+", client.finish(1).json["error"]["message"])
