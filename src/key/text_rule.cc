#include "key/text_rule.h"

#include <algorithm>
#include <array>
#include <boost/locale/utf.hpp>

#include "base/text.h"

namespace keysieve {
namespace {

using Utf8 = boost::locale::utf::utf_traits<char>;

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

}  // namespace

void WeightTable::Set(uint32_t point, std::string_view weight) {
  std::vector<Span>& plane = planes_[point / kPlaneSize];
  plane.resize(kPlaneSize);
  plane[point % kPlaneSize] = {static_cast<uint32_t>(weights_.size()),
                               static_cast<uint16_t>(weight.size()), true};
  weights_ += weight;
}

bool WeightTable::usable() const { return !planes_[0].empty() && planes_[0][' '].length > 0; }

std::optional<std::string_view> WeightTable::WeightOf(uint32_t point, std::string& scratch) const {
  if (point >= kPlanes * kPlaneSize) return std::nullopt;
  if (const std::vector<Span>& plane = planes_[point / kPlaneSize]; !plane.empty()) {
    const Span span = plane[point % kPlaneSize];
    if (!span.exists) return std::nullopt;
    return std::string_view(weights_).substr(span.start, span.length);
  }
  if (!has_all_planes) return std::nullopt;
  if (weight_elsewhere) return *weight_elsewhere;
  // No run of real weights looks like this, and it does not end like a space's.
  scratch = Cat("\xff\xfe\xff\xfe", 10'000'000 + point);
  return scratch;
}

bool WeightTable::Weigh(std::string_view text, std::string& id) const {
  std::string scratch;
  const std::string_view space = *WeightOf(' ', scratch);
  const size_t start = id.size();
  size_t unpadded = start;
  id += 'w';
  for (const auto* at = text.begin(); at != text.end();) {
    const uint32_t point = Utf8::decode(at, text.end());
    if (has_contractions && !IsContextFree(point)) return false;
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
  if (pads) id.resize(unpadded);
  return true;
}

bool WeightTable::CanHold(std::string_view text) const {
  std::string scratch;
  for (const auto* at = text.begin(); at != text.end();) {
    if (!WeightOf(Utf8::decode(at, text.end()), scratch)) return false;
  }
  return true;
}

void WeightTable::Write(ByteWriter& out) const {
  for (const bool flag : {pads, has_contractions, has_all_planes, weight_elsewhere.has_value()}) {
    out.Little(flag ? 1 : 0, 1);
  }
  out.Sized(weight_elsewhere.value_or(""));
  std::string scratch;
  for (uint32_t point = 0; point < kPlanes * kPlaneSize; ++point) {
    if (planes_[point / kPlaneSize].empty()) continue;
    const auto weight = WeightOf(point, scratch);
    if (weight) out.Little(point, 3).Little(weight->size(), 2).Bytes(*weight);
  }
}

void WeightTable::Read(ByteReader& in) {
  bool shares_a_weight = false;
  for (bool* flag : {&pads, &has_contractions, &has_all_planes, &shares_a_weight}) {
    *flag = in.Byte() != 0;
  }
  if (const std::string_view weight = in.Sized(); shares_a_weight) weight_elsewhere = weight;
  while (!in.empty()) {
    const auto point = static_cast<uint32_t>(in.Little(3));
    if (point >= kPlanes * kPlaneSize) return in.Fail();
    Set(point, in.Bytes(in.Little(2)));
  }
  if (!usable()) in.Fail();
}

bool TextRule::operator()(std::string_view text, std::string& id) const {
  const auto has = [text](std::string_view part) { return text.find(part) != std::string::npos; };
  if (inexact_with_trailing_space && text.ends_with(' ')) return false;
  if (inexact_with_noncharacters && (has("\xef\xbf\xbe") || has("\xef\xbf\xbf"))) return false;
  if (order == Order::kWeights) return weights->Weigh(text, id);
  if (order == Order::kBytes) {
    id += text;
  } else if (order == Order::kUnpadded) {
    id += text.substr(0, text.find_last_not_of(' ') + 1);
  } else if (order == Order::kAsciiCaseless) {
    const std::string_view compared = text.substr(0, text.find('\0'));
    id.append(Lower(compared)).append(text.size() - compared.size(), '\0');
  } else {
    return false;
  }
  return true;
}

void TextRule::Write(ByteWriter& out) const {
  out.Little(static_cast<uint8_t>(order), 1);
  out.Little(inexact_with_trailing_space ? 1 : 0, 1).Little(inexact_with_noncharacters ? 1 : 0, 1);
  if (order == Order::kWeights) weights->Write(out);
}

TextRule TextRule::Read(ByteReader& in) {
  TextRule rule{static_cast<Order>(in.Byte()), in.Byte() != 0, in.Byte() != 0};
  if (rule.order == Order::kWeights) {
    const auto table = std::make_shared<WeightTable>();
    table->Read(in);
    rule.weights = table;
  }
  return rule;
}

}  // namespace keysieve
