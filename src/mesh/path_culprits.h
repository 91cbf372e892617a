// Who took the CPUs at the two ends of a path. The sender is the client.
#pragma once

#include <map>

#include "mesh/schedule.h"
#include "result/mesh/path_row.h"

namespace rackgauge::mesh {

struct PathCulprits {
  // Without times, and with shares in whole percent, so that the paths of a busy host have few different ones.
  static PathCulprits of(const StepResult& step);
  static PathCulprits of(const PathRow& row);
  void fill(PathRow& row) const;

  std::vector<Culprit> of_tail;
  BothEnds<std::optional<Culprit>> of_wait;
  RACKGAUGE_FIELDS(of_tail, of_wait)
};

// Interned, so that a result holds only a number. Number 0 has no culprit, and is also given once the table is full.
class CulpritTable {
 public:
  uint32_t intern(const PathCulprits& culprits);
  const PathCulprits& operator[](uint32_t number) const { return all_[number]; }

 private:
  std::vector<PathCulprits> all_{1};
  std::map<size_t, uint32_t> numbers_;  // By the hash of the JSON.
};

struct RankCulprit {
  Rank rank = 0;
  Culprit culprit;
};

// Counts how often each culprit was the main one at a rank.
class CulpritTally {
 public:
  explicit CulpritTally(const CulpritTable& table) : table_(table) {}

  // `rank` is one end of the path.
  void add(const Path& path, uint32_t culprits, Rank rank);
  std::optional<RankCulprit> most_frequent() const;
  // That one, if it was there in at least half of what was added.
  std::optional<RankCulprit> usual() const;

 private:
  struct Count {
    RankCulprit first;
    size_t times = 0;
  };

  const CulpritTable& table_;
  std::map<std::tuple<Rank, CulpritKind, std::string>, Count> counts_;
  const Count* most_ = nullptr;
  size_t added_ = 0;
};

}  // namespace rackgauge::mesh
