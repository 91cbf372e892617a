#include "bench/ssh/dialogue.h"

#include "base/environment.h"
#include "base/safe_text.h"
#include "base/units.h"
#include "base/version.h"
#include "bench/control/messages.h"

namespace rackgauge::ssh {
namespace {

constexpr std::string_view kMark = "rackgauge-ssh: ";
constexpr std::string_view kOurErrors = "rackgauge: ";
constexpr std::string_view kOurHints = "hint: ";
constexpr size_t kMostKept = 8 * kKiB;
constexpr size_t kMostLinesQuoted = 3;

// Exit statuses of our program, of the shell, and of ssh itself.
constexpr int kWrongUsage = 2;
constexpr int kCannotExecute = 126;
constexpr int kNotFound = 127;
constexpr int kSshFailed = 255;

// The shell reports the program and its release, since an older program knows nothing of this dialogue. The mark is put
// together there, so that a login which echoes the command does not seem to answer.
constexpr std::string_view kScript =
    R"sh(m=rackgauge-ssh; p=$(command -v rackgauge) || p=$1; shift; [ -e "$p" ] || exit 127; )sh"
    R"sh(echo "$m: connection $SSH_CONNECTION"; echo "$m: program $p"; )sh"
    R"sh(echo "$m: release $("$p" --version </dev/null 2>/dev/null)"; exec "$p" "$@")sh";

void append_keeping_the_end(std::string& kept, std::string_view piece) {
  kept.append(piece);
  if (kept.size() > kMostKept) kept.erase(0, kept.size() - kMostKept);
}

std::string our_release() { return fmt::format("rackgauge {}", kVersionText); }

}  // namespace

std::string marked_line(std::string_view key, std::string_view value) {
  return fmt::format("{}{}{}{}\n", kMark, key, value.empty() ? "" : " ", value);
}

std::string shell_word(std::string_view text) {
  constexpr std::string_view kSafe = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./:,";
  if (!text.empty() && text.find_first_not_of(kSafe) == std::string_view::npos) return std::string(text);
  std::string word = "'";
  // Within quotes, fish reads a backslash and csh an exclamation mark. All shells agree on an escape outside them.
  for (const char letter : text)
    word += letter == '\'' || letter == '\\' || letter == '!' ? fmt::format("'\\{}'", letter) : std::string(1, letter);
  return word + '\'';
}

std::string remote_command(std::string_view fallback_program, std::span<const std::string> arguments) {
  std::string command = fmt::format("/bin/sh -c {} sh {}", shell_word(kScript), shell_word(fallback_program));
  for (const std::string& argument : arguments) command += ' ' + shell_word(argument);
  return command;
}

void Transcript::add_output(std::string_view piece) {
  for (size_t end = 0; (end = piece.find('\n')) != std::string_view::npos; piece.remove_prefix(end + 1)) {
    append_keeping_the_end(unfinished_line_, piece.substr(0, end));
    read_line(std::exchange(unfinished_line_, {}));
  }
  append_keeping_the_end(unfinished_line_, piece);
}

void Transcript::add_errors(std::string_view piece) { append_keeping_the_end(errors_, piece); }

void Transcript::read_line(std::string_view line) {
  // A banner may lack its last line feed.
  const size_t mark = line.rfind(kMark);
  if (mark == std::string_view::npos) {
    // Where ssh_config asks for a terminal, the server's errors come this way.
    if (line.starts_with(kOurErrors) || line.starts_with(kOurHints)) add_errors(std::string(line) + '\n');
    return;
  }
  line = trim(line.substr(mark + kMark.size()));
  const std::string_view key = line.substr(0, line.find(' '));
  const std::string value = terminal_text(trim(line.substr(key.size())));
  const std::vector<std::string_view> words = split(value, ' ');
  if (key == kAsking) is_asked_ = true;
  if (key == "release") release_ = value;
  if (key == "program") program_ = value;
  // A stand-in for ssh may hand on the variable of our own login.
  if (key == "connection" && words.size() == 4 && value != environment("SSH_CONNECTION")) ssh_address_ = words[2];
  if (key == kListening && words.size() >= 2) {
    protocol_ = parse_number<uint64_t>(words[0]);
    if (const auto port = parse_number<uint16_t>(words[1]); protocol_ && port > 0) port_ = port;
  }
}

std::string Transcript::last_words() const {
  std::vector<std::string_view> lines = split(errors_, '\n');
  std::erase_if(lines, [](std::string_view line) { return line.empty() || line.starts_with(kOurHints); });
  // An error from rackgauge is the whole cause. The lines around it come from the login.
  const auto is_not_ours = [](std::string_view line) { return !line.starts_with(kOurErrors); };
  if (!std::ranges::all_of(lines, is_not_ours)) std::erase_if(lines, is_not_ours);
  std::string words;
  for (std::string_view line : std::span(lines).last(std::min(lines.size(), kMostLinesQuoted))) {
    if (line.starts_with(kOurErrors)) line.remove_prefix(kOurErrors.size());
    words += fmt::format("{}{:.200}", words.empty() ? ": " : " / ", terminal_text(line));
  }
  return words;
}

Error Transcript::wrong_release(const Attempt& attempt, std::string_view what) const {
  return Error(fmt::format("{} has a different release: {} {}", attempt.destination,
                           program_.empty() ? "its rackgauge" : program_, what),
               fmt::format("install the same release at both ends: this one is {} at {}, and the first on the PATH of "
                           "'ssh {} COMMAND' is used there",
                           kVersionText, attempt.fallback_program, terminal_text(attempt.destination)));
}

std::optional<Error> Transcript::other_release(const Attempt& attempt) const {
  if (!release_.empty() && release_ != our_release())
    return wrong_release(attempt, fmt::format("is {:.80}, and this is {}", release_, our_release()));
  if (protocol_ && protocol_ != control::kVersion)
    return wrong_release(attempt, fmt::format("speaks protocol version {}, not {}", *protocol_, control::kVersion));
  return std::nullopt;
}

Error Transcript::explain_exit(const Attempt& attempt, int status) const {
  if (std::optional<Error> error = other_release(attempt)) return *error;
  const std::string host = terminal_text(attempt.destination);
  // Builds before --ssh may have our version number, and give themselves away by refusing the flag.
  if (status == kWrongUsage && last_words().find("--for-ssh") != std::string::npos)
    return wrong_release(attempt, "is an older version, which --ssh cannot start");
  if (status == kNotFound && !found_program()) {
    return Error(fmt::format("rackgauge was not found on {}, on its PATH or at {}{}", host, attempt.fallback_program,
                             last_words()),
                 fmt::format("install rackgauge {} there, or copy this program to that path", kVersionText));
  }
  if (found_program() && (status == kNotFound || status == kCannotExecute)) {
    return Error(fmt::format("{} cannot be run on {}{}", program_, host, last_words()),
                 "install a build for that machine and its libraries, and check that it may be executed");
  }
  if (found_program() && status != kSshFailed) {
    const size_t at = errors_.rfind(fmt::format("\n{}", kOurHints));
    const std::string hint =
        at == std::string::npos
            ? "install the same release of rackgauge at both ends, and try 'rackgauge serve' there"
            : terminal_text(split(std::string_view(errors_).substr(at + 1 + kOurHints.size()), '\n').front());
    return Error(fmt::format("the server on {} ended with status {} before it listened{}", host, status, last_words()),
                 hint);
  }
  const std::string cause =
      fmt::format("'{} {}' ended with status {} and started no server{}", attempt.ssh, host, status, last_words());
  if (status != kSshFailed)
    return Error(cause, "check that this login runs the command that it is given, with no forced command in its place");
  return {cause,
          fmt::format("check that 'ssh {} true' works; keys and sshd's port go in ~/.ssh/config. Without ssh, start "
                      "'rackgauge serve' there",
                      host),
          ErrorCode::kUnreachable};
}

Error Transcript::explain_silence(const Attempt& attempt, Nanos waited) const {
  const std::string host = terminal_text(attempt.destination);
  if (found_program()) {
    return {fmt::format("{} on {} did not listen within {}{}", program_, host, format_time(waited), last_words()),
            "try 'rackgauge serve' there; if that host is only slow, raise --timeout", ErrorCode::kTimeout};
  }
  return {fmt::format("'{} {}' did not log in within {}{}", attempt.ssh, host, format_time(waited), last_words()),
          fmt::format("check that 'ssh {} true' ends by itself: a prompt, a firewall or a wrong MTU can hold it up. "
                      "For a slow login, raise --timeout",
                      host),
          ErrorCode::kTimeout};
}

}  // namespace rackgauge::ssh
