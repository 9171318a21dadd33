#include "db/mysql/collation.h"

#include <algorithm>
#include <array>
#include <boost/locale/utf.hpp>

#include "base/text.h"

namespace keysieve::mysql {
namespace {

using Utf8 = boost::locale::utf::utf_traits<char>;

// tests/e2e/test_mysql_keys.py reads this list, and checks each entry against the servers.
constexpr std::array kSupported = {"ascii_bin",
                                   "ascii_general_ci",
                                   "gbk_bin",
                                   "gbk_chinese_ci",
                                   "latin1_bin",
                                   "latin1_general_ci",
                                   "latin1_swedish_ci",
                                   "utf8mb3_bin",
                                   "utf8mb3_general_ci",
                                   "utf8mb3_unicode_ci",
                                   "utf8mb3_uca1400_ai_ci",
                                   "utf8mb4_0900_ai_ci",
                                   "utf8mb4_0900_bin",
                                   "utf8mb4_bin",
                                   "utf8mb4_general_ci",
                                   "utf8mb4_nopad_bin",
                                   "utf8mb4_general_nopad_ci",
                                   "utf8mb4_uca1400_ai_ci",
                                   "utf8mb4_unicode_ci",
                                   "utf8mb4_unicode_520_ci"};

constexpr uint32_t kPlaneSize = 0x10000;
constexpr uint32_t kPlanes = 17;
// The others hold no character that a supported collation has in its table. Their characters
// either all share one weight, or each has a weight of its own.
constexpr std::array<uint32_t, 4> kAssignedPlanes = {0, 1, 2, 14};

// In Unicode's default table, no character of these ranges continues a contraction: Latin, Greek,
// Cyrillic, Armenian, Hebrew, symbols, CJK, Hangul and emoji, without combining accents and the
// middle dots.
constexpr auto kContextFree = std::to_array<std::pair<uint32_t, uint32_t>>({{0, 0xb6},
                                                                            {0xb8, 0x2ff},
                                                                            {0x388, 0x5ff},
                                                                            {0x1e00, 0x9fff},
                                                                            {0xac00, 0xd7a3},
                                                                            {0xf900, 0xffff},
                                                                            {0x1f000, 0x2ffff}});

bool IsContextFree(uint32_t point) {
  return std::ranges::any_of(
      kContextFree, [point](auto range) { return point >= range.first && point <= range.second; });
}

std::string InCollation(const std::string& point, const std::string& charset,
                        const std::string& name) {
  return Cat("CONVERT(CHAR(", point, " USING utf32) USING ", charset, ") COLLATE ", name);
}

}  // namespace

bool IsUtf8Charset(std::string_view charset) { return charset.starts_with("utf8"); }

bool Collation::IsSupported(std::string_view name) {
  const std::string full = name.starts_with("utf8_") ? Cat("utf8mb3", name.substr(4)) : Cat(name);
  return std::ranges::count(kSupported, full) > 0;
}

Status Collation::LoadPlane(Connection& connection, const std::string& charset,
                            const std::string& name, uint32_t plane) {
  std::string bytes = "(SELECT 0 AS n";
  for (int n = 1; n < 256; ++n) bytes += Cat(" UNION ALL SELECT ", n);
  bytes += ")";
  const std::string point = Cat(plane * kPlaneSize, " + high.n * 256 + low.n");
  const std::string character = InCollation(point, charset, name);
  planes_[plane].resize(kPlaneSize);
  return connection.Query(
      Cat("SELECT ", point, ", WEIGHT_STRING(", character, "), CAST(", character,
          " AS BINARY) FROM ", bytes, " AS high, ", bytes, " AS low"),
      [&](Row row) {
        const uint32_t number = ParseNumber<uint32_t>(row[0].value_or("")).value_or(0);
        // A character that the charset lacks is converted to a question mark.
        if (!row[1] || !row[2] || (*row[2] == "?" && number != '?')) return true;
        planes_[plane][number % kPlaneSize] = {static_cast<uint32_t>(weights_.size()),
                                               static_cast<uint16_t>(row[1]->size()), true};
        weights_ += *row[1];
        if (!IsUtf8Charset(charset)) points_.emplace(*row[2], number);
        return true;
      });
}

Result<std::shared_ptr<const Collation>> Collation::Load(Connection& connection,
                                                         const std::string& charset,
                                                         const std::string& name) {
  auto collation = std::make_shared<Collation>();
  collation->has_all_planes_ = charset == "utf8mb4";
  collation->has_contractions_ = name.find("uca1400") != std::string::npos;
  collation->planes_.resize(kPlanes);
  for (const uint32_t plane : kAssignedPlanes) {
    if (plane > 0 && !collation->has_all_planes_) break;
    KS_TRY(collation->LoadPlane(connection, charset, name, plane));
  }
  KS_ASSIGN(const auto probe, connection.SelectOne(Cat(
                                  "SELECT ", InCollation("32", charset, name), " = '',",
                                  " WEIGHT_STRING(", InCollation("327680", charset, name), "),",
                                  " WEIGHT_STRING(", InCollation("327681", charset, name), ")")));
  collation->pads_ = probe[0] == "1";
  if (probe[1] == probe[2]) collation->weight_elsewhere_ = probe[1];
  if (collation->planes_[0][' '].length == 0) {
    return Error{Cat("the server gave no weights for the collation ", name)};
  }
  return collation;
}

std::optional<std::string_view> Collation::WeightOf(uint32_t point, std::string& scratch) const {
  if (point >= kPlanes * kPlaneSize) return std::nullopt;
  if (const std::vector<Span>& plane = planes_[point / kPlaneSize]; !plane.empty()) {
    const Span span = plane[point % kPlaneSize];
    if (!span.exists) return std::nullopt;
    return std::string_view(weights_).substr(span.start, span.length);
  }
  if (!has_all_planes_) return std::nullopt;
  if (weight_elsewhere_) return *weight_elsewhere_;
  // No run of real weights looks like this, and it does not end like a space's.
  scratch = Cat("\xff\xfe\xff\xfe", 10'000'000 + point);
  return scratch;
}

bool Collation::Weigh(std::string_view text, std::string& id) const {
  std::string scratch;
  const std::string_view space = *WeightOf(' ', scratch);
  const size_t start = id.size();
  size_t unpadded = start;
  id += 'w';
  for (const auto* at = text.begin(); at != text.end();) {
    const uint32_t point = Utf8::decode(at, text.end());
    if (has_contractions_ && !IsContextFree(point)) return false;
    const auto weight = WeightOf(point, scratch);
    if (!weight) {
      // No row can equal a key that the charset cannot hold. Bytes that are not UTF-8 are unknown.
      id.resize(start);
      id += Cat('x', text);
      return IsUtf8(text);
    }
    // PAD SPACE ignores trailing space weights, which other characters can have too. A one-byte
    // space can also be the second half of another weight.
    std::string_view solid = *weight;
    while (solid.ends_with(space) && (space.size() > 1 || solid == space)) {
      solid.remove_suffix(space.size());
    }
    if (!solid.empty()) unpadded = id.size() + solid.size();
    id += *weight;
  }
  if (pads_) id.resize(unpadded);
  return true;
}

bool Collation::CanHold(std::string_view text) const {
  std::string scratch;
  for (const auto* at = text.begin(); at != text.end();) {
    if (!WeightOf(Utf8::decode(at, text.end()), scratch)) return false;
  }
  return true;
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
  const std::lock_guard lock(mutex_);
  auto& collation = loaded_[Cat(name, " ", connection.server().version)];
  if (!collation) {
    KS_ASSIGN(collation, Collation::Load(connection, charset, name));
  }
  return collation;
}

}  // namespace keysieve::mysql
