"""A made-up /proc and /sys of any size, in the kernel's formats."""

from pathlib import Path

RDMA_COUNTERS = """VL15_dropped excessive_buffer_overrun_errors link_downed link_error_recovery
local_link_integrity_errors multicast_rcv_packets multicast_xmit_packets port_rcv_constraint_errors
port_rcv_data port_rcv_errors port_rcv_packets
port_rcv_remote_physical_errors port_rcv_switch_relay_errors port_xmit_constraint_errors port_xmit_data
port_xmit_discards port_xmit_packets port_xmit_wait symbol_error unicast_rcv_packets unicast_xmit_packets"""
RDMA_HW_COUNTERS = "np_cnp_sent rp_cnp_handled out_of_buffer out_of_sequence packet_seq_err local_ack_timeout_err"
SOFTIRQS = "HI TIMER NET_TX NET_RX BLOCK IRQ_POLL TASKLET SCHED HRTIMER RCU"
MEMINFO = {"MemTotal": 16_000_000, "MemFree": 4_000_001, "MemAvailable": 9_000_000, "Active(anon)": 1234, "Dirty": 8}


def put(root, files):
    """Each file is replaced in one step, so that a reader never sees part of it."""
    for name, content in files.items():
        path = Path(root) / name
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = Path(root) / ".draft"
        draft.write_bytes(content if isinstance(content, bytes) else f"{content}\n".encode())
        draft.replace(path)


def numbers(first, count):
    return " ".join(str(first + step) for step in range(count))


def proc_stat(ticks):
    """`ticks` has ten numbers for each CPU's number."""
    lines = [f"cpu  {' '.join(str(sum(column)) for column in zip(*ticks.values(), strict=True))}"]
    lines += [f"cpu{cpu} {' '.join(map(str, row))}" for cpu, row in ticks.items()]
    lines += ["intr 9001 5 0 0", "ctxt 77000", "btime 1700000000", "processes 4242", "procs_running 3"]
    return "\n".join([*lines, "procs_blocked 1", f"softirq 55 {numbers(1, 10)}"])


def net_dev(devices):
    return "\n".join(
        ["Inter-|   Receive |  Transmit", " face |bytes|bytes"]
        + [f"{name:>6}: {numbers(first, 16)}" for name, first in devices.items()]
    )


def proc_files(cpus):
    heading = " ".join(f"CPU{cpu}" for cpu in range(cpus))
    pressure = "some avg10=0.00 avg60=0.00 avg300=0.00 total={}\nfull avg10=0.00 avg60=0.00 avg300=0.00 total={}"
    return {
        "stat": proc_stat({cpu: range(1000 * cpu + 101, 1000 * cpu + 111) for cpu in range(cpus)}),
        "loadavg": "0.25 1.50 12.75 2/345 6789",
        "meminfo": "\n".join(f"{name}: {size} kB" for name, size in MEMINFO.items()) + "\nHugePages_Total: 7",
        "vmstat": "nr_free_pages 5\npgpgin 11\npswpout 12\npgfault 13\npgmajfault 14\noom_kill 2",
        "diskstats": "\n".join(
            f"   8 {minor} {name} {numbers(1001, 17)}"
            for minor, name in enumerate(["sda", "sda1", "nvme0n1", "nvme0n1p2", "loop0", "dm-0"])
        ),
        "interrupts": f"  {heading}\n 24: {numbers(1, cpus)}  PCI-MSI 524288-edge   mlx5_comp0\n"
        f"LOC: {numbers(50, cpus)}   Local timer interrupts\nERR: 0",
        "softirqs": "\n".join(
            [heading] + [f"{name}: {numbers(10 * row, cpus)}" for row, name in enumerate(SOFTIRQS.split())]
        ),
        "net/dev": net_dev({"lo": 100, "eth0": 5000}),
        "net/snmp": "Tcp: MaxConn InSegs OutSegs RetransSegs\nTcp: -1 900 800 7\nUdp: InDatagrams InErrors\nUdp: 5 1",
        "net/netstat": "TcpExt: ListenDrops TCPTimeouts TCPPureAcks\nTcpExt: 3 4 5",
        "sys/kernel/random/boot_id": "canned",
    } | {
        f"pressure/{name}": pressure.format(1_500_000 + row, 250_000)
        for row, name in enumerate(["cpu", "io", "memory"])
    }


