"""Usage: seeds.py FOLDER

Writes the first inputs of each target into FOLDER/TARGET. They are the same every time.
"""

import base64
import json
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import amd_gpus
import canned_host
import canned_server
import pages
import saved_profiles
import scans
from nvidia_gpus import IDLE_CARD, ON_NVSWITCHES
from rgp_code import LOADED_AT, TEXT_AT, Gfx9Waves, RdnaWaves, capture_of, code_object
from rgp_files import MHZ, Capture, Gfx9, Rdna, elf, md5_hash, rdf, timed_stream, zstd_frame

STORED = Path(__file__).resolve().parents[1] / "stored"


def as_bytes(content):
    if isinstance(content, dict | list):
        content = json.dumps(content, separators=(",", ":"))
    return content.encode() if isinstance(content, str) else bytes(content)


def parts(*contents):
    return b"\f".join(map(as_bytes, contents))


def tree(files):
    return parts(
        *(f"{name}\n".encode() + as_bytes(str(text) if isinstance(text, int) else text) for name, text in files.items())
    )


def shortened(value, key=""):
    """With two rows of each list, since large inputs are slow."""
    if isinstance(value, list):
        return [shortened(row) for row in (value if key == "ranks" else value[:2])]
    return {name: shortened(item, name) for name, item in value.items()} if isinstance(value, dict) else value


def command_line():
    for line in ("-aAx, -r3 -ecycles make -j8", "--cpu 0 --interval-print=100 -dd -- -", "--json - --table", "-Bh"):
        yield parts(*line.split())


def units():
    yield from ["64", "1.5MiB", "50k/s", "100ms", "1e3µs", "90Gbit/s", "10GiB/s", "1gbps", "burst:8", "0-3,8"]
    yield from ["host", "rocm:3", "cuda:00000000:3B:00.0"]
    yield from ["p99.9<=50us", "bw>1GB/s", "rate>1M", "p99=1ms", "AuthenticAMD-26-2-1", "0x410fd4f0"]
    yield from ["50%", "10%:90%:20%", "1Mbit/s,1GB/s", "1,64:1K,2K..8K", "me@[fe80::1%lo]:99", "ssh://me@node7.:22/"]


def kernel_log():
    messages = [
        "NVRM: Xid (PCI:0000:9b:00 GPU-I:01): 149, pid=1, name=a, NETIR Nonfatal XC0 i0 Link 14",
        "NVRM: Xid (PCI:0000:9b:00): 154, GPU recovery action changed from 0x1 (Reset) to 0x0 (None)",
        "NVRM: The NVIDIA GPU 0000:9b:00.0\nNVRM: fallen off the bus\nNVRM: loading NVIDIA UNIX",
        "nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 20034, Fatal, Link 30",
        "amdgpu 0000:c3:00.0: amdgpu: GPU reset(2) failed",
        "pcieport 0000:10:01.0: AER: Uncorrected (Fatal) error received: 0000:14:00.0",
        "{1}[Hardware Error]: event severity: fatal",
        "mlx5_core 0000:14:00.0: f:1:(pid 0): Health issue observed, High temperature, severity(3) ERROR:",
        "message repeated 5 times: [ mlx5_core 0000:14:00.0 ib0: Link down]",
    ]
    for header in ["4,812,206764307,-;", "n7: kern  :err   : \x1b[32m[ 1.5] \x1b[0m", "Feb  3 16:24:18 n7 kernel: "]:
        yield "".join(f"{header}{message}\n" for message in messages)


def host_file():
    yield "# rack 7\r\ngpu[001-004,9] slots=8 max_slots = 16\r\n\r\nlogin1:4 # head\r\n"
    yield '"a";b,c 4\n10.0.0.[1-3]\n'
    yield "10.1.0.0/16"


def launcher_output():
    rule = "-" * 74
    yield f"\x1erackgauge-rank 0 alive\n{rule}\nnotice\n{rule}\nrackgauge: no\n\x1erackgauge-rank 2 1\n"
    yield f"{'=' * 83}\n=   EXIT CODE: 9\n[proxy:0:1@a] lost\ntext\x1erackgauge-rank 0 130\nrest"


def scontrol_output():
    head = "NodeName=node7 Arch=x86_64\n   State=MIXED+DRAIN+REBOOT_REQUESTED Weight=1\n   NextState=RESUME\n   "
    yield head + "Reason=rackgauge: xid [root@2026-01-01T00:00:00]\n          more\n   Comment=a\n   Extra=b\n\n"
    yield 'NodeName=node7 State=IDLE$ Reason=(null) Comment="\u00e9|\\"\n'


def ssh_output():
    lines = ["connection 192.0.2.1 4000 192.0.2.7 22", "program /bin/rg", "release rackgauge 0.0.9", "listening 3 99"]
    yield "Welcome\n" + "".join(f"rackgauge-ssh: {line}\n" for line in [*lines, "asking"])
    yield "rackgauge-ssh: program /bin/rg\nrackgauge: cannot listen\nhint: choose another port\n"


