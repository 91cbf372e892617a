// Lays out a chunked capture as Mesa does. The public Writer wraps this.
#pragma once

#include "rgp/repair.h"

namespace rackgauge::rgp {

class Builder {
 public:
  Builder();
  // Throws if the capture has an error that cannot be repaired.
  explicit Builder(const Contents& capture);

  void add_stream(unsigned shader_engine, Bytes tokens);
  void add_code_object(Bytes elf, uint64_t load_address);

  Repair finish(const ClockHints& shader, const ClockHints& memory) const;

 private:
  void require_room(uint64_t bytes) const;
  void describe_device(std::string& file, const ClockHints& shader, const ClockHints& memory) const;

  std::string file_;
  bool is_new_ = true;
  bool has_new_streams_ = false;
  bool is_chunked_ = true;
  size_t streams_ = 0;
  unsigned shader_engines_ = 0;
  std::optional<Generation> generation_;
  uint32_t code_objects_ = 0;
  std::string code_records_;
  std::string load_records_;
  std::string pipeline_records_;
};

}  // namespace rackgauge::rgp
