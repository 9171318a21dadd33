#pragma once

#include <thread>
#include <vector>

#include "guard/budget.h"

namespace keysieve {

// A batch from the budget that has been read and not yet landed.
struct FinishedRead {
  Flights flights;
  TimePoint sent;
  Result<ReadResult> result;
};

FinishedRead ReadBatch(Flights flights, const Clock& clock);
void CompleteBatch(FinishedRead read, Budget& budget);

// The threads that make a budget's blocking reads, one for each connection.
class Readers {
 public:
  Readers(Budget& budget, const Clock& clock);

 private:
  std::vector<std::jthread> threads_;
};

}  // namespace keysieve
