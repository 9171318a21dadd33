package keysieve.jdbc;

import java.lang.reflect.Method;
import java.sql.SQLException;
import java.util.Arrays;

/** A call of a JDBC method, to be made later or compared with another. */
final class Call {
  final Method method;
  final Object[] args;

  Call(Method method, Object... args) {
    this.method = method;
    this.args = args;
  }

  Object on(Object target) throws SQLException {
    return Handler.forward(target, method, args);
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof Call && method.equals(((Call) other).method)
        && Arrays.equals(args, ((Call) other).args);
  }

  @Override
  public int hashCode() {
    return 31 * method.getName().hashCode() + Arrays.hashCode(args);
  }
}
