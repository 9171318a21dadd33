#include "library/table_source.h"

#include <atomic>

#include "base/mutex.h"
#include "base/text.h"

namespace keysieve {
namespace {

// The user's functions run on our threads, where an exception would end the process.
template <typename Call>
auto Catching(Call call) -> decltype(call()) try {
  return call();
} catch (const std::exception& failure) {
  return Error{failure.what()};
} catch (...) {
  return Error{"the table threw an exception"};
}

class TableSource final : public Source {
 public:
  explicit TableSource(TableGuard::Table table) : table_(std::move(table)) {}

  const KeyCodec& codec() const override { return codec_; }
  const std::string& schema() const override { return name_; }
  const std::string& origin() const override { return name_; }

  Result<ReadResult> Read(std::span<const Key> keys) override {
    std::vector<std::string> wanted;
    for (const Key& key : keys) wanted.push_back(key.id);
    KS_ASSIGN(auto rows, Catching([&] { return table_.load(wanted); }));
    ReadResult result;
    for (auto& [key, row] : rows) result.rows.push_back({codec_.FromStored(key), std::move(row)});
    return result;
  }

  Result<uint64_t> CountRows(const std::stop_token& /*stop*/) override {
    std::atomic<uint64_t> rows = 0;
    KS_TRY(Catching([&] { return table_.scan([&rows](std::string_view) { ++rows; }); }));
    return rows.load();
  }

  Result<uint64_t> Scan(const KeyVisitor& visit, const std::stop_token& /*stop*/) override {
    constexpr size_t kKeysPerVisit = 1024;
    uint64_t rows = 0;
    std::vector<Key> keys;
    Mutex mutex;
    KS_TRY(Catching([&] {
      return table_.scan([&](std::string_view key) {
        const MutexLock lock(mutex);
        keys.push_back({.id = std::string(key)});
        if (++rows % kKeysPerVisit == 0) visit(std::exchange(keys, {}));
      });
    }));
    visit(keys);
    return rows;
  }

 private:
  const TableGuard::Table table_;
  const KeyCodec codec_{KeyType::kBytes};
  const std::string name_ = "table";
};

}  // namespace

std::shared_ptr<Source> NewTableSource(TableGuard::Table table) {
  return std::make_shared<TableSource>(std::move(table));
}

}  // namespace keysieve
