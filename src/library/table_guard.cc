#include "keysieve/table_guard.h"

#include <condition_variable>
#include <deque>

#include "base/log.h"
#include "guard/lookup.h"
#include "guard/reader.h"
#include "sync/feed_fence.h"
#include "sync/rebuilder.h"

namespace keysieve {
namespace {

using namespace std::chrono_literals;

constexpr uint64_t kNullBytes = 16 << 20;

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

// Runs a lookup's steps on the thread that waits for it.
class CallerExecutor final : public Executor {
 public:
  void Post(std::function<void()> task) override {
    const MutexLock lock(mutex_);
    tasks_.push_back(std::move(task));
    posted_.notify_one();
  }

  void RunOne() {
    MutexLock lock(mutex_);
    posted_.wait(lock, [this]() REQUIRES(mutex_) { return !tasks_.empty(); });
    const auto task = std::move(tasks_.front());
    tasks_.pop_front();
    lock.unlock();
    task();
  }

 private:
  Mutex mutex_;
  std::condition_variable_any posted_;
  std::deque<std::function<void()>> tasks_ GUARDED_BY(mutex_);
};

}  // namespace

struct TableGuard::Parts {
  Parts(Table table, const Options& options)
      : budget({.connections = options.concurrent_loads,
                .reads_per_second = static_cast<double>(options.loads_per_second)},
               SystemClock()),
        memory{SieveCache(options.cache_bytes), SieveCache(kNullBytes)},
        feed([source = std::shared_ptr<Source>(new TableSource(std::move(table)))](
                 const TableSpec&) { return source; }),
        guard(
            std::make_shared<Guard>(GuardOptions{.name = "table",
                                                 .false_positive_rate = options.false_positive_rate,
                                                 .ttl = options.ttl,
                                                 .null_ttl = options.null_ttl,
                                                 .consistency = Consistency::kNoFeed},
                                    GuardContext{SystemClock(), fence, budget, memory})) {}

  Status LastBuild() const {
    const auto error = rebuilder.report().last_error;
    return error ? Error{*error} : Status();
  }

  Budget budget;
  NoFence fence;
  CacheMemory memory;
  NoFeed feed;
  const std::shared_ptr<Guard> guard;
  Rebuilder rebuilder{*guard, feed, {.wake = [this] { builder.Wake(); }}};
  Readers readers{budget, SystemClock()};
  Scheduler scheduler{{.quick = 1, .slow = 1, .redis = 0, .scan = 1}};
  Job expiry{scheduler, Lane::kQuick, [this](auto&&...) {
               budget.Expire();
               return NextRun::Every(100ms);
             }};
  Job builder{scheduler, Lane::kSlow, std::bind_front(&Rebuilder::Run, &rebuilder)};
};

TableGuard::TableGuard(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}
TableGuard::TableGuard(TableGuard&&) noexcept = default;
TableGuard& TableGuard::operator=(TableGuard&&) noexcept = default;
TableGuard::~TableGuard() = default;

Result<TableGuard> TableGuard::Start(Table table, const Options& options) {
  if (!table.load || !table.scan) return Error{"the table needs both load and scan"};
  if (options.concurrent_loads < 1 || options.concurrent_loads > 1024 ||
      options.loads_per_second < 1) {
    return Error{"concurrent_loads must be from 1 to 1024, and loads_per_second at least 1"};
  }
  if (options.ttl > 87'600h || options.null_ttl > 87'600h)
    return Error{"a TTL is at most ten years"};
  KS_TRY(PlanFilter(FilterKind::kBlocked, 1, options.false_positive_rate));
  SetLogLevel(LogLevel::kError);
  auto parts = std::make_unique<Parts>(std::move(table), options);
  KS_TRY(parts->rebuilder.Attach());
  parts->rebuilder.Step();
  KS_TRY(parts->LastBuild());
  parts->builder.Start();
  parts->expiry.Start();
  return TableGuard(std::move(parts));
}

TableGuard::Answer TableGuard::Get(std::string_view key) const {
  using enum Answer::Outcome;
  thread_local CallerExecutor executor;  // Making one for each call would allocate.
  const auto lookup = std::make_shared<Lookup>(parts_->guard, executor);
  if (const Status added = lookup->AddKey(key); !added.ok())
    return {kUnavailable, added.error().message};
  lookup->Start();
  while (!lookup->finished()) executor.RunOne();
  const keysieve::Answer& answer = lookup->answers()[0];
  if (answer.outcome == Outcome::kAbsent) return {kAbsent, ""};
  return {answer.outcome == Outcome::kFound ? kFound : kUnavailable, std::string(*answer.text)};
}

Status TableGuard::Announce(std::string_view key) {
  return parts_->guard->Announce({&key, 1}).status();
}

Status TableGuard::Rebuild() {
  parts_->rebuilder.Request();
  while (parts_->rebuilder.report().running) std::this_thread::sleep_for(2ms);
  return parts_->LastBuild();
}

}  // namespace keysieve
