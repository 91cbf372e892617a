// Saved files, merged into one Perfetto trace.
#pragma once

#include "rgp/progress.h"
#include "view/text/style.h"
#include "view/timeline/input.h"

namespace rackgauge::timeline {

class Timeline {
 public:
  // `companion` is the file on whose boot the captures were taken, if that is known.
  Timeline(const std::vector<std::string>& files, std::optional<size_t> companion, const rgp::Progress& progress);

  void write(Buffer& out, const rgp::Progress& progress) const;

  // How each input was aligned.
  std::string text(Style style) const;
  void add_to(JsonWriter& json) const;

  const std::vector<std::string>& warnings() const { return warnings_; }
  bool lost_contents() const { return std::ranges::any_of(inputs_, &Input::lost_contents); }

 private:
  Nanos start_of(size_t part) const { return plus(parts_[part].first, alignment_.placements[part].shift); }
  Nanos length_of(size_t part) const { return plus(parts_[part].last, -parts_[part].first); }
  std::string clock_text() const;

  std::vector<Input> inputs_;
  std::vector<Part> parts_;
  Alignment alignment_;
  std::vector<std::string> warnings_;
};

}  // namespace rackgauge::timeline
