package keysieve.jdbc;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.MINUTES;
import static java.util.concurrent.TimeUnit.SECONDS;

import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.IdentityHashMap;
import java.util.Map;

/**
 * The proofs of one pool's sessions: values from which keysieve can tell the server, the schema and
 * the settings. One holds for the whole pool only while no open session differs or is in doubt.
 * Thread-safe.
 */
final class Sessions {
  static final long VALID = SECONDS.toNanos(1);

  private static final long BETWEEN_PROOFS = MILLISECONDS.toNanos(10);
  private static final Proof DOUBTFUL = new Proof(null, 0);
  private static final Proof UNPROVABLE = new Proof(null, 0);

  final Driver driver;
  /** How the pool hands out a connection. */
  final boolean autoCommit;
  final boolean readOnly;
  /** The pool ends a borrower's transaction and restores auto-commit, however it is set up. */
  final boolean resetsAutoCommit;

  private final Judge judge;
  private final Period sqlKept = new Period();
  private final Period resting = new Period();
  private final Period failed = new Period();
  /** By the driver's connection. Guarded by this. */
  private final Map<Connection, Proof> proofs = new IdentityHashMap<>();
  private int forgetAt = 64;
  private volatile Proof shared;
  private volatile String sql;

  private static final class Proof {
    final String value;
    final long at;

    Proof(String value, long at) {
      this.value = value;
      this.at = at;
    }

    boolean isYoungerThan(long nanos) {
      return value != null && System.nanoTime() - at < nanos;
    }
  }

  Sessions(Driver driver, Judge judge, Connection fresh) throws SQLException {
    this.driver = driver;
    this.judge = judge;
    autoCommit = fresh.getAutoCommit();
    readOnly = fresh.isReadOnly();
    String type = fresh.getClass().getName();
    resetsAutoCommit =
        type.startsWith("com.zaxxer.hikari.") || type.startsWith("com.alibaba.druid.pool.");
  }

  /** What any connection of the pool would prove. Null if that is not known. */
  String shared() {
    Proof proof = shared;
    return proof != null && proof.isYoungerThan(VALID) ? proof.value : null;
  }

  /** It may ask keysieve for the statement, which changes with its version. */
  boolean canProve() {
    if (sqlKept.takeTurn(SECONDS.toNanos(1))) {
      String given = judge.sessionSql(driver.kind);
      if (given != null && SqlText.isOneSelect(given)) {
        sql = given;
        sqlKept.start(MINUTES.toNanos(1));
      }
    }
    return sql != null && !failed.lasts();
  }

  /**
   * The value of one connection, at most that old. Null if there is none to be had now.
   *
   * @param pooled has no transaction open.
   */
  String of(Connection pooled, long maxAge) {
    try {
      Connection physical = driver.physical(pooled);
      Proof proof = find(physical);
      if (proof.isYoungerThan(maxAge)) {
        return proof.value;
      } else if (proof == UNPROVABLE || sql == null || !resting.takeTurn(BETWEEN_PROOFS)) {
        return null;
      }
      long start = System.nanoTime();
      // An earlier borrower may have left a transaction, with a pool that does not tidy up.
      String value = pooled.getAutoCommit() == autoCommit ? prove(pooled) : null;
      keep(physical, value == null ? DOUBTFUL : new Proof(value, start));
      return value;
    } catch (SQLException | RuntimeException error) {
      shared = null;
      if (failed.takeTurn(SECONDS.toNanos(10))) {
        Pool.LOG.warning("keysieve cannot tell which database a connection has, so the"
            + " application's queries run: " + error);
      }
      return null;
    }
  }

  /** For a connection whose session has been changed, before the pool gets it back. */
  void doubt(Connection pooled, boolean provable) {
    try {
      keep(driver.physical(pooled), provable ? DOUBTFUL : UNPROVABLE);
    } catch (SQLException expected) {
      // It is closed, so nobody will get it again.
    }
  }

  private String prove(Connection pooled) throws SQLException {
    try (Statement statement = pooled.createStatement()) {
      statement.setEscapeProcessing(false);
      statement.setQueryTimeout(2);
      try (ResultSet result = statement.executeQuery(sql)) {
        return result.next() ? result.getString(1) : null;
      }
    } finally {
      if (!autoCommit) {
        pooled.rollback();
      }
    }
  }

  private synchronized Proof find(Connection physical) {
    return proofs.getOrDefault(physical, DOUBTFUL);
  }

  private synchronized void keep(Connection physical, Proof proof) {
    proofs.merge(physical, proof, (old, next) -> old == UNPROVABLE ? old : next);
    if (proof.value != null || proofs.size() > forgetAt) {
      proofs.keySet().removeIf(Sessions::isClosed);
      forgetAt = 2 * proofs.size() + 64;
    }
    boolean alike = proof.value != null
        && proofs.values().stream().allMatch(other -> proof.value.equals(other.value));
    shared = alike ? proof : null;
  }

  private static boolean isClosed(Connection physical) {
    try {
      return physical.isClosed();
    } catch (SQLException unsure) {
      return false;
    }
  }
}
