// The vector paths load a line while a writer may be storing it, which C++ calls a data race. This
// is the only file that does so. It is safe because bits are only ever set and there is one writer
// at a time: however a load is torn, each bit is the old or the new one, so a key that was added
// earlier is still seen. ThreadSanitizer builds get the portable path, which uses atomics.

#include "filter/blocked_kernels.h"

#include <algorithm>
#include <array>
#include <atomic>

#include "filter/mix.h"
#include "filter/vector_paths.h"

namespace keysieve {
namespace {

// Word i gets the bit numbered by the top six bits of the 32-bit product of the hash and salt i.
alignas(64) constexpr std::array<uint64_t, kLineWords> kSalts = {
    0x6a09e667, 0xbb67ae85, 0x3c6ef373, 0xa54ff53b, 0x510e527f, 0x9b05688d, 0x1f83d9ab, 0x5be0cd19};
constexpr int kBitShift = 26;

constexpr size_t kGroup = 8;    // Keys hashed at once.
constexpr size_t kAhead = 128;  // Keys between a line's prefetch and its use.

uint64_t OffsetOf(const Lines& lines, uint64_t hash) {
  return (((hash >> 32) * lines.count) >> 32) * kLineWords;
}

struct Portable {
  static void HashGroup(const Lines& lines, const uint64_t* keys, uint64_t* hashes,
                        uint64_t* offsets) {
    for (size_t i = 0; i < kGroup; ++i) {
      hashes[i] = Mix(keys[i] ^ lines.seed);
      offsets[i] = OffsetOf(lines, hashes[i]);
    }
  }

  static uint64_t Bit(uint64_t hash, int word) {
    return uint64_t{1} << (static_cast<uint32_t>(hash * kSalts[word]) >> kBitShift);
  }

  static bool Test(uint64_t* line, uint64_t hash) {
    uint64_t missing = 0;
    for (int i = 0; i < kLineWords; ++i) {
      missing |= Bit(hash, i) & ~std::atomic_ref(line[i]).load(std::memory_order_relaxed);
    }
    return missing == 0;
  }

  // Returns whether any bit was new.
  static bool Set(uint64_t* line, uint64_t hash) {
    uint64_t missing = 0;
    for (int i = 0; i < kLineWords; ++i) {
      const std::atomic_ref word(line[i]);
      const uint64_t before = word.load(std::memory_order_relaxed);
      word.store(before | Bit(hash, i), std::memory_order_relaxed);
      missing |= Bit(hash, i) & ~before;
    }
    return missing != 0;
  }
};

// Calls visit(i, line, hash) for each key in order, with its line prefetched well before.
template <typename Path, typename Visit>
void ForEachLine(const Lines lines, const uint64_t* keys, size_t count, Visit visit) {
  alignas(64) std::array<uint64_t, kAhead> hashes;
  alignas(64) std::array<uint64_t, kAhead> offsets;
  const size_t grouped = count - count % kGroup;
  const size_t ahead = std::min(kAhead, grouped);
  const auto prepare = [&](size_t first) {
    const size_t slot = first % kAhead;
    Path::HashGroup(lines, keys + first, &hashes[slot], &offsets[slot]);
#pragma GCC unroll 8
    for (size_t i = 0; i < kGroup; ++i) {
      // To the second-level cache, which can wait for more misses at once than the first.
      __builtin_prefetch(lines.words + offsets[slot + i], /*rw=*/0, /*locality=*/2);
    }
  };
  for (size_t first = 0; first < ahead; first += kGroup) prepare(first);
  for (size_t first = 0; first < grouped; first += kGroup) {
    const size_t slot = first % kAhead;
#pragma GCC unroll 8
    for (size_t i = 0; i < kGroup; ++i) {
      visit(first + i, lines.words + offsets[slot + i], hashes[slot + i]);
    }
    if (first + kAhead < grouped) prepare(first + kAhead);
  }
  for (size_t i = grouped; i < count; ++i) {
    const uint64_t hash = Mix(keys[i] ^ lines.seed);
    visit(i, lines.words + OffsetOf(lines, hash), hash);
  }
}

template <typename Path>
bool ProbeOne(const Lines& lines, uint64_t key) {
  const uint64_t hash = Mix(key ^ lines.seed);
  return Path::Test(lines.words + OffsetOf(lines, hash), hash);
}

template <typename Path>
void Probe(const Lines& lines, const uint64_t* keys, size_t count, uint8_t* answers) {
  ForEachLine<Path>(lines, keys, count, [answers](size_t i, uint64_t* line, uint64_t hash) {
    answers[i] = Path::Test(line, hash);
  });
}

template <typename Path>
size_t Add(const Lines& lines, const uint64_t* keys, size_t count, uint8_t* fresh) {
  size_t added = 0;
  ForEachLine<Path>(lines, keys, count, [&added, fresh](size_t i, uint64_t* line, uint64_t hash) {
    const bool is_new = Path::Set(line, hash);
    added += is_new;
    if (fresh != nullptr) fresh[i] = is_new;
  });
  return added;
}

#if defined(KEYSIEVE_VECTOR_PATHS) && !defined(__SANITIZE_THREAD__)
struct Avx2 : Portable {
  // The bits for words 4 * half to 4 * half + 3.
  [[KS_AVX2]] static __m256i Bits(uint64_t hash, size_t half) {
    const __m256i salts = _mm256_load_si256(reinterpret_cast<const __m256i*>(kSalts.data()) + half);
    const __m256i products = _mm256_mul_epu32(_mm256_set1_epi64x(hash), salts);
    const __m256i numbers =
        _mm256_and_si256(_mm256_srli_epi64(products, kBitShift), _mm256_set1_epi64x(63));
    return _mm256_sllv_epi64(_mm256_set1_epi64x(1), numbers);
  }

