#include "base/random.h"

#include <random>

namespace keysieve {

uint64_t RandomSeed() {
  std::random_device device("/dev/urandom");
  return std::uniform_int_distribution<uint64_t>()(device);
}

double RandomFraction() {
  thread_local std::mt19937_64 engine(RandomSeed());
  return std::uniform_real_distribution<double>()(engine);
}

}  // namespace keysieve
