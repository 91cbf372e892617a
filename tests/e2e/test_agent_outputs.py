"""Recordings, history, settings, and clients that misbehave."""

import contextlib
import http.client
import os
import signal
import struct
import subprocess
import time
from itertools import pairwise
from pathlib import Path

import pytest
from agents import Agent, Kineto, call, connect, datagram, framed, once
from canned_host import CannedHost, net_dev, proc_stat, put, rdma_device
from harness import PATIENCE_S, Process, run, strict_json, wait_for

PACKAGING = Path(__file__).resolve().parents[2] / "packaging"
QUIET = "--listen off --socket off --no-kineto"


@pytest.fixture
def host(tmp_path):
    return CannedHost(tmp_path)


def lines_of(text):
    return [strict_json(line) for line in text.split("\n")[:-1]]


def loads(lines):
    return [source["values"]["node_load1"] for line in lines for source in line["sources"] if source["name"] == "load"]


def test_start_up_says_where_output_goes_and_each_state_and_the_end_is_clean(host, tmp_path):
    with Agent(f"{host.flags} --record {tmp_path}/run.jsonl") as agent:
        assert f"JSON lines to {tmp_path}/run.jsonl" in agent.err and "RPC" not in agent.err
        agent.await_text("source rdma: ok")
        agent.await_text(r"source ub: absent \(there is no UnifiedBus")
        agent.signal(signal.SIGTERM)
        agent.finish(0)
        assert not list(agent.kineto_dir.iterdir())
    first = lines_of((tmp_path / "run.jsonl").read_text())[0]
    assert abs(first["unix_ns"] / 1e9 - time.time()) < 2 * PATIENCE_S


def test_a_hang_up_keeps_the_recording_and_removes_the_sockets(host, tmp_path):
    path = tmp_path / "run.jsonl"
    line = f"agent {host.flags} --only load --interval 20ms --listen off --socket {tmp_path}/control"
    with Process(f"{line} --kineto-dir {tmp_path} --record {path}", prefix="env --default-signal=HUP") as agent:
        agent.await_text("ready")
        agent.signal(signal.SIGHUP)
        agent.finish(130)
    assert loads(lines_of(path.read_text()))[0] == 0.25
    assert not any(each.is_socket() for each in tmp_path.iterdir())


def test_under_nohup_a_hang_up_changes_nothing(host):
    samples = 'rackgauge_source_samples_total{source="load"}'
    with Agent(f"{host.flags} --only load", prefix="env --ignore-signal=HUP") as agent:
        agent.signal(signal.SIGHUP)
        before = agent.await_series(samples)[samples]
        agent.await_series(samples, lambda value: value > before + 3)


def test_a_stray_file_in_the_jobs_folder_stops_no_telemetry_and_is_left_alone(host, tmp_path_factory):
    # A socket's path is at most 107 bytes.
    folder = tmp_path_factory.mktemp("k")
    stray = folder / "dynolog"
    stray.write_text("precious")
    with Process(f"agent {host.flags} --only load --listen off --socket off --json - --kineto-dir {folder}") as agent:
        agent.await_text("node_load1")
        assert f"warning: cannot listen on {stray}" in agent.err and stray.read_text() == "precious"
        stray.unlink()
        agent.await_text("KINETO_IPC_SOCKET_DIR")
        assert Kineto(folder).poll() == {}


def test_one_sample_does_not_replace_a_recording(host, tmp_path):
    path = tmp_path / "run.jsonl"
    with Agent(f"{host.flags} --only load --json {path}") as agent:
        agent.await_series('rackgauge_output_sent_total{output="record"}', bool)
    before = path.read_text()
    run(f"agent --once --only load --json {path}", 2)
    assert path.read_text() == before
    for _ in range(2):
        run(f"agent --once --only load --json {tmp_path}/once.json")


def test_two_files_are_counted_apart_and_one_file_is_written_once(host, tmp_path):
    with Agent(f"{host.flags} --only load --json {tmp_path}/a --record {tmp_path}/b") as agent:
        for output in ("json", "record"):
            agent.await_series(f'rackgauge_output_sent_total{{output="{output}"}}', bool)
    with Agent(f"{host.flags} --only load --json {tmp_path}/c --record {tmp_path}/./c"):
        pass
    times = [line["monotonic_ns"] for line in lines_of((tmp_path / "c").read_text())]
    assert len(set(times)) == len(times) > 0


