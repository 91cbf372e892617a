#include "mesh/judge.h"

#include <fmt/format.h>

#include "mesh/node_check.h"

namespace rackgauge::mesh {
namespace {

class Judge {
 public:
  explicit Judge(const Survey& survey) : survey_(survey), fleet_(survey.fleet), everyone_(fleet_.all_ranks()) {}

  Judgement run() && {
    if (survey_.failure) add_failure(*survey_.failure);
    for (Finding& finding : suspect_findings(survey_)) judgement_.add(std::move(finding));
    for (const Suspect& suspect : survey_.verdicts.by_rail) rails_with_findings_.insert(suspect.rail);
    for (const SlowRail& slow : survey_.verdicts.slow_rails) add_slow_rail(slow);
    for (const Oversubscription& found : survey_.verdicts.oversubscription) add_oversubscription(found);
    for (Finding& finding : node_check_findings(fleet_)) judgement_.add(std::move(finding));
    for (size_t rail = 0; rail < fleet_.rails().size(); ++rail) add_port_rates(rail);
    for (size_t rail = 0; rail < fleet_.rails().size(); ++rail) add_rate_of_same_cards(rail);
    add_untested_rails();
    for (size_t rail = 0; rail < fleet_.rails().size(); ++rail) add_arp_flux(rail);
    if (survey_.failure) {
      add_timeouts();
    } else {
      // What is wrong with the measurements themselves matters only on a rail that would otherwise pass.
      for (size_t rail = 0; rail < fleet_.rails().size(); ++rail) {
        if (!rails_with_findings_.contains(rail)) add_measurement_warnings(rail);
      }
      add_unproven_loss();
      if (outcome() == Outcome::kPass) add_untested_paths();
    }
    add_far_workers();
    add_unmapped_hosts();
    judgement_.outcome = outcome();
    return std::move(judgement_);
  }

 private:
  // Notes do not stand against a pass.
  Outcome outcome() const {
    const Severity gravest = judgement_.findings.empty() ? Severity::kNote : judgement_.findings.front().severity;
    if (gravest == Severity::kNote) return Outcome::kPass;
    return gravest == Severity::kError ? Outcome::kFail : Outcome::kInconclusive;
  }

  std::string rail_name(size_t rail) const { return fleet_.rails()[rail].title(); }

  // The finding's subjects are those ranks, their ports on that rail, and any that it has.
  void add_on_rail(size_t rail, std::span<const Rank> ranks, Finding finding) {
    std::vector<std::string> ports;
    for (const Rank rank : ranks) ports.push_back(fleet_.rails()[rail].port_label(rank));
    std::ranges::copy(finding.subjects, std::back_inserter(ports));
    finding.subjects = subjects(fleet_, ranks, ports);
    if (finding.severity != Severity::kNote) rails_with_findings_.insert(rail);
    judgement_.add(std::move(finding));
  }

  void add_failure(const Error& error) {
    const bool interrupted = error.kind() == ErrorKind::kInterrupted;
    const std::vector<Rank>& ranks = interrupted || survey_.waiting_for.empty() ? everyone_ : survey_.waiting_for;
    judgement_.add({interrupted ? "interrupted" : "run-failed", interrupted ? Severity::kWarning : Severity::kError,
                    error.what(), error.hint().empty() ? "run again, and let the run finish" : error.hint(),
                    subjects(fleet_, ranks)});
  }

  Finding below_line_rate(const SlowRail& slow) const {
    const Rail& rail = fleet_.rails()[slow.rail];
    const std::string start =
        fmt::format("even the best pairs of {} carry only {}", rail.title(), format_bit_rate(slow.bytes_per_s));
    if (slow.its_bytes_per_s > 0) {
      return {"slow-rail", Severity::kError,
              fmt::format("{}, while those of {}, at the same line rate, carry {}", start, rail_name(slow.faster_rail),
                          format_bit_rate(slow.its_bytes_per_s)),
              "check that rail's switches, and the PCIe slots and NUMA nodes of its adapters"};
    }
    const double line = (rail.line_rate ? rail.line_rate->bits_per_s : static_cast<double>(slow.line_bits_per_s)) / 8;
    return {
        "below-line-rate", Severity::kError,
        fmt::format("{}, {} of {} {}", start,
                    format_percent(slow.bytes_per_s / (rail.line_rate ? rail.line_rate->payload_bytes_per_s : line)),
                    rail.has_expected_rate() ? "the expected" : "their ports'", format_bit_rate(line)),
        fmt::format("check the switches, their uplinks and any rate limits{}",
                    rail.has_expected_rate()
                        ? ""
                        : "; if this is all that the rail should carry, give that rate with --expect")};
  }

