#pragma once

#include "guard/request.h"

namespace keysieve {

// Answers each key with its row, "absent" or "unavailable". /v1/lookup, GET, MGET and EXISTS make
// these. Advance() is the path that a key takes.
class Lookup final : public Request {
 public:
  enum class Kind { kRows, kExistence };  // The second lets go of the rows that it reads.

  Lookup(std::shared_ptr<Guard> guard, Executor& executor, Kind kind = Kind::kRows,
         std::shared_ptr<BufferShare> buffer_share = nullptr)
      : Request(std::move(guard), executor, std::move(buffer_share)), kind_(kind) {
    if (guard_->options().fresh_rows) RequireFresh();
  }
  ~Lookup() override;

  // Has every answer, rows included, show each commit that returned before the arrival.
  void RequireFresh() {
    fresh_ = true;
    BeStrict();
  }

  // Its reads of keys that the filter lacks may then wait longer for others, to share a statement.
  void BePatient() { patient_ = true; }

  void Reserve(size_t keys) override;
  // Fails for a key that is too long or malformed.
  Status AddKeys(std::span<const std::string_view> texts) override;
  size_t size() const override { return keys_.size(); }

  // In the order of the keys.
  std::span<const Answer> answers() const { return answers_; }

 private:
  void Advance() override;
  Verdict VerdictOnRows(Evidence evidence) const;
  std::optional<Answer> JoinFlight(size_t index, bool with_nulls, bool own_read, Flights& started);
  void OnRead(size_t index, const FlightResult& result);
  void Keep(Answer& answer);
  void Refuse(Answer& answer, const Answer& refusal);
  void ParseAgain();

  const Kind kind_;
  bool fresh_ = false;
  bool patient_ = false;
  bool advanced_ = false;
  bool got_old_row_ = false;  // From a flight that it joined late.
  size_t read_bytes_ = 0;
  const void* last_row_ = nullptr;
  const Answer* refusal_ = nullptr;             // Why it takes no more rows.
  std::shared_ptr<std::atomic<bool>> gave_up_;  // The same, for the flights that it has started.
  std::vector<Key> keys_;
  std::vector<Answer> answers_;
  std::vector<uint8_t> in_filter_;
};

}  // namespace keysieve
