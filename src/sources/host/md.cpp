// Software RAID.
#include "sources/registry.h"
#include "sources/rows.h"

namespace rackgauge::sources {
namespace {

constexpr auto kMdFiles = std::to_array<FileRow>({
    {"raid_disks", {"node_md_raid_disks", kGauge, "The disks of the whole array"}},
    {"degraded", {"node_md_degraded", kGauge, "Those that it lacks"}},
});

// The word by which /proc/mdstat names an array's work, and the state that it is given. A reshape has none.
constexpr auto kMdActions = std::to_array<Named<std::string_view>>({{"recovery", "recovering"},
                                                                    {"reshape", "reshape"},
                                                                    {"check", "check"},
                                                                    {"resync", "resync"},
                                                                    {"repair", "resync"}});

// The two numbers of the last "[2/1]" or "(5/10)" that opens with this bracket.
std::pair<std::optional<double>, std::optional<double>> last_fraction(std::string_view line, char open, char close) {
  std::pair<std::optional<double>, std::optional<double>> fraction;
  for (take_until(line, open); !line.empty(); take_until(line, open)) {
    std::string_view second = take_until(line, close);
    const std::optional<double> first = to_number(take_until(second, '/'));
    if (first && to_number(second)) fraction = {first, to_number(second)};
  }
  return fraction;
}

// `members` is like "active raid1 sdb2[2](F) sda2[0]", and `details` the indented lines below it.
void read_array(std::string_view device, std::string_view members, std::string_view details, ScrapeContext& in) {
  std::string_view state = take_word(members);
  double disks = 0;
  double failed = 0;
  double spare = 0;
  bool has_no_redundancy = false;
  for (std::string_view word; !(word = take_word(members)).empty();) {
    has_no_redundancy |= word == "raid0" || word == "linear";
    disks += contains(word, "[") ? 1 : 0;
    failed += contains(word, "(F)") ? 1 : 0;
    spare += contains(word, "(S)") ? 1 : 0;
  }
  const std::string_view sizes = take_line(details);
  const std::optional<double> blocks = to_number(word_at(0, sizes));
  auto [required, active] = last_fraction(sizes, '[', ']');
  if (state == "inactive") required = active = 0;
  // Such an array has no count of its own, and is "broken" once a disk has gone, which older kernels do not mark.
  if (has_no_redundancy)
    std::tie(required, active) = std::pair(disks, disks - std::max(failed, state == "broken" ? 1.0 : 0.0));

  std::optional<double> synced = blocks;
  while (!details.empty()) {
    const std::string_view line = take_line(details);
    const auto* const action =
        std::ranges::find_if(kMdActions, [&](const auto& row) { return contains(line, row.name); });
    if (action == kMdActions.end() || word_at(0, line) == "bitmap:") continue;
    state = action->value;
    // Work that is pending or delayed shows no progress.
    synced = last_fraction(line, '(', ')').first.value_or(0);
  }

  const std::initializer_list<Label> labels = {{"device", device}};
  in.add({"node_md_blocks", kGauge, "The size of each array, in KiB"}, labels, blocks);
  in.add({"node_md_blocks_synced", kGauge, "How much of it is in sync"}, labels, synced);
  in.add({"node_md_disks_required", kGauge, "The disks that it should have"}, labels, required);
  for (const auto& [name, count] : {std::pair{"active", active}, {"failed", failed}, {"spare", spare}})
    in.add({"node_md_disks", kGauge, "Its disks in each state"}, {{"device", device}, {"state", name}}, count);
  for (const char* name : {"active", "check", "inactive", "recovering", "resync"})
    in.add({"node_md_state", kGauge, "1 for its state"}, {{"device", device}, {"state", name}}, state == name ? 1 : 0);
}

}  // namespace

void read_md(ScrapeContext& in) {
  std::string_view rest = in.text(in.proc, "mdstat");
  if (rest.empty()) return;
  while (!rest.empty()) {
    std::string_view line = take_line(rest);
    const std::string_view details = rest;
    while (rest.starts_with(' ') || rest.starts_with('\t')) take_line(rest);
    const std::string_view device = take_word(line);
    if (device != "Personalities" && take_word(line) == ":")
      read_array(device, line, details.substr(0, details.size() - rest.size()), in);
  }
  for (const std::string& device : in.names_in(in.sys, "block")) {
    if (in.exists(in.sys, "block/", device, "/md"))
      add_files(fmt::format("{}block/{}/md/", in.sys, device), kMdFiles, {{"device", device}}, in);
  }
}

}  // namespace rackgauge::sources
