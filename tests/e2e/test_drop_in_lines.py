"""Real command lines run, and whatever cannot be honoured is refused by name."""

import contextlib
import re
import signal
import socket
from pathlib import Path

import pytest
from command_lines import FOR_GPU_MEMORY, PERFTEST, UB_BENCH, URMA_PERFTEST, shortened
from fabric import await_listener, drop_in, pair, rows, run_pair, standin, with_host, with_port
from harness import PATIENCE_S, Process, free_port, has_ipv6, run, wait_for

DEVICES = standin("device=udma0,device=hrn0_0,device=bonding_dev_0")
COMMANDS = [f"{verb}_{kind}" for verb in ("write", "read", "send", "atomic") for kind in ("bw", "lat")]


@pytest.mark.parametrize("line", UB_BENCH + URMA_PERFTEST)
def test_urma_lines(line):
    server, client = run_pair(shortened(line), env=DEVICES)
    assert len(rows(client.out)) == (16 if " -a " in line else 10 if "--sweep" in line else 1)
    assert rows(server.out) == rows(client.out)
    assert "simulated" in client.err
    assert "simulated" in server.err


@pytest.mark.parametrize("line", PERFTEST)
def test_perftest_lines_on_a_software_transport(line, tmp_path):
    with pair(f"{shortened(line)} -d tcp", cwd=tmp_path) as (server, client):
        if "--run_infinitely" in line:
            wait_for(lambda: len(rows(client.out)) >= 3, "three rows")
            client.signal(signal.SIGINT)
        client.finish(130 if "--run_infinitely" in line else 0), server.finish()
    assert rows(client.out)
    assert ("-x/--gid-index" in client.err) == (" -x " in line)


@pytest.mark.parametrize("line", FOR_GPU_MEMORY)
def test_gpu_lines_are_taken_and_never_measure_host_memory(line):
    # A usage error would come before the search for the adapter.
    assert "RDMA device" in run(f"{line} -d absent0 --bind_ip 127.0.0.1", 1).err
    assert "needs an adapter" in run(f"{line} -d shm --bind_ip 127.0.0.1", 2).err


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize(
    "form", ["ub_bench {} -d standin0", "urma_perftest {} -d standin0 -p 1", "ub_bench {} -d shm", "ib_{} -d shm"]
)
def test_all_eight_commands(form, command):
    [row] = rows(run_pair(f"{form.format(command)} -n 50", env=standin())[1].out)
    assert row[:2] == [8 if "atomic" in command else 2 if "lat" in command else 65536, 50]


@pytest.mark.parametrize(
    ("line", "flag"),
    [
        ("ib_write_bw -c XRC", "-c/--connection XRC"),
        ("ib_write_bw -c UD", "-c/--connection ud"),
        ("ib_write_bw -O", "-O/--dualport"),
        ("ib_write_bw -T 4", "-T/--tos"),
        ("ib_write_bw -R -T 256", "-T/--tos: 256"),
        ("ib_write_bw --pin_cores 8191", "--pin_cores: CPU 8191"),
        ("ib_write_bw -D 0", "-D/--duration: 0"),
        ("ib_write_bw -s 0", "-s/--size: 0"),
        ("ib_write_bw -m 1000", "-m/--mtu"),
        ("ib_write_bw -q 0", "-q/--qp"),
        ("ib_write_bw -q 1000", "-t/--tx-depth"),
        ("ib_write_bw -n 10 -D 10", "-n/--iters"),
        ("ib_write_bw -D 4 -f 2", "-f/--margin"),
        ("ib_write_bw --rate_limit 0", "--rate_limit"),
        ("ib_write_bw --burst_size 4", "--burst_size"),
        ("ib_write_bw --use_neuron=0", "--use_neuron"),
        ("ib_write_lat --use_cuda=0", "--write_with_imm"),
        ("ib_write_bw --numa_node 1000", "--numa_node"),
        ("ib_write_bw -H", "-H/--report-histogram"),
        ("ib_write_bw -w fast", "-w/--limit_bw"),
        ("ib_write_bw -y -1", "-y/--limit_msgrate"),
        ("ib_read_lat -w 10", "-w/--limit_bw"),
        ("ib_read_lat -U -n 10000001", "10000000"),
        ("ib_write_bw --output latency", "--output"),
        ("ib_write_bw --r", "--r is not known"),
        ("ib_write_bw -s", "-s/--size needs a value"),
        ("ib_write_bw one two", "'two'"),
        ("ib_read_bw -I 8", "-I/--inline_size"),
        ("ib_read_bw -A CMP_AND_SWAP", "-A/--atomic_type"),
        ("ib_read_lat -b", "-b/--bidirectional"),
        ("ib_atomic_bw -s 64", "-s/--size"),
        ("urma_perftest", "no command"),
        ("urma_perftest write_bw", "-d/--dev"),
        ("urma_perftest write_bw -d x -b", "-b/--simplex_mode"),
        ("urma_perftest write_bw -d x --threads 2", "--threads"),
        ("urma_perftest write_bw -d x -p 2", "-p/--trans_mode"),
        ("urma_perftest write_bw -d x --mgmt ub", "--mgmt"),
        ("urma_perftest write_bw -d x --sip 192.0.2.1", "--sip"),
        ("urma_perftest write_bw -d x --bond_level iodie", "--bond_level"),
        ("urma_perftest write_bw -d x --sge_num 3", "--sge_num"),
        ("urma_perftest write_bw -d x --aggr_mode none", "--aggr_mode: 'none'"),
        ("ub_bench write_bw -d x -J 2000", "-J/--jettys: 2000"),
        ("ub_bench write_bw -d x -T 64", "-T/--jfs_depth"),
        ("ub_bench write_bw -d x --mode pipeline -Q 8", "-Q/--cq_mod"),
        ("ub_bench write_bw -d x --threads 2 -J 3", "-J/--jettys"),
        ("ub_bench write_bw -d x --qps 5 --sweep 1:2:1", "--qps"),
        ("ub_bench write_lat -d x --threads 2", "--threads"),
        ("ub_bench write_bw -d x --mgmt_proto ub", "--mgmt_addr"),
    ],
)
def test_refusals_name_the_flag_as_the_tool_spells_it(line, flag):
    assert flag in run(line, 2).err


