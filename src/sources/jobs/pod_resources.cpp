#include "sources/jobs/pod_resources.h"

#include <fmt/core.h>

#include <algorithm>
#include <protozero/pbf_reader.hpp>

#include "base/error.h"

namespace rackgauge::sources {
namespace {

// Field numbers of the kubelet's podresources/v1/api.proto, by message.
enum ListResponseField : uint32_t { kListedPods = 1 };
enum PodField : uint32_t { kPodName = 1, kPodNamespace = 2, kPodContainers = 3 };
enum ContainerField : uint32_t { kContainerName = 1, kContainerDevices = 2, kContainerClaims = 5 };
enum DevicesField : uint32_t { kResourceName = 1, kDeviceIds = 2 };
enum ClaimField : uint32_t { kClaimResources = 4 };
enum ClaimResourceField : uint32_t { kClaimDriver = 2, kClaimDevice = 4 };

// Visits each string or message of that number.
void for_each_field(std::string_view message, uint32_t number, const auto& visit) {
  for (protozero::pbf_reader reader(message.data(), message.size());
       reader.next(number, protozero::pbf_wire_type::length_delimited);) {
    const protozero::data_view field = reader.get_view();
    visit(std::string_view(field.data(), field.size()));
  }
}

std::string_view name_field(std::string_view message, uint32_t number) {
  std::string_view name;
  for_each_field(message, number, [&](std::string_view field) { name = field; });
  if (name.size() > kLongestKubernetesName)
    throw Error(fmt::format("a name in the answer is longer than {} bytes", kLongestKubernetesName));
  return name;
}

class PodResourcesParser {
 public:
  void add_pod(std::string_view pod) {
    ++result.pods;
    DeviceGrant holder{.pod_namespace = name_field(pod, kPodNamespace), .pod = name_field(pod, kPodName)};
    for_each_field(pod, kPodContainers, [&](std::string_view container) {
      holder.container = name_field(container, kContainerName);
      add_container(holder, container);
    });
  }

  PodResources result;

 private:
  void add_container(const DeviceGrant& holder, std::string_view container) {
    const size_t first_grant = result.grants.size();
    // The kubelet lists a resource once for each device and NUMA node.
    const auto add_devices = [&](std::string_view message, uint32_t resource_field, uint32_t device_field) {
      const std::string_view resource = name_field(message, resource_field);
      std::vector<std::string_view>* devices = nullptr;
      for_each_field(message, device_field, [&](std::string_view device) {
        if (++devices_ > kMostGrantedDevices)
          throw Error(fmt::format("the answer lists more than {} devices", kMostGrantedDevices));
        if (devices == nullptr) devices = &grant_of(holder, resource, first_grant).devices;
        devices->push_back(device);
      });
    };
    for_each_field(container, kContainerDevices,
                   [&](std::string_view devices) { add_devices(devices, kResourceName, kDeviceIds); });
    for_each_field(container, kContainerClaims, [&](std::string_view claim) {
      for_each_field(claim, kClaimResources,
                     [&](std::string_view resource) { add_devices(resource, kClaimDriver, kClaimDevice); });
    });
    for (size_t index = first_grant; index < result.grants.size(); ++index) {
      std::vector<std::string_view>& devices = result.grants[index].devices;
      std::ranges::sort(devices);
      devices.erase(std::unique(devices.begin(), devices.end()), devices.end());
    }
  }

  DeviceGrant& grant_of(const DeviceGrant& holder, std::string_view resource, size_t first_grant) {
    std::vector<DeviceGrant>& grants = result.grants;
    const auto known = std::ranges::find(grants.begin() + first_grant, grants.end(), resource, &DeviceGrant::resource);
    if (known != grants.end()) return *known;
    if (grants.size() == kMostDeviceGrants)
      throw Error(fmt::format("the answer has more than {} pairs of a container and a resource", kMostDeviceGrants));
    grants.emplace_back(holder).resource = resource;
    return grants.back();
  }

  size_t devices_ = 0;
};

}  // namespace

PodResources PodResources::parse(std::string_view message) try {
  PodResourcesParser parser;
  for_each_field(message, kListedPods, [&](std::string_view pod) { parser.add_pod(pod); });
  return std::move(parser.result);
} catch (const protozero::exception& damage) {
  throw Error(fmt::format("the answer is damaged ({})", damage.what()));
}

}  // namespace rackgauge::sources
