// Finds the chunks of a chunked file, which has no directory, and notes what would repair its framing.

#include "rgp/container/layout.h"
#include "rgp/container/readers.h"

namespace rackgauge::rgp {
namespace {

using namespace layout;

constexpr unsigned kHighestPlausibleVersion = 31;
constexpr Bytes kElfMagic = "\177ELF";
constexpr size_t kLengthSize = sizeof(uint32_t);

// The size that a chunk's type and its other fields call for; 0 if they do not say.
uint64_t implied_size(Bytes chunk) {
  switch (const uint8_t type = u8(chunk, 0)) {
    case kAsicInfo:
      return u16(chunk, kMinorAt) < 5 ? 720 : 768;
    case kApiInfo:
      return u16(chunk, kMinorAt) < 2 ? 1064 : 560;
    case kSqttDescription:
    case kCalibration:
    case kCpuInfo:
      return chunk_kind(type).least_size;
    case kSqttData:
      return kStreamAt + u32(chunk, kStreamSizeAt);
    case kQueueEvents:
      return kRecordsAt + u32(chunk, 20) + u32(chunk, 28);
    case kCodeObjects:
      return u32(chunk, kRecordSizeAt);
    case kLoaderEvents:
    case kPsoCorrelation:
      return kRecordsAt + uint64_t{u32(chunk, kRecordSizeAt)} * u32(chunk, kRecordCountAt);
    default:
      return 0;
  }
}

class Walk {
 public:
  explicit Walk(Contents& contents) : contents_(contents), file_(contents.file) {}

  void run() {
    if (file_.size() < kFileHeaderSize) {
      contents_.problems.add(rules::kTruncated, file_.size(), "the file ends inside its header", rules::kCopyAgain);
      return;
    }
    contents_.version = fmt::format("{}.{}", u32(file_, 4), u32(file_, 8));
    if (u32(file_, 4) != 1) {
      contents_.problems.add(rules::kVersion, 4,
                             fmt::format("file version {} is unknown, and is read as 1.x", contents_.version));
    }
    for (uint64_t at = first_chunk(); at < file_.size();) {
      if (contents_.chunks.size() == limits::kMaxChunks) {
        contents_.problems.add(rules::kLimit, at, fmt::format("only the first {} chunks are read", limits::kMaxChunks));
        return;
      }
      at = read_chunk(at);
    }
    if (!ended_early_ && last_is_description()) {
      contents_.problems.add(rules::kTruncated, file_.size(), "the file ends between a description and its stream");
      drop_from(file_.size(), rules::kTruncated);
    }
  }

 private:
  bool looks_like_chunk(uint64_t at) const {
    return holds(file_, at, kChunkHeaderSize) && u32(file_, at + kSizeAt) >= chunk_kind(u8(file_, at)).least_size &&
           u16(file_, at + kMinorAt) <= kHighestPlausibleVersion &&
           u16(file_, at + kMajorAt) <= kHighestPlausibleVersion;
  }

  bool is_boundary(uint64_t at) const { return at == file_.size() || looks_like_chunk(at); }

  bool has_its_implied_size(uint64_t at) const {
    const uint64_t size = u32(file_, at + kSizeAt);
    return size >= kChunkHeaderSize && implied_size(slice(file_, at)) == size;
  }

  bool is_sure_boundary(uint64_t at) const {
    return at == file_.size() || (has_its_implied_size(at) && is_boundary(at + u32(file_, at + kSizeAt)));
  }

  bool last_is_description() const {
    return !contents_.chunks.empty() && type_of(contents_.chunks.back()) == kSqttDescription;
  }

  void set_field(const Rule& rule, uint64_t at, uint32_t value, std::string_view what) {
    contents_.repairs.push_back(
        {at, sizeof value, encoded(value), rule.name, fmt::format("{}: {} to {}", what, u32(file_, at), value)});
  }

  void correct_field(const Rule& rule, uint64_t at, uint32_t value, std::string_view what) {
    contents_.problems.add(rule, at, fmt::format("{} is given as {}, but is {}", what, u32(file_, at), value));
    set_field(rule, at, value, what);
  }

  // An sqtt-description chunk is of no use without the stream after it, so it is dropped too.
  void drop_from(uint64_t at, const Rule& rule) {
    ended_early_ = true;
    for (size_t count = contents_.chunks.size(); count > 0; --count) {
      const Chunk& chunk = contents_.chunks[count - 1];
      if (chunk.offset >= at) continue;
      if (type_of(chunk) != kSqttDescription) break;
      at = chunk.offset;
    }
    remove_tail(at, rule);
  }

