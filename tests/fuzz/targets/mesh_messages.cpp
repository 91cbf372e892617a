// What one rank of a mesh sends another. The input is the message after its release, which must be ours.
#include "base/version.h"
#include "fuzz/checks.h"
#include "fuzz/targets.h"
#include "mesh/job/messages.h"

namespace rackgauge::fuzz {

void mesh_messages(std::string_view input) {
  accepts([&] {
    const std::string again =
        mesh::encode(mesh::decode({0, fmt::format(R"({{"release": "{}", {})", kVersionText, input)}));
    require(accepts([&] {
              require(mesh::encode(mesh::decode({0, again})) == again, "a message keeps its values");
            }),
            "a message can be passed on");
  });
}

}  // namespace rackgauge::fuzz
