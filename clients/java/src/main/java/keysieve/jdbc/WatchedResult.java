package keysieve.jdbc;

import java.lang.reflect.Method;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.Arrays;
import java.util.List;

/** A result of the driver's. It learns whether that is empty from the application's own calls. */
final class WatchedResult extends Handler {
  private static final List<String> MOVES =
      Arrays.asList("first", "last", "absolute", "relative", "previous", "afterLast");
  private static final List<String> ZEROS = Arrays.asList("0", "0.0", "false", "f");

  private final Lease lease;
  private final Statement statement;
  private final ResultSet real;
  private final boolean counts;
  private Outcome outcome;
  private boolean onCount;

  WatchedResult(Lease lease, Statement statement, ResultSet real, Outcome outcome, boolean counts) {
    this.lease = lease;
    this.statement = statement;
    this.real = real;
    this.outcome = outcome;
    this.counts = counts;
  }

  @Override
  Object target() {
    return real;
  }

  @Override
  Object handle(Method method, Object[] args) throws SQLException {
    Object value = forward(real, method, args);
    String name = method.getName();
    if (outcome != null) {
      look(name, args, value);
    }
    if (name.equals("unwrap")) {
      lease.state.take(Effect.CHANGES);
    }
    return name.equals("getStatement") ? statement : value;
  }

  private void look(String name, Object[] args, Object value) {
    if (onCount && args != null && name.startsWith("get")) {
      tell(ZEROS.contains(String.valueOf(value)));
    } else if (name.equals("next") && !onCount) {
      onCount = counts && (Boolean) value;
      if (!onCount) {
        tell(!(Boolean) value);
      }
    } else if (MOVES.contains(name)) {
      outcome = null;
    }
  }

  private void tell(boolean empty) {
    Outcome once = outcome;
    outcome = null;
    once.onResult(empty);
  }
}
