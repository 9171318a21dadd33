#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "keysieve/result.h"

namespace keysieve {

// Reads the file mirror that a keysieve daemon on this machine keeps. Thread-safe.
class MirrorReader {
 public:
  // Fails until the daemon has written the file for the first time.
  static Result<MirrorReader> Open(const std::string& path);

  MirrorReader(MirrorReader&&) noexcept;
  MirrorReader& operator=(MirrorReader&&) noexcept;
  ~MirrorReader();

  // `key` is written as for a lookup. False means that no such row had been committed the guard's
  // max_staleness ago, if the daemon has a feed. In any doubt, as while the daemon is down, it
  // returns true.
  bool MayContain(std::string_view key) const;

 private:
  struct Parts;
  explicit MirrorReader(std::unique_ptr<Parts> parts);

  std::unique_ptr<Parts> parts_;
};

}  // namespace keysieve
