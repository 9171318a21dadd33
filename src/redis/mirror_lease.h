#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "mirror/mirror.h"
#include "redis/client.h"

namespace keysieve::redis {

// The right to write one mirror. Each write is a script that first renews the lease and numbers
// itself in it. So a node that has lost the lease writes nothing, and one whose writes were flushed
// or rolled back finds an old number there.
class MirrorLease {
 public:
  // `companion` is one more key that the scripts use, in the mirror's slot.
  MirrorLease(Client& client, const std::string& mirror, const std::string& companion);
  ~MirrorLease();

  // Runs the Lua `body`, which sees the keys `live`, `next` and `companion`, its ARGV, and
  // `unbroken`: whether all our earlier writes are still there. It returns whether all was well.
  Result<Mirror::Standing> Run(std::string_view body, std::vector<std::string> arguments);
  // The same for a step of a build, which fails unless all was well.
  Status RunStep(std::string_view body, std::vector<std::string> arguments);

  Status Break();
  // Whether the mirror's key exists. Fails if it has another type, as a user's own data would.
  Result<bool> ExistsAs(std::string_view type);

 private:
  Result<Reply> Evaluate(std::string script, std::vector<std::string> arguments);

  Client& client_;
  const std::vector<std::string> keys_;
  const std::string owner_;
  uint64_t sent_ = 0;
  uint64_t confirmed_ = 0;
  bool unreported_break_ = false;  // A build's step has seen it.
};

}  // namespace keysieve::redis
