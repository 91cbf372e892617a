// The `rgp` family, and `trace rgp`.

#include "agent/traces/mesa_trigger.h"
#include "capture/info.h"
#include "capture/isa.h"
#include "capture/write.h"
#include "rgp/limits.h"
#include "runner/runner.h"
#include "view/csv/csv.h"
#include "view/html/report.h"
#include "view/text/print.h"

namespace rackgauge::cli {
namespace {

constexpr const char* kInfoExamples = R"(Examples:
  rackgauge rgp info frame.rgp
  rackgauge rgp info captures/ --json all.json

Exits with status 1 if part of a file could not be read. The rest is still shown.)";

constexpr const char* kIsaExamples = R"(Examples:
  rackgauge rgp isa frame.rgp
  rackgauge rgp isa frame.rgp --csv lines.csv --html listing.html
  rackgauge rgp isa se0.att se1.att --code-object kernel.hsaco

The command needs libLLVM, and a capture with instruction timing. Exits with status 1 if no wave could be followed.)";

constexpr const char* kCheckExamples = R"(Examples:
  rackgauge rgp check frame.rgp
  rackgauge rgp check captures/ --json -

Exits with status 1 if any problem is an error, and with status 0 if there are only warnings.)";

constexpr const char* kRepairExamples = R"(Examples:
  rackgauge rgp repair frame.rgp -o repaired.rgp
  rackgauge rgp repair frame.rgp -o repaired.rgp --shader-clock 2200MHz --memory-clock 945MHz

The command repairs zero and placeholder clocks, missing padding, wrong offsets and sizes, and a truncated end. It
changes nothing else. If an error would remain, it writes nothing and exits with status 1.)";

constexpr const char* kExportExamples = R"(Examples:
  rackgauge rgp export frame.rgp -o frame.pftrace
      A trace to open in Perfetto's UI or query with its trace processor.
  rackgauge rgp export frame.rgp --format csv -o dispatches.csv
  rackgauge rgp export frame.rgp --format json --rows waves -o -

Exits with status 1 if part of the file could not be read. The rest is still written.)";

constexpr const char* kPackExamples = R"(Examples:
  rackgauge rgp pack d0_se*.bin --code-object kernel.hsaco -o frame.rgp
  rackgauge rgp pack se0.att se1.att --code-object kernel.co@0x7f0000200000 --shader-clock 2100MHz -o frame.rgp

A stream's shader engine is the number after "se" or "shader_engine_" in its name, or else its place in the list.
If the first file is a capture, the others are added to a copy of it.
Without --shader-clock, the shader clock is recovered from the streams. A clock that is neither given nor recovered
is set to the highest level of this machine's AMD GPU. Without such a GPU it is set to 1 GHz, with a warning.)";

constexpr const char* kTraceRgpExamples = R"(Examples:
  MESA_VK_TRACE=rgp MESA_VK_TRACE_TRIGGER=/tmp/trigger ./game &
  rackgauge trace rgp --pid $! -o frame.rgp
  rackgauge trace rgp --trigger /tmp/trigger

Run the command as the user who runs the program. No agent is needed. The file that Mesa writes is not changed.)";

constexpr uint64_t kMostTop = 1000;
constexpr uint64_t kMostSlices = 100'000'000;
constexpr const char* kCodeObjectHelp = "A code object that the capture lacks, and its load address; may repeat";
constexpr uint64_t kHighestCard = 1023;

uint64_t parse_clock(std::string_view text) {
  std::string_view number = trim(text);
  if (to_lower(number).ends_with("hz")) number.remove_suffix(2);
  const auto refusal = [&] {
    return usage_error(fmt::format("'{}' is not a GPU's clock", text),
                       "give 1 MHz to 20 GHz, like 2500MHz, 2.5GHz or 2500000000");
  };
  double hz = 0;
  try {
    hz = parse_rate(number);
  } catch (const Error&) {
    throw refusal();
  }
  if (hz < rgp::limits::kMinClockHz || hz > rgp::limits::kMaxClockHz) throw refusal();
  return std::llround(hz);
}

capture::CodeObjectFile parse_code_object(std::string_view text) {
  constexpr std::string_view kSeparator = "@0x";
  const size_t at = text.rfind(kSeparator);
  if (at == std::string_view::npos) return {std::string(text)};
  const std::optional<uint64_t> address = parse_number<uint64_t>(text.substr(at + kSeparator.size()), 16);
  if (!address)
    throw usage_error(fmt::format("'{}' does not end in an address", text), "write it like kernel.co@0x7f0000200000");
  return {std::string(text.substr(0, at)), *address};
}

void add_clock(Options& options, const char* name, uint64_t& hz, const char* help) {
  options.add(name, hz, Parser<uint64_t>{"HZ", parse_clock}, help);
}

void add_timing_clock(Options& options, uint64_t& hz) {
  add_clock(options, "--shader-clock", hz, "The shader clock for traces without real-time tokens, like 2200MHz");
}