@pytest.mark.parametrize("name", ["ib_send_lat", "ib_write_lat", "ib_read_lat"])
def test_a_latency_test_lowers_cq_mod_to_its_depth(name):
    # A usage error would come before the search for the adapter.
    assert "cq-mod" not in run(f"{name} -d absent0 -Q 64", 1).err


@pytest.mark.parametrize("name", ["ib_write_bw", "urma_perftest", "ub_bench"])
def test_the_manual_has_a_row_for_each_flag(name):
    manual = (Path(__file__).parents[2] / "docs/reference/compatibility.md").read_text()
    flags = re.findall(r"^  (?:-\w, |    )(--[\w-]+)", run(f"{name} -h").out, re.MULTILINE)
    assert len(flags) > 50
    assert "--use_neuron" not in flags
    assert [flag for flag in flags if not re.search(rf"^\| [^|]*`{flag}`", manual, re.MULTILINE)] == []


def test_the_process_has_the_tools_name_and_keeps_to_bind_ip():
    port = free_port()
    with Process(f"ib_write_bw -d tcp -p {port} --bind_ip 127.0.0.2") as server:
        await_listener(port, server)
        assert Path(f"/proc/{server.pid}/comm").read_text() == "ib_write_bw\n"
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(("127.0.0.1", port), PATIENCE_S)
        # A script that checks the port does not use up the run.
        socket.create_connection(("127.0.0.2", port), PATIENCE_S).close()
        run(f"ib_write_bw -n 5 127.0.0.2 --ib-dev=tcp --port {port}")
        server.finish()


@pytest.mark.skipif(not has_ipv6(), reason="this machine has no IPv6 loopback")
def test_ipv6():
    assert rows(run_pair("ib_read_lat -d tcp -n 5 --ipv6-addr", host="::1")[1].out)


@pytest.mark.parametrize("other", ["ib_write_lat -d tcp", "ib_read_bw -d tcp", "ib_write_bw -d shm"])
def test_different_tests_end_at_once_at_both_ends(other):
    with pair(other, "ib_write_bw -d tcp") as ends:
        for end in ends:
            assert "the server is for write_bw over tcp" in end.finish(1).err


def test_a_client_of_the_original_tool_ends_the_server_with_a_message():
    for greeting in (b"6.06".ljust(16, b"\0"), bytes(360)):
        port = free_port()
        with drop_in(f"urma_perftest write_bw -d tcp -P {port} --bind_ip 127.0.0.1") as server:
            await_listener(port, server)
            with socket.create_connection(("127.0.0.1", port), PATIENCE_S) as original:
                original.sendall(greeting)
                assert "run rackgauge's command of that name there too" in server.finish(1).err


