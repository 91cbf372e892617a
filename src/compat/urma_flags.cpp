// The flags of urma_perftest and ub_bench.
#include "compat/flags.h"

namespace rackgauge::compat {
namespace {

using enum ToolFlag::Use;

// clang-format off
constexpr auto kUrmaFlags = std::to_array<ToolFlag>({
    {'d', "dev", "NAME", kTranslated, "--device", "The device (required); shm or tcp picks a software transport"},
    {0, "eid_idx", "N", kRenamed, "--eid-index", "Which of the device's EIDs (0)"},
    {'S', "server", "ADDRESS", kTranslated, "HOST", "Be the client of this server"},
    {'P', "port", "N", kRenamed, "--port", "The control port (21115)"},
    {0, "bind_ip", "IP", kTranslated, "", "Listen on, or connect from, this address only"},
    {0, "enable_ipv6", "", kInherent, "", "IPv6 always works"},
    {'s', "size", "BYTES", kTranslated, "--size", "Message size (bandwidth: 65536; latency: 2; atomics: 8)"},
    {'a', "all", "[N]", kTranslated, "--size", "Every size from 2 to 2^N (16; sends: 12)"},
    {'n', "iters", "N", kTranslated, "--iters", "Messages per jetty (bandwidth: 50000; latency: 10000)"},
    {'D', "duration", "SECONDS", kTranslated, "--duration", "Run this long, and measure the middle half"},
    {'y', "infinite", "[SECONDS]", kTranslated, "--duration", "Print a row this often (2), until interrupted or for -D"},
    {0, "inf_period_ms", "N", kTranslated, "--duration", "The period of -y, in milliseconds"},
    {'w', "warm_up", "", kTranslated, "", "Run an unmeasured warm-up first"},
    {'B', "bidirection", "", kRenamed, "--bidirectional", "Both ends send, and the two directions are added"},
    {'J', "jettys", "N", kTranslated, "--queues", "Jetties (1)"},
    {'T', "jfs_depth", "N", kTranslated, "--depth", "Depth of each send queue (128); a latency test has one message in flight"},
    {'R', "jfr_depth", "N", kRenamed, "--receive-depth", "Depth of each receive queue (512)"},
    {'p', "trans_mode", "N", kTranslated, "--link-mode", "0 for RM (the default), 1 for RC, 2 for UM"},
    {0, "ctp", "", kRenamed, "--ctp", "Use CTP in place of RTP"},
    {'A', "atomic_type", "TYPE", kTranslated, "", "cas (the default) or faa"},
    {'N', "no_peak", "", kTranslated, "", "Print 0 for the peak"},
    {0, "bw_unit", "UNIT", kTranslated, "", "KB, MB (the default) or GB, all powers of 1024"},
    {0, "rate_limit", "RATE", kTranslated, "", "Send at this rate"},
    {0, "rate_units", "UNIT", kTranslated, "", "G for Gbit/s (the default), M for MiB/s, P for thousands of messages a second"},
    {0, "burst_size", "N", kTranslated, "--arrival", "Messages that fall due together under the limit (the send depth)"},
    {'v', "verbose", "", kTranslated, "--library-log", "Show liburma's log on standard error"},
    {0, "stdout", "", kTranslated, "--library-log", "The same as --verbose"},
    {'Q', "cq_mod", "N", kTranslated, "--signal-every", "One completion per N messages, at most the send depth (100)"},
    {'C', "jfc_depth", "N", kRenamed, "--completion-depth", "The least depth of the completion queue"},
    {'I', "inline_size", "BYTES", kTranslated, "--inline", "Copy messages up to this size into the request (0)"},
    {'l', "jfs_post_list", "N", kTranslated, "--post-list", "The most requests chained in one post (1)"},
    {'r', "jfr_post_list", "N", kTranslated, "--receive-list", "Receives chained in one post (1)"},
    {'e', "use_jfce", "", kTranslated, "--wait", "Sleep until a completion comes"},
    {0, "wait_jfc_timeout", "MS", kTranslated, "--event-timeout", "With -e, the longest single wait"},
    {'c', "jfc_inline", "", kRenamed, "--inline-completions", "Let small receives arrive inside their completion"},
    {'L', "lock_free", "", kRenamed, "--lock-free", "Leave out the provider's locks"},
    {'O', "priority", "N", kRenamed, "--priority", "The priority, 0 to 15 (the first that suits RTP or CTP)"},
    {'E', "err_timeout", "N", kRenamed, "--ack-timeout", "Give up after 4.096 us x 2^N (17)"},
    {'j', "share_jfr", "BOOL", kTranslated, "", "Always true, as on every UB device"},
    {0, "jettys_pre_jfr", "N", kTranslated, "--queues-per-receiver", "Jetties that share a receive queue (all)"},
    {0, "seg_pre_jetty", "", kRenamed, "--region-per-queue", "Register each jetty's buffer on its own"},
    {0, "sge_num", "N", kRenamed, "--pieces", "Gather each message from N pieces (1)"},
    {0, "enable_imm", "", kRenamed, "--immediate", "Add immediate data to writes and sends"},
    {0, "enable_credit", "", kTranslated, "--acknowledge", "The receiver's worker acknowledges sends"},
    {0, "credit_threshold", "N", kTranslated, "", "The most that go unacknowledged (3/4 of the receive depth)"},
    {0, "credit_notify_cnt", "N", kTranslated, "--acknowledge", "Acknowledge after this many, or when idle (1/4 of it)"},
    {0, "order_type", "N", kTranslated, "--order-type", "0 by mode (the default), 1 target, 2 initiator, 3 lower layer, 4 none"},
    {0, "page_size", "BYTES", kRenamed, "--align", "Align buffers to this"},
    {0, "hugepage_size", "SIZE", kTranslated, "--huge-pages", "Take buffers from huge pages of 2MB, 1GB or ANY size"},
    {0, "bond_mode", "MODE", kRenamed, "--bond-mode", "standalone (the default), active_backup or balance"},
    {0, "aggr_mode", "MODE", kRenamed, "--bond-mode", "The same as --bond_mode"},
    {0, "bond_level", "LEVEL", kRenamed, "--bond-level", "iodie (the default with --ctp) or port"},
    {0, "single_path", "", kTranslated, "--bond-level", "The same as --bond_level port"},
    {0, "pair_num", "N", kTranslated, "", "Client: load servers on N consecutive ports. Server: take N clients together"},
    {0, "tp_aware", "", kRenamed, "--tp-aware", "Choose and activate the transport path in rackgauge itself"},
    {'u', "uboe", "", kRenamed, "--uboe", "UB over Ethernet; implies --tp_aware"},
    {0, "sip", "IP", kRenamed, "--source-ip", "This end's address, for -u"},
    {0, "dip", "IP", kRenamed, "--dest-ip", "The peer's address, for -u"},
    {0, "dscp", "N", kRenamed, "--dscp", "For -u"},
    {0, "vlan", "N", kRenamed, "--vlan", "For -u"},
    {0, "sl", "N", kRenamed, "--service-level", "For -u"},
    {'F', "cpu_freq_f", "", kInherent, "", "The clock does not follow the CPU's frequency, so there is no drift to report"},
});

constexpr auto kOnlyUbBench = std::to_array<ToolFlag>({
    {0, "mode", "MODE", kTranslated, "--mode", "sequential (the default) has one message in flight, and pipeline a full queue"},
    {0, "threads", "N", kRenamed, "--threads", "Worker threads, each with its own jetty and completion queue (1)"},
    {0, "qps", "RATE", kTranslated, "--qps", "Messages per second per thread, in either mode (0: unpaced)"},
    {0, "sweep", "RATES", kRenamed, "--sweep", "START:END:STEP per thread; or a list, or auto"},
    {0, "sweep-duration", "SECONDS", kTranslated, "--sweep-duration", "Length of each step (10)"},
    {0, "bw-only", "", kTranslated, "--bw-only", "Count messages without timing them"},
    {0, "mgmt_proto", "NAME", kTranslated, "", "Control traffic goes over tcp (the default) or ub; then -S is an EID and -P a jetty"},
    {0, "mgmt_addr", "EID", kTranslated, "", "This end's EID, for --mgmt_proto ub"},
});

constexpr ToolFlag kOnlyUrmaPerftest = {0, "mgmt", "NAME", kTranslated, "", "Only tcp; ub_bench has --mgmt_proto ub"};
// clang-format on

}  // namespace

std::vector<ToolFlag> urma_flags(bool of_ub_bench) {
  std::vector<ToolFlag> flags(kUrmaFlags.begin(), kUrmaFlags.end());
  add_general_flags(flags);
  add_refused_flags(flags, "rackgauge lacks this feature; leave it out, or use urma_perftest for this test",
                    {"b/simplex_mode", "f/use_flat_api", "K/token_policy=", "z/use_bonding",
                     "min_size=", "max_size=", "share_jfs", "enable_notify", "enable_sync_stream",
                     "enable_err_continue", "enable_write_dirty=", "tp_reuse", "async_import", "jetty_id=", "va="});
  add_refused_flags(flags, "user-managed transport paths are refused by urma_perftest too",
                    {"enable_user_tp", "oor_en", "spray_en", "cc_en", "cc_alg=", "retry_num=", "ack_timeout="});
  if (of_ub_bench) {
    flags.insert(flags.begin(), kOnlyUbBench.begin(), kOnlyUbBench.end());
  } else {
    flags.push_back(kOnlyUrmaPerftest);
  }
  return flags;
}

}  // namespace rackgauge::compat
