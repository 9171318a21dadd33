#include <sys/mman.h>
#include <unistd.h>

#include "base/byte_writer.h"
#include "base/text.h"
#include "filter/filter_file.h"
#include "target.h"

namespace keysieve {
namespace {

void Read(std::string_view bytes) {
  static const int kFile = memfd_create("filter", 0);
  Require(ftruncate(kFile, 0) == 0 && pwrite(kFile, bytes.data(), bytes.size(), 0) >= 0);
  const auto records = ReadFilterFile(Cat("/proc/self/fd/", kFile));
  if (!records.ok()) return;
  for (const FilterRecord& record : *records) {
    record.set().Add(7);
    Require(record.set().MayContain(7) && (record.exact || record.filter->Fill() > 0));
  }
}

// With the checksums of a small first record put right, as the fuzzer could never guess them.
std::string Repaired(std::string bytes) {
  const auto hash = [](const std::string& text) { return ByteWriter().Little(Hash(text)).bytes(); };
  if (bytes.size() < 96) return bytes;
  bytes.replace(72, 8, hash(bytes.substr(0, 72)));
  const std::string cells = bytes.substr(80, bytes.size() - 88);
  return bytes.replace(bytes.size() - 8, 8, hash(bytes.substr(0, 80) + hash(cells)));
}

}  // namespace
}  // namespace keysieve

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string bytes(keysieve::AsText(data, size));
  keysieve::Read(bytes);
  keysieve::Read(keysieve::Repaired(bytes));
  return 0;
}
