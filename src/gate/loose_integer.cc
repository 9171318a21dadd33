#include "gate/loose_integer.h"

#include <algorithm>
#include <array>
#include <boost/locale/utf.hpp>
#include <charconv>
#include <cmath>

#include "base/text.h"

namespace keysieve {
namespace {

constexpr std::string_view kDigits = "0123456789";

// The zero of each script's digits that Java reads.
constexpr auto kZeros = std::to_array<uint32_t>(
    {0x0030, 0x0660, 0x06f0, 0x07c0, 0x0966, 0x09e6, 0x0a66, 0x0ae6, 0x0b66, 0x0be6,
     0x0c66, 0x0ce6, 0x0d66, 0x0de6, 0x0e50, 0x0ed0, 0x0f20, 0x1040, 0x1090, 0x17e0,
     0x1810, 0x1946, 0x19d0, 0x1a80, 0x1a90, 0x1b50, 0x1bb0, 0x1c40, 0x1c50, 0xa620,
     0xa8d0, 0xa900, 0xa9d0, 0xa9f0, 0xaa50, 0xabf0, 0xff10});

bool IsSpaceToJava(uint32_t c) {
  return (c >= '\t' && c <= '\r') || (c >= 0x1c && c <= ' ') || c == 0x1680 ||
         (c >= 0x2000 && c <= 0x200a) || c == 0x2028 || c == 0x2029 || c == 0x205f || c == 0x3000;
}

// Without white space, and with ASCII digits. Other characters beyond ASCII become question marks.
std::string Simplified(std::string_view text) {
  std::string simple;
  for (const auto* at = text.begin(); at != text.end();) {
    const uint32_t c = boost::locale::utf::utf_traits<char>::decode(at, text.end());
    const auto* zero = std::ranges::find_if(kZeros, [c](uint32_t each) { return c - each < 10; });
    if (zero != kZeros.end()) {
      simple += kDigits[c - *zero];
    } else if (!IsSpaceToJava(c)) {
      simple += c < 0x80 ? static_cast<char>(c) : '?';
    }
  }
  return simple;
}

// Removes the sign, and returns it unless it is a plus.
std::string_view TakeSign(std::string_view& text) {
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  return negative ? "-" : "";
}

std::string Shortest(std::string_view sign, std::string_view digits) {
  return Cat(sign, digits.substr(std::min(digits.find_first_not_of('0'), digits.size() - 1)));
}

// Spring takes the whole text or nothing, and reads hex too.
std::optional<std::string> AsSpringDoes(std::string_view written) {
  const std::string simple = Lower(Simplified(written));
  std::string_view text = simple;
  const std::string_view sign = TakeSign(text);
  if (!text.empty() && text.find_first_not_of(kDigits) == std::string_view::npos)
    return Shortest(sign, text);
  if (!text.starts_with("0x") && !text.starts_with('#')) return std::nullopt;
  text.remove_prefix(text[0] == '#' ? 1 : 2);
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value, 16);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return Cat(sign, value);
}

// PHP and MySQL take the number that the text starts with.
std::optional<std::string> AsPhpDoes(std::string_view text) {
  const std::string_view sign = TakeSign(text);
  const std::string_view digits = text.substr(0, text.find_first_not_of(kDigits));
  if (digits.empty() && !text.starts_with('.')) return std::nullopt;
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (std::string_view(text.begin(), end).find_first_of("eE") == std::string_view::npos)
    return digits.empty() ? std::nullopt : std::optional(Shortest(sign, digits));
  if (error != std::errc() || value >= 0x1p64) return "";
  return Cat(sign, static_cast<uint64_t>(std::trunc(value)));
}

}  // namespace

std::optional<std::string> LooseInteger(std::string_view text) {
  if (auto whole = AsSpringDoes(text)) return whole;
  auto start = AsPhpDoes(text);
  auto stem = AsSpringDoes(text.substr(0, text.rfind('.')));  // Spring 4 cuts off a suffix.
  // The shorter is only how the longer begins, unless it has an exponent.
  const bool has_exponent = text.find_first_of("eE", text.rfind('.')) != std::string_view::npos;
  if (!stem || !start) return stem ? stem : start;
  return !has_exponent && stem->size() > start->size() ? stem : start;
}

}  // namespace keysieve
