#pragma once

// What the kernels need to compile a function for an instruction set that is chosen at run time.

#ifdef __x86_64__
#define KEYSIEVE_VECTOR_PATHS
// GCC 12 warns about the placeholder operands inside its own AVX-512 intrinsics.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>
#pragma GCC diagnostic pop

// BestCpuPath() checks for the same features.
#define KS_AVX2 gnu::target("avx2,bmi2")
#define KS_AVX512 gnu::target("avx512f,avx512dq")

namespace keysieve {

// `flatten` compiles all that `Function` calls into one function for the instruction set.
template <auto Function, typename... Args>
[[KS_AVX2, gnu::flatten]] auto OnAvx2(Args... args) -> decltype(Function(args...)) {
  return Function(args...);
}

template <auto Function, typename... Args>
[[KS_AVX512, gnu::flatten]] auto OnAvx512(Args... args) -> decltype(Function(args...)) {
  return Function(args...);
}

}  // namespace keysieve
#endif
