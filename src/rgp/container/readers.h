// The steps of read_contents().
#pragma once

#include "rgp/contents.h"
#include "rgp/limits.h"

namespace rackgauge::rgp {

// Each container is read in two steps: finding its chunks, then what is in them.
void walk_chunks(Contents& contents);
void read_chunk_bodies(Contents& contents);
void read_rdf_index(Contents& contents);
void read_rdf_bodies(Contents& contents);

// Each returns false if the chunk contradicts itself.
bool read_raw_counters(const Chunk& chunk, Contents& contents);
bool read_derived_counters(const Chunk& chunk, Contents& contents);
std::string counter_name(uint32_t block, uint32_t instance, uint32_t event);

// Settles the stream's generation, from its header and what the container declares.
void add_stream(Contents& contents, Stream stream, std::optional<uint32_t> trace_version);

inline Hash hash_at(Bytes bytes, uint64_t at) { return {u64(bytes, at), u64(bytes, at + sizeof(uint64_t))}; }

// Reads what both containers lay out alike: eight numbers from the PCI id on.
inline Device device_from(Bytes fields) {
  return {.pci_id = u32(fields, 0),
          .revision = u32(fields, 4),
          .shader_engines = u32(fields, 16),
          .compute_units_per_engine = u32(fields, 20),
          .simds_per_compute_unit = u32(fields, 24),
          .waves_per_simd = u32(fields, 28)};
}

// Returns false, with a problem, if the table is full.
template <typename Record>
bool add_record(Contents& contents, const Chunk& chunk, std::vector<Record>& table, Record record) {
  if (table.size() == limits::kMaxRecords) {
    contents.problems.add(rules::kLimit, chunk.offset,
                          fmt::format("{}: only the first {} records are read", chunk.name, limits::kMaxRecords));
    return false;
  }
  table.push_back(std::move(record));
  return true;
}

// Adds parse(bytes) for each whole record of `size` bytes.
template <typename Record, typename Parser>
void add_records(Contents& contents, const Chunk& chunk, std::vector<Record>& table, Bytes records, uint64_t size,
                 Parser parse) {
  for (; records.size() >= size; records.remove_prefix(size)) {
    std::optional<Record> record = parse(records.substr(0, size));
    if (record && !add_record(contents, chunk, table, std::move(*record))) return;
  }
}

}  // namespace rackgauge::rgp