def udp_reports():
    yield struct.pack("<8I", 0, 64, 3, 0, 999, 1, 0xFFFFFFFF, 2) * 3


def ethtool_replies():
    names = (b"rx_bytes", b"queue[0]: tx Packets", b"")
    driver = struct.pack("<4x32s32s32s32s32s16xI12x", b"mlx5_core", b"6.8", b"28.41", b"0000:14:00.0", b"", len(names))
    yield parts(driver, b"".join(name.ljust(32, b"\0") for name in names), struct.pack("<3Q", 1, 2, 2**64 - 1))


def ub_replies():
    def reply(kind, body):
        return struct.pack("<IHHII", 16 + len(body), kind, 0, 1, 0) + body

    for last_attribute, answer in ((30, reply(40, struct.pack("<4xHH6Q", 52, 28, *range(6)))), (6, reply(2, bytes(4)))):
        yield parts(reply(16, struct.pack("<4xHHH2xHHI", 6, 1, 40, 8, 5, last_attribute)), answer)


def nvml_replies():
    card = IDLE_CARD | {"pci": "0000:13:00.0", "uuid": "GPU-0"}
    use = {"minor": 0, "power": 70_000, "energy": 9, "total": 80, "used": 1, "temperature": 40, "processes": "1 5"}
    links = ON_NVSWITCHES | {"nvlinks": "1201", "field208.1": 5, "fabric_health": 1, "fabric_status": 0}
    memory = {"sram1": 1, "sram_threshold": 0, "rows1": 2, "rows_pending": 1, "pages0": 3, "pages_pending": 0}
    for more in (use, links, memory, {"mig": 1, "mig0/uuid": "MIG-0"}, {"gpm/2": "0.5"}, {"broken": 15}):
        first = tree({"version": "580.95.05"} | canned_host.under("0", card | more))
        yield first + b"\v" + tree({"0/replays": 900, "0/ecc1": "error 999", "1/handle": "error 15"})


def amdgpu_files():
    yield from ("ue: 0\nce: 12\nde: 1\n", amd_gpus.bad_pages("RPF"))
    yield from map(amd_gpus.gpu_metrics, range(3, 10))


