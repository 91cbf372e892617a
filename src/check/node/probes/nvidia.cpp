// Reads NVIDIA's GPUs through NVML, and matches what it lists with what the PCI tree has.
#include <unistd.h>

#include <list>
#include <thread>

#include "check/node/registry.h"
#include "sources/nvidia_health.h"

namespace rackgauge::node {
namespace {

using sources::NvidiaTopic;

constexpr auto kNvidiaChecks = std::to_array<Named<NvidiaTopic>>({{"nvidia-state", NvidiaTopic::kState},
                                                                  {"nvidia-memory", NvidiaTopic::kMemory},
                                                                  {"nvlink", NvidiaTopic::kLinks},
                                                                  {"nvidia-throttling", NvidiaTopic::kThrottling},
                                                                  {"nvidia-replays", NvidiaTopic::kReplays},
                                                                  {"nvidia-persistence", NvidiaTopic::kPersistence}});
constexpr const char* kSlowNvmlRemedy =
    "see dmesg; without persistence mode NVML is slow to start, so run nvidia-persistenced or raise --timeout";
constexpr const char* kGpuAccessRemedy =
    "run as root, outside any container or job that hides /dev/nvidiactl or /dev/nvidia0 and the like";
// Longer than a change of clocks.
constexpr std::chrono::milliseconds kSlowdownSettles(20);

std::string nvml_remedy(nvml::Result result) {
  switch (result) {
    case nvml::kNoPermission:
    case nvml::kBlockedBySystem:
      return kGpuAccessRemedy;
    case nvml::kDriverMismatch:
      return "the driver was upgraded while it was loaded: reboot the node, or install the library that matches it";
    case nvml::kDriverNotLoaded:
      return "run 'nvidia-smi' once as root, which creates the driver's device files in /dev";
    case nvml::kFunctionNotFound:
      return "install NVIDIA's driver again, or set RACKGAUGE_NVML_LIB to its libnvidia-ml.so.1";
    default:
      return "see dmesg and 'nvidia-smi -q'";
  }
}

class NvmlProbe {
 public:
  NvmlProbe(Reader& in, std::vector<std::string> bound) : in_(in), unmatched_(std::move(bound)) {}

  std::optional<NvidiaDriver> read() {
    const std::optional<unsigned> count = start();
    if (!count) return driver_.fault == NvidiaFault::kNone ? std::nullopt : std::optional(driver_);
    // NVML counts in the order of addresses, so if it has as many GPUs as the tree, that says which one hangs.
    const std::vector<std::string> likely = *count == unmatched_.size() ? unmatched_ : std::vector<std::string>();
    for (unsigned index = 0; index < std::min(*count, sources::kMostNvidiaGpus); ++index) {
      concern(likely.empty() ? likely : std::vector{likely[index]});
      open(index);
    }
    match_the_nameless();
    for (Listed& gpu : listed_) read_gpu(gpu);
    stop();
    std::ranges::stable_sort(driver_.gpus, {}, &NvidiaGpu::pci);
    return driver_;
  }

 private:
  // One of NVML's GPUs.
  struct Listed {
    bool is_faulty() const { return reader && reader->gpu.fault != NvidiaFault::kNone; }

    unsigned index;
    std::string pci;
    std::optional<sources::NvidiaReader> reader;  // None if opening it hung or crashed.
  };

  void concern(std::vector<std::string> subjects) {
    std::vector<std::string> checks;
    checks.reserve(kNvidiaChecks.size());
    for (const auto& check : kNvidiaChecks) checks.emplace_back(check.name);
    in_.purpose(std::move(checks), std::move(subjects));
  }

  // Without persistence mode, NVML's start, or else its first use of a GPU, takes seconds for each GPU.
  Nanos start_timeout() const { return in_.plan.timeout / 2; }
  Nanos gpu_timeout() const { return in_.plan.timeout / 5; }

