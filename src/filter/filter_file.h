#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/file.h"
#include "filter/exact_set.h"
#include "filter/filter.h"

// Reads and writes filter files, for snapshots, the library and `keysieve filter`.
namespace keysieve {

inline constexpr std::string_view kFilterFileMagic = "KEYSIEVE";

// One filter of a file. docs/formats.md has the layout.
struct FilterRecord {
  // An empty one. `kind` is not kAuto.
  static Result<FilterRecord> Create(FilterKind kind, uint64_t capacity, double rate,
                                     uint64_t seed);

  DigestSet& set() const { return exact ? static_cast<DigestSet&>(*exact) : *filter; }
  FilterKind kind() const { return exact ? FilterKind::kExact : filter->shape().kind; }

  std::shared_ptr<Filter> filter;
  // What it was planned for.
  uint64_t capacity = 0;
  double rate = 0;
  uint64_t keys = 0;                // That it holds, as far as its writer counted.
  std::string note;                 // Empty in a plain filter.
  std::shared_ptr<ExactSet> exact;  // In place of `filter`.
};

// Writes the records and commits. Keys may be added meanwhile; those added before the call are in
// the file.
Status WriteFilterFile(Replacement& replacement, std::span<const FilterRecord> records);

// At least one record. Sizes are checked against the file's before anything is allocated.
Result<std::vector<FilterRecord>> ReadFilterFile(const std::string& path);

inline constexpr std::string_view kDedupeNote = "dedupe";

// Fails unless the file is a plain filter, or else is a dedupe's state and that will do. A
// snapshot's keys are in a guard's normal form, so plain keys would not be found in it.
Status RequirePlain(const std::string& path, const FilterRecord& first, bool or_dedupe = false);

}  // namespace keysieve
