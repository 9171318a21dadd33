package keysieve.jdbc;

import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;

/** A result of the driver's. It learns whether that is empty from the application's own calls. */
final class WatchedResult extends ForwardingResultSet {
  private final Lease lease;
  private final Statement statement;
  private final boolean counts;
  private Outcome outcome;

  WatchedResult(Lease lease, Statement statement, ResultSet real, Outcome outcome, boolean counts) {
    super(real);
    this.lease = lease;
    this.statement = statement;
    this.outcome = outcome;
    this.counts = counts;
  }

  @Override
  public boolean next() throws SQLException {
    if (outcome == null) {
      return real.next();
    }
    Outcome once = outcome;
    outcome = null;
    // After a move of another kind, the end of the rows does not mean that there are none.
    boolean untouched = real.getType() == TYPE_FORWARD_ONLY
        || real.getRow() == 0 && !real.isAfterLast();
    boolean found = real.next();
    if (untouched) {
      once.onResult(!found || counts && isZero());
    }
    return found;
  }

  @Override
  public Statement getStatement() throws SQLException {
    real.getStatement();
    return statement;
  }

  @Override
  public <T> T unwrap(Class<T> type) throws SQLException {
    lease.state.take(Effect.CHANGES);
    return real.unwrap(type);
  }

  @Override
  public boolean isWrapperFor(Class<?> type) throws SQLException {
    return type != null && type.isInstance(this) || real.isWrapperFor(type);
  }

  @Override
  public String toString() {
    return real.toString();
  }

  private boolean isZero() throws SQLException {
    Object count = real.getObject(1);
    return count instanceof Number
        ? ((Number) count).doubleValue() == 0 : Boolean.FALSE.equals(count);
  }
}
