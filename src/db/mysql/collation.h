#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>

#include "base/mutex.h"
#include "db/mysql/connection.h"
#include "key/text_rule.h"

namespace keysieve::mysql {

// A collation, rebuilt from the weight that the server gives each character. DescribeTable()
// loads it, so that keys which the server takes as equal get one id.
class Collation {
 public:
  // Whether the collation is one of those that are tested against the servers' own =.
  static bool IsSupported(std::string_view name);
  static Result<std::shared_ptr<const Collation>> Load(Connection& connection,
                                                       const std::string& charset,
                                                       const std::string& name);

  std::shared_ptr<const WeightTable> weights() const { return weights_; }

  // From the charset. Only for those that are not UTF-8.
  std::optional<std::string> ToUtf8(std::string_view bytes) const;

 private:
  Status LoadPlane(Connection& connection, const std::string& charset, const std::string& name,
                   uint32_t plane);

  const std::shared_ptr<WeightTable> weights_ = std::make_shared<WeightTable>();
  std::unordered_map<std::string, uint32_t> points_;  // By their bytes in the charset.
};

// Loads each collation once. Thread-safe.
class Collations {
 public:
  Result<std::shared_ptr<const Collation>> Get(Connection& connection, const std::string& charset,
                                               const std::string& name);

 private:
  Mutex mutex_;
  std::map<std::string, std::shared_ptr<const Collation>> loaded_ GUARDED_BY(mutex_);
};

// Some versions write utf8 for utf8mb3.
std::string FullCollationName(std::string_view name);

inline bool IsUtf8Charset(std::string_view charset) { return charset.starts_with("utf8"); }

}  // namespace keysieve::mysql
