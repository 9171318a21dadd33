package keysieve;

import java.time.Duration;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentMap;

/** Lets something happen once in a period, for each name. Thread-safe. */
final class BackOff {
  private final long periodNanos;
  private final ConcurrentMap<String, Long> starts = new ConcurrentHashMap<>();

  BackOff(Duration period) {
    periodNanos = period.toNanos();
  }

  /** True for one caller in each period. */
  boolean takeTurn(String name) {
    long now = System.nanoTime();
    Long start = starts.putIfAbsent(name, now);
    return start == null || now - start >= periodNanos && starts.replace(name, start, now);
  }
}
