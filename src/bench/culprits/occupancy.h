// Who ran on one CPU besides our workers and the idle task, from its context switches or from samples, in bounded
// memory.
#pragma once

#include <array>
#include <functional>
#include <map>
#include <set>

#include "bench/culprits/process_table.h"

namespace rackgauge {

// A process with all its threads, or a series of short processes of one name and owner.
struct Occupant {
  std::string name;
  pid_t pid = 0;
  uint64_t processes = 0;  // Set for a series, whose `pid` is the owner's.
  Nanos ran = 0;
};

// A span in which only others ran. Short time slices that follow each other are joined, and their order is forgotten.
// From samples, it reaches from the first to just past the last of a run that all show one occupant.
struct Occupation {
  struct Part {
    uint32_t occupant = 0;
    Nanos time = 0;  // 0 for a part that is not in use.
  };

  Nanos length() const { return end - start; }

  Nanos start = 0;
  Nanos end = 0;
  std::array<Part, 3> parts{};
};

struct Occupancy {
  std::vector<Occupant> occupants;
  std::vector<Occupation> occupations;  // The longest, in order of time.
  Nanos sample_period = 0;              // 0 if the switches were recorded.
  uint64_t lost_records = 0;
  bool is_complete = true;  // No record was lost, and no occupation left out.
};

class OccupancyBuilder {
 public:
  using Identify = std::function<ProcessIdentity(pid_t pid, Nanos now)>;

  // Recording began at `start`. At most `capacity` occupations are kept.
  OccupancyBuilder(Nanos start, Nanos sample_period, size_t capacity, Identify identify)
      : capacity_(capacity), identify_(std::move(identify)), since_(start), result_{.sample_period = sample_period} {}

  // Before each batch of records, since workers start and processes change their names in between.
  void begin_batch(std::set<pid_t> worker_threads);
  // A record of an event on the whole CPU.
  void take(const cpu::Record& record);
  Occupancy finish(Nanos end) &&;

 private:
  struct Account {
    Occupant whole;
    pid_t busiest = 0;
    Nanos busiest_ran = 0;
  };
  struct Member {
    std::optional<uint32_t> account;
    uint64_t batch = 0;  // In which it was last identified.
    Nanos ran = 0;       // In that account.
  };
  struct Task {
    pid_t pid = 0;
    pid_t tid = 0;
  };

  void add_sample(Task task, Nanos time);
  void switch_to(Task next, Nanos time);
  std::optional<uint32_t> charge(pid_t pid, Nanos start, Nanos end);
  void add_slice(uint32_t account, Nanos start, Nanos end);
  void close_occupation();

  size_t capacity_;
  Identify identify_;
  std::set<pid_t> workers_;
  uint64_t batch_ = 1;
  std::optional<Task> running_;  // None before the first record, and after lost ones.
  Nanos since_;
  std::map<std::pair<pid_t, std::string>, uint32_t> account_numbers_;  // By owner and name.
  std::vector<Account> accounts_;
  std::unordered_map<pid_t, Member> members_;
  Occupation open_;
  Occupancy result_;  // Its occupations are a heap, with the shortest on top.
};

}  // namespace rackgauge