def under(folder, files):
    return {f"{folder}/{name}": content for name, content in files.items()}


def rdma_device(name):
    port = {"state": "4: ACTIVE", "phys_state": "5: LinkUp", "rate": "200 Gb/sec (4X HDR)", "hw_counters/lifespan": 12}
    port |= {f"counters/{file}": 100 + row for row, file in enumerate(RDMA_COUNTERS.split())}
    port |= {f"hw_counters/{file}": 200 + row for row, file in enumerate(RDMA_HW_COUNTERS.split())}
    return under(
        f"class/infiniband/{name}",
        {"board_id": "MT_1", "fw_ver": "20.1", "hca_type": "MT4123"} | under("ports/1", port),
    )


def amd_card(number):
    files = {"vendor": "0x1002", "gpu_busy_percent": 37, "mem_busy_percent": 12, "uevent": "DRIVER=amdgpu"}
    files |= {"mem_info_vram_total": 16 << 30, "mem_info_vram_used": 1 << 30, "pp_dpm_sclk": "0: 500Mhz\n1: 2100Mhz *"}
    files |= under("hwmon/hwmon3", {"freq2_input": 1_250_000_000, "power1_average": 151_000_000, "temp1_input": 54_000})
    return under(f"class/drm/card{number}/device", files)


def sys_files(cpus, gpus, ports):
    files = {"devices/system/cpu/online": f"0-{cpus - 1}"}
    for cpu in range(cpus):
        place = {
            "core_id": cpu // 2,
            "physical_package_id": cpu % 2,
            "core_siblings_list": cpu,
            "thread_siblings_list": cpu,
        }
        clocks = {"cur_freq": 2_400_000 + cpu, "min_freq": 1_500_000, "max_freq": 3_700_000, "governor": "performance"}
        clocks |= {"available_governors": "performance", "driver": "acpi-cpufreq", "setspeed": "<unsupported>"}
        clocks = {f"scaling_{name}": value for name, value in clocks.items()} | {"related_cpus": cpu}
        files |= under(f"devices/system/cpu/cpu{cpu}", under("topology", place) | under("cpufreq", clocks))
    for node in range(2):
        meminfo = "\n".join(f"Node {node} {name}: {size + node} kB" for name, size in MEMINFO.items())
        files |= under(f"devices/system/node/node{node}", {"meminfo": meminfo, "numastat": "numa_hit 70\nnuma_miss 3"})
    files |= under(
        "class/net/eth0", {"operstate": "up", "mtu": 9000, "carrier": 1, "carrier_changes": 2, "speed": 25000}
    )
    files |= under(
        "class/hwmon/hwmon0", {"name": "k10temp", "temp1_input": 61_250, "temp1_label": "Tctl", "temp1_crit": 95_000}
    )
    files |= under(
        "class/hwmon/hwmon1",
        {"name": "power_meter", "power1_average": 412_000_000, "energy1_input": 5_000_000, "fan2_input": 900},
    )
    files |= under("class/thermal/thermal_zone0", {"type": "acpitz", "temp": 27_800, "policy": "step_wise"})
    for zone, name in {"0": "package-0", "0:0": "dram", "1": "package-1", "1:0": "dram"}.items():
        files |= under(
            f"class/powercap/intel-rapl:{zone}",
            {"name": name, "energy_uj": 9_000_000, "max_energy_range_uj": 10_000_000},
        )
    for number in range(gpus):
        files |= amd_card(number)
    for number in range(ports):
        files |= rdma_device(f"mlx5_{number}")
    return files


class CannedHost:
    def __init__(self, folder, cpus=4, gpus=1, ports=1):
        self.proc, self.sys = Path(folder) / "proc", Path(folder) / "sys"
        put(self.proc, proc_files(cpus))
        put(self.sys, sys_files(cpus, gpus, ports))
        self.flags = f"--procfs {self.proc} --sysfs {self.sys}"
