// What `cpu`, `events`, `metrics` and `stat` have in common.
#pragma once

#include <initializer_list>

#include "cli/common_options.h"
#include "runner/console.h"
#include "view/text/cpu/listings.h"

namespace rackgauge::cli {

OldOption cpuid_option();
OldOption tables_option();
OptionGroup json_options();

cpu::CatalogSources sources_from(const Arguments& arguments);
// Every value of a flag that may repeat and take comma lists.
std::vector<std::string> names_from(const Arguments& arguments, const std::string& flag);

// Warns of what is damaged, and if --tables has nothing for this CPU.
void warn_about_tables(const cpu::Catalog& catalog, const Arguments& arguments, std::span<const cpu::Problem> problems);
// Does that if `work` fails, since a name may be unknown only because its file is damaged.
void looking_up(const cpu::Catalog& catalog, const Arguments& arguments, const std::function<void()>& work);
// Warns, and gives the listing a failure if it was to show everything and could not.
void conclude(Listing& listing, const Arguments& arguments);

ExitStatus show(const std::optional<OutputFile>& json, const std::function<std::string(Style)>& text,
                const std::function<std::string()>& document, const std::optional<Error>& failure = {});

// If `work` fails for any cause but wrong usage, --json still gets a document.
ExitStatus with_json(const Arguments& arguments, std::string_view command, std::initializer_list<const char*> lists,
                     ExitStatus (*work)(const Arguments&, const std::optional<OutputFile>&));

}  // namespace rackgauge::cli
