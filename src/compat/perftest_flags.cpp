// The flags of perftest's ib_*_bw and ib_*_lat.
#include "compat/flags.h"

namespace rackgauge::compat {
namespace {

using enum ToolFlag::Use;

// clang-format off
constexpr auto kPerftestFlags = std::to_array<ToolFlag>({
    {'d', "ib-dev", "NAME", kTranslated, "--device", "The adapter (the first active one); shm or tcp picks a software transport"},
    {'i', "ib-port", "N", kRenamed, "--ib-port", "The adapter's port (the first active one)"},
    {'x', "gid-index", "N", kRenamed, "--gid-index", "This end's GID index (chosen so that both ends agree)"},
    {0, "ipv6", "", kTranslated, "--gid-index", "Take an IPv6 GID, a global one if the port has one"},
    {0, "pkey_index", "N", kRenamed, "--pkey-index", "Which entry of the port's partition table (0)"},
    {'p', "port", "N", kRenamed, "--port", "The control port (18515)"},
    {0, "bind_ip", "IP", kTranslated, "", "Listen on, or connect from, this address only"},
    {0, "bind_source_ip", "IP", kTranslated, "", "The same as --bind_ip"},
    {0, "source_ip", "IP", kTranslated, "", "The same as --bind_ip"},
    {0, "ipv6-addr", "", kInherent, "", "IPv6 hosts always work"},
    {'s', "size", "BYTES", kTranslated, "--size", "Message size (bandwidth: 65536; latency: 2; atomics: 8)"},
    {'a', "all", "", kTranslated, "--size", "Every size from 2 to 2^23"},
    {'n', "iters", "N", kTranslated, "--iters", "Messages per queue pair (1000; 5000 for write bandwidth)"},
    {'D', "duration", "SECONDS", kTranslated, "--duration", "Run this long; with --run_infinitely, the time between rows (5)"},
    {'f', "margin", "SECONDS", kTranslated, "--warmup", "Unmeasured time at each end of -D (a quarter of it)"},
    {0, "run_infinitely", "", kTranslated, "", "Print a row every -D until interrupted"},
    {0, "perform_warm_up", "", kTranslated, "", "Run an unmeasured warm-up first"},
    {'b', "bidirectional", "", kRenamed, "--bidirectional", "Both ends send, and the two directions are added"},
    {'q', "qp", "N", kTranslated, "--queues", "Queue pairs (1)"},
    {'t', "tx-depth", "N", kTranslated, "--depth", "Depth of each send queue (128); a latency test has one message in flight"},
    {'r', "rx-depth", "N", kRenamed, "--receive-depth", "Depth of each receive queue (512)"},
    {'c', "connection", "TYPE", kTranslated, "--link-mode", "RC (the default), or UD for sends"},
    {'A', "atomic_type", "TYPE", kTranslated, "", "FETCH_AND_ADD (the default) or CMP_AND_SWAP"},
    {'N', "noPeak", "", kTranslated, "", "Print 0 for the peak"},
    {'F', "CPU-freq", "", kInherent, "", "The clock does not follow the CPU's frequency, so there is no warning"},
    {0, "report_gbits", "", kTranslated, "", "Bandwidth in 10^9 bits a second, not 2^20 bytes"},
    {0, "output", "WHAT", kTranslated, "", "Print only the bandwidth, message_rate or latency"},
    {0, "cpu_util", "", kTranslated, "", "With -D, add a column of this host's CPU use"},
    {'H', "report-histogram", "", kTranslated, "", "List every latency, sorted"},
    {'U', "report-unsorted", "", kTranslated, "", "List every latency, in order"},
    {'w', "limit_bw", "N", kTranslated, "", "Exit 1 unless every row's average bandwidth is at least this, in the table's unit"},
    {'y', "limit_msgrate", "MPPS", kTranslated, "", "Exit 1 unless every row's message rate is at least this"},
    {0, "rate_limit", "RATE", kTranslated, "", "Send at this rate"},
    {0, "rate_units", "UNIT", kTranslated, "", "g for Gbit/s (the default), M for MiB/s, p for messages a second"},
    {0, "rate_limit_type", "TYPE", kTranslated, "", "Only SW is supported"},
    {0, "burst_size", "N", kTranslated, "--arrival", "Messages that fall due together under the limit (the send depth)"},
    {'m', "mtu", "BYTES", kRenamed, "--mtu", "The path's MTU, 256 to 4096 (the smaller of the two ports')"},
    {'Q', "cq-mod", "N", kTranslated, "--signal-every", "One completion per N messages, at most the send depth (100; 1 above 8 KiB)"},
    {'I', "inline_size", "BYTES", kTranslated, "--inline", "Copy messages up to this size into the request (bandwidth: 0; latency: 220)"},
    {'l', "post_list", "N", kTranslated, "--post-list", "The most requests chained in one post (1)"},
    {0, "recv_post_list", "N", kTranslated, "--receive-list", "Receives chained in one post (1)"},
    {'o', "outs", "N", kRenamed, "--outstanding-reads", "Reads and atomics on the wire (the adapters' maximum)"},
    {'u', "qp-timeout", "N", kRenamed, "--ack-timeout", "Retransmit after 4.096 us x 2^N (14)"},
    {0, "retry_count", "N", kRenamed, "--retry-count", "Retransmissions before giving up (7)"},
    {'S', "sl", "N", kRenamed, "--service-level", "Service level (0)"},
    {0, "tclass", "N", kRenamed, "--tclass", "Traffic class (0)"},
    {'T', "tos", "N", kRenamed, "--tclass", "Type of service, with -R"},
    {'L', "hop_limit", "N", kRenamed, "--hop-limit", "The hop limit of routed packets (64)"},
    {0, "flow_label", "N", kRenamed, "--flow-label", "One label for all queue pairs (0)"},
    {'e', "events", "", kTranslated, "--wait", "Sleep until a completion comes"},
    {'R', "rdma_cm", "", kRenamed, "--rdma-cm", "Connect the queue pairs through librdmacm; control stays on TCP without -z"},
    {'z', "comm_rdma_cm", "", kTranslated, "", "Control traffic goes through librdmacm"},
    {0, "use_hugepages", "", kTranslated, "--huge-pages", "Take buffers from reserved huge pages"},
    {0, "mr_per_qp", "", kRenamed, "--region-per-queue", "Register each queue pair's buffer on its own"},
    {0, "odp", "", kRenamed, "--on-demand-paging", "Register buffers without pinning them"},
    {0, "disable_pcie_relaxed", "", kRenamed, "--strict-ordering", "Do not ask for PCIe relaxed ordering"},
    {0, "write_with_imm", "", kRenamed, "--immediate", "Add immediate data to writes"},
    {0, "send_with_imm", "", kRenamed, "--immediate", "Add immediate data to sends"},
    {0, "use_old_post_send", "", kInherent, "", "Requests always go through ibv_post_send"},
    {0, "pin_cores", "LIST", kRenamed, "--cpus", "The same as --cpus"},
    {0, "numa_node", "N", kTranslated, "--numa-node", "The NUMA node for this end's workers, queues and buffers (the adapter's)"},
    {0, "disable_numa", "", kTranslated, "--numa-node", "Prefer no NUMA node"},
    {0, "use_cuda", "N", kTranslated, "--memory", "Keep this end's buffers on this CUDA device"},
    {0, "use_cuda_bus_id", "BDF", kTranslated, "--memory", "Keep this end's buffers on the CUDA device at this PCI address"},
    {0, "cuda_mem_type", "N", kTranslated, "", "Only 0, the GPU's own memory"},
    {0, "use_cuda_dmabuf", "", kTranslated, "--gpu-registration", "Register the GPU buffers as a dma-buf (peermem, or else dma-buf)"},
    {0, "use_cuda_pcie_mapping", "", kRenamed, "--pcie-mapping", "Export that dma-buf through BAR1"},
    {0, "use_data_direct", "", kRenamed, "--data-direct", "Reach that dma-buf by mlx5's Data Direct"},
    {0, "use_rocm", "N", kTranslated, "--memory", "Keep this end's buffers on this ROCm device"},
    {0, "use_rocm_dmabuf", "", kTranslated, "--gpu-registration", "Register the GPU buffers as a dma-buf"},
});
// clang-format on

}  // namespace

std::vector<ToolFlag> perftest_flags() {
  std::vector<ToolFlag> flags(kPerftestFlags.begin(), kPerftestFlags.end());
  add_general_flags(flags);
  add_refused_flags(flags, "rackgauge allocates its own buffers, on the host or on a CUDA or ROCm device",
                    {"use_musa=", "use_musa_bus_id=", "use_musa_dmabuf", "use_musa_pcie_mapping", "use_neuron=",
                     "use_neuron_dmabuf", "use_hl=", "use_mlu=", "use_mlu_dmabuf", "use_opencl=", "opencl_platform_id=",
                     "use_ib_dm_dmabuf=", "gpu_touch=", "mmap=", "mmap-offset=", "use-null-mr", "payload_file_path="});
  add_refused_flags(
      flags, "rackgauge has no raw Ethernet tests",
      {"B/source_mac=", "E/dest_mac=",  "J/dest_ip=",   "K/dest_port=", "k/source_port=", "Y/ethertype=", "Z/server",
       "P/client",      "v/mac_fwd",    "G/use_rss",    "remote_mac=",  "local_mac=",     "remote_ip=",   "local_ip=",
       "remote_port=",  "local_port=",  "tcp",          "raw_ipv6",     "promiscuous",    "sniffer",      "raw_mcast",
       "flows=",        "flows_burst=", "reply_every=", "vlan_en",      "vlan_pcp="});
  add_refused_flags(flags, "see 'rackgauge bench --help' for counters, directions, pacing and checking",
                    {"C/report-cycles", "W/report-counters=", "report-both", "report-per-port", "reversed",
                     "latency_gap=", "data_validation", "data_validation_debug"});
  add_refused_flags(flags, "rackgauge lacks this feature; leave it out, or use perftest for this test",
                    {"O/dualport",
                     "g/mcg",
                     "M/MGID=",
                     "X/vector=",
                     "force-link=",
                     "use-srq",
                     "no_lock",
                     "dlid=",
                     "typical_pkt_size=",
                     "dont_xchg_versions",
                     "wait_destroy=",
                     "log_dci_streams=",
                     "log_active_dci_streams=",
                     "use_ooo",
                     "congest_type=",
                     "no_enhanced_reorder",
                     "unsolicited_write",
                     "connectionless",
                     "cqe_poll=",
                     "tph_mem=",
                     "cpu_id=",
                     "ph=",
                     "disable_dynamic_polling",
                     "sig_offload"});
  return flags;
}

}  // namespace rackgauge::compat
