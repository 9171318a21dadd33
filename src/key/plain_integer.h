#pragma once

#include <boost/endian/conversion.hpp>
#include <cstdint>
#include <string_view>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

// The fast parser that a check tries on an integer key, before KeyCodec::Parse().
namespace keysieve {

// The number whose sixteen digits are the bytes of `high` and then `low`, from their low ends.
// False if a byte is above 9.
inline bool JoinDigits(uint64_t high, uint64_t low, uint64_t& value) {
#ifdef __SSE2__
  const __m128i digits = _mm_set_epi64x(low, high);
  __m128i x = _mm_srli_epi16(_mm_mullo_epi16(digits, _mm_set1_epi16(10 << 8 | 1)), 8);
  x = _mm_madd_epi16(x, _mm_set1_epi32(1 << 16 | 100));
  x = _mm_madd_epi16(_mm_packs_epi32(x, x), _mm_set1_epi32(1 << 16 | 10'000));
  const uint64_t halves = _mm_cvtsi128_si64(x);
  value = (halves & 0xffffffff) * 100'000'000 + (halves >> 32);
  return _mm_movemask_epi8(_mm_adds_epu8(digits, _mm_set1_epi8(0x80 - 10))) == 0;
#else
  value = 0;
  for (int i = 0; i < 16; ++i) {
    const uint64_t digit = (i < 8 ? high : low) >> (i % 8 * 8) & 0xff;
    if (digit > 9) return false;
    value = value * 10 + digit;
  }
  return true;
#endif
}

// Reads 1 to 16 digits, all at once. False for any other text.
inline bool ParsePlainInteger(std::string_view text, uint64_t& value) {
  using boost::endian::load_little_u32;
  using boost::endian::load_little_u64;
  constexpr uint64_t kZeros = 0x3030303030303030;
  const auto* bytes = reinterpret_cast<const unsigned char*>(text.data());
  const size_t size = text.size();
  if (size == 0 || size > 16) return false;
  if (size > 8) {
    return JoinDigits((load_little_u64(bytes) ^ kZeros) << (8 * (16 - size)),
                      load_little_u64(bytes + size - 8) ^ kZeros, value);
  }
  uint64_t all = 0;
  if (size >= 4) {
    all = load_little_u32(bytes) | uint64_t{load_little_u32(bytes + size - 4)} << (8 * (size - 4));
  } else {
    for (size_t i = 0; i < size; ++i) all |= uint64_t{bytes[i]} << (8 * i);
  }
  return JoinDigits(0, (all ^ kZeros) << (8 * (8 - size)), value);
}

}  // namespace keysieve
