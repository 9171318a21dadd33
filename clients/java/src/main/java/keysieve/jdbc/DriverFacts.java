package keysieve.jdbc;

import java.lang.reflect.Method;
import java.sql.DatabaseMetaData;
import java.sql.SQLException;
import java.util.regex.Pattern;

/**
 * A connection's DatabaseMetaData. MyBatis and Spring ask it about the driver for each query, which
 * must not take a connection.
 */
final class DriverFacts extends Handler {
  private static final Pattern CONSTANT =
      Pattern.compile("supports.*|getDriver.*|getDatabaseProductName|getJDBC.*");

  private final Lease lease;
  private DatabaseMetaData real;

  DriverFacts(Lease lease) throws SQLException {
    this.lease = lease;
    if (lease.target() != null || lease.isClosed()) {
      real = lease.connect().getMetaData();
    }
  }

  @Override
  Object target() {
    return real;
  }

  @Override
  Object handle(Method method, Object[] args) throws SQLException {
    if (method.getName().equals("getConnection")) {
      return lease.proxy;
    } else if (real != null) {
      lease.state.before(method.getName(), args);
      return forward(real, method, args);
    }
    Object fact = lease.pool.driverFacts.get(method);
    if (fact == null) {
      real = lease.connect().getMetaData();
      fact = handle(method, args);
      if (fact != null && args == null && CONSTANT.matcher(method.getName()).matches()) {
        lease.pool.driverFacts.put(method, fact);
      }
    }
    return fact;
  }
}
