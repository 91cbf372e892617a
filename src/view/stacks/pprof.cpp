#define ZLIB_CONST
#include <zlib.h>

#include <numeric>
#include <protozero/pbf_writer.hpp>
#include <unordered_map>

#include "base/safe_text.h"
#include "view/stacks/stacks.h"

namespace rackgauge {
namespace pprof {
namespace {

using Message = protozero::pbf_writer;

// Field numbers, from google/pprof's profile.proto.
namespace profile_field {
constexpr uint32_t kSampleType = 1, kSample = 2, kMapping = 3, kLocation = 4, kFunction = 5, kString = 6, kTime = 9,
                   kDuration = 10, kPeriodType = 11, kPeriod = 12, kComment = 13, kDefaultSampleType = 14;
}
constexpr uint32_t kId = 1;  // Of a mapping, a location and a function.
constexpr uint32_t kType = 1, kUnit = 2;
constexpr uint32_t kSampleLocations = 1, kSampleValues = 2, kSampleLabel = 3, kLabelKey = 1, kLabelText = 2;
constexpr uint32_t kMappingFile = 5, kMappingBuildId = 6, kMappingHasFunctions = 7;
constexpr uint32_t kLocationMapping = 2, kLocationLine = 4, kLineFunction = 1;
constexpr uint32_t kFunctionName = 2, kFunctionSystemName = 3;

class StringTable {
 public:
  StringTable() { index_of(""); }

  int64_t index_of(std::string_view text) {
    const auto [entry, added] = indices_.try_emplace(valid_utf8(text), std::ssize(texts_));
    if (added) texts_.push_back(&entry->first);
    return entry->second;
  }
  void add_to(Message& whole) const {
    for (const std::string* text : texts_) whole.add_string(profile_field::kString, *text);
  }

