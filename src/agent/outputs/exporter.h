#pragma once

#include <thread>

#include "agent/sample_batch.h"
#include "base/wait.h"

namespace rackgauge::agent {

struct ExportResult {
  std::string problem;               // Empty if it went through.
  std::optional<Nanos> retry_after;  // Without it the batch is dropped. 0 leaves the pause to the exporter.
  std::string warning;               // For the log, about a batch that went through.
  uint64_t rejected_points = 0;
  std::vector<std::string> log_lines;  // Events to log once. A warning, by contrast, lasts until a batch has none.
};

using ExportFunction = std::function<ExportResult(const SampleBatch&)>;

// Hands batches to something that may be slow, on a thread of its own. When its queue is full the oldest is dropped.
class Exporter {
 public:
  // `send` may outlive this, if it never returns.
  Exporter(std::string name, size_t capacity, ExportFunction send, Log log);
  Exporter(const Exporter&) = delete;
  Exporter& operator=(const Exporter&) = delete;
  // Gives what is queued two seconds to go out, and logs how much did not.
  ~Exporter();

  void add(const SampleBatch& batch);

  struct Counts {
    uint64_t sent = 0;
    uint64_t dropped = 0;
    size_t queued = 0;
    uint64_t rejected_points = 0;
  };
  Counts counts() const;
  const std::string& name() const;

 private:
  struct Shared;

  std::shared_ptr<Shared> shared_;
  std::thread thread_;
};

}  // namespace rackgauge::agent
