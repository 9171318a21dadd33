#pragma once

#include "guard/check.h"
#include "query/guarded_tables.h"
#include "query/uncovered.h"

namespace keysieve::query {

// An application's statement, as its client sends it.
struct Statement {
  std::string session;
  std::string sql;
  std::vector<Value> parameters;
};

// Whether a statement surely finds no row. It works out the keys, and a strict Check says whether
// they are absent. It must be owned by a shared_ptr, and is used only on its executor.
class Question : public std::enable_shared_from_this<Question> {
 public:
  enum class Answer { kMaybe, kShadowed, kAbsent };
  static constexpr std::array<std::string_view, 3> kAnswerNames = {"passed", "shadowed", "absent"};

  // `owner` keeps the guards.
  Question(std::shared_ptr<const void> owner, Executor& executor,
           std::shared_ptr<BufferShare> buffer_share = nullptr)
      : owner_(std::move(owner)), executor_(executor), buffer_share_(std::move(buffer_share)) {}

  // Returns true if it was answered at once. Otherwise it goes on by itself, and calls what
  // OnDone() was given.
  bool Start(const GuardedTables& tables, const Statement& statement, Uncovered& uncovered);
  void OnDone(std::function<void()> done) { done_ = std::move(done); }

  // Null until it is answered.
  std::optional<Answer> answer() const { return answer_; }
  // Its reason is empty if the keys were looked for.
  const Refusal& refusal() const { return refusal_; }

 private:
  std::vector<Probe> Read(const GuardedTables& tables, const Statement& statement,
                          std::vector<Token>& tokens);
  void Judge(const Check& check);

  const std::shared_ptr<const void> owner_;
  Executor& executor_;
  const std::shared_ptr<BufferShare> buffer_share_;
  Session session_;
  Probe probe_{};
  bool has_all_keys_ = false;  // The check has all of the probe's.
  Refusal refusal_;
  std::optional<Answer> answer_;
  std::function<void()> done_;
};

}  // namespace keysieve::query