  void add_oversubscription(const Oversubscription& found) {
    // The measured ratio has the noise of two bandwidths.
    constexpr double kAllowance = 1.15;
    const std::optional<double> accepted = survey_.accepted_oversubscription;
    std::string whose;
    if (2 * found.ranks.size() < fleet_.size())
      whose = fmt::format(" for {}{}", fleet_.names().list(found.ranks),
                          found.switches.empty() ? "" : " on " + word_list(found.switches));
    Finding finding{"oversubscribed", Severity::kWarning,
                    fmt::format("{} is oversubscribed {:.1f}:1{}: pairs that carry {} alone carry {} together",
                                rail_name(found.rail), found.ratio, whose, format_bit_rate(found.alone_bytes_per_s),
                                format_bit_rate(found.together_bytes_per_s)),
                    fmt::format("if the fabric is built like that, accept it with --oversubscription {:.2g}; otherwise "
                                "look for uplinks that are down or slow",
                                found.ratio),
                    found.switches};
    if (accepted && found.ratio <= kAllowance * *accepted) {
      finding.severity = Severity::kNote;
      finding.remedy = "no action is needed: --oversubscription accepts this ratio";
    } else if (accepted) {
      finding.severity = Severity::kError;
      finding.remedy =
          fmt::format("look for uplinks that are down or slow, since the ratio should be {:g}:1", *accepted);
    }
    add_on_rail(found.rail, found.ranks, std::move(finding));
  }

  void add_unmapped_hosts() {
    if (fleet_.switches().empty()) return;
    std::set<Rank> unmapped(everyone_.begin(), everyone_.end());
    for (const Switch& one : fleet_.switches()) {
      for (const Rank rank : one.ranks) unmapped.erase(rank);
    }
    if (unmapped.empty()) return;
    const std::vector ranks(unmapped.begin(), unmapped.end());
    judgement_.add({"unmapped", Severity::kNote,
                    fmt::format("--topology has no switch for {}", fleet_.names().list(ranks)),
                    "add those hosts to the file, so that their switches can be named", subjects(fleet_, ranks)});
  }

  // A clause on the culprit that was seen most often on that rail; empty if there was none.
  std::string culprit_on(size_t rail) const {
    CulpritTally tally(survey_.results.culprits);
    for (const PathResult& result : survey_.results.all) {
      if (result.path.rail != rail || result.culprits == 0) continue;
      for (const Rank rank : {result.path.from, result.path.to}) tally.add(result.path, result.culprits, rank);
    }
    const std::optional<RankCulprit> first = tally.most_frequent();
    return first ? "; for example, " + describe_culprit(first->culprit, fleet_.names()[first->rank]) : "";
  }

  void add_slow_rail(const SlowRail& slow) {
    Finding finding = below_line_rate(slow);
    if (slow.reason == SlowRail::Reason::kOnlyInScan) {
      finding.severity = Severity::kWarning;
      finding.message += ", but a pair by itself was faster afterwards";
      finding.remedy = "run again; if the pairs contend, test fewer at a time with --parallel";
    } else if (slow.reason == SlowRail::Reason::kFewCpus) {
      finding.severity = Severity::kWarning;
      finding.message +=
          fmt::format(", with {} and no CPUs for more threads", counted(survey_.threads[slow.rail].count, "thread"));
      finding.remedy = "start the ranks unbound, with all of each host's CPUs; or use verbs, which needs few CPUs";
    } else if (slow.reason == SlowRail::Reason::kHostsBusy) {
      finding = {"busy-host", Severity::kWarning,
                 finding.message + ", while the hosts waited for CPUs" + culprit_on(slow.rail),
                 "stop the other work on the hosts, and run again"};
    } else if (slow.reason == SlowRail::Reason::kSaturated) {
      finding = {
          "saturated", Severity::kWarning,
          fmt::format("even the best pairs of {} carry only {} of the {} that they are offered", rail_name(slow.rail),
                      format_bit_rate(slow.bytes_per_s), format_bit_rate(slow.offered_bytes_per_s)),
          "lower the rate, or add --threads or --depth; if the rail should carry that much, check its switches"};
    }
    add_on_rail(slow.rail, everyone_, std::move(finding));
  }

