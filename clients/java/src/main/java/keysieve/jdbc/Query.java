package keysieve.jdbc;

import static java.util.concurrent.TimeUnit.HOURS;

import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import keysieve.jdbc.Judge.Verdict;

/**
 * One text of a prepared statement, in one pool. Texts that differ only in the lengths of their IN
 * lists share a flood and its recordings, but each is paused by itself. Thread-safe.
 */
final class Query {
  private static final int MOST_RECORDINGS = 32;

  final String sql;
  final Effect effect;
  final boolean counts;
  final boolean isLookup;

  private final Pool pool;
  /** Null unless it has a list that can be collapsed. */
  private final InLists lists;
  private final Flood flood;
  private final Period paused = new Period();
  private final Period logged;
  private final Map<List<Object>, Recording> recordings;

  /** One that is not cached shares nothing, since it would forget its pause. */
  Query(Pool pool, String sql, boolean cached) {
    this.pool = pool;
    this.sql = sql;
    effect = SqlText.effect(sql);
    isLookup = effect == Effect.NONE && SqlText.isOneSelect(sql);
    counts = isLookup && SqlText.counts(sql);
    InLists found = cached && isLookup ? new InLists(sql) : null;
    lists = found == null || found.repeats.isEmpty() ? null : found;
    Query shortest = lists == null ? null : pool.query(lists.collapsed);
    flood = shortest == null ? new Flood() : shortest.flood;
    logged = shortest == null ? new Period() : shortest.logged;
    recordings = shortest == null ? new ConcurrentHashMap<>() : shortest.recordings;
  }

  /** A flood may have any number of texts. The shortest keeps what they share. */
  boolean isWorthKeeping() {
    return lists == null && flood.isWorthAsking();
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
    } else if (verdict == Verdict.ABSENT) {
      pool.onAbsent();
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

  /** Adds the parameters to a recording's key. */
  void describe(Parameters parameters, List<Object> key) {
    boolean collapses = lists != null && lists.marks == parameters.count();
    if (lists != null && !collapses) {
      // Some question mark is no placeholder, so it is not known which parameters are in a list.
      key.add(sql);
    }
    parameters.describe(key, index -> collapses && lists.repeats.get(index));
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
