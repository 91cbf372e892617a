#pragma once

#include <functional>

#include "base/error.h"
#include "base/output_file.h"
#include "base/wait.h"

namespace rackgauge::rgp {

// Hears, on the caller's thread, what share of the work is done.
using Progress = std::function<void(double done)>;

// Ctrl-C leaves a file as it was.
inline void write_interruptibly(const OutputFile& output, std::string_view bytes) {
  constexpr size_t kPiece = 1 << 20;
  output.write_pieces([&](const Sink& sink) {
    for (size_t at = 0; at < bytes.size(); at += kPiece) {
      stop_if_interrupted();
      sink(bytes.substr(at, kPiece));
    }
  });
}

}  // namespace rackgauge::rgp