@pytest.mark.parametrize("line", ["ib_write_bw -d tcp -n 5", "urma_perftest write_bw -d tcp -n 5"])
def test_a_server_says_where_it_listens_and_outlives_stray_connections(line):
    port = free_port()
    with drop_in(f"{with_port(line, port)} --bind_ip 127.0.0.1") as server:
        server.await_text(f"listening on 127.0.0.1:{port}")
        for stray in (b"GET /health HTTP/1.1\r\n\r\n", b"\x16\x03\x01\x02\x00\x01" + bytes(511), b"SSH-2.0-x\r\n"):
            with socket.create_connection(("127.0.0.1", port), PATIENCE_S) as caller, contextlib.suppress(OSError):
                caller.sendall(stray)
                while caller.recv(4096):
                    pass
        run(with_host(with_port(line, port), "127.0.0.1"))
        assert len(rows(server.finish().out)) == 1
    assert server.err.count("dropped") == 1


@pytest.mark.parametrize(
    ("server_flags", "client_flags"),
    [
        ("-d tcp -s 64", "-d tcp -s 65"),
        ("-d tcp", "-d tcp -s 16M"),
        ("-d shm -s 64", "-d shm -s 8 --threads 2"),
        ("-d tcp", "-d tcp -s 8 -B"),
        ("-d standin0 -s 4K", "-d standin0 -s 8K"),
        ("-d standin0 --mode pipeline --bw-only", "-d standin0 --mode pipeline --bw-only -J 2"),
    ],
)
def test_a_client_gets_no_more_than_the_servers_flags_allow(server_flags, client_flags):
    with pair(f"ub_bench write_bw {client_flags}", f"ub_bench write_bw {server_flags}", env=standin()) as ends:
        for end in ends:
            assert "the server's flags allow" in end.finish(1).err


def test_a_clients_memory_flags_are_its_own():
    line = "urma_perftest send_bw -d standin0 -s 64 -n 50"
    server, _ = run_pair(f"{line} --page_size 1048576 -C 99999", line, env=standin("trace"))
    assert len(rows(server.out)) == 1 and "99999" not in server.err


def test_a_server_of_the_original_tool_ends_the_client_with_a_message():
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        drop_in(f"ub_bench write_bw -d tcp -S 127.0.0.1 -P {listener.getsockname()[1]} --timeout 50") as client,
    ):
        listener.settimeout(PATIENCE_S)
        with listener.accept()[0] as original:
            original.sendall(bytes(360))
            assert "does not speak rackgauge's protocol" in client.finish(1).err


def test_a_completion_error_is_explained_at_both_ends():
    with pair("ub_bench write_bw -d standin0", env=standin("status=9,after=10")) as ends:
        for end in ends:
            assert re.search(r"did not acknowledge.*\nhint: check", end.finish(1).err)


def test_one_server_takes_its_clients_together():
    port = free_port()
    line = f"urma_perftest write_bw -d standin0 -P {port} -n 100 --timeout 0.5"
    with drop_in(f"{line} --pair_num 2 --seg_pre_jetty --bind_ip 127.0.0.1", env=standin()) as server:
        await_listener(port, server)
        with drop_in(f"{line} -S 127.0.0.1", env=standin()) as first:
            first.await_text("Simulated")
            with pytest.raises(Exception, match="timed out"):
                first.popen.wait(1)
            run(f"{line} -S 127.0.0.1", env=standin())
            first.finish()
        assert [row[1] for row in rows(server.finish().out)] == [100, 100]


def test_one_client_loads_servers_on_consecutive_ports():
    def two_free_ports():
        port = free_port()
        # The next may be taken by an outgoing connection, which only binding shows.
        try:
            socket.create_server(("127.0.0.1", port + 1)).close()
        except (OSError, OverflowError):
            return None
        return port

    port = wait_for(two_free_ports, "two free ports")
    line = "urma_perftest read_bw -d standin0 -n 100"
    with (
        drop_in(f"{line} -P {port} --bind_ip 127.0.0.1", env=standin()) as first,
        drop_in(f"{line} -P {port + 1} --bind_ip 127.0.0.1", env=standin()) as second,
    ):
        await_listener(port, first), await_listener(port + 1, second)
        [row] = rows(run(f"{line} -P {port} --pair_num 2 -S 127.0.0.1", env=standin()).out)
        first.finish(), second.finish()
    assert row[1] == 200


def test_control_traffic_can_go_over_ub_itself():
    line = f"ub_bench send_bw -d standin0 -n 500 -B --mode pipeline --mgmt_proto ub -P {free_port() % 1000 + 1}"
    with drop_in(f"{line} --mgmt_addr fd00::1", env=standin()) as server:
        server.await_text("Waiting")
        client = run(f"{line} --mgmt_addr fd00::2 -S fd00::1", env=standin())
        assert rows(server.finish().out) == rows(client.out) != []
    assert "rule broken" not in client.err + server.err
