#include "transport/urma/jetties.h"

#include <fmt/core.h>

#include <cstring>

#include "base/crypto.h"
#include "transport/urma/path.h"

namespace rackgauge::urma {
namespace {

constexpr Nanos kLongestDrain = 200 * kMillisecond;
// What urma_get_rjetty gave for the eight days in June 2026 before the structure shrank again.
constexpr uint32_t kWideRemoteJetty = 72;

uint32_t remote_access_for(const rdma::Shape& shape) {
  if (shape.verb == rdma::Verb::kRead) return kMayRead;
  return kMayRead | kMayWrite | (shape.verb == rdma::Verb::kWrite ? 0 : kMayAtomic);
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
      shape(spec, role),
      arena(shape, spec, device.sysfs_folder()),
      inline_bytes(options.number("inline").value_or(0)),
      urma_(device.library()),
      priority_(device.priority_for(options)),
      context_(device.open(spec)) {
  check_limits(spec);
  create_completion_queue(spec.may_sleep);
  register_arena();
  create_lanes(number);
}

void Jetties::check_limits(const LinkSpec& spec) const {
  const DeviceLimits& limits = device.limits();
  const std::string name = device.name();
  rdma::check_device_limit(name, "messages", spec.max_size, device.largest_message(spec), "--size");
  rdma::check_device_limit(name, "a number of jetties", shape.lanes, limits.jetties, "--queues");
  rdma::check_device_limit(name, "a send queue", shape.send_depth, limits.send_depth, "--depth");
  rdma::check_device_limit(name, "a receive queue", shape.receive_depth, limits.receive_depth, "--receive-depth");
  rdma::check_device_limit(name, "a completion queue", shape.completion_depth, limits.completion_depth,
                           "--depth or --queues");
  rdma::check_device_limit(name, "inline data", inline_bytes, limits.inline_bytes, "--inline");
  rdma::check_device_limit(name, "a number of pieces", shape.pieces, limits.send_pieces, "--pieces");
}

void Jetties::create_completion_queue(bool with_events) {
  if (with_events) {
    events_ =
        own("cannot create an event channel", urma_.delete_jfce, [&] { return urma_.create_jfce(context_.get()); });
  }
  CompletionQueueOptions config{.depth = shape.completion_depth, .events = events_.get()};
  if (options.has("lock-free")) config.flags |= CompletionQueueOptions::kLockFree;
  if (options.has("inline-completions")) config.flags |= CompletionQueueOptions::kInline;
  completions_ = own("cannot create a completion queue", urma_.delete_jfc,
                     [&] { return urma_.create_jfc(context_.get(), &config); });
}

void Jetties::register_arena() {
  for (uint32_t index = 0; index < arena.regions(); ++index) {
    SegmentOptions config{.address = reinterpret_cast<uintptr_t>(arena.region(index).data()),
                          .length = arena.region(index).size(),
                          .flags = (shape.exposed ? remote_access_for(shape) : kLocalOnly)
                                   << SegmentOptions::kAccessShift};
    Segment* segment = urma_.register_seg(context_.get(), &config);
    if (segment == nullptr) throw arena.registration_error();
    segments_.emplace_back(segment, urma_.unregister_seg);
  }
}

void Jetties::create_lanes(uint32_t number) {
  const auto order = static_cast<uint32_t>(order_of(options));
  const bool lock_free = options.has("lock-free");
  const bool multi_path = device.is_bonding() && urma_.get_rjetty == nullptr && bond_level_of(options) == "iodie";
  for (uint32_t lane = 0; lane < shape.lanes; ++lane) {
    // A UB jetty needs a shared receive queue even if it receives nothing.
    if (lane % (shape.receivers() == 0 ? shape.lanes : shape.lanes_per_receiver) == 0) {
      ReceiveQueueOptions config{
          .depth = std::max(shape.receive_depth, 1U),
          .flags = order << ReceiveQueueOptions::kOrderShift | (lock_free ? ReceiveQueueOptions::kLockFree : 0),
          .mode = mode_of(options),
          .pieces = 1,
          .rnr_timer = kUsualRnrTimer,
          .completions = completions_.get()};
      receive_queues_.push_back(own("cannot create a receive queue", urma_.delete_jfr,
                                    [&] { return urma_.create_jfr(context_.get(), &config); }));
    }
    JettyOptions config{
        .number = number,
        .flags = JettyOptions::kSharedReceiveQueue,
        .send = {.depth = shape.send_depth,
                 .flags = order << SendQueueOptions::kOrderShift | (lock_free ? SendQueueOptions::kLockFree : 0) |
                          (multi_path ? SendQueueOptions::kMultiPath : 0),
                 .mode = mode_of(options),
                 .priority = priority_,
                 .pieces = static_cast<uint8_t>(shape.pieces),
                 .remote_pieces = 1,
                 .inline_bytes = inline_bytes,
                 .rnr_retry = kEndlessRnrRetry,
                 .ack_timeout = static_cast<uint8_t>(options.number("ack-timeout").value_or(kUsualAckTimeout)),
                 .completions = completions_.get()},
        .receive_queue = receive_queues_.back().get(),
        .receive_completions = completions_.get()};
    lanes_.push_back(
        {own("cannot create a jetty", urma_.delete_jetty, [&] { return urma_.create_jetty(context_.get(), &config); }),
         segments_[arena.region_of(lane)].get(), arena.lane(lane)});
  }
}

std::vector<unsigned char> Jetties::description_of(const JettyId& id) const {
  std::vector<unsigned char> bytes(urma_.layout().remote_jetty_size);
  const RemoteJetty start{.id = id, .mode = mode_of(options), .type = kTargetIsJetty};
  std::memcpy(bytes.data(), &start, offsetof(RemoteJetty, type) + sizeof start.type);
  word_at(bytes, urma_.layout().remote_jetty_flags) = static_cast<uint32_t>(order_of(options))
                                                      << RemoteJetty::kOrderShift;
  return bytes;
}

Card Jetties::describe(uint32_t lane) const {
  Jetty* jetty = lanes_[lane].jetty.get();
  Segment* segment = lanes_[lane].segment;
  const auto* plain = reinterpret_cast<const unsigned char*>(segment);
  const bool can_ask = urma_.get_rjetty != nullptr && urma_.get_seg_ctx != nullptr;
  const std::vector<unsigned char> description =
      can_ask ? ask_library(jetty, urma_.get_rjetty, urma_.put_rjetty) : description_of(jetty->id);
  if (description.size() == kWideRemoteJetty && urma_.layout().remote_jetty_size != kWideRemoteJetty) {
    throw Error("this liburma of June 2026 describes jetties differently", kRebuildHint);
  }
  return Card()
      .set("device", device.name())
      .set("eid", format_eid(jetty->id.eid))
      .set("layout", urma_.layout().remote_jetty_size)
      .set("jetty", to_base64(description))
      .set("segment", to_base64(can_ask ? ask_library(segment, urma_.get_seg_ctx, urma_.put_seg_ctx)
                                        : std::vector(plain, plain + sizeof(Segment))))
      .set("exposed", shape.exposed ? 1 : 0)
      .set("region", arena.region_of(lane))
      .set("address", reinterpret_cast<uintptr_t>(arena.lane(lane) + shape.area_bytes));
}

LinkFacts Jetties::join(Peer& peer) {
  Card theirs;
  for (uint32_t index = 0; index < shape.lanes; ++index) {
    Lane& lane = lanes_[index];
    theirs = Card::parse(peer.exchange(describe(index).to_string()));
    if (theirs.number("layout") != urma_.layout().remote_jetty_size) {
      throw Error("the two ends' liburma describe jetties differently", "use the same UMDK release at both ends");
    }
    if (theirs.number("exposed") != 0 && theirs.number("region") == remote_segments_.size()) {
      std::vector<unsigned char> segment = from_base64(theirs.text("segment"));
      check_description(segment, sizeof(Segment), offsetof(Segment, attributes), Segment::kExtended);
      remote_segments_.push_back(own("cannot import the peer's segment", urma_.unimport_seg, [&] {
        return urma_.import_seg(context_.get(), reinterpret_cast<Segment*>(segment.data()), &token_, 0,
                                remote_access_for(shape) << kImportAccessShift);
      }));
    }
    if (!remote_segments_.empty()) lane.remote_segment = remote_segments_.back().get();
    lane.remote_address = theirs.number("address");
    import_jetty(lane, from_base64(theirs.text("jetty")), &peer);
  }

  LinkFacts facts{.simulated = urma_.is_stand_in()};
  facts.add("device", device.name());
  facts.add("eid", format_eid(lanes_.front().jetty->id.eid));
  facts.add("peer_device", theirs.text("device"));
  facts.add("peer_eid", theirs.text("eid"));
  facts.add("link_mode", options.text("link-mode", "rm"));
  facts.add("path", std::array{"rtp", "ctp", "utp"}[static_cast<size_t>(path_type_of(options))]);
  facts.add("priority", priority_);
  facts.add("inline_bytes", inline_bytes);
  if (device.is_bonding())
    facts.add("bonding", options.text("bond-mode", "standalone") + " by " + bond_level_of(options));
  return facts;
}

void Jetties::join_by_id(const JettyId& remote) { import_jetty(lanes_.front(), description_of(remote), nullptr); }

void Jetties::import_jetty(Lane& lane, std::vector<unsigned char> description, Peer* peer) {
  const Layout& layout = urma_.layout();
  check_description(description, layout.remote_jetty_size, layout.remote_jetty_flags, RemoteJetty::kExtended);
  word_at(description, layout.remote_jetty_path_type) = static_cast<uint32_t>(path_type_of(options));
  if (order_of(options) == Order::kTarget) word_at(description, layout.remote_jetty_flags) |= RemoteJetty::kSharedPath;
  auto* remote = reinterpret_cast<RemoteJetty*>(description.data());

  std::optional<ActivePath> path;
  if (peer != nullptr && (options.has("tp-aware") || options.has("uboe"))) {
    path = agree_on_path(urma_, context_.get(), options, lane.jetty->id.eid, remote->id.eid, *peer);
  }
  lane.target = own("cannot import the jetty of " + format_eid(remote->id.eid), urma_.unimport_jetty, [&] {
    return path ? urma_.import_jetty_ex(context_.get(), remote, &token_, &*path)
                : urma_.import_jetty(context_.get(), remote, &token_);
  });

  Status status = 0;
  if (mode_of(options) == Mode::kRc) {
    status = path ? urma_.bind_jetty_ex(lane.jetty.get(), lane.target.get(), &*path)
                  : urma_.bind_jetty(lane.jetty.get(), lane.target.get());
  } else if (mode_of(options) == Mode::kRm && !device.is_ub()) {
    status = urma_.advise_jetty(lane.jetty.get(), lane.target.get());
  } else {
    return;
  }
  if (status != EEXIST) check(status, "cannot bind to the peer's jetty");
  lane.attached = true;
}

// In the error state a jetty gives back what it was working on, and then a marker.
void Jetties::drain() {
  size_t markers = 0;
  for (const Lane& lane : lanes_) {
    JettyChange change{.mask = JettyChange::kState, .state = JettyChange::kErrorState};
    if (urma_.modify_jetty(lane.jetty.get(), &change) == 0) ++markers;
  }
  std::array<Record, rdma::kPollBatch> records{};
  const Deadline deadline = Deadline::after(kLongestDrain);
  while (markers > 0 && !deadline.expired()) {
    const int count = urma_.poll_jfc(completions_.get(), records.size(), records.data());
    if (count < 0) break;
    markers -=
        std::min<size_t>(std::ranges::count(std::span(records).first(count), kFlushDone, &Record::status), markers);
  }
  for (const Lane& lane : lanes_) {
    while (!deadline.expired() &&
           urma_.flush_jetty(lane.jetty.get(), std::min<int>(records.size(), shape.send_depth), records.data()) > 0) {
    }
  }
}

// The members then go in reverse: targets and jetties, receive queues, segments, the completion queue, the context.
Jetties::~Jetties() {
  drain();
  for (const Lane& lane : lanes_) {
    if (!lane.attached) continue;
    if (mode_of(options) == Mode::kRc) {
      urma_.unbind_jetty(lane.jetty.get());
    } else {
      urma_.unadvise_jetty(lane.jetty.get(), lane.target.get());
    }
  }
}

}  // namespace rackgauge::urma
