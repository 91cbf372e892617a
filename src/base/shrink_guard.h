#pragma once

#include <string_view>

namespace rackgauge {

// Reading a mapped page that its file no longer has raises SIGBUS. While a guard lives, such a page of `mapping` and
// those after it read as zeros instead. The first guard installs the handler, which passes any other SIGBUS on.
class ShrinkGuard {
 public:
  explicit ShrinkGuard(std::string_view mapping);
  ShrinkGuard(const ShrinkGuard&) = delete;
  ShrinkGuard& operator=(const ShrinkGuard&) = delete;
  ~ShrinkGuard();

  bool lost_pages() const;

  struct Slot;

 private:
  Slot* slot_;
};

}  // namespace rackgauge
