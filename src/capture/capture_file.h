// The files that the jobs on GPU captures read and write.
#pragma once

#include "base/json/writer.h"
#include "base/observer.h"
#include "rgp/contents.h"
#include "rgp/progress.h"

namespace rackgauge::capture {

// Whether the bytes begin like a chunked file, an RDF container or a bare stream.
bool is_capture(std::string_view bytes);

// `paths`, with each folder replaced by the captures in it and below it.
std::vector<std::string> find_captures(const std::vector<std::string>& paths);
// Throws if find_captures() found none.
void require_captures(const std::vector<std::string>& files);

// A mapped capture. If the file cannot be opened, the contents hold only that problem.
class CaptureFile {
 public:
  explicit CaptureFile(const std::string& name);

  const rgp::Contents& contents() const { return contents_; }
  // Throws unless it is a capture of some kind.
  const rgp::Contents& require() const;

 private:
  std::string name_;
  std::optional<InputFile> file_;
  rgp::Contents contents_;
};

// The file of -o, which was checked before the job began.
struct NamedOutput {
  // Returns how many bytes `produce` wrote. Ctrl-C leaves the file as it was.
  uint64_t write(const std::function<void(Buffer&)>& produce) const;

  std::string name;
  const OutputFile* file = nullptr;
};

// Tells the observer how much of the work on that file is done.
rgp::Progress file_progress(Observer& observer, const std::string& file);

}  // namespace rackgauge::capture