def control_protocol():
    workload = {
        "--op": "write",
        "--size": "64,4K",
        "--threads": "2",
        "--depth": "8",
        "--wait": "spin",
        "--verify": "true",
    }
    tuning = {"--queues": "2", "--pieces": "2", "--inline": "64", "--align": "4K", "--link-mode": "rc"}
    tuning |= {"--receive-depth": "16"}
    offer = {"pacing": {"ops_per_s": 1e3, "arrival": "burst:2", "seed": 1}, "duration_ns": 1000, "ops": 5}
    messages = [
        {"type": "hello", "version": 3, "nonce": "ab", "proof": "cd"},
        {"type": "welcome", "run": "1", "host": {"name": "a", "boot_id": "b"}},
        {"type": "configure", "workload": workload | {"--transport": "tcp"}, "cpus": {"cpus": [0, 1], "exact": True}},
        {"type": "configure", "workload": workload | tuning | {"--transport": "verbs"}, "local_thread": 7},
        {"type": "configure", "workload": workload | tuning | {"--transport": "urma", "--op": "echo"}},
        {"type": "probe", "number": 1, "reply_bytes": 1448, "mss_bytes": 8948, "padding": "..."},
        {"type": "get_port", "transport": "verbs", "device": "mlx5_0", "number": 1},
        {"type": "port", "device": "eth0", "bits_per_s": 10**9},
        {"type": "configured", "client_cpus": [0], "server_cpus": [1]},
        {"type": "begin_step", "size_bytes": 64, "offer": offer, "observe_after_ns": 5},
        {"type": "step_ended", "served_ops": 3, "measurement_bytes": 9},
        {"type": "review", "start_ns": 1, "length_ns": 2, "interval_ns": 1, "intervals": 2},
        {"type": "failure", "cause": "a", "hint": "b", "interrupted": True},
    ]
    yield from (b"m" + as_bytes(message) for message in messages)
    frames = b"".join(b"RKGG" + struct.pack(">I", len(body)) + body for body in map(as_bytes, messages[:2]))
    yield from (b"f" + frames, b"f6.06\0rackgauge\0\0\0" + frames)

    # Three samples of 5 ns: five empty buckets, and then a 3.
    times = {"sum_low": 15, "count": 3, "min": 5, "max": 5, "buckets": base64.b64encode(bytes([9, 6])).decode()}
    worker = {"end": "time-up", "ops": 3, "offered_for": 1000, "last_completion": 900, "behind": 10, "blocked": 5}
    worker |= {"stalls": {"total_ns": 20, "longest_ns": 10}, "response": times, "service": times, "lag": times}
    measurement = {"workers": [worker], "intervals": [{"start": 0, "ops": 3, "response": times}]}
    yield from (pace + as_bytes(measurement) for pace in (b"u", b"p"))
    counter = {"name": "cpu_ns", "is_metric": False, "total": 5, "reason": "", "intervals": [2, None]}
    gaps = {"gaps": [{"start": 10, "end": 5010, "off_cpu": True}], "floor_ns": 1}
    yield b"r" + as_bytes({"counters": [counter], "workers": [gaps]})
    process = {"kind": "process", "name": "backup", "pid": 7, "cpus": [3], "time_ns": 10**8, "processes": 2}
    quota = {"kind": "quota", "name": None, "time_ns": 10**8, "own": "this-end", "reason": "withheld"}
    taken = [{"culprits": [process, quota], "taken": [0, 6 * 10**7, 0, 6 * 10**7, 10**8, 1]}]
    culprits = {"answering": taken, "offering": taken, "pid": 7, "lost_records": 3, "reason": "none"}
    counters = [counter | {"name": name, "total": 10**8} for name in ("worst_run_queue_wait_ns", "throttled_ns")]
    stalled = {"gaps": [{"start": 0, "end": 10**8, "off_cpu": True}]}
    yield b"r" + as_bytes({"counters": counters, "workers": [stalled], "culprits": culprits})
    yield (
        'o{"device":"a","ethernet":true,"wants_gid":false,"mtu":4096,"soft_roce":false,"pkey":65535,'
        '"gids":[{"index":0,"address":"::ffff:192.0.2.1","type":"roce-v2","carries_control":true}]}'
    )
    yield 'q{"lid":1,"reads":16,"qpn":17,"psn":4,"rkey":5,"address":4096,"gid":"fe80::1"}'
    offer = {"device": "a", "number": 1, "ethernet": True, "bits_per_s": 9, "subnets": ["::"], "carries_control": True}
    yield b"d" + as_bytes({"ports": [offer]})
    texts = ["gpu_name", "device_pci", "gpu_distance", "gpu_acs", "gpu_acs_ports", "gpu_registration"]
    memory = {"memory": "cuda:0", "gpu_pci": "0000:19:00.0", "gpu_buffer_bytes": 1, "simulated": False}
    yield b"g" + as_bytes(memory | dict.fromkeys([*texts, "gpu_buffer_address"], "x"))


def culprit_files():
    interrupts = "  CPU0  CPU1\n 36:  1  {}  PCI-MSI  1-edge  nvme0q1\nLOC:  2  {}  Local timer interrupts\nERR:  0\n"
    status = "Uid:\t0\t0\nNSpid:\t2\nCapEff:\t0000000000080000\n"
    mountinfo = "23 1 0:5 / /proc rw shared:12 - proc proc rw,hidepid=2\n24 23 0:6 / /proc/1 rw - tmpfs none rw\n"
    for mounts in (mountinfo, mountinfo.splitlines()[0]):
        yield parts(interrupts.format(4294967295, 5), interrupts.format(7, 900), status, mounts)


def perftest_handshake():
    for choices in range(8):
        latency, gid, queues = choices & 1, choices & 2, [1, 2] if choices & 4 else [1]
        ending = "00:" * 16 + "00000000:" if gid else "00000000"
        order = [1] * latency + queues * 2 + [1] * 3
        keys = "".join(f"0001:0010:{queue:06x}:000004:00000005:{4096:016x}:{ending}\0" for queue in order)
        yield bytes([choices]) + struct.pack(">16sII2s", b"6.06", 4096, 64, b"3") + keys.encode() + b"done\0"


def sqtt():
    yield timed_stream() * 2
    for stream in (Rdna(10), Rdna(11), Rdna(12)):
        stream.real_time(10).program(4096).user_event(1, b"pass").bind(7).dispatch().start().instruction(3).wait(90)
        yield stream.end().user_event(2, b"").marker(3, 0).marker(4, 0).misc(8).timestamp(5, lost=True).real_time(99)
    yield Gfx9().bind(7).user_event(1, b"pass").dispatch().wave(400).bare()


def rgp():
    code = elf([b"main"], 0xA1)
    yield Capture(shader=0).stream(timed_stream()).stream(Gfx9().dispatch().wave(400), version=6)
    yield Capture().stream(timed_stream()).calibration(5, 1000).submit(5, 1000, 2000).counter({1000: 1, 1100: 2})
    for omit_padding in (False, True):
        capture = Capture().code([code + b"\0"], omit_padding).loads({md5_hash(code): 4096})
        yield capture.pipelines((0xA1, 0xA1, b"blur")).stream(Rdna().program(4096).bind(0xA1).dispatch().wave(9))
    counter = struct.pack("<5IB3x4sI", 32, 24, 4, 0, 1, 1, b"Hits", 0)
    component = struct.pack("<4IB3x4s", 24, 20, 4, 0, 5, b"Part")
    yield Capture().chunk(128, struct.pack("<7IQ", 44, 0, 1, 0, 1, 1, 0, 1000) + counter + component + bytes(16))


