#pragma once

#include "agent/outputs/otlp.h"
#include "agent/outputs/recording.h"
#include "agent/sampler.h"
#include "base/host_option.h"
#include "base/observer.h"

namespace rackgauge::agent {

// An output or a listener whose member is empty is turned off.
struct Plan {
  sources::Settings settings;
  Nanos interval = kSecond;
  std::vector<Scheduled> periods;  // Of sources that do not follow the interval.
  std::vector<const sources::SourceInfo*> only;
  std::vector<const sources::SourceInfo*> without;

  // Where these two are only defaults, the agent warns if it cannot listen there, and goes on.
  HostAndPort listen{"localhost"};
  bool listen_is_required = false;
  std::string socket;
  bool socket_is_required = false;

  RecordingSettings recording;
  std::string json_file;  // Here and in `recording`, "-" is standard output.
  OtlpSettings otlp;
  size_t queue_length = 600;
  std::optional<uint64_t> history_bytes;  // Else by the number of series.

  bool kineto = true;
  std::filesystem::path kineto_folder;
  std::optional<uint16_t> dynolog_port;
  HostAndPort dynolog_listen{"localhost"};
};

// Runs until a signal comes, or standard output has no reader left. Returns whether SIGINT or SIGHUP interrupted it.
bool run_agent(const Plan& plan, Observer& observer);

// Reads every source twice, a moment apart, so that the result also has what is measured over an interval.
void sample_once(const Plan& plan, AgentSample& result);

}  // namespace rackgauge::agent
