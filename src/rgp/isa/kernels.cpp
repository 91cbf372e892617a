#include "rgp/isa/kernels.h"

#include <set>

#include "rgp/limits.h"

namespace rackgauge::rgp {
namespace {

void add_left_out(LeftOutWaves& counts, Stop why, uint64_t waves) {
  LeftOut& left_out = counts[why.obstacle];
  left_out.waves += waves;
  left_out.address = std::min(left_out.address, why.address);
}

std::string_view function_name(const Kernel& kernel) {
  const auto* const place = std::get_if<CodePlace>(&kernel.entry);
  const FunctionSymbol* const function =
      place == nullptr ? nullptr : place->image->symbols->function_at(place->address);
  return function == nullptr ? "" : function->name;
}

}  // namespace

Kernel* KernelTable::kernel_of(const EngineEvent& dispatch) {
  const std::scoped_lock lock(mutex_);
  const std::tuple launch(dispatch.id.pipeline, dispatch.address, dispatch.load.id);
  if (const auto known = by_launch_.find(launch); known != by_launch_.end()) return known->second;
  if (by_launch_.size() >= limits::kMaxKernels) return nullptr;
  Kernel kernel{code_.entry_of(dispatch)};
  Key key(nullptr, dispatch.id.pipeline, dispatch.address);
  if (const auto* const place = std::get_if<CodePlace>(&kernel.entry)) {
    if (place->is_assumed) kernel.load_address = dispatch.address - place->address;
    key = {place->image, place->address, kernel.load_address};
  }
  return by_launch_[launch] = &kernels_.try_emplace(key, std::move(kernel)).first->second;
}

void KernelTable::add_wave(Kernel& kernel, std::span<const LineTally> tallies) {
  const std::scoped_lock lock(mutex_);
  const Function* function = nullptr;
  for (const LineTally& tally : tallies) {
    if (std::exchange(function, tally.line->function) == tally.line->function || kernel.tallies.contains(function))
      continue;
    if (tallied_lines_ + function->lines.size() > limits::kMaxListedLines)
      return add_left_out(kernel.left_out, {Obstacle::kLimit}, 1);
    tallied_lines_ += function->lines.size();
    kernel.tallies[function].resize(function->lines.size());
  }
  ++kernel.traced_waves;
  function = nullptr;
  LineTally* sums = nullptr;
  for (const LineTally& tally : tallies) {
    if (std::exchange(function, tally.line->function) != tally.line->function) sums = kernel.tallies[function].data();
    LineTally& sum = sums[tally.line - function->lines.data()];
    sum.hits += tally.hits;
    sum.latency += tally.latency;
    sum.stall += tally.stall;
    sum.idle += tally.idle;
    sum.note_wait(tally.awaited, tally.longest_wait);
  }
}

void KernelTable::leave_out(Kernel* kernel, Stop why) {
  const std::scoped_lock lock(mutex_);
  add_left_out(kernel != nullptr ? kernel->left_out : left_out_, why, 1);
}

void KernelTable::add_dispatches(const Trace& trace) {
  std::vector<const EngineEvent*> launches(trace.activities.size());
  for (const EngineTrace& engine : trace.engines) {
    for (uint32_t index = 0; const EngineEvent& event : engine.segment().events) {
      const EngineEvent*& launch = launches[engine.activity_index(index++)];
      if (event.id.kind == EventKind::kDispatch && (launch == nullptr || launch->address == 0)) launch = &event;
    }
  }
  for (size_t index = 0; index < launches.size(); ++index) {
    Kernel* const kernel = launches[index] == nullptr ? nullptr : kernel_of(*launches[index]);
    if (kernel == nullptr) continue;
    const Activity& dispatch = trace.activities[index];
    if (kernel->dispatches++ == 0) {
      kernel->order = dispatches_;
      const std::string_view function = function_name(*kernel);
      kernel->name = dispatch.name.empty() && !function.empty() ? function : dispatch.label();
    }
    kernel->waves += dispatch.waves;
    ++dispatches_;
  }
}

// Two kernels can have the same kinds of instruction in the same order, so a wave that fits proves little.
void KernelTable::withdraw_false_assumptions() {
  std::map<const CodeImage*, std::set<uint64_t>> load_addresses;  // 0 stands for a certain use.
  for (const auto& [key, kernel] : kernels_) {
    const auto* const place = std::get_if<CodePlace>(&kernel.entry);
    if (place != nullptr && (!place->is_assumed || kernel.traced_waves != 0))
      load_addresses[place->image].insert(kernel.load_address);
  }
  for (auto& [key, kernel] : kernels_) {
    const auto* const place = std::get_if<CodePlace>(&kernel.entry);
    if (place == nullptr || !place->is_assumed) continue;
    if (load_addresses[place->image] == std::set{kernel.load_address}) continue;
    const bool is_ambiguous = kernel.traced_waves != 0;
    const Stop why{is_ambiguous ? Obstacle::kAmbiguousCode : Obstacle::kNoCode, kernel.load_address + place->address};
    if (is_ambiguous) add_left_out(kernel.left_out, why, std::exchange(kernel.traced_waves, 0));
    kernel.tallies.clear();
    if (kernel.name == function_name(kernel)) kernel.name = fmt::format("kernel at {:#x}", why.address);
    kernel.entry = why;
  }
}

std::vector<const Kernel*> KernelTable::kernels() const {
  std::vector<const Kernel*> ordered;
  for (const auto& [key, kernel] : kernels_) {
    if (kernel.dispatches != 0 || kernel.traced_waves != 0 || !kernel.left_out.empty()) ordered.push_back(&kernel);
  }
  std::ranges::stable_sort(ordered, {}, &Kernel::order);
  return ordered;
}

}  // namespace rackgauge::rgp
