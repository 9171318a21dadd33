#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/file.h"
#include "tool/progress_bar.h"

// Where `keysieve filter` gets its keys.
namespace keysieve {

inline constexpr size_t kMaxInputKeyBytes = 1 << 20;
inline constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

// Gets keys as soon as they have arrived. They last only for the call.
using KeysVisitor = std::function<Status(std::span<const std::string_view>)>;

// The text of a file or of standard input, in pieces, with a progress bar.
class Input {
 public:
  // Standard input if there is no `file`.
  Input(std::optional<File> file, bool show_progress);

  // Appends what has arrived. Returns false at the end.
  Result<bool> ReadMore(std::string& text);

  // Warns, once, if keys are not UTF-8, and so would not match the same words from another file.
  void CheckEncoding(std::span<const std::string_view> keys);
  const std::string& name() const { return name_; }

 private:
  const std::optional<File> file_;
  const std::string name_;
  uint64_t size_ = 0;
  uint64_t read_ = 0;
  std::optional<ProgressBar> bar_;
  bool beyond_ascii_ = false;
  bool warned_ = false;
};

// From now on, the signals that would end the process make ReadMore() fail instead.
void InterruptInputOnSignals();
bool Interrupted();

// A key a line, with any line ends. Blank lines are skipped.
Status ReadLines(Input& input, const KeysVisitor& visit);

// One column of CSV, found by its header. Empty cells are skipped.
Status ReadColumn(Input& input, const std::string& column, const KeysVisitor& visit);

}  // namespace keysieve