def rdf_containers():
    device = struct.pack("<8x5Q56xHH52x8s", 2000 * MHZ, 1000 * MHZ, 100 * MHZ, 0, 0, 11, 0, b"TEST")
    header, tokens = struct.pack("<III", 0, 0, 11), timed_stream()
    stream = (b"SqttData", 5, header, tokens, 0)
    yield rdf((b"AsicInfo", 3, b"", device, 0), (b"SqttData", 5, header, zstd_frame(tokens), len(tokens)))
    rows = {b"ApiInfo": (2, 4), b"ClockCalibration": (2, 24), b"QueueInfo": (1, 32), b"QueueEvent": (1, 72)}
    rows |= {b"COLoadEvent": (3, 40), b"PsoCorrelation": (3, 96), b"COCorrelation": (4, 40)}
    yield rdf(stream, *((name, version, b"", bytes(size), 0) for name, (version, size) in rows.items()))
    yield rdf(stream, (b"CodeObject", 2, bytes(24), elf([b"main"], 0xA1), 0))
    times = (b"SpmSession", 2, b"", struct.pack("<QQ", 1000, 1100), 0)
    yield rdf(stream, times, (b"SpmCounterData", 2, struct.pack("<5I", 0, 10, 1, 9, 4), bytes(8), 0))


def mesh_messages():
    port = {"device": "eth0", "number": 1, "address": "192.0.2.1", "mtu": 1500}
    result = {"traits": "3", "status": "ok", "tail_percent": "100", "p50": "5000", "sender": {"drops": "nan"}}
    messages = [
        {"node": {"host": {"name": "a"}, "cpus": 4, "interfaces": [port | {"state": "up"}]}},
        {"listen": {"secret": "ab", "addresses": ["192.0.2.1", ""]}},
        {"listening": {"ports": [1000, 0], "error": ""}},
        {"order": {"path": {"from": 0, "to": 1, "rail": 0}, "ours": port, "theirs": port, "together": True}},
        {"report": {"results": [result], "notes": [""], "is_whole": True}},
        {"signal": "ping"},
    ]
    yield from (as_bytes(message)[1:] for message in messages)


def metric_expr():
    yield "d_ratio(instructions, cycles:u) * 100 if #smt_on else -1.5e3 % 7"
    yield r"max(cpu@event\=0xc0\,umask\=1@, r00c0) / source_count(reads) + min(duration_time, #num_cpus)"
    yield "has_event(cycles) & strcmp_cpuid_str(AuthenticAMD) | 1 ^ (2 < 3) > NaN"


def event_syntax():
    yield from ["cycles:uk,{r00c0,instructions}:G", "cpu/event=0x1c0,umask=1,cmask=2,name=x,period=9/u"]
    yield from ["sched:sched_*", "imc/reads,cpu=0/", "ex_ret_instr/cmask=1/", "llc-load-misses", "skx::inst_retired"]


def cpu_tables():
    pmu = {"type": 4, "cpus": "0-1", "format/event": "config:0-7,32-35", "format/umask": "config1:8", "identifier": 1}
    pmu |= {"events/loads": "event=0x1,umask=?", "events/loads.scale": "0.5", "events/loads.unit": "MiB"}
    system = canned_host.under("sys/bus/event_source/devices/cpu", pmu) | {"sys/devices/system/cpu/online": "0-1"}
    event = {"EventName": "a", "EventCode": "0x1", "UMask": "1", "ScaleUnit": "2B", "RetirementLatencyMean": "3"}
    metric = {"MetricName": "m", "MetricExpr": "a / 2 + a:R", "MetricThreshold": "m > 1", "MetricGroup": "g;h"}
    entries = [event, metric | {"ScaleUnit": "100%"}, {"MetricName": "n", "MetricExpr": "m * #num_cpus_online"}]
    for cpu, pattern in {"GenuineIntel-6-F0-0": "GenuineIntel-6-F[0-9]", "0x410fdff0": "0x410fdff0"}.items():
        tables = {"mapfile.csv": f"{pattern},v1,new,core", "new/a.json": entries, "all.json": [{"EventName": "b"}]}
        tables["new/b.json"] = [{"ArchStdEvent": "b", "Compat": "1", "Unit": "cpu", "CountersNumGeneric": "4"}]
        yield tree({"id": cpu} | system | canned_host.under("tables", tables))


