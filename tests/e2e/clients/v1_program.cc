// Calls all that the first release's headers declare: v1_program FILTER MIRROR.
// It then says of each line of standard input whether the mirror denies it.

#include <keysieve/bloom_filter.h>
#include <keysieve/mirror.h>
#include <keysieve/mirror_reader.h>
#include <keysieve/table_guard.h>

#include <array>
#include <cstdlib>
#include <iostream>
#include <source_location>

namespace {

using keysieve::BloomFilter;
using keysieve::TableGuard;

void Expect(bool holds, std::source_location where = std::source_location::current()) {
  if (holds) return;
  std::cerr << "line " << where.line() << " does not hold\n";
  std::_Exit(1);
}

void UseFilter(BloomFilter::Kind kind) {
  const BloomFilter::Options options{
      .capacity = 1000, .false_positive_rate = 1e-6, .kind = kind, .seed = 7};
  auto filter = BloomFilter::Create(options);
  auto other = BloomFilter::Create(options);
  const std::array<std::string_view, 2> texts = {"a", "b"};
  const std::array<uint64_t, 2> numbers = {1, 2};
  Expect(filter->Add("a") && filter->Add(1));
  Expect(other->AddBatch(texts) == 2 && other->AddBatch(numbers) == 2);

  std::array<bool, 2> answers{};
  filter->MayContainBatch(texts, answers.data());
  Expect(answers == std::array{true, false});
  Expect(filter->Merge(*other).ok() && filter->Save("saved.filter").ok());
  *other = std::move(*BloomFilter::Load("saved.filter"));
  other->MayContainBatch(numbers, answers.data());
  Expect(answers == std::array{true, true});
  Expect(other->EstimatedCount() == 4 && other->EstimatedRate() < 1e-6);

  const bool counts = kind == BloomFilter::Kind::kCounting;
  Expect(filter->Remove("b").ok() == counts && filter->Remove(2).ok() == counts);
  Expect(filter->MayContain("b") != counts && filter->MayContain(2) != counts);
}

void UseGuard() {
  const auto load = [](std::span<const std::string> keys) {
    std::map<std::string, std::string> rows;
    for (const std::string& key : keys) rows[key] = "row " + key;
    return rows;
  };
  const auto scan = [](const auto& visit) {
    visit("7");
    return keysieve::Status();
  };
  auto guard = TableGuard::Start({load, scan}, {.false_positive_rate = 1e-9});
  Expect(guard->Get("7").text == "row 7");
  Expect(guard->Get("8").outcome == TableGuard::Answer::Outcome::kAbsent);
  Expect(guard->Announce("8").ok() && guard->Get("8").text == "row 8" && guard->Rebuild().ok());
}

}  // namespace

int main(int argc, char** argv) {
  Expect(argc == 3);
  using enum BloomFilter::Kind;
  for (const auto kind : {kBlocked, kClassic, kCounting}) UseFilter(kind);
  Expect(BloomFilter::Load(argv[1])->MayContain("300"));
  Expect(BloomFilter::Load("none").error().message.find("none") != std::string::npos);
  UseGuard();

  const auto reader = keysieve::MirrorReader::Open(argv[2]);
  keysieve_mirror* const mirror = keysieve_mirror_open(argv[2], nullptr, 0);
  Expect(reader.ok() && mirror != nullptr);
  for (std::string key; std::getline(std::cin, key);) {
    const bool in_c = keysieve_mirror_may_contain(mirror, key.data(), key.size()) == 1;
    std::cout << (reader->MayContain(key) ? "maybe " : "absent ") << (in_c ? "maybe" : "absent")
              << '\n';
  }
  keysieve_mirror_close(mirror);
}
