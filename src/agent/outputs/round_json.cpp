#include "agent/outputs/round_json.h"

namespace rackgauge::agent {
namespace {

void add_sample(const sources::Sample& sample, JsonWriter::Layout layout, JsonWriter& json) {
  json.open_object({}, layout);
  json.add("name", sample.source);
  json.add("state", name_of(sources::kStates, sample.state));
  json.add_known("reason", sample.reason);
  json.add_known("monotonic_ns", sample.monotonic_ns);
  if (layout == JsonWriter::kLines) {
    json.add("errors", sample.costs.errors);
    json.add("duration_ns", sample.costs.last_duration_ns);
  }
  json.open_object("values", layout);
  for (size_t index = 0; const sources::Series& series : sample.series())
    json.add_named(series.key, sample.values[index++]);
  json.close();
  json.close();
}

std::string json_of(const Round& round, const HostInfo& host, DynologKeys* keys, JsonWriter::Layout layout) {
  std::string text;
  Buffer buffer([&](std::string_view piece) { text += piece; });
  JsonWriter json(buffer);
  json.open_object({}, layout);
  json.add("schema", "rackgauge.agent/1");
  json.add("status", "ok");
  json.open_object("host", JsonWriter::kOneLine);
  json.add("name", host.name);
  json.add_known("boot_id", host.boot_id);
  json.close();
  const auto dated = std::ranges::find_if(round, [](const auto& sample) { return sample->unix_ns != 0; });
  json.add("unix_ns", dated == round.end() ? unix_ns() : (*dated)->unix_ns);
  json.add("monotonic_ns", dated == round.end() ? monotonic_ns() : (*dated)->monotonic_ns);
  if (keys != nullptr) keys->add(round, json);
  json.open_array("sources", layout);
  for (const auto& sample : round) {
    if (layout == JsonWriter::kLines || sample->state != sources::State::kAbsent) add_sample(*sample, layout, json);
  }
  json.close();
  json.close();
  buffer.flush();
  return text;
}

}  // namespace

std::string json_line(const Round& round, const HostInfo& host, DynologKeys* keys) {
  return json_of(round, host, keys, JsonWriter::kOneLine);
}

std::string json_document(const Round& round, const HostInfo& host, DynologKeys* keys) {
  return json_of(round, host, keys, JsonWriter::kLines);
}

}  // namespace rackgauge::agent
