#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "base/file.h"
#include "base/result.h"

namespace keysieve {

// Zeroed, page-aligned memory, on huge pages when it is large and the system offers them.
class Pages {
 public:
  static Result<Pages> Allocate(uint64_t bytes);
  // Instead, a part of a file, shared with all who map it. `offset` is a multiple of 64 KiB.
  static Result<Pages> Map(const File& file, uint64_t offset, uint64_t bytes, bool writable);

  uint64_t* words() const { return words_; }

 private:
  struct Unmap {
    size_t length;
    void operator()(void* start) const;
  };

  Pages(std::unique_ptr<void, Unmap> mapping, uint64_t* words)
      : mapping_(std::move(mapping)), words_(words) {}

  std::unique_ptr<void, Unmap> mapping_;
  uint64_t* words_;
};

}  // namespace keysieve