  // Compares the ports' own rates, since a load that the CPUs limit would not show a slow port.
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
      if (suspect.rail == rail && suspect.defect == Defect::kPortRate) {
        for (const Rank rank : suspect.ranks) slower.erase(rank);
      }
    }
    if (slower.empty()) return;
    const std::vector ranks(slower.begin(), slower.end());
    const auto in_words = [](uint64_t rate) { return format_bit_rate(static_cast<double>(rate) / 8); };
    const std::string ports = short_list(ranks.size(), [&](size_t index) {
      return fmt::format("{} on {}", in_words(rate_at(ranks[index])), fleet_.names()[ranks[index]]);
    });
    add_on_rail(rail, ranks,
                {"port-rate", is_certain ? Severity::kError : Severity::kWarning,
                 fmt::format("{} runs at {}, and elsewhere at {}", rail_name(rail), ports, in_words(fastest)),
                 "check the cables, the transceivers and the speed that is set at both ends; test hosts that are "
                 "meant to differ in separate jobs"});
  }

  void add_rate_of_same_cards(size_t rail) {
    const uint64_t rate = fleet_.rails()[rail].bits_per_s_of_same_cards;
    if (rate == 0 || survey_.tolerance.bandwidth_ratio == 0) return;
    add_on_rail(rail, everyone_,
                {"port-rate", Severity::kWarning,
                 fmt::format("{} is slower on every host than the {} of other rails with the same kind of card",
                             rail_name(rail), format_bit_rate(static_cast<double>(rate) / 8)),
                 "check the speed that its switch ports are set to; if it is meant to differ, as a storage network "
                 "may be, name the rails with --device"});
  }

  void add_untested_rails() {
    for (const SkippedRail& rail : fleet_.skipped_rails()) {
      if (rail.reason != SkippedRail::Reason::kFewHosts) continue;
      judgement_.add({"untested", Severity::kWarning,
                      fmt::format("{} was not tested: it is set up only on {}, and the other hosts may have lost it",
                                  rail.name, fleet_.names().list(rail.ranks)),
                      "name the rails that all hosts should have with --device",
                      subjects(fleet_, everyone_, {rail.name})});
    }
  }

  void add_arp_flux(size_t rail) {
    const std::vector<Rank> ranks = fleet_.rails()[rail].with_arp_flux();
    if (ranks.empty()) return;
    add_on_rail(rail, ranks,
                {"arp-flux", Severity::kWarning,
                 fmt::format("on {}, another interface in the subnet of {} may answer ARP for it and take its traffic, "
                             "so the rail's paths were not judged",
                             fleet_.names().list(ranks), rail_name(rail)),
                 "give each rail a subnet of its own, or set net.ipv4.conf.all.arp_ignore=1 and arp_announce=2, route "
                 "by source address, and flush the neighbour tables"});
  }

  // Every timeout fails a rack, also in a run that was interrupted before its outages were given to suspects.
  void add_timeouts() {
    if (survey_.failure->kind() != ErrorKind::kInterrupted) return;
    std::map<uint8_t, std::set<Rank>> ends;
    for (const PathResult& result : survey_.results.all) {
      const Path& path = result.path;
      if (result.status == PathStatus::kTimeout && !rails_with_findings_.contains(path.rail))
        ends[path.rail].insert({path.from, path.to});
    }
    for (const auto& [rail, set] : ends) {
      const std::vector ranks(set.begin(), set.end());
      add_on_rail(rail, ranks,
                  {"unreachable", Severity::kError,
                   fmt::format("paths of {} between {} timed out", rail_name(rail), fleet_.names().list(ranks)),
                   "run again, and let the scan finish, so that it can name the node or link"});
    }
  }

