// A thread's user-mode registers, by their DWARF numbers.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>

namespace rackgauge::profile {

// kSampledRegisters is perf's sample_regs_user, and kDwarfNumbers has a number for each of its bits, lowest first.
#if defined(__aarch64__)
inline constexpr uint64_t kSampledRegisters = (uint64_t{1} << 33) - 1;
inline constexpr auto kDwarfNumbers = [] {
  std::array<unsigned, 33> numbers{};
  for (unsigned number = 0; number < numbers.size(); ++number) numbers[number] = number;
  return numbers;
}();
inline constexpr unsigned kFramePointer = 29;
inline constexpr unsigned kStackPointer = 31;
inline constexpr unsigned kProgramCounter = 32;
inline constexpr std::optional<unsigned> kLinkRegister = 30;
// Pointer authentication signs a return address in the bits above these.
inline constexpr uint64_t kAddressMask = (uint64_t{1} << 48) - 1;
#else
inline constexpr uint64_t kSampledRegisters = 0xff01ff;
inline constexpr auto kDwarfNumbers =
    std::to_array<unsigned>({0, 3, 2, 1, 4, 5, 6, 7, 16, 8, 9, 10, 11, 12, 13, 14, 15});
inline constexpr unsigned kFramePointer = 6;
inline constexpr unsigned kStackPointer = 7;
inline constexpr unsigned kProgramCounter = 16;
inline constexpr std::optional<unsigned> kLinkRegister;
inline constexpr uint64_t kAddressMask = UINT64_MAX;
#endif

class Registers {
 public:
  static constexpr unsigned kCount = kDwarfNumbers.size();

  static Registers from_sample(std::span<const uint64_t> values) {
    Registers registers;
    for (size_t index = 0; index < values.size() && index < kCount; ++index)
      registers.set(kDwarfNumbers[index], values[index]);
    return registers;
  }

  std::optional<uint64_t> get(uint64_t number) const {
    return number < kCount && (known_ >> number & 1) != 0 ? std::optional(values_[number]) : std::nullopt;
  }
  void set(unsigned number, uint64_t value) {
    values_[number] = value;
    known_ |= uint64_t{1} << number;
  }

 private:
  std::array<uint64_t, kCount> values_{};
  uint64_t known_ = 0;
};

}  // namespace rackgauge::profile
