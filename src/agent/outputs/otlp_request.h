#pragma once

#include <map>

#include "agent/sample_batch.h"

namespace rackgauge::agent {

struct OtlpRequest {
  std::string body;  // An ExportMetricsServiceRequest.
  uint64_t points = 0;
};

// Turns batches into requests, by OpenTelemetry's data model. That takes what the collector has had of each series:
//
//   - The kernel's counters that a source has from the beginning start at the boot. Any other counter's first point
//     starts at its own time, which means an unknown start. Later points repeat the start until the counter falls.
//   - A series that has gone gets one last point, flagged as having no value.
class OtlpEncoder {
 public:
  OtlpEncoder(std::string host_name, Nanos boot_unix_ns) : host_name_(std::move(host_name)), boot_(boot_unix_ns) {}

  OtlpRequest encode(const SampleBatch& batch);
  // Says that the last request arrived. If a counter's first point were lost, its second would claim all that it had
  // counted for one period; so a request that did not arrive changes nothing.
  void mark_delivered();

 private:
  struct Streams {
    std::shared_ptr<const sources::Sample> sample;
    std::vector<Nanos> starts;  // Of each series.
  };

  std::string host_name_;
  Nanos boot_;
  std::map<std::string_view, Streams> delivered_;  // By source.
  std::vector<Streams> pending_;
};

}  // namespace rackgauge::agent