  void add_measurement_warnings(size_t rail) {
    if (const auto found = survey_.verdicts.recovered.find(rail); found != survey_.verdicts.recovered.end()) {
      const auto& [ranks, lasted] = found->second;
      add_on_rail(
          rail, ranks,
          {"unstable", lasted ? Severity::kError : Severity::kWarning,
           fmt::format("{} fell short on {} {}, but not in the retests", fleet_.names().list(ranks), rail_name(rail),
                       lasted ? "in the scan and for several rounds after it" : "with most partners in the scan"),
           "run again; if it recurs, look for other traffic or other work there"});
    }
    for (const auto& [key, baseline] : survey_.baselines) {
      if (key.rail != rail || key.local) continue;
      // Ranks that share a host always wait for each other, and have wider tolerances for that.
      if (baseline.usual.cpu_wait > kStarved && !fleet_.shares_cpus()) {
        return add_on_rail(rail, everyone_,
                           {"busy-host", Severity::kWarning,
                            fmt::format("even the best pairs of {} waited for a CPU {:.0f}% of the time{}",
                                        rail_name(rail), 100 * baseline.usual.cpu_wait, culprit_on(rail)),
                            "stop the other work on the hosts, start the ranks unbound, or use fewer --threads"});
      }
      if (baseline.usual.resent > kLossFloor && !baseline.overloads_on_purpose) {
        return add_on_rail(rail, everyone_,
                           {"loss", Severity::kWarning,
                            fmt::format("even the best pairs of {} lost or resent {:.2g}% of their packets",
                                        rail_name(rail), 100 * baseline.usual.resent),
                            "run again with --qps below the link's rate: if the loss remains, the fabric is at fault; "
                            "if not, this load overfilled a shallow queue"});
      }
    }
  }

  void add_unproven_loss() {
    std::map<uint8_t, std::set<Rank>> ends;
    for (const PathResult& result : survey_.results.all) {
      if (result.loss_is_unproven && !rails_with_findings_.contains(result.path.rail))
        ends[result.path.rail].insert({result.path.from, result.path.to});
    }
    for (const auto& [rail, ranks] : ends) {
      add_on_rail(
          rail, std::vector(ranks.begin(), ranks.end()),
          {"not-judged", Severity::kWarning,
           fmt::format("the limit on loss could not be judged on {}: too few packets were counted, or Soft-RoCE's "
                       "retries may have been caused by loss",
                       rail_name(rail)),
           "use a longer --duration or a higher rate, or on Soft-RoCE a higher --ack-timeout; urma, and some verbs "
           "adapters, count no packets at all"});
    }
  }

  void add_untested_paths() {
    std::vector<std::vector<bool>> measured(fleet_.rails().size(), std::vector<bool>(fleet_.size()));
    for (const PathResult& result : survey_.results.all) {
      if (!survey_.results.is_retest(result))
        measured[result.path.rail][result.path.from] = measured[result.path.rail][result.path.to] = true;
    }
    for (size_t rail = 0; rail < measured.size(); ++rail) {
      std::vector<Rank> left_out;
      std::ranges::copy_if(everyone_, std::back_inserter(left_out), [&](Rank rank) { return !measured[rail][rank]; });
      if (left_out.empty()) continue;
      add_on_rail(rail, left_out,
                  {"untested", Severity::kWarning,
                   fmt::format("no round measured {} on {}", fleet_.names().list(left_out), rail_name(rail)),
                   "use more --rounds"});
    }
    if (const size_t paths = survey_.verdicts.not_retested; paths > 0) {
      judgement_.add({"untested", Severity::kWarning,
                      fmt::format("{} fell short in the scan, and had no retest", counted(paths, "path")),
                      "run again, with --parallel if the pairs contend", subjects(fleet_, everyone_)});
    }
  }

  void add_far_workers() {
    std::set<Rank> ranks;
    std::vector<std::string> ports;
    std::vector<std::string> places;
    for (const auto& [port, numa] : survey_.numa) {
      if (numa.far_workers == 0) continue;
      const auto [rail, rank] = port;
      ranks.insert(rank);
      ports.push_back(fleet_.rails()[rail].port_label(rank));
      places.push_back(fmt::format("{} [{}]", fleet_.names()[rank], ports.back()));
    }
    if (places.empty()) return;
    judgement_.add(far_workers_note(short_list(places.size(), [&](size_t index) { return places[index]; }),
                                    subjects(fleet_, std::vector(ranks.begin(), ranks.end()), ports)));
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
