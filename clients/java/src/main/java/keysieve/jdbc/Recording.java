package keysieve.jdbc;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

/**
 * The present tape of one query, session and set of types. It is kept for a second, so that an
 * ALTER or a REVOKE shows. The next is made before then, or the flood would get in between.
 */
final class Recording {
  private static final long KEPT = SECONDS.toNanos(1);
  private static final long BETWEEN_SAMPLES = MILLISECONDS.toNanos(50);

  private final Period sampling = new Period();
  private volatile Tape tape;

  /** Null if there is none that may be played. */
  Tape tape() {
    Tape present = tape;
    return present != null && present.age() < KEPT ? present : null;
  }

  boolean isDue(Tape present) {
    return present == null || present.age() > KEPT / 2;
  }

  /** Whether the caller's run is to be recorded. */
  boolean takeTurn() {
    return sampling.takeTurn(BETWEEN_SAMPLES);
  }

  void replace(Tape next) {
    tape = next;
  }
}