def test_dynologs_keys_are_changes_and_survive_a_reset(host):
    put(host.proc, {"stat": proc_stat({0: [0] * 10})})
    with Agent(f"{host.flags} --json - --dynolog-keys") as agent:
        agent.await_text("rx_bytes.eth0")
        put(host.proc, {"stat": proc_stat({0: [30, 0, 10, 50, 5, 0, 0, 5, 20, 0]}), "net/dev": net_dev({"eth0": 70})})
        busy = wait_for(lambda: [line for line in lines_of(agent.out) if line.get("cpu_u_ms")], "CPU time")[0]
        agent.await_text('"rx_bytes.eth0": 70')
    assert [busy[key] for key in ("cpu_util", "cpu_u", "cpu_i", "cpu_guest", "cpu_u_node0")] == pytest.approx(
        [50, 30, 50, 20, 30]
    )
    assert busy["cpu_z_ms"] == 5000 / os.sysconf("SC_CLK_TCK")
    assert {line.get("rx_bytes.eth0", 0) for line in lines_of(agent.out)} == {0, 70}


def test_a_recording_is_added_to_and_another_file_is_left_alone(host, tmp_path):
    path = tmp_path / "run.jsonl"
    path.write_text("precious\n")
    assert "not a recording" in run(f"agent {QUIET} --record {path}", 2).err
    assert path.read_text() == "precious\n"
    path.write_text('{"schema": "rackgauge.agent/1", "cut')
    with Agent(f"{host.flags} --record {path}"):
        wait_for(lambda: path.read_text().count("\n") > 2, "lines")
        path.rename(tmp_path / "rotated")
        wait_for(lambda: path.exists() and path.read_text(), "a new file")
    assert loads(lines_of((tmp_path / "rotated").read_text().partition("\n")[2]))[0] == 0.25


def test_a_full_disk_leaves_whole_lines(host, tmp_path):
    with Agent(f"{host.flags} --only load --record {tmp_path}/run.jsonl", prefix="prlimit --fsize=3000") as agent:
        agent.await_series('rackgauge_output_dropped_total{output="record"}', lambda value: value > 0)
    text = (tmp_path / "run.jsonl").read_text()
    assert text.endswith("\n") and len(lines_of(text)) > 3


def test_a_reader_that_stalls_delays_nothing_and_one_that_leaves_ends_it(host):
    reading, writing = os.pipe()
    with Agent(f"{host.flags} --json - --queue 3", stdout=writing) as agent:
        os.close(writing)
        series = agent.await_series('rackgauge_output_dropped_total{output="stdout"}', lambda value: value > 0)
        assert series['rackgauge_output_queued{output="stdout"}'] == 3
        os.close(reading)
        agent.finish(0)


def test_samples_that_a_stalled_reader_never_got_are_owned_up_to(host):
    reading, writing = os.pipe()
    with Agent(f"{host.flags} --json - --queue 3", stdout=writing) as agent:
        os.close(writing)
        agent.await_series('rackgauge_output_dropped_total{output="stdout"}', bool)
        agent.signal(signal.SIGTERM)
        assert "stdout: 4 samples could not be delivered" in agent.finish(0).err
    os.close(reading)


def test_history_gives_a_range_at_a_tenth_of_a_second(host):
    with Agent(host.flags, interval="100ms") as agent:
        put(host.proc, {"loadavg": "5 5 5"})
        agent.await_series("node_load1", lambda value: value == 5)
        start = time.time()
        agent.await_series('rackgauge_source_samples_total{source="load"}', lambda value: value > 12)
        whole = lines_of(run(f"history --socket {agent.socket}").out)
        part = lines_of(run(f"history --socket {agent.socket} --from {start} --only load").out)
        assert "no sample" in run(f"history --socket {agent.socket} --to 1000", 1).err
        assert "14:05" in run(f"history --socket {agent.socket} --from 1405", 2).err
    assert loads(whole)[0] == 0.25 and set(loads(part)) == {5}
    assert {source["name"] for line in part for source in line["sources"]} == {"load"}
    assert min(later["monotonic_ns"] - line["monotonic_ns"] for line, later in pairwise(part)) < 200e6
    assert "no agent answers" in run(f"history --socket {agent.socket}", 1).err


def test_names_stay_text(host):
    name = 'a"b\\c\nnode_load1 9\x1b{},=' + os.fsdecode(b"\xff")
    put(host.sys, rdma_device(name) | {f"fs/cgroup/{name}/memory.current": 1})
    escaped = 'a\\"b\\\\c\\nnode_load1 9\x1b{},=\ufffd'
    with Agent(host.flags) as agent:
        series = agent.scrape()
    assert series[f'node_infiniband_state_id{{device="{escaped}",port="1"}}'] == 4 and series["node_load1"] == 0.25
    assert f'rackgauge_cgroup_memory_bytes{{cgroup="/{escaped}"}}' in once(host.flags)["cgroups"]["values"]
    assert "\x1b" not in run(f"agent --once {host.flags}").out


