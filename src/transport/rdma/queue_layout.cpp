#include "transport/rdma/queue_layout.h"

#include <bit>

#include "transport/datagram.h"

namespace rackgauge::rdma {
namespace {

// Small messages cycle through this much memory, so that the adapter does not serialise on one cache line. It is also
// the least that a perftest server exposes (its cycle buffer).
constexpr uint64_t kCycleBytes = 4 * kKiB;
// Under --verify every message in flight needs its own memory.
constexpr uint64_t kVerifiedBytesInFlight = 16 * kMiB;
constexpr uint32_t kUsualReceiveDepth = 512;
// An unreliable link is probed with further datagrams while its peer stalls.
constexpr uint32_t kReceivesForProbes = 64;
constexpr uint32_t kUsualPostList = 64;

uint64_t round_up(uint64_t value, uint64_t unit) { return (value + unit - 1) / unit * unit; }

bool is_reliable(const TransportOptions& options) { return !options.text("link-mode").starts_with('u'); }

Verb choose_verb(const LinkSpec& spec) {
  switch (spec.op) {
    case Op::kEcho:
      return spec.options.text("echo-by") == "write" ? Verb::kWrite : Verb::kSend;
    case Op::kSend:
      return Verb::kSend;
    case Op::kWrite:
      return Verb::kWrite;
    case Op::kRead:
      return Verb::kRead;
    case Op::kCompareAndSwap:
      return Verb::kCompareAndSwap;
    case Op::kFetchAndAdd:
      break;
  }
  return Verb::kFetchAndAdd;
}

Answer choose_answer(const LinkSpec& spec) {
  if (spec.op == Op::kEcho) {
    return choose_verb(spec) == Verb::kWrite && !spec.options.has("immediate") ? Answer::kEchoInMemory : Answer::kEcho;
  }
  // An unreliable send's completion says only that it has left.
  return spec.options.has("acknowledge") || !is_reliable(spec.options) ? Answer::kAcknowledgement : Answer::kCompletion;
}

void check(const LinkSpec& spec, const QueueLayout& layout) {
  const TransportOptions& options = spec.options;
  refuse_if(!layout.reliable && layout.verb != Verb::kSend,
            fmt::format("--link-mode {} carries only sends", options.text("link-mode")), "use a reliable mode");
  refuse_if(layout.immediate && layout.verb != Verb::kSend && layout.verb != Verb::kWrite,
            "--immediate goes only with sends and writes", "leave it out");
  refuse_if(options.has("echo-by") && spec.op != Op::kEcho, "--echo-by goes only with --op echo", "leave it out");
  refuse_if(options.has("acknowledge") && spec.op != Op::kSend, "--acknowledge goes only with sends", "leave it out");
  refuse_if(options.has("loss-timeout") && layout.reliable, "--loss-timeout has no effect on a reliable link",
            "leave it out");
  refuse_if(layout.sge_count > 1 && is_atomic(spec.op), "--pieces cannot split an atomic word", "leave it out");
  refuse_if(options.has("event-timeout") && !spec.may_sleep, "--event-timeout has no effect without events",
            "add --wait sleep");
  refuse_if(!std::has_single_bit(options.number("align").value_or(1)), "--align is not a power of two",
            "use 4K, 64K, 2M");
  if (layout.answer == Answer::kEchoInMemory) {
    refuse_if(spec.depth > 1 || layout.qp_count > 1 || spec.may_sleep,
              "--echo-by write watches one byte of memory, so it has --depth 1, one queue and no events",
              "add --immediate, or echo by send");
  }
  refuse_if(layout.qp_count % layout.qps_per_receiver != 0, "--queues-per-receiver does not divide --queues",
            "change one of them");
  refuse_if(
      layout.qps_per_receiver > 1 && (spec.verify || layout.answer != Answer::kCompletion),
      "--queues-per-receiver hides which queue a message came by, which echoes, acknowledgements and --verify need",
      "leave it out");
}

}  // namespace

QueueLayout::QueueLayout(const LinkSpec& spec, Role role, uint32_t prefix)
    : verify(spec.verify),
      reliable(is_reliable(spec.options)),
      immediate(spec.options.has("immediate")),
      verb(choose_verb(spec)),
      answer(choose_answer(spec)),
      numbered(verb == Verb::kSend && (verify || !reliable)),
      loss_timeout(loss_timeout_of(spec.options)),
      exposed(verb != Verb::kSend && (role == Role::kResponder || spec.op == Op::kEcho)),
      depth(spec.depth),
      qp_count(spec.options.number("queues").value_or(1)),
      qp_window((spec.depth + qp_count - 1) / qp_count),
      post_list(spec.options.number("post-list").value_or(kUsualPostList)),
      sge_count(spec.options.number("pieces").value_or(1)),
      qps_per_receiver(spec.options.number("queues-per-receiver").value_or(1)),
      receive_list(spec.options.number("receive-list").value_or(0)),
      receive_prefix(prefix) {
  check(spec, *this);
  if (verify) {
    qp_window = std::clamp<uint64_t>(kVerifiedBytesInFlight / qp_count / slot_stride(spec.max_size), 1, qp_window);
  }
  // An answer can overtake the completion of the message that it answers.
  send_depth = answer == Answer::kCompletion ? qp_window : 2 * qp_window;
  if (role == Role::kResponder && answer == Answer::kCompletion) send_depth = 1;

  // Receives are replaced only after they have been answered.
  const uint32_t enough = 2 * qp_window + receive_list;
  receive_depth =
      spec.options.number("receive-depth")
          .value_or(verify ? enough + (reliable ? 0 : kReceivesForProbes) : std::max(enough, kUsualReceiveDepth));
  refuse_if(receive_list > receive_depth, "--receive-list is longer than --receive-depth", "change one of them");
  refuse_if(!reliable && receive_depth < enough,
            fmt::format("--receive-depth {} would let an unreliable link drop messages", receive_depth),
            fmt::format("use {} or more", enough));
  const bool receives = role == Role::kResponder ? verb == Verb::kSend || immediate
                                                 : answer == Answer::kAcknowledgement || answer == Answer::kEcho;
  if (!receives) receive_depth = 0;
  receive_length = prefix + std::max<uint64_t>(verb == Verb::kSend ? spec.max_size : 0, kLongestAcknowledgement);
  receive_slots = verify ? receive_depth : std::max<uint64_t>(kCycleBytes / slot_stride(receive_length), 1);
  completion_depth = std::max<uint64_t>(uint64_t{qp_count} * (send_depth + 1) + uint64_t{receivers()} * receive_depth,
                                        spec.options.number("completion-depth").value_or(0));

  const uint64_t alignment = std::max<uint64_t>(spec.options.number("align").value_or(0), sysconf(_SC_PAGESIZE));
  area_bytes = round_up(std::max(slots_for(spec.max_size) * slot_stride(spec.max_size), kCycleBytes), alignment);
  receive_bytes = receives ? round_up(receive_slots * slot_stride(receive_length), alignment) : 0;
}

uint32_t QueueLayout::slots_for(uint64_t size) const {
  if (answer == Answer::kEchoInMemory) return 1;
  return verify ? std::bit_ceil(qp_window) : std::bit_floor(std::max<uint64_t>(kCycleBytes / slot_stride(size), 1));
}

CompletionSource completion_source(const LinkSpec& spec) {
  const bool has_worker = spec.op == Op::kEcho || spec.op == Op::kSend || spec.options.has("immediate");
  return has_worker ? CompletionSource::kPeerWorker : CompletionSource::kPeerAdapter;
}

}  // namespace rackgauge::rdma
