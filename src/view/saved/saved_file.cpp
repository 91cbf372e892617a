#include "view/saved/saved_file.h"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <cmath>
#include <memory>

#include "base/safe_text.h"
#include "base/units.h"
#include "rgp/contents.h"
#include "rgp/progress.h"

namespace rackgauge::saved {
namespace {

constexpr uint64_t kMostInflated = 2 * kGiB;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr std::string_view kSchemaPrefix = "rackgauge.";
constexpr const char* kKnownKinds = "name what --json or the agent's --record wrote, an RGP capture or a PyTorch trace";

bool is_utf16(std::string_view text) {
  return text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF") || text.starts_with(std::string_view("{\0", 2)) ||
         text.starts_with(std::string_view("\0{", 2));
}

// Joined files may have a mark at the start of each.
std::string_view from_next_value(std::string_view text) {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(" \t\r\n")));
  return text.starts_with(kByteOrderMark) ? text.substr(kByteOrderMark.size()) : text;
}

std::string_view from_next_sample(std::string_view text) {
  return text.substr(std::min(text.size(), text.find("\n{")));
}

size_t line_of(std::string_view text, std::string_view rest) {
  return 1 + std::ranges::count(text.substr(0, text.size() - rest.size()), '\n');
}

std::string schema_of(const Json& document) {
  const auto schema = document.find("schema");
  return schema != document.end() && schema->is_string() ? schema->get<std::string>() : "";
}

bool is_sample(const Json& document) { return schema_of(document).starts_with("rackgauge.agent/"); }

}  // namespace

File::File(const std::string& path) : name_(terminal_text(path)), file_(path), bytes_(file_.bytes()) {
  file_.read([&] {
    if (bytes_.starts_with("\x1F\x8B")) inflate();
    if (rgp::detect_container(bytes_) != rgp::Container::kNone) return;
    if (is_utf16(bytes_))
      throw error("is in UTF-16", "save it as UTF-8, or convert it with 'iconv -f UTF-16 -t UTF-8'");
    parse();
  });
}

