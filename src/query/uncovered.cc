#include "query/uncovered.h"

#include <algorithm>

namespace keysieve::query {

void Uncovered::Note(const std::string& shape, const std::string& reason, WallTime now) {
  constexpr size_t kMost = 100;
  requests.Add();
  const MutexLock lock(mutex_);
  Statement& statement =
      statements_.try_emplace({shape, reason}, Statement{shape, reason}).first->second;
  ++statement.requests;
  statement.last_asked = now;
  if (statements_.size() <= kMost) return;
  statements_.erase(std::ranges::min_element(
      statements_, {}, [](const auto& entry) { return entry.second.last_asked; }));
}

void Uncovered::Forget() {
  const MutexLock lock(mutex_);
  statements_.clear();
}

std::vector<Uncovered::Statement> Uncovered::List(WallTime now) const {
  std::vector<Statement> list;
  const MutexLock lock(mutex_);
  for (const auto& [key, statement] : statements_) {
    if (now - statement.last_asked < std::chrono::hours(1)) list.push_back(statement);
  }
  std::ranges::sort(list, std::greater(), &Statement::requests);
  return list;
}

}  // namespace keysieve::query
