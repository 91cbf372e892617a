// The kubelet's answer to v1.PodResourcesLister/List.
#pragma once

#include <string_view>
#include <vector>

namespace rackgauge::sources {

inline constexpr size_t kMostDeviceGrants = 4096;
// Some plug-ins offer each MiB of a GPU's memory as a device.
inline constexpr size_t kMostGrantedDevices = size_t{1} << 20;
// Kubernetes allows 253 bytes for a pod's name, and 317 for a resource's.
inline constexpr size_t kLongestKubernetesName = 512;

// The devices of one resource that one container holds.
struct DeviceGrant {
  std::string_view pod_namespace;
  std::string_view pod;
  std::string_view container;
  // A device plug-in's resource, such as "nvidia.com/gpu"; or a driver of Dynamic Resource Allocation (DRA), such as
  // "gpu.nvidia.com".
  std::string_view resource;
  std::vector<std::string_view> devices;  // Sorted, once each, and never none.
};

struct PodResources {
  // The result points into `message`. Throws if that is damaged or beyond a limit, so that no part is taken for all.
  static PodResources parse(std::string_view message);

  size_t pods = 0;
  std::vector<DeviceGrant> grants;
};

}  // namespace rackgauge::sources
