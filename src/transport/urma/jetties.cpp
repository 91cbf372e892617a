#include "base/crypto.h"
#include "inventory/sysfs.h"
#include "transport/blob.h"
#include "transport/registry.h"
#include "transport/urma/adapter.h"

namespace rackgauge::urma {

// What each end says about one jetty.
struct JettyInfo {
  std::string device;
  std::string eid;
  uint64_t remote_jetty_size = 0;  // It differs between releases of liburma.
  std::string jetty;               // The library's own descriptions, in base64.
  std::string segment;
  bool exposed = false;  // Whether the other end is to import the segment.
  uint32_t region = 0;
  uint64_t address = 0;
  RACKGAUGE_FIELDS(device, eid, remote_jetty_size, jetty, segment, exposed, region, address)
};

namespace {

constexpr Nanos kLongestDrain = 200 * kMillisecond;
// What urma_get_rjetty gave for the eight days in June 2026 before the structure shrank again.
constexpr uint32_t kWideRemoteJetty = 72;

uint32_t remote_access_for(const rdma::QueueLayout& layout) {
  if (layout.verb == rdma::Verb::kRead) return kMayRead;
  return kMayRead | kMayWrite | (layout.verb == rdma::Verb::kWrite ? 0 : kMayAtomic);
}

LinkSpec with_receive_depth(LinkSpec spec, uint64_t depth) {
  spec.options.set("receive-depth", std::to_string(std::min(depth, find_transport_option("receive-depth")->highest)));
  return spec;
}

// UMDK has no call for GPU memory. It hands any address to the kernel's driver, which has to pin the pages.
Error gpu_registration_error(const Device& device, const memory::Gpu& gpu) {
  return Error(fmt::format("the driver of {} cannot pin the memory of {}, and UMDK has neither peermem nor dma-buf",
                           device.name(), gpu.label()),
               "use host memory at this end, or a udma driver that can map this GPU; see dmesg");
}

uint32_t& word_at(std::vector<unsigned char>& bytes, size_t offset) {
  return *reinterpret_cast<uint32_t*>(&bytes[offset]);
}

// The library trusts the length that follows an extended description, so it is checked here.
void check_description(std::vector<unsigned char>& bytes, size_t size, size_t flags, uint32_t extended) {
  const bool whole =
      bytes.size() >= size && ((word_at(bytes, flags) & extended) == 0 ||
                               (bytes.size() >= size + 4 && word_at(bytes, size) <= bytes.size() - size - 4));
  if (!whole)
    throw Error("the other end's description of a jetty or segment is cut short",
                "use the same UMDK release at both ends");
}

// Bonding devices append their own data, which only these calls of 26.06 give.
template <typename Object, typename Description>
std::vector<unsigned char> ask_library(Object* object, Status (*get)(Object*, Description**, uint32_t*),
                                       void (*put)(Description*)) {
  Description* description = nullptr;
  uint32_t length = 0;
  check(get(object, &description, &length), "cannot describe a jetty or segment");
  const auto* start = reinterpret_cast<const unsigned char*>(description);
  std::vector<unsigned char> bytes(start, start + length);
  put(description);
  return bytes;
}

}  // namespace

Jetties::Jetties(Device chosen, const LinkSpec& spec, Role role, uint32_t number)
    : device(std::move(chosen)),
      options(spec.options),
      bonding(device.bonding(options)),
      context(device.open(spec)),
      port_layout(spec, role),
      // Releases before 26.06 cannot be asked.
      receiving_ports(can_fail_over(bonding) && port_layout.receive_depth > 0 && !device.library().is_before_2606()
                          ? count_active_ports(device.library(), context.get(), chosen_mode(options))
                          : 1),
      layout(receiving_ports == 1 ? spec : with_receive_depth(spec, port_layout.receive_depth * receiving_ports), role),
      arena(layout, spec),
      inline_bytes(std::min<uint64_t>(options.number("inline").value_or(0), device.max_inline(layout))),
      urma_(device.library()),
      priority_(device.priority_for(options)) {
  check_limits(spec);
  if (spec.may_sleep) {
    events_ =
        own("cannot create an event channel", urma_.delete_jfce, [&] { return urma_.create_jfce(context.get()); });
  }
  arena.set_gpu_access({"address", inventory::Sysfs(spec.files).ub_device(device.name())});
  register_arena();
  create_queues(number);
}

void Jetties::check_limits(const LinkSpec& spec) const {
  const DeviceLimits& limits = device.limits();
  const std::string name = device.name();
  rdma::check_device_limit(name, "messages", spec.max_size, device.largest_message(spec), "--size");
  rdma::check_device_limit(name, "a number of jetties", layout.qp_count, limits.jetties, "--queues");
  rdma::check_device_limit(name, "a send queue", layout.send_depth, limits.send_depth, "--depth");
  rdma::check_device_limit(name, "a receive queue", port_layout.receive_depth, limits.receive_depth, "--receive-depth");
  rdma::check_device_limit(name, "a completion queue", port_layout.completion_depth, limits.completion_depth,
                           "--depth or --queues");
  rdma::check_device_limit(name, "inline data", options.number("inline").value_or(0), limits.inline_bytes, "--inline");
  rdma::check_device_limit(name, "a number of pieces", layout.sge_count, device.max_sge(layout), "--pieces");
}

Owned<CompletionQueue> Jetties::create_completion_queue() const {
  CompletionQueueOptions config{.depth = port_layout.completion_depth, .events = events_.get()};
  if (options.has("lock-free")) config.flags |= CompletionQueueOptions::kLockFree;
  if (options.has("inline-completions")) config.flags |= CompletionQueueOptions::kInline;
  return own("cannot create a completion queue", urma_.delete_jfc,
             [&] { return urma_.create_jfc(context.get(), &config); });
}

void Jetties::register_arena() {
  for (uint32_t index = 0; index < arena.regions(); ++index) {
    SegmentOptions config{.address = reinterpret_cast<uintptr_t>(arena.region(index).data()),
                          .length = arena.region(index).size(),
                          .flags = (layout.exposed ? remote_access_for(layout) : kLocalOnly)
                                   << SegmentOptions::kAccessShift};
    Segment* segment = urma_.register_seg(context.get(), &config);
    if (segment == nullptr && arena.gpu_buffer() != nullptr)
      throw gpu_registration_error(device, arena.gpu_buffer()->gpu());
    if (segment == nullptr) throw arena.registration_error();
    segments_.emplace_back(segment, urma_.unregister_seg);
  }
}

// One completion queue takes one call to poll. But udma with jfc_share_enable=0 may refuse to let sends and receives
// share it, and tells of that only by failing to create the jetty.
void Jetties::create_queues(uint32_t number) {
  completions_ = create_completion_queue();
  try {
    create_jetties(number);
  } catch (const Error&) {
    if (!qps_.empty()) throw;
    receive_queues_.clear();
    receive_completions_ = create_completion_queue();
    create_jetties(number);
  }
}

void Jetties::create_jetties(uint32_t number) {
  const auto order = static_cast<uint32_t>(chosen_order(options));
  const bool lock_free = options.has("lock-free");
  const bool multi_path = urma_.is_before_2606() && bonding && bonding->level == BondLevel::kIoDie;
  // Before 26.06, a bond that can fail over puts a header of its own before each send and receive, as one more piece.
  const uint8_t header_sge = urma_.is_before_2606() && can_fail_over(bonding) ? 1 : 0;
  CompletionQueue* const for_receives = (receive_completions_ ? receive_completions_ : completions_).get();
  for (uint32_t qp = 0; qp < layout.qp_count; ++qp) {
    // A UB jetty needs a shared receive queue even if it receives nothing.
    if (qp % (layout.receivers() == 0 ? layout.qp_count : layout.qps_per_receiver) == 0) {
      ReceiveQueueOptions config{
          .depth = std::max(port_layout.receive_depth, 1U),
          .flags = order << ReceiveQueueOptions::kOrderShift | (lock_free ? ReceiveQueueOptions::kLockFree : 0),
          .mode = chosen_mode(options),
          .max_sge = static_cast<uint8_t>(1 + header_sge),
          .rnr_timer = kUsualRnrTimer,
          .completions = for_receives};
      receive_queues_.push_back(own("cannot create a receive queue", urma_.delete_jfr,
                                    [&] { return urma_.create_jfr(context.get(), &config); }));
    }
    JettyOptions config{
        .number = number,
        .flags = JettyOptions::kSharedReceiveQueue,
        .send = {.depth = layout.send_depth,
                 .flags = order << SendQueueOptions::kOrderShift | (lock_free ? SendQueueOptions::kLockFree : 0) |
                          (multi_path ? SendQueueOptions::kMultiPath : 0),
                 .mode = chosen_mode(options),
                 .priority = priority_,
                 .max_sge = static_cast<uint8_t>(layout.sge_count + header_sge),
                 .max_remote_sge = 1,
                 .inline_bytes = inline_bytes,
                 .rnr_retry = kEndlessRnrRetry,
                 .ack_timeout = static_cast<uint8_t>(options.number("ack-timeout").value_or(kUsualAckTimeout)),
                 .completions = completions_.get()},
        .receive_queue = receive_queues_.back().get(),
        .receive_completions = for_receives};
    qps_.push_back(
        {own("cannot create a jetty", urma_.delete_jetty, [&] { return urma_.create_jetty(context.get(), &config); }),
         segments_[arena.region_index(qp)].get(), arena.qp_memory(qp)});
  }
}

std::vector<unsigned char> Jetties::describe_by_id(const JettyId& id) const {
  std::vector<unsigned char> bytes(urma_.abi().remote_jetty_size);
  const RemoteJetty start{.id = id, .mode = chosen_mode(options), .type = kTargetIsJetty};
  std::memcpy(bytes.data(), &start, offsetof(RemoteJetty, type) + sizeof start.type);
  word_at(bytes, urma_.abi().remote_jetty_flags) = static_cast<uint32_t>(chosen_order(options))
                                                   << RemoteJetty::kOrderShift;
  return bytes;
}

JettyInfo Jetties::describe(uint32_t qp) const {
  Jetty* jetty = qps_[qp].jetty.get();
  Segment* segment = qps_[qp].segment;
  const auto* plain = reinterpret_cast<const unsigned char*>(segment);
  const bool can_ask = urma_.get_rjetty != nullptr && urma_.get_seg_ctx != nullptr;
  const std::vector<unsigned char> description =
      can_ask ? ask_library(jetty, urma_.get_rjetty, urma_.put_rjetty) : describe_by_id(jetty->id);
  if (description.size() == kWideRemoteJetty && urma_.abi().remote_jetty_size != kWideRemoteJetty) {
    throw Error("this liburma of June 2026 describes jetties differently", kRebuildHint);
  }
  return {.device = device.name(),
          .eid = format_eid(jetty->id.eid),
          .remote_jetty_size = urma_.abi().remote_jetty_size,
          .jetty = to_base64(description),
          .segment = to_base64(can_ask ? ask_library(segment, urma_.get_seg_ctx, urma_.put_seg_ctx)
                                       : std::vector(plain, plain + sizeof(Segment))),
          .exposed = layout.exposed,
          .region = arena.region_index(qp),
          .address = reinterpret_cast<uintptr_t>(arena.qp_memory(qp) + layout.area_bytes)};
}

LinkFacts Jetties::join(Peer& peer) {
  JettyInfo theirs;
  for (uint32_t index = 0; index < layout.qp_count; ++index) {
    Qp& qp = qps_[index];
    theirs = from_blob<JettyInfo>(peer.exchange(to_json(describe(index))));
    if (theirs.remote_jetty_size != urma_.abi().remote_jetty_size) {
      throw Error("the two ends' liburma describe jetties differently", "use the same UMDK release at both ends");
    }
    if (inventory::is_ub_bond(theirs.device) != device.is_bonding()) {
      throw Error(fmt::format("{} cannot talk to {}, since only one of them is a bond", device.name(), theirs.device),
                  spell_flags("name two bonds or two plain devices with --device and --peer-device"));
    }
    if (theirs.exposed && theirs.region == remote_segments_.size()) {
      std::vector<unsigned char> segment = from_base64(theirs.segment);
      check_description(segment, sizeof(Segment), offsetof(Segment, attributes), Segment::kExtended);
      remote_segments_.push_back(own("cannot import the peer's segment", urma_.unimport_seg, [&] {
        return urma_.import_seg(context.get(), reinterpret_cast<Segment*>(segment.data()), &token_, 0,
                                remote_access_for(layout) << kImportAccessShift);
      }));
    }
    if (!remote_segments_.empty()) qp.remote_segment = remote_segments_.back().get();
    qp.remote_address = theirs.address;
    import_jetty(qp, from_base64(theirs.jetty), &peer);
  }

  LinkFacts facts{.simulated = urma_.is_stand_in()};
  facts.add("device", device.name());
  facts.add("eid", format_eid(qps_.front().jetty->id.eid));
  facts.add("peer_device", theirs.device);
  facts.add("peer_eid", theirs.eid);
  facts.add("link_mode", options.text("link-mode", "rm"));
  facts.add("path", std::array{"rtp", "ctp", "utp"}[static_cast<size_t>(device.path_type(options))]);
  facts.add("priority", priority_);
  facts.add("inline_bytes", inline_bytes);
  if (const std::optional<uint64_t> mtu = device.smallest_mtu()) facts.add("port_mtu_bytes", *mtu);
  if (bonding) facts.add("bonding", describe_bonding(*bonding));
  if (receive_completions_) facts.add("completion_queues", 2);
  return facts;
}

void Jetties::join_by_id(const JettyId& remote) { import_jetty(qps_.front(), describe_by_id(remote), nullptr); }

void Jetties::import_jetty(Qp& qp, std::vector<unsigned char> description, Peer* peer) {
  const Abi& abi = urma_.abi();
  check_description(description, abi.remote_jetty_size, abi.remote_jetty_flags, RemoteJetty::kExtended);
  word_at(description, abi.remote_jetty_path_type) = static_cast<uint32_t>(chosen_path_type(options));
  auto* remote = reinterpret_cast<RemoteJetty*>(description.data());

  std::optional<ActivePath> path;
  if (peer != nullptr && (options.has("tp-aware") || options.has("uboe"))) {
    path = agree_on_path(urma_, context.get(), options, qp.jetty->id.eid, remote->id.eid, *peer);
  }
  qp.target = own("cannot import the jetty of " + format_eid(remote->id.eid), urma_.unimport_jetty, [&] {
    return path ? urma_.import_jetty_ex(context.get(), remote, &token_, &*path)
                : urma_.import_jetty(context.get(), remote, &token_);
  });

  Status status = 0;
  if (chosen_mode(options) == Mode::kRc) {
    status = path ? urma_.bind_jetty_ex(qp.jetty.get(), qp.target.get(), &*path)
                  : urma_.bind_jetty(qp.jetty.get(), qp.target.get());
  } else if (chosen_mode(options) == Mode::kRm && !device.is_ub()) {
    status = urma_.advise_jetty(qp.jetty.get(), qp.target.get());
  } else {
    return;
  }
  if (status != EEXIST) check(status, "cannot bind to the peer's jetty");
  qp.attached = true;
}

// In the error state a jetty gives back what it was working on, and then a marker.
void Jetties::drain() {
  size_t markers = 0;
  for (const Qp& qp : qps_) {
    JettyChange change{.mask = JettyChange::kState, .state = JettyChange::kErrorState};
    if (urma_.modify_jetty(qp.jetty.get(), &change) == 0) ++markers;
  }
  std::array<Record, rdma::kPollBatch> records{};
  const Deadline deadline = Deadline::after(kLongestDrain);
  while (markers > 0 && !deadline.expired()) {
    const int count = urma_.poll_jfc(completions_.get(), records.size(), records.data());
    if (count < 0) break;
    markers -=
        std::min<size_t>(std::ranges::count(std::span(records).first(count), kFlushDone, &Record::status), markers);
  }
  for (const Qp& qp : qps_) {
    while (!deadline.expired() &&
           urma_.flush_jetty(qp.jetty.get(), std::min<int>(records.size(), layout.send_depth), records.data()) > 0) {
    }
  }
}

// The members then go in reverse: targets and jetties, receive queues, segments, the completion queue, the context.
// NOLINTNEXTLINE(bugprone-exception-escape): the constructor has already looked up the same option.
Jetties::~Jetties() {
  drain();
  for (const Qp& qp : qps_) {
    if (!qp.attached) continue;
    if (chosen_mode(options) == Mode::kRc) {
      urma_.unbind_jetty(qp.jetty.get());
    } else {
      urma_.unadvise_jetty(qp.jetty.get(), qp.target.get());
    }
  }
}

}  // namespace rackgauge::urma
