// What says whose job a GPU runs: a process's cgroups, the kubelet's list of pods, and the HTTP/2 that brings it.
#include <sys/socket.h>

#include "base/socket.h"
#include "fuzz/checks.h"
#include "fuzz/targets.h"
#include "sources/jobs/gpu_ids.h"
#include "sources/jobs/grpc_call.h"
#include "sources/jobs/pod_resources.h"
#include "sources/jobs/slurm_job.h"

namespace rackgauge::fuzz {
namespace {

void read_pod_list(std::string_view message) {
  const std::vector<sources::NvidiaIdentity> gpus = {{"GPU-a", 1, {"MIG-b"}}, {}};
  for (const sources::DeviceGrant& grant : sources::PodResources::parse(message).grants) {
    require(!grant.devices.empty(), "a grant has devices");
    for (const std::string_view device : grant.devices) {
      if (const auto id = sources::NvidiaDeviceId::parse(grant.resource, device))
        require(id->find_in(gpus).value_or(0) < gpus.size(), "a GPU is one of the host's");
    }
  }
}

// The input is all that the server sends before it hangs up.
void read_grpc_answer(std::string_view input) {
  std::array<int, 2> ends{};
  require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()) == 0, "there is a socket");
  const Fd client(ends[0]);
  const Fd server(ends[1]);
  send_all(server, input, Deadline::after(0));
  shutdown(server.get(), SHUT_RDWR);
  read_pod_list(sources::call_grpc(client, "/v1.PodResourcesLister/List", Deadline::after(kSecond)).message);
}

}  // namespace

void job_owners(std::string_view input) {
  if (const auto cgroup = sources::SlurmCgroup::of_memberships(input)) {
    require(cgroup->number.empty() != cgroup->sluid.empty(), "a job's cgroup has one id");
    require(cgroup->folder.ends_with(cgroup->number) && cgroup->folder.ends_with(cgroup->sluid), "it names the folder");
  }
  require(!sources::SlurmCgroup::of_path("/user.slice/user-7.slice/user@7.service/" + std::string(input)),
          "a user's own cgroup is no job");
  accepts([&] { read_pod_list(input); });
  accepts([&] { read_grpc_answer(input); });
}

}  // namespace rackgauge::fuzz
