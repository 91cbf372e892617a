// Sorts what a launcher prints into the ranks' text, their announcements, and its own notices.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <utility>

namespace rackgauge::mesh {

class LauncherOutput {
 public:
  enum class Stream { kOutput, kErrors };

  // Takes a piece that may end anywhere, and returns the text to pass on.
  std::string add(Stream stream, std::string_view piece);
  // The rest, once the stream has ended.
  std::string finish(Stream stream);

  // Whether any rank has announced anything since the last call.
  bool take_sign_of_life() { return std::exchange(has_sign_of_life_, false); }
  bool has_started() const { return has_started_; }
  std::optional<int> status_of_rank_0() const { return status_of_rank_0_; }
  // The first that another rank announced before rank 0 did, if it is that of an error.
  std::optional<int> earlier_failure() const { return earlier_failure_; }
  // The first few, without their frames, and fit for a terminal.
  const std::string& notices() const { return notices_; }

 private:
  struct StreamState {
    std::string line;
    bool is_in_frame = false;
  };

  std::string sort_line(Stream stream);
  void read_announcement(std::string_view words);

  std::array<StreamState, 2> streams_;
  std::string notices_;
  std::optional<int> status_of_rank_0_;
  std::optional<int> earlier_failure_;
  bool has_started_ = false;
  bool has_sign_of_life_ = false;
};

}  // namespace rackgauge::mesh
