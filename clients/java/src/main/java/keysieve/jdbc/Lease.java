package keysieve.jdbc;

import static java.util.concurrent.TimeUnit.SECONDS;

import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLClientInfoException;
import java.sql.SQLException;
import java.sql.SQLNonTransientConnectionException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;

/** A connection as the application has it. In a flood, it borrows one only when it must. */
final class Lease extends Handler {
  /** A connection that is held this long is not one that other threads are waiting for. */
  private static final long KEPT = SECONDS.toNanos(1);
  /** Each list is its own lock, since another thread may close a connection. */
  private static final ThreadLocal<List<Lease>> OPEN = ThreadLocal.withInitial(ArrayList::new);

  final Pool pool;
  final Connection proxy = proxy(Connection.class);
  final SessionState state;

  private final List<Lease> ofThread = OPEN.get();
  private volatile Connection real;
  /** One that is borrowed, but is still as the pool gave it. Null once there is a real one. */
  private volatile Connection reserved;
  private boolean probes;
  private volatile boolean closed;
  private long borrowed;
  private Run sample;

  private Lease(Pool pool, boolean autoCommit) {
    this.pool = pool;
    Sessions sessions = pool.sessions();
    state = new SessionState(autoCommit, sessions != null && sessions.readOnly);
    synchronized (ofThread) {
      ofThread.add(this);
    }
  }

  static Connection late(Pool pool) {
    return new Lease(pool, pool.sessions().autoCommit).proxy;
  }

  /** It has its connection, but holds calls back as a late one does, so that it can probe. */
  static Connection reserving(Pool pool, Connection fresh) throws SQLException {
    Lease lease = around(pool, fresh);
    if (lease.state.autoCommit() == pool.sessions().autoCommit) {
      lease.real = null;
      lease.reserved = fresh;
    }
    return lease.proxy;
  }

  static Connection pooled(Connection any) {
    Object handler =
        any != null && Proxy.isProxyClass(any.getClass()) ? Proxy.getInvocationHandler(any) : null;
    if (!(handler instanceof Lease) || ((Lease) handler).real == null) {
      return any;
    }
    Lease lease = (Lease) handler;
    lease.state.take(Effect.CHANGES);
    return lease.real;
  }

  static Connection of(Pool pool, Connection real) throws SQLException {
    return around(pool, real).proxy;
  }

  static Connection ofAnotherUser(Pool pool, Connection real) throws SQLException {
    Lease lease = around(pool, real);
    lease.state.take(Effect.UNPROVABLE);
    return lease.proxy;
  }

  private static Lease around(Pool pool, Connection real) throws SQLException {
    try {
      Lease lease = new Lease(pool, real.getAutoCommit());
      lease.hold(real);
      return lease;
    } catch (SQLException | RuntimeException error) {
      real.close();
      throw error;
    }
  }

  static boolean anyInTransaction() {
    List<Lease> leases = OPEN.get();
    synchronized (leases) {
      return !leases.isEmpty() && leases.stream().anyMatch(lease -> lease.state.isInTransaction());
    }
  }

  /** To wait for a fence with a pooled connection in hand would starve the real rows. */
  boolean mayAsk() {
    return !closed && state.seesOnlyCommits()
        && (real == null ? reserved == null || probes : isKept());
  }

  /** The proof with which to ask. Null if there is none. */
  String session() throws SQLException {
    Sessions sessions = pool.sessions();
    Connection held = held();
    String shared = held == null ? sessions.shared() : null;
    if (!sessions.canProve() || shared != null) {
      return shared;
    } else if (held != null) {
      return sessions.of(held, Sessions.VALID);
    }
    // The query could as well have run on this one.
    try (Connection any = pool.borrow()) {
      return sessions.of(any, Sessions.VALID);
    }
  }

  /** Connects for a run that is to be recorded. False if that is not surely in this session. */
  boolean connectFor(Run run, String session) throws SQLException {
    if (!mayAsk()) {
      return false;
    }
    Connection connection = heldOrBorrowed();
    // This also renews the pool's proof before it lapses.
    String proven = pool.sessions().of(connection, Sessions.VALID / 4);
    if (real == null) {
      adopt(connection);
    }
    sample = run;
    return session.equals(proven);
  }

  Connection connect() throws SQLException {
    if (real == null) {
      checkOpen();
      adopt(heldOrBorrowed());
    }
    return real;
  }

  boolean isClosed() {
    return closed;
  }

  @Override
  Object target() {
    return real;
  }

