// Remedies that can be pasted into a shell. RgpRemedy gives their form.
#pragma once

#include <optional>

#include "rgp/problems.h"

namespace rackgauge::capture {

// "rackgauge rgp VERB FILE".
std::string command_on(std::string_view verb, const std::string& file);
// The same with -o: a file that is named like the capture but for its `ending`.
std::string command_on(std::string_view verb, const std::string& file, std::string_view ending);

// The decoders know no file's name, so their remedies only quote the start of a command. This completes it. Every
// repair of one file is given the flags of all, so that one command is enough and the next does not undo it.
class Remedies {
 public:
  // `missing_hz` is the shader clock that the streams show, if the capture gives it as zero.
  Remedies(const std::string& file, const rgp::Problems& problems, std::optional<uint64_t> missing_hz);

  std::string of(const rgp::Problem& problem) const;

 private:
  void take_clocks(std::string_view remedy);
  std::string repair_command(bool asks_for_clocks) const;

  std::string export_command_;
  std::string repair_command_;  // Without its clocks.
  bool can_repair_ = true;
  std::string shader_clock_;  // The arguments of the two flags; empty where none is needed.
  std::string memory_clock_;
};

}  // namespace rackgauge::capture
