#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/host_list.h"
#include "base/output_file.h"
#include "base/recording_format.h"
#include "base/safe_text.h"
#include "base/text.h"

namespace rackgauge {
namespace {

using Format = FileKind::Format;

struct Ending {
  std::string_view text;
  Format format;
};

// The first of each format is the one to suggest. Endings such as .txt and .log promise no format.
constexpr auto kEndings = std::to_array<Ending>({
    {".json", Format::kJson},        {".jsonl", Format::kJson},    {".csv", Format::kCsv},
    {".html", Format::kHtml},        {".htm", Format::kHtml},      {".hlog", Format::kIntervalLog},
    {".pftrace", Format::kPerfetto}, {".rgp", Format::kCapture},   {".rdf", Format::kCapture},
    {".png", Format::kOther},        {".jpg", Format::kOther},     {".jpeg", Format::kOther},
    {".gif", Format::kOther},        {".svg", Format::kOther},     {".pdf", Format::kOther},
    {".md", Format::kOther},         {".xlsx", Format::kOther},    {".docx", Format::kOther},
    {".toml", Format::kOther},       {".gz", Format::kOther},      {".zst", Format::kOther},
    {".zip", Format::kOther},        {".folded", Format::kFolded}, {".pprof", Format::kPprof},
    {".zstd", Format::kOther},       {".xz", Format::kOther},      {".bz2", Format::kOther},
});

constexpr std::string_view kBlanks = " \t\r\n";
constexpr std::string_view kSchemaPrefix = "rackgauge.";

// Drops blanks and `word` from the front of `text`, if that is how it goes on.
bool take(std::string_view& text, std::string_view word) {
  const std::string_view rest = text.substr(std::min(text.find_first_not_of(kBlanks), text.size()));
  if (!rest.starts_with(word)) return false;
  text = rest.substr(word.size());
  return true;
}

// `members` follows an object's opening brace. Each of our documents begins with its schema.
FileKind kind_of_object(std::string_view members) {
  const bool is_one_line = members.starts_with('"');
  // Older releases of perftest leave their keys unquoted.
  if (take(members, R"("test_info")") || take(members, "test_info")) return FileKind::perftest_json();
  if (!take(members, R"("schema")") || !take(members, ":") || !take(members, "\"")) return FileKind::json("");
  const FileKind kind = FileKind::of_schema(members);
  return is_one_line && kind == FileKind::json("agent") ? FileKind::recording() : kind;
}

std::optional<FileKind> kind_of_table(std::string_view start) {
  if (start.starts_with("# started on ")) return FileKind::csv("stat");
  if (start.starts_with("step,role,")) return FileKind::csv("bench");
  if (start.starts_with("from,to,from_host,")) return FileKind::csv("mesh");
  if (start.starts_with("name,start_ns,duration_ns,") || start.starts_with("CodeObj,Vaddr,"))
    return FileKind::csv("rgp");
  const std::string_view line = start.substr(0, start.find_first_of("\r\n"));
  const bool is_text = std::ranges::none_of(line, [](unsigned char byte) { return byte < ' '; });
  return is_text && line.find(',') != std::string_view::npos ? std::optional(FileKind::csv("")) : std::nullopt;
}

bool is_one_list_of_hosts(std::string_view start) {
  return std::ranges::all_of(trim(start), [](char letter) {
    return is_letter_of_a_host_name(letter) || letter == '[' || letter == ']' || letter == ',';
  });
}

// Each line is "thread;frames weight". A deep stack's line may be longer than all that was read.
bool is_folded_stacks(std::string_view start) {
  constexpr size_t kLongestThread = 64;
  const auto has_thread = [](std::string_view line) {
    const size_t length = line.find(';');
    return length > 0 && length <= kLongestThread &&
           std::ranges::none_of(line, [](unsigned char byte) { return byte < ' '; });
  };
  const auto is_stack = [&](std::string_view line) {
    const size_t blank = line.find_last_not_of("0123456789");
    return has_thread(line) && blank + 1 < line.size() && line[blank] == ' ';
  };
  std::vector<std::string_view> lines = split(start, '\n');
  if (lines.size() <= 1) {
    const bool may_be_code = start.substr(0, start.find(';')).find_first_of("\"<=(") != std::string_view::npos;
    return start.size() == kKindBytes && has_thread(start) && !may_be_code;
  }
  if (lines.back().empty() || start.size() == kKindBytes) lines.pop_back();
  return std::ranges::all_of(lines, is_stack);
}

// RFC 1952: the comment follows a header of 10 bytes, if it is the only optional part.
bool is_our_pprof(std::string_view start) {
  return start.starts_with("\x1F\x8B\x08\x10") && start.size() > 10 && start.substr(10).starts_with(kPprofComment);
}

// Our traces begin with a packet (field 1, and its length as a varint) whose first field is sequence 1 (field 10).
bool is_our_trace(std::string_view start) {
  if (!start.starts_with('\n')) return false;
  const auto* last_of_length =
      std::find_if(start.begin() + 1, start.end(), [](unsigned char byte) { return byte < 0x80; });
  return last_of_length != start.end() && std::string_view(last_of_length + 1, start.end()).starts_with("\x50\x01");
}

}  // namespace

FileKind FileKind::of_schema(std::string_view schema) {
  if (!schema.starts_with(kSchemaPrefix)) return json("");
  schema.remove_prefix(kSchemaPrefix.size());
  return json(schema.substr(0, schema.find_first_not_of("abcdefghijklmnopqrstuvwxyz-")));
}

FileKind FileKind::json(std::string_view name) {
  for (const std::string_view family : {"rgp", "trace"}) {
    if (name.starts_with(fmt::format("{}-", family))) name = family;
  }
  if (name == "events" || name == "metrics") name = "cpu";
  return {Format::kJson, std::string(name)};
}

std::optional<FileKind> FileKind::of_contents(std::string_view start) {
  if (start.starts_with("B00P") || start.starts_with("AMD_RDF ") || start.starts_with("RTA_DATA")) return capture();
  if (starts_with_our_frame(start)) return recording();
  if (is_our_trace(start)) return perfetto();
  if (is_our_pprof(start)) return pprof();
  if (start.starts_with("#[Histogram log")) return interval_log();
  if (take(start, "{")) return kind_of_object(start);
  if (take(start, "[")) return json("");
  if (take(start, "<!DOCTYPE html") || take(start, "<!doctype html") || take(start, "<html")) return html();
  return kind_of_table(start);
}

std::string FileKind::description() const {
  switch (format) {
    case Format::kJson:
      if (*this == recording()) return "an agent's recording";
      return variety.empty() ? "another program's JSON" : fmt::format("the JSON of {}", variety);
    case Format::kCsv:
      if (variety == "stat") return "the counts of stat";
      return variety.empty() ? "other text" : fmt::format("the CSV of {}", variety);
    case Format::kHtml:
      return "an HTML page";
    case Format::kIntervalLog:
      return "an HdrHistogram log";
    case Format::kPerfetto:
      return "a Perfetto trace";
    case Format::kCapture:
      return "a GPU capture";
    case Format::kHostList:
      return "a list of hosts";
    case Format::kFolded:
      return "folded stacks";
    case Format::kPprof:
      return "a pprof profile";
    case Format::kOther:
      break;
  }
  return "something else";
}

void check_kind_of_output(const FileKind& output, std::string_view name, std::string_view old_start) {
  const std::string ending = to_lower(std::filesystem::path(name).extension().native());
  const auto* promised = std::ranges::find(kEndings, ending, &Ending::text);
  const bool has_own_ending = promised != kEndings.end() && promised->format == output.format;
  const bool is_named_as_output = has_own_ending && (ending != ".jsonl" || output == FileKind::recording());

  // Almost any word could be a list of hosts, and a thread's name can begin like any format. So only an output of
  // those kinds takes a file for one.
  const bool replaces_its_like = (output == FileKind::host_list() && is_one_list_of_hosts(old_start)) ||
                                 (output == FileKind::folded() && is_folded_stacks(old_start));
  const std::optional<FileKind> old = replaces_its_like ? output : FileKind::of_contents(old_start);
  const bool is_empty = old_start.find_first_not_of(kBlanks) == std::string_view::npos;
  if (!is_empty && (old ? *old != output : !is_named_as_output)) {
    throw usage_error(fmt::format("'{}' holds {}, so rackgauge will not overwrite it with {}", terminal_text(name),
                                  old.value_or(FileKind{Format::kOther}).description(), output.description()),
                      "name another file, or remove this one first");
  }
  // A pprof profile is gzipped, and often named .pb.gz. Neither that ending nor a recording's .zst gives leave to
  // replace an archive.
  const bool is_rightly_named_gzip = output == FileKind::pprof() && ending == ".gz";
  const bool is_rightly_named_zstd = output == FileKind::recording() && is_named_as_zstd(name);
  if (promised != kEndings.end() && !has_own_ending && !is_rightly_named_gzip && !is_rightly_named_zstd) {
    const auto* own = std::ranges::find(kEndings, output.format, &Ending::format);
    throw usage_error(
        fmt::format("'{}' ends in {}, and the output is {}", terminal_text(name), ending, output.description()),
        fmt::format("end the name in {}", own == kEndings.end() ? ".txt" : own->text));
  }
}

}  // namespace rackgauge
