#pragma once

#include "base/error.h"
#include "base/output_file.h"
#include "base/wait.h"

namespace rackgauge::rgp {

// Is called, on the caller's thread, with the share of the work that is done.
using Progress = std::function<void(double done)>;

// Writes in pieces, so that Ctrl-C ends the writing and leaves the old file as it was.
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
