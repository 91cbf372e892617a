// Which container of which pod holds each GPU, from the kubelet's pod-resources socket.
#include <sys/socket.h>

#include <set>

#include "base/unix_address.h"
#include "sources/jobs/gpu_ids.h"
#include "sources/jobs/grpc_call.h"
#include "sources/jobs/pod_resources.h"
#include "sources/registry.h"

namespace rackgauge::sources {
namespace {

constexpr Nanos kKubeletTimeout = 2 * kSecond;
// The kubelet allows all its clients together 100 calls a second, in bursts of 10.
constexpr auto kRateLimitPauses = std::to_array({20 * kMillisecond, 80 * kMillisecond, 320 * kMillisecond});

// The labels have dynolog's names. Prometheus's discovery uses `pod`, `namespace` and `container` for the agent's own
// pod, and would rename ours.
constexpr MetricFamily kKubeletPods{"rackgauge_kubelet_pods", kGauge, "Pods that the kubelet lists"};
constexpr MetricFamily kPodDevices{"rackgauge_pod_devices", kGauge, "Devices of each resource that a container holds"};
constexpr MetricFamily kNvidiaPod{"rackgauge_nvidia_pod_info", kGauge,
                                  "Each container that holds the GPU, or a part of it"};
constexpr MetricFamily kAmdgpuPod{"rackgauge_amdgpu_pod_info", kGauge,
                                  "Each container that holds the card, or a part of it"};

// Returns 0, or an errno value. A Unix socket connects at once or not at all.
int connect_to_path(const Fd& link, const std::string& path) {
  const UnixAddress address(path);
  return connect(link.get(), address.get(), address.length) == 0 ? 0 : errno;
}

// Turns one answer into series.
class PodSeries {
 public:
  PodSeries(NvidiaDirectory& directory, Deadline deadline, ScrapeContext& in)
      : directory_(directory), deadline_(deadline), in_(in) {}

  void add(const DeviceGrant& grant) {
    in_.add(kPodDevices,
            {{"container_name", grant.container},
             {"pod_name", grant.pod},
             {"pod_namespace", grant.pod_namespace},
             {"resource", grant.resource}},
            grant.devices.size());
    for (const std::string_view id : grant.devices) {
      if (const auto nvidia_id = NvidiaDeviceId::parse(grant.resource, id)) add_nvidia(grant, id, *nvidia_id);
      if (AmdCards::is_amd_resource(grant.resource)) add_amd(grant, id);
    }
  }

 private:
  void add_nvidia(const DeviceGrant& grant, std::string_view id, const NvidiaDeviceId& nvidia_id) {
    if (!nvidia_gpus_) nvidia_gpus_ = directory_.gpus(deadline_);
    if (nvidia_gpus_->empty())
      return in_.note(SourceState::kAbsent, "pods hold NVIDIA GPUs, but the source nvidia has found none");
    const std::optional<size_t> index = nvidia_id.find_in(*nvidia_gpus_);
    if (!index) return note_unknown(grant, id, "NVML");
    const std::string gpu = std::to_string(*index);
    if (!is_new(grant, gpu)) return;
    in_.add(kNvidiaPod,
            {{"container_name", grant.container},
             {"gpu", gpu},
             {"pod_name", grant.pod},
             {"pod_namespace", grant.pod_namespace}},
            1);
  }

  void add_amd(const DeviceGrant& grant, std::string_view id) {
    if (!amd_cards_) amd_cards_.emplace(in_);
    const AmdCard* const card = amd_cards_->find(id);
    if (card == nullptr) return note_unknown(grant, id, "sysfs");
    if (!is_new(grant, card->name)) return;
    in_.add(kAmdgpuPod,
            {{"card", card->name},
             {"container_name", grant.container},
             {"pci", card->pci},
             {"pod_name", grant.pod},
             {"pod_namespace", grant.pod_namespace}},
            1);
  }

  // A container may hold several parts of one GPU, and a join would count the GPU once for each series.
  bool is_new(const DeviceGrant& grant, const std::string& gpu) {
    return given_.emplace(grant.pod_namespace, grant.pod, grant.container, gpu).second;
  }

