// Vectors find the words and test the bits, but each word is read by an atomic load of its own. A
// gather is no faster, would race with the writer, and is hidden from the sanitizers.

#include "filter/bitmap_kernels.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>

#include "filter/vector_paths.h"

namespace keysieve {

#ifdef KEYSIEVE_VECTOR_PATHS
namespace {

constexpr size_t kGroup = kBitmapGroup;
constexpr size_t kAhead = 128;  // Keys between a word's prefetch and its load.
constexpr uint64_t kNoBits = 0;

// Path::Locate() finds the words of a group of keys: kNoBits for those outside the bitmap. It
// returns a bit for each of those that is within bounds. Path::Test() answers a group from its
// words.
template <typename Path>
size_t Probe(const Bitmap& shared, Bounds bounds, const uint64_t* keys, size_t count,
             uint8_t* answers, uint16_t* unanswered) {
  const Bitmap bitmap = shared;  // The compiler knows that no store changes a copy.
  alignas(64) std::array<const uint64_t*, kAhead> places;
  alignas(64) std::array<uint64_t, kMostBitmapKeys> words;
  size_t left = 0;
  const auto prepare = [&](size_t first) {
    const uint64_t** const group = &places[first % kAhead];
    if (const unsigned unsure = Path::Locate(bitmap, bounds, keys + first, group); unsure != 0) {
#pragma GCC unroll 8
      for (size_t i = 0; i < kGroup; ++i) {
        unanswered[left] = static_cast<uint16_t>(first + i);
        left += unsure >> i & 1;
      }
    }
#pragma GCC unroll 8
    for (size_t i = 0; i < kGroup; ++i) {
      // To the second-level cache, which can wait for more misses at once than the first.
      __builtin_prefetch(group[i], /*rw=*/0, /*locality=*/2);
    }
  };
  for (size_t first = 0; first < std::min(kAhead, count); first += kGroup) prepare(first);
  for (size_t first = 0; first < count; first += kGroup) {
    const uint64_t* const* const group = &places[first % kAhead];
#pragma GCC unroll 8
    for (size_t i = 0; i < kGroup; ++i) {
      words[first + i] =
          std::atomic_ref(const_cast<uint64_t&>(*group[i])).load(std::memory_order_relaxed);
    }
    if (first + kAhead < count) prepare(first + kAhead);
  }
  // In a pass of its own, as a vector load stalls on words that were only just stored.
  for (size_t first = 0; first < count; first += kGroup) {
    Path::Test(keys + first, &words[first], answers + first);
  }
  return left;
}

int64_t AddressOf(const uint64_t* word) { return reinterpret_cast<int64_t>(word); }

struct Avx2 {
  [[KS_AVX2]] static __m256i Load(const uint64_t* from) {
    return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from));
  }

  [[KS_AVX2]] static unsigned TopBits(__m256i lanes) {
    return _mm256_movemask_pd(_mm256_castsi256_pd(lanes));
  }

  [[KS_AVX2]] static unsigned Locate(const Bitmap& bitmap, Bounds bounds, const uint64_t* keys,
                                     const uint64_t** places) {
    unsigned sure = 0;
#pragma GCC unroll 2
    for (size_t i = 0; i < kGroup; i += 4) {
      const __m256i key = Load(keys + i);
      // Comparisons are signed, and a word's number is too small to be negative.
      const __m256i word =
          _mm256_srli_epi64(_mm256_sub_epi64(key, _mm256_set1_epi64x(bitmap.first)), 6);
      const __m256i inside = _mm256_cmpgt_epi64(_mm256_set1_epi64x(bitmap.bits / 64), word);
      const __m256i place =
          _mm256_add_epi64(_mm256_set1_epi64x(AddressOf(bitmap.words)), _mm256_slli_epi64(word, 3));
      _mm256_store_si256(
          reinterpret_cast<__m256i*>(places + i),
          _mm256_blendv_epi8(_mm256_set1_epi64x(AddressOf(&kNoBits)), place, inside));
      const __m256i beyond =
          _mm256_or_si256(_mm256_cmpgt_epi64(_mm256_set1_epi64x(bounds.lowest), key),
                          _mm256_cmpgt_epi64(key, _mm256_set1_epi64x(bounds.highest)));
      sure |= TopBits(_mm256_or_si256(inside, beyond)) << i;
    }
    return sure ^ 0xff;
  }

  [[KS_AVX2]] static void Test(const uint64_t* keys, const uint64_t* words, uint8_t* answers) {
#pragma GCC unroll 2
    for (size_t i = 0; i < kGroup; i += 4) {
      const __m256i to_top = _mm256_andnot_si256(Load(keys + i), _mm256_set1_epi64x(63));
      const uint32_t bits = TopBits(_mm256_sllv_epi64(Load(words + i), to_top));
      const uint32_t bytes = bits * 0x00204081 & 0x01010101;  // Bit n moves to byte n.
      std::memcpy(answers + i, &bytes, sizeof bytes);
    }
  }
};

struct Avx512 {
  [[KS_AVX512]] static unsigned Locate(const Bitmap& bitmap, Bounds bounds, const uint64_t* keys,
                                       const uint64_t** places) {
    const __m512i key = _mm512_loadu_si512(keys);
    const __m512i bit = _mm512_sub_epi64(key, _mm512_set1_epi64(bitmap.first));
    const __mmask8 outside = _mm512_cmpge_epu64_mask(bit, _mm512_set1_epi64(bitmap.bits));
    const __m512i place =
        _mm512_mask_mov_epi64(_mm512_add_epi64(_mm512_set1_epi64(AddressOf(bitmap.words)),
                                               _mm512_slli_epi64(_mm512_srli_epi64(bit, 6), 3)),
                              outside, _mm512_set1_epi64(AddressOf(&kNoBits)));
    // In halves, as Intel's cores stall on a small load from the top of a 64-byte store.
    _mm256_store_si256(reinterpret_cast<__m256i*>(places), _mm512_castsi512_si256(place));
    _mm256_store_si256(reinterpret_cast<__m256i*>(places + 4), _mm512_extracti64x4_epi64(place, 1));
    return _mm512_mask_cmple_epi64_mask(
        _mm512_mask_cmpge_epi64_mask(outside, key, _mm512_set1_epi64(bounds.lowest)), key,
        _mm512_set1_epi64(bounds.highest));
  }

  // A rotation uses only the low six bits of its count, which saves a mask.
  [[KS_AVX512]] static void Test(const uint64_t* keys, const uint64_t* words, uint8_t* answers) {
    const __m512i rotated = _mm512_rorv_epi64(_mm512_load_si512(words), _mm512_loadu_si512(keys));
    _mm_storeu_si64(answers, _mm512_cvtepi64_epi8(_mm512_and_si512(rotated, _mm512_set1_epi64(1))));
  }
};

}  // namespace
#endif

BitmapKernel BitmapKernelFor([[maybe_unused]] CpuPath path) {
#ifdef KEYSIEVE_VECTOR_PATHS
  if (path == CpuPath::kAvx512) return OnAvx512<Probe<Avx512>>;
  if (path == CpuPath::kAvx2) return OnAvx2<Probe<Avx2>>;
#endif
  return nullptr;
}

}  // namespace keysieve
