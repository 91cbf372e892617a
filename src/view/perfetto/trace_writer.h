// Perfetto's track events, in its protobuf format.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "base/json/writer.h"
#include "base/time.h"

namespace rackgauge::perfetto {

class TraceWriter {
 public:
  using Track = uint64_t;
  static constexpr Track kTop = 0;

  struct Annotation {
    std::string_view name;
    std::string value;
  };

  // With `monotonic`, times are declared to be on the host's CLOCK_MONOTONIC.
  TraceWriter(Buffer& out, bool monotonic);

  // `shift` is added to the times of all later events. It and they must be within kNever, so that the sum fits.
  void set_shift(Nanos shift) { shift_ = shift; }

  Track add_track(Track parent, std::string_view name);
  Track add_counter_track(Track parent, std::string_view name, std::string_view unit);

  // The slices of a track must not overlap.
  void slice(Track track, Nanos start, Nanos end, std::string_view category, std::string_view name,
             std::span<const Annotation> annotations = {});
  // For slices that nest. A viewer draws an arrow between slices that share a flow id.
  void begin(Track track, Nanos time, std::string_view category, std::string_view name,
             std::span<const Annotation> annotations, std::span<const uint64_t> flows = {});
  void end(Track track, Nanos time);
  void instant(Track track, Nanos time, std::string_view category, std::string_view name,
               std::span<const Annotation> annotations = {});
  void count(Track track, Nanos time, double value);

 private:
  template <typename Filler>
  void write_packet(Filler fill);
  template <typename Filler>
  void write_event(Track track, Nanos time, uint32_t type, Filler fill);

  Buffer& out_;
  bool monotonic_;
  Nanos shift_ = 0;
  Track last_track_ = kTop;
  std::string packet_;
};

}  // namespace rackgauge::perfetto
