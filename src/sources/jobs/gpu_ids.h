// Finds the GPU behind the id that a device plug-in or a DRA driver gave to the kubelet.
#pragma once

#include <map>

#include "sources/source.h"

namespace rackgauge::sources {

// What a device's id says about an NVIDIA GPU. One member is set.
struct NvidiaDeviceId {
  // None if the device is no NVIDIA GPU, or part of one.
  static std::optional<NvidiaDeviceId> parse(std::string_view resource, std::string_view id);

  // NVML's index of that GPU.
  std::optional<size_t> find_in(std::span<const NvidiaIdentity> gpus) const;

  std::string_view uuid;  // Of the GPU, or of a MIG device.
  std::optional<unsigned> minor;
  std::optional<unsigned> index;
};

struct AmdCard {
  std::string name;  // "card1".
  std::string pci;
};

// This host's AMD GPUs, at one moment.
class AmdCards {
 public:
  static bool is_amd_resource(std::string_view resource);

  explicit AmdCards(ScrapeContext& in);

  // For a partition, the card that it is a part of. Null if there is none.
  const AmdCard* find(std::string_view id);

 private:
  const AmdCard* find_by(std::string AmdCard::*key, std::string_view value) const;
  const AmdCard* find_by_render_node(std::string_view minor);

  ScrapeContext& in_;
  std::vector<AmdCard> cards_;
  std::optional<std::map<unsigned, std::string>> pci_by_render_minor_;
};

}  // namespace rackgauge::sources
