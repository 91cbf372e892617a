"""Agents on made-up nodes, and a Prometheus that scrapes them while each counter doubles once."""

import contextlib
import json
import math
import os
import socket
import time

from agents import Agent
from amd_gpus import DISABLED, GPUS, bad_pages, gpu_metrics, instinct_server
from canned_host import proc_stat, put, under
from cpus import make_sysfs
from grafana import Prometheus
from harness import free_port, wait_for
from nodes import Node
from nvidia_gpus import ON_NVSWITCHES, RESET_REQUIRED, Nvml
from peers import await_page, started

# Counting on whole CPUs needs privileges.
CAN_COUNT = os.geteuid() == 0
NEOVERSE_V2 = "0x410fd4f0"
# The dots are there to be escaped.
DOWN = "10.0.0.7:9100"
# Those of start_prometheus() that are outside the job "cluster".
OTHER_TARGETS = 4

# Each counter starts at its figure here, and so rises by as much. The kernel counts a port's data in words of 4 bytes.
PORT_COUNTS = under("counters", {"port_xmit_data": 600 * 10**9, "port_rcv_data": 150 * 10**9, "port_xmit_packets": 1})
PORT_COUNTS |= under("counters", {"symbol_error": 11, "port_rcv_errors": 12, "link_error_recovery": 13})
PORT_COUNTS |= under("counters", {"local_link_integrity_errors": 14, "port_xmit_discards": 15, "port_xmit_wait": 16})
PORT_COUNTS |= under("hw_counters", {"out_of_buffer": 17, "packet_seq_err": 18, "local_ack_timeout_err": 19})
PORT_COUNTS |= under("hw_counters", {"np_ecn_marked_roce_packets": 20, "np_cnp_sent": 21, "rp_cnp_handled": 22})
PORT_COUNTS |= {"counters/link_downed": 3}
# user, nice, system, idle, iowait, irq, softirq, steal, and the guests' two, which are part of the first two.
TICKS = {"nvidia": [600, 0, 100, 200, 100, 0, 0, 0, 50, 0], "amd": [100, 0, 0, 900, 0, 0, 0, 0, 0, 0]}


def nvidia_node(folder):
    """It fails its check: mlx5_1 is down. mlx5_2 gives a rate of 0."""
    node = Node.server(folder, rails=3)
    node.take_down("mlx5_1")
    put(node.port("mlx5_2"), {"rate": "0 Gb/sec", "counters/port_xmit_data": 0, "counters/port_rcv_data": 0})
    node.log.write_text(2 * "[    5.000000] NVRM: Xid (PCI:0000:13:00): 48, pid=4100, name=python3, Ch 00000008\n")
    # While every GPU has a process, the agent asks NVML for each sample.
    nvml = Nvml(node, {"processes": f"{os.getpid()} 1"})
    gpu = ON_NVSWITCHES | {"nvlinks": "1011", "busy": 87, "total": 80 << 30, "used": 20 << 30, "power": 350_500}
    gpu |= {"temperature": 60, "field82": 71, "ecc0": 5, "reasons": 0x4 | 0x8}
    put(nvml.folder / "0", gpu | under("gpm", {2: 62.5, 5: 25, 60: 2, 61: 3}))
    return node


def lost_node(folder):
    node = Node.server(folder, rails=1)
    Nvml(node, {"broken": RESET_REQUIRED})
    put(node.proc, {"loadavg": "broken"})
    return node


def amd_node(folder):
    """card0 is an MI300X with errors, card1 an MI210 that is too hot, and card3 is suspended."""
    node = instinct_server(folder)
    files = {"mem_info_vram_total": 192 << 30, "mem_info_vram_used": 144 << 30, "gpu_busy_percent": 40}
    files |= {"ras/umc_err_count": "ue: 1\nce: 2\nde: 0", "ras/gpu_vram_bad_pages": bad_pages("RRRP")}
    put(node.pci(GPUS[0]), files | under("hwmon/hwmon3", {"power1_input": 551_000_000, "temp2_input": 74_000}))
    put(node.pci(GPUS[1]), {"gpu_metrics": gpu_metrics(3, throttle_bits=1 << 38)})
    put(node.pci(GPUS[2]), {"gpu_metrics": gpu_metrics(6)})
    put(node.pci(GPUS[3]), {"power/runtime_status": "suspended"})
    return node


def counting_node(folder):
    """A Neoverse V2 with one CPU. With these fields, each of its events is the kernel's clock, in nanoseconds."""
    node = Node(folder)
    fields = {"type": 1, "format/event": "config1:0-15"}
    make_sysfs(node.sys, "0", armv8_pmuv3_0=fields | {"cpus": 0, "caps/slots": "0x8"})
    put(node.sys, {"devices/system/cpu/cpu0/regs/identification/midr_el1": NEOVERSE_V2})
    return node


