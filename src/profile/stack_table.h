// Each distinct function and stack of a profile, once, with what was seen of it.
#pragma once

#include <map>
#include <unordered_map>

#include "result/profile.h"

namespace rackgauge::profile {

// A list of functions.
enum class TraceId : uint32_t {};

class StackTable {
 public:
  uint32_t object(const ProfileResult::Object& object);
  // Code without a symbol is named after its object.
  uint32_t function(std::optional<uint32_t> object, std::string_view symbol, FrameKind kind);
  uint32_t marker(std::string_view name) { return function(std::nullopt, name, FrameKind::kMarker); }
  // Stands for code whose name may be learnt later. Unless it is resolved, it counts as `function`.
  uint32_t placeholder(uint32_t function);
  void resolve(uint32_t placeholder, uint32_t function) { meanings_[placeholder] = meanings_[function]; }

  TraceId trace(const std::vector<uint32_t>& leaf_first);
  uint32_t stack(TraceId trace, const std::string& thread, ThreadState state);
  // Its `frames` are filled in by store().
  ProfileResult::Stack& operator[](uint32_t stack) { return stacks_[stack].totals; }

  // Moves the stacks into the result, joining those that placeholders kept apart, and renumbers those of its slices.
  void store(ProfileResult& result) &&;

 private:
  template <typename Key>
  using Index = std::map<Key, uint32_t>;
  // Traces are long, and many begin alike, so comparing them would be slow.
  struct HashOfFrames {
    size_t operator()(const std::vector<uint32_t>& frames) const {
      return std::hash<std::string_view>()(
          {reinterpret_cast<const char*>(frames.data()), frames.size() * sizeof frames[0]});
    }
  };
  struct Stack {
    TraceId trace;
    ProfileResult::Stack totals;
  };

  std::vector<ProfileResult::Object> objects_;
  std::vector<ProfileResult::Function> functions_;
  std::vector<uint32_t> meanings_;                    // For each number that stands for a function: its index.
  std::vector<const std::vector<uint32_t>*> traces_;  // The keys of `trace_index_`.
  std::vector<Stack> stacks_;
  Index<std::pair<std::string, std::string>> object_index_;
  Index<std::tuple<uint32_t, std::string, FrameKind>> function_index_;
  std::unordered_map<std::vector<uint32_t>, uint32_t, HashOfFrames> trace_index_;
  Index<std::tuple<TraceId, std::string, ThreadState>> stack_index_;
};

}  // namespace rackgauge::profile
