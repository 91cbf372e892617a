// Messages on a reliable jetty, one at a time so that they keep their order. The first byte says whether more
// will follow. The server learns who its client is from the first message.

#include "base/wait.h"
#include "transport/rdma/endpoints.h"
#include "transport/urma/adapter.h"

namespace rackgauge::urma {
namespace {

constexpr uint32_t kMessageBytes = 4096;  // The most that CTP sends.
constexpr std::byte kMore{1};
constexpr std::byte kLast{0};
constexpr Nanos kPause = kMillisecond;
constexpr Nanos kLongestFarewell = 200 * kMillisecond;

Eid require_eid(const std::string& text) {
  const std::optional<Eid> eid = parse_eid(text);
  if (!eid) throw usage_error(fmt::format("'{}' is not an EID", text), "'urma_admin show' lists them");
  return *eid;
}

std::unique_ptr<UrmaAdapter> open_adapter(const FabricAddresses& addresses) {
  const Eid local = require_eid(addresses.local);
  const std::shared_ptr<const Library> library = Library::load();
  for (DeviceHandle* handle : library->devices()) {
    const Device device(library, handle);
    for (const EidEntry& entry : device.eids()) {
      if (entry.eid != local || device.is_bonding()) continue;
      // Verified connections give each receive its own buffer.
      LinkSpec spec{.max_size = kMessageBytes, .depth = 4, .verify = true};
      spec.options.set("ctp", "");
      spec.options.set("eid-index", std::to_string(entry.index));
      return std::make_unique<UrmaAdapter>(device, spec, Role::kInitiator,
                                           addresses.remote.empty() ? addresses.port : 0);
    }
  }
  throw Error(fmt::format("no URMA device here, bonding ones aside, has the EID {}", addresses.local),
              "'urma_admin show' lists them");
}

class UrmaStream final : public FabricStream {
 public:
  explicit UrmaStream(std::unique_ptr<UrmaAdapter> adapter) : adapter_(*adapter), queues_(std::move(adapter), 0) {}

  ~UrmaStream() override {
    const Deadline deadline = Deadline::after(kLongestFarewell);
    while (joined_ && !ended() && !send(kLast, {}) && !deadline.expired()) sleep_for(kPause);
    while (joined_ && !ended() && !is_idle() && !deadline.expired()) sleep_for(kPause);
  }

  void accept(Deadline deadline) {
    while (!heard_from_) {
      if (queues_.fault()) throw Error(*queues_.fault());
      if (deadline.expired()) throw Error("no client came");
      wait_until(Deadline::after(kPause));
      poll();
    }
    adapter_.jetties().join_by_id(*heard_from_);
    joined_ = true;
  }

  void call(const JettyId& server, Deadline deadline) {
    while (!joined_) {
      try {
        adapter_.jetties().join_by_id(server);
        joined_ = true;
      } catch (const Error& error) {
        if (deadline.expired()) throw Error(error.what(), "start the server first, with the same port");
        wait_until(Deadline::after(100 * kPause));
      }
    }
    send(kMore, {});
  }

  std::optional<size_t> read(std::span<std::byte> bytes) override {
    poll();
    if (unread_.empty() && ended()) return std::nullopt;
    const size_t count = std::min(bytes.size(), unread_.size());
    std::copy_n(unread_.begin(), count, bytes.begin());
    unread_.erase(unread_.begin(), unread_.begin() + static_cast<ptrdiff_t>(count));
    return count;
  }

  std::optional<size_t> write(std::span<const std::byte> bytes) override {
    if (ended()) return std::nullopt;
    bytes = bytes.first(std::min<size_t>(bytes.size(), kMessageBytes - 1));
    return send(kMore, bytes) ? bytes.size() : 0;
  }

 private:
  bool ended() const { return last_heard_ || queues_.fault(); }

  bool is_idle() {
    poll();
    return queues_.room(0) == queues_.layout().send_depth;
  }

  bool send(std::byte kind, std::span<const std::byte> bytes) {
    if (!is_idle()) return false;
    queues_.arena().buffer().copy_in(0, {&kind, 1});
    queues_.arena().buffer().copy_in(1, bytes);
    queues_.post({.length = static_cast<uint32_t>(bytes.size() + 1)}, {{rdma::WrId::Purpose::kUntracked, 0}, 0, 1});
    return true;
  }

  void poll() {
    queues_.poll([](const rdma::WrId&) {},
                 [this](const rdma::Arrival& arrival) {
                   if (arrival.length == 0) return;
                   if (!heard_from_) heard_from_ = adapter_.sender(0);
                   std::vector<std::byte> message(arrival.length);
                   queues_.arena().buffer().copy_out(arrival.offset, message);
                   last_heard_ |= message.front() == kLast;
                   unread_.insert(unread_.end(), message.begin() + 1, message.end());
                 });
  }

  UrmaAdapter& adapter_;
  rdma::Queues queues_;
  std::deque<std::byte> unread_;
  std::optional<JettyId> heard_from_;
  bool joined_ = false;
  bool last_heard_ = false;
};

}  // namespace

std::unique_ptr<FabricStream> open_fabric_stream(const FabricAddresses& addresses, Deadline deadline) {
  auto stream = std::make_unique<UrmaStream>(open_adapter(addresses));
  if (addresses.remote.empty()) {
    stream->accept(deadline);
  } else {
    stream->call({.eid = require_eid(addresses.remote), .number = addresses.port}, deadline);
  }
  return stream;
}

}  // namespace rackgauge::urma
