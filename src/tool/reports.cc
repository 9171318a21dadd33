#include <iomanip>
#include <iostream>

#include "base/text.h"
#include "filter/filter_file.h"
#include "tool/filter_commands.h"

namespace keysieve {

Status Plan(uint64_t keys, double rate, bool json) {
  KS_ASSIGN(const FilterShape textbook, PlanFilter(FilterKind::kClassic, keys, rate));
  std::vector<std::string> kinds;
  for (size_t kind = 0; kind < kFilterKindNames.size(); ++kind) {
    const std::string_view name = kFilterKindNames[kind];
    const bool exact = static_cast<FilterKind>(kind) == FilterKind::kExact;
    const auto shape = exact ? FilterShape{.bits = 8 * ExactSet::DenseBytes(keys)}
                             : PlanFilter(static_cast<FilterKind>(kind), keys, rate);
    const std::string label = Cat(name, std::string(10 - name.size(), ' '));
    if (!shape.ok()) {
      kinds.push_back(json ? Cat('"', name, "\":null") : label + "too large at this rate");
      continue;
    }
    const std::string per_key =
        FormatFixed(8.0 * static_cast<double>(shape->bytes()) / static_cast<double>(keys), 2);
    kinds.push_back(
        json ? Cat('"', name, R"(":{"bytes":)", shape->bytes(), R"(,"bits_per_key":)", per_key, "}")
             : Cat(label, FormatBytes(shape->bytes()), ", ", per_key, " bits a key",
                   exact ? ", for integers without gaps" : ""));
  }
  if (json) {
    std::cout << Cat(R"({"keys":)", keys, R"(,"rate":)", FormatShortest(rate), R"(,"bits":)",
                     textbook.bits, R"(,"hashes":)", textbook.hashes, R"(,"kinds":{)",
                     Join(kinds, ","), "}}\n");
  } else {
    std::cout << Cat("bits      ", FormatCount(textbook.bits), "\nhashes    ", textbook.hashes,
                     "\n\n", Join(kinds, "\n"), "\n");
  }
  return {};
}

Status DescribeFilter(const std::string& path) {
  KS_ASSIGN(const auto records, ReadFilterFile(path));
  uint64_t keys = 0;
  uint64_t capacity = 0;
  uint64_t bytes = 0;
  double predicted = 0;
  for (const FilterRecord& record : records) {
    keys += record.keys;
    capacity += record.capacity;
    bytes += record.set().bytes();
    predicted += record.set().RateWith(record.keys);
  }
  const bool dedupe = records[0].note == kDedupeNote;
  const FilterRecord& last = records.back();
  std::cout << "kind              " << kFilterKindNames[static_cast<size_t>(last.kind())]
            << (records.size() > 1 ? Cat(", in ", records.size(), " layers") : "")
            << (dedupe                    ? ", a dedupe's state"
                : records[0].note.empty() ? ""
                                          : ", a daemon's snapshot");
  if (last.exact) {
    std::cout << "\nkeys              " << FormatCount(last.exact->EstimateKeys())
              << "\nsize              " << FormatBytes(bytes) << "\nrate now          0\n";
    return {};
  }
  std::cout << "\nkeys              about " << FormatCount(keys) << "\ncapacity          "
            << FormatCount(capacity) << "\nsize              " << FormatBytes(bytes)
            << "\nhashes            " << last.filter->shape().hashes << std::setprecision(3)
            << "\nrate at capacity  " << records[0].rate * (dedupe ? 2 : 1)
            << "\nrate now          " << predicted << '\n';
  return {};
}

}  // namespace keysieve
