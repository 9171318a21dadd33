package keysieve.jdbc;

import static java.util.concurrent.TimeUnit.HOURS;

import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import keysieve.jdbc.Judge.Verdict;

/** One text of a prepared statement, in one pool. Thread-safe. */
final class Query {
  private static final int MOST_RECORDINGS = 32;

  final String sql;
  final Effect effect;
  final boolean counts;
  final boolean isLookup;

  private final Pool pool;
  private final Flood flood = new Flood();
  private final Period paused = new Period();
  private final Period logged = new Period();
  private final Map<List<Object>, Recording> recordings = new ConcurrentHashMap<>();

  Query(Pool pool, String sql) {
    this.pool = pool;
    this.sql = sql;
    effect = SqlText.effect(sql);
    isLookup = effect == Effect.NONE && SqlText.isOneSelect(sql);
    counts = isLookup && SqlText.counts(sql);
  }

  boolean isAsked() {
    return flood.isWorthAsking() && !paused.lasts() && pool.isTrusted();
  }

  void onResult(boolean empty) {
    if (flood.count(empty) && isAsked()) {
      pool.onAsking();
    }
  }

  boolean isAbsent(String session, List<Object> parameters) {
    Verdict verdict = pool.judge.ask(session, sql, parameters);
    if (verdict.pauseNanos > 0) {
      pause(verdict.pauseNanos, String.valueOf(verdict.reason));
    }
    return verdict == Verdict.ABSENT;
  }

  void pause(long nanos, String reason) {
    paused.start(nanos);
    if (logged.takeTurn(HOURS.toNanos(1))) {
      Pool.LOG.info("keysieve does not guard a query that often finds nothing ("
          + reason.replaceAll("\\p{Cntrl}", " ") + "): " + SqlText.shape(sql));
    }
  }

  /** The key has all else that a result depends on: the session, the types and the options. */
  Recording recording(List<Object> key) {
    Recording known = recordings.get(key);
    if (known != null) {
      return known;
    } else if (recordings.size() >= MOST_RECORDINGS) {
      recordings.values().removeIf(recording -> recording.tape() == null);
    }
    return recordings.computeIfAbsent(key, any -> new Recording());
  }
}
