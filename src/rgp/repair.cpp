#include "rgp/repair.h"

#include "base/safe_text.h"
#include "rgp/analysis.h"
#include "rgp/container/layout.h"

namespace rackgauge::rgp {
namespace {

void sort(std::vector<Edit>& edits) {
  std::ranges::stable_sort(edits, {}, [](const Edit& edit) { return std::pair(edit.offset, edit.removed); });
}

// Inserted padding moves the chunks after it, so their offsets are settled last.
void repair_offsets(const Contents& contents, std::vector<Edit>& edits) {
  sort(edits);
  const size_t structural = edits.size();
  const bool loses_tail = !edits.empty() && edits.back().inserted.empty();
  const uint64_t end = loses_tail ? edits.back().offset : contents.file.size();
  uint64_t moved = 0;
  size_t passed = 0;
  for (const Chunk& chunk : contents.chunks) {
    for (; passed < structural && edits[passed].offset <= chunk.offset; ++passed) {
      if (edits[passed].removed == 0) moved += edits[passed].inserted.size();
    }
    const std::optional<uint64_t> right = layout::right_file_offset(layout::type_of(chunk), chunk.offset + moved);
    const uint32_t stated = u32(chunk.bytes, layout::kFileOffsetAt);
    if (!right || chunk.offset >= end || chunk.bytes.size() < layout::kStreamAt || stated == *right) continue;
    const bool was_right = stated == *right - moved;
    edits.push_back({chunk.offset + layout::kFileOffsetAt, sizeof stated, encoded(static_cast<uint32_t>(*right)),
                     (was_right ? rules::kMissingPadding : rules::kWrongOffset).name,
                     fmt::format("the file offset in {}: {} to {}", chunk.name, stated, *right)});
  }
}

std::string edited(Bytes file, const std::vector<Edit>& edits) {
  std::string result;
  result.reserve(file.size() + edits.size() * sizeof(uint32_t));
  uint64_t done = 0;
  for (const Edit& edit : edits) {
    if (edit.offset < done) continue;
    result.append(slice(file, done, edit.offset - done)).append(edit.inserted);
    done = edit.offset + edit.removed;
  }
  return std::move(result.append(slice(file, done)));
}

ClockChoice repair_clock(const Contents& contents, ClockKind kind, const RepairOptions& options,
                         std::vector<Edit>& edits) {
  const ClockHints& hints = kind == ClockKind::kShader ? options.shader : options.memory;
  const ClockField field = clock_field(contents, kind);
  const ClockOrigin origin = read_clock(contents, kind, std::nullopt).origin;
  if (origin == ClockOrigin::kSubstituted && !options.replace_substitutes && hints.given_hz == 0) {
    return {field.hz, ClockSource::kAssumed};
  }
  // Decoding is slow, so the streams are decoded only if choose_clock() would use the recovered clock.
  std::optional<uint64_t> recovered_hz;
  if (kind == ClockKind::kShader && hints.given_hz == 0 && origin != ClockOrigin::kReported) {
    recovered_hz = analyse(contents, {.progress = options.progress}).recovered_hz;
  }
  const ClockChoice choice = choose_clock(contents, kind, recovered_hz, hints);
  if (choice.hz == field.hz) return choice;
  if (contents.device->compressed) {
    throw Error("the clocks are in a compressed chunk, and cannot be changed in place",
                "'rackgauge rgp info' and 'export' recover the shader clock by themselves, or take --shader-clock");
  }
  std::string_view rule = "given-clock";
  if (origin == ClockOrigin::kMissing) rule = rules::kZeroClock.name;
  if (origin == ClockOrigin::kSubstituted) rule = rules::kSubstitutedClock.name;
  edits.push_back(
      {field.offset, sizeof choice.hz, encoded(choice.hz), rule,
       fmt::format("the {} clock: {} to {}", name_of(kClockKinds, kind), format_hz(field.hz), describe(choice))});
  return choice;
}

}  // namespace

Repair repair(const Contents& contents, const RepairOptions& options) {
  Repair result{.changes = contents.repairs};
  if (contents.container == Container::kChunked) repair_offsets(contents, result.changes);
  if (contents.device) {
    result.clocks = {repair_clock(contents, ClockKind::kShader, options, result.changes),
                     repair_clock(contents, ClockKind::kMemory, options, result.changes)};
  }
  sort(result.changes);
  result.bytes = edited(contents.file, result.changes);
  if (contents.source != nullptr) contents.source->check_whole();

  const Contents repaired = read_contents(result.bytes);
  if (const Problem* left = repaired.problems.first_error()) {
    // Advice to repair the file is no help once a repair has failed.
    throw Error(fmt::format("the file cannot be repaired: {} ({}, at offset {})", terminal_text(left->message),
                            left->rule, left->offset),
                repaired.problems.repair_for(*left) != nullptr ? std::string(rules::kCopyAgain) : left->remedy);
  }
  if (!contents.device && (options.shader.given_hz != 0 || options.memory.given_hz != 0)) {
    throw usage_error("this file has no place for a clock", "'rackgauge rgp pack' builds a capture from bare streams");
  }
  return result;
}

}  // namespace rackgauge::rgp
