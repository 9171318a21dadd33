package keysieve.jdbc;

import java.lang.reflect.Method;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.sql.Statement;
import java.sql.Types;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Date;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.UUID;
import java.util.function.IntPredicate;

/** The parameters and options of a statement that the driver has not seen yet. */
final class Parameters {
  private static final int MOST = 4096;
  private static final Set<String> OPTIONS = new HashSet<>(Arrays.asList("setMaxRows",
      "setLargeMaxRows", "setFetchSize", "setFetchDirection", "setQueryTimeout", "setPoolable"));
  private static final Set<Class<?>> IMMUTABLE = new HashSet<>(Arrays.asList(Long.class,
      Integer.class, Short.class, Byte.class, Boolean.class, String.class, Double.class,
      Float.class, BigDecimal.class, BigInteger.class, UUID.class));

  private final List<Call> options = new ArrayList<>();
  private final List<Call> setters = new ArrayList<>();

  static boolean isImmutable(Object value) {
    return value == null || IMMUTABLE.contains(value.getClass())
        || value.getClass().getName().startsWith("java.time.");
  }

  /** False if the call is no setter, or if only the driver can take it, as it is with a stream. */
  boolean hold(Method method, Object[] args) {
    if (method.getName().equals("clearParameters")) {
      setters.clear();
      return true;
    } else if (method.getDeclaringClass() == Statement.class) {
      return OPTIONS.contains(method.getName()) && options.size() < OPTIONS.size()
          && options.add(new Call(method, args));
    } else if (!method.getName().startsWith("set")) {
      return false;
    }
    int index = (Integer) args[0] - 1;
    Object[] kept = args.clone();
    for (int i = 1; i < args.length; i++) {
      if (args[i] instanceof byte[]) {
        kept[i] = ((byte[]) args[i]).clone();
      } else if (args[i] instanceof Date) {
        kept[i] = ((Date) args[i]).clone();
      } else if (!isImmutable(args[i])) {
        return false;
      }
    }
    if (index < 0 || index >= MOST) {
      return false;
    }
    while (setters.size() <= index) {
      setters.add(null);
    }
    setters.set(index, new Call(method, kept));
    return true;
  }

  boolean hasGap() {
    return setters.contains(null);
  }

  /** As the Judge takes them. */
  List<Object> values(String kind) {
    List<Object> values = new ArrayList<>(setters.size());
    setters.forEach(setter -> values.add(value(setter, kind)));
    return values;
  }

  int count() {
    return setters.size();
  }

  /**
   * Adds all that a result may depend on, other than the values. Of a parameter and those that
   * continue its list, only the set of types counts.
   */
  void describe(List<Object> key, IntPredicate continuesList) {
    key.addAll(options);
    Set<List<Object>> types = null;
    for (int i = 0; i < setters.size(); i++) {
      if (!continuesList.test(i)) {
        types = new HashSet<>();
        key.add(types);
      }
      types.add(type(setters.get(i)));
    }
  }

  private static List<Object> type(Call setter) {
    Object[] type = setter.args.clone();
    type[0] = setter.method;
    type[1] = type[1] == null || isNull(setter) ? type[1] : type[1].getClass();
    return Arrays.asList(type);
  }

  void applyTo(PreparedStatement statement) throws SQLException {
    for (Call option : options) {
      option.on(statement);
    }
    for (Call setter : setters) {
      if (setter != null) {
        setter.on(statement);
      }
    }
  }

  private static boolean isNull(Call setter) {
    return setter.method.getName().equals("setNull");
  }

  private static Object value(Call setter, String kind) {
    Object value = setter.args[1];
    if (value == null || isNull(setter)) {
      return null;
    } else if (setter.args.length > 2 && !isOwnType(value, setter.args[2])) {
      return Judge.SOME_VALUE;
    } else if (value instanceof Long || value instanceof Integer || value instanceof Short
        || value instanceof Byte) {
      return ((Number) value).longValue();
    } else if (value instanceof UUID && kind.equals(Driver.POSTGRES)) {
      // Other drivers may send Java's serialised form.
      return value.toString();
    }
    boolean plain = value instanceof String || value instanceof Boolean || value instanceof byte[];
    return plain ? value : Judge.SOME_VALUE;
  }

  /** For any other SQL type, setObject() converts the value. */
  private static boolean isOwnType(Object value, Object type) {
    switch (type instanceof Integer ? (Integer) type : Types.NULL) {
      case Types.BIGINT:
        return value instanceof Long || value instanceof Integer;
      case Types.INTEGER:
        return value instanceof Integer;
      case Types.CHAR:
      case Types.VARCHAR:
        return value instanceof String;
      case Types.BINARY:
      case Types.VARBINARY:
        return value instanceof byte[];
      case Types.OTHER:
        return value instanceof UUID;
      default:
        return false;
    }
  }
}
