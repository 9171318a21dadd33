#pragma once

#include <cstdint>

namespace keysieve {

// From the operating system: fit for seeds that an attacker must not guess.
uint64_t RandomSeed();

// Uniform in [0, 1). Quick, and not secret.
double RandomFraction();

}  // namespace keysieve
