package keysieve.jdbc;

import java.lang.reflect.Method;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** A statement of a flooded query. The driver hears of it only if it has to run. */
final class DeferredStatement extends Handler {
  final PreparedStatement proxy = proxy(PreparedStatement.class);
  final Lease lease;
  final Query query;

  private final Call prepare;
  private final Parameters parameters = new Parameters();
  private volatile PreparedStatement real;
  private Run run;
  private boolean closed;

  DeferredStatement(Lease lease, Query query, Call prepare) {
    this.lease = lease;
    this.query = query;
    this.prepare = prepare;
  }

  /** The driver's statement, with all that was held back. */
  PreparedStatement real() throws SQLException {
    if (real == null) {
      checkOpen();
      Statement made = lease.open(prepare.method, prepare.args);
      try {
        parameters.applyTo((PreparedStatement) made);
      } catch (SQLException | RuntimeException error) {
        made.close();
        throw error;
      }
      WatchedStatement watched = new WatchedStatement(lease, made, query, this::onResult);
      watched.showAs(proxy);
      real = watched.proxy(PreparedStatement.class);
    }
    return real;
  }

  boolean isClosed() {
    return closed || lease.isClosed();
  }

  @Override
  Object target() {
    return real;
  }

  @Override
  Object handle(Method method, Object[] args) throws SQLException {
    String name = method.getName();
    switch (name) {
      case "close":
        closed = true;
        endRun();
        return real == null ? null : forward(real, method, args);
      case "isClosed":
        return real == null ? isClosed() : real.isClosed();
      case "cancel":
        return real == null ? null : forward(real, method, args);
      default:
        break;
    }
    if (real == null) {
      checkOpen();
      if (name.equals("getConnection")) {
        return lease.proxy;
      }
    }
    if (run != null && !name.equals("getConnection")) {
      if (!name.startsWith("execute") && !name.startsWith("set")
          && !name.equals("clearParameters")) {
        return run.onStatement(new Call(method, args));
      }
      // A result that is still open may need the parameters that it was asked for.
      if (!name.startsWith("execute") && run.hasOpenResult()) {
        run.goLive();
      }
      endRun();
    }
    if (real == null && parameters.hold(method, args)) {
      return null;
    } else if (real == null && args == null
        && (name.equals("executeQuery") || name.equals("execute"))) {
      run = ask(method);
    }
    return run != null && real == null ? run.onStatement(new Call(method, args))
        : forward(real(), method, args);
  }

  /** Null unless keysieve says that no row can match. */
  private Run ask(Method execute) throws SQLException {
    String session = lease.mayAsk() && query.isAsked() && !parameters.hasGap()
        ? lease.session() : null;
    if (session == null) {
      return null;
    }
    List<Object> values = parameters.values(lease.pool.sessions().driver.kind);
    if (!query.isAbsent(session, values)) {
      return null;
    }
    List<Object> key = new ArrayList<>();
    key.add(session);
    key.add(execute);
    key.addAll(Arrays.asList(prepare.args).subList(1, prepare.args.length));
    query.describe(parameters, key);
    return new Run(this, session, values, query.recording(key));
  }

  private void onResult(boolean empty) {
    query.onResult(empty);
    if (run != null) {
      run.onResult(empty);
    }
  }

  private void endRun() {
    if (run != null) {
      run.end();
      run = null;
    }
  }

  private void checkOpen() throws SQLException {
    if (isClosed()) {
      throw new SQLException("Statement is closed");
    }
  }
}