CONFIG = 'only = ["load", "memory"]\nwithout = "memory"\ninterval = 0.5\nno-kineto = true\n[period]\nload = "1s"\n'


@pytest.mark.parametrize(
    "text",
    [
        CONFIG,
        "\ufeff" + CONFIG.replace("\n", "\r\n\r\n"),
        "# A title\n[agent]\n" + CONFIG.replace("no-kineto", "No_Kineto"),
    ],
    ids=["plain", "windows", "titled"],
)
def test_a_config_file_has_the_flags_names_and_flags_win(tmp_path, text):
    (tmp_path / "agent.toml").write_bytes(text.encode())
    assert list(once(f"--config {tmp_path}/agent.toml")) == ["load"]
    assert list(once(f"--config {tmp_path}/agent.toml --without load")) == ["memory"]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('\nintervall = "1s"', "line 2: 'intervall' is not a setting"),
        ("interval = 1s", "in quotes"),
        ('interval = ["1s"]', "takes one TIME"),
        ('once = "yes"', "true or false"),
        ('interval = "0"', "out of range"),
        ('only = "lod"', "choose one of"),
        ('metric = "ipx"', "ipc"),
    ],
)
def test_a_wrong_setting_is_named(tmp_path, text, complaint):
    (tmp_path / "agent.toml").write_text(text)
    assert complaint in run(f"agent --once --config {tmp_path}/agent.toml", 2).err


def test_the_shipped_config_is_read():
    assert once(f"--config {PACKAGING}/agent.toml")["load"]["state"] == "ok"


def test_users_can_reach_the_units_sockets():
    unit = (PACKAGING / "rackgauge-agent.service").read_text().splitlines()
    # With both, systemd puts the folder below /run/private, which only root may enter.
    assert "DynamicUser=yes" in unit and not any(line.startswith("RuntimeDirectoryPreserve") for line in unit)
    _, folder, mode, *_ = (PACKAGING / "rackgauge-kineto.conf").read_text().splitlines()[-1].split()
    assert mode == "1777" and f"ReadWritePaths=-{folder}" in unit
    assert f'kineto-dir = "{folder}"' in (PACKAGING / "agent.toml").read_text()


def test_the_unit_admits_a_late_driver_the_kernels_log_and_the_clocks_state():
    unit = (PACKAGING / "rackgauge-agent.service").read_text().splitlines()

    def words(key):
        return {word for line in unit if line.startswith(f"{key}=") for word in line.partition("=")[2].split()}

    # systemd drops the name of a driver that is not loaded yet, but takes NVIDIA's major number as it is.
    assert {"char-195", "/dev/kmsg"} <= words("DeviceAllow")
    assert "CAP_SYSLOG" in words("AmbientCapabilities") & words("CapabilityBoundingSet")
    assert {"adjtimex", "clock_adjtime"} <= words("SystemCallFilter")
    assert "AF_NETLINK" in words("RestrictAddressFamilies")
    assert not words("ProtectKernelLogs") | words("ProtectClock")


def test_a_dead_agents_socket_is_taken_over_but_no_live_one_or_file(tmp_path):
    line = f"agent --listen off --no-kineto --only load --socket {tmp_path}/socket"
    for _ in range(2):
        with Process(line) as agent:
            agent.await_text("ready")
            assert "in use" in run(line, 1).err
    (tmp_path / "socket").unlink()
    (tmp_path / "socket").write_text("precious")
    run(line, 1)
    assert (tmp_path / "socket").read_text() == "precious"


def test_junk_oversized_and_silent_clients_delay_nobody(host):
    deep = b"[" * 100_000
    junk = [b"", b"\0", b"GET /metrics", b"\xff" * 4, struct.pack("=i", 2**31 - 1), struct.pack("=i", len(deep)) + deep]
    junk += [b"\2\0\0\0{]", b"GET /" + b"a" * 100_000, b"GET /metrics HTTP/1.1\r\n\r\n" * 300]
    with Agent(f"{host.flags} --dyno-port 0", prefix="prlimit --nofile=600") as agent, contextlib.ExitStack() as links:
        for address in (agent.port, agent.dyno_port, agent.socket):
            for message in junk + [b""] * 250:
                with contextlib.suppress(ConnectionError):
                    links.enter_context(connect(address)).sendall(message)
        deaf = [Kineto(agent.kineto_dir) for _ in range(50)]
        for job in deaf * 12:
            job.send(job.request())
        job = Kineto(agent.kineto_dir)
        poll = job.request()[40:]
        for message in [
            b"",
            b"x" * 60_000,
            datagram(b"req", poll, 2**62),
            datagram(b"req", struct.pack("=iiq", 2, 2**30, 0)),
            datagram(b"r" * 32, poll),
            datagram(b"req", struct.pack("=iiq", 2, -1, 0)),
        ]:
            job.send(message)
        start = time.monotonic()
        assert agent.scrape()["node_load1"] == 0.25
        assert call(agent.dyno_port, fn="getStatus") == {"status": 1}
        assert job.poll() == {} and job.sender.startswith(f"{agent.kineto_dir}/")
        assert len(call(agent.socket, fn="processes")["processes"]) == 51
        assert time.monotonic() - start < 5


