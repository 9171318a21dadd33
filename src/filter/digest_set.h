#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace keysieve {

// What a Bloom filter and an exact set both are: a set of 64-bit keys. Other keys go through
// Digest() first. Thread-safe: readers see every key whose Add() happened before their call.
class DigestSet {
 public:
  virtual ~DigestSet() = default;

  // Returns how many of the keys were not already reported as present. `fresh`, if given, gets a 1
  // for each of those and a 0 for the others.
  size_t Add(std::span<const uint64_t> keys, uint8_t* fresh = nullptr) {
    return LockAndInsert(keys, fresh);
  }
  bool Add(uint64_t key) { return Add({&key, 1}) == 1; }

  // False means that the key was never added. `answers` gets a 0 or 1 for each key.
  virtual bool MayContain(uint64_t key) const = 0;
  virtual void MayContain(std::span<const uint64_t> keys, uint8_t* answers) const = 0;

  // The 64-bit key that stands for `text` in this set.
  virtual uint64_t Digest(std::string_view text) const = 0;
  virtual uint64_t seed() const = 0;
  // How many different keys it holds.
  virtual uint64_t EstimateKeys() const = 0;
  virtual uint64_t bytes() const = 0;
  // The false-positive rate to expect when it holds `keys` keys.
  virtual double RateWith(uint64_t keys) const = 0;

 private:
  virtual size_t LockAndInsert(std::span<const uint64_t> keys, uint8_t* fresh) = 0;
};

}  // namespace keysieve
