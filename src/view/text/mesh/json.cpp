#include "view/text/mesh/json.h"

#include "base/json/writer.h"
#include "base/version.h"
#include "mesh/judge.h"

namespace rackgauge::mesh {
namespace {

// To the seven digits that a float has.
void add_figure(JsonWriter& json, std::string_view key, float value) {
  constexpr float kWholeFrom = 1000;
  if (!std::isfinite(value)) return json.add(key, std::nullopt);
  if (value >= kWholeFrom || value == std::floor(value)) return json.add(key, std::llround(value));
  json.add(key, std::round(double{value} * 1e7) / 1e7);
}

void add_list(JsonWriter& json, std::string_view key, const auto& items) {
  json.open_array(key, JsonWriter::kOneLine);
  for (const auto& item : items) json.add({}, item);
  json.close();
}

void add_hosts(JsonWriter& json, const Fleet& fleet, std::span<const Rank> ranks) {
  add_list(json, "ranks", ranks);
  json.open_array("hosts", JsonWriter::kOneLine);
  for (const Rank rank : ranks) json.add({}, fleet.node(rank).host.name);
  json.close();
}

void add_signs(JsonWriter& json, std::string_view key, const EndSigns& signs) {
  json.open_object(key, JsonWriter::kOneLine);
  add_figure(json, "cpu_wait_share", signs.cpu_wait);
  add_figure(json, "retransmits", signs.retransmits);
  add_figure(json, "drops", signs.drops);
  add_figure(json, "congestion", signs.congestion);
  json.close();
}

void add_explanation(JsonWriter& json, const Cell& cell) {
  json.open_array("flags", JsonWriter::kOneLine);
  for (const auto& flag : kFlags) {
    if (cell.has(flag.value)) json.add({}, flag.name);
  }
  json.close();
  if (std::ranges::max(cell.tail_percent) == 0) {
    json.add("tail", std::nullopt);
  } else {
    json.open_object("tail", JsonWriter::kOneLine);
    for (size_t cause = 0; cause < kCauses.size(); ++cause)
      json.add(kCauses[cause].name, cell.tail_percent[cause] / 100.0);
    json.close();
  }
  add_signs(json, "sender", cell.sender);
  add_signs(json, "receiver", cell.receiver);
}

void add_cell(JsonWriter& json, const Survey& survey, const Cell& cell) {
  json.open_row();
  json.add("from", cell.path.from);
  json.add("to", cell.path.to);
  json.add_known("device", survey.fleet.rails()[cell.path.rail].name);
  json.add("status", name_of(kCellStatuses, cell.status));
  add_figure(json, "bytes_per_s", cell.bytes_per_s);
  add_figure(json, "p50_ns", cell.p50);
  add_figure(json, "p99_ns", cell.p99);
  add_figure(json, "resent_share", cell.resent);
  json.add("outage", cell.was_cut_off());
  json.add("retest", survey.cells.is_retest(cell));
  json.add("round", survey.cells.batches[cell.batch].round);
  json.add("step", cell.step + 1);
  json.add("peak", bool{cell.is_peak});
  json.add_known("size_bytes", cell.size);
  add_figure(json, "target_ops_per_s", cell.target_ops_per_s);
  json.add_known("reason", survey.cells.notes[cell.note]);
  add_explanation(json, cell);
  json.close();
}

// `pairs` has each path and step once, as it was last measured; `earlier` has what that replaces.
void add_cells(JsonWriter& json, const Survey& survey) {
  const Cells& cells = survey.cells;
  std::map<Path, uint32_t> last_retest;
  for (const Cell& cell : cells.all) {
    if (cells.purpose_of(cell) == Purpose::kRetest) last_retest[cell.path] = cell.batch;
  }
  const auto list_of = [&](const Cell& cell) -> std::string_view {
    if (cells.purpose_of(cell) == Purpose::kReference) return "references";
    const auto retest = last_retest.find(cell.path);
    return retest == last_retest.end() || retest->second == cell.batch ? "pairs" : "earlier";
  };
  for (const std::string_view list : {"pairs", "earlier", "references"}) {
    json.open_array(list);
    for (const Cell& cell : cells.all) {
      if (list_of(cell) == list) add_cell(json, survey, cell);
    }
    json.close();
  }
}

void add_suspects(JsonWriter& json, std::string_view key, const Fleet& fleet, std::span<const Suspect> suspects) {
  json.open_array(key);
  for (const Suspect& suspect : suspects) {
    json.open_row();
    json.add("kind", suspect.is_node() ? "node" : "link");
    json.add("code", name_of(kDefects, suspect.defect));
    add_hosts(json, fleet, suspect.ranks);
    add_list(json, "devices", suspect.devices);
    json.add("reason", suspect.reason);
    json.add("side", name_of(kSides, suspect.side));
    json.add("evidence", suspect.evidence);
    json.add("partial", suspect.partial);
    json.close();
  }
  json.close();
}

void add_port_facts(JsonWriter& json, const Port& port) {
  json.add_known("device", port.label());
  json.add_known("address", port.address);
  json.add_known("mtu", port.mtu);
  json.add_known("link_bits_per_s", port.bits_per_s);
  json.add_known("firmware", port.firmware);
}

void add_fleet(JsonWriter& json, const Fleet& fleet) {
  json.open_array("ranks");
  for (size_t rank = 0; rank < fleet.size(); ++rank) {
    const Node& node = fleet.node(rank);
    json.open_row();
    json.add("rank", rank);
    json.add("host", node.host.name);
    json.add_known("cpu", node.cpu);
    json.add("kernel", node.host.kernel);
    add_port_facts(json, fleet.rails().front().ports[rank].value_or(Port()));
    json.close();
  }
  json.close();

  json.open_array("rails");
  for (const Rail& rail : fleet.rails()) {
    json.open_object();
    json.add_known("device", rail.name);
    json.open_array("ports");
    for (size_t rank = 0; rank < fleet.size(); ++rank) {
      json.open_row();
      add_port_facts(json, rail.ports[rank].value_or(Port()));
      json.add("state", name_of(kPortStates, rail.ports[rank] ? PortState::kUp : rail.down.at(rank).state));
      json.close();
    }
    json.close();
    json.close();
  }
  json.close();

  json.open_array("skipped_rails");
  for (const SkippedRail& rail : fleet.skipped_rails()) {
    json.open_row();
    json.add("device", rail.name);
    json.add("reason", name_of(kSkipReasons, rail.reason));
    add_hosts(json, fleet, rail.ranks);
    json.close();
  }
  json.close();

  json.open_array("differences");
  for (const Difference& difference : fleet.differences()) {
    json.open_row();
    json.add("fact", difference.fact);
    json.add_known("device", difference.device);
    json.add("value", difference.value);
    json.add("usual", difference.usual);
    add_hosts(json, fleet, difference.ranks);
    json.close();
  }
  json.close();
}

void add_norms(JsonWriter& json, const Survey& survey) {
  json.open_array("fleet");
  for (const auto& [series, norm] : survey.norms) {
    json.open_row();
    json.add_known("device", survey.fleet.rails()[series.rail].name);
    json.add("step", series.step + 1);
    json.add("local", series.local);
    json.add("pairs", norm.cells);
    add_figure(json, "bytes_per_s", norm.usual.bytes_per_s);
    add_figure(json, "p50_ns", norm.usual.p50);
    add_figure(json, "p99_ns", norm.usual.p99);
    json.close();
  }
  json.close();
}

void add_groups(JsonWriter& json, const Survey& survey) {
  json.open_array("groups");
  for_each_group(survey.cells, [&](const Group& group) {
    const Cell& first = *group.cells.front();
    json.open_object();
    json.add("round", survey.cells.batches[first.batch].round);
    json.add("step", first.step + 1);
    json.add_known("device", survey.fleet.rails()[first.path.rail].name);
    json.add("bytes_per_s", group.bytes_per_s);
    add_figure(json, "fairness", static_cast<float>(group.fairness()));
    json.open_array("senders");
    for (const Cell* cell : group.cells) {
      json.open_row();
      json.add("from", cell->path.from);
      json.add("to", cell->path.to);
      add_figure(json, "share", cell->ok() ? static_cast<float>(cell->bytes_per_s / group.bytes_per_s) : kUnmeasured);
      json.close();
    }
    json.close();
    json.close();
  });
  json.close();
}

void add_plan(JsonWriter& json, const MeshPlan& plan, const Survey& survey) {
  const Workload& workload = plan.load.workload;
  json.open_object("plan");
  json.add("pattern", name_of(kPatterns, plan.survey.schedule.pattern));
  json.add("rounds", survey.planned_rounds);
  json.add("parallel", plan.survey.schedule.parallel);
  json.add("retests", plan.survey.retests);
  json.add("transport", workload.transport->name);
  json.add("op", name_of(kOps, workload.op));
  add_list(json, "sizes_bytes", plan.load.sizes);
  json.add("threads", workload.threads);
  json.add("depth", workload.depth);
  json.add("probe", name_of(kProbes, plan.probe));
  json.add("bandwidth_ratio", survey.tolerance.bandwidth_ratio);
  json.add("bandwidth_floor_bytes_per_s", survey.tolerance.bandwidth_floor);
  json.add("latency_ratio", survey.tolerance.latency_ratio);
  json.add("latency_floor_ns", survey.tolerance.latency_floor);
  json.add("tail_ratio", survey.tolerance.tail_ratio);
  json.add("tail_floor_ns", survey.tolerance.tail_floor);
  json.close();
}

void add_status(JsonWriter& json, const Survey& survey) {
  if (!survey.failure) {
    json.add("status", "ok");
    return json.add("error", std::nullopt);
  }
  json.add("status", survey.failure->kind() == ErrorKind::kInterrupted ? "interrupted" : "failed");
  json.open_object("error");
  json.add("message", survey.failure->what());
  json.add("hint", survey.failure->hint());
  json.add("phase", survey.phase);
  json.close();
}

void write_with(const Sink& sink, const std::function<void(JsonWriter&)>& write) {
  Buffer buffer(sink);
  JsonWriter json(buffer);
  write(json);
  buffer.flush();
}

}  // namespace

void write_json(const MeshPlan& plan, const Survey& survey, const Judgement& judgement, const Sink& sink) {
  write_with(sink, [&](JsonWriter& json) {
    json.open_object();
    json.add("schema", "rackgauge.mesh/1");
    add_status(json, survey);
    write_judgement(json, judgement);
    add_list(json, "waiting_for", survey.waiting_for);
    json.add("version", kVersionText);
    add_list(json, "command", plan.command);
    json.add("verdict", verdict_of(survey, judgement));
    add_suspects(json, "suspects", survey.fleet, survey.verdicts.suspects);
    add_suspects(json, "unstable", survey.fleet, survey.verdicts.unstable);
    json.add("not_retested", survey.verdicts.not_retested);
    add_plan(json, plan, survey);
    json.add("finished_rounds", survey.finished_rounds);
    json.add("elapsed_s", to_seconds(survey.elapsed));
    add_norms(json, survey);
    add_fleet(json, survey.fleet);
    add_groups(json, survey);
    add_cells(json, survey);
    json.close();
  });
}

void write_journal_start(const MeshPlan& plan, const Survey& survey, const Sink& sink) {
  write_with(sink, [&](JsonWriter& json) {
    json.open_row();
    json.add("schema", "rackgauge.mesh-journal/1");
    json.add("start_unix_ns", unix_ns());
    add_list(json, "command", plan.command);
    json.open_array("hosts", JsonWriter::kOneLine);
    for (size_t rank = 0; rank < survey.fleet.size(); ++rank) json.add({}, survey.fleet.node(rank).host.name);
    json.close();
    json.close();
  });
}

void write_journal_batch(const Survey& survey, const Batch& batch, const Sink& sink) {
  write_with(sink, [&](JsonWriter& json) {
    json.open_row();
    json.add("round", survey.cells.batches.back().round);
    json.open_array("measuring", JsonWriter::kOneLine);
    for (const Path& path : batch.paths) add_list(json, {}, std::array{path.from, path.to});
    json.close();
    json.close();
  });
}

void write_journal_cells(const Survey& survey, const Sink& sink) {
  write_with(sink, [&](JsonWriter& json) {
    for (size_t index = survey.cells.batches.back().first_cell; index < survey.cells.all.size(); ++index)
      add_cell(json, survey, survey.cells.all[index]);
  });
}

}  // namespace rackgauge::mesh
