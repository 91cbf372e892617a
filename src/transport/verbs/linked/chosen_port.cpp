// Applies port_choice.h to the adapters that libibverbs lists.

#include "memory/gpu.h"
#include "transport/rdma/memory_options.h"
#include "transport/verbs/linked/port.h"

namespace rackgauge::verbs {
namespace {

std::optional<Error> unsupported_fabric(const ibv_device& device) {
  constexpr const char* kRemedy = "choose an InfiniBand or RoCE adapter, or measure its interface over tcp";
  if (device.transport_type == IBV_TRANSPORT_IB) return std::nullopt;
  if (device.transport_type == IBV_TRANSPORT_IWARP)
    return Error(fmt::format("{} is an iWARP adapter, and iWARP is not supported", device.name), kRemedy);
  return Error(
      fmt::format("{} is an EFA or usNIC adapter, which has no reliable connections and is not supported", device.name),
      kRemedy);
}

// Only an adapter knows its Data Direct function, so for that it is opened.
void measure_distance(const inventory::Entry& gpu, const LinkSpec& spec, Candidate& candidate) {
  inventory::Entry function = inventory::Sysfs(spec.files).rdma_adapter(candidate.offer.device);
  try {
    if (spec.options.has("data-direct")) function = Port::open(candidate.offer).dma_function(spec);
  } catch (const Error& error) {
    candidate.obstacle = error;
  }
  if (const auto route = inventory::pci_route(gpu, function)) candidate.gpu_distance = route->distance;
}

std::vector<Candidate> list_candidates(const LinkSpec& spec, const std::optional<Address>& control) {
  const DeviceList devices(spec.device);
  std::vector<Candidate> candidates;
  for (const ibv_device* device : devices.entries()) {
    inventory::Entry adapter = inventory::Sysfs(spec.files).rdma_adapter(device->name);
    if (!adapter.has("ports")) adapter.folder = std::string(device->ibdev_path) + '/';
    for (Candidate& candidate : read_candidates(adapter, control)) {
      candidate.obstacle = unsupported_fabric(*device);
      candidates.push_back(std::move(candidate));
    }
  }
  const std::string first = devices.entries().front()->name;
  if (candidates.empty()) throw Error(fmt::format("sysfs shows no port of {}", first), "check that /sys is mounted");
  if (const std::optional<uint64_t> number = spec.options.number("ib-port")) {
    std::erase_if(candidates, [&](const Candidate& candidate) { return candidate.offer.number != *number; });
    if (candidates.empty())
      throw Error(fmt::format("{} has no port {}", first, *number), "'rackgauge doctor' lists the ports");
  }
  if (const memory::Location location = rdma::own_memory(spec.options); location.is_gpu()) {
    const inventory::Entry gpu = inventory::pci_function(spec.files, memory::find_gpu(location).pci);
    for (Candidate& candidate : candidates) measure_distance(gpu, spec, candidate);
  }
  return candidates;
}

// Chooses as if the other end were like this one. An adapter that will not open is passed over.
class PortChooser {
 public:
  PortChooser(const LinkSpec& spec, const std::optional<Address>& control)
      : candidates_(list_candidates(spec, control)) {
    while (!port_) {
      offers_ = shortlist(candidates_, {spec.preferred_device, spec.options.has("first-device")});
      chosen_ = choose_port(offers_, offers_, true);
      Candidate& best =
          *std::ranges::find_if(candidates_, [&](const Candidate& candidate) { return candidate.offer.is(chosen_); });
      if (best.obstacle) throw Error(*best.obstacle);
      try {
        port_ = Port::open(chosen_);
      } catch (const Error& error) {
        best.obstacle = error;
      }
    }
    port_->check_active();
  }

  void agree_with(Peer& peer, Role role) {
    const PortOffers theirs = PortOffers::parse(peer.exchange(offers_.to_string()));
    if (theirs.ports.empty()) return;
    const PortOffer& agreed = choose_port(offers_, theirs, role == Role::kInitiator);
    if (agreed.is(chosen_)) return;
    chosen_ = agreed;
    port_ = Port::open(chosen_);
    port_->check_active();
  }

  const Port& port() const { return *port_; }
  std::string passed_over() const { return describe_others(candidates_, chosen_); }

 private:
  std::vector<Candidate> candidates_;
  PortOffers offers_;
  PortOffer chosen_;
  std::optional<Port> port_;
};

}  // namespace

Port Port::choose(const LinkSpec& spec, const std::optional<Address>& control) {
  return PortChooser(spec, control).port();
}

Port Port::agree(const LinkSpec& spec, Role role, Peer& peer) {
  PortChooser chooser(spec, peer.local_address());
  chooser.agree_with(peer, role);
  Port port = chooser.port();
  port.passed_over_ = chooser.passed_over();
  return port;
}

std::optional<Error> Port::obstacle() const { return unsupported_fabric(*context()->device); }

}  // namespace rackgauge::verbs
