#include "transport/verbs/linked/queue_pairs.h"

#include <random>

#include "transport/verbs/linked/mlx5.h"
#include "transport/verbs/provider_rules.h"

namespace rackgauge::verbs {
namespace {

using rdma::Verb;

constexpr uint32_t kRoutingHeaderBytes = 40;  // A datagram's receive buffer starts with it.
constexpr uint32_t kUsualInline = 220;        // Fills a 256-byte request on common adapters.
constexpr uint8_t kUsualAckTimeout = 14;
constexpr uint8_t kUsualHopLimit = 64;
constexpr uint8_t kUsualRnrTimer = 12;
constexpr uint8_t kMostRetries = 7;  // For a receiver that is not ready, this means for ever.

bool is_atomic(Verb verb) { return verb == Verb::kCompareAndSwap || verb == Verb::kFetchAndAdd; }

ibv_mtu mtu_code(uint32_t bytes) { return static_cast<ibv_mtu>(std::countr_zero(bytes / 128)); }

uint32_t wanted_inline_bytes(const LinkSpec& spec, Verb verb) {
  if (verb != Verb::kSend && verb != Verb::kWrite) return 0;
  return spec.options.number("inline").value_or(std::min<uint64_t>(kUsualInline, spec.max_size));
}

}  // namespace

QueuePairs::QueuePairs(const LinkSpec& spec, Role role, Peer& peer)
    : options(spec.options),
      port(Port::agree(spec, role, peer)),
      layout(spec, role, options.text("link-mode") == "ud" ? kRoutingHeaderBytes : 0),
      arena(layout, spec),
      inline_bytes_(arena.buffer().cpu_accessible() ? wanted_inline_bytes(spec, layout.verb) : 0),
      reads_(
          options.number("outstanding-reads")
              .value_or(std::clamp(std::min(port.limits().max_qp_rd_atom, port.limits().max_qp_init_rd_atom), 1, 255))),
      domain_(own(verbs_.alloc_pd(port.context()), verbs_.dealloc_pd, "cannot allocate a protection domain")) {
  const PortInfo ours = port.describe(options, peer.local_address());
  const PortInfo theirs = PortInfo::parse(peer.exchange(ours.to_string()));
  peer_device_ = theirs.device;
  pkey_ = ours.pkey;
  path_ = choose_path(ours, theirs, role == Role::kInitiator);
  if (ours.soft_roce) our_retries_ = soft_roce_retries(spec.op);
  if (theirs.soft_roce) peers_retries_ = soft_roce_retries(spec.op);
  check_limits(spec);

  regions_ = register_arena(arena, port, domain_.get(), region_access(), spec);
  if (spec.may_sleep)
    events_ =
        own(verbs_.create_comp_channel(port.context()), verbs_.destroy_comp_channel, "cannot create an event channel");
  completions_ =
      own(verbs_.create_cq(port.context(), static_cast<int>(layout.completion_depth), nullptr, events_.get(), 0),
          verbs_.destroy_cq, "cannot create a completion queue");
  if (options.has("rdma-cm")) rdma_cm_.emplace(port, path_, options, role, peer);

  for (uint32_t index = 0; index < layout.qp_count; ++index) {
    Qp& qp = qps_.emplace_back(Qp{create_qp(), regions_[arena.region_index(index)].get(), arena.qp_memory(index)});
    const QpInfo info = qp_info(qp);
    qp.remote = QpInfo::parse(peer.exchange(info.to_string()));
    if (rdma_cm_) {
      connect_with_rdma_cm(qp, role, peer);
    } else {
      connect_manually(qp, info);
    }
  }
  // A perftest server tells its GID only now.
  path_.theirs.address = qps_.front().remote.gid;
}

void QueuePairs::check_limits(const LinkSpec& spec) const {
  const ibv_device_attr& limits = port.limits();
  const std::string& name = port.device();
  rdma::check_device_limit(name, layout.reliable ? "messages" : "datagrams", spec.max_size,
                           layout.reliable ? port.largest_message(options) : path_.mtu, "--size");
  rdma::check_device_limit(name, "a send queue", layout.send_depth, limits.max_qp_wr, "--depth");
  rdma::check_device_limit(name, "a receive queue", layout.receive_depth, limits.max_qp_wr, "--receive-depth");
  rdma::check_device_limit(name, "a completion queue", layout.completion_depth, limits.max_cqe, "--depth or --queues");
  rdma::check_device_limit(name, "a number of pieces", layout.sge_count, limits.max_sge, "--pieces");
  rdma::check_device_limit(name, "a number of reads at once", options.number("outstanding-reads").value_or(0),
                           limits.max_qp_rd_atom, "--outstanding-reads");
  if (is_atomic(layout.verb) && limits.atomic_cap == IBV_ATOMIC_NONE) {
    throw Error(name + " has no atomic operations", "choose another operation");
  }
  const bool receives_bytes = layout.verb == Verb::kSend && layout.receive_depth > 0;
  if (receives_bytes && !arena.buffer().cpu_accessible() && receives_through_cpu(limits.vendor_id)) {
    throw Error(fmt::format("the library of {} copies small received messages with the CPU, which cannot write to GPU "
                            "memory",
                            name),
                "measure writes or reads");
  }
}

// The peer gets no more access than the operation needs. --verify reads writes back, so it needs reading too.
unsigned QueuePairs::remote_access() const {
  if (!layout.exposed) return 0;
  if (is_atomic(layout.verb)) return IBV_ACCESS_REMOTE_ATOMIC;
  return (layout.verb == Verb::kWrite ? IBV_ACCESS_REMOTE_WRITE : 0) |
         (layout.verb == Verb::kRead || layout.verify ? IBV_ACCESS_REMOTE_READ : 0);
}

unsigned QueuePairs::region_access() const {
  unsigned access = IBV_ACCESS_LOCAL_WRITE | remote_access();
  if (options.has("on-demand-paging")) access |= IBV_ACCESS_ON_DEMAND;
  // An adapter without relaxed ordering ignores the flag. Polling a last byte needs strict order.
  if (!options.has("strict-ordering") && layout.answer != rdma::Answer::kEchoInMemory)
    access |= IBV_ACCESS_RELAXED_ORDERING;
  return access;
}

// Null, with errno, if the adapter refuses. Otherwise lowers `inline_bytes` to what it granted.
Owned<ibv_qp> QueuePairs::try_qp(uint32_t& inline_bytes) const {
  ibv_qp_init_attr wanted{.send_cq = completions_.get(),
                          .recv_cq = completions_.get(),
                          .cap = {.max_send_wr = layout.send_depth,
                                  .max_recv_wr = std::max(layout.receive_depth, 1U),
                                  .max_send_sge = layout.sge_count,
                                  .max_recv_sge = 1,
                                  .max_inline_data = inline_bytes},
                          .qp_type = layout.reliable ? IBV_QPT_RC : IBV_QPT_UD};
  ibv_qp* const pair = !arena.buffer().cpu_accessible() && mlx5::drives(port.context())
                           ? mlx5::create_qp_without_scatter_to_cqe(domain_.get(), wanted)
                           : verbs_.create_qp(domain_.get(), &wanted);
  if (pair != nullptr) inline_bytes = std::min(inline_bytes, wanted.cap.max_inline_data);
  return {pair, verbs_.destroy_qp};
}

Owned<ibv_qp> QueuePairs::create_qp() {
  if (Owned<ibv_qp> pair = try_qp(inline_bytes_)) return pair;
  const int code = errno;
  const std::optional<uint32_t> most = most_inline_below(
      inline_bytes_, [&](uint32_t bytes) { return try_qp(bytes) ? std::optional(bytes) : std::nullopt; });
  if (most) {
    rdma::check_device_limit(port.device(), "inline data", options.number("inline").value_or(0), *most, "--inline");
    inline_bytes_ = *most;
    if (Owned<ibv_qp> pair = try_qp(inline_bytes_)) return pair;
  }
  throw Error(fmt::format("cannot create a queue pair of depth {}: {}", layout.send_depth, errno_text(code)),
              code == ENOMEM ? memory::kLockedMemoryRemedy : spell_flags("lower --depth or --pieces, and see dmesg"));
}

QpInfo QueuePairs::qp_info(const Qp& qp) const {
  return {.lid = port.attributes().lid,
          .reads = reads_,
          .qpn = qp.handle->qp_num,
          .psn = std::random_device()() & 0xffffff,
          .rkey = layout.exposed ? qp.region->rkey : 0,
          .address = reinterpret_cast<uintptr_t>(qp.memory + layout.area_bytes),
          .gid = path_.ours.address};
}

ibv_ah_attr QueuePairs::route_to(const QpInfo& remote) const {
  ibv_ah_attr route{.dlid = remote.lid,
                    .sl = static_cast<uint8_t>(options.number("service-level").value_or(0)),
                    .port_num = port.number()};
  if (!path_.global) return route;
  if (path_.ours.is_ipv4() != Gid{.address = remote.gid}.is_ipv4()) {
    throw Error(fmt::format("this end's GID ({}) and the peer's ({}) are of different IP families",
                            path_.ours.describe(), format_gid(remote.gid)),
                spell_flags("choose matching ones with --gid-index here and -x there"));
  }
  route.is_global = 1;
  std::memcpy(route.grh.dgid.raw, &remote.gid, sizeof remote.gid);
  route.grh.sgid_index = path_.ours.index;
  route.grh.hop_limit = options.number("hop-limit").value_or(kUsualHopLimit);
  route.grh.traffic_class = options.number("tclass").value_or(0);
  route.grh.flow_label = options.number("flow-label").value_or(0);
  return route;
}

void QueuePairs::modify(const Qp& qp, ibv_qp_attr attributes, int mask) const {
  const int status = verbs_.modify_qp(qp.handle.get(), &attributes, mask | IBV_QP_STATE);
  if (status == 0) return;
  const std::string others =
      port.passed_over().empty() ? "" : spell_flags("; --device can name another port: ") + port.passed_over();
  throw Error(
      fmt::format("cannot connect from GID {} ({}) of {} to {}: {}", path_.ours.index, path_.ours.describe(),
                  port.device(), format_gid(qp.remote.gid), errno_text(status)),
      spell_flags(
          "check that the two GIDs can reach each other (for RoCE, with ping), or choose others with --gid-index") +
          others,
      network_error_code(status));
}

void QueuePairs::connect_manually(Qp& qp, const QpInfo& ours) {
  ibv_qp_attr attributes{.qp_state = IBV_QPS_INIT,
                         .path_mtu = mtu_code(path_.mtu),
                         .qkey = kDatagramKey,
                         .rq_psn = qp.remote.psn,
                         .sq_psn = ours.psn,
                         .dest_qp_num = qp.remote.qpn,
                         .qp_access_flags = remote_access(),
                         .ah_attr = route_to(qp.remote),
                         .pkey_index = static_cast<uint16_t>(options.number("pkey-index").value_or(0)),
                         .max_rd_atomic = static_cast<uint8_t>(std::clamp<int>(qp.remote.reads, 1, reads_)),
                         .max_dest_rd_atomic = reads_,
                         .min_rnr_timer = kUsualRnrTimer,
                         .port_num = port.number(),
                         .timeout = static_cast<uint8_t>(options.number("ack-timeout").value_or(kUsualAckTimeout)),
                         .retry_cnt = static_cast<uint8_t>(options.number("retry-count").value_or(kMostRetries)),
                         .rnr_retry = kMostRetries};
  modify(qp, attributes, IBV_QP_PKEY_INDEX | IBV_QP_PORT | (layout.reliable ? IBV_QP_ACCESS_FLAGS : IBV_QP_QKEY));
  attributes.qp_state = IBV_QPS_RTR;
  modify(qp, attributes,
         layout.reliable ? IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
                               IBV_QP_MIN_RNR_TIMER
                         : 0);
  attributes.qp_state = IBV_QPS_RTS;
  modify(qp, attributes,
         IBV_QP_SQ_PSN |
             (layout.reliable ? IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC : 0));
  if (!layout.reliable && !datagram_address_) {
    datagram_address_ = own(verbs_.create_ah(domain_.get(), &attributes.ah_attr), verbs_.destroy_ah,
                            "cannot address " + format_gid(qp.remote.gid));
  }
}

// librdmacm works out the attributes. Options that were given then replace its choices.
void QueuePairs::connect_with_rdma_cm(Qp& qp, Role role, Peer& peer) {
  const auto reads = static_cast<uint8_t>(std::clamp<int>(qp.remote.reads, 1, reads_));
  const rdma_conn_param parameters{
      .responder_resources = reads,
      .initiator_depth = reads,
      .retry_count = static_cast<uint8_t>(options.number("retry-count").value_or(kMostRetries)),
      .rnr_retry_count = kMostRetries,
      .qp_num = qp.handle->qp_num};
  rdma_cm_->connect(parameters, role, peer, [&](ibv_qp_attr attributes, int mask) {
    attributes.qp_access_flags = remote_access();
    attributes.min_rnr_timer = kUsualRnrTimer;
    attributes.timeout = options.number("ack-timeout").value_or(attributes.timeout);
    if (attributes.qp_state == IBV_QPS_RTR) {
      ibv_ah_attr& route = attributes.ah_attr;
      route.sl = options.number("service-level").value_or(route.sl);
      route.grh.hop_limit = options.number("hop-limit").value_or(route.grh.hop_limit);
      route.grh.flow_label = options.number("flow-label").value_or(route.grh.flow_label);
      path_.mtu = std::min(path_.mtu, mtu_bytes(attributes.path_mtu));
      attributes.path_mtu = mtu_code(path_.mtu);
      for (const Gid& gid : port.gids(std::nullopt)) {
        if (route.is_global != 0 && gid.index == route.grh.sgid_index) path_.ours = gid;
      }
    }
    modify(qp, attributes, mask);
  });
}

// Soft-RoCE lets a queue pair's timer run on when all is acknowledged, and retries whatever is in flight when it fires.
SpuriousRetries QueuePairs::soft_roce_retries(Op op) const {
  constexpr Nanos kTimeoutUnit = 4096;
  const uint64_t exponent = options.number("ack-timeout").value_or(kUsualAckTimeout);
  if (!layout.reliable || exponent == 0) return {};
  // The counter is the whole device's, which may be that of both ends.
  const bool both_send = op == Op::kEcho || op == Op::kSend;
  const bool is_one_device = IN6_ARE_ADDR_EQUAL(&path_.ours.address, &path_.theirs.address);
  return {layout.qp_count * (both_send && is_one_device ? 2 : 1), kTimeoutUnit << exponent};
}

LinkFacts QueuePairs::facts() const {
  LinkFacts facts{.our_retries = our_retries_, .peers_retries = peers_retries_};
  facts.add("device", port.device());
  facts.add("port", port.number());
  if (!port.passed_over().empty()) facts.add("passed_over", port.passed_over());
  facts.add("peer_device", peer_device_);
  facts.add("link_layer", path_.ours.type == Gid::Type::kInfiniBand ? "InfiniBand" : "Ethernet");
  facts.add("link_mode", layout.reliable ? "rc" : "ud");
  facts.add("mtu_bytes", path_.mtu);
  if (path_.global) {
    facts.add("gid_index", path_.ours.index);
    facts.add("gid", path_.ours.describe());
    facts.add("peer_gid", path_.theirs.describe());
  } else {
    facts.add("lid", port.attributes().lid);
    facts.add("peer_lid", qps_.front().remote.lid);
  }
  if (options.has("pkey-index") && pkey_ != 0) facts.add("pkey", fmt::format("{:#06x}", pkey_));
  facts.add("inline_bytes", inline_bytes_);
  if (layout.verb == Verb::kRead || is_atomic(layout.verb))
    facts.add("outstanding_reads", std::clamp<int>(qps_.front().remote.reads, 1, reads_));
  return facts;
}

}  // namespace rackgauge::verbs