def agent_messages():
    poll = b"k" + struct.pack("<Q32siiqii", 24, b"req", 2, 2, 0, 7, 1)
    trace = {"fn": "setKinetOnDemandRequest", "config": "A=1", "job_id": 0, "pids": [7], "process_limit": 3}
    yield parts(poll, b"d" + as_bytes(trace), poll, b"k" + struct.pack("<Q32siiq", 16, b"ctxt", 0, 7, 0))
    calls = [{"fn": "getStatus"}, {"fn": "getVersion"}, {"fn": "dcgmProfPause", "duration_s": 5}]
    yield parts(*(b"d" + as_bytes(call) for call in calls))
    calls = [{"fn": "trace", "config": "A=1", "job": 0, "limit": 1}, {"fn": "withdraw", "trace_ids": ["1"]}]
    calls += [{"fn": "processes", "pids": [7]}, {"fn": "history", "from_unix_ns": 1, "sources": ["cpu"]}]
    yield from (parts(poll, user + as_bytes(call)) for call in calls for user in (b"r", b"u"))


def switch_map():
    yield from [
        "n[01-03,7],r[1-2]n[9-10]-ib.a",
        'Rack;;\r\nHost;NIC;Switch\r\n"n[1,2]";eth0;a\r\nn3.a;;b',
        "n1,a\nn2,b",
    ]
    yield 'SwitchName=a Nodes=n[1-2] # x\nswitchname=b \\\n Nodes="n3.a" LinkSpeed=1\nSwitchName=s Switches=a,b'


def system_text():
    route = struct.pack("<IHHII12xHHI", 36, 24, 0, 0, 0, 8, 4, 2)
    yield route + struct.pack("<IHHIIIiIIIHHQII24x", 80, 36, 0, 0, 0, 0, 2, 0, 0xFFFFFFFF, 1, 44, 3, 9000, 6, 3)
    files = canned_host.under("proc", canned_host.proc_files(2)) | canned_host.under(
        "sys", canned_host.sys_files(1, 1, 1)
    )
    group = {"cpu.stat": "usage_usec 25", "memory.max": "max", "io.stat": "8:0 rbytes=10", "memory.current": 4096}
    files |= canned_host.under("sys/fs/cgroup/job", group | {"cpu.pressure": "some avg10=0.00 total=5"})
    files |= canned_host.under("sys/fs/cgroup", {"cpuacct/job/cpuacct.usage": 9, "memory/job/memory.limit_in_bytes": 9})
    groups = ["proc/stat", "loadavg", "proc/meminfo", "vmstat", "diskstats", "interrupts", "softirqs", "proc/net"]
    groups += ["pressure", "cpufreq", "node0", "class/net", "class/hwmon", "thermal", "rapl:0", "drm", "infiniband"]
    files |= canned_host.under("proc", canned_server.PROC) | canned_host.under("sys", canned_server.SYS)
    files |= {
        "etc/os-release": canned_server.OS_RELEASE,
        "proc/1/mountinfo": "1 0 8:1 / /a\\040b rw x - ext4 /dev/a ro",
    }
    groups += [
        "mdstat",
        "rpc",
        "sockstat",
        "net/udp",
        "net/tcp",
        "softnet",
        "conntrack",
        "schedstat",
        "proc/1/",
        "edac",
    ]
    groups += ["nvme", "bond", "power_supply", "os-release", "hwmon5"]
    for name in [*groups, "cgroup/job", "cgroup"]:
        few = tree(dict([file for file in files.items() if name in file[0]][:12]))
        yield few + b"\v" + few.replace(b"1000", b"2000")


def http_messages():
    yield b"\n\x07\x08\x02\x12\x03why"
    yield b"\x08\x03\x12\x03bad\x1a\x24\n\x16/google.rpc.BadRequest\x12\n\n\x08\n\x01a\x12\x03bad"
    yield from ("<html><title>Bad password</title></html>", "gzip;q=0.5, identity, *;q=0")


def packed_recording():
    whole = (STORED / "recording.jsonl.zst").read_bytes()
    yield from (whole, whole[:-10], whole + bytes(64), 2 * whole)


def time_range():
    yield from (parts("14:05", "2027-01-31T14:05:30.25+01:00"), parts("20270131T140530Z", "now"))
    yield parts("1800000000.5", "2027-01-31")


def job_owners():
    def field(number, *contents):
        return bytes([number << 3 | 2, len(b"".join(contents))]) + b"".join(contents)

    def frame(kind, flags, stream, payload):
        return struct.pack(">BHBBI", 0, len(payload), kind, flags, stream) + payload

    devices = field(2, field(1, b"nvidia.com/gpu"), field(2, b"GPU-a::1"), field(2, b"nvidia1/gi2"))
    claim = field(5, field(4, field(2, b"gpu.nvidia.com"), field(4, b"gpu-1-mig-1g")))
    pods = field(1, field(1, b"pod"), field(2, b"ml"), field(3, field(1, b"main"), devices, claim))
    answer = frame(4, 0, 0, b"") + frame(1, 4, 1, b"\x88") + frame(0, 0, 1, struct.pack(">BI", 0, len(pods)) + pods)
    yield from (pods, answer + frame(1, 5, 1, b"\0\x0bgrpc-status\x010"))
    yield from ("4:cpu:/slurm_n1/uid_5/job_7/step_0", "0::/../system.slice/slurmstepd.scope/sEKNKTV3WPV500/step_0")


