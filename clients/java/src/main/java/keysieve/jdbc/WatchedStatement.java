package keysieve.jdbc;

import java.lang.reflect.Method;
import java.sql.PreparedStatement;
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
    // Reflection would add several percent to a quick query, so its usual calls go without.
    switch (name) {
      case "setLong":
      case "setInt":
      case "setString":
        if (args[0] instanceof Integer) {
          return set(name, (Integer) args[0], args[1]);
        }
        break;
      case "executeQuery":
        if (args == null) {
          lease.state.take(query.effect);
          return watch(((PreparedStatement) real).executeQuery());
        }
        break;
      case "close":
        real.close();
        return null;
      default:
        break;
    }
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

  private Object set(String name, int index, Object value) throws SQLException {
    PreparedStatement prepared = (PreparedStatement) real;
    if (name.equals("setLong")) {
      prepared.setLong(index, (Long) value);
    } else if (name.equals("setInt")) {
      prepared.setInt(index, (Integer) value);
    } else {
      prepared.setString(index, (String) value);
    }
    return null;
  }

  private ResultSet watch(ResultSet rows) {
    if (rows != realResult) {
      realResult = rows;
      result = new WatchedResult(lease, face, rows, outcome, query != null && query.counts);
      outcome = null;
    }
    return result;
  }
}
