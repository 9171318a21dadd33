package keysieve.jdbc;

import java.util.List;

/** What the query guard asks of keysieve. No call throws, or waits for long. */
public interface Judge {
  /** Stands for a parameter that cannot be sent as the database would get it. */
  Object SOME_VALUE = new Object();

  /** The statement whose result proves a session of that kind of database. Null if unknown. */
  String sessionSql(String kind);

  /**
   * Each parameter is a Long, String, Boolean, byte[], null or {@link #SOME_VALUE}.
   */
  Verdict ask(String session, String sql, List<Object> parameters);

  /** Whether no row can match. */
  final class Verdict {
    public static final Verdict ABSENT = new Verdict(0, null);
    public static final Verdict MAYBE = new Verdict(0, null);

    final long pauseNanos;
    final String reason;

    private Verdict(long pauseNanos, String reason) {
      this.pauseNanos = pauseNanos;
      this.reason = reason;
    }

    /** A "maybe", after which it is pointless to ask about the statement for a while. */
    public static Verdict pause(long nanos, String reason) {
      return new Verdict(nanos, reason);
    }
  }
}