void File::inflate() {
  constexpr int kGzipWindow = 16 + MAX_WBITS;
  z_stream stream{};
  if (inflateInit2(&stream, kGzipWindow) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> owner(&stream, inflateEnd);
  std::string piece(kMiB, '\0');
  for (int status = Z_OK; status != Z_STREAM_END || !bytes_.empty();) {
    stop_if_interrupted();
    if (status == Z_STREAM_END) inflateReset(&stream);
    const size_t offered = std::min<size_t>(bytes_.size(), kMiB);
    stream.next_in = reinterpret_cast<const Bytef*>(bytes_.data());
    stream.avail_in = offered;
    stream.next_out = reinterpret_cast<Bytef*>(piece.data());
    stream.avail_out = piece.size();
    status = ::inflate(&stream, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END)
      throw error(status == Z_BUF_ERROR ? "is cut short" : "is a damaged gzip file", "copy it again from its source");
    bytes_.remove_prefix(offered - stream.avail_in);
    const size_t made = piece.size() - stream.avail_out;
    if (inflated_.size() + made > kMostInflated)
      throw error(fmt::format("unpacks to more than {}", format_size(kMostInflated)), "unpack it with gunzip first");
    inflated_.append(piece, 0, made);
  }
  bytes_ = inflated_;
}

void File::parse() {
  const std::string_view text = from_next_value(from_next_value(bytes_));
  if (text.empty()) throw error("is empty", "check that the command which wrote it ran to its end");
  if (!text.starts_with('{') && !text.starts_with('[')) throw error("is neither JSON nor a GPU capture", kKnownKinds);
  Parsed first = parse_first_value(text);
  if (first.fault == Fault::kTooDeep)
    throw error(fmt::format("is nested more than {} deep, as no result is", kDeepest), kKnownKinds);
  if (first.fault == Fault::kSyntax) {
    // A recording goes on after a line that a power cut left unfinished.
    Parsed second = parse_first_value(from_next_sample(text));
    if (second.fault != Fault::kNone || !is_sample(second.value)) {
      if (first.ran_out) throw error("is cut short", "copy it again, or repeat the run that wrote it");
      throw error(fmt::format("is not valid JSON at line {}", line_of(bytes_, text.substr(first.length - 1))),
                  "undo the edit there, or copy it again");
    }
    first = std::move(second);
  }
  document_ = std::move(first.value);
  kind_ = kind_of(document_);
  if (kind_ != Kind::kRecording && !first.ran_out) {
    throw error(fmt::format("goes on after its JSON ends at line {}", line_of(bytes_, text.substr(first.length))),
                "keep each result in a file of its own, without other output");
  }
}

Kind File::kind_of(const Json& document) const {
  const std::string schema = schema_of(document);
  if (!schema.starts_with(kSchemaPrefix)) {
    if (document.contains("traceEvents")) return Kind::kPytorchTrace;
    throw error("is JSON of another kind: it has no rackgauge \"schema\"", kKnownKinds);
  }
  const std::vector<std::string_view> parts = split(std::string_view(schema).substr(kSchemaPrefix.size()), '/');
  const auto row = std::ranges::find(kKinds, parts.front(), &Named<Kind>::name);
  if (row == kKinds.end() || row->value == Kind::kCapture || row->value == Kind::kPytorchTrace)
    return Kind::kOtherDocument;
  if (parts.size() != 2 || parts.back() != "1") {
    const bool newer = parts.size() == 2 && parts.back() > "1" && parts.back() < ":";
    throw error(fmt::format("has {} schema, {:.80}; this release reads rackgauge.{}/1",
                            newer ? "a newer" : "an unknown", terminal_text(schema), row->name),
                "upgrade rackgauge to the version that wrote it");
  }
  return row->value;
}

std::string File::description() const {
  if (kind_ == Kind::kRecording) return "an agent recording";
  if (kind_ == Kind::kCapture) return "a GPU capture";
  if (kind_ == Kind::kPytorchTrace) return "a PyTorch trace";
  if (kind_ == Kind::kRgpInfo) return "a GPU capture's summary";
  if (kind_ == Kind::kOtherDocument) return fmt::format("a {:.80} document", terminal_text(schema_of(document_)));
  return fmt::format("a {} result", name_of(kKinds, kind_));
}

void File::require(std::initializer_list<Kind> kinds, const std::string& hint) const {
  if (std::ranges::count(kinds, kind_) == 0) throw error("is of another kind: " + description(), hint);
}

std::string File::for_each_record(const Take& take) const {
  return read([&] {
    if (kind_ == Kind::kRecording) return for_each_sample(take);
    parse_first_value(from_next_value(bytes_), take);
    return std::string();
  });
}

std::string File::for_each_sample(const Take& take) const {
  size_t skipped = 0;
  size_t first_line = 0;
  bool is_cut = false;
  for (std::string_view rest = from_next_value(bytes_); !rest.empty(); rest = from_next_value(rest)) {
    const Parsed sample = parse_first_value(rest);
    if (sample.fault == Fault::kNone && is_sample(sample.value)) {
      // An agent that was upgraded may have added to the file.
      kind_of(sample.value);
      take(sample.value);
      rest.remove_prefix(sample.length);
      continue;
    }
    if (skipped++ == 0) first_line = line_of(bytes_, rest);
    rest = from_next_sample(rest);
    is_cut = sample.fault == Fault::kSyntax && sample.ran_out && rest.empty();
  }
  if (skipped == 0) return {};
  if (skipped == 1 && is_cut) return fmt::format("'{}' is cut short: its last sample is left out", name_);
  return fmt::format("'{}': left out {} that cannot be read, the first at line {}", name_, counted(skipped, "sample"),
                     first_line);
}

Error File::error(std::string_view what, std::string hint) const {
  return Error(fmt::format("'{}' {}", name_, what), std::move(hint));
}

Error File::misshapen(const Json::exception& exception) const {
  const std::string_view cause = exception.what();
  // It starts with the library's name for it, in brackets.
  return error(fmt::format("is not laid out as {} is: {}", description(),
                           terminal_text(trim(cause.substr(cause.find(']') + 1)))),
               "use the file as it was written, or undo the edit");
}

const Json& member(const Json& object, std::string_view key) {
  static const Json kAbsent;
  // at() throws for what is no object.
  return object.is_null() || (object.is_object() && !object.contains(key)) ? kAbsent : object.at(key);
}

std::optional<int64_t> whole_at(const Json& object, std::string_view key) {
  constexpr double kFarthest = 0x1p62;
  const std::optional<double> rough = optional_at<double>(object, key);
  if (!rough) return std::nullopt;
  const Json& value = object.at(key);
  if (value.is_number_integer() && std::abs(*rough) < kFarthest) return value.get<int64_t>();
  return std::llround(std::clamp(*rough, -kFarthest, kFarthest));
}

}  // namespace rackgauge::saved
