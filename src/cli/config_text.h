#pragma once

#include <set>

#include "cli/commands.h"
#include "cli/suggest.h"
#include "db/endpoint.h"

namespace keysieve {

// The config that `init` and `discover` print.
class ConfigText {
 public:
  static Result<ConfigText> For(const ConnectOptions& options);

  const Endpoint& endpoint() const { return endpoint_; }

  // It gets a name of its own. `comments` go before it.
  void AddGuard(const std::string& table, const Suggestion& guard,
                std::span<const std::string> comments = {});
  // The config usually goes into a file, so what is left to do is said on the terminal too.
  void Print() const;

 private:
  std::string NewName(const std::string& table, const Suggestion& guard);

  Endpoint endpoint_;
  std::string settings_;
  bool drops_password_ = false;
  Findings findings_;
  std::set<std::string> names_;
  std::string guards_;
};

}  // namespace keysieve
