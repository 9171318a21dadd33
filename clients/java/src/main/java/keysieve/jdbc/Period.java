package keysieve.jdbc;

import java.util.concurrent.atomic.AtomicLong;

/** A stretch of time that ends by itself. Until it first starts, it does not read the clock. */
final class Period {
  private static final long NEVER = Long.MIN_VALUE;

  private final AtomicLong end = new AtomicLong(NEVER);

  boolean lasts() {
    return lasts(end.get());
  }

  private static boolean lasts(long end) {
    return end != NEVER && System.nanoTime() - end < 0;
  }

  void start(long nanos) {
    end.set(System.nanoTime() + nanos);
  }

  /** Starts it unless it lasts. Of callers that race, one gets true. */
  boolean takeTurn(long nanos) {
    long old = end.get();
    return !lasts(old) && end.compareAndSet(old, System.nanoTime() + nanos);
  }

  void stop() {
    end.set(NEVER);
  }
}
