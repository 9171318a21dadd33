#include "guard/guard.h"

namespace keysieve {
namespace {

class TableRouter final : public Router {
 public:
  void Bind(Guard& guard) override {
    trust_ = &guard.trust();
    const GuardContext& context = guard.context();
    budget_ = &context.budget;
    shared_ = NewSharedRows(context.shared, context.clock, guard.options().ttl, *budget_);
    if (shared_) trust_->Listen(shared_->ledger());
  }
  void Read(Flights flights) override {
    shared_ ? shared_->Read(std::move(flights)) : budget_->Submit(std::move(flights));
  }
  void Evict(const Change& change) override {
    if (shared_) shared_->Evict(*trust_->view()->source, change);
  }
  std::vector<BudgetedTable> tables() override { return {{trust_->view()->source, budget_}}; }

 private:
  Trust* trust_ = nullptr;
  Budget* budget_ = nullptr;
  std::shared_ptr<SharedRows> shared_;
};

}  // namespace

std::unique_ptr<Router> NewTableRouter() { return std::make_unique<TableRouter>(); }

std::shared_ptr<SharedRows> NewSharedRows(SharedCache* cache, const Clock& clock, Duration ttl,
                                          Budget& budget) {
  if (cache == nullptr || ttl == Duration::zero()) return nullptr;
  return std::make_shared<SharedRows>(*cache, clock, ttl,
                                      std::bind_front(&Budget::Submit, &budget));
}

}  // namespace keysieve
