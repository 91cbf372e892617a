// Streaming performance counters, raw and derived.

#include <map>

#include "rgp/container/layout.h"
#include "rgp/container/readers.h"

namespace rackgauge::rgp {
namespace {

constexpr auto kBlocks = std::to_array<std::string_view>(
    {"CPF",    "IA",    "VGT",  "PA",    "SC",     "SPI",  "SQ",     "SX",   "TA",     "TD",    "TCP",    "TCC",
     "TCA",    "DB",    "CB",   "GDS",   "SRBM",   "GRBM", "GRBMSE", "RLC",  "DMA",    "MC",    "CPG",    "CPC",
     "WD",     "TCS",   "ATC",  "ATCL2", "MCVML2", "EA",   "RPB",    "RMI",  "UMCCH",  "GE",    "GL1A",   "GL1C",
     "GL1CG",  "GL2A",  "GL2C", "CHA",   "CHC",    "CHCG", "GUS",    "GCR",  "PH",     "UTCL1", "GEDIST", "GESE",
     "DFMALL", "SQWGP", "PC",   "GL1XA", "GL1XC",  "WGS",  "EACPWD", "EASE", "RLCUSER"});
constexpr auto kUnits = std::to_array<Named<uint8_t>>({{"percent", 1}, {"cycles", 2}, {"bytes", 4}, {"items", 5}});
constexpr size_t kMaxCounterName = 128;
constexpr size_t kMostComponents = 16;

// Where a descriptor has each field; kAbsent if it has none.
struct Descriptor {
  static constexpr size_t kAbsent = 0;
  size_t size, instance, event, data, value_size, validity;
};

constexpr Descriptor kVersion1{16, 4, 12, 8, Descriptor::kAbsent, Descriptor::kAbsent};
constexpr Descriptor kVersion2{20, 4, 8, 12, 16, Descriptor::kAbsent};
constexpr Descriptor kFabric{28, 8, 12, 20, 24, 16};

}  // namespace

std::string counter_name(uint32_t block, uint32_t instance, uint32_t event) {
  const std::string block_name = block < kBlocks.size() ? std::string(kBlocks[block]) : fmt::format("block {}", block);
  return fmt::format("{}[{}] event {}", block_name, instance, event);
}

bool read_raw_counters(const Chunk& chunk, Contents& contents) {
  const bool fabric = layout::type_of(chunk) == layout::kFabricSpm;
  const bool old = !fabric && u16(chunk.header, layout::kMajorAt) < 2;
  const Descriptor& fields = old ? kVersion1 : fabric ? kFabric : kVersion2;
  const Bytes body = slice(chunk.bytes, old ? 32 : u32(chunk.bytes, 20));
  const uint64_t samples = u32(chunk.bytes, old ? 20 : 24);
  const uint64_t counters = u32(chunk.bytes, old ? 24 : 28);
  const uint64_t stride = old ? fields.size : u32(chunk.bytes, 32);
  const uint64_t table = samples * sizeof(uint64_t);
  if (counters == 0) return true;
  if (stride < fields.size || !holds(body, table, counters * stride)) return false;

  // Counters that shared their samples could make a small file into an endless export.
  uint64_t claimed = 0;
  for (uint64_t index = 0; index < counters; ++index) {
    const Bytes row = body.substr(table + index * stride, stride);
    const uint32_t value_size = old ? sizeof(uint16_t) : u32(row, fields.value_size);
    if (value_size != sizeof(uint16_t) && value_size != sizeof(uint32_t)) return false;
    const uint64_t data = u32(row, fields.data);
    claimed += samples * value_size;
    if (!holds(body, data, samples * value_size) || claimed > body.size()) return false;
    SpmCounter counter{counter_name(u32(row, 0), u32(row, fields.instance), u32(row, fields.event)), "events",
                       body.substr(0, table), body.substr(data, samples * value_size), value_size};
    if (fabric) counter.validity = slice(body, u32(row, fields.validity), samples * sizeof(uint32_t));
    if (!add_record(contents, chunk, contents.counters, std::move(counter))) break;
  }
  return true;
}

bool read_derived_counters(const Chunk& chunk, Contents& contents) {
  constexpr size_t kLeastRecord = 20;
  Bytes rest = slice(chunk.bytes, u32(chunk.bytes, 16));
  const uint64_t array_size = u32(chunk.bytes, 24) * sizeof(double);
  const uint64_t groups = u32(chunk.bytes, 28);
  const uint64_t counters = u32(chunk.bytes, 32);
  const uint64_t components = u32(chunk.bytes, 36);
  if (!holds(rest, 0, array_size)) return false;
  const Bytes timestamps = rest.substr(0, array_size);
  rest.remove_prefix(array_size);

  // The values come after all the records, whose sizes vary.
  Bytes values = rest;
  for (uint64_t index = 0; index < groups + counters + components; ++index) {
    if (u32(values, 0) < kLeastRecord || !holds(values, 0, u32(values, 0))) return false;
    values.remove_prefix(u32(values, 0));
  }
  const size_t first = contents.counters.size();
  std::map<uint32_t, size_t> counter_of_component;
  for (uint64_t index = 0; index < groups + counters + components; ++index) {
    const Bytes record = rest.substr(0, u32(rest, 0));
    rest.remove_prefix(record.size());
    if (index < groups) continue;
    if (!holds(values, 0, array_size)) return false;
    const bool component = index >= groups + counters;
    SpmCounter counter{std::string(text_at(record, u32(record, 4), std::min<size_t>(u32(record, 8), kMaxCounterName))),
                       name_of(kUnits, u8(record, component ? 16 : 20)), timestamps, values.substr(0, array_size),
                       sizeof(double)};
    if (!component) {
      const Bytes parts = slice(record, uint64_t{u32(record, 4)} + u32(record, 8) + u32(record, 12),
                                std::min<size_t>(u32(record, 16), kMostComponents) * sizeof(uint32_t));
      for (size_t at = 0; at < parts.size(); at += sizeof(uint32_t)) {
        if (u32(parts, at) < components) counter_of_component.emplace(u32(parts, at), first + index - groups);
      }
    } else if (const auto owner = counter_of_component.find(index - groups - counters);
               owner != counter_of_component.end()) {
      // Each cache has components called "Hits" and "Misses".
      counter.name = fmt::format("{}: {}", contents.counters[owner->second].name, counter.name);
    }
    if (!add_record(contents, chunk, contents.counters, std::move(counter))) break;
    values.remove_prefix(array_size);
  }
  return true;
}

}  // namespace rackgauge::rgp
