#include "mesh/judge.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "base/text.h"
#include "base/units.h"
#include "mesh/wording.h"

namespace rackgauge::mesh {
namespace {

// More suspects than this with one defect on one rail are taken to have one cause.
constexpr size_t kMostSeparateFindings = 3;

// Host and adapter names, each once, in the order in which they were added.
class Subjects {
 public:
  explicit Subjects(const Fleet& fleet) : fleet_(fleet) {}

  void add_host(Rank rank) { add(fleet_.node(rank).host.name); }
  // Without the port's number.
  void add_device(std::string_view label) { add(std::string(label.substr(0, label.find(':')))); }
  std::vector<std::string> take() { return std::move(names_); }

 private:
  void add(const std::string& name) {
    if (!name.empty() && known_.insert(name).second) names_.push_back(name);
  }

  const Fleet& fleet_;
  std::set<std::string> known_;
  std::vector<std::string> names_;
};

std::string remedy_for(const Suspect& suspect, bool has_common_cause) {
  switch (suspect.defect) {
    case Defect::kRailDown:
      return fmt::format("check {}; if the rail is not meant to be in use there, choose the others with --device",
                         has_common_cause ? "the rail's switches, and then each port's cable, state and address"
                                          : "the port's cable and switch port, its state and its address");
    case Defect::kFlapping:
      return has_common_cause
                 ? "look in the switches' logs for a restart, or for a link between them that went down"
                 : "reseat or change the cable and its transceivers, and read the switch port's log and dmesg";
    case Defect::kFailed:
      return "run 'rackgauge doctor' there, and 'rackgauge bench' with the same flags";
    case Defect::kLostRank:
      return "look for a crash or a hang there, or run again without that host";
    case Defect::kBusyHost:
      return "stop the other work there, or give the rank CPUs of its own, and run again";
    case Defect::kPortRate:
      return "check the cable, the transceivers and the speed that is set at both ends";
    default:
      break;
  }
  if (!suspect.is_node() || suspect.partial) return "check the switches, uplinks and routes that those paths take";
  if (has_common_cause) {
    return fmt::format("check what those nodes share: a switch, its settings, firmware{}",
                       suspect.defect == Defect::kMissedLimit ? "; and that the flags allow the limit to be met" : "");
  }
  return "take the node out of service, and check its adapter, cable and switch port";
}

class Judge {
 public:
  explicit Judge(const Survey& survey) : survey_(survey), fleet_(survey.fleet), everyone_(fleet_.size()) {
    std::iota(everyone_.begin(), everyone_.end(), 0);
  }

  Judgement run() && {
    add_failure();
    add_suspects();
    for (const SlowRail& slow : survey_.verdicts.slow_rails) add_slow_rail(slow);
    for (size_t rail = 0; rail < fleet_.rails().size(); ++rail) add_port_rates(rail);
    add_doubtful_rails();
    for (size_t rail = 0; rail < fleet_.rails().size(); ++rail) add_arp_flux(rail);
    if (survey_.failure) {
      add_timeouts();
    } else {
      // What is wrong with the measurements themselves matters only on a rail that would otherwise pass.
      for (size_t rail = 0; rail < fleet_.rails().size(); ++rail) {
        if (!rails_with_findings_.contains(rail)) add_doubts(rail);
      }
      add_unproven_loss();
      if (judgement_.findings.empty()) add_gaps();
    }
    judgement_.outcome = Outcome::kPass;
    if (!judgement_.findings.empty())
      judgement_.outcome =
          judgement_.findings.front().severity == Severity::kError ? Outcome::kFail : Outcome::kInconclusive;
    return std::move(judgement_);
  }

 private:
  std::string rail_name(size_t rail) const {
    const std::string& name = fleet_.rails()[rail].name;
    return name.empty() ? "the rail" : name;
  }

  // Its subjects are those ranks, and their ports on that rail.
  void add_on_rail(size_t rail, std::span<const Rank> ranks, Finding finding) {
    Subjects subjects(fleet_);
    for (const Rank rank : ranks) subjects.add_host(rank);
    for (const Rank rank : ranks) subjects.add_device(fleet_.rails()[rail].label_of(rank));
    finding.subjects = subjects.take();
    judgement_.add(std::move(finding));
    rails_with_findings_.insert(rail);
  }

