#include "tool/filter_commands.h"

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <iostream>

#include "base/text.h"
#include "key/key.h"
#include "tool/growing_filter.h"
#include "tool/input.h"

namespace keysieve {
namespace {

using Keys = std::span<const std::string_view>;
using Digests = std::span<const uint64_t>;

// The digests are those of `set`, or else of a Bloom filter with the seed 0.
Status ForEachBatch(const FilterArguments& arguments, const DigestSet* set, bool prints,
                    const std::function<Status(Keys, Digests)>& visit) {
  std::optional<File> file;
  if (!arguments.input.empty() && arguments.input != "-") {
    KS_ASSIGN(File opened, File::Open(arguments.input, O_RDONLY));
    file.emplace(std::move(opened));
  }
  Input input(std::move(file), !prints || isatty(STDOUT_FILENO) == 0);
  std::vector<uint64_t> digests;
  const auto digest = [&](Keys keys) {
    digests.clear();
    for (const std::string_view key : keys) {
      digests.push_back(set != nullptr ? set->Digest(key) : Hash(key));
    }
    return visit(keys, digests);
  };
  return arguments.column.empty() ? ReadLines(input, digest)
                                  : ReadColumn(input, arguments.column, digest);
}

// Prints the keys whose flag is `wanted`, at once, so that a pipe's next program does not wait.
Status Print(Keys keys, std::span<const uint8_t> flags, bool wanted) {
  static std::string lines;
  lines.clear();
  for (size_t i = 0; i < keys.size(); ++i) {
    if ((flags[i] != 0) == wanted) lines.append(keys[i]) += '\n';
  }
  for (std::string_view rest = lines; !rest.empty();) {
    const ssize_t written = write(STDOUT_FILENO, rest.data(), rest.size());
    if (written < 0) return Error{"cannot write to standard output: " + ErrnoText(errno)};
    rest.remove_prefix(written);
    if (!rest.empty() && Interrupted()) return Error{"interrupted"};
  }
  return {};
}

Result<std::vector<FilterRecord>> Load(const std::string& path, bool or_dedupe = false) {
  KS_ASSIGN(auto records, ReadFilterFile(path));
  KS_TRY(RequirePlain(path, records[0], or_dedupe));
  return records;
}

Status Save(Replacement& replacement, const std::string& path, std::span<FilterRecord> records) {
  FilterRecord& last = records.back();
  if (last.exact) return WriteFilterFile(replacement, records);
  // In a crowded filter, many new keys look like old ones and are not counted.
  if (last.keys > last.capacity) last.keys = std::max(last.keys, last.filter->EstimateKeys());
  KS_TRY(WriteFilterFile(replacement, records));
  if (last.keys > last.capacity) {
    std::cerr << Cat("keysieve: warning: ", Printable(path), " holds about ",
                     FormatCount(last.keys), " keys, past its capacity of ",
                     FormatCount(last.capacity), ", so ",
                     FormatFixed(100 * PredictedRate(last.filter->shape(), last.keys), 2),
                     "% of absent keys pass; build it again with a larger --capacity\n");
  }
  return {};
}

Status RequireIntegers(Keys keys) {
  const KeyCodec integers(KeyType::kInteger);
  Key parsed;
  for (const std::string_view key : keys) {
    if (integers.Parse(key, parsed).ok()) continue;
    const bool like_a_name = key.find_first_of("0123456789") == std::string_view::npos;
    return Error{Cat(Quote(key.substr(0, 100), '"'),
                     " is not an integer, as the keys of an exact set must be",
                     like_a_name ? "; if it is the header of a CSV file, use --column" : "")};
  }
  return {};
}

Status Fill(const FilterArguments& arguments, FilterRecord& record) {
  return ForEachBatch(arguments, &record.set(), false, [&](Keys keys, Digests digests) -> Status {
    if (record.exact) KS_TRY(RequireIntegers(keys));
    record.keys += record.set().Add(digests);
    return {};
  });
}

Result<FilterRecord> NewRecord(const FilterArguments& arguments, uint64_t capacity) {
  return FilterRecord::Create(arguments.kind, capacity, arguments.rate.value_or(kDefaultRate), 0);
}

// The digests wait in `spool` until their number is known.
Result<FilterRecord> BuildToFit(const FilterArguments& arguments, const File& spool) {
  constexpr uint64_t kLeastCapacity = 1000;
  uint64_t count = 0;
  KS_TRY(ForEachBatch(arguments, nullptr, false, [&](Keys, Digests digests) {
    count += digests.size();
    return spool.Append({reinterpret_cast<const char*>(digests.data()), digests.size_bytes()});
  }));
  KS_ASSIGN(FilterRecord record, NewRecord(arguments, std::max(count, kLeastCapacity)));
  std::vector<uint64_t> digests;
  for (uint64_t first = 0; first < count; first += digests.size()) {
    digests.resize(std::min<uint64_t>(count - first, 16'384));
    KS_TRY(spool.ReadAt(8 * first, {reinterpret_cast<char*>(digests.data()), 8 * digests.size()}));
    record.keys += record.filter->Add(digests);
  }
  if (ftruncate(spool.fd(), 0) != 0 || lseek(spool.fd(), 0, SEEK_SET) != 0)
    return spool.Failure("write");
  return record;
}

// With its arguments the wrong way round, `build` would destroy the list of keys.
Status CheckReplaceable(const std::string& path) {
  std::string start(kFilterFileMagic.size(), '\0');
  std::ifstream file(path, std::ios::binary);
  file.read(start.data(), std::ssize(start));
  if (file.gcount() == 0 || start == kFilterFileMagic) return {};
  return Error{path +
               " is not a filter file, and was left alone; the order is: filter build FILE INPUT"};
}

}  // namespace

Status BuildFilter(const FilterArguments& arguments) {
  KS_ASSIGN(Replacement replacement, Replacement::Begin(arguments.file));
  KS_TRY(CheckReplaceable(arguments.file));
  const bool to_fit = !arguments.capacity && arguments.kind != FilterKind::kExact;
  KS_ASSIGN(FilterRecord record, to_fit ? BuildToFit(arguments, replacement.file())
                                        : NewRecord(arguments, arguments.capacity.value_or(0)));
  if (!to_fit) KS_TRY(Fill(arguments, record));
  if (record.keys == 0)
    std::cerr << "keysieve: warning: the input had no keys, so the filter is empty\n";
  return Save(replacement, arguments.file, {&record, 1});
}

Status AddToFilter(const FilterArguments& arguments) {
  KS_ASSIGN(Replacement replacement, Replacement::Begin(arguments.file));
  KS_ASSIGN(auto records, Load(arguments.file));
  KS_TRY(Fill(arguments, records.back()));
  return Save(replacement, arguments.file, records);
}

Status RemoveFromFilter(const FilterArguments& arguments) {
  KS_ASSIGN(Replacement replacement, Replacement::Begin(arguments.file));
  KS_ASSIGN(auto records, Load(arguments.file));
  FilterRecord& record = records.back();
  if (record.kind() != FilterKind::kCounting) {
    return Error{arguments.file + " cannot remove keys; build it with --kind counting"};
  }
  const auto remove = [&](Keys keys, Digests digests) -> Status {
    for (size_t i = 0; i < keys.size(); ++i) {
      // A list that has one such key may have false positives too, which would do harm.
      if (!record.filter->Remove(digests[i])) {
        return Error{Cat(Quote(keys[i].substr(0, 100), '"'), " is not in ", arguments.file,
                         ", so nothing was removed: removing keys that were never added makes a "
                         "filter deny others")};
      }
      if (record.keys > 0 && !record.filter->MayContain(digests[i])) --record.keys;
    }
    return {};
  };
  KS_TRY(ForEachBatch(arguments, &record.set(), false, remove));
  return Save(replacement, arguments.file, records);
}

Status CheckFilter(const FilterArguments& arguments) {
  KS_ASSIGN(const auto layers, Load(arguments.file, /*or_dedupe=*/true));
  std::vector<uint8_t> present;
  return ForEachBatch(arguments, &layers[0].set(), true, [&](Keys keys, Digests digests) -> Status {
    // Or 1001.0 would be called absent where 1001 is there.
    if (layers[0].exact) KS_TRY(RequireIntegers(keys));
    present.resize(keys.size());
    AnyMayContain(layers, digests, present.data());
    return Print(keys, present, !arguments.absent);
  });
}

Status Dedupe(const FilterArguments& arguments) {
  constexpr uint64_t kFirstCapacity = 1'000'000;
  std::optional<Replacement> state;
  std::optional<GrowingFilter> filter;
  if (!arguments.file.empty()) {
    KS_ASSIGN(Replacement replacement, Replacement::Begin(arguments.file));
    state.emplace(std::move(replacement));
    InterruptInputOnSignals();
  }
  if (state && std::filesystem::exists(arguments.file)) {
    KS_ASSIGN(auto records, Load(arguments.file, /*or_dedupe=*/true));
    if (records[0].note.empty())
      return Error{arguments.file + " is a plain filter, not a dedupe's state"};
    filter.emplace(std::move(records));
    if (arguments.rate && *arguments.rate != filter->rate()) {
      return Error{Cat(arguments.file, " keeps its rate of ", FormatShortest(filter->rate()),
                       "; leave --rate out")};
    }
  } else {
    KS_ASSIGN(filter, GrowingFilter::Create(arguments.capacity.value_or(kFirstCapacity),
                                            arguments.rate.value_or(kDefaultDedupeRate)));
  }
  std::vector<uint8_t> fresh;
  bool all_printed = true;
  Status read = ForEachBatch(arguments, &filter->layers()[0].set(), true,
                             [&](Keys keys, Digests digests) -> Status {
                               fresh.resize(keys.size());
                               all_printed = false;
                               KS_TRY(filter->Add(digests, fresh.data()));
                               KS_TRY(Print(keys, fresh, true));
                               all_printed = true;
                               return {};
                             });
  // A state with lines that never came out would lose them for good.
  if (state && !all_printed)
    return Error{Cat(read.error().message, "; ", arguments.file, " is left as it was")};
  if (state) KS_TRY(WriteFilterFile(*state, filter->layers()));
  return read;
}

}  // namespace keysieve
