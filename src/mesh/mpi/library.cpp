#include "mesh/mpi/library.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/environment.h"
#include "base/safe_text.h"
#include "base/text.h"
#include "mesh/mpi/abi.h"

namespace rackgauge::mesh::mpi {
namespace {

Library load_file(const std::string& file, const std::string& remedy) {
  SharedLibrary symbols(file, remedy);
  if (symbols.has(OpenMpiAbi::kWorld)) return {std::move(symbols), MpiFamily::kOpenMpi, file};
  // MPICH's header turns MPI_DUP_FN into this name, so every library with its ABI has it.
  if (symbols.has("MPIR_Dup_fn")) return {std::move(symbols), MpiFamily::kMpich, file};
  throw Error(fmt::format("{} has the ABI of neither Open MPI nor MPICH", file), remedy);
}

}  // namespace

std::string Library::version() const {
  const GetLibraryVersion get_version = symbols.require("MPI_Get_library_version");
  std::string text(kLongestVersion + 1, '\0');
  int length = 0;
  get_version(text.data(), &length);
  text.resize(text.find_first_of(std::string_view(",\n\0", 3)));
  std::ranges::replace(text, '\t', ' ');
  text.erase(std::ranges::unique(text, [](char one, char next) { return one == ' ' && next == ' '; }).begin(),
             text.end());
  return terminal_text(trim(text));
}

Library load_library(std::span<const MpiFamily> families, std::string_view likeliest) {
  const std::string_view named =
      environment(kMpiLibraryVariable).empty() ? likeliest : environment(kMpiLibraryVariable);
  if (!named.empty())
    return load_file(std::string(named), fmt::format("set {} to the file of libmpi, or unset it", kMpiLibraryVariable));
  std::vector<std::string_view> names;
  std::vector<std::string> failures;
  for (const MpiFamily family : families) {
    names.push_back(mpi_name(family));
    for (const std::string& file : library_names(family)) {
      try {
        return load_file(file, {});
      } catch (const Error& error) {
        failures.emplace_back(error.what());
      }
    }
  }
  throw Error(fmt::format("there is no library of {}: {}", fmt::join(names, " or "), fmt::join(failures, "; ")),
              fmt::format("install it on every host, put its directory in LD_LIBRARY_PATH, or name its file in {}",
                          kMpiLibraryVariable));
}

const Library& launchers_library() {
  static const Library library = load_library(Launcher::of_this_process().families);
  return library;
}

}  // namespace rackgauge::mesh::mpi