  void add_failure() {
    if (!survey_.failure) return;
    const Error& error = *survey_.failure;
    const bool interrupted = error.kind() == ErrorKind::kInterrupted;
    Subjects subjects(fleet_);
    for (const Rank rank : interrupted || survey_.waiting_for.empty() ? everyone_ : survey_.waiting_for) {
      if (rank < fleet_.size()) subjects.add_host(rank);
    }
    judgement_.add({interrupted ? "interrupted" : "run-failed", interrupted ? Severity::kWarning : Severity::kError,
                    error.what(), error.hint().empty() ? "run it again, to its end" : error.hint(), subjects.take()});
  }

  void add_suspects() {
    const std::vector<Suspect> all = merged(survey_.verdicts.by_rail, true);
    std::map<std::tuple<Defect, uint8_t, bool, bool>, std::vector<const Suspect*>> groups;
    for (const Suspect& suspect : all) {
      // The failure's own finding names a lost rank.
      if (suspect.defect != Defect::kLostRank)
        groups[{suspect.defect, suspect.rail, !suspect.is_node(), suspect.partial}].push_back(&suspect);
    }
    for (const Suspect& suspect : survey_.verdicts.by_rail) rails_with_findings_.insert(suspect.rail);
    for (const auto& [key, group] : groups) {
      const Suspect& first = *group.front();
      const bool has_one_cause = group.size() > kMostSeparateFindings || first.partial ||
                                 first.defect == Defect::kRailDown || 2 * group.size() > fleet_.size();
      if (has_one_cause) {
        add_group(group);
      } else {
        for (const Suspect* const& suspect : group) add_group({&suspect, 1});
      }
    }
  }

  void add_group(std::span<const Suspect* const> group) {
    const Suspect& first = *group.front();
    Subjects subjects(fleet_);
    std::set<Rank> partners;
    for (const Suspect* suspect : group) {
      for (const Rank rank : suspect->ranks) subjects.add_host(rank);
      partners.insert(suspect->bad_partners.begin(), suspect->bad_partners.end());
    }
    for (const Rank rank : partners) subjects.add_host(rank);
    for (const Suspect* suspect : group) {
      for (const std::string& device : suspect->devices) subjects.add_device(device);
    }
    std::string message = fmt::format("{}: {}", name_with_devices(fleet_, first), case_against(first));
    if (first.defect == Defect::kRailDown) {
      message = fmt::format("{} is down on {} of {} ranks: {}", rail_name(first.rail), group.size(), fleet_.size(),
                            some_of(group.size(), [&](size_t index) { return group[index]->reason; }));
    } else if (group.size() > 1) {
      message = fmt::format("{} fall short alike: {}; the first: {}",
                            counted(group.size(), first.is_node() ? "node" : "link"), names_of(fleet_, group),
                            case_against(first));
    }
    if (!partners.empty()) {
      message += fmt::format("; only the paths with {} are bad, so the fault may lie between them",
                             names_of(fleet_, std::vector(partners.begin(), partners.end())));
    }
    judgement_.add({std::string(name_of(kDefects, first.defect)), Severity::kError, message,
                    remedy_for(first, group.size() > 1), subjects.take()});
  }

  void add_slow_rail(const SlowRail& slow) {
    const double line = static_cast<double>(slow.line_bits_per_s) / 8;
    Finding finding{
        "below-line-rate", Severity::kError,
        fmt::format("even the best pairs of {} carry only {}, {:.2g}% of their ports' {}", rail_name(slow.rail),
                    format_bit_rate(slow.bytes_per_s), 100 * slow.bytes_per_s / line, format_bit_rate(line)),
        "check the switches, their uplinks and any rate limits; if this is all that the rail should "
        "carry, say so with --require 'bw>...'"};
    if (slow.kind == SlowRail::Kind::kOnlyInScan) {
      finding.severity = Severity::kWarning;
      finding.message += ", but a pair by itself was faster afterwards";
      finding.remedy =
          "run again; if the fabric is oversubscribed, test fewer pairs at a time with --parallel, or "
          "give the expected share with --require 'bw>...'";
    } else if (slow.kind == SlowRail::Kind::kHostsBusy) {
      finding = {"busy-host", Severity::kWarning, finding.message + ", while the hosts waited for CPUs",
                 "stop the other work on the hosts, and run again"};
    } else if (slow.kind == SlowRail::Kind::kSaturated) {
      finding = {
          "saturated", Severity::kWarning,
          fmt::format("even the best pairs of {} carry only {} of the {} that they are offered", rail_name(slow.rail),
                      format_bit_rate(slow.bytes_per_s), format_bit_rate(slow.offered_bytes_per_s)),
          "offer less, or add --threads or --depth; if the rail should carry that much, check its switches"};
    }
    add_on_rail(slow.rail, everyone_, std::move(finding));
  }

