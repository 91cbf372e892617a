#include "agent/outputs/json_line.h"

namespace rackgauge::agent {

std::string json_line(const SampleBatch& batch, const HostInfo& host, DynologKeys* keys) {
  std::string text;
  Buffer buffer([&](std::string_view piece) { text += piece; });
  JsonWriter json(buffer);
  json.open_row();
  json.add("schema", "rackgauge.agent/1");
  json.add("status", "ok");
  json.open_object("host", JsonWriter::kOneLine);
  json.add("name", host.name);
  json.add_known("boot_id", host.boot_id);
  json.close();
  const auto dated = std::ranges::find_if(batch, [](const auto& sample) { return sample->unix_ns != 0; });
  json.add("unix_ns", dated == batch.end() ? unix_ns() : (*dated)->unix_ns);
  json.add("monotonic_ns", dated == batch.end() ? monotonic_ns() : (*dated)->monotonic_ns);
  if (keys != nullptr) keys->add(batch, json);
  json.open_array("sources", JsonWriter::kOneLine);
  for (const auto& sample : batch) {
    if (sample->state == SourceState::kAbsent) continue;
    json.open_row();
    json.add("name", sample->source);
    json.add("state", name_of(kSourceStates, sample->state));
    json.add_known("reason", sample->reason);
    json.add_known("monotonic_ns", sample->monotonic_ns);
    json.open_object("values", JsonWriter::kOneLine);
    for (size_t index = 0; const sources::TimeSeries& series : sample->series())
      json.add_named(series.key, sample->values[index++]);
    json.close();
    json.close();
  }
  json.close();
  json.close();
  buffer.flush();
  return text;
}

}  // namespace rackgauge::agent
