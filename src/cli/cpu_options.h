// What the commands that name events share: cpu, events, metrics, stat and profile.
#pragma once

#include "counting/listings.h"
#include "counting/subject.h"
#include "runner/command.h"

namespace rackgauge::cli {

inline constexpr Nanos kLongestCount = 90 * kDay;

void add_cpuid_option(Options& options, cpu::CatalogSources& sources);
void add_table_options(Options& options, cpu::CatalogSources& sources);
// --tables names a whole tree of inputs, which Files cannot check one by one.
void protect_tables(const cpu::CatalogSources& sources, const Options& options);

// The target, the command and --duration. The last group is "Time".
void add_subject_options(Options& options, cpu::Subject& subject);
// `verb` is "count" or "profile".
void check_subject_options(const Options& options, std::string_view verb);

// The command's status, if there was one.
ExitStatus exit_status_after(const std::optional<CountedCommand>& program, Status status);

}  // namespace rackgauge::cli
