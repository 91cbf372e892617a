// The text view of each result, which serves both its command and `show`.
#pragma once

#include "result/agent.h"
#include "result/bench/result.h"
#include "result/compare.h"
#include "result/cpu.h"
#include "result/doctor.h"
#include "result/link/result.h"
#include "result/mesh/result.h"
#include "result/profile.h"
#include "result/rgp_isa.h"
#include "result/saved_file.h"
#include "result/timeline.h"
#include "view/text/terminal.h"

namespace rackgauge {

// The outcome followed by `headline`, if there is an outcome, and then each finding with its remedy. Nothing is cut
// short.
std::string judgement_text(const Judgement& judgement, std::string_view headline, Style style);

// `words` broken into indented lines, to follow a label that ends at `column`.
std::string wrapped(std::string_view words, size_t column);

// The heading, the steps as they finish, what explains them, and last the answer. Each missed limit is also a warning.
void print(const BenchResult& result, Terminal& terminal);

// A curve in text: response time, on a log scale, against achieved bandwidth, with the knee marked. The lines are of
// the quiet figures if there are any.
// Untimed steps are drawn as achieved against offered rate. Empty if there are not two points.
std::string draw_chart(const BenchResult& run, const Curve& curve, Style style);

// A line on the curve's peak, if it has one.
std::string peak_text(const BenchResult& result, const Curve& curve, Style style);

// A line or two on the curve's knee or SLO, whichever was looked for.
std::string curve_text(const BenchResult& result, const Curve& curve, Style style);

// "device mlx5_0; mtu_bytes 4096".
std::string link_text(const LinkEntries& link);
// The same in lines for a heading, with what both ends have alike given once.
std::string link_lines(const LinkEntries& link);

// The outcome and the findings, then the figures, and last the verdict. The errors and the verdict are whole. The
// rest is bounded whatever the size of the job, by leaving out entries that the JSON has. It prints nothing for a job
// that did not start.
// It has no colour, since mpirun gives ranks a terminal even when its own output is a file.
void print(const MeshResult& result, Terminal& terminal);
// The paths of the focus, for a rack that is small enough. Otherwise empty.
std::string draw_matrix(const MeshResult& result);

// A row for each run as it finishes, the curve, and last the answer and the verdict.
void print(const LinkResult& result, Terminal& terminal);

void print(const compare::CompareResult& result, Terminal& terminal);

void print(const DoctorResult& result, Terminal& terminal);

void print(const CpuResult& result, Terminal& terminal);
void print(const EventsResult& result, Terminal& terminal);
void print(const MetricsResult& result, Terminal& terminal);
// The intervals as they come, then the totals, then each reason and remedy once.
void print(const StatResult& result, Terminal& terminal);

// The top functions; with --off-cpu the longest waits and the threads' times; and the notes.
void print(const ProfileResult& result, Terminal& terminal);

// The tables' faults are the first part of a view, and go to standard error.
void warn_of_tables(const EventTables& tables, Terminal& terminal);

// "The command took 1.20 s in user mode and 30.0 ms in the kernel, and exited with 0."
std::string describe_command(const CountedCommand& command);

// "1,234,567", "0.4213", "1.25 ms": a count in full, anything else to four digits.
std::string format_figure(double value, std::string_view unit);

// Every series, and then the sources' states. A recorded line is headed by its host and time.
void print(const AgentSample& sample, Terminal& terminal);

void print(const TraceListResult& result, Terminal& terminal);
void print(const TracePytorchResult& result, Terminal& terminal);

// The lines that head a capture's summary, by their labels: its file, device, clocks, time and work.
Dictionary<std::string> describe_capture(const RgpSummary& capture);

// "4 waves followed of 1024 launched; 3000 cycles a wave; instruction set gfx1100".
std::string describe_kernel(const RgpIsaKernel& kernel);
void warn_of_problems(const std::vector<RgpProblem>& problems, Terminal& terminal);

// The text of the `rgp` commands and of `trace rgp`.
void print(const RgpInfoResult& result, Terminal& terminal);
void print(const RgpIsaResult& result, Terminal& terminal);
void print(const RgpCheckResult& result, Terminal& terminal);
void print(const RgpRepairResult& result, Terminal& terminal);
void print(const RgpExportResult& result, Terminal& terminal);
void print(const RgpPackResult& result, Terminal& terminal);
void print(const TraceRgpResult& result, Terminal& terminal);
// No command prints these two, so they are only counted.
void print(const RgpDispatchesResult& result, Terminal& terminal);
void print(const RgpWavesResult& result, Terminal& terminal);

// How each input was aligned.
void print(const TimelineResult& result, Terminal& terminal);

// "`file` (bench on node7)", fit for a terminal.
std::string input_title(const TimelineInput& input, std::string_view file);

// Prints any saved result through the view that its command used. Throws if the file is no result of ours.
void print_saved(const SavedFile& file, const Terminal& terminal, ScanReader read_scan);

}  // namespace rackgauge