def textfile():
    yield '# HELP a_total Some \\n\\x\n# TYPE a_total counter\na_total{b="c\\"",d="",} 1e3\r\nplain:rule NaN\n'
    yield '# TYPE h histogram\nh_bucket{le="1.0"} 1\nh_bucket{le="+Inf"} 2\nh_sum -Inf\nh_count 2\n\fh_count 3\n'
    yield '# TYPE s summary\ns{quantile="0.5"} 1\ns_sum 2\n\f# TYPE s gauge\ns 1 1700000000\n'


def node_check():
    yield struct.pack("<IHHII4xHHHHBB134x", 164, 78, 0, 0, 0, 144, 13, 140, 2, 8, 8)
    link = {
        f"{end}_link_{name}": value
        for end in ("current", "max")
        for name, value in (("speed", "32.0 GT/s"), ("width", 16))
    }
    root = "sys/devices/pci0000:10/0000:10:01.0"
    switch = f"{root}/0000:11:00.0"
    gpu, adapter = f"{switch}/0000:12:01.0/0000:13:00.0", f"{switch}/0000:12:02.0/0000:14:00.0"
    files = {}
    for bridge in (root, switch, gpu[:-13], adapter[:-13], f"{switch}/0000:12:03.0"):
        files |= canned_host.under(bridge, {"class": "0x060400", "vendor": "0x1000"})
    files |= canned_host.under(gpu[:-13], link) | canned_host.under(
        gpu, {"class": "0x030200", "vendor": "0x1002"} | link
    )
    files |= canned_host.under(
        gpu, {"driver": "amdgpu", "aer_dev_fatal": "TOTAL_ERR_FATAL 0", "iommu_group/type": "DMA"}
    )
    port = {"state": "4: ACTIVE", "rate": "400 Gb/sec (4X NDR)", "link_layer": "InfiniBand", "counters/link_downed": 1}
    files |= canned_host.under(
        adapter, {"class": "0x020700", "vendor": "0x15b3", "driver": "mlx5", "net/ib0/mtu": 2044}
    )
    files |= canned_host.under(f"{adapter}/infiniband/a/ports/1", port)
    yield tree(files) + b"\v" + tree({f"{adapter}/infiniband/a/ports/1/state": "1: DOWN", f"{gpu}/max_link_width": 8})
    function = {"pci": "0000:15:00.0", "parent": "0000:12:03.0", "role": "gpu", "id": "1002:0000"}
    adapters = [
        {"name": "a", "pci": "0000:14:00.0", "ports": [{"number": 1, "state": "up", "errors": {"link_downed": 0}}]}
    ]
    yield tree(files) + b"\v" + as_bytes({"inventory": {"pci": [function, function], "adapters": adapters}})


def saved_scans():
    """Two scans to overlay and compare, with each part that the views draw, and a scan against a journal."""
    names = scans.hosts(3)
    suspects = [scans.suspect(names, "cut", names[:1], names[1:]), scans.suspect(names, "node", names[2:])]
    new = scans.scan(names, scans.node("n2", 0.1), suspects=suspects, drain=names[2:])
    new["oversubscription"] = [{"device": "eth0", "ratio": 2, "together_bytes_per_s": 5, "ranks": [0]}]
    new["switches"] = [{"name": "leaf", "ranks": [0, 1]}]
    new["rails"] = [{"device": "eth0", "ports": [{"memory": "cuda:0"}], "line_rate": {"payload_bytes_per_s": 9}}]
    new["ranks"][0]["check"] = {"outcome": "fail", "findings": [{"code": "acs"}]}
    new["pairs"][0] |= {"symptom": "loss", "resent_share": 0.1, "sender": {"cpu_wait_share": 0.5}}
    old = scans.scan(names[::-1])
    yield from (new, parts(old, new), parts(new, new), parts(new, old))
    lines = [{"schema": "rackgauge.mesh-journal/1", "hosts": names}, {"round": 1, "measuring": [[0, 1]]}, *old["pairs"]]
    journal = b"".join(as_bytes(line) + b"\n" for line in lines)
    yield from (journal, parts(old, journal))
    # A journal of a killed run with a cut and a map, and the same with the run's conclusions.
    names = scans.hosts(4)
    rows = scans.scan(names, scans.cut(names[:2], 0.1))["pairs"]
    setting = {"rails": [{"device": "eth0", "ports": [{"state": "up"}]}], "switches": new["switches"]}
    start = lines[0] | {"hosts": names, "kernels": [0, 1, 2, 3], "stacks": [0], "options": {}, "scan": setting}
    batch = lines[1] | {"purpose": "scan", "together": False, "finished_rounds": 0, "threads": [2]}
    lines = [start, batch, *(row | {"traits": ["resent-many"]} for row in rows)]
    for last in ([], [{"ended": setting | {"suspects": suspects, "fleet": new["fleet"]}}]):
        yield b"".join(as_bytes(line) + b"\n" for line in lines + last)