def set_counters(nodes, times):
    for name, ticks in TICKS.items():
        put(nodes[name].proc, {"stat": proc_stat({cpu: [times * each for each in ticks] for cpu in range(2)})})
    put(nodes["nvidia"].port("mlx5_0"), {file: times * count for file, count in PORT_COUNTS.items()})
    put(nodes["amd"].port("mlx5_0"), {"counters/port_xmit_packets": times})
    put(nodes["nvidia"].folder / "nvml/0", {"field74": times * 15 * 10**9, "nvlink_errors3.2": times * 7})
    figures = {"ticks": times * 1000, "power": times * 400, "status": [DISABLED, 0, 1, 1, 1, 1, 1, 1]}
    figures |= {"read": 8 * [times * 30], "written": 8 * [times * 50]}
    put(nodes["amd"].pci(GPUS[0]), {"gpu_metrics": gpu_metrics(**figures)})


def await_counters(agents, times):
    """Until the agents serve what set_counters() has written."""
    marks = {
        "nvidia": {
            'node_infiniband_link_downed_total{device="mlx5_0",port="1"}': 3,
            f'rackgauge_nvidia_nvlink_errors_total{{gpu="0",link="2",pci="{GPUS[0]}",type="crc_data"}}': 7,
        },
        "amd": {f'rackgauge_amdgpu_ticks_total{{card="card0",pci="{GPUS[0]}"}}': 1000},
    }
    for name, counts in marks.items():
        for key, count in counts.items():
            agents[name].await_series(key, lambda value, count=count: value == times * count)
        # That sample may have begun before the other files were written.
        samples = 'rackgauge_source_samples_total{source="cpu"}'
        seen = agents[name].scrape()[samples]
        agents[name].await_series(samples, lambda value, seen=seen: value > seen + 1)


def start_agents(folder, stack):
    nodes = {"nvidia": nvidia_node, "lost": lost_node, "amd": amd_node, "counting": counting_node}
    nodes = {name: make(folder / name) for name, make in nodes.items()}
    nodes |= {name: Node.server(folder / name, rails=1, gpu=None) for name in ("sound", "doubtful", "dying")}
    put(nodes["doubtful"].port("mlx5_0"), {"state": "garbage"})
    set_counters(nodes, 1)
    flags = {
        "nvidia": "--only check,cpu,rdma,nvidia,xid",
        "lost": "--only nvidia,load --record /dev/null",
        "amd": "--only cpu,rdma,amdgpu,amdgpu-health,nvidia --period amdgpu-health=100ms",
        "counting": "--only pmu -M general,topdown,flops,cpus_used",
    }
    agents = {}
    for name, node in nodes.items():
        line = flags.get(name, "--only check")
        line += f" --check-kernel-log {node.log}" if "check" in line else ""
        agents[name] = stack.enter_context(Agent(f"{node.flags} {line}", interval="100ms", env=node.env))
    for name in ("nvidia", "sound", "doubtful", "dying"):
        agents[name].await_state("check", "ok")
    await_counters(agents, 1)
    return nodes, agents


def hold_closed(port, stack):
    """A port that is bound but not listening refuses connections, and is not given to another program."""
    held = stack.enter_context(socket.socket())
    held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    held.bind(("127.0.0.1", port))
    return held.getsockname()[1]


def start_prometheus(folder, ports, stack):
    def job(name, ports):
        targets = [{"targets": [f"127.0.0.1:{port}"], "labels": {"instance": node}} for node, port in ports.items()]
        return {"job_name": name, "static_configs": targets}

    port = free_port()
    # The same names in another job must not leak into the chosen one, and a job without agents is not offered.
    elsewhere = {DOWN: ports["sound"], "counting": ports["counting"], "twin": ports["counting"]}
    jobs = [job("cluster", ports), job("elsewhere", elsewhere), job("prometheus", {"itself": port})]
    put(folder, {"prometheus.yml": json.dumps({"global": {"scrape_interval": "1s"}, "scrape_configs": jobs})})
    flags = [f"--config.file={folder}/prometheus.yml", f"--storage.tsdb.path={folder}/data"]
    stack.enter_context(started("prometheus", *flags, f"--web.listen-address=127.0.0.1:{port}"))
    await_page(f"http://127.0.0.1:{port}/-/ready")
    return Prometheus(f"127.0.0.1:{port}")


def await_scrapes(prometheus, answering, since):
    """Returns a time by which each target has had a scrape that began after `since`, and to which none can be added."""

    def look():
        time.sleep(0.05)
        latest = [began for _, began in prometheus.instant("timestamp(up)")]
        # Eighths of a second are exact both as floats and in Prometheus's milliseconds.
        settled = math.floor(8 * min(latest, default=0)) / 8
        states = [state for _, state in prometheus.instant(f"up and timestamp(up) > {since}", time=settled)]
        return len(states) == len(latest) and sum(states) == answering and settled

    return wait_for(look, "a scrape of every target")


@contextlib.contextmanager
def scraped_cluster(folder):
    """Gives Prometheus, and a time after the counters have doubled and the agent "dying" has ended."""
    with contextlib.ExitStack() as stack:
        nodes, agents = start_agents(folder, stack)
        ports = {name: agent.port for name, agent in agents.items()} | {DOWN: hold_closed(0, stack)}
        prometheus = start_prometheus(folder, ports, stack)
        answering = len(agents) + OTHER_TARGETS
        await_scrapes(prometheus, answering, 0)
        set_counters(nodes, 2)
        await_counters(agents, 2)
        agents["dying"].popen.terminate()
        agents["dying"].finish()
        hold_closed(ports["dying"], stack)
        yield prometheus, await_scrapes(prometheus, answering - 1, time.time())
