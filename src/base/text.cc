#include "base/text.h"

#include <algorithm>
#include <array>
#include <boost/algorithm/hex.hpp>
#include <boost/locale/utf.hpp>
#include <system_error>

namespace keysieve {
namespace {

char LowerChar(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c + ('a' - 'A')) : c; }

}  // namespace

void AddOnce(std::string_view text, std::vector<std::string>& texts) {
  if (std::ranges::count(texts, text) == 0) texts.emplace_back(text);
}

std::string Join(std::span<const std::string> parts, std::string_view separator) {
  std::string out;
  for (const std::string& part : parts) {
    if (&part != parts.data()) out += separator;
    out += part;
  }
  return out;
}

std::vector<std::string_view> Split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  parts.reserve(std::ranges::count(text, separator) + 1);
  for (size_t end = 0; end != std::string::npos; text.remove_prefix(end + 1)) {
    end = text.find(separator);
    parts.push_back(text.substr(0, end));
  }
  return parts;
}

std::string_view Trim(std::string_view text, std::string_view characters) {
  const size_t first = text.find_first_not_of(characters);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(characters) - first + 1);
}

std::string Lower(std::string_view text) {
  std::string out(text);
  std::ranges::transform(out, out.begin(), LowerChar);
  return out;
}

bool EqualsIgnoringCase(std::string_view a, std::string_view b) {
  return std::ranges::equal(a, b, {}, LowerChar, LowerChar);
}

bool IsUtf8(std::string_view text) {
  namespace utf = boost::locale::utf;
  for (const auto* at = text.begin(); at != text.end();) {
    const utf::code_point point = utf::utf_traits<char>::decode(at, text.end());
    if (point == utf::illegal || point == utf::incomplete) return false;
  }
  return true;
}

std::string ToHex(std::string_view bytes) {
  std::string hex;
  boost::algorithm::hex_lower(bytes, std::back_inserter(hex));
  return hex;
}

std::optional<std::string> FromHex(std::string_view hex) {
  // Checked first, so that a flood of bad keys is not a flood of exceptions.
  if (hex.size() % 2 != 0 || hex.find_first_not_of("0123456789abcdefABCDEF") != std::string::npos) {
    return std::nullopt;
  }
  std::string bytes;
  boost::algorithm::unhex(hex, std::back_inserter(bytes));
  return bytes;
}

std::string Quote(std::string_view text, char quote) {
  std::string out(1, quote);
  for (const char c : text) out.append(c == quote ? 2 : 1, c);
  out += quote;
  return out;
}

std::string Printable(std::string_view text) {
  std::string out;
  for (const char& c : text) {
    if (static_cast<unsigned char>(c) < ' ' || c == '\x7f') {
      out += Cat("\\x", ToHex({&c, 1}));
    } else {
      out += c;
    }
  }
  return out;
}

std::string FormatCount(uint64_t count) {
  std::string text = std::to_string(count);
  for (size_t end = text.size(); end > 3; end -= 3) text.insert(end - 3, 1, ',');
  return text;
}

std::string FormatBytes(uint64_t bytes) {
  constexpr std::array kUnits = {" B", " kB", " MB", " GB", " TB"};
  auto value = static_cast<double>(bytes);
  size_t unit = 0;
  for (; value >= 1000 && unit + 1 < kUnits.size(); ++unit) value /= 1000;
  return FormatFixed(value, unit == 0 ? 0 : 1) + kUnits[unit];
}

std::string FormatLimit(uint64_t bytes) {
  return bytes >= 1 << 20 ? Cat(bytes >> 20, " MiB") : Cat(bytes >> 10, " KiB");
}

std::string FormatFixed(double value, int decimals) {
  std::array<char, 400> buffer{};
  const auto written =
      std::to_chars(buffer.begin(), buffer.end(), value, std::chars_format::fixed, decimals);
  return {buffer.begin(), written.ptr};
}

std::string FormatShortest(double value) {
  std::array<char, 400> buffer{};
  return {buffer.begin(),
          std::to_chars(buffer.begin(), buffer.end(), value, std::chars_format::fixed).ptr};
}

std::string ErrnoText(int number) { return std::generic_category().message(number); }

}  // namespace keysieve
