#pragma once

#include <map>
#include <mutex>

#include "agent/sample_batch.h"

namespace rackgauge::agent {

// The latest batches, in a ring of fixed size. It holds only what changed from one sample of a source to the next.
class History {
  struct LastValues {
    std::string signature;
    std::vector<double> values;
  };
  using ValuesBySource = std::map<std::string_view, LastValues>;

 public:
  static constexpr Nanos kResolution = 100 * kMillisecond;

  // Takes all of the ring's memory at once, so that the agent does not grow later.
  void reserve(size_t bytes);
  // Passes over a sample that follows its source's last too closely. Safe from any thread.
  void add(const SampleBatch& batch);

  // A copy, from the oldest batch on.
  class Cursor {
   public:
    // Empty at the end.
    SampleBatch next();

   private:
    friend History;

    std::string bytes_;
    size_t at_ = 0;
    ValuesBySource states_;
    std::map<std::string_view, std::shared_ptr<const sources::SeriesLayout>> layouts_;
  };

  Cursor snapshot() const;

 private:
  void copy_out(size_t offset, size_t bytes, std::string& to) const;
  void drop_oldest();
  static void replay(std::string_view record, ValuesBySource& states,
                     const std::function<void(sources::Sample, bool)>& visit);

  mutable std::mutex mutex_;
  std::string ring_;
  size_t start_ = 0;
  size_t used_ = 0;
  ValuesBySource before_ring_;
  std::map<std::string_view, std::shared_ptr<const sources::Sample>> newest_;
  std::string record_;
  std::string dropped_;
};

}  // namespace rackgauge::agent