@pytest.fixture
def bulky_agent(host, megabytes):
    """Its page, and a line of its history, are about that long: more than the socket's buffer takes."""
    put(host.proc, {"net/dev": net_dev({f"{number}{'x' * 6000}": 1 for number in range(10 * megabytes)})})
    with Agent(f"{host.flags} --only network --history 32MiB", interval="1h") as agent:
        agent.await_state("network", "ok")
        yield agent


@pytest.mark.parametrize("megabytes", [10])
def test_clients_that_leave_their_pages_unread_are_dropped_oldest_first(bulky_agent):
    with contextlib.ExitStack() as links:
        pages = []
        for _ in range(10):
            link = links.enter_context(connect(bulky_agent.port))
            link.sendall(b"GET /metrics HTTP/1.1\r\n\r\n")
            pages.append(links.enter_context(http.client.HTTPResponse(link)))
            pages[-1].begin()
        kept = (64 << 20) // pages[0].length
        assert 1 < kept < 10
        for page in pages[:-kept]:
            with pytest.raises(http.client.IncompleteRead):
                page.read()
        assert all(page.read().endswith(b"\n") for page in pages[-kept:])


def silent_reader(agent, user=None):
    if user is None:
        link = connect(agent.socket)
    else:
        os.seteuid(user)
        try:
            link = connect(agent.socket)
        finally:
            os.seteuid(0)
    with link:
        link.sendall(framed(fn="history"))
        reply = link.makefile("rb")
    assert reply.read(7) == framed() + b"{"
    return reply


def gets_all(reader):
    with reader:
        return reader.read().endswith(b"\n\n")


@pytest.mark.parametrize("megabytes", [1])
def test_silent_readers_of_the_history_make_room(bulky_agent):
    readers = [silent_reader(bulky_agent) for _ in range(4)]
    assert len(run(f"history --socket {bulky_agent.socket}").out) > 9e5
    assert [gets_all(reader) for reader in readers] == [False, True, True, True]


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
@pytest.mark.parametrize("megabytes", [1])
def test_one_users_readers_do_not_push_out_anothers(bulky_agent):
    readers = [silent_reader(bulky_agent, user) for user in (65534, 0, 0, 0, 0, 0)]
    assert [gets_all(reader) for reader in readers] == [True, False, False, True, True, True]


@pytest.mark.parametrize("megabytes", [10])
@pytest.mark.lengthy
def test_readers_that_made_room_do_not_keep_their_lines_for_ever(bulky_agent):
    readers = [silent_reader(bulky_agent) for _ in range(10)]
    with readers[0] as oldest:
        assert len(oldest.read()) < 5e6
    assert gets_all(readers[-1])
    for reader in readers:
        reader.close()


def switches(pid):
    tasks = Path(f"/proc/{pid}/task").glob("*/status")
    return sum(
        int(line.split()[1]) for task in tasks for line in task.read_text().splitlines() if "ctxt_switches" in line
    )


@pytest.mark.footprint
def test_it_does_not_wake_between_samples():
    with Agent("--dyno-port 0", interval="1h") as agent:
        time.sleep(1)
        before = switches(agent.pid)
        time.sleep(1.5)
        assert switches(agent.pid) == before


@pytest.mark.footprint
def test_memory_is_flat_over_ten_thousand_samples(host):
    def kilobytes_after(samples):
        agent.await_series('rackgauge_source_samples_total{source="cpu"}', lambda value: value > samples)
        return int(subprocess.check_output(["awk", "/RssAnon/ {print $2}", f"/proc/{agent.pid}/status"]))

    with Agent(f"{host.flags} --only cpu,network,load,memory --record /dev/null", interval="1ms") as agent:
        early = kilobytes_after(1000)
        assert kilobytes_after(11_000) - early < 400