void add_written_clocks(Options& options, capture::WritePlan& plan) {
  options.group("Clocks");
  add_clock(options, "--shader-clock", plan.shader_hz, "Write this shader clock, like 2500MHz");
  add_clock(options, "--memory-clock", plan.memory_hz, "Write this memory clock, like 1249MHz");
}

Option& add_output(Options& options, capture::NamedOutput& output, const char* help) {
  return options.add("--output", output.name, parsers::text("OUT"), help).with_letter('o');
}

void open_output(capture::NamedOutput& output, Files& files, const FileKind& kind = FileKind::capture()) {
  output.file = &files.writes("--output", output.name, kind);
}

void add_code_objects(Options& options, std::vector<capture::CodeObjectFile>& code_objects, const char* help) {
  options.add_many("--code-object", code_objects, Parser<capture::CodeObjectFile>{"ELF[@0xADDRESS]", parse_code_object},
                   help);
}

void read_code_objects(const std::vector<capture::CodeObjectFile>& code_objects, Files& files) {
  for (const capture::CodeObjectFile& code_object : code_objects) files.reads(code_object.name);
}

bool has_figures(const RgpIsaResult& result) { return result.traced_waves > 0; }

void add_captures_argument(Options& options, std::vector<std::string>& paths) {
  options.add_many("FILE", paths, parsers::text("FILE"), "Captures, bare streams, or directories of them").required();
}

void expand_folders(std::vector<std::string>& paths, Files& files) {
  paths = capture::find_captures(paths);
  for (const std::string& path : paths) files.reads(path);
}

void complete_export(capture::ExportPlan& plan, Options& options, Files& files) {
  using Format = capture::ExportFormat;
  read_code_objects(plan.code_objects, files);
  if (const std::string name = to_lower(plan.output.name); !options.given("--format"))
    plan.format = name.ends_with(".csv") ? Format::kCsv : name.ends_with(".json") ? Format::kJson : Format::kPerfetto;
  if (plan.format != Format::kPerfetto && options.given("--instructions"))
    throw usage_error("--instructions applies only to a Perfetto trace",
                      "'rackgauge rgp isa --csv FILE' lists instructions");
  if (plan.format != Format::kPerfetto)
    return open_output(plan.output, files, plan.format == Format::kCsv ? FileKind::csv("rgp") : FileKind::json("rgp"));
  if (options.given("--rows"))
    throw usage_error("--rows does not apply to a Perfetto trace, which has both", "add --format csv or --format json");
  open_output(plan.output, files, FileKind::perfetto());
}

struct TraceRgpPlan : capture::WritePlan {
  std::optional<pid_t> pid;
  std::string trigger;
  std::optional<std::filesystem::path> folder;
  Nanos timeout = kMinute;
  SystemFiles system_files;
};

void declare_trace_rgp(Options& options, TraceRgpPlan& plan) {
  Parser<uint64_t> pid = parsers::count(1, INT32_MAX);
  pid.placeholder = "PID";
  options.add("--pid", plan.pid, pid, "The program to capture; its environment names its trigger file")
      .with_letter('p');
  options.add("--trigger", plan.trigger, parsers::text("FILE"), "The program's trigger file, instead of --pid");
  options.add("--folder", plan.folder, parsers::folder(), "The directory in which the driver writes the capture")
      .with_default("the program's /tmp");
  options.add("--timeout", plan.timeout, parsers::time(kMillisecond, kDay), "Give up after this long");
  add_output(options, plan.output, "The repaired copy")
      .with_default("NAME.repaired.rgp beside the capture, if anything needs repair");
  add_written_clocks(options, plan);
  add_system_file_options(options, plan.system_files);
}

void complete_trace_rgp(TraceRgpPlan& plan, Options& options, Files& files) {
  options.refuse_together("--pid", "--trigger", "give one of them");
  if (!plan.pid && !options.given("--trigger"))
    throw usage_error("there is no program to capture", "give its --pid, or its --trigger file");
  if (options.given("--output")) open_output(plan.output, files);
}

void run_trace_rgp(const TraceRgpPlan& plan, TraceRgpResult& result, Runner& runner) {
  agent::MesaTrigger trigger =
      plan.pid ? agent::MesaTrigger::of_process(*plan.pid, plan.system_files) : agent::MesaTrigger{plan.trigger};
  trigger.folder = plan.folder.value_or(trigger.folder);
  result.capture = trigger.capture(plan.timeout);
  check_and_repair(plan, result, runner);
}

}  // namespace

Command trace_rgp_command() {
  return make_command<TraceRgpPlan, TraceRgpResult>({
      .info = {"trace rgp", "Make a running Mesa program write a GPU capture, then check and repair it",
               kTraceRgpExamples},
      .declare = declare_trace_rgp,
      .complete = complete_trace_rgp,
      .run = run_trace_rgp,
      .print = print,
  });
}