def saved_results():
    steps = [
        pages.step(rate, 1000, intervals=[{"start_s": 0, "ops": 9, "p99_ns": 4, "max_ns": 5}]) for rate in (100, 200)
    ]
    bench = pages.sweep(steps=steps, knee={"ops_per_s": 100})
    figures = [{"name": "cycles", "value": 5, "running_share": 0.5}]
    stat = {"schema": "rackgauge.stat/1", "status": "ok", "host": bench["host"], "counts": figures, "metrics": figures}
    values = 'node_cpu_seconds_total{cpu="0",mode="idle"}', "node_load1"
    recording = "".join(pages.sample(second, dict.fromkeys(values, second)) for second in range(3))
    event = {"cat": "op", "name": "a", "pid": 7, "tid": 7, "ts": 2e6, "dur": 1, "id": 1, "args": {"name": 1}}
    pytorch = {"traceEvents": [event | {"ph": phase} for phase in "XBEsfiCM"], "baseTimeNanoseconds": 18 * 10**17}
    yield from (bench, parts(bench, bench), stat, recording, pages.mesh(3, slow=1, failed=(0, 2)), pytorch)
    repeated = [figures[0] | {"spread": 0.2, "values": [4, None, 6], "running_ns": 7}]
    runs = [{"start_s": start, "length_s": 0.5, "exit_status": start} for start in range(3)]
    stat |= {"counts": repeated, "cpus": [{"cpu": 1, "counts": figures}], "repeat": 3, "runs": runs, "window_s": 0.5}
    yield from (stat | {"command": {"words": ["a"]}}, stat | {"field_separator": ",", "cgroup": "a"})
    yield from (saved_profiles.profile(), parts(bench, saved_profiles.profile()))
    direction = {"bytes_per_s": 9, "line_rate_share": 0.9, "limited_by": "cpu", "loss": {"share": 0, "lost_packets": 3}}
    link = {"schema": "rackgauge.link/1", "outcome": "pass", "path": {"crosses_network": True}, "path_mtu_bytes": 1500}
    link |= {"directions": [direction | {"from": end} for end in ("client", "server")], "idle_ns": {"p50": 4}}
    link |= {"line_rate": {"bits_per_s": 80, "source": "client"}, "knee": {"bytes_per_s": 8, "ops_per_s": 1}}
    yield link | {"runs": [{"stage": stage, "result": bench} for stage in ("idle", "curve")]}
    yield from (pages.saved_check(), (STORED / "recording.jsonl.zst").read_bytes())
    yield from saved_scans()
    yield parts(recording, pytorch, Capture().stream(timed_stream()).calibration(5, 1000))
    yield parts(*(Capture().stream(timed_stream()) for _ in range(2)))
    for name in ("bench", "mesh", "rgp-info", "rgp-isa", "stat"):
        yield shortened(json.loads((STORED / f"{name}.json").read_text()))
    yield b"\n".join(as_bytes(shortened(json.loads(line))) for line in (STORED / "recording.jsonl").open())


def chrome_trace():
    event = '{"ph": "X", "name": "a", "pid": "7", "ts": "5.001", "dur": 1, "args": {"dims": [[1]]}}'
    for middle in (event, event.replace('"a"', '"f("a")"'), event.replace("[[1]]", "inf"), event[:-4]):
        yield f"[{event},{middle},{event},"
        yield f'{{"host_name": "a", "traceEvents": [{middle},{event}], "baseTimeNanoseconds": 1}}'


