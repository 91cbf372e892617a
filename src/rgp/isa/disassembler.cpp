#include "rgp/isa/disassembler.h"

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/environment.h"
#include "base/safe_text.h"
#include "base/shared_library.h"
#include "base/socket.h"
#include "base/text.h"
#include "base/wait.h"

namespace rackgauge::rgp {
namespace {

constexpr unsigned kOldestLlvm = 14;
constexpr unsigned kNewestLlvm = 30;
constexpr Nanos kLlvmTimeout = kMinute;
constexpr Nanos kLongestIdle = kDay;
// Loading LLVM again takes some 50 ms, which code that crashes it in every function must not multiply.
constexpr unsigned kMostCrashes = 32;
constexpr size_t kWord = 4;

SharedLibrary open_llvm() {
  if (const std::string_view named = environment("RACKGAUGE_LLVM_LIB"); !named.empty()) return {std::string(named), ""};
  for (unsigned major = kNewestLlvm; major >= kOldestLlvm; --major) {
    for (const char* pattern : {"libLLVM.so.{}.1", "libLLVM-{}.so.1", "libLLVM-{}.so"}) {
      try {
        return {fmt::format(fmt::runtime(pattern), major), ""};
      } catch (const Error&) {
        continue;
      }
    }
  }
  throw Error("no libLLVM was found, which disassembles the GPU's code");
}

// The part of LLVM's C interface that the child uses.
struct Llvm {
  Llvm() {
    for (const char* part : {"TargetInfo", "TargetMC", "Disassembler"}) {
      void (*initialize)() = library.require(fmt::format("LLVMInitializeAMDGPU{}", part).c_str());
      initialize();
    }
    void (*get_version)(unsigned*, unsigned*, unsigned*) = library.optional("LLVMGetVersion");
    if (get_version != nullptr) get_version(&version, nullptr, nullptr);
  }

  SharedLibrary library = open_llvm();
  unsigned version = kOldestLlvm;
  void* (*create)(const char* triple, const char* processor, const char* features, void*, int, void*,
                  void*) = library.require("LLVMCreateDisasmCPUFeatures");
  size_t (*instruction)(void* context, const char* bytes, uint64_t size, uint64_t address, char* text,
                        size_t text_size) = library.require("LLVMDisasmInstruction");
  void (*dispose)(void* context) = library.require("LLVMDisasmDispose");
};

// Messages in both directions are a length of 32 bits, and then that many bytes.
bool send_message(const Fd& socket, Bytes message) {
  return send_all(socket, encoded<uint32_t>(message.size()).append(message), Deadline::after(kLlvmTimeout)) == 0;
}

std::optional<std::string> receive_message(const Fd& socket, Deadline deadline) {
  const auto fill = [&](std::string& bytes) {
    for (size_t got = 0; got < bytes.size();) {
      const ssize_t more =
          wait_readable(socket.get(), deadline) ? read(socket.get(), &bytes[got], bytes.size() - got) : 0;
      if (more <= 0) return false;
      got += more;
    }
    return true;
  };
  std::string message(sizeof(uint32_t), '\0');
  if (!fill(message)) return std::nullopt;
  message.resize(u32(message, 0));
  return fill(message) ? std::optional(std::move(message)) : std::nullopt;
}

// A request is the place of the set in kInstructionSets, whether waves have 64 lanes, and the code. The reply has, for
// each instruction, its size, its text and a zero.
std::string answer(const Llvm& llvm, Bytes request) {
  const InstructionSet& set = kInstructionSets.at(u8(request, 0));
  const bool widens = u8(request, 1) != 0 && set.generation != Generation::kGfx9;
  void* const context = llvm.create("amdgcn-amd-amdhsa", std::string(set.name).c_str(),
                                    widens ? "-wavefrontsize32,+wavefrontsize64" : "", nullptr, 0, nullptr, nullptr);
  if (context == nullptr) _exit(1);
  std::string reply;
  std::array<char, 512> text{};
  for (Bytes code = slice(request, 2); code.size() >= kWord;) {
    size_t size = llvm.instruction(context, code.data(), code.size(), 0, text.data(), text.size());
    const bool is_instruction = size != 0 && size % kWord == 0 && size <= code.size();
    if (!is_instruction) size = kWord;
    reply.append(1, static_cast<char>(size)).append(is_instruction ? trim(text.data()) : "").push_back('\0');
    code.remove_prefix(size);
  }
  llvm.dispose(context);
  return reply;
}

// The child's first message is LLVM's version, or else why it could not be loaded.
[[noreturn]] void serve(int descriptor) {
  // A crash is expected, so it must leave no core, print nothing, and keep none of the parent's files open.
  prctl(PR_SET_DUMPABLE, 0);
  for (const int signal : {SIGSEGV, SIGBUS, SIGABRT, SIGILL, SIGFPE}) std::signal(signal, SIG_DFL);
  leave_interrupts_to_parent();
  const Fd socket(dup2(descriptor, STDIN_FILENO));
  syscall(SYS_close_range, STDOUT_FILENO, ~0U, 0U);
  close(STDERR_FILENO);  // A kernel before 5.9 lacks close_range.
  try {
    const Llvm llvm;
    send_message(socket, std::to_string(llvm.version));
    while (const std::optional<std::string> request = receive_message(socket, Deadline::after(kLongestIdle)))
      send_message(socket, answer(llvm, *request));
  } catch (const std::exception& error) {
    send_message(socket, error.what());
  }
  _exit(0);
}

}  // namespace

void LlvmDisassembler::start() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw errno_error("cannot make a socket for the disassembler");
  socket_ = Fd(ends[0]);
  {
    const Fd childs_end(ends[1]);
    child_ = fork();
    if (child_ < 0) throw errno_error("cannot start the disassembler");
    if (child_ == 0) {
      socket_ = Fd();
      serve(childs_end.get());
    }
  }
  const std::string greeting =
      receive_message(socket_, Deadline::after(kLlvmTimeout)).value_or("libLLVM failed while it was loaded");
  version_ = parse_number<unsigned>(greeting).value_or(0);
  if (version_ != 0) return;
  stop();
  throw Error(terminal_text(greeting), kRemedy);
}

void LlvmDisassembler::stop() {
  if (child_ <= 0) return;
  kill(child_, SIGKILL);
  waitpid(std::exchange(child_, -1), nullptr, 0);
}

unsigned LlvmDisassembler::version() {
  if (version_ == 0) start();
  return version_;
}

std::optional<std::vector<Disassembled>> LlvmDisassembler::disassemble(const InstructionSet& set, bool is_wave64,
                                                                       Bytes code) {
  if (crashes_ >= kMostCrashes || !knows(set)) return std::nullopt;
  if (child_ < 0) start();
  const std::string request = encoded<uint8_t>(&set - kInstructionSets.data()).append(encoded(is_wave64)).append(code);
  const std::optional<std::string> reply =
      send_message(socket_, request) ? receive_message(socket_, Deadline::after(kLlvmTimeout)) : std::nullopt;
  if (!reply) {
    ++crashes_;
    stop();
    return std::nullopt;
  }
  std::vector<Disassembled> lines;
  for (size_t at = 0; at < reply->size(); at += lines.back().text.size() + 2)
    lines.push_back({u8(*reply, at), std::string(text_at(*reply, at + 1, Bytes::npos))});
  return lines;
}

}  // namespace rackgauge::rgp
