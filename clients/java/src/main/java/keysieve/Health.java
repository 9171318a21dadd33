package keysieve;

import static java.util.concurrent.TimeUnit.SECONDS;

import java.util.concurrent.atomic.AtomicLong;

/** Whether one route of one node answers. While it does not, a single caller tries it. */
final class Health {
  private static final long REST = SECONDS.toNanos(1);

  private final AtomicLong nextTry = new AtomicLong();
  private volatile boolean failing;
  private volatile boolean hasAnswered;
  private volatile long lastAnswer;

  boolean mayTry() {
    if (!failing) {
      return true;
    }
    long now = System.nanoTime();
    long next = nextTry.get();
    return now - next >= 0 && nextTry.compareAndSet(next, now + REST);
  }

  void onAnswer() {
    lastAnswer = System.nanoTime();
    hasAnswered = true;
    failing = false;
  }

  /**
   * One caller's failure stops the others only if none of them got an answer for that long. A short
   * stall is followed by a short rest, since the flood has the database meanwhile.
   */
  void onFailure(long timeoutNanos) {
    long now = System.nanoTime();
    if (!hasAnswered || now - lastAnswer >= timeoutNanos) {
      rest(hasAnswered ? Math.min(REST, (now - lastAnswer) / 4) : REST);
    }
  }

  void onMisconfigured() {
    rest(REST);
  }

  private void rest(long nanos) {
    nextTry.set(System.nanoTime() + nanos);
    failing = true;
  }
}
