package keysieve.jdbc;

import java.lang.reflect.Method;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;

/** A statement of the driver's. It notes what its SQL does to the session, and what it finds. */
final class WatchedStatement extends Handler {
  private final Lease lease;
  private final Statement real;
  private final Query query;
  private Outcome outcome;
  private Statement face;
  private ResultSet realResult;
  private ResultSet result;

  /**
   * A statement that is not prepared has no {@code query}. The {@code outcome}, if there is one,
   * hears of the first result.
   */
  WatchedStatement(Lease lease, Statement real, Query query, Outcome outcome) {
    this.lease = lease;
    this.real = real;
    this.query = query;
    this.outcome = outcome;
  }

  /** Its results name this as their statement. */
  <T> T showAs(T face) {
    this.face = (Statement) face;
    return face;
  }

  @Override
  Object target() {
    return real;
  }

  @Override
  Object handle(Method method, Object[] args) throws SQLException {
    String name = method.getName();
    if (name.startsWith("execute") || name.equals("addBatch")) {
      lease.state.take(args != null && args[0] != null ? SqlText.effect((String) args[0])
          : query != null ? query.effect : Effect.NONE);
    } else if (name.equals("unwrap")) {
      lease.state.take(Effect.CHANGES);
    }
    Object value = forward(real, method, args);
    if (value != null && method.getReturnType() == ResultSet.class) {
      return watch((ResultSet) value);
    }
    return name.equals("getConnection") ? lease.proxy : value;
  }

  private ResultSet watch(ResultSet rows) {
    if (rows != realResult) {
      realResult = rows;
      result = new WatchedResult(lease, face, rows, outcome, query != null && query.counts)
          .proxy(ResultSet.class);
      outcome = null;
    }
    return result;
  }
}
