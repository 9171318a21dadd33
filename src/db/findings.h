#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "base/result.h"

namespace keysieve {

// What a check of a database found, for `doctor` and a start. Each names a problem and its fix.
struct Findings {
  void Block(const std::string& text) { AddOnce(blockers, text); }
  void Warn(const std::string& text) { AddOnce(warnings, text); }

  // A failure is a blocker. Returns status.ok().
  bool Require(const Status& status) {
    if (!status.ok()) Block(status.error().message);
    return status.ok();
  }

  void Append(const Findings& other) {
    for (const std::string& text : other.blockers) Block(text);
    for (const std::string& text : other.warnings) Warn(text);
  }

  std::vector<std::string> blockers;
  std::vector<std::string> warnings;

 private:
  static void AddOnce(std::vector<std::string>& texts, const std::string& text) {
    if (std::ranges::count(texts, text) == 0) texts.push_back(text);
  }
};

}  // namespace keysieve