  // A load that the CPUs bound does not show that a port came up at a lower rate.
  void add_port_rates(size_t rail) {
    if (survey_.tolerance.bandwidth_ratio == 0) return;
    const auto rate_at = [&](Rank rank) { return fleet_.rails()[rail].ports[rank].value_or(Port()).bits_per_s; };
    const uint64_t fastest = rate_at(std::ranges::max(everyone_, {}, rate_at));
    std::set<Rank> slower;
    for (const Rank rank : everyone_) {
      if (rate_at(rank) > 0 && rate_at(rank) < fastest) slower.insert(rank);
    }
    // One faster port among many may be a storage or login node's.
    const bool is_certain = slower.size() == 1 || std::ranges::count(everyone_, fastest, rate_at) > 1;
    for (const Suspect& suspect : survey_.verdicts.by_rail) {
      if (suspect.rail == rail && suspect.defect == Defect::kPortRate) slower.erase(suspect.ranks.front());
    }
    if (slower.empty()) return;
    const std::vector ranks(slower.begin(), slower.end());
    const auto in_words = [](uint64_t rate) { return format_bit_rate(static_cast<double>(rate) / 8); };
    const std::string ports = some_of(ranks.size(), [&](size_t index) {
      return fmt::format("{} on {}", in_words(rate_at(ranks[index])), fleet_.name_of(ranks[index]));
    });
    add_on_rail(rail, ranks,
                {"port-rate", is_certain ? Severity::kError : Severity::kWarning,
                 fmt::format("{} runs at {}, and elsewhere at {}", rail_name(rail), ports, in_words(fastest)),
                 "check the cables, the transceivers and the speed that is set at both ends; test hosts that are "
                 "meant to differ in separate jobs"});
  }

  void add_doubtful_rails() {
    for (const SkippedRail& rail : fleet_.skipped_rails()) {
      if (rail.reason != SkippedRail::Reason::kFewHosts) continue;
      Subjects subjects(fleet_);
      for (const Rank rank : everyone_) subjects.add_host(rank);
      subjects.add_device(rail.name);
      judgement_.add({"untested", Severity::kWarning,
                      fmt::format("{} was not tested: it is set up only on {}, and the other hosts may have lost it",
                                  rail.name, names_of(fleet_, rail.ranks)),
                      "name the rails that all hosts should have with --device", subjects.take()});
    }
  }

  void add_arp_flux(size_t rail) {
    const std::vector<Rank> ranks = fleet_.rails()[rail].with_arp_flux();
    if (ranks.empty()) return;
    add_on_rail(rail, ranks,
                {"arp-flux", Severity::kWarning,
                 fmt::format("on {}, another interface in the subnet of {} may answer ARP for it and take its traffic, "
                             "so the rail's paths were not judged",
                             names_of(fleet_, ranks), rail_name(rail)),
                 "give each rail a subnet of its own, or set net.ipv4.conf.all.arp_ignore=1 and arp_announce=2, route "
                 "by source address, and flush the neighbour tables"});
  }

  // A run that ended early has not accounted for them, but every timeout fails a rack.
  void add_timeouts() {
    if (survey_.failure->kind() != ErrorKind::kInterrupted) return;
    std::map<uint8_t, std::set<Rank>> ends;
    for (const Cell& cell : survey_.cells.all) {
      const Path& path = cell.path;
      if (cell.status == CellStatus::kTimeout && !rails_with_findings_.contains(path.rail))
        ends[path.rail].insert({path.from, path.to});
    }
    for (const auto& [rail, set] : ends) {
      const std::vector ranks(set.begin(), set.end());
      add_on_rail(rail, ranks,
                  {"unreachable", Severity::kError,
                   fmt::format("paths of {} between {} timed out", rail_name(rail), names_of(fleet_, ranks)),
                   "run it again, to its end, to have the node or link named"});
    }
  }

