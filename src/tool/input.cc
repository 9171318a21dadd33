#include "tool/input.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <iostream>

#include "base/text.h"

namespace keysieve {
namespace {

volatile std::sig_atomic_t interrupted = 0;

}  // namespace

Input::Input(std::optional<File> file, bool show_progress)
    : file_(std::move(file)), name_(file_ ? file_->path() : "standard input") {
  if (const Result<uint64_t> size = file_ ? file_->Size() : 0; size.ok()) size_ = *size;
  if (show_progress && (file_ || isatty(STDIN_FILENO) == 0)) bar_.emplace("Bytes read");
}

Result<bool> Input::ReadMore(std::string& text) {
  constexpr size_t kPieceBytes = 128 << 10;
  const size_t before = text.size();
  text.resize(before + kPieceBytes);
  const ssize_t got =
      interrupted != 0 ? 0 : read(file_ ? file_->fd() : STDIN_FILENO, &text[before], kPieceBytes);
  if (interrupted != 0) return Error{"interrupted"};
  if (got < 0) return Error{Cat("cannot read ", name_, ": ", ErrnoText(errno))};
  text.resize(before + got);
  const std::string_view piece = std::string_view(text).substr(before);
  if (piece.find('\0') != std::string::npos) {
    return Error{
        name_ +
        " has a zero byte, as UTF-16, a spreadsheet or an archive does; save it as UTF-8 text"};
  }
  uint64_t bits = 0;
  for (size_t i = 0; i + 8 <= piece.size(); i += 8) {
    uint64_t word = 0;
    std::copy_n(&piece[i], 8, reinterpret_cast<char*>(&word));
    bits |= word;
  }
  for (const char byte : piece.substr(piece.size() / 8 * 8)) bits |= static_cast<uint8_t>(byte);
  beyond_ascii_ |= (bits & 0x8080808080808080) != 0;
  read_ += got;
  if (bar_) bar_->Show(read_, size_);
  return got > 0;
}

void Input::CheckEncoding(std::span<const std::string_view> keys) {
  if (!beyond_ascii_ || warned_ || std::ranges::all_of(keys, IsUtf8)) return;
  warned_ = true;
  std::cerr << "keysieve: warning: " << Printable(name_)
            << " is not UTF-8, so its keys match only the same bytes; save it as UTF-8\n";
}

void InterruptInputOnSignals() {
  struct sigaction action{};
  action.sa_handler = [](int) { interrupted = 1; };
  for (const int signal : {SIGINT, SIGTERM, SIGPIPE}) sigaction(signal, &action, nullptr);
}

bool Interrupted() { return interrupted != 0; }

Status ReadLines(Input& input, const KeysVisitor& visit) {
  std::string text;
  std::vector<std::string_view> keys;
  const Error too_long{input.name() + " has a line over the limit of 1 MiB"};
  for (bool more = true; more;) {
    KS_ASSIGN(more, input.ReadMore(text));
    if (text.find('\r') != std::string::npos) std::ranges::replace(text, '\r', '\n');
    if (!more) text += '\n';
    std::string_view rest = text;
    keys.clear();
    for (size_t end = 0; (end = rest.find('\n')) != std::string::npos;
         rest.remove_prefix(end + 1)) {
      std::string_view line = rest.substr(0, end);
      if (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
      if (line.size() > kMaxInputKeyBytes) return too_long;
      const auto blank = [](char c) { return c == ' ' || c == '\t'; };
      if (!std::ranges::all_of(line, blank)) keys.push_back(line);
    }
    input.CheckEncoding(keys);
    KS_TRY(visit(keys));
    if (rest.size() > kMaxInputKeyBytes + kByteOrderMark.size()) return too_long;
    text.erase(0, text.size() - rest.size());
  }
  return {};
}

}  // namespace keysieve
