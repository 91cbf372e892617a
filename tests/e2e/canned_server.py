"""What a physical server has in /proc and /sys beyond canned_host.py, in the kernel's formats."""

from canned_host import numbers, put, under

MDSTAT = """Personalities : [raid1] [raid0] [raid6]
md0 : active raid1 sdb1[1](F) sdc1[2] sda1[0]
      1000 blocks super 1.2 [2/1] [U_]
      [=>...................]  recovery =  8.5% (85/1000) finish=17.0min speed=259783K/sec
      bitmap: 0/30 pages [0KB], 65536KB chunk

md1 : active raid0 nvme0n1[0] nvme1n1[1] nvme2n1[2]
      3000 blocks super 1.2 512k chunks

md2 : active (auto-read-only) raid6 sdd[0] sde[1] sdf[2] sdg[3] sdh[4](S)
      2000 blocks super 1.2 level 6, 512k chunk, algorithm 2 [4/4] [UUUU]
      \tresync=PENDING

md3 : inactive sdi[0](S)
      500 blocks super external:imsm

unused devices: <none>"""

SOCKET_HEADING = "  sl  local_address rem_address   st tx_queue rx_queue tr tm->when retrnsmt   uid  timeout inode"
CONNTRACK_HEADING = """entries clashres found new invalid ignore delete chainlength insert insert_failed drop \
early_drop icmp_error expect_new expect_create expect_delete search_restart"""
OS_RELEASE = """# A comment
NAME="Rocky \\"Linux\\""
ID=rocky
ID_LIKE='rhel centos'
VERSION_ID="9.4.1"
SUPPORT_END=2032-05-31"""


def sockets(*rows):
    """Each row is a state, and the bytes to send and to receive."""
    lines = [
        f"{slot}: 0100007F:0016 00000000:0000 {state:02X} {out:08X}:{back:08X} 00:00000000 00000000 0 0 9 2 0 0"
        for slot, (state, out, back) in enumerate(rows)
    ]
    return "\n".join([SOCKET_HEADING, *lines])


def hex_row(first, count):
    return " ".join(f"{first + step:08x}" for step in range(count))


def process(pid, name, state, threads):
    return {f"{pid}/stat": f"{pid} ({name}) {state} {numbers(1, 16)} {threads} {numbers(1, 32)}"}


PROC = {
    "mdstat": MDSTAT,
    "schedstat": f"version 15\ntimestamp 9\ncpu0 {numbers(1, 6)} 2500000000 500000000 77\ndomain0 03 {numbers(1, 36)}",
    "net/softnet_stat": f"{hex_row(250, 11)}\n{hex_row(16, 11)}",
    "net/sockstat": "sockets: used 229\nTCP: inuse 4 orphan 0 tw 5 alloc 17 mem 3\nFRAG: inuse 1 memory 2",
    "net/sockstat6": "TCP6: inuse 17",
    "net/snmp6": "Ip6InOctets\t460\nIp6InReceives\t7\nIcmp6InMsgs\t2\nUdp6InErrors\t3\nUdpLite6InErrors\t4",
    "net/udp": sockets((7, 21, 256), (1, 1, 16)),
    "net/tcp": sockets((10, 0, 3), (1, 100, 20), (1, 5, 0), (6, 0, 0)),
    "net/arp": "IP address HW type Flags HW address Mask Device\n"
    + "\n".join(f"10.0.0.{host} 0x1 0x2 aa:bb:cc:dd:ee:0{host} * eth{host // 2}" for host in range(3)),
    "net/stat/nf_conntrack": f"{CONNTRACK_HEADING}\n{hex_row(0, 17)}\n{hex_row(100, 17)}",
    "net/rpc/nfs": f"net 7 3 4 2\nrpc 90 5 91\nproc3 22 {numbers(300, 22)}\nproc4 69 {numbers(400, 69)}",
    "net/rpc/nfsd": f"rc 1 2 3\nfh 4 0 0 0 0\nio 50 60\nth 8 0 {' '.join(['0.000'] * 10)}\nra 32 {numbers(1, 11)}\n"
    f"net 9 5 4 1\nrpc 70 6 1 2 3\nproc3 22 {numbers(300, 22)}\nproc4 2 1 2\nproc4ops 76 {numbers(400, 76)}",
    "sys/net/netfilter/nf_conntrack_count": 123,
    "sys/net/netfilter/nf_conntrack_max": 65536,
    "sys/fs/file-nr": "1024\t0\t1631329",
    "sys/kernel/random/entropy_avail": 250,
    "sys/kernel/random/poolsize": 256,
    "sys/kernel/pid_max": 32768,
    "sys/kernel/threads-max": 7801,
}
PROC |= process(1, "init", "S", 1) | process(20, "a) R (b", "D", 8) | process(21, "train", "S", 30)

ROW = {"ce_count": 3, "ue_count": 0, "ch0_ce_count": 3, "ch0_dimm_label": "mc#0csrow#0channel#0"}
DIMM = {"dimm_ce_count": 3, "dimm_ue_count": 0, "dimm_label": "CPU0_DIMM_A1"}
CONTROLLER = {"ce_count": 4, "ue_count": 1, "ce_noinfo_count": 1, "ue_noinfo_count": 1}
NAMESPACE = {"nsid": 7, "size": 8000, "nuse": 250, "queue/logical_block_size": 4096}
NVME = {"state": "live", "model": "Fast 1 ", "serial": "S1", "firmware_rev": "1.0", "cntlid": 5}
SENSORS = {"name": "nct6779", "fan1_input": 1200, "fan1_min": 300, "fan1_alarm": 0, "in0_input": 792, "in0_max": 1744}
SENSORS |= {"temp1_input": 40_000, "temp1_crit_hyst": 90_000, "temp1_crit_alarm": 0, "temp1_type": 4, "pwm1": 128}
SENSORS |= {"curr1_input": 2500, "update_interval": 500, "intrusion0_alarm": 1}
SYS = {
    "class/net/bonding_masters": "bond0",
    "class/net/bond0/bonding/slaves": "eth0 eth1",
    "class/net/bond0/lower_eth0/bonding_slave/mii_status": "up",
    "class/net/bond0/lower_eth1/bonding_slave/mii_status": "down",
    "class/net/eth0/flags": "0x1003",
    "class/net/eth0/statistics/rx_nohandler": 6,
    "devices/system/clocksource/clocksource0/available_clocksource": "tsc hpet ",
    "devices/system/clocksource/clocksource0/current_clocksource": "tsc",
    "devices/system/cpu/isolated": "2-3",
}
SYS |= under("devices/system/edac/mc/mc0", CONTROLLER | under("csrow0", ROW) | under("dimm0", DIMM))
SYS |= under("class/nvme/nvme0", NVME | under("nvme0c0n1", NAMESPACE))
SYS |= under("class/dmi/id", {"sys_vendor": "Maker", "product_name": "Server 1", "chassis_version": ""})
SYS |= under("class/hwmon/hwmon5", SENSORS)
SYS |= under("class/power_supply/AC", {"type": "Mains", "online": 1})
SYS |= under("class/thermal/cooling_device0", {"type": "Processor", "cur_state": 1, "max_state": 3})
for number in range(4):
    counts = {"core_throttle_count": 10 + number, "package_throttle_count": 20 + number % 2}
    SYS |= under(f"devices/system/cpu/cpu{number}/thermal_throttle", counts)


def add_to(host):
    put(host.proc, PROC)
    put(host.sys, SYS)
    return host