  void add_doubts(size_t rail) {
    if (const auto found = survey_.verdicts.recovered.find(rail); found != survey_.verdicts.recovered.end()) {
      add_on_rail(rail, found->second,
                  {"unstable", Severity::kWarning,
                   fmt::format("{} fell short with most partners on {} in the scan, but not in the retests",
                               names_of(fleet_, found->second), rail_name(rail)),
                   "run again; if it recurs, look for other traffic or other work there"});
    }
    for (const auto& [series, norm] : survey_.norms) {
      if (series.rail != rail || series.local) continue;
      // Ranks that share a host always wait for each other, and have wider tolerances for that.
      if (norm.usual.cpu_wait > kStarved && !fleet_.shares_cpus()) {
        return add_on_rail(rail, everyone_,
                           {"busy-host", Severity::kWarning,
                            fmt::format("even the best pairs of {} waited for a CPU {:.0f}% of the time",
                                        rail_name(rail), 100 * norm.usual.cpu_wait),
                            "stop the other work on the hosts, start the ranks unbound, or use fewer --threads"});
      }
      if (norm.usual.resent > kLossFloor && !norm.overloads_on_purpose) {
        return add_on_rail(rail, everyone_,
                           {"loss", Severity::kWarning,
                            fmt::format("even the best pairs of {} resent {:.2g}% of their packets", rail_name(rail),
                                        100 * norm.usual.resent),
                            "run again with --qps below the link's rate: loss that remains is the fabric's, and "
                            "otherwise this load overfilled a shallow queue"});
      }
    }
  }

  void add_unproven_loss() {
    std::map<uint8_t, std::set<Rank>> ends;
    for (const Cell& cell : survey_.cells.all) {
      if (cell.loss_is_unproven && !rails_with_findings_.contains(cell.path.rail))
        ends[cell.path.rail].insert({cell.path.from, cell.path.to});
    }
    for (const auto& [rail, ranks] : ends) {
      add_on_rail(
          rail, std::vector(ranks.begin(), ranks.end()),
          {"not-judged", Severity::kWarning,
           fmt::format("the limit on loss could not be judged on {}: too few packets were counted", rail_name(rail)),
           "use a longer --duration or a higher rate; urma, and some verbs adapters, count no packets at all"});
    }
  }

  void add_gaps() {
    std::vector<std::vector<bool>> measured(fleet_.rails().size(), std::vector<bool>(fleet_.size()));
    for (const Cell& cell : survey_.cells.all)
      measured[cell.path.rail][cell.path.from] = measured[cell.path.rail][cell.path.to] = true;
    for (size_t rail = 0; rail < measured.size(); ++rail) {
      std::vector<Rank> left_out;
      std::ranges::copy_if(everyone_, std::back_inserter(left_out), [&](Rank rank) { return !measured[rail][rank]; });
      if (left_out.empty()) continue;
      add_on_rail(rail, left_out,
                  {"untested", Severity::kWarning,
                   fmt::format("no round measured {} on {}", names_of(fleet_, left_out), rail_name(rail)),
                   "use more --rounds"});
    }
    if (const size_t paths = survey_.verdicts.not_retested; paths > 0) {
      Subjects subjects(fleet_);
      for (const Rank rank : everyone_) subjects.add_host(rank);
      judgement_.add({"untested", Severity::kWarning,
                      fmt::format("{} fell short in the scan, and had no retest", counted(paths, "path")),
                      "run again, with --parallel if the pairs contend", subjects.take()});
    }
  }

  const Survey& survey_;
  const Fleet& fleet_;
  std::vector<Rank> everyone_;
  std::set<size_t> rails_with_findings_;
  Judgement judgement_;
};

}  // namespace

Judgement judge(const Survey& survey) { return Judge(survey).run(); }

}  // namespace rackgauge::mesh
