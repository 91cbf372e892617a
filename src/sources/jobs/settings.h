#pragma once

#include <memory>
#include <string>

#include "sources/jobs/nvidia_directory.h"

namespace rackgauge::sources {

// Where to learn whose job a device or a process belongs to.
struct JobSettings {
  std::string pod_resources_socket = "/var/lib/kubelet/pod-resources/kubelet.sock";
  std::shared_ptr<NvidiaDirectory> nvidia_gpus = std::make_shared<NvidiaDirectory>();
};

}  // namespace rackgauge::sources
