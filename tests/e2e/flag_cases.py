"""A case for every flag that a drop-in supports. Both ends get the line, and a line has many flags, since each run in
the emulated PC takes seconds."""

from dataclasses import dataclass, field

from harness import CPUS


@dataclass
class Case:
    line: str
    # The first fields of the last row: the size, and the iterations if they are counted.
    starts: tuple[int, ...] = ()
    # Of the JSON's test_info, at both ends.
    facts: dict[str, object] = field(default_factory=dict)
    # Patterns for standard error, where the stand-in says what it was asked for.
    says: tuple[str, ...] = ()
    # The flags that the client names as not applied, on the adapter.
    unapplied: str = ""
    # Soft-RoCE lacks the feature, so the server ends with an error that has this pattern.
    refusal: str = ""


RXE_ADDRESS = "192.0.2.1"
RXE_IPV6_ADDRESS = "2001:db8::1"
GPU_PCI = ("0000:19:00.0", "0000:3b:00.0")

PERFTEST_CASES = [
    Case(
        "ib_write_bw -i 1 -x 1 -s 1000 -n 40 -q 2 -t 8 -Q 4 -l 4 -I 64 -m 512 -u 18 --retry_count 5 -S 1 --tclass 104 "
        "-L 9 --flow_label 5 --mr_per_qp --disable_pcie_relaxed --use_old_post_send --use_hugepages --pkey_index 0 "
        f"-N -F --report_gbits --perform_warm_up -w 0.000001 -y 0.000001 --ipv6-addr --pin_cores {CPUS[0]}",
        (1000, 80),
        {"port": 1, "GID_index": 1, "Mtu": 512, "Max_inline_data": 64},
    ),
    Case(
        "ib_send_bw -c UD -s 8192 -n 30 -t 4 -r 64 --recv_post_list 2 --send_with_imm -e --ipv6 --rate_limit 1000 "
        f"--rate_units p --rate_limit_type SW --burst_size 2000000 --cpus {CPUS[-1]} --cpu_util -u 3",
        (4096, 30),
        {"link_mode": "ud", "gid": f"{RXE_IPV6_ADDRESS}, RoCE v2"},
        ("-s/--size is lowered to 4096",),
        unapplied="--cpu_util --qp-timeout",
    ),
    Case(
        "ib_atomic_bw -A CMP_AND_SWAP -o 2 -t 4 -b -D 0.6 -f 0.1 --cpu_util -R -T 104",
        (8,),
        {"Outstand_reads": 2, "test": "Atomic_CMP_AND_SWAP_Bidirectional_BW_Test"},
    ),
    Case(
        "ib_write_lat -n 20 -Q 64 -t 16 --write_with_imm -H -U --output latency -z --disable_numa",
        says=("-Q/--cq-mod is lowered to 1", "-t/--tx-depth is lowered to 1"),
    ),
    Case("ib_send_lat -a -n 5 -c UD -m 256", (256, 5), {"Mtu": 256}),
    Case("ib_read_bw -s 64 -t 2 --run_infinitely -D 0.2 --numa_node 0", (64,), {"numa_node": 0}),
    Case("ib_read_bw --odp", refusal="refused --odp"),
    Case(
        "ib_write_bw --cuda_mem_type=0 -I 64 --use_cuda=1 -s 4096 -n 10 -t 2",
        (4096, 10),
        {"memory": "cuda:1", "peer_memory": "cuda:1", "cuda_device": 1, "simulated": True},
        unapplied="--inline_size",
    ),
    Case(
        f"ib_read_bw --use_data_direct --use_cuda_pcie_mapping --use_cuda_dmabuf --use_cuda_bus_id={GPU_PCI[1]}",
        refusal="Data Direct",
    ),
    Case(
        "ib_read_bw --use_rocm_dmabuf --use_rocm=0",
        refusal="rocm:0 by dma-buf: the driver of rxe0 does not support dma-buf",
    ),
]

URMA_CASES = [
    Case(
        "urma_perftest send_bw -n 100 --ctp -J 4 --jettys_pre_jfr 2 -T 32 -r 4 -R 64 -C 5000 -c -L -O 7 -E 9 -I 64 "
        "--enable_imm --bw_unit KB --rate_limit 100 --rate_units P --burst_size 0",
        (4096, 400),
        {"path": "ctp", "priority": 7, "Max_inline_data": 64},
        ("completion queue of 5000", "receive queue of 64", "jetty of 32 .* timeout 9"),
    ),
    Case(
        "urma_perftest send_bw -n 100 -s 64 -B --enable_credit --credit_threshold 16 --credit_notify_cnt 9999 -j false",
        (64, 100),
        says=("--credit_notify_cnt is lowered to 128",),
        unapplied="--share_jfr",
    ),
    Case(
        "urma_perftest write_bw -n 100 -s 4K --sge_num 4 --seg_pre_jetty -J 2 --page_size 8192 -w -N -Q 0 -l 8 -v "
        f"--enable_ipv6 --jettys_pre_jfr 0 -R 64 --cpus {CPUS[0]}",
        (4096, 200),
        says=("(?s)(segment of 16384 .*){2}",),
        unapplied="--jfr_depth",
    ),
    Case("urma_perftest send_lat -n 100 -p 2 -e --wait_jfc_timeout 5 -Q64 --stdout", (2, 100), {"link_mode": "um"}),
    Case(
        "urma_perftest write_lat -n 100 --enable_imm --order_type 2 --tp_aware --eid_idx 1 -F --mgmt tcp",
        (2, 100),
        {"eid": "fd00::2"},
        ("activated",),
    ),
    Case(
        "urma_perftest atomic_bw -n 100 -A faa -d bonding_dev_0 --aggr_mode active_backup --single_path -Q 1 -I 8",
        (8, 100),
        {"bonding": "active_backup by port", "Max_inline_data": 0},
        unapplied="--inline_size",
    ),
    Case(
        "urma_perftest read_lat -n 5 -d bonding_dev_0 --ctp --bond_mode standalone --bond_level iodie --pair_num 1",
        (2, 5),
        {"bonding": "standalone by iodie"},
    ),
    Case(
        "urma_perftest read_bw -n 100 -u --sip 192.0.2.1 --dip 192.0.2.2 --vlan 3 --dscp 4 --sl 5 -a2",
        (4, 100),
        says=(r"path from \.1 to \.2",),
    ),
    Case("urma_perftest write_bw -s 64 -y --inf_period_ms 50 -D 0.1", (64,)),
    Case("ub_bench write_bw -n 50 -s 64 --mode pipeline --bw-only --threads 2 --qps 5000", (64, 100)),
    Case("ub_bench read_bw -s 64 --sweep 100:200:100 --sweep-duration 20ms --mgmt_proto tcp", (64,)),
]

# It needs root to reserve the pages, so it runs in the emulated PC. The stand-in maps only whole huge pages.
URMA_ON_HUGE_PAGES = Case("urma_perftest write_bw -n 2 -s 1M --hugepage_size 2MB", (2**20, 2))
URMA_OVER_UB = Case("ub_bench write_bw -n 10 --mgmt_proto ub --mgmt_addr fd00::1", (65536, 10))
