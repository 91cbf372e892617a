#include "profile/stack_table.h"

#include <cxxabi.h>

#include <ranges>

namespace rackgauge::profile {
namespace {

std::string demangled(const std::string& symbol) {
  // Without this prefix, a C function named `f` would be read as the type float.
  if (!symbol.starts_with("_Z")) return symbol;
  const std::unique_ptr<char, decltype(&std::free)> name(abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr),
                                                         std::free);
  return name ? name.get() : symbol;
}

std::string named_after(const std::string& path) {
  const std::string file = std::filesystem::path(path).filename();
  return file.starts_with('[') ? file : '[' + file + ']';
}

// Returns the key's number, and whether it is new.
std::pair<uint32_t, bool> number_of(auto& index, auto&& key, size_t next) {
  const auto [entry, is_new] = index.try_emplace(std::forward<decltype(key)>(key), static_cast<uint32_t>(next));
  return {entry->second, is_new};
}

}  // namespace

uint32_t StackTable::object(const ProfileResult::Object& object) {
  const auto [number, is_new] = number_of(object_index_, std::pair(object.path, object.build_id), objects_.size());
  if (is_new) objects_.push_back(object);
  return number;
}

uint32_t StackTable::function(std::optional<uint32_t> object, std::string_view symbol, FrameKind kind) {
  const auto [number, is_new] =
      number_of(function_index_, std::tuple(object.value_or(UINT32_MAX), std::string(symbol), kind), meanings_.size());
  if (!is_new) return number;
  ProfileResult::Function& function = functions_.emplace_back(ProfileResult::Function{.kind = kind, .object = object});
  if (symbol.empty()) {
    function.name = object ? named_after(objects_[*object].path) : "[unknown]";
  } else {
    function.name = demangled(std::string(symbol));
    if (function.name != symbol) function.symbol = symbol;
  }
  meanings_.push_back(static_cast<uint32_t>(functions_.size() - 1));
  return number;
}

uint32_t StackTable::placeholder(uint32_t function) {
  meanings_.push_back(meanings_[function]);
  return static_cast<uint32_t>(meanings_.size() - 1);
}

TraceId StackTable::trace(const std::vector<uint32_t>& leaf_first) {
  const auto [entry, is_new] = trace_index_.try_emplace(leaf_first, static_cast<uint32_t>(traces_.size()));
  if (is_new) traces_.push_back(&entry->first);
  return TraceId{entry->second};
}

uint32_t StackTable::stack(TraceId trace, const std::string& thread, ThreadState state) {
  const auto [number, is_new] = number_of(stack_index_, std::tuple(trace, thread, state), stacks_.size());
  if (is_new) stacks_.push_back({trace, {.thread = thread, .state = state}});
  return number;
}

void StackTable::store(ProfileResult& result) && {
  Index<std::tuple<TraceId, std::string, ThreadState>> joined;
  StackTable resolved;
  std::vector<uint32_t> numbers;
  numbers.reserve(stacks_.size());
  for (auto& [trace, stack] : stacks_) {
    for (const uint32_t frame : std::views::reverse(*traces_[static_cast<uint32_t>(trace)]))
      stack.frames.push_back(meanings_[frame]);
    const auto [number, is_new] =
        number_of(joined, std::tuple(resolved.trace(stack.frames), stack.thread, stack.state), result.stacks.size());
    numbers.push_back(number);
    if (is_new) {
      result.stacks.push_back(std::move(stack));
      continue;
    }
    ProfileResult::Stack& twin = result.stacks[number];
    twin.samples += stack.samples;
    twin.wait_ns += stack.wait_ns;
    std::ranges::transform(twin.counts, stack.counts, twin.counts.begin(), std::plus());
  }
  for (ProfileResult::Thread& thread : result.threads) {
    for (ProfileResult::Slice& slice : thread.slices) {
      if (slice.stack) slice.stack = numbers[*slice.stack];
    }
  }
  result.objects = std::move(objects_);
  result.functions = std::move(functions_);
}

}  // namespace rackgauge::profile
