// What $RACKGAUGE_STANDIN asks for, such as "delay_ns=50000,status=9,after=100". docs/reference/urma.md lists the
// words.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace rackgauge::urma {

struct Settings {
  std::vector<std::string> devices = {"standin0"};
  int64_t delay_ns = 0;
  std::vector<int64_t> rates;  // The most requests a second, for a completion queue's first jetty, its second, ...
  uint32_t status = 0;         // Of a jetty's request number `after`.
  bool flip = false;           // A bit of that request's data.
  uint64_t after = 0;
  uint64_t drop = 0;     // Every N-th datagram that a jetty sends vanishes.
  uint64_t repeat = 0;   // Every N-th arrives twice.
  bool instant = false;  // Requests complete at once, unchecked, and move nothing.
  bool reorder = false;  // Each poll gives its records backwards.
  bool port_down = false;
  bool no_provider = false;
  bool no_jetty = false;
  bool lock_memory = false;
  bool no_gpu_memory = false;         // Registering refuses pages that the CPU cannot touch, as the stock udma does.
  bool separate_completions = false;  // As udma with jfc_share_enable=0.
  bool trace = false;                 // Says what it was asked to set up.
};

// As of the last urma_init.
extern Settings settings;
void read_settings();

// The caller's logger, if it has registered one.
extern void (*logger)(int level, char* message);
// Sets errno to `code` and then logs the reason, in the real library's order. Gives `code`.
int refuse(std::string reason, int code);
// Says on standard error which of the API's rules the caller broke, and refuses.
int broken(const char* rule, int code);
void trace(const std::string& line);

}  // namespace rackgauge::urma