def instruction_walk():
    def code(*words):
        """Each word is a place in the target's list of instructions, or that and an operand."""
        pairs = (word if isinstance(word, tuple) else (word, 0) for word in words)
        text = b"".join(struct.pack("<hH", operand, index) for index, operand in pairs)
        return code_object({b"main": text, b"leaf": text[-4:]}, 0x41, lines={TEXT_AT: 3})

    for generation in (10, 11, 12):
        loop = RdnaWaves(generation).start().start(1)
        for turn in range(99):
            loop.instruction(47).wait(9).ready().wait(3).vector().immediates(0).instruction(3 if turn < 98 else 4)
        yield capture_of(code(4, 10, 0, 6, (3, -5), 2), loop.end().vector(1))
        calls = RdnaWaves(generation).start().instruction(19).immediate().instruction(0).instruction(5)
        yield capture_of(code(8, 9, 13, 1, 11, 2), calls.end().new_pc(LOADED_AT + TEXT_AT + 256))
    rocm = RdnaWaves(address=0).register(0xC342, 0x434F5200).rocm_load(7, LOADED_AT).program(LOADED_AT + TEXT_AT)
    yield Capture().stream(rocm.launch().start().vector().instruction(6).instruction(117).end()).code([code(0, 2)])
    cdna = Gfx9Waves().start().stalled().run("load", "replay", "message", "immediate", "vector", "jump")
    yield capture_of(code(4, 8, 0, 11, 2), cdna.new_pc(LOADED_AT + TEXT_AT + 256).run("message").end())


def perf_records():
    def record(sample_type, kind, *words, text=b""):
        body = struct.pack(f"<{len(words)}Q", *words) + text
        return struct.pack("<QIHH", sample_type, kind, 0, 8 + len(body)) + body

    period, read, callchain, raw, registers, stack = (1 << bit for bit in (8, 4, 5, 10, 12, 13))
    yield record(
        period | read | callchain | registers | stack, 9, 7, 1000, 250, 2, 11, 12, 1, 5, 2, *range(17), 16, 1, 2, 8
    )
    yield record(raw, 9, 7, 1000, 12, 0)
    yield record(0, 10, 7, 4096, 4096, 0, 0, 99, 1, 5, text=b"/lib/x.so".ljust(32, b"\0"))
    yield record(0, 3, 7, text=b"name".ljust(24, b"\0"))
    for kind in (2, 4, 5, 7, 14, 15):
        yield record(0, kind, 1, 2, 3, 7, 1000)


def profiled_files():
    yield "1000 100 old\n0x1080 0x10 LazyCompile:*f a.js:1\n"
    yield "ff00 T schedule\nffc0 t poll_cq\t[mlx5_ib]\n"
    yield "2000-5000 r-xp 00001000 fe:00 12     /opt/my app/x\n7000-8000 rwxp 00000000 00:00 0\n"
    yield "State:\tS (sleeping)\nTgid:\t4121\nUid:\t1\t2\t3\t4\nNStgid:\t4121\t7\n"
    yield "230 0x0 0x0 0x1 0x2 0x3 0x4 0x7ff0 0x4010"
    yield bytes([0x77, 8, 0x80, 0, 0x3F, 0, 0x1A, 0, 0x3B, 0, 0x2A, 0, 0x33, 0, 0x24, 0, 0x22, 0, 0x06, 0])
    # A small real library, with symbols and frames.
    with tempfile.NamedTemporaryFile() as library:
        flags = ["-xc++", "-", "-O1", "-shared", "-nostdlib", "-Wl,--build-id,-z,noseparate-code,-z,norelro"]
        source = (
            b"static void leaf(volatile char*p){*p=0;} void f(int n){volatile char a[99];leaf(a);if(n)f(n-1);*a=1;}"
        )
        subprocess.run(["g++", *flags, "-fPIC", "-o", library.name], input=source, check=True)
        yield Path(library.name).read_bytes()


TARGETS = {
    "agent-messages": agent_messages,
    "amdgpu-files": amdgpu_files,
    "chrome-trace": chrome_trace,
    "command-line": command_line,
    "control-protocol": control_protocol,
    "cpu-tables": cpu_tables,
    "culprit-files": culprit_files,
    "ethtool-replies": ethtool_replies,
    "event-syntax": event_syntax,
    "host-file": host_file,
    "http-messages": http_messages,
    "instruction-walk": instruction_walk,
    "job-owners": job_owners,
    "kernel-log": kernel_log,
    "launcher-output": launcher_output,
    "mesh-messages": mesh_messages,
    "metric-expr": metric_expr,
    "node-check": node_check,
    "nvml-replies": nvml_replies,
    "packed-recording": packed_recording,
    "perf-records": perf_records,
    "perftest-handshake": perftest_handshake,
    "profiled-files": profiled_files,
    "rdf": rdf_containers,
    "rgp": rgp,
    "saved-results": saved_results,
    "scontrol-output": scontrol_output,
    "sqtt": sqtt,
    "ssh-output": ssh_output,
    "switch-map": switch_map,
    "system-text": system_text,
    "textfile": textfile,
    "time-range": time_range,
    "ub-replies": ub_replies,
    "udp-reports": udp_reports,
    "units": units,
}


if __name__ == "__main__":
    for target, seeds in TARGETS.items():
        folder = Path(sys.argv[1]) / target
        folder.mkdir(parents=True)
        for number, seed in enumerate(seeds()):
            (folder / str(number)).write_bytes(as_bytes(seed))
