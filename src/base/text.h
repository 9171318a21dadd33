#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace keysieve {

// Concatenates strings, characters and integers.
template <typename... Parts>
std::string Cat(const Parts&... parts) {
  std::string out;
  const auto append = [&out]<typename T>(const T& part) {
    if constexpr (std::is_integral_v<T> && !std::is_same_v<T, char>) {
      out += std::to_string(part);
    } else {
      out += part;
    }
  };
  (append(parts), ...);
  return out;
}

// The number that makes up all of `text`, if it fits T.
template <typename T>
std::optional<T> ParseNumber(std::string_view text) {
  T value{};
  const char* const end = text.data() + text.size();
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): `end` is passed too.
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  if (error != std::errc() || stop != end) return std::nullopt;
  return value;
}

void AddOnce(std::string_view text, std::vector<std::string>& texts);

std::string Join(std::span<const std::string> parts, std::string_view separator);
// Empty parts included.
std::vector<std::string_view> Split(std::string_view text, char separator);
std::string_view Trim(std::string_view text, std::string_view characters = " \t");

// These fold ASCII letters only.
std::string Lower(std::string_view text);
bool EqualsIgnoringCase(std::string_view a, std::string_view b);

bool IsUtf8(std::string_view text);
std::string ToHex(std::string_view bytes);
std::optional<std::string> FromHex(std::string_view hex);

// `text` between two `quote` characters, with those inside it doubled, as SQL quotes.
std::string Quote(std::string_view text, char quote);

// `text` with control characters written as \xNN.
std::string Printable(std::string_view text);

// "1,234,567" and "1.2 MB".
std::string FormatCount(uint64_t count);
std::string FormatBytes(uint64_t bytes);
// "64 KiB" and "8 MiB", for a whole number of them.
std::string FormatLimit(uint64_t bytes);
std::string FormatFixed(double value, int decimals);
// With as many decimals as it needs, and no exponent.
std::string FormatShortest(double value);

// What errno value `number` means.
std::string ErrnoText(int number);

}  // namespace keysieve
