#include "standin/settings.h"

#include <syslog.h>

#include <cerrno>
#include <cstdio>
#include <sstream>

#include "base/environment.h"

namespace rackgauge::urma {

Settings settings;
void (*logger)(int level, char* message) = nullptr;

void read_settings() {
  settings = {};
  std::istringstream words{std::string(environment("RACKGAUGE_STANDIN"))};
  for (std::string word; std::getline(words, word, ',');) {
    const std::string name = word.substr(0, word.find('='));
    const std::string value = word.substr(word.find('=') + 1);
    const uint64_t number = std::strtoull(value.c_str(), nullptr, 10);
    if (name == "device") settings.devices.push_back(value);
    if (name == "bond") settings.devices.emplace_back("bonding_dev_0");
    if (name == "no_device") settings.devices.clear();
    if (name == "delay_ns") settings.delay_ns = static_cast<int64_t>(number);
    if (name == "rate" && number > 0) settings.rates.push_back(static_cast<int64_t>(number));
    if (name == "status") settings.status = number;
    if (name == "after") settings.after = number;
    if (name == "drop") settings.drop = number;
    if (name == "repeat") settings.repeat = number;
    settings.flip |= name == "flip";
    settings.instant |= name == "instant";
    settings.reorder |= name == "reorder";
    settings.port_down |= name == "port_down";
    settings.no_provider |= name == "no_provider";
    settings.lock_memory |= name == "lock_memory";
    settings.no_jetty |= name == "no_jetty";
    settings.no_gpu_memory |= name == "no_gpu_memory";
    settings.separate_completions |= name == "separate_completions";
    settings.trace |= name == "trace";
  }
}

int refuse(std::string reason, int code) {
  // Without a logger the real library calls syslog(), which leaves ENOENT on a host that has no syslog daemon.
  errno = logger == nullptr ? ENOENT : code;
  if (logger != nullptr) logger(LOG_ERR, reason.data());
  return code;
}

int broken(const char* rule, int code) {
  std::fprintf(stderr, "stand-in liburma: rule broken: %s\n", rule);
  return refuse(rule, code);
}

void trace(const std::string& line) {
  if (settings.trace) std::fprintf(stderr, "stand-in liburma: %s\n", line.c_str());
}

}  // namespace rackgauge::urma
