#include "tool/progress_bar.h"

#include <unistd.h>

#include <algorithm>
#include <iostream>

#include "base/text.h"

namespace keysieve {
namespace {

constexpr std::string_view kClearLine = "\r\x1b[K";
constexpr uint64_t kWidth = 30;

}  // namespace

ProgressBar::ProgressBar(std::string label)
    : label_(std::move(label)), visible_(isatty(STDERR_FILENO) == 1) {}

ProgressBar::~ProgressBar() {
  if (visible_) std::cerr << kClearLine;
}

void ProgressBar::Show(uint64_t done, uint64_t total) const {
  if (!visible_) return;
  const uint64_t filled = total == 0 ? 0 : std::min(done, total) * kWidth / total;
  std::cerr << (total == 0 ? Cat(kClearLine, label_, " ", FormatCount(done))
                           : Cat(kClearLine, label_, " [", std::string(filled, '#'),
                                 std::string(kWidth - filled, '.'), "] ", FormatCount(done), " of ",
                                 FormatCount(std::max(done, total))));
}

}  // namespace keysieve
