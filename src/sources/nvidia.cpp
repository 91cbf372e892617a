// Decides when the agent asks NVML. A GPU cannot be reset, nor change its MIG mode, while any process has NVML started.
// So NVML is started for one reading and then stopped for a rest, unless an NvidiaHold can keep it.
#include <fmt/format.h>

#include "sources/nvidia_hold.h"
#include "sources/registry.h"

namespace rackgauge::sources {
namespace {

// The pause before a library that failed is tried again doubles from the first of these to the second.
constexpr Nanos kFirstRetryPause = 500 * kMillisecond;
constexpr Nanos kLongestRetryPause = 10 * kSecond;

// A rest is this many times as long as the reading before it, so NVML is started for 5% of the time, or for 1%.
constexpr Nanos kNvmlRestFactor = 19;
constexpr Nanos kNvmlRestFactorBeforeReset = 99;
constexpr Nanos kLongestNvmlRest = 300 * kSecond;

// The address of the first, or empty.
std::string nvidia_gpu_on_pci(ScrapeContext& in) {
  for (const auto& [address, folder] : in.devices().pci_functions()) {
    // Class 3 has the display controllers, and with them the GPUs that have no output.
    if (in.text(folder, "vendor") == "0x10de" && in.text(folder, "class").starts_with("0x03")) return address;
  }
  return {};
}

NvidiaProblem without_nvidia_driver(ScrapeContext& in) {
  const std::string gpu = nvidia_gpu_on_pci(in);
  if (gpu.empty()) return {SourceState::kAbsent, "NVIDIA's driver is not loaded, and PCI shows no NVIDIA GPU"};
  return {SourceState::kFailed,
          fmt::format("NVIDIA's driver is not loaded, though {} is an NVIDIA GPU; see dmesg, and try 'modprobe nvidia'",
                      gpu)};
}

// A laptop's GPU is suspended when it has no work. Starting NVML would wake it.
bool only_nvidia_gpu_sleeps(ScrapeContext& in) {
  const std::string folder = in.sys + "bus/pci/drivers/nvidia/";
  std::vector<std::string> gpus = in.names_in(folder);
  std::erase_if(gpus, [](const std::string& name) { return !inventory::is_pci_address(name); });
  return gpus.size() == 1 && is_suspended(in, folder, gpus.front(), "/");
}

class Nvidia {
 public:
  explicit Nvidia(const Settings& settings)
      : pause_end_(settings.gpu_pause_end), directory_(settings.jobs.nvidia_gpus) {
    directory_->expect_gpus();
  }

  void sample(ScrapeContext& in) {
    std::unique_ptr<NvidiaSession> session = hold_ ? hold_->take() : nullptr;
    hold_.reset();
    if (monotonic_ns() < *pause_end_) {
      due_at_ = 0;
      return in.note(SourceState::kAbsent, "NVML is released for other programs during dcgmProfPause");
    }
    if (monotonic_ns() >= due_at_) {
      read(std::move(session), in);
      if (reading_) remember_identities(*reading_);
      directory_->publish(identities_);
    }
    if (reading_) return report(*reading_, in);
    for (size_t index = 0; gpus_are_down_ && index < most_gpus_; ++index) add_nvidia_up(index, false, in);
    in.note(problem_.state, problem_.reason);
  }

 private:
  void read(std::unique_ptr<NvidiaSession> session, ScrapeContext& in) {
    const Nanos start = monotonic_ns();
    if (!session) {
      if (!library_ && !load(in)) return;
      if (only_nvidia_gpu_sleeps(in))
        return fail({SourceState::kAbsent, "the GPU is suspended, and the agent does not wake it"});
      session = std::make_unique<NvidiaSession>(*library_);
    }
    const nvml::Result result = session->read(reading_.emplace());
    if (result != nvml::kSuccess || reading_->gpus.empty()) {
      session.reset();
      return fail_as_a_whole(result, in);
    }
    most_gpus_ = std::max(most_gpus_, reading_->gpus.size());
    retry_pause_ = kFirstRetryPause;
    // The GPUs that are left may all be busy, but one that has gone is about to be recovered.
    if (reading_->gpus.size() == most_gpus_) hold_.emplace(std::move(session), *reading_, *pause_end_);
    session.reset();
    if (!hold_ || !hold_->has_begun()) rest_after(monotonic_ns() - start);
  }

  // A GPU that is down may no longer say which it is, just when an operator wants to know whose job it had.
  void remember_identities(const NvidiaReading& reading) {
    if (identities_.size() != reading.gpus.size()) identities_.assign(reading.gpus.size(), {});
    for (size_t index = 0; index < identities_.size(); ++index) {
      const NvidiaGpuReading& gpu = reading.gpus[index];
      const bool is_other = !gpu.health.uuid.empty() && gpu.health.uuid != identities_[index].uuid;
      if (gpu.is_up || is_other) identities_[index] = {gpu.health.uuid, gpu.minor, gpu.mig_uuids};
      identities_[index].may_have_moved = identities_.size() < most_gpus_;
    }
  }

