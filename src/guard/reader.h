#pragma once

#include <thread>
#include <vector>

#include "guard/budget.h"

// Turns the budget's batches into statements, and their rows into the flights' results.
namespace keysieve {

// A batch from the budget that has been read and not yet completed.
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
