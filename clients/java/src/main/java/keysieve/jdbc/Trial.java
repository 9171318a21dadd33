package keysieve.jdbc;

/**
 * Finds out whether asking slows a few threads down. Each absent answer waits for a fence. That
 * costs a stream of requests nothing, but a loop most of its rate. So this measures the rate, asks,
 * and stops when the lookups fall behind. It then rests until that loss is small beside the rest.
 */
final class Trial {
  private static final double FIRST_REST = 2;
  private static final double SHORTEST_REST = 0.2;
  private static final double LONGEST_REST = 10;
  private static final double REST_FOR_LOSS = 50;
  private static final double FIRST_SPELL = 1;
  private static final double LONGEST_SPELL = 16;
  private static final double TOLERATED_SHARE = 0.04;
  /** A stream falls behind once, by the lookups that wait for a fence. */
  private static final double LONGEST_FENCE = 0.03;

  private boolean asking;
  /** Like all times here, in seconds. */
  private double restLeft = FIRST_REST;
  private double spell = FIRST_SPELL;
  private double rate;
  private double lookups;
  private double elapsed;

  /** Takes the lookups since the last call, and says whether to ask until the next. */
  boolean goesOn(long count, long nanos) {
    lookups += count;
    elapsed += nanos / 1e9;
    if (!asking) {
      measure(nanos / 1e9);
      return asking;
    }
    double expected = rate * elapsed;
    double lost = expected - lookups;
    if (lost > TOLERATED_SHARE * expected + 2 * Math.sqrt(expected) + rate * LONGEST_FENCE) {
      rest(Math.min(REST_FOR_LOSS * lost / rate, LONGEST_REST));
      spell = FIRST_SPELL;
    } else if (elapsed > spell) {
      // The rate may have been measured at a slow moment.
      rest(SHORTEST_REST);
      spell = Math.min(2 * spell, LONGEST_SPELL);
    }
    return asking;
  }

  private void measure(double seconds) {
    restLeft -= seconds;
    if (restLeft <= 0) {
      rate = lookups / elapsed;
      asking = true;
      restart();
    } else if (restLeft > 1) {
      restart();
    }
  }

  private void rest(double seconds) {
    restLeft = seconds;
    asking = false;
    restart();
  }

  private void restart() {
    lookups = 0;
    elapsed = 0;
  }
}