  // One slow reading, as when the driver was busy loading, does not bring a long rest.
  void rest_after(Nanos cost) {
    const Nanos usual_cost = std::min(cost, std::exchange(last_cost_, cost));
    const bool expects_reset = reading_->expects_reset() || reading_->gpus.size() < most_gpus_;
    const Nanos factor = expects_reset ? kNvmlRestFactorBeforeReset : kNvmlRestFactor;
    due_at_ = monotonic_ns() + std::min(factor * usual_cost, kLongestNvmlRest);
  }

  bool load(ScrapeContext& in) {
    try {
      library_.emplace();
    } catch (const Error& error) {
      fail({SourceState::kAbsent, NvmlLibrary::named_file().empty()
                                      ? "NVIDIA's driver, with libnvidia-ml.so.1, is not installed"
                                      : error.what()});
      return false;
    }
    if (const std::optional<Error> stub = library_->stub_error()) {
      library_.reset();
      fail({nvidia_gpu_on_pci(in).empty() ? SourceState::kAbsent : SourceState::kFailed,
            fmt::format("{}; {}", stub->what(), stub->hint())});
    }
    return library_.has_value();
  }

  void fail_as_a_whole(nvml::Result result, ScrapeContext& in) {
    if (result == nvml::kDriverNotLoaded) return fail(without_nvidia_driver(in));
    if (result == nvml::kSuccess && most_gpus_ == 0)
      return fail({SourceState::kAbsent, "NVIDIA's driver shows no GPU"});
    if (result == nvml::kSuccess) return fail({SourceState::kFailed, "NVIDIA's driver no longer shows a GPU"}, true);
    fail(nvidia_problem(*library_, "", result), fault_of(result) != node::NvidiaFault::kNone);
    // The driver has been replaced, and the file with it.
    if (result == nvml::kDriverMismatch) library_.reset();
  }

  void fail(NvidiaProblem problem, bool gpus_are_down = false) {
    reading_.reset();
    problem_ = std::move(problem);
    gpus_are_down_ = gpus_are_down;
    due_at_ = monotonic_ns() + retry_pause_;
    retry_pause_ = std::min(2 * retry_pause_, kLongestRetryPause);
  }

  void report(const NvidiaReading& reading, ScrapeContext& in) const {
    add_nvidia_series(reading, in);
    std::vector<std::string> faults;
    for (const NvidiaGpuReading& each : reading.gpus) {
      const node::NvidiaGpu& gpu = each.health;
      const NvidiaAdvice advice = gpu.fault == node::NvidiaFault::kNone
                                      ? advice_for_recovery(gpu.recovery_action.value_or(nvml::kNoAction))
                                      : advice_for(gpu.fault);
      if (!advice.cause.empty())
        faults.push_back(fmt::format("GPU {}: {} ({})", *gpu.index, advice.cause, advice.remedy));
    }
    const size_t count = reading.gpus.size();
    for (size_t index = count; index < most_gpus_; ++index) add_nvidia_up(index, false, in);
    if (count < most_gpus_) faults.push_back(fmt::format("the driver shows {} of its {} GPUs", count, most_gpus_));
    // The first note becomes the sample's reason, so GPUs that are down come before single calls that failed.
    if (!faults.empty()) in.note(SourceState::kFailed, fmt::format("NVML, {}", fmt::join(faults, "; ")));
    for (const NvidiaProblem& problem : reading.problems) in.note(problem.state, problem.reason);
  }

  std::shared_ptr<std::atomic<Nanos>> pause_end_;
  std::shared_ptr<NvidiaDirectory> directory_;
  std::vector<NvidiaIdentity> identities_;
  std::optional<NvmlLibrary> library_;
  std::optional<NvidiaHold> hold_;
  std::optional<NvidiaReading> reading_;  // Samples repeat it until `due_at_`.
  NvidiaProblem problem_;                 // Why there is no reading.
  bool gpus_are_down_ = false;            // That problem is with a GPU, and not with the library or the driver.
  size_t most_gpus_ = 0;                  // That the driver has ever listed.
  Nanos due_at_ = 0;
  Nanos last_cost_ = kSecond;
  Nanos retry_pause_ = kFirstRetryPause;
};

}  // namespace

Source nvidia(const Settings& settings) {
  return [source = std::make_shared<Nvidia>(settings)](ScrapeContext& in) { source->sample(in); };
}

}  // namespace rackgauge::sources