  void note_unknown(const DeviceGrant& grant, std::string_view id, std::string_view lister) {
    if (std::exchange(has_noted_unknown_, true)) return;
    in_.note(SourceState::kFailed, fmt::format("the pod {}/{} holds {:.100} of {}, which {} does not show to the agent",
                                               grant.pod_namespace, grant.pod, id, grant.resource, lister));
  }

  NvidiaDirectory& directory_;
  Deadline deadline_;
  ScrapeContext& in_;
  std::optional<std::vector<NvidiaIdentity>> nvidia_gpus_;
  std::optional<AmdCards> amd_cards_;
  std::set<std::tuple<std::string_view, std::string_view, std::string_view, std::string>> given_;
  bool has_noted_unknown_ = false;
};

// Nothing of an answer is kept for the next sample, so no pod is shown after it has gone.
class Pods {
 public:
  explicit Pods(JobSettings settings) : settings_(std::move(settings)) {}

  void operator()(ScrapeContext& in) {
    const Deadline deadline = Deadline::after(kKubeletTimeout);
    try {
      const std::optional<std::string> answer = ask_kubelet(deadline, in);
      if (!answer) return;
      const PodResources resources = PodResources::parse(*answer);
      in.add(kKubeletPods, resources.pods);
      PodSeries series(*settings_.nvidia_gpus, deadline, in);
      for (const DeviceGrant& grant : resources.grants) series.add(grant);
    } catch (const Error& error) {
      throw Error(fmt::format("the kubelet at {}: {}", settings_.pod_resources_socket, error.what()),
                  error.hint().empty() ? "see the kubelet's log" : error.hint());
    }
  }

 private:
  // Each call has a connection of its own, so a kubelet that has restarted needs no care.
  std::optional<std::string> ask_kubelet(Deadline deadline, ScrapeContext& in) {
    for (size_t tries = 0;; ++tries) {
      const Fd link(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
      if (!link.valid()) throw errno_error("cannot make a socket", "raise the limit on open files");
      if (const int failure = connect_to_path(link, settings_.pod_resources_socket); failure != 0) {
        note_no_connection(failure, in);
        return std::nullopt;
      }
      has_connected_ = true;
      GrpcReply reply = call_grpc(link, "/v1.PodResourcesLister/List", deadline);
      if (reply.status == kGrpcOk) return std::move(reply.message);
      if (reply.status != kGrpcResourceExhausted || tries == kRateLimitPauses.size()) throw refusal(reply);
      sleep_for(std::min(kRateLimitPauses.at(tries), deadline.remaining()));
    }
  }

  static Error refusal(const GrpcReply& reply) {
    const char* hint = "";
    if (reply.status == kGrpcResourceExhausted)
      hint = "the kubelet allows 100 calls a second from all of its clients together";
    if (reply.status == kGrpcUnimplemented) hint = "name the pod-resources socket of Kubernetes 1.20 or later";
    return Error(fmt::format("it answers with gRPC status {} ({})", reply.status, reply.error), hint);
  }

  void note_no_connection(int code, ScrapeContext& in) const {
    const std::string& path = settings_.pod_resources_socket;
    // A socket that has gone is a kubelet that has stopped.
    if (inventory::is_missing(code) && !has_connected_)
      return in.note(SourceState::kAbsent, "there is no kubelet's socket at " + path);
    const bool is_forbidden = code == EACCES || code == EPERM;
    in.note(
        is_forbidden ? SourceState::kForbidden : SourceState::kFailed,
        fmt::format("cannot connect to {}: {}; {}", path, errno_text(code),
                    is_forbidden ? "only root may connect, so run the agent as root, as the example's DaemonSet does"
                                 : "see whether the kubelet runs, or add --without pods"));
  }

  JobSettings settings_;
  bool has_connected_ = false;
};

}  // namespace

Source pods(const Settings& settings) { return Pods(settings.jobs); }

}  // namespace rackgauge::sources
