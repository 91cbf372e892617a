#pragma once

#include "cpu/cpu_id.h"
#include "cpu/events/kernel_events.h"

namespace rackgauge::cpu {

struct CatalogSources {
  SystemFiles files;
  std::optional<CpuId> id;  // In place of this machine's.
  std::optional<std::filesystem::path> tables;
};

// An unknown name whose hint suggests known ones.
class MisspeltName : public Error {
 public:
  using Error::Error;
};

// Turns names into encodings for one CPU. It tries the kernel's own names, perf's table, the built-in table, sysfs,
// tracepoints and libpfm4, in that order. Events point into it. Not safe to share between threads.
class Catalog {
 public:
  explicit Catalog(const CatalogSources& sources);
  Catalog(const Catalog&) = delete;
  Catalog& operator=(const Catalog&) = delete;

  const SystemFiles& files() const { return files_; }
  const CpuId& id() const { return id_; }
  const Model& model() const { return model_; }
  std::span<const Pmu> pmus() const { return pmus_; }
  const Table& builtin() const { return builtin_; }
  const Table& loaded() const { return loaded_; }
  PmuFacts pmu_facts(const Pmu& pmu) const;

  // One event in perf's syntax; nothing if its name is unknown. Throws if it is malformed, or its entry is damaged.
  // `core` narrows it to one of a hybrid's PMUs.
  std::optional<Event> find(std::string_view text, std::string_view core = {}) const;
  // The same, but an unknown name is an error that suggests others.
  Event get(std::string_view text) const;
  // A list in perf's syntax: each item is one event, or those of a pair of braces.
  std::vector<std::vector<Event>> get_list(std::string_view list) const;

  // All but the tracepoints. What is damaged goes to `problems`.
  std::vector<Event> list(std::vector<Problem>& problems) const;

 private:
  using Pmus = std::vector<const Pmu*>;

  Pmus pmus_named(std::string_view pattern) const;
  std::optional<Event> find_name(const std::string& name, std::string_view pattern) const;
  std::optional<Event> from_kernel(const std::string& name, std::string_view pattern) const;
  std::optional<Event> from_table(const Table& table, const std::string& name, std::string_view pattern) const;
  std::optional<Event> from_sysfs(const std::string& name, std::string_view pattern) const;
  std::optional<Event> from_libpfm(const std::string& name, std::string_view pattern) const;
  std::optional<Event> with_terms(const std::string& head, std::vector<Term> terms, std::string_view core) const;
  Event bare(std::string_view pattern) const;
  std::optional<Obstacle> obstacle_for(std::string_view pattern) const;
  std::vector<std::string> names() const;
  const Tracepoints& tracepoints() const;

  SystemFiles files_;
  CpuId id_;
  Model model_;
  Table builtin_;
  std::vector<Pmu> pmus_;
  Table loaded_;
  bool is_other_cpu_ = false;  // This machine has PMUs, but not that CPU's.
  mutable std::optional<Tracepoints> tracepoints_;
};

// Reads a copy of Linux's tools/perf/pmu-events/arch. Throws only if `root` is no such folder.
Table load_perf_table(const std::filesystem::path& root, const CpuId& id, std::span<const Pmu> pmus);

// What to say when no PMU answers to that name.
Obstacle missing_pmu(std::string_view name);

}  // namespace rackgauge::cpu
