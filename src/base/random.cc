#include "base/random.h"

#include <sys/random.h>
#include <unistd.h>

#include <random>
#include <system_error>

namespace keysieve {

uint64_t RandomSeed() {
  uint64_t seed = 0;  // This needs no file descriptor, of which there may be none left.
  if (getentropy(&seed, sizeof seed) != 0) throw std::system_error(errno, std::generic_category());
  return seed;
}

double RandomFraction() {
  thread_local std::mt19937_64 engine(RandomSeed());
  return std::uniform_real_distribution<double>()(engine);
}

}  // namespace keysieve