  @Override
  Object handle(Method method, Object[] args) throws SQLException {
    switch (method.getName()) {
      case "prepareStatement":
      case "prepareCall":
        return prepare(method, args);
      case "createStatement":
        return watch(method, args, null, null);
      case "getMetaData":
        return new DriverFacts(this).proxy(DatabaseMetaData.class);
      case "close":
      case "abort":
        return close(method, args);
      case "setClientInfo":
        return setClientInfo(method, args);
      default:
        return real == null ? holdBack(method, args) : pass(method, args);
    }
  }

  /** Makes a statement of the driver's. */
  Statement open(Method method, Object[] args) throws SQLException {
    Statement statement = args != null && args.length == 1 && isPrepared(method)
        ? connect().prepareStatement((String) args[0])
        : (Statement) forward(connect(), method, args);
    state.onUse();
    return statement;
  }

  private static boolean isPrepared(Method method) {
    return method.getReturnType() == PreparedStatement.class;
  }

  private Object prepare(Method method, Object[] args) throws SQLException {
    if (args[0] == null) {
      return open(method, args);
    }
    Query query = pool.query((String) args[0]);
    boolean watched = query.isLookup && pool.sessions() != null && state.seesOnlyCommits()
        && isPrepared(method)
        && (args.length == 1 || args.length > 2 && args[2].equals(ResultSet.CONCUR_READ_ONLY));
    if (watched && query.isAsked()) {
      probes = reserved != null && pool.takeProbe();
      if (mayAsk()) {
        return new DeferredStatement(this, query, new Call(method, args)).proxy;
      }
    }
    // Only those results count towards a flood that a late connection could have saved.
    boolean counted = watched && (!state.isUsed() || isKept());
    return watch(method, args, query, counted ? query::onResult : null);
  }

  private Object watch(Method method, Object[] args, Query query, Outcome outcome)
      throws SQLException {
    WatchedStatement statement = new WatchedStatement(this, open(method, args), query, outcome);
    return statement.showAs(statement.proxy(method.getReturnType()));
  }

  private Object holdBack(Method method, Object[] args) throws SQLException {
    if (method.getName().equals("isClosed")) {
      return closed;
    } else if (method.getName().equals("isValid") && closed) {
      return false;
    }
    checkOpen();
    switch (method.getName()) {
      case "getAutoCommit":
        return state.autoCommit();
      case "isReadOnly":
        return state.readOnly();
      case "setAutoCommit":
        // A transaction that may write is never spared, so it must fail before its body runs.
        if (!(Boolean) args[0] && !state.readOnly()) {
          return pass(method, args);
        }
        state.after(method.getName(), args);
        return null;
      case "setReadOnly":
        state.after(method.getName(), args);
        return null;
      case "commit":
      case "rollback":
        return state.autoCommit() || args != null ? pass(method, args) : null;
      case "getWarnings":
      case "clearWarnings":
        return null;
      default:
        return pass(method, args);
    }
  }

  private Object pass(Method method, Object[] args) throws SQLException {
    Connection connection = connect();
    state.before(method.getName(), args);
    Object result = forward(connection, method, args);
    state.after(method.getName(), args);
    return result;
  }

  /** It may throw only this kind of exception. */
  private Object setClientInfo(Method method, Object[] args) throws SQLException {
    try {
      connect();
    } catch (SQLException error) {
      throw new SQLClientInfoException(error.getMessage(), error.getSQLState(), null, error);
    }
    return pass(method, args);
  }

  private Object close(Method method, Object[] args) throws SQLException {
    if (!closed) {
      closed = true;
      synchronized (ofThread) {
        ofThread.remove(this);
      }
      if (sample != null) {
        sample.end();
      }
      if (real != null && pool.sessions() != null) {
        state.report(pool.sessions(), real);
      }
    }
    Connection held = held();
    if (held != null && args == null) {
      held.close();
    } else if (held != null) {
      forward(held, method, args);
    }
    return null;
  }

  private Connection held() {
    Connection spare = reserved;
    return spare != null ? spare : real;
  }

  private Connection heldOrBorrowed() throws SQLException {
    Connection held = held();
    return held != null ? held : pool.borrow();
  }

  private void adopt(Connection connection) throws SQLException {
    try {
      state.applyTo(connection);
    } catch (SQLException | RuntimeException error) {
      reserved = null;
      connection.close();
      throw error;
    }
    hold(connection);
  }

  private void hold(Connection connection) {
    borrowed = System.nanoTime();
    real = connection;
    reserved = null;
  }

  private boolean isKept() {
    return state.autoCommit() && System.nanoTime() - borrowed > KEPT;
  }

  private void checkOpen() throws SQLException {
    if (closed) {
      throw new SQLNonTransientConnectionException("Connection is closed", "08003");
    }
  }
}
