#include "capture/capture_file.h"

#include "base/safe_text.h"

namespace rackgauge::capture {
namespace {

namespace fs = std::filesystem;

// A file that is named like a capture counts even if it is too damaged to look like one.
bool is_capture_file(const fs::path& path) {
  const std::string extension = to_lower(path.extension().native());
  if (extension == ".rgp" || extension == ".rdf") return true;
  try {
    return is_capture(InputFile(path).bytes());
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

bool is_capture(std::string_view bytes) { return rgp::detect_container(bytes) != rgp::Container::kNone; }

std::vector<std::string> find_captures(const std::vector<std::string>& paths) {
  std::vector<std::string> files;
  std::error_code ignored;
  for (const std::string& path : paths) {
    if (!fs::is_directory(path, ignored)) {
      files.push_back(path);
      continue;
    }
    const auto earlier = std::ssize(files);
    for (const auto& entry : fs::recursive_directory_iterator(path, fs::directory_options::skip_permission_denied)) {
      stop_if_interrupted();
      if (entry.is_regular_file(ignored) && is_capture_file(entry.path())) files.push_back(entry.path());
    }
    std::sort(files.begin() + earlier, files.end());
  }
  return files;
}

void require_captures(const std::vector<std::string>& files) {
  if (files.empty()) throw Error("no capture was found", "name a directory with .rgp files, RDF files or bare streams");
}

CaptureFile::CaptureFile(const std::string& name) : name_(name) {
  try {
    file_.emplace(name);
  } catch (const Error& error) {
    contents_.problems.add(rgp::rules::kUnreadable, 0, error.what(), error.hint());
    return;
  }
  contents_ = rgp::read_contents(*file_, name);
}

const rgp::Contents& CaptureFile::require() const {
  if (contents_.container != rgp::Container::kNone) return contents_;
  // A file that shrank reads as zeros, which are no capture.
  if (file_) file_->check_whole();
  const rgp::Problem& problem = *contents_.problems.first_error();
  throw Error(terminal_text(file_ ? fmt::format("{}: {}", name_, problem.message) : problem.message), problem.remedy);
}

uint64_t NamedOutput::write(const std::function<void(Buffer&)>& produce) const {
  uint64_t written = 0;
  file->write_pieces([&](const Sink& sink) {
    Buffer out([&](std::string_view piece) {
      stop_if_interrupted();
      written += piece.size();
      sink(piece);
    });
    produce(out);
    out.flush();
  });
  return written;
}

rgp::Progress file_progress(Observer& observer, const std::string& file) {
  return [&observer, name = fmt::format("{:.40}", terminal_text(fs::path(file).filename().native()))](double done) {
    observer.progress(name, done);
  };
}

}  // namespace rackgauge::capture
