#include <sys/un.h>

#include "cli/agent/options.h"

namespace rackgauge::cli {
namespace {

// Kubernetes writes its endpoints as URLs.
std::string parse_kubelet_socket(std::string_view text) {
  constexpr std::string_view kScheme = "unix://";
  constexpr size_t kLongest = sizeof(sockaddr_un::sun_path) - 1;
  if (text.starts_with(kScheme)) text.remove_prefix(kScheme.size());
  if (text.empty() || text.size() > kLongest)
    throw usage_error(fmt::format("a socket's path must have 1 to {} bytes", kLongest),
                      "name the kubelet's kubelet.sock");
  return std::string(text);
}

}  // namespace

void declare_job_options(Options& options, sources::JobSettings& jobs) {
  options.add("--pod-resources-socket", jobs.pod_resources_socket,
              Parser<std::string>{"PATH", parse_kubelet_socket, std::identity()},
              "Ask this socket which pod holds each GPU");
}

}  // namespace rackgauge::cli
