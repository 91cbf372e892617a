// What ranks say to each other. All run one release, so a message is just its fields, in order.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "mesh/cell.h"

namespace rackgauge::mesh {

// Member: the first word.
struct Hello {
  Node node;
};

// Leader: listen on these, and admit only those who know the secret.
struct Listen {
  std::string secret;
  std::vector<std::string> addresses;  // By rail; empty for one that the rank lacks.
};

// Member.
struct Listening {
  std::vector<uint16_t> ports;  // By rail.
  std::string error;
};

// Leader: measure this path.
struct Order {
  Path path;
  Port ours;
  Port theirs;
  uint16_t port = 0;
  bool bind = false;            // Routing might choose another interface than ours.
  bool together = false;        // Say Ready before each step, and wait for Go.
  bool oversubscribed = false;  // Spinning workers would keep others from their CPUs.
};

// Member: a cell for each step, and a note for each cell.
struct Report {
  std::vector<Cell> cells;
  std::vector<std::string> notes;
  bool is_whole = true;  // Else a signal cut the path short.
};

// Go, Ping, Inventory and End are the leader's. Alive answers Ping, and a new Hello answers Inventory.
enum class Word : uint8_t { kReady, kGo, kPing, kAlive, kEnd, kInventory };

using Message = std::variant<Hello, Listen, Listening, Order, Report, Word>;

std::string encode(Message message);
// Throws if it comes from another release.
Message decode(std::string_view bytes);

}  // namespace rackgauge::mesh
