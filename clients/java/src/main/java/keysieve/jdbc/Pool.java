package keysieve.jdbc;

import static java.util.concurrent.TimeUnit.HOURS;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import java.lang.reflect.Method;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.logging.Logger;
import javax.sql.DataSource;

/** What all connections of one guarded pool share. Thread-safe. */
final class Pool {
  static final Logger LOG = Logger.getLogger("keysieve");

  private static final int MOST_SQL_CHARS = 16 << 10;
  private static final int QUERY_OVERHEAD_CHARS = 400;
  private static final long MOST_CACHED_CHARS = 4 << 20;

  final Judge judge;
  final Map<Method, Object> driverFacts = new ConcurrentHashMap<>();

  private final DataSource target;
  private final Map<String, Query> queries = new ConcurrentHashMap<>();
  private final AtomicLong cachedChars = new AtomicLong();
  private final Period flooded = new Period();
  private final Period probed = new Period();
  private final Period late = new Period();
  private final Period distrust = new Period();
  private volatile boolean examined;
  private volatile Sessions sessions;

  Pool(DataSource target, Judge judge, boolean guarded) {
    this.target = target;
    this.judge = judge;
    examined = !guarded;
  }

  /** Null if no query of this pool is guarded. */
  Sessions sessions() {
    return sessions;
  }

  Connection borrow() throws SQLException {
    Connection connection = target.getConnection();
    if (!examined) {
      examine(connection);
    }
    return connection;
  }

  /** To connect late moves the pool's errors, so that is done only while it spares queries. */
  Connection lease() throws SQLException {
    if (late.lasts()) {
      return Lease.late(this);
    }
    return flooded.lasts() ? Lease.reserving(this, borrow()) : Lease.of(this, borrow());
  }

  void onAsking() {
    flooded.start(SECONDS.toNanos(2));
  }

  /** Whether the caller may ask with a connection in hand, to find out if keysieve helps. */
  boolean takeProbe() {
    return probed.takeTurn(MILLISECONDS.toNanos(100));
  }

  void onAbsent() {
    late.start(SECONDS.toNanos(2));
  }

  boolean isTrusted() {
    return !distrust.lasts();
  }

  void onWrongAnswer(String sql) {
    if (isTrusted()) {
      distrust.start(HOURS.toNanos(1));
      LOG.severe("keysieve called a row absent that the database has, so all queries of " + target
          + " run for the next hour. Look for writes that are hidden from the change log, and"
          + " rebuild the guard. The query was: " + SqlText.shape(sql));
    }
  }

  /** What is known of a prepared statement's text. */
  Query query(String sql) {
    Query known = queries.get(sql);
    if (known != null) {
      return known;
    } else if (sql.length() > MOST_SQL_CHARS) {
      return new Query(this, sql, false);
    }
    if (cachedChars.addAndGet(sql.length() + QUERY_OVERHEAD_CHARS) > MOST_CACHED_CHARS) {
      cachedChars.set(0);
      queries.values().removeIf(query -> !query.isWorthKeeping());
    }
    // This may look up another text, so it cannot be made inside the map.
    Query made = new Query(this, sql, true);
    return queries.computeIfAbsent(sql, text -> made);
  }

  private void examine(Connection connection) throws SQLException {
    try {
      Driver driver = Driver.of(connection);
      Sessions found = driver == null ? null : new Sessions(driver, judge, connection);
      synchronized (this) {
        if (!examined && found == null) {
          LOG.warning("keysieve guards no query of " + target + ": it knows only the drivers of"
              + " MySQL, MariaDB, PostgreSQL and SQLite, and another may rewrite the SQL");
        }
        sessions = examined ? sessions : found;
        examined = true;
      }
    } catch (SQLException | RuntimeException error) {
      connection.close();
      throw error;
    }
  }
}
