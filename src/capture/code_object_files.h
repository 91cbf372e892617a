// The code objects that are named beside a capture.
#pragma once

#include "rgp/contents.h"

namespace rackgauge::capture {

struct CodeObjectFile {
  std::string name;
  uint64_t load_address = 0;
};

// A capture's contents with those code objects added.
class ContentsWithCode {
 public:
  // What `contents` was copied from must outlive it. Throws if a file cannot be read, or is no code object.
  ContentsWithCode(rgp::Contents contents, std::span<const CodeObjectFile> files);

  const rgp::Contents& contents() const { return contents_; }
  // Throws if one of the files has shrunk since, so that its lost part read as zeros.
  void check_whole() const;

 private:
  std::deque<InputFile> files_;
  rgp::Contents contents_;
};

}  // namespace rackgauge::capture
