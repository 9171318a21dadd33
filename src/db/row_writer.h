#pragma once

#include <string>
#include <string_view>

#include "base/result.h"

namespace keysieve {

inline constexpr size_t kMaxRowBytes = 16 << 20;

// How a column's values appear in a row's JSON.
enum class ValueKind {
  kNumber,  // A string if it is not finite.
  kText,    // Base64 if it is not UTF-8.
  kJson,    // Text if it does not parse.
  kBinary,  // Base64.
};

// Writes one row as a JSON object.
class RowWriter {
 public:
  // `value` is the database's text for it, or its bytes.
  void Add(std::string_view column, ValueKind kind, std::string_view value);
  void AddNull(std::string_view column);

  // Fails if the values are over kMaxRowBytes.
  Result<std::string> Finish() &&;

 private:
  void AddName(std::string_view column);

  std::string json_;
  size_t value_bytes_ = 0;
};

}  // namespace keysieve