  void remove_tail(uint64_t at, const Rule& rule) {
    std::erase_if(contents_.repairs, [&](const Edit& edit) { return edit.offset >= at && edit.removed > 0; });
    if (at == file_.size()) return;
    contents_.repairs.push_back(
        {at, file_.size() - at, "", rule.name, fmt::format("removed the last {}", counted(file_.size() - at, "byte"))});
  }

  uint64_t first_chunk() {
    const uint64_t declared = u32(file_, kFirstChunkAt);
    if (declared == kFileHeaderSize) return declared;
    if (declared > kFileHeaderSize && !looks_like_chunk(kFileHeaderSize) && looks_like_chunk(declared)) return declared;
    correct_field(rules::kWrongOffset, kFirstChunkAt, kFileHeaderSize, "the offset of the first chunk");
    return kFileHeaderSize;
  }

  // Returns where the next chunk starts.
  uint64_t read_chunk(uint64_t at) {
    const Bytes rest = file_.substr(at);
    if (rest.size() < kChunkHeaderSize) {
      contents_.problems.add(rules::kTruncated, at, "the file ends inside a chunk's header");
      drop_from(at, rules::kTruncated);
      return file_.size();
    }
    Chunk chunk{.name = chunk_kind(u8(rest, 0)).name,
                .offset = at,
                .size = u32(rest, kSizeAt),
                .header = rest.substr(0, kChunkHeaderSize),
                .version = u32(rest, kMinorAt)};
    const bool has_code = type_of(chunk) == kCodeObjects;
    Records records = has_code ? find_code_objects(chunk) : Records();
    const uint64_t implied = implied_size(rest);
    if (implied >= kChunkHeaderSize && implied != chunk.size && implied <= rest.size() && is_boundary(at + implied)) {
      // Bytes that merely look like a chunk's header are common. If two candidate ends are both certain, the earlier is
      // taken, since the later would swallow a chunk.
      const uint64_t declared_end = at + chunk.size - records.missing;
      if (chunk.size < kChunkHeaderSize || !is_boundary(declared_end) ||
          (is_sure_boundary(at + implied) && (implied < chunk.size || !is_sure_boundary(declared_end)))) {
        correct_field(rules::kWrongSize, at + kSizeAt, implied, fmt::format("the size of {}", chunk.name));
        chunk.size = implied;
        if (has_code) records = find_code_objects(chunk);
      }
    }
    if (chunk.size < kChunkHeaderSize) {
      contents_.problems.add(rules::kBadChunk, at,
                             fmt::format("a chunk of type {} declares {} bytes, less than its header, so the last {} "
                                         "cannot be read",
                                         type_of(chunk), chunk.size, counted(rest.size(), "byte")));
      drop_from(at, rules::kBadChunk);
      return file_.size();
    }

    chunk.bytes = rest.substr(0, chunk.size - records.missing);
    const bool cut = chunk.bytes.size() < chunk.size - records.missing;
    if (type_of(chunk) == kSqttData) {
      const bool is_sized_right = !cut && ends_with_its_stream(chunk);
      chunk.tokens = slice(chunk.bytes, kStreamAt, is_sized_right ? u32(chunk.bytes, kStreamSizeAt) : chunk.size);
    }
    contents_.chunks.push_back(chunk);
    if (has_code) keep_code_objects(chunk, records, cut);
    if (cut) {
      contents_.problems.add(
          rules::kTruncated, at,
          fmt::format("{} declares {} bytes, but the file ends after {}", chunk.name, chunk.size, chunk.bytes.size()));
      shorten(chunk, records);
    } else {
      check_own_sizes(chunk);
    }
    check_file_offset(chunk);
    return at + chunk.bytes.size();
  }

  struct Record {
    uint64_t offset;
    uint32_t size;
    uint32_t missing;
  };

  struct Records {
    std::vector<Record> whole;
    uint64_t missing = 0;  // Bytes of padding that are declared and not there.
  };

  // One writer rounds lengths up to 4 without writing the padding, so what follows starts early.
  Records find_code_objects(const Chunk& chunk) {
    Records records;
    const uint32_t count = u32(file_, chunk.offset + kRecordCountAt);
    for (uint64_t at = chunk.offset + kRecordsAt; records.whole.size() < count && record_steps_left_ > 0;) {
      --record_steps_left_;
      const uint32_t length = u32(file_, at);
      at += kLengthSize;
      const uint64_t chunk_end = chunk.offset + chunk.size - records.missing;
      if (length == 0 || at + length > chunk_end) break;
      const auto is_next = [&](uint64_t next) {
        return at + length == chunk_end ? is_boundary(next) : slice(file_, next + kLengthSize).starts_with(kElfMagic);
      };
      uint32_t missing = 0;
      while (missing < kLengthSize && !is_next(at + length - missing)) ++missing;
      if (missing == kLengthSize || length % kLengthSize != 0) missing = 0;
      // A header that is read a byte or two early can look like another.
      if (at + length == chunk_end && has_its_implied_size(chunk_end) && !is_sure_boundary(chunk_end - missing))
        missing = 0;
      if (!holds(file_, at, length - missing)) break;
      records.whole.push_back({at, length - missing, missing});
      records.missing += missing;
      at += length - missing;
    }
    return records;
  }

