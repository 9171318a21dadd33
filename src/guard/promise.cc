#include "guard/promise.h"

namespace keysieve {

// Why a row that was committed before a lookup arrived is never denied:
//   1. The commit returns. By then it is in the database's log.
//   2. The lookup arrives, and notes the time as `as_of`.
//   3. A fence is sent after that. It asks where the log ends, which is past the commit.
//   4. The feed gets that far. On the way it adds the key to the filter and drops its null, or else
//      reports a gap, which makes the view incomplete.
//   5. Only then does the fence publish the time at which it was sent, as `current_to`.
//   6. Guard::Observe() reads that time first and the view second. So a lookup that sees step 5
//      also sees step 4.
Verdict Decide(const Evidence& evidence, TimePoint as_of) {
  if (evidence.shadow || !evidence.complete) return Verdict::kPassOn;
  if (evidence.current_to > as_of) return Verdict::kAbsent;
  return evidence.can_fence ? Verdict::kAwaitFence : Verdict::kPassOn;
}

}  // namespace keysieve
