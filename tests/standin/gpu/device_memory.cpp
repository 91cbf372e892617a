#include "standin/gpu/device_memory.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <list>
#include <sstream>

#include "base/environment.h"
#include "base/fd.h"

// By this name the program knows that its results are simulated.
EXPORTED void rackgauge_stand_in() {}

namespace rackgauge::gpu_standin {
namespace {

// Drivers promise an alignment of 256 bytes, and no more.
constexpr size_t kOffsetInPage = 256;

std::list<Block> blocks;
std::vector<std::pair<uintptr_t, std::string>> unfinished_writes;

// NOLINTNEXTLINE(performance-no-int-to-ptr): the drivers' addresses are integers.
void* pointer_to(uintptr_t address) { return reinterpret_cast<void*>(address); }

Settings read_settings() {
  Settings read;
  bool no_device = false;
  std::istringstream words{std::string(environment("RACKGAUGE_GPU_STANDIN"))};
  for (std::string word; std::getline(words, word, ',');) {
    const std::string name = word.substr(0, word.find('='));
    const std::string value = word.substr(word.find('=') + 1);
    const uint64_t number = std::strtoull(value.c_str(), nullptr, 10);
    if (name == "pci") read.gpus.push_back(value);
    if (name == "version") read.version = static_cast<int>(number);
    if (name == "init_error") read.init_error = static_cast<int>(number);
    if (name == "export_error") read.export_error = static_cast<int>(number);
    if (name == "copy_error") read.copy_error = static_cast<int>(number);
    if (name == "memory") read.memory_bytes = number;
    read.untouchable |= name == "untouchable";
    read.integrated |= name == "integrated";
    read.no_gpudirect |= name == "no_gpudirect";
    read.no_dmabuf |= name == "no_dmabuf";
    no_device |= name == "no_device";
  }
  // No host has this domain, so the GPU is in nobody's PCI tree.
  if (read.gpus.empty() && !no_device) read.gpus.emplace_back("FFFF:00:00.0");
  return read;
}

// The kernel lets a debugger through any protection, and so it plays the GPU's copy engine.
void copy_as_debugger(auto transfer, auto* host, uintptr_t address, size_t bytes) {
  const Fd memory(open("/proc/self/mem", O_RDWR | O_CLOEXEC));
  for (size_t done = 0; done < bytes;) {
    const ssize_t moved = transfer(memory.get(), host + done, bytes - done, static_cast<off_t>(address + done));
    if (moved <= 0) {
      std::perror("stand-in GPU: /proc/self/mem");
      std::abort();
    }
    done += moved;
  }
}

}  // namespace

const Settings& settings() {
  static const Settings read = read_settings();
  return read;
}

int broken(const char* rule, int code) {
  std::fprintf(stderr, "stand-in GPU: rule broken: %s\n", rule);
  return code;
}

void give_text(char* to, int length, const std::string& text) { std::snprintf(to, length, "%s", text.c_str()); }

std::mutex& driver_lock() {
  static std::mutex lock;
  return lock;
}

Block* allocate_block(int gpu, size_t bytes) {
  uint64_t used = bytes;
  for (const Block& block : blocks) used += block.gpu == gpu ? block.bytes : 0;
  if (used > settings().memory_bytes) return nullptr;
  void* const pages = mmap(nullptr, kOffsetInPage + bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) return nullptr;
  // A driver does not clear what it allocates.
  std::memset(pages, 0xa5, kOffsetInPage + bytes);
  if (settings().untouchable) mprotect(pages, kOffsetInPage + bytes, PROT_NONE);
  return &blocks.emplace_back(Block{reinterpret_cast<uintptr_t>(pages) + kOffsetInPage, bytes, gpu});
}

void free_block(const Block& block) {
  finish_writes();
  munmap(pointer_to(block.address - kOffsetInPage), kOffsetInPage + block.bytes);
  blocks.remove_if([address = block.address](const Block& each) { return each.address == address; });
}

bool has_blocks(int gpu) { return std::ranges::count(blocks, gpu, &Block::gpu) > 0; }

Block* find_block(uintptr_t address, size_t bytes) {
  const auto found = std::ranges::find_if(blocks, [&](const Block& block) {
    return address >= block.address && bytes <= block.bytes && address - block.address <= block.bytes - bytes;
  });
  return found == blocks.end() ? nullptr : &*found;
}

void write_to(const Block& block, uintptr_t address, std::string bytes) {
  unfinished_writes.emplace_back(address, std::move(bytes));
  if (block.synchronous) finish_writes();
}

void finish_writes() {
  for (const auto& [address, bytes] : unfinished_writes) {
    if (settings().untouchable) {
      copy_as_debugger(pwrite, bytes.data(), address, bytes.size());
    } else {
      std::memcpy(pointer_to(address), bytes.data(), bytes.size());
    }
  }
  unfinished_writes.clear();
}

void read_from(uintptr_t address, void* to, size_t bytes) {
  finish_writes();
  if (settings().untouchable) {
    copy_as_debugger(pread, static_cast<char*>(to), address, bytes);
  } else {
    std::memcpy(to, pointer_to(address), bytes);
  }
}

int export_range(const ExportedRange& range) {
  const int file = memfd_create("stand-in dma-buf", MFD_CLOEXEC);
  return write(file, &range, sizeof range) == sizeof range ? file : -1;
}

}  // namespace rackgauge::gpu_standin
