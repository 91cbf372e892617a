#pragma once

#include "profile/stack_table.h"
#include "profile/symbols/elf_file.h"
#include "profile/unwind/call_frames.h"

namespace rackgauge::profile {

// A program or a library that a process has mapped. Nothing is read until a sample falls in it.
class ObjectFile {
 public:
  // `file` is invalid if it could not be opened. `path` is as the process sees it, below `root`.
  ObjectFile(Fd file, std::string path, std::filesystem::path root)
      : file_(std::move(file)), path_(std::move(path)), root_(std::move(root)) {}

  CodeSite site(uint64_t file_offset, StackTable& table);

 private:
  void load(StackTable& table);
  SymbolTable symbols_of_debug_file(const ElfFile& elf) const;

  Fd file_;
  std::string path_;
  std::filesystem::path root_;
  std::optional<uint32_t> object_;
  std::optional<ElfFile> elf_;
  SymbolTable symbols_;
  std::optional<CallFrames> call_frames_;
  std::unordered_map<uint64_t, CodeSite> sites_;
};

}  // namespace rackgauge::profile