  // Gives the number of GPUs.
  std::optional<unsigned> start() {
    concern({});
    std::optional<unsigned> count;
    const auto load_and_count = [&] {
      try {
        library_.emplace();
      } catch (const Error& error) {
        return in_.cannot_read("NVML", error.what(), error.hint());
      }
      if (const std::optional<Error> stub = library_->stub_error())
        return in_.cannot_read("NVML", stub->what(), stub->hint());
      unsigned listed = 0;
      nvml::Result result = library_->start();
      if (result == nvml::kSuccess) result = NVML_CALL(*library_, nvmlDeviceGetCount_v2, &listed);
      driver_ = {.version = library_->driver_version(), .fault = sources::fault_of(result)};
      if (result == nvml::kSuccess || result == nvml::kGpuNotFound) {
        count = listed;
      } else {
        // A fault is reported as an error of the host, which then stands for this too.
        if (driver_.fault != NvidiaFault::kNone) concern({in_.known.identity.name});
        in_.cannot_read("NVML", "does not start: " + library_->describe(result), nvml_remedy(result));
      }
    };
    in_.step("NVML", start_timeout(), load_and_count, kSlowNvmlRemedy);
    return count;
  }

  // The end of the process closes the driver too, and without persistence mode that takes too long to wait for.
  void stop() {
    concern({});
    if (std::ranges::none_of(driver_.gpus, [](const NvidiaGpu& gpu) { return gpu.is_persistent == false; }))
      in_.step("NVML's shutdown", gpu_timeout(), [&] { library_->stop(); });
  }

  void open(unsigned index) {
    Listed& gpu = listed_.emplace_back(Listed{.index = index});
    in_.step(
        fmt::format("NVML's GPU {}", index), gpu_timeout(), [&] { gpu.reader.emplace(*library_, index); },
        kSlowNvmlRemedy);
    if (gpu.reader) gpu.pci = gpu.reader->gpu.pci;
    std::erase(unmatched_, gpu.pci);
  }

  // NVML leaves out a GPU that this process may not open, as in a container or a job with a device cgroup.
  bool is_hidden(const std::string& address) {
    const std::string folder = in_.proc + "driver/nvidia/gpus/";
    if (!in_.exists(folder)) return false;
    if (!in_.exists(folder + address)) return true;
    if (in_.known.is_copy) return false;
    constexpr std::string_view kMinor = "Device Minor:";
    const std::string information = in_.text_if_any(folder + address + "/information").value_or("");
    for (const std::string_view line : split(information, '\n')) {
      if (line.starts_with(kMinor))
        return access(fmt::format("/dev/nvidia{}", trim(line.substr(kMinor.size()))).c_str(), R_OK | W_OK) != 0;
    }
    return false;
  }

  // A GPU that NVML cannot open has no address. If as many of the tree's GPUs are left over, they are the same.
  void match_the_nameless() {
    const auto is_nameless = [](const Listed& gpu) { return gpu.pci.empty(); };
    const auto nameless = static_cast<size_t>(std::ranges::count_if(listed_, is_nameless));
    if (nameless < unmatched_.size()) set_aside_the_hidden();
    if (nameless == unmatched_.size()) {
      for (auto address = unmatched_.begin(); Listed & gpu : listed_) {
        if (is_nameless(gpu)) gpu.pci = *address++;
      }
    } else if (nameless < unmatched_.size()) {
      blame_the_unmatched(
          std::ranges::all_of(listed_, [&](auto& gpu) { return !is_nameless(gpu) || gpu.is_faulty(); }));
    }
  }

  void set_aside_the_hidden() {
    std::erase_if(unmatched_, [&](const std::string& address) {
      concern({address});
      if (!is_hidden(address)) return false;
      in_.cannot_read("GPU " + address, "is hidden from this process", kGpuAccessRemedy);
      return true;
    });
  }

  // Either each of them is unlisted or faulty, or only some are, and nothing says which.
  void blame_the_unmatched(bool are_all_to_blame) {
    std::erase_if(listed_, [](const Listed& gpu) { return gpu.pci.empty() && gpu.is_faulty(); });
    if (!are_all_to_blame) {
      driver_.suspects = unmatched_;
      return;
    }
    for (const std::string& address : unmatched_)
      driver_.gpus.push_back({.pci = address, .fault = NvidiaFault::kUnlisted});
  }

