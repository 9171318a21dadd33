package keysieve.jdbc;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import java.util.concurrent.atomic.AtomicInteger;

/**
 * Decides from one query's results whether to ask keysieve about it: when most are empty, over 20
 * a second, unless they come from a loop that asking would slow down. Thread-safe.
 */
final class Flood {
  private static final int EMPTY_A_SECOND = 20;
  private static final int RESULTS_A_WINDOW = 40;
  private static final long SHORTEST_WINDOW = MILLISECONDS.toNanos(20);
  private static final long SECOND = SECONDS.toNanos(1);
  private static final long LINGERS = 2 * SECOND;

  private final AtomicInteger empty = new AtomicInteger();
  private final AtomicInteger found = new AtomicInteger();
  private final Period flooding = new Period();
  private volatile long windowStart = System.nanoTime();
  private volatile boolean asking;
  private volatile Callers callers;
  /** Guarded by this. */
  private Trial trial;

  boolean isWorthAsking() {
    return asking && flooding.lasts();
  }

  /** True if it has decided anew. */
  boolean count(boolean isEmpty) {
    (isEmpty ? empty : found).incrementAndGet();
    if (!isEmpty && !asking) {
      return false;
    }
    Callers present = callers;
    if (isEmpty && present != null) {
      present.note();
    }
    return isWindowOver(System.nanoTime()) && closeWindow();
  }

  private boolean isWindowOver(long now) {
    long nanos = now - windowStart;
    return nanos >= SECOND
        || nanos >= SHORTEST_WINDOW && empty.get() + found.get() >= RESULTS_A_WINDOW;
  }

  private synchronized boolean closeWindow() {
    long now = System.nanoTime();
    if (!isWindowOver(now)) {
      return false;
    }
    long nanos = now - windowStart;
    windowStart = now;
    long misses = empty.getAndSet(0);
    long hits = Integer.toUnsignedLong(found.getAndSet(0));
    if (!flooding.lasts()) {
      callers = null;
      trial = null;
    }
    if (misses > hits && misses * (double) SECOND / nanos >= EMPTY_A_SECOND) {
      flooding.start(LINGERS);
      callers = callers != null ? callers : new Callers();
    }
    if (callers == null || callers.areMany()) {
      asking = callers != null;
      trial = null;
    } else {
      trial = trial != null ? trial : new Trial();
      asking = trial.goesOn(misses + hits, nanos);
    }
    return true;
  }
}
