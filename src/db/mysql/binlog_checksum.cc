#include "db/mysql/binlog_checksum.h"

#include <zlib.h>

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace keysieve::mysql {
namespace {

uint32_t Continue(uint32_t checksum, const void* bytes, size_t size) {
  return static_cast<uint32_t>(crc32_z(checksum, static_cast<const Bytef*>(bytes), size));
}

#ifdef __x86_64__

__m128i Take16(std::string_view& bytes) {
  const __m128i first = _mm_loadu_si128(reinterpret_cast<const __m128i*>(bytes.data()));
  bytes.remove_prefix(16);
  return first;
}

// Adds `earlier` to `later` so that the remainder stays the same. `powers` are those of x for the
// distance between the two, modulo the polynomial.
[[gnu::target("pclmul")]] __m128i Fold(__m128i earlier, __m128i powers, __m128i later) {
  return _mm_clmulepi64_si128(earlier, powers, 0x00) ^ _mm_clmulepi64_si128(earlier, powers, 0x11) ^
         later;
}

// Folding by carry-less multiplication, for 32 bytes or more. zlib finishes the last 16 to 31.
[[gnu::target("pclmul")]] uint32_t FoldedChecksum(std::string_view bytes) {
  const __m128i over_16_bytes = _mm_set_epi64x(0x0ccaa009e, 0x1751997d0);
  const __m128i over_32_bytes = _mm_set_epi64x(0x15a546366, 0x0f1da05aa);
  __m128i even = Take16(bytes) ^ _mm_cvtsi32_si128(-1);  // A CRC-32 starts from all ones.
  __m128i odd = Take16(bytes);
  while (bytes.size() >= 32) {
    even = Fold(even, over_32_bytes, Take16(bytes));
    odd = Fold(odd, over_32_bytes, Take16(bytes));
  }
  __m128i folded = Fold(even, over_16_bytes, odd);
  if (bytes.size() >= 16) folded = Fold(folded, over_16_bytes, Take16(bytes));
  return Continue(Continue(UINT32_MAX, &folded, sizeof folded), bytes.data(), bytes.size());
}

#endif

}  // namespace

uint32_t Checksum(std::string_view bytes) {
#ifdef __x86_64__
  if (bytes.size() >= 32 && __builtin_cpu_supports("pclmul")) return FoldedChecksum(bytes);
#endif
  return Continue(0, bytes.data(), bytes.size());
}

}  // namespace keysieve::mysql
