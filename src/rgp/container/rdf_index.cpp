// Finds and decompresses the chunks of an RDF container.
#include <fmt/core.h>
#include <zstd.h>

#include <memory>

#include "rgp/container/readers.h"
#include "rgp/progress.h"

namespace rackgauge::rgp {
namespace {

constexpr size_t kHeaderSize = 32;
constexpr size_t kEntrySize = 64;
constexpr uint32_t kKnownVersion = 3;
constexpr uint8_t kZstandard = 1;

class Decompressor {
 public:
  // Returns why it failed, or nothing. Memory follows what really comes out, not what is declared.
  std::string_view run(Bytes stored, uint64_t declared, std::string& result) {
    ZSTD_DCtx_reset(context_.get(), ZSTD_reset_session_only);
    ZSTD_inBuffer in{stored.data(), stored.size(), 0};
    for (size_t pending = 1; pending != 0 || in.pos < in.size;) {
      stop_if_interrupted();
      ZSTD_outBuffer out{block_.data(), block_.size(), 0};
      pending = ZSTD_decompressStream(context_.get(), &out, &in);
      if (ZSTD_isError(pending) != 0) return ZSTD_getErrorName(pending);
      if (out.pos > declared - result.size()) return "it holds more than it declares";
      result.append(block_.data(), out.pos);
      if (pending != 0 && in.pos == in.size && out.pos < out.size) return "its data ends early";
    }
    return result.size() == declared ? "" : "it holds less than it declares";
  }

 private:
  std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> context_{ZSTD_createDCtx(), ZSTD_freeDCtx};
  std::string block_ = std::string(ZSTD_DStreamOutSize(), '\0');
};

class Index {
 public:
  explicit Index(Contents& contents) : contents_(contents), file_(contents.file) {}

  void read_entry(uint64_t at) {
    const Bytes entry = file_.substr(at, kEntrySize);
    const uint8_t compression = u8(entry, 16);
    Chunk chunk{.name = text_at(entry, 0, 16),
                .offset = u64(entry, 40),
                .size = u64(entry, 48),
                .header = slice(file_, u64(entry, 24), u64(entry, 32)),
                .version = u32(entry, 20),
                .compressed = compression != 0};
    const auto complain = [&](const Rule& rule, std::string_view what) {
      contents_.problems.add(rule, at, fmt::format("chunk '{}' {}", chunk.name, what));
    };
    const Bytes stored = slice(file_, chunk.offset, chunk.size);
    const uint64_t declared = u64(entry, 56);
    // Entries that shared their data could make a small file into endless work.
    claimed_ += stored.size();
    if (chunk.header.size() != u64(entry, 32) || stored.size() != chunk.size) {
      complain(rules::kRdfIndex, "lies outside the file");
    } else if (claimed_ > file_.size()) {
      complain(rules::kRdfIndex, "overlaps others");
    } else if (!chunk.compressed) {
      chunk.bytes = stored;
    } else if (compression != kZstandard) {
      complain(rules::kDecompression, fmt::format("has compression {}, which is unknown", compression));
    } else if (declared > limits::kMaxDecompressed - decompressed_) {
      complain(rules::kLimit, fmt::format("declares {} bytes, and at most {} of a file is decompressed", declared,
                                          format_size(limits::kMaxDecompressed)));
    } else {
      std::string& data = contents_.decompressed.emplace_back();
      const std::string_view failure = decompressor_.run(stored, declared, data);
      if (!failure.empty()) complain(rules::kDecompression, fmt::format("cannot be decompressed: {}", failure));
      decompressed_ += data.size();
      chunk.bytes = data;
    }
    contents_.chunks.push_back(chunk);
  }

 private:
  Contents& contents_;
  Bytes file_;
  Decompressor decompressor_;
  uint64_t claimed_ = 0;
  uint64_t decompressed_ = 0;
};

}  // namespace

void read_rdf_index(Contents& contents) {
  const Bytes file = contents.file;
  if (file.size() < kHeaderSize) {
    contents.problems.add(rules::kTruncated, file.size(), "the file ends inside its header", rules::kCopyAgain);
    return;
  }
  contents.version = std::to_string(u32(file, 8));
  if (u32(file, 8) != kKnownVersion) {
    contents.problems.add(rules::kVersion, 8, fmt::format("RDF version {} is read as if 3", contents.version));
  }
  const uint64_t start = u64(file, 16);
  const uint64_t size = u64(file, 24);
  if (!holds(file, start, size)) {
    contents.problems.add(rules::kTruncated, 16,
                          fmt::format("the index is said to have {} bytes from offset {}, but the file ends at {}",
                                      size, start, file.size()),
                          rules::kCopyAgain);
  } else if (size % kEntrySize != 0 || start < kHeaderSize) {
    contents.problems.add(rules::kRdfIndex, 16, fmt::format("no index can have {} bytes from offset {}", size, start));
  }
  const uint64_t entries = slice(file, start, size).size() / kEntrySize;
  if (entries > limits::kMaxChunks) {
    contents.problems.add(rules::kLimit, start, fmt::format("only the first {} chunks are read", limits::kMaxChunks));
  }
  Index index(contents);
  for (uint64_t entry = 0; entry < std::min<uint64_t>(entries, limits::kMaxChunks); ++entry) {
    index.read_entry(start + entry * kEntrySize);
  }
}

}  // namespace rackgauge::rgp
