"""The tables keep their meaning, and the programs that parse them can."""

import json
import re

import pytest
from fabric import await_listener, drop_in, pair, rows, run_pair, standin
from harness import free_port, run

# Every operation takes 4 ms.
SLOW_LINK = standin("delay_ns=4000000")


def out_of(line, **options):
    return run_pair(line, **options)[1].out


def header_of(text):
    return next(line for line in text.splitlines() if "[" in line).split()


@pytest.mark.parametrize("command", ["write_lat", "send_lat", "read_lat", "atomic_lat"])
def test_ping_pongs_are_halved_and_the_rest_are_whole(command):
    # Much longer than a busy machine makes a thread wait. A ping-pong that was not halved would take twice that.
    out = out_of(f"urma_perftest {command} -d standin0 -n 5", env=standin("delay_ns=50000000"))
    [row] = rows(out)
    assert len(row) == len(header_of(out)) == 11
    assert 49_500 <= row[2] < 99_000
    assert row[2] <= row[4] <= row[7] <= row[10] == row[3]


@pytest.mark.parametrize(
    ("line", "bytes_per_unit"),
    [
        ("ib_write_bw -d shm", 2**20),
        ("ib_write_bw -d shm --report_gbits", 1e9 / 8),
        ("urma_perftest write_bw -d shm --bw_unit KB", 2**10),
        ("urma_perftest write_bw -d shm --bw_unit GB", 2**30),
    ],
)
def test_bandwidth_units(line, bytes_per_unit):
    [[size, _, peak, average, mpps]] = rows(out_of(f"{line} -n 2000"))
    assert average == pytest.approx(mpps * 1e6 * size / bytes_per_unit, rel=1e-3, abs=0.01)
    assert peak >= average


@pytest.mark.parametrize(
    ("line", "messages_per_s"),
    [
        ("ib_write_bw -s 1000 --rate_limit 0.008", 1000),
        ("ib_write_bw -s 1024 --rate_limit 2 --rate_units M", 2048),
        ("ib_write_bw --rate_limit 1500 --rate_units p", 1500),
        ("urma_perftest write_bw --rate_limit 3 --rate_units P", 3000),
        ("ub_bench write_bw --mode pipeline --bw-only --threads 2 --qps 700", 1400),
    ],
)
def test_rate_limits(line, messages_per_s):
    [row] = rows(out_of(f"{line} -d shm -n 1000"))
    # A busy machine can only lower it.
    assert messages_per_s / 2 < row[4] * 1e6 <= messages_per_s + 1


def test_a_duration_measures_its_middle():
    [row] = rows(out_of("ub_bench write_bw -d shm --qps 10 -D 2"))
    assert 8 <= row[1] <= 10
    [row] = rows(out_of("ib_write_bw -d shm --rate_limit 10 --rate_units p --burst_size 1 -D 1 -f 0.25"))
    assert 3 <= row[1] <= 5
    assert row[2] == 0


def test_an_endless_run_with_a_duration_prints_a_row_each_period():
    assert len(rows(out_of("urma_perftest write_bw -d shm -y --inf_period_ms 50 -D 0.25"))) == 5


def test_ub_benchs_layouts():
    times = "t_min[us] t_max[us] t_median[us] t_avg[us] 99%[us] 99.9%[us] 99.99%[us] 99.999%[us]"
    rates = "bytes iterations QPS_actual BW_avg[MiB/s] MsgRate[Mpps]"
    pipeline = "actual_QPS target_QPS BW_avg[MiB/s] MsgRate[Mpps] t_min[us] t_median[us] t_avg[us] P99[us] P99.9[us] "
    for flags, titles in (
        ("", f"{rates} {times}"),
        ("--bw-only", rates),
        ("--mode pipeline", pipeline + "P99.99[us] P99.999[us] Pmax[us]"),
    ):
        out = out_of(f"ub_bench read_bw -d shm -n 100 {flags}")
        assert header_of(out) == titles.split()
        assert len(rows(out)[0]) == len(titles.split())


