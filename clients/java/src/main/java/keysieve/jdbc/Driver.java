package keysieve.jdbc;

import java.sql.Connection;
import java.sql.SQLException;

/**
 * A JDBC driver that sends SQL as it is written. It is known by its classes and not by its URL,
 * which a layer that shards or rewrites statements may pass on as its own.
 */
final class Driver {
  static final String MYSQL = "mysql";
  static final String POSTGRES = "postgres";

  private static final String[][] CONNECTIONS = {
    {MYSQL, "com.mysql.cj.jdbc.JdbcConnection"},
    {MYSQL, "com.mysql.jdbc.Connection"},
    {MYSQL, "org.mariadb.jdbc.Connection"},
    {MYSQL, "org.mariadb.jdbc.MariaDbConnection"},
    {POSTGRES, "org.postgresql.core.BaseConnection"},
    {"sqlite", "org.sqlite.SQLiteConnection"},
  };

  final String kind;

  private final Class<? extends Connection> type;

  private Driver(String kind, Class<? extends Connection> type) {
    this.kind = kind;
    this.type = type;
  }

  /** Null for any other driver. */
  static Driver of(Connection pooled) {
    ClassLoader[] loaders = {
      pooled.getClass().getClassLoader(), Thread.currentThread().getContextClassLoader()};
    for (String[] known : CONNECTIONS) {
      for (ClassLoader loader : loaders) {
        try {
          Class<?> type = Class.forName(known[1], false, loader);
          if (pooled.isWrapperFor(type)) {
            return new Driver(known[0], type.asSubclass(Connection.class));
          }
        } catch (ClassNotFoundException | LinkageError | SQLException expected) {
          // It is not this one.
        }
      }
    }
    return null;
  }

  /** The driver's own object, which stays the same from one borrower to the next. */
  Connection physical(Connection pooled) throws SQLException {
    return pooled.unwrap(type);
  }
}
