package keysieve.jdbc;

import java.lang.reflect.Method;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.util.HashMap;
import java.util.Map;
import java.util.regex.Pattern;

/** A copy of a result's metadata. It is whole, since callers keep that after they have closed. */
final class Columns {
  private static final Pattern SUBQUERY = Pattern.compile("(?is)\\(.*select");

  private final Map<Call, Object> answers = new HashMap<>();

  /** Gives the driver's own metadata. */
  interface Source {
    ResultSetMetaData get() throws SQLException;
  }

  Columns(ResultSetMetaData real) throws SQLException {
    int count = real.getColumnCount();
    for (Method method : ResultSetMetaData.class.getDeclaredMethods()) {
      if (method.getParameterCount() == 0) {
        copy(new Call(method, (Object[]) null), real);
      } else {
        for (int column = 1; column <= count; column++) {
          copy(new Call(method, column), real);
        }
      }
    }
  }

  /** MySQL names an EXISTS (...) that has no alias by its text, with the key in it. */
  boolean mayShowParameters() {
    return answers.values().stream()
        .anyMatch(answer -> answer instanceof String && SUBQUERY.matcher((String) answer).find());
  }

  /** A call that the copy cannot answer goes to the source. */
  ResultSetMetaData show(Source source) {
    return new Handler() {
      @Override
      Object target() {
        return answers.values();
      }

      @Override
      Object handle(Method method, Object[] args) throws SQLException {
        Call call = new Call(method, args);
        Object answer = answers.get(call);
        return answer != null || answers.containsKey(call) ? answer : call.on(source.get());
      }
    }.proxy(ResultSetMetaData.class);
  }

  private void copy(Call call, ResultSetMetaData real) {
    try {
      answers.put(call, call.on(real));
    } catch (SQLException | RuntimeException expected) {
      // Whoever makes this call gets the driver's own error.
    }
  }
}
