package keysieve.jdbc;

import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;

/**
 * The calls that the application made on a statement and its empty result, in order, each with the
 * driver's answer. It forks where two callers read the result in different ways. Thread-safe.
 */
final class Tape {
  /** The answer of a call that gave the statement's ResultSet. */
  static final Object RESULT = new Object();

  final Step start = new Step(null, false, null);

  private final long made = System.nanoTime();

  static final class Step {
    final Call call;
    final boolean onResult;
    final Object answer;

    private final List<Step> next = new CopyOnWriteArrayList<>();

    Step(Call call, boolean onResult, Object answer) {
      this.call = call;
      this.onResult = onResult;
      this.answer = answer;
    }

    /** Null if no caller has made that call at this point. */
    Step after(Call call, boolean onResult) {
      for (Step step : next) {
        if (step.onResult == onResult && step.call.equals(call)) {
          return step;
        }
      }
      return null;
    }
  }

  long age() {
    return System.nanoTime() - made;
  }

  /** The steps are those of one run, from its start. */
  synchronized void add(List<Step> steps) {
    Step at = start;
    for (Step step : steps) {
      Step known = at.after(step.call, step.onResult);
      if (known == null) {
        at.next.add(step);
      }
      at = known != null ? known : step;
    }
  }
}