  void keep_code_objects(const Chunk& chunk, const Records& records, bool cut) {
    for (const auto& [at, size, missing] : records.whole) {
      if (!add_record(contents_, chunk, contents_.code_objects, {at, file_.substr(at, size)})) return;
      if (missing == 0) continue;
      const std::string padding = counted(missing, "byte") + " of padding";
      contents_.problems.add(rules::kMissingPadding, at + size,
                             fmt::format("code-objects: a record declares {} that the file lacks", padding));
      contents_.repairs.push_back(
          {at + size, 0, std::string(missing, '\0'), rules::kMissingPadding.name, "inserted " + padding});
    }
    if (const uint32_t count = u32(chunk.bytes, kRecordCountAt); !cut && records.whole.size() < count) {
      contents_.problems.add(
          rules::kChunkBody, chunk.offset + kRecordCountAt,
          fmt::format("code-objects declares {} records, but holds {}", count, records.whole.size()));
    }
  }

  // Keeps the part of a stream, or the whole records, that a cut chunk still has.
  void shorten(const Chunk& chunk, const Records& records) {
    const auto set = [&](uint64_t at, uint64_t value, std::string_view what) {
      set_field(rules::kTruncated, chunk.offset + at, value, fmt::format("the {} of {}", what, chunk.name));
    };
    const uint8_t type = type_of(chunk);
    const uint64_t record_size = u32(chunk.bytes, kRecordSizeAt);
    uint64_t kept = chunk.bytes.size();
    if (type == kSqttData && kept >= kStreamAt + kStreamHeaderSize) {
      set(kStreamSizeAt, kept - kStreamAt, "stream size");
    } else if (type == kCodeObjects && !records.whole.empty()) {
      kept = records.whole.back().offset + records.whole.back().size - chunk.offset;
      set(kRecordSizeAt, kept + records.missing, "table size");
      set(kRecordCountAt, records.whole.size(), "record count");
    } else if ((type == kLoaderEvents || type == kPsoCorrelation) && record_size > 0 &&
               kept >= kRecordsAt + record_size) {
      kept -= (kept - kRecordsAt) % record_size;
      set(kRecordCountAt, (kept - kRecordsAt) / record_size, "record count");
    } else {
      drop_from(chunk.offset, rules::kTruncated);
      return;
    }
    set(kSizeAt, kept + records.missing, "size");
    remove_tail(chunk.offset + kept, rules::kTruncated);
  }

  // Whether nothing but zeros follows the stream within the chunk.
  static bool ends_with_its_stream(const Chunk& chunk) {
    const uint64_t end = implied_size(chunk.bytes);
    return end <= chunk.size && chunk.bytes.find_first_not_of('\0', end) == Bytes::npos;
  }

  void check_own_sizes(const Chunk& chunk) {
    if (chunk.size < chunk_kind(type_of(chunk)).least_size) {
      contents_.problems.add(rules::kChunkBody, chunk.offset,
                             fmt::format("{} has only {} bytes, too few for its fields", chunk.name, chunk.size));
    } else if (type_of(chunk) == kSqttData && !ends_with_its_stream(chunk)) {
      correct_field(rules::kWrongSize, chunk.offset + kStreamSizeAt, chunk.size - kStreamAt,
                    "the stream size of sqtt-data");
    } else if (type_of(chunk) == kCodeObjects && implied_size(chunk.bytes) != chunk.size) {
      correct_field(rules::kWrongSize, chunk.offset + kRecordSizeAt, chunk.size, "the table size of code-objects");
    }
  }

  void check_file_offset(const Chunk& chunk) {
    const std::optional<uint64_t> right = right_file_offset(type_of(chunk), chunk.offset);
    const uint32_t stated = u32(chunk.bytes, kFileOffsetAt);
    if (!right || !holds(chunk.bytes, kFileOffsetAt, sizeof stated) || stated == *right) return;
    contents_.problems.add(rules::kWrongOffset, chunk.offset + kFileOffsetAt,
                           fmt::format("the file offset in {} is given as {}, but is {}", chunk.name, stated, *right));
  }

  Contents& contents_;
  Bytes file_;
  bool ended_early_ = false;
  size_t record_steps_left_ = 4 * limits::kMaxRecords;  // Chunks with wrong sizes can be walked more than once.
};

}  // namespace

void walk_chunks(Contents& contents) { Walk(contents).run(); }

}  // namespace rackgauge::rgp
