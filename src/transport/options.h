// The options that a transport declares for itself. Each is one row in the transport's own directory, which makes it a
// flag of `bench` and `mesh`, and sends it to the server by name.
#pragma once

#include "base/options.h"
#include "base/units.h"

namespace rackgauge {

struct TransportOption {
  enum Trait : uint8_t {
    kChoosesPath = 1,    // It decides which way packets go, so a latency probe beside the load needs it too.
    kNamesEndpoint = 2,  // It holds for one pair of hosts only, so a scan of many pairs cannot take it.
    kSizesMemory = 4,    // It sizes or places memory, so a server with options of its own ignores the client's.
  };

  bool has(unsigned any_of_traits) const { return (traits & any_of_traits) != 0; }

  std::string_view name;  // Without the dashes. No two transports may declare the same one, but they may share rows.
  // Empty for a switch; else N, BYTES, TIME, NAME, IP, MEMORY, or choices such as "a|b".
  std::string_view placeholder;
  std::string_view help;
  uint64_t lowest = 0;
  uint64_t highest = 0;
  Scope scope = Scope::kBothEnds;
  unsigned traits = 0;
  // The option that gives this one's value at the other end. Without one, the other end gets the same value.
  std::string_view peer_twin;
};

// The options that were set. Asking for one that no transport declares is a bug, and throws std::logic_error.
class TransportOptions {
 public:
  using Values = std::map<std::string, std::string, std::less<>>;

  // Throws a usage error for an unknown option, or a value that it does not take.
  void set(std::string_view name, std::string_view text);
  // Each value has one spelling here, which set() takes back. A switch has the empty string.
  const Values& values() const { return values_; }

  bool has(std::string_view name) const;
  std::string text(std::string_view name, std::string_view otherwise = {}) const;
  std::optional<uint64_t> number(std::string_view name) const;

  // Those that have any of the traits.
  TransportOptions only(unsigned traits) const;
  // As the other end is to see them: each option that has a peer_twin takes the twin's value.
  TransportOptions for_peer() const;
  // For a server that was given options too: its own values replace the client's for what describes its hardware.
  void adopt_own_end(const TransportOptions& own);

 private:
  Values values_;
};

// --dscp, which several transports take.
std::span<const TransportOption> dscp_option();

// The message, with each "--name" in it spelt by flag().
std::string spell_flags(std::string_view message);
// Throws a usage error if `wrong`. The cause and the hint go through spell_flags().
void refuse_if(bool wrong, std::string_view cause, std::string_view hint);

// Declares the options of all transports as flags that store into `values`, except those with any of the traits.
void add_transport_options(Options& options, TransportOptions& values, unsigned without_traits = 0);

}  // namespace rackgauge
