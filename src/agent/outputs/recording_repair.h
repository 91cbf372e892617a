#pragma once

#include <string_view>

namespace rackgauge::agent {

// What a file needs before compressed lines can be added to it.
struct Repair {
  enum class Need {
    kNothing,
    kCut,       // Only a torn line, or zeros, follow `whole_bytes`.
    kSetAside,  // It is damaged in another way, so a cut might lose something.
    kOtherFile  // It is no compressed recording.
  };

  Need need = Need::kNothing;
  size_t whole_bytes = 0;
  bool is_in_frame = false;  // The cut leaves a frame without its end.
};

// Unpacks only the last frame, unless another program compressed the file.
Repair plan_repair(std::string_view file);

}  // namespace rackgauge::agent
