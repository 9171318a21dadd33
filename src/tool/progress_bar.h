#pragma once

#include <cstdint>
#include <string>

namespace keysieve {

// A bar on standard error, if that is a terminal. It clears its line when it is destroyed.
class ProgressBar {
 public:
  explicit ProgressBar(std::string label);
  ~ProgressBar();

  // A `total` of 0 is unknown.
  void Show(uint64_t done, uint64_t total) const;

 private:
  const std::string label_;
  const bool visible_;
};

}  // namespace keysieve
