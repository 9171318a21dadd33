#pragma once

#include <unistd.h>

#include <algorithm>
#include <iostream>

#include "base/text.h"

namespace keysieve {

// A bar on standard error, if that is a terminal. It clears its line when it is destroyed.
class ProgressBar {
 public:
  explicit ProgressBar(std::string label) : label_(std::move(label)) {}
  ~ProgressBar() {
    if (visible_) std::cerr << kClearLine;
  }

  // A `total` of 0 is unknown.
  void Show(uint64_t done, uint64_t total) const {
    if (!visible_) return;
    const uint64_t filled = total == 0 ? 0 : std::min(done, total) * kWidth / total;
    std::cerr << (total == 0 ? Cat(kClearLine, label_, " ", FormatCount(done))
                             : Cat(kClearLine, label_, " [", std::string(filled, '#'),
                                   std::string(kWidth - filled, '.'), "] ", FormatCount(done),
                                   " of ", FormatCount(std::max(done, total))));
  }

 private:
  static constexpr std::string_view kClearLine = "\r\x1b[K";
  static constexpr uint64_t kWidth = 30;

  const std::string label_;
  const bool visible_ = isatty(STDERR_FILENO) == 1;
};

}  // namespace keysieve
