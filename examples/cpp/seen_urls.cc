// A crawler that skips the URLs it has seen.

#include <keysieve/bloom_filter.h>

#include <iostream>

int main() {
  auto seen = keysieve::BloomFilter::Create({.capacity = 1'000'000, .false_positive_rate = 0.001});
  if (!seen.ok()) {
    std::cerr << seen.error().message << '\n';
    return 1;
  }
  for (const char* url : {"/a", "/b", "/a"}) {
    std::cout << (seen->Add(url) ? "fetch " : "skip ") << url << '\n';
  }
}