  void read_gpu(Listed& listed) {
    if (!listed.reader) return;
    sources::NvidiaReader& reader = *listed.reader;
    reader.gpu.pci = listed.pci;
    const std::string name = listed.pci.empty() ? fmt::format("GPU {}", listed.index) : "GPU " + listed.pci;
    const std::vector<std::string> subjects = About().with({listed.pci}).subjects;
    concern(subjects);
    if (!listed.pci.empty() && !in_.exists(in_.sys + "bus/pci/devices/" + listed.pci))
      reader.gpu.fault = NvidiaFault::kNotOnBus;
    const auto read = [&] {
      if (reader.is_open()) ask(reader);
      if (!listed.is_faulty()) charge_failures(reader, name, subjects);
    };
    if (!listed.is_faulty() && !in_.step(name, gpu_timeout(), read)) return;
    if (listed.is_faulty() || reader.is_open()) driver_.gpus.push_back(reader.gpu);
  }

  static void ask(sources::NvidiaReader& reader) {
    reader.read_health();
    if (reader.gpu.fault == NvidiaFault::kNone) reader.read_nvlinks();
    // NVML may also report a hardware slowdown while the GPU merely changes its clocks.
    const auto slowdown = reader.gpu.throttled.find("hardware");
    if (slowdown == reader.gpu.throttled.end() || !slowdown->second) return;
    std::this_thread::sleep_for(kSlowdownSettles);
    reader.read_throttle_reasons();
  }

  void charge_failures(const sources::NvidiaReader& reader, const std::string& name,
                       const std::vector<std::string>& subjects) {
    const std::vector<sources::NvidiaFailure>& failures = reader.failures();
    if (!reader.is_open() || !reader.has_answered()) {
      const nvml::Result result = failures.empty() ? nvml::kFunctionNotFound : failures.front().result;
      return in_.cannot_read(name, "NVML reports no health data for this GPU: " + library_->describe(result),
                             nvml_remedy(result));
    }
    std::vector<std::string> checks;
    std::optional<nvml::Result> first;
    for (const auto& [check, topic] : kNvidiaChecks) {
      const auto failure = std::ranges::find(failures, topic, &sources::NvidiaFailure::topic);
      if (failure == failures.end()) continue;
      checks.emplace_back(check);
      first = first.value_or(failure->result);
    }
    in_.purpose(checks, subjects);
    if (first) in_.cannot_read(name, "some of NVML's queries fail: " + library_->describe(*first), nvml_remedy(*first));
  }

  Reader& in_;
  std::vector<std::string> unmatched_;  // Addresses of the tree's GPUs that NVML has not named.
  std::optional<sources::NvmlLibrary> library_;
  std::list<Listed> listed_;
  NvidiaDriver driver_;
};

}  // namespace

std::optional<NvidiaDriver> probe_nvidia(Reader& in) {
  std::vector<std::string> bound;
  size_t asleep = 0;
  bool any_answers = false;
  for (const PciFunction& function : in.known.pci) {
    if (function.role != PciRole::kGpu || function.driver != "nvidia") continue;
    bound.push_back(function.pci);
    asleep += function.is_suspended ? 1 : 0;
    any_answers |= function.answers;
  }
  // Starting NVML wakes every GPU.
  const bool lets_it_sleep = asleep == bound.size() && (asleep == 1 || in.known.identity.is_portable);
  if (!any_answers || lets_it_sleep) return std::nullopt;
  if (in.known.is_copy && sources::NvmlLibrary::named_file().empty()) {
    in.cannot_read("NVML", "was not queried, because --sysfs is a copy of a node's files",
                   "run the check on the node itself, or name a library in RACKGAUGE_NVML_LIB");
    return std::nullopt;
  }
  return NvmlProbe(in, std::move(bound)).read();
}

}  // namespace rackgauge::node
