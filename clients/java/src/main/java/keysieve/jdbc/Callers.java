package keysieve.jdbc;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.Map;
import java.util.regex.Pattern;

/** Whether a flood comes through many threads, or through a server's. It samples. Thread-safe. */
final class Callers {
  private static final int FEW_THREADS = 16;
  private static final int FEW_SERVER_THREADS = 3;
  private static final int SAMPLE = 128;
  private static final long LONGEST_SAMPLE = SECONDS.toNanos(1);
  private static final Pattern SERVER = Pattern.compile("javax\\.servlet\\.|jakarta\\.servlet\\."
      + "|io\\.grpc\\.|io\\.undertow\\.|org\\.apache\\.dubbo\\.|org\\.eclipse\\.jetty\\.server\\."
      + "|sun\\.net\\.httpserver\\.");
  private static final ThreadLocal<Boolean> SERVES = ThreadLocal.withInitial(
      () -> Arrays.stream(new Throwable().getStackTrace())
          .anyMatch(frame -> SERVER.matcher(frame.getClassName()).lookingAt()));

  private final Period resting = new Period();
  private final Period many = new Period();
  /** The sample's results by the hash of their thread. Guarded by this, like the rest. */
  private final Map<Integer, Integer> results = new HashMap<>();
  private int all;
  private int served;
  private long start = System.nanoTime();

  boolean areMany() {
    return many.lasts();
  }

  /** The calling thread got an empty result. */
  void note() {
    if (!resting.lasts()) {
      add(System.identityHashCode(Thread.currentThread()), SERVES.get());
    }
  }

  private synchronized void add(int thread, boolean serves) {
    results.merge(thread, 1, Integer::sum);
    all++;
    served += serves ? 1 : 0;
    boolean crowd = results.size() > FEW_THREADS;
    if (!crowd && all < SAMPLE && System.nanoTime() - start < LONGEST_SAMPLE) {
      return;
    }
    // An import may run in one of a server's threads, beside its ordinary requests.
    if (crowd || results.size() > FEW_SERVER_THREADS && 2 * served > all
        && 2 * Collections.max(results.values()) <= all) {
      many.start(SECONDS.toNanos(3));
    }
    results.clear();
    all = 0;
    served = 0;
    start = System.nanoTime();
    resting.start(MILLISECONDS.toNanos(100));
  }
}
