"""Command lines from users' reports, guides and scripts, as the server gets them."""

UB_BENCH = [
    "ub_bench read_lat -d udma0 -s 64 -n 200000",
    "ub_bench write_bw -d udma0 -s 4096 --threads 8 --qps 50000 -D 20",
    "ub_bench write_bw -d bonding_dev_0 --ctp --threads 8 --sweep 20000:200000:20000 --sweep-duration 5",
    "ub_bench read_bw -d udma0 -s 1048576 --mode pipeline --bw-only",
]

URMA_PERFTEST = [
    "urma_perftest send_bw -d bonding_dev_0 -s 2 -n 10 -I 128 -p 1",
    "urma_perftest write_lat -d hrn0_0 -n 100000 -a -I 128",
    "urma_perftest write_bw -d hrn0_0 -a --rate_limit 0.1 --rate_units G --burst_size 1",
    "urma_perftest atomic_lat -d udma0 -s 8 -n 1000 -A cas",
    "urma_perftest write_bw -d udma0 --eid_idx 0 --ctp -B -s 1048576 -P 21410 -J 1 -I 64 -T 64 -n 64 -l 16 -Q 16 -p 0",
]

PERFTEST = [
    "ib_write_bw -a -d mlx5_0 --report_gbits",
    "ib_write_bw -d mlx5_0 -D 10 -x 3",
    "ib_write_lat -F -d mlx5_0 -I 64 -D 20 -s 1",
    "ib_read_bw -F -d mlx5_1 -s 262144 -n 1000 -t 1024 -l 200 -u 18",
    "ib_send_bw -d mlx5_bond_0 -z -f 2 -F --report_gbits -D 205200 -p 20003 -x 3",
    "ib_write_bw -d rocep77s0f0 -i 1 --rdma_cm -D 3 -s 4M --run_infinitely -F --report_gbits",
    "ib_write_bw -s 8388608 -F --iters=20000 -d mlx5_0 -p 45617 -x 0 --report_gbits",
    "ib_write_bw -s 16384 -D 10 -x 0 -F --report_gbits --perform_warm_up -d mlx5_0 -q 2",
    "ib_write_bw -d mlx5_0 -D 10 -s 65536 -p 10000 -F --report_gbit -b -q 2 --out_json --out_json_file=out.json",
]

FOR_GPU_MEMORY = [
    "ib_write_bw -d mlx5_0 -F -R -q 2 --use_cuda=0",
    "ib_write_bw -d mlx5_0 -S 0 --report_gbits -m 4096 -x 3 --qp 4 -a -F --tclass 224 -b --use_cuda_dmabuf --ipv6-addr "
    "--use_data_direct --use_cuda=1 -p 50001",
    "ib_write_bw --use_rocm=0 --use_rocm_dmabuf -x 3 -a -F -q 2 --report_gbits -d bnxt_re0 -i 1",
]


def shortened(line):
    """Later flags win, so a short length is added to the line as it stands."""
    if "--sweep" in line:
        return f"{line} --sweep-duration 20ms"
    if " -D " in line:
        return f"{line} -D 0.3" + (" -f 0.05" if " -f " in line else "")
    return line if " -n 64" in line or " -n 10 " in line else f"{line} -n 5"
