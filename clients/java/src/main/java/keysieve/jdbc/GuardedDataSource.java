package keysieve.jdbc;

import java.io.Closeable;
import java.io.IOException;
import java.io.PrintWriter;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.SQLFeatureNotSupportedException;
import java.util.Arrays;
import java.util.List;
import java.util.logging.Logger;
import javax.sql.DataSource;

/** A pool with the query guard in front of it. */
public final class GuardedDataSource implements DataSource, Closeable {
  /** The classes whose getConnection() does not depend on who calls it. */
  private static final List<String> POOLS = Arrays.asList(
      "com.zaxxer.hikari.HikariDataSource",
      "com.alibaba.druid.pool.DruidDataSource",
      "com.mchange.v2.c3p0.impl.AbstractPoolBackedDataSource",
      "org.apache.commons.dbcp2.BasicDataSource",
      "org.apache.tomcat.dbcp.dbcp2.BasicDataSource",
      "org.apache.tomcat.jdbc.pool.DataSourceProxy",
      "org.mariadb.jdbc.MariaDbPoolDataSource",
      "org.mariadb.jdbc.MariaDbDataSource",
      "com.mysql.cj.jdbc.MysqlDataSource",
      "org.postgresql.ds.common.BaseDataSource",
      "org.sqlite.SQLiteDataSource");

  private final DataSource target;
  private final Pool pool;

  private GuardedDataSource(DataSource target, Pool pool) {
    this.target = target;
    this.pool = pool;
  }

  /** Unless it is a pool, every query runs, and only its transactions are followed. */
  public static DataSource of(DataSource target, Judge judge, boolean isPool) {
    if (target instanceof GuardedDataSource) {
      return target;
    } else if (!isPool) {
      Pool.LOG.warning("keysieve guards no query of " + target.getClass().getName() + ", which may"
          + " choose a database for each caller. Wrap each pool behind it. If it is itself a pool,"
          + " use wrapUnknownPool");
    }
    return new GuardedDataSource(target, new Pool(target, judge, isPool));
  }

  /** A subclass that has a getConnection() of its own is not known. */
  public static boolean isKnownPool(DataSource target) {
    for (Class<?> type = target.getClass(); type != null; type = type.getSuperclass()) {
      // DBCP's pool for JTA gives each caller the connection of its transaction.
      if (type.getName().endsWith(".BasicManagedDataSource")) {
        return false;
      }
    }
    try {
      return POOLS.contains(
          target.getClass().getMethod("getConnection").getDeclaringClass().getName());
    } catch (NoSuchMethodException hiddenFromReflection) {
      return false;
    }
  }

  /** Whether this thread has a guarded connection that may see other rows than keysieve does. */
  public static boolean isInTransaction() {
    return Lease.anyInTransaction();
  }

  /** The pool's own connection behind it, or else the same. */
  public static Connection pooled(Connection connection) {
    return Lease.pooled(connection);
  }

  @Override
  public Connection getConnection() throws SQLException {
    return pool.lease();
  }

  @Override
  public Connection getConnection(String user, String password) throws SQLException {
    return Lease.ofAnotherUser(pool, target.getConnection(user, password));
  }

  /** Closes the pool. */
  @Override
  public void close() throws IOException {
    try {
      if (target instanceof AutoCloseable) {
        ((AutoCloseable) target).close();
      }
    } catch (IOException | RuntimeException error) {
      throw error;
    } catch (Exception error) {
      throw new IOException(error);
    }
  }

  @Override
  public <T> T unwrap(Class<T> type) throws SQLException {
    return type.isInstance(this) ? type.cast(this)
        : type.isInstance(target) ? type.cast(target) : target.unwrap(type);
  }

  @Override
  public boolean isWrapperFor(Class<?> type) throws SQLException {
    return type.isInstance(this) || type.isInstance(target) || target.isWrapperFor(type);
  }

  @Override
  public PrintWriter getLogWriter() throws SQLException {
    return target.getLogWriter();
  }

  @Override
  public void setLogWriter(PrintWriter writer) throws SQLException {
    target.setLogWriter(writer);
  }

  @Override
  public int getLoginTimeout() throws SQLException {
    return target.getLoginTimeout();
  }

  @Override
  public void setLoginTimeout(int seconds) throws SQLException {
    target.setLoginTimeout(seconds);
  }

  @Override
  public Logger getParentLogger() throws SQLFeatureNotSupportedException {
    return target.getParentLogger();
  }

  @Override
  public String toString() {
    return "keysieve before " + target;
  }
}