void add_rgp_commands(std::vector<Command>& commands) {
  commands.push_back(make_command<capture::InfoPlan, RgpInfoResult>({
      .info = {"rgp info", "Summarise a GPU capture, and show where its time went", kInfoExamples},
      .declare =
          [](Options& options, auto& plan) {
            add_captures_argument(options, plan.files);
            options.add("--top", plan.longest, parsers::count(1, kMostTop),
                        "How many of the longest dispatches and barriers to show");
            add_timing_clock(options, plan.shader_hz);
          },
      .complete =
          [](auto& plan, Options& options, Files& files) {
            expand_folders(plan.files, files);
            plan.is_one_file = plan.files.size() == 1 && plan.files == options["FILE"].typed;
            if (options.given("--json")) plan.listed_dispatches = rgp::limits::kMaxListedDispatches;
          },
      .run = [](const auto& plan, auto& result, Runner& runner) { summarise(plan, result, runner); },
      .print = print,
  }));
  commands.push_back(make_command<capture::IsaPlan, RgpIsaResult>({
      .info = {"rgp isa", "Show how much of each kernel's time each instruction took", kIsaExamples},
      .declare =
          [](Options& options, auto& plan) {
            options.add_many("FILE", plan.files, parsers::text("FILE"), "A capture, or bare streams")
                .required()
                .input();
            add_code_objects(options, plan.code_objects, kCodeObjectHelp);
            options.add("--top", plan.top, parsers::count(1, kMostTop),
                        "How many kernels to show, and how many lines of each");
          },
      .complete = [](auto& plan, Options&, Files& files) { read_code_objects(plan.code_objects, files); },
      .run = [](const auto& plan, auto& result, Runner& runner) { profile_instructions(plan, result, runner); },
      .print = print,
      .outputs =
          {{"--csv", "Write a row for each line, in rocprofv3's columns", FileKind::csv("rgp"), write_csv, has_figures},
           {"--html", "One page with the annotated listing, as 'report' writes it", FileKind::html(),
            [](const RgpIsaResult& result, const Sink& sink) { sink(html::report_of_listings(result)); }, has_figures}},
  }));
  commands.push_back(make_command<std::vector<std::string>, RgpCheckResult>({
      .info = {"rgp check", "List the problems of a GPU capture, and how to fix each", kCheckExamples},
      .declare = add_captures_argument,
      .complete = [](auto& paths, Options&, Files& files) { expand_folders(paths, files); },
      .run = [](const auto& paths, auto& result, Runner& runner) { capture::check(paths, result, runner); },
      .print = print,
  }));
  commands.push_back(make_command<capture::RepairPlan, RgpRepairResult>({
      .info = {"rgp repair", "Write a repaired copy of a GPU capture", kRepairExamples},
      .declare =
          [](Options& options, auto& plan) {
            options.add("FILE", plan.file, parsers::text("FILE"), "A capture").required().input();
            add_output(options, plan.output, "The repaired copy").required();
            add_written_clocks(options, plan);
          },
      .complete = [](auto& plan, Options&, Files& files) { open_output(plan.output, files); },
      .run = [](const auto& plan, auto& result, Runner& runner) { repair(plan, result, runner); },
      .print = print,
  }));
  commands.push_back(make_command<capture::ExportPlan, RgpExportResult>({
      .info = {"rgp export", "Turn a GPU capture into a Perfetto trace, CSV or JSON", kExportExamples},
      .declare =
          [](Options& options, auto& plan) {
            options.add("FILE", plan.file, parsers::text("FILE"), "A capture or a bare stream").required().input();
            add_output(options, plan.output, "The file to write; '-' is standard output").required();
            options.add("--format", plan.format, parsers::one_of(capture::kExportFormats), "The output format")
                .with_default("perfetto, unless OUT ends in .csv or .json");
            options.add("--rows", plan.rows, parsers::one_of(capture::kExportRows),
                        "What the rows of csv and json describe");
            options.add("--instructions", plan.instructions, parsers::count(0, kMostSlices),
                        "Draw at most this many instructions per shader engine; 0 leaves them out");
            add_code_objects(options, plan.code_objects, kCodeObjectHelp);
            add_timing_clock(options, plan.shader_hz);
          },
      .complete = complete_export,
      .run = [](const auto& plan, auto& result, Runner& runner) { export_capture(plan, result, runner); },
      .print = print,
  }));
  commands.push_back(make_command<capture::PackPlan, RgpPackResult>({
      .info = {"rgp pack", "Build a GPU capture from bare streams", kPackExamples},
      .declare =
          [](Options& options, auto& plan) {
            options.add_many("STREAM", plan.streams, parsers::text("STREAM"), "Bare SQTT streams").required().input();
            add_output(options, plan.output, "The capture to write").required();
            add_code_objects(options, plan.code_objects,
                             "A code object that names the dispatches, and its load address; may repeat");
            add_written_clocks(options, plan);
            options
                .add("--card", plan.card, parsers::count(0, kHighestCard),
                     "The GPU in /sys/class/drm to take clocks from")
                .with_default("the first that reports clocks");
            add_system_file_options(options, plan.system_files);
          },
      .complete =
          [](auto& plan, Options&, Files& files) {
            read_code_objects(plan.code_objects, files);
            open_output(plan.output, files);
          },
      .run = [](const auto& plan, auto& result, Runner& runner) { pack(plan, result, runner); },
      .print = print,
  }));
}

}  // namespace rackgauge::cli