def test_a_wait_that_the_column_hides_is_told():
    _, client = run_pair("ub_bench read_bw -d standin0 --qps 5000 -n 100", env=SLOW_LINK)
    assert rows(client.out)[0][7] < 40_000
    assert re.search(r"p99 is \d+ ms from when an operation was due", client.err)
    assert "5.00k ops/s were asked for" in client.err


@pytest.mark.parametrize("size", [4096, 65536, 8388608])
def test_the_parsers_of_bandwidth(size):
    server, client = run_pair(f"ib_write_bw -d shm -s {size} -n 20 -q 2 -m 4096")
    for text in (server.out + server.err, client.out + client.err):
        lines = text.splitlines()
        [row] = [line.split() for line in lines if len(line.split()) == 5]
        assert (row[0], row[1]) == (str(size), "40")
        assert all("." in field for field in row[2:])
        assert next(line for line in lines if str(size) in line).split() == row
        assert next(line for line in lines if re.match(r"\s*\d", line)).split() == row
        assert re.search(r"#bytes.*#iterations.*BW peak\[MiB/sec\].*\n \d", text)
        assert not re.search("error|fail", text, re.IGNORECASE)


def test_the_parsers_of_latency():
    for flags, fields in (("-n 100", 9), ("-D 0.1", 4)):
        _, client = run_pair(f"ib_send_lat -d tcp {flags}")
        assert "BW" not in client.out + client.err
        assert len(rows(client.out)[0]) == fields
        assert re.search(r"#bytes +#iterations +t_", client.out)


@pytest.mark.parametrize(("command", "key", "column"), [("bw", "BW_average", 3), ("lat", "t_avg", 5)])
def test_json_has_one_key_to_a_line_and_output_one_number(tmp_path, command, key, column):
    line = f"ib_read_{command} -d tcp -n 50"
    only = "bandwidth" if command == "bw" else "latency"
    server, client = run_pair(f"{line} --out_json", f"{line} --output={only}", cwd=tmp_path)
    text = (tmp_path / "perftest_out.json").read_text()
    [value] = [float(line.split(":")[1].strip(" ,")) for line in text.splitlines() if key in line]
    assert value == json.loads(text)["results"][key] == pytest.approx(rows(client.out)[0][column], abs=0.006)
    assert float(server.out) == pytest.approx(value, abs=1e-5)


def test_json_keeps_every_row_of_a_sweep(tmp_path):
    run_pair("ib_write_bw -d shm -a -n 5 --out_json", "ib_write_bw -d shm", cwd=tmp_path)
    document = json.loads((tmp_path / "perftest_out.json").read_text())
    assert [row[0] for row in document["rows"]] == [2**power for power in range(1, 24)]
    assert document["results"]["MsgSize"] == 2**23


def test_urma_perftest_still_says_mb():
    assert "BW average[MB/sec]" in out_of("urma_perftest write_bw -d shm -n 5")


@pytest.mark.parametrize(("command", "fields"), [("write_bw", 6), ("send_lat", 5)])
def test_cpu_util_is_a_last_column_at_both_ends(tmp_path, command, fields):
    line = f"ib_{command} -d shm -D 0.3 --cpu_util --out_json"
    server, client = run_pair(line, f"{line} --out_json_file=server.json", cwd=tmp_path)
    for end, file in ((server, "server.json"), (client, "perftest_out.json")):
        [row] = rows(end.out)
        assert (header_of(end.out)[-1], len(row)) == ("CPU_Util[%]", fields)
        # A kernel may have counted all of so short a window as its own, or as niced time.
        measured = json.loads((tmp_path / file).read_text())["results"].get("CPU_util")
        assert (measured is None) == ("CPU_Util" in end.err)
        assert 0 <= row[-1] == pytest.approx(measured or 0, abs=0.006) and row[-1] <= 100


# Paced to 1,000 messages a second, which a busy machine can only lower.
PACED = "ib_write_bw -d shm --rate_limit 1000 --rate_units p --burst_size 1"
BELOW_BW = "Error: BW result is below bw limit\n"
BELOW_RATE = "Error: Msg rate  is below msg_rate limit\n"


