#include "db/mysql/collation.h"

#include <algorithm>
#include <array>
#include <boost/locale/utf.hpp>

#include "base/text.h"

namespace keysieve::mysql {
namespace {

using Utf8 = boost::locale::utf::utf_traits<char>;

// tests/e2e/mysql/test_keys.py reads this list, and checks each entry against the servers.
constexpr std::array kSupported = {
    "ascii_bin",         "ascii_general_ci",         "latin1_swedish_ci",
    "gbk_bin",           "gbk_chinese_ci",           "utf8mb3_unicode_ci",
    "latin1_bin",        "latin1_general_ci",        "utf8mb3_uca1400_ai_ci",
    "utf8mb3_bin",       "utf8mb3_general_ci",       "utf8mb4_unicode_ci",
    "utf8mb4_bin",       "utf8mb4_general_ci",       "utf8mb4_unicode_520_ci",
    "utf8mb4_0900_bin",  "utf8mb4_0900_ai_ci",       "utf8mb4_uca1400_ai_ci",
    "utf8mb4_nopad_bin", "utf8mb4_general_nopad_ci",
};

// The others hold no character that a supported collation has in its table. Their characters
// either all share one weight, or each has a weight of its own.
constexpr std::array<uint32_t, 4> kAssignedPlanes = {0, 1, 2, 14};

std::string InCollation(const std::string& point, const std::string& charset,
                        const std::string& name) {
  return Cat("CONVERT(CHAR(", point, " USING utf32) USING ", charset, ") COLLATE ", name);
}

}  // namespace

std::string FullCollationName(std::string_view name) {
  return name.starts_with("utf8_") ? Cat("utf8mb3", name.substr(4)) : Cat(name);
}

bool Collation::IsSupported(std::string_view name) {
  return std::ranges::count(kSupported, FullCollationName(name)) > 0;
}

Status Collation::LoadPlane(Connection& connection, const std::string& charset,
                            const std::string& name, uint32_t plane) {
  std::string bytes = "(SELECT 0 AS n";
  for (int n = 1; n < 256; ++n) bytes += Cat(" UNION ALL SELECT ", n);
  bytes += ")";
  const std::string point = Cat(plane * WeightTable::kPlaneSize, " + high.n * 256 + low.n");
  const std::string character = InCollation(point, charset, name);
  return connection.Query(
      Cat("SELECT ", point, ", WEIGHT_STRING(", character, "), CAST(", character,
          " AS BINARY) FROM ", bytes, " AS high, ", bytes, " AS low"),
      [&](Row row) {
        const uint32_t number = ParseNumber<uint32_t>(row[0].value_or("")).value_or(0);
        // A character that the charset lacks is converted to a question mark.
        if (!row[1] || !row[2] || (*row[2] == "?" && number != '?')) return true;
        weights_->Set(number, *row[1]);
        if (!IsUtf8Charset(charset)) points_.emplace(*row[2], number);
        return true;
      });
}

Result<std::shared_ptr<const Collation>> Collation::Load(Connection& connection,
                                                         const std::string& charset,
                                                         const std::string& name) {
  auto collation = std::make_shared<Collation>();
  WeightTable& weights = *collation->weights_;
  weights.has_all_planes = charset == "utf8mb4";
  weights.has_contractions = name.find("uca1400") != std::string::npos;
  for (const uint32_t plane : kAssignedPlanes) {
    if (plane > 0 && !weights.has_all_planes) break;
    KS_TRY(collation->LoadPlane(connection, charset, name, plane));
  }
  const auto character = [&](const char* point) { return InCollation(point, charset, name); };
  const std::string sql = Cat("SELECT ", character("32"), " = '', WEIGHT_STRING(",
                              character("327680"), "), WEIGHT_STRING(", character("327681"), ")");
  KS_ASSIGN(const auto probe, connection.SelectOne(sql));
  weights.pads = probe[0] == "1";
  if (probe[1] == probe[2]) weights.weight_elsewhere = probe[1];
  if (!weights.usable()) {
    return Error{Cat("the server gave no weights for the collation ", name)};
  }
  return collation;
}

std::optional<std::string> Collation::ToUtf8(std::string_view bytes) const {
  std::string text;
  while (!bytes.empty()) {
    auto found = points_.find(std::string(bytes.substr(0, 1)));
    if (found == points_.end()) found = points_.find(std::string(bytes.substr(0, 2)));
    if (found == points_.end()) return std::nullopt;
    Utf8::encode(found->second, std::back_inserter(text));
    bytes.remove_prefix(found->first.size());
  }
  return text;
}

Result<std::shared_ptr<const Collation>> Collations::Get(Connection& connection,
                                                         const std::string& charset,
                                                         const std::string& name) {
  const MutexLock lock(mutex_);
  auto& collation = loaded_[Cat(name, " ", connection.server().version)];
  if (!collation) {
    KS_ASSIGN(collation, Collation::Load(connection, charset, name));
  }
  return collation;
}

}  // namespace keysieve::mysql
