#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "guard/options.h"
#include "mirror/mirror.h"
#include "redis/client.h"

namespace keysieve::redis {

// What both mirrors in Redis extend: the right to write one. Each write is a script that first
// renews the lease and numbers itself in it. So a node that has lost the lease writes nothing, and
// one whose writes were flushed or rolled back finds an old number there.
class LeasedMirror : public Mirror {
 public:
  ~LeasedMirror() override;
  Status RequestRebuild() final;

 protected:
  // `companion` is one more key that the scripts use, in the mirror's slot.
  LeasedMirror(Client& client, const MirrorOptions& options, const std::string& companion);

  // Runs the Lua `body`, which returns whether all was well. It sees its ARGV, `unbroken` (whether
  // all our earlier writes are still there), and these keys:
  //   KEYS[2]  the live filter
  //   KEYS[3]  the next one, while it is built
  //   KEYS[4]  the companion
  // Aliyun's proxy reads a script before it passes it on. So each redis.call must name its command
  // as a literal and its keys as KEYS[n], and there must be no unpack.
  Result<Standing> Run(std::string_view body, std::vector<std::string> arguments);
  // The same for a step of a build, which fails unless all was well.
  Status RunStep(std::string_view body, std::vector<std::string> arguments);

  // Whether the mirror's key exists. Fails if it has another type, as a user's own data would.
  Result<bool> Exists();

  // Tops `witnesses` up to `most`, from the first of `values`.
  static void Remember(auto& witnesses, size_t most, const auto& values) {
    const size_t count = std::min(values.size(), most - witnesses.size());
    witnesses.insert(witnesses.end(), values.begin(), values.begin() + count);
  }

  Client& client_;
  const MirrorOptions options_;
  bool built_ = false;  // Until then, a live filter that is not ours is no news.

 private:
  Result<Reply> Evaluate(std::string script, std::vector<std::string> arguments);

  const std::vector<std::string> keys_;
  const std::string owner_;
  uint64_t sent_ = 0;
  uint64_t confirmed_ = 0;
  bool unreported_break_ = false;  // A build's step has seen it.
};

}  // namespace keysieve::redis
