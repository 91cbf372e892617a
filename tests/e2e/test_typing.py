"""Rates, sizes, hosts and the help, as users type and read them."""

import re

import pytest
from fabric import await_listener, drop_in
from harness import BRIEF, Server, bench, free_port, has_ipv6, run

needs_ipv6 = pytest.mark.skipif(not has_ipv6(), reason="this host has no IPv6")


def test_a_bandwidth_gives_each_size_its_own_rate():
    result = bench(f"--rate 16Mbit/s --size 1000:4000 --threads 2 --wait sleep {BRIEF}")
    targets = [(step["size_bytes"], step["target_ops_per_s"]) for step in result["steps"]]
    assert targets == [(1000, 2000), (2000, 1000), (4000, 500)]
    assert result["plan"]["bytes_per_s"] == 2e6


def test_a_share_follows_the_peak_of_each_size():
    steps = bench(f"--rate 1% --size 64,64K {BRIEF}")["steps"]
    assert [step["role"] for step in steps] == ["peak", "single"] * 2
    for peak, paced in (steps[:2], steps[2:]):
        assert paced["target_ops_per_s"] == pytest.approx(peak["ops_per_s"] / 100)


@pytest.mark.parametrize("host", ["LocalHost.", " 127.0.0.1 ", pytest.param("[::1]", marks=needs_ipv6)])
def test_both_ends_take_a_host_as_it_is_written(host):
    with Server(f"--listen '{host}'") as server:
        bench(f"'{host.rstrip()}:{server.port} ' --iters 10")
    port = free_port()
    with drop_in(f"ib_write_bw -d tcp -n 10 -p {port} --bind_ip '{host}'") as server:
        await_listener(port, server)
        with drop_in(f"ib_write_bw -d tcp -n 10 '{host.rstrip()}:{port}'") as client:
            client.finish()
        server.finish()


@pytest.mark.parametrize("line", ["bench", "serve --listen", "ib_write_bw -d tcp --bind_ip"])
def test_a_link_local_address_without_its_zone_is_named(line):
    assert "fe80::1%" in run(f"{line} fe80::1", 2).err


def test_a_drop_in_refuses_two_ports():
    assert "-p/--port 1" in run("ib_write_bw -d tcp -p 1 127.0.0.1:2", 2).err


def test_the_help_leads_with_examples_and_ends_with_the_adapters():
    text = run("bench --help").out
    headings = re.findall(r"^(\S.*):$", text, re.MULTILINE)
    assert headings[:3] == ["Examples", "Positionals", "Common options"]
    assert headings[-1].startswith("Tuning for")
    assert text.index("  --rate ") < text.index("\nLink:")
    for command in ("", "serve", "stat", "rgp info", "mesh"):
        assert re.findall(r"^(\S.*):$", run(f"{command} --help").out, re.MULTILINE)[0] == "Examples"
