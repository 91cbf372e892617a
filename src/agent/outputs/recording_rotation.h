// The pieces that a recording is rotated into: their names, and which of them may be deleted.
#pragma once

#include <filesystem>
#include <optional>

#include "agent/sample_batch.h"

namespace rackgauge::agent {

// The time of the first sample in a plain or compressed recording. With a `host`, none unless it is that host's.
std::optional<Nanos> first_sample_time(const std::filesystem::path& file, std::optional<std::string_view> host = {});

// For "run.jsonl.zst" it is "run-20270131T140509.250Z.jsonl.zst", with any `note` after the time.
std::filesystem::path piece_name(const std::filesystem::path& file, Nanos first_sample, std::string_view note = {});

// Renames `file` to a piece_name() that is free, and returns that. Throws if it cannot.
std::filesystem::path move_to_piece(const std::filesystem::path& file, Nanos first_sample, std::string_view note = {});

// The pieces of `file` that this host's agent made, the oldest first. The proof is that a piece belongs to
// `owner`, that its first sample is of this host, and that its name has that sample's time to the millisecond.
std::vector<std::filesystem::path> own_pieces(const std::filesystem::path& file, std::string_view host, uid_t owner);

}  // namespace rackgauge::agent
