#include "cli/agent/options.h"

namespace rackgauge::cli {

void declare_recording(Options& options, agent::RecordingSettings& recording) {
  options.add("--record", recording.file, parsers::text("FILE"), "Add those lines to this file");
  options.add_switch("--dynolog-keys", recording.dynolog_keys, "Add dynolog's keys to the JSON");
}

void complete_recording(agent::RecordingSettings& /*recording*/, const Options& /*options*/) {}

}  // namespace rackgauge::cli
