#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "db/mysql/connection.h"

namespace keysieve::mysql {

// A collation, rebuilt from the weight that the server gives each character. That works only
// where a character's weight does not depend on its neighbours.
class Collation {
 public:
  // Whether the collation is one of those that are tested against the servers' own =.
  static bool IsSupported(std::string_view name);
  static Result<std::shared_ptr<const Collation>> Load(Connection& connection,
                                                       const std::string& charset,
                                                       const std::string& name);

  // Appends the weights of UTF-8 `text`. Returns false if the result cannot be relied on.
  bool Weigh(std::string_view text, std::string& id) const;
  // Whether the charset has all the characters of UTF-8 `text`.
  bool CanHold(std::string_view text) const;
  // From the charset. Only for those that are not UTF-8.
  std::optional<std::string> ToUtf8(std::string_view bytes) const;

  bool pads() const { return pads_; }

 private:
  struct Span {
    uint32_t start = 0;
    uint16_t length = 0;
    bool exists = false;
  };

  Status LoadPlane(Connection& connection, const std::string& charset, const std::string& name,
                   uint32_t plane);
  std::optional<std::string_view> WeightOf(uint32_t point, std::string& scratch) const;

  std::vector<std::vector<Span>> planes_;  // Into weights_; empty for a plane that was not read.
  std::string weights_;
  bool has_all_planes_ = false;
  std::optional<std::string> weight_elsewhere_;  // If all characters of unread planes share one.
  bool pads_ = false;
  bool has_contractions_ = false;
  std::unordered_map<std::string, uint32_t> points_;  // By their bytes in the charset.
};

// Loads each collation once. Thread-safe.
class Collations {
 public:
  Result<std::shared_ptr<const Collation>> Get(Connection& connection, const std::string& charset,
                                               const std::string& name);

 private:
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<const Collation>> loaded_;  // Guarded by mutex_.
};

bool IsUtf8Charset(std::string_view charset);

}  // namespace keysieve::mysql