 private:
  std::unordered_map<std::string, int64_t> indices_;
  std::vector<const std::string*> texts_;
};

void add_value_type(Message& whole, uint32_t field, StringTable& strings, std::string_view type, bool is_time) {
  Message message(whole, field);
  message.add_int64(kType, strings.index_of(type));
  message.add_int64(kUnit, strings.index_of(is_time ? "nanoseconds" : "count"));
}

// add_samples() gives its values in this order.
void add_sample_types(Message& whole, StringTable& strings, const ProfileResult& profile) {
  const auto add = [&](std::string_view type, bool is_time) {
    add_value_type(whole, profile_field::kSampleType, strings, type, is_time);
  };
  add("samples", false);
  for (const ProfileResult::Event& event : profile.events) {
    if (!event.unavailable) add(event.name, event.unit == "ns");
  }
  std::string_view preferred = "samples";
  if (!profile.events.empty() && !profile.events.front().unavailable) preferred = profile.events.front().name;
  if (profile.off_cpu) {
    add("waits", false);
    add("blocked", true);
    add("runnable", true);
    preferred = "blocked";
  }
  whole.add_int64(profile_field::kDefaultSampleType, strings.index_of(preferred));
}

void add_samples(Message& whole, StringTable& strings, const ProfileResult& profile) {
  std::vector<uint64_t> locations;
  std::vector<uint64_t> values;
  for (const ProfileResult::Stack& stack : profile.stacks) {
    const bool ran = stack.state == ThreadState::kRunning;
    if (!ran && !profile.off_cpu) continue;
    values = {ran ? stack.samples : 0};
    for (size_t event = 0; event < profile.events.size(); ++event) {
      if (!profile.events[event].unavailable) values.push_back(ran ? stack.counts[event] : 0);
    }
    if (profile.off_cpu) {
      values.push_back(ran ? 0 : stack.samples);
      for (const ThreadState state : {ThreadState::kBlocked, ThreadState::kRunnable})
        values.push_back(stack.state == state ? stack.wait_ns : 0);
    }
    locations.assign(stack.frames.rbegin(), stack.frames.rend());
    for (uint64_t& location : locations) ++location;

    Message sample(whole, profile_field::kSample);
    sample.add_packed_uint64(kSampleLocations, locations.begin(), locations.end());
    sample.add_packed_uint64(kSampleValues, values.begin(), values.end());
    Message label(sample, kSampleLabel);
    label.add_int64(kLabelKey, strings.index_of("thread"));
    label.add_int64(kLabelText, strings.index_of(stack.thread));
  }
}

// Ids are positions plus 1. A profile keeps no addresses, so each function has one location.
void add_code(Message& whole, StringTable& strings, const ProfileResult& profile) {
  // Readers take the first mapping for the program.
  std::vector<size_t> order(profile.objects.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_partition(order, [&](size_t object) {
    const std::string& path = profile.objects[object].path;
    return path.starts_with('/') && path.find(".so", path.rfind('/')) == std::string::npos;
  });
  for (const size_t object : order) {
    Message mapping(whole, profile_field::kMapping);
    mapping.add_uint64(kId, object + 1);
    mapping.add_int64(kMappingFile, strings.index_of(profile.objects[object].path));
    mapping.add_int64(kMappingBuildId, strings.index_of(profile.objects[object].build_id));
    mapping.add_bool(kMappingHasFunctions, true);  // Else readers look for the file, to name the frames again.
  }
  uint64_t id = 0;
  for (const ProfileResult::Function& function : profile.functions) {
    ++id;
    {
      Message location(whole, profile_field::kLocation);
      location.add_uint64(kId, id);
      if (function.object) location.add_uint64(kLocationMapping, uint64_t{*function.object} + 1);
      Message(location, kLocationLine).add_uint64(kLineFunction, id);
    }
    Message message(whole, profile_field::kFunction);
    message.add_uint64(kId, id);
    message.add_int64(kFunctionName, strings.index_of(function.name));
    message.add_int64(kFunctionSystemName, strings.index_of(function.symbol.empty() ? function.name : function.symbol));
  }
}

void add_circumstances(Message& whole, StringTable& strings, const ProfileResult& profile) {
  whole.add_int64(profile_field::kTime, profile.start_unix_ns);
  whole.add_int64(profile_field::kDuration, profile.window.value_or(0));
  if (!profile.events.empty()) {
    const bool is_clock = profile.events.front().unit == "ns";
    add_value_type(whole, profile_field::kPeriodType, strings, profile.events.front().name, is_clock);
    if (profile.period)
      whole.add_uint64(profile_field::kPeriod, *profile.period);
    else if (is_clock && profile.frequency > 0)
      whole.add_uint64(profile_field::kPeriod, uint64_t{1'000'000'000} / *profile.frequency);
  }
  for (const ProfileResult::Note& note : profile.notes) {
    const std::string comment = note.remedy.empty() ? note.message : fmt::format("{} ({})", note.message, note.remedy);
    whole.add_int64(profile_field::kComment, strings.index_of(terminal_text(comment)));
  }
}

void write_gzipped(std::string_view bytes, const Sink& sink) {
  constexpr int kGzipWindow = 16 + MAX_WBITS;
  constexpr int kDefaultMemory = 8;
  constexpr size_t kPieceBytes = 1 << 16;
  z_stream stream{};
  if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, kGzipWindow, kDefaultMemory, Z_DEFAULT_STRATEGY) != Z_OK)
    throw std::bad_alloc();
  const std::unique_ptr<z_stream, decltype(&deflateEnd)> owner(&stream, deflateEnd);
  std::string comment(kPprofComment);
  gz_header header{};
  header.os = 3;  // Unix.
  header.comment = reinterpret_cast<Bytef*>(comment.data());
  deflateSetHeader(&stream, &header);

  std::string piece(kPieceBytes, '\0');
  for (int status = Z_OK; status == Z_OK;) {
    const size_t offered = std::min(bytes.size(), kPieceBytes);
    stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
    stream.avail_in = offered;
    stream.next_out = reinterpret_cast<Bytef*>(piece.data());
    stream.avail_out = piece.size();
    status = deflate(&stream, offered == bytes.size() ? Z_FINISH : Z_NO_FLUSH);
    bytes.remove_prefix(offered - stream.avail_in);
    sink(std::string_view(piece).substr(0, piece.size() - stream.avail_out));
  }
}

}  // namespace
}  // namespace pprof

void write_pprof(const ProfileResult& profile, const Sink& sink) {
  std::string bytes;
  pprof::Message whole(bytes);
  pprof::StringTable strings;
  pprof::add_sample_types(whole, strings, profile);
  pprof::add_samples(whole, strings, profile);
  pprof::add_code(whole, strings, profile);
  pprof::add_circumstances(whole, strings, profile);
  strings.add_to(whole);
  pprof::write_gzipped(bytes, sink);
}

}  // namespace rackgauge
