#pragma once

#include <string>

namespace rackgauge {

// A library that is loaded at run time, so that one program runs with or without it. It stays loaded.
class SharedLibrary {
 public:
  SharedLibrary(std::string name, std::string remedy);

  bool has(const char* symbol) const { return find(symbol) != nullptr; }

  // Converts to a pointer to any function, so that a table's members state their own types.
  struct Symbol {
    template <typename Function>
    operator Function*() const {
      return reinterpret_cast<Function*>(address);
    }
    void* address;
  };
  Symbol require(const char* symbol) const;
  Symbol optional(const char* symbol) const { return {find(symbol)}; }

 private:
  void* find(const char* symbol) const;

  std::string name_;
  std::string remedy_;
  void* handle_;
};

}  // namespace rackgauge