@pytest.mark.parametrize(
    ("flags", "complaints"),
    [
        ("-s 1M -w 10 -y 0.00001", []),
        ("-s 1M --limit_bw 1001", [BELOW_BW]),
        ("-s 1M --limit_bw 10 --report_gbits", [BELOW_BW]),
        ("-s 1M --limit_msgrate 0.0011", [BELOW_RATE]),
        ("-s 1M -w 1001 -y 0.0011", [BELOW_BW, BELOW_RATE]),
        ("-a -w 1", [BELOW_BW]),
    ],
)
def test_limits_decide_the_exit_status(tmp_path, flags, complaints):
    line = f"{PACED} -n 5 {flags}"
    with pair(f"{line} --out_json", line, cwd=tmp_path) as ends:
        for end in ends:
            assert re.findall(r"Error: .*\n", end.finish(1 if complaints else 0).err) == complaints
            assert rows(end.out)
    assert json.loads((tmp_path / "perftest_out.json").read_text())["limits_met"] == (not complaints)


def listed(text):
    """Each list of samples, after checking that it is numbered from 1."""
    lists = [re.findall(r"^(\d+), (\S+)$", part, re.MULTILINE) for part in text.split("#, usec\n")[1:]]
    assert all([int(number) for number, _ in pairs] == list(range(1, len(pairs) + 1)) for pairs in lists)
    return [[float(sample) for _, sample in pairs] for pairs in lists]


@pytest.mark.parametrize("command", ["send_lat", "read_lat"])
def test_the_lists_hold_the_samples_of_the_row(command):
    server, client = run_pair(f"ib_{command} -d tcp -n 300 -U -H --perform_warm_up")
    in_order, ascending = listed(client.out)
    [row] = rows(client.out)
    assert len(in_order) == 300 and sorted(in_order) == ascending != in_order
    assert row[2:4] == pytest.approx([ascending[0], ascending[-1]], rel=1e-5, abs=0.006)
    assert row[5] == pytest.approx(sum(in_order) / 300, rel=1e-5, abs=0.006)
    assert re.search(r"\n300, \S+\n-+\n #bytes .*\n 2 ", client.out)
    assert rows(server.out) == [row] and listed(server.out) == []


def test_each_size_has_its_own_list():
    out = out_of("ib_read_lat -d shm -a -n 3 -H")
    assert [samples[-1] for samples in listed(out)] == pytest.approx([row[3] for row in rows(out)], rel=1e-5, abs=0.006)
    assert len(rows(out)) == 23


def test_a_burst_of_any_size_keeps_the_rate_and_the_duration():
    line = "ib_write_bw -d shm -s 64 --rate_limit 1000 --rate_units p -b"
    [row] = rows(out_of(f"{line} -D 0.2 --burst_size 2147483647"))
    assert row[1] == 200 and row[4] <= 2 * 1000 / 1e6
    [row] = rows(out_of(f"{line} -n 300 --burst_size 2147483647"))
    assert row[1] == 300 and row[4] <= 2 * 1000 / 1e6


@pytest.mark.parametrize("command", ["send_bw", "send_lat"])
def test_lost_datagrams_are_told_and_never_counted_as_carried(tmp_path, command):
    line = f"urma_perftest {command} -d standin0 -p 2 -s 64 -n 45"
    # Only the client's stand-in drops, so no answer is lost.
    port = free_port()
    with drop_in(f"{line} -P {port} --bind_ip 127.0.0.1", env=standin()) as server:
        await_listener(port, server)
        client = run(f"{line} -P {port} -S 127.0.0.1 --out_json", env=standin("drop=10"), cwd=tmp_path)
        for end in (client, server.finish()):
            assert rows(end.out)[0][1] == 41
            assert "lost 4 datagrams" in end.err
    assert json.loads((tmp_path / "perftest_out.json").read_text())["lost_datagrams"] == 4