  [[KS_AVX2]] static bool Test(const uint64_t* line, uint64_t hash) {
    const auto* halves = reinterpret_cast<const __m256i*>(line);
    const __m256i missing = _mm256_or_si256(_mm256_andnot_si256(halves[0], Bits(hash, 0)),
                                            _mm256_andnot_si256(halves[1], Bits(hash, 1)));
    return _mm256_testz_si256(missing, missing) != 0;
  }

  [[KS_AVX2]] static bool Set(uint64_t* line, uint64_t hash) {
    const bool is_new = !Test(line, hash);
    auto* halves = reinterpret_cast<__m256i*>(line);
    halves[0] = _mm256_or_si256(halves[0], Bits(hash, 0));
    halves[1] = _mm256_or_si256(halves[1], Bits(hash, 1));
    return is_new;
  }
};

struct Avx512 {
  [[KS_AVX512]] static __m512i XorShift(__m512i x, unsigned bits) {
    return _mm512_xor_si512(x, _mm512_srli_epi64(x, bits));
  }

  // Mix() and OffsetOf(), eight at a time.
  [[KS_AVX512]] static void HashGroup(const Lines& lines, const uint64_t* keys, uint64_t* hashes,
                                      uint64_t* offsets) {
    __m512i x = _mm512_xor_si512(_mm512_loadu_si512(keys), _mm512_set1_epi64(lines.seed));
    x = _mm512_mullo_epi64(XorShift(x, 30), _mm512_set1_epi64(kMixFirst));
    x = _mm512_mullo_epi64(XorShift(x, 27), _mm512_set1_epi64(kMixSecond));
    x = XorShift(x, 31);
    const __m512i scaled =
        _mm512_mul_epu32(_mm512_srli_epi64(x, 32), _mm512_set1_epi64(lines.count));
    _mm512_store_si512(hashes, x);
    _mm512_store_si512(offsets, _mm512_slli_epi64(_mm512_srli_epi64(scaled, 32), 3));
  }

  // A rotation uses only the low six bits of its count, which saves a mask.
  [[KS_AVX512]] static __m512i Bits(uint64_t hash) {
    const __m512i products =
        _mm512_mul_epu32(_mm512_set1_epi64(hash), _mm512_load_si512(kSalts.data()));
    return _mm512_rolv_epi64(_mm512_set1_epi64(1), _mm512_srli_epi64(products, kBitShift));
  }

  [[KS_AVX512]] static bool Test(const uint64_t* line, uint64_t hash) {
    return _mm512_testn_epi64_mask(_mm512_load_si512(line), Bits(hash)) == 0;
  }

  [[KS_AVX512]] static bool Set(uint64_t* line, uint64_t hash) {
    const bool is_new = !Test(line, hash);
    _mm512_store_si512(line, _mm512_or_si512(_mm512_load_si512(line), Bits(hash)));
    return is_new;
  }
};
#endif

}  // namespace

CpuPath BestCpuPath() {
#ifdef KEYSIEVE_VECTOR_PATHS
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq")) {
    return CpuPath::kAvx512;
  }
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2")) return CpuPath::kAvx2;
#endif
  return CpuPath::kPortable;
}

BlockedKernel KernelFor([[maybe_unused]] CpuPath path) {
#if defined(KEYSIEVE_VECTOR_PATHS) && !defined(__SANITIZE_THREAD__)
  if (path == CpuPath::kAvx512) {
    return {OnAvx512<ProbeOne<Avx512>>, OnAvx512<Probe<Avx512>>, OnAvx512<Add<Avx512>>};
  }
  if (path == CpuPath::kAvx2) {
    return {OnAvx2<ProbeOne<Avx2>>, OnAvx2<Probe<Avx2>>, OnAvx2<Add<Avx2>>};
  }
#endif
  return {ProbeOne<Portable>, Probe<Portable>, Add<Portable>};
}

}  // namespace keysieve
