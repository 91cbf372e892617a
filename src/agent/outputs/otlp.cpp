#include "agent/outputs/otlp.h"

#include "agent/limits.h"
#include "agent/outputs/otlp_client.h"
#include "agent/outputs/otlp_request.h"

namespace rackgauge::agent {

OtlpOutput export_to(const OtlpSettings& settings, const HostInfo& host) {
  const auto client = std::make_shared<OtlpClient>(settings);
  const auto send = [client, encoder = std::make_shared<OtlpEncoder>(
                                 host.name, unix_ns() - read_system_clock(CLOCK_BOOTTIME))](const SampleBatch& batch) {
    const OtlpRequest request = encoder->encode(batch);
    if (request.body.size() > limits::kOtlpRequestBytes) {
      return ExportResult{fmt::format("a batch of samples is over the limit of {}; leave sources out with --without",
                                      format_size(limits::kOtlpRequestBytes))};
    }
    ExportResult result = client->post(request);
    if (result.problem.empty()) encoder->mark_delivered();
    return result;
  };
  return {send, client->shown_url()};
}

}  // namespace rackgauge::agent
