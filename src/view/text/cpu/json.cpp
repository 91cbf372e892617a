#include "view/text/cpu/json.h"

#include <fmt/core.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "base/names.h"
#include "base/version.h"

namespace rackgauge {
namespace {

using Json = nlohmann::ordered_json;
using Kind = cpu::Obstacle::Code;

constexpr auto kObstacles = std::to_array<Named<Kind>>({{"no-pmu", Kind::kNoPmu},
                                                        {"forbidden", Kind::kForbidden},
                                                        {"unsupported", Kind::kUnsupported},
                                                        {"too-few-descriptors", Kind::kTooFewDescriptors},
                                                        {"never-ran", Kind::kNeverRan},
                                                        {"undefined", Kind::kUndefined}});

template <typename Value>
Json or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}
Json or_null(std::string_view text) { return text.empty() ? Json() : Json(text); }
Json or_null(size_t count) { return count == 0 ? Json() : Json(count); }
Json or_null(const CpuList& cpus) { return cpus.empty() ? Json() : Json(format_cpu_list(cpus)); }

std::string hex(uint64_t value) { return fmt::format("{:#x}", value); }

Json document(std::string_view command, const std::optional<Error>& failure) {
  Json json = {{"schema", fmt::format("rackgauge.{}/1", command)},
               {"status", failure ? "failed" : "ok"},
               {"version", kVersionText}};
  if (failure) json["error"] = {{"message", failure->what()}, {"hint", failure->hint()}};
  return json;
}

std::string text_of(const Json& json) { return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n'; }

void add_obstacle(Json& json, const cpu::Obstacle& obstacle) {
  json["obstacle"] = name_of(kObstacles, obstacle.code);
  json["reason"] = obstacle.cause;
  json["remedy"] = obstacle.remedy;
}

Json listing_document(std::string_view command, const Listing& listing) {
  const cpu::Catalog& catalog = *listing.catalog;
  Json json = document(command, listing.failure);
  json["cpuid"] = catalog.id().to_string();
  json["uarch"] = catalog.model().uarch;
  json["table"] = or_null(catalog.loaded().source);
  json["problems"] = Json::array();
  for (const cpu::Problem& problem : listing.problems) {
    json["problems"].push_back(
        {{"file", problem.file}, {"entry", or_null(problem.entry)}, {"message", problem.message}});
  }
  return json;
}

Json json_of(const cpu::Event& event, const PmuKind& kind) {
  const cpu::Encoding& encoding = *kind.first;
  const cpu::Modifiers& modifiers = event.modifiers;
  const bool narrowed = modifiers.chooses_privilege();
  Json json = {{"name", event.name},
               {"pmu", encoding.pmu},
               {"type", or_null(encoding.type)},
               {"config", hex(encoding.config[0])},
               {"config1", hex(encoding.config[1])},
               {"config2", hex(encoding.config[2])},
               {"exclude_user", narrowed && !modifiers.user},
               {"exclude_kernel", narrowed && !modifiers.kernel},
               {"description", event.description},
               {"origin", event.origin},
               {"layout_assumed", encoding.source != nullptr && encoding.source->is_assumed()},
               {"scale", event.scale},
               {"unit", or_null(event.unit)},
               {"deprecated", event.deprecated},
               {"instances", Json::array()}};
  for (const cpu::Encoding* instance : kind.instances)
    json["instances"].push_back({{"pmu", instance->pmu}, {"type", or_null(instance->type)}});
  return json;
}

// A count stays a whole number.
Json number_of(const std::optional<double>& value) {
  constexpr double kLargestWhole = 0x1p63;
  return value && std::trunc(*value) == *value && std::abs(*value) < kLargestWhole ? Json(static_cast<int64_t>(*value))
                                                                                   : or_null(value);
}

Json json_of(const std::vector<cpu::Figure>& figures) {
  Json list = Json::array();
  for (const cpu::Figure& figure : figures) {
    Json& json = list.emplace_back(Json{{"name", figure.name},
                                        {"value", number_of(figure.value)},
                                        {"unit", or_null(figure.unit)},
                                        {"running_share", or_null(figure.running_share)},
                                        {"scaled", figure.is_scaled}});
    if (figure.obstacle) add_obstacle(json, *figure.obstacle);
    if (!figure.note.empty()) json["note"] = figure.note;
    if (figure.attention) json["attention"] = *figure.attention;
  }
  return list;
}

}  // namespace

std::string to_json(const cpu::Survey& survey) {
  const cpu::CpuId& id = survey.id;
  Json json = document("cpu", std::nullopt);
  json.update({{"cpuid", id.to_string()},
               {"assumed", survey.assumed},
               {"vendor", id.vendor},
               {"family", id.midr ? Json() : Json(id.family)},
               {"model", id.model},
               {"stepping", id.stepping},
               {"uarch", survey.model.uarch},
               {"product", or_null(survey.model.product)},
               {"brand", or_null(survey.brand)},
               {"perf_table", or_null(survey.model.perf_table)},
               {"core_types", Json::array()},
               {"virtual", survey.hypervisor ? Json(!survey.hypervisor->empty()) : Json()},
               {"hypervisor", or_null(survey.hypervisor.value_or(""))},
               {"topology", nullptr},
               {"pmus", nullptr},
               {"reasons", Json::object()}});
  for (const cpu::CoreType& type : survey.core_types)
    json["core_types"].push_back({{"uarch", type.uarch}, {"cpus", or_null(type.cpus)}, {"pmu", or_null(type.pmu)}});
  if (const std::optional<cpu::Layout>& layout = survey.layout) {
    json["topology"] = {{"cpus", or_null(layout->online.size())}, {"online", or_null(layout->online)},
                        {"cores", or_null(layout->cores)},        {"dies", or_null(layout->dies)},
                        {"packages", or_null(layout->packages)},  {"numa_nodes", or_null(layout->numa_nodes)}};
    json["pmus"] = Json::array();
    for (const cpu::Pmu& pmu : *survey.pmus) {
      json["pmus"].push_back({{"name", pmu.name},
                              {"type", or_null(pmu.type)},
                              {"kind", pmu.is_core     ? "core"
                                       : pmu.is_uncore ? "uncore"
                                                       : "other"},
                              {"cpus", or_null(pmu.cpus)}});
    }
  }
  for (const char* key : {"virtual", "topology", "pmus"}) {
    if (json[key].is_null())
      json["reasons"][key] = survey.assumed ? "the CPU was named with --cpuid" : "the firmware does not say";
  }
  if (id.midr) json["reasons"]["family"] = "Arm has none";
  return text_of(json);
}

std::string to_json(const EventListing& listing) {
  Json events = Json::array();
  Json unavailable = Json::array();
  for (const cpu::Event& event : listing.events) {
    for (const PmuKind& kind : pmu_kinds_of(event)) events.push_back(json_of(event, kind));
    if (event.encodings.empty())
      add_obstacle(unavailable.emplace_back(Json{{"name", event.name}, {"description", event.description}}),
                   event.obstacle.value());
  }
  Json json = listing_document("events", listing);
  json["events"] = std::move(events);
  json["unavailable"] = std::move(unavailable);
  return text_of(json);
}

std::string to_json(const MetricListing& listing) {
  Json metrics = Json::array();
  for (size_t index = 0; index < listing.metrics.size(); ++index) {
    const cpu::Metric& metric = listing.metrics[index];
    const cpu::MetricEntry& entry = *metric.entry;
    const cpu::Figure& figure = listing.figures[index];
    Json& json = metrics.emplace_back(Json{{"name", entry.name},
                                           {"formula", or_null(entry.formula)},
                                           {"scale", entry.scale},
                                           {"unit", entry.unit},
                                           {"events", Json::array()},
                                           {"groups", entry.groups},
                                           {"description", entry.description},
                                           {"threshold", or_null(entry.threshold)},
                                           {"pmu", or_null(entry.pmu)},
                                           {"origin", entry.file}});
    for (const cpu::Event& event : metric.inputs()) json["events"].push_back(event.name);
    if (!listing.counts_given && !figure.value && metric.formula) continue;
    json["value"] = or_null(figure.value);
    if (figure.obstacle) add_obstacle(json, *figure.obstacle);
    if (figure.attention) json["attention"] = *figure.attention;
  }
  Json json = listing_document("metrics", listing);
  json["metrics"] = std::move(metrics);
  json["group_descriptions"] = listing.catalog->loaded().group_descriptions;
  return text_of(json);
}

std::string to_json(const cpu::StatResult& result, const cpu::Catalog& catalog, const HostInfo& host) {
  Json json = document("stat", result.failure);
  if (result.interrupted && !result.failure) json["status"] = "interrupted";
  Json command;
  if (const std::optional<cpu::ExitInfo>& ending = result.exit_info) {
    command = {{"words", result.command},
               {"exit_status", ending->status},
               {"user_s", ending->user_s},
               {"system_s", ending->system_s}};
  }
  json.update({{"host", {{"name", host.name}, {"boot_id", host.boot_id}}},
               {"cpuid", catalog.id().to_string()},
               {"uarch", catalog.model().uarch},
               {"target", result.target},
               {"command", command},
               {"start_monotonic_ns", result.start_monotonic_ns},
               {"start_unix_ns", result.start_unix_ns},
               {"window_s", to_seconds(result.total.length)},
               {"counts", json_of(result.total.counts)},
               {"metrics", json_of(result.total.metrics)},
               {"intervals_dropped", result.intervals_dropped},
               {"intervals", Json::array()}});
  // One to a line, and never all as a tree, which would take ten times the memory.
  std::string text = text_of(json);
  text.resize(text.rfind(']'));
  for (const cpu::Interval& interval : result.intervals) {
    const Json line = {{"start_s", to_seconds(interval.start)},
                       {"length_s", to_seconds(interval.length)},
                       {"counts", json_of(interval.counts)},
                       {"metrics", json_of(interval.metrics)}};
    text.append(text.back() == '[' ? "\n    " : ",\n    ")
        .append(line.dump(-1, ' ', false, Json::error_handler_t::replace));
  }
  return text + "]\n}\n";
}

std::string failure_json(std::string_view command, std::initializer_list<const char*> lists, const Error& error) {
  Json json = document(command, error);
  for (const char* key : lists) json[key] = Json::array();
  return text_of(json);
}

}  // namespace rackgauge
