#pragma once

#include <memory>

#include "base/clock.h"
#include "base/file.h"
#include "guard/generation.h"

namespace keysieve {

// A filter in a file that one process writes and others map. Its bits vouch for an absent key only
// until the lease in its header ends. docs/formats.md has the layout. Thread-safe.
class MirrorFile {
 public:
  // Fills the empty `file` with an empty Bloom filter, and no lease.
  static Result<std::shared_ptr<MirrorFile>> Create(const File& file, const FilterShape& shape,
                                                    uint64_t seed, const KeyCodec& codec);
  static Result<std::shared_ptr<const MirrorFile>> Open(const File& file);
  // Fails if `path` holds something else, which must not be overwritten.
  static Status CheckReplaceable(const std::string& path);

  // All rows that committed before `until`, less the staleness that readers accept, must be in it.
  void Lease(TimePoint until);
  bool leased(TimePoint now = SystemClock().Now()) const;

  // Check the lease first.
  bool MayContain(std::string_view key) const;
  Generation& generation() { return generation_; }

 private:
  MirrorFile(Pages header, std::unique_ptr<Filter> filter, KeyCodec codec, bool of_this_boot)
      : header_(std::move(header)),
        generation_(KeySet::Over({std::move(filter)})),
        codec_(std::move(codec)),
        of_this_boot_(of_this_boot) {}

  const Pages header_;
  Generation generation_;
  const KeyCodec codec_;
  const bool of_this_boot_;  // A lease is a time since the boot.
};

}  // namespace keysieve
