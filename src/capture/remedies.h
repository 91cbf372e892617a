// Remedies that can be pasted into a shell. RgpRemedy gives their form.
#pragma once

#include <optional>

#include "rgp/problems.h"

namespace rackgauge::capture {

// "rackgauge rgp VERB FILE".
std::string command_on(std::string_view verb, const std::string& file);
// The same with -o: a file that is named like the capture but for its `ending`.
std::string command_on(std::string_view verb, const std::string& file, std::string_view ending);

// Turns the decoders' advice into whole commands, since the decoders do not know the file's name. Every repair command
// for one file gets the options of all its problems, so that one run is enough and a second does not undo the first.
class Remedies {
 public:
  // `missing_hz` is the shader clock that the streams show, if the capture gives it as zero.
  Remedies(const std::string& file, const rgp::Problems& problems, std::optional<uint64_t> missing_hz);

  // `problem` is an element of `problems`, which must outlive this object.
  std::string of(const rgp::Problem& problem) const;

 private:
  std::string repair_command(bool asks_for_clocks) const;

  const rgp::Problems& problems_;
  std::string export_command_;
  std::string repair_command_;  // Without its clocks.
  bool can_repair_ = true;
  std::string shader_clock_;  // The arguments of the two flags; empty where none is needed.
  std::string memory_clock_;
};

}  // namespace rackgauge::capture
