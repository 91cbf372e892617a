// What the stand-ins for CUDA and HIP share: their settings, and pages of the host that play a GPU's memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <string>
#include <vector>

#define EXPORTED extern "C" [[gnu::visibility("default")]]

namespace rackgauge::gpu_standin {

// What $RACKGAUGE_GPU_STANDIN asks for, such as "untouchable,pci=0000:19:00.0". docs/reference/gpu-memory.md lists the
// words.
struct Settings {
  std::vector<std::string> gpus;  // Their PCI addresses.
  bool untouchable = false;
  bool integrated = false;
  bool no_gpudirect = false;
  bool no_dmabuf = false;
  int version = 13000;
  int init_error = 0;
  int export_error = 0;
  int copy_error = 0;  // Of each copy from the GPU.
  uint64_t memory_bytes = UINT64_MAX;
};

const Settings& settings();

// Says on standard error which of the API's rules the caller broke, and gives `code`.
int broken(const char* rule, int code);

// Gives `text` as a driver does: cut to `length`, with its terminator.
void give_text(char* to, int length, const std::string& text);

// The stand-in's dma-buf is a memfd that holds this record.
struct ExportedRange {
  uintptr_t address;
  size_t bytes;
  bool pcie_mapping;
};

// One allocation. Its pages are private and anonymous, so that /proc/self/mem can write them even when untouchable.
struct Block {
  uintptr_t address = 0;  // Like a driver's, it is not aligned to a page.
  size_t bytes = 0;
  int gpu = 0;
  bool synchronous = false;  // Writes arrive before the call returns. Otherwise they wait for finish_writes().
};

// The caller of each function below holds this.
std::mutex& driver_lock();

// Null if the GPU is full.
Block* allocate_block(int gpu, size_t bytes);
void free_block(const Block& block);
bool has_blocks(int gpu);
// The block that holds the whole range, or null.
Block* find_block(uintptr_t address, size_t bytes);

void write_to(const Block& block, uintptr_t address, std::string bytes);
void finish_writes();
void read_from(uintptr_t address, void* to, size_t bytes);
// The file descriptor.
int export_range(const ExportedRange& range);

}  // namespace rackgauge::gpu_standin
