import com.zaxxer.hikari.HikariDataSource;
import java.lang.reflect.Method;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.sql.Timestamp;
import java.sql.Types;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.TreeMap;
import java.util.concurrent.Callable;
import javax.sql.DataSource;

/** Results SCENARIO...: the application gets what the database would have given. */
public final class Results {
  private static final HikariDataSource POOL = Rig.pool(Rig.URL, 4);
  private static final DataSource GUARDED = Rig.keysieve().wrap(POOL);

  private Results() {}

  public static void main(String[] args) throws ReflectiveOperationException {
    Rig.run(Results.class, args);
  }

  private interface Binder {
    void bind(PreparedStatement statement, long id) throws SQLException;
  }

  static void shapes() throws Exception {
    Binder byId = (statement, id) -> statement.setLong(1, id);
    compare("SELECT * FROM t WHERE id = ?", byId);
    compare("/* a\tcomment */ select count(*) as n from t where id=?", byId);
    compare("SELECT EXISTS (SELECT 1 FROM t WHERE id = ?) AS e", byId);
    compare("SELECT v AS shown FROM t WHERE id IN (?, ?)", (statement, id) -> {
      statement.setObject(2, id, Types.BIGINT);
      statement.setInt(1, -1);
      statement.setMaxRows(5);
      statement.setQueryTimeout(30);
    });
    compare("SELECT id FROM t WHERE v = ? AND (made IS NULL OR made < ?)", (statement, id) -> {
      statement.setString(1, "é\"\\\n😀" + id);
      statement.setTimestamp(2, new Timestamp(0));
    });
  }

  /** A row must be found, however its key is given, while other forms of the key are flooded. */
  static void keysInOtherTypes() throws Exception {
    List<Binder> binders = new ArrayList<>(Arrays.asList(
        (statement, id) -> statement.setDouble(1, id),
        (statement, id) -> statement.setBigDecimal(1, java.math.BigDecimal.valueOf(id * 10, 1)),
        (statement, id) -> statement.setObject(1, id + 0.25, Types.INTEGER),
        (statement, id) -> statement.setObject(1, (int) id)));
    if (!Rig.POSTGRES) {
      binders.add((statement, id) -> statement.setString(1, id + ".0"));
    }
    for (Binder binder : binders) {
      DataSource guarded = Rig.keysieve().wrap(POOL);
      try (Crowd flood = Crowd.flood(() -> Rig.finds(guarded, Rig.absent()))) {
        Rig.spared(() -> Rig.finds(guarded, -1));
        for (long id : new long[] {-7, -7, 7, -7, 7}) {
          Rig.expect(transcript(POOL, Rig.FIND, binder, id),
              transcript(guarded, Rig.FIND, binder, id));
        }
      }
    }
  }

  static void labelWithTheKeyInIt() throws Exception {
    Binder byId = (statement, id) -> statement.setLong(1, id);
    String sql = "SELECT EXISTS (SELECT 1 FROM t WHERE id = ?)";
    try (Crowd flood = Crowd.flood(() -> transcript(GUARDED, sql, byId, Rig.absent()))) {
      while (flood.done.get() < 300) {
        Rig.expect(transcript(POOL, sql, byId, -1), transcript(GUARDED, sql, byId, -1));
        Thread.sleep(20);
      }
    }
  }

  static void callsThatAreNotOnTheTape() throws Exception {
    try (Crowd flood = Crowd.flood(() -> Rig.finds(GUARDED, Rig.absent()))) {
      for (int i = 0; i < 5; i++) {
        Rig.spared(() -> Rig.finds(GUARDED, -1));
        Rig.expect(misuse(POOL), misuse(GUARDED));
      }
    }
  }

  static void alteredTable() throws Exception {
    Binder byId = (statement, id) -> statement.setLong(1, id);
    String sql = "SELECT * FROM t WHERE id = ?";
    try (Crowd flood = Crowd.flood(() -> transcript(GUARDED, sql, byId, Rig.absent()))) {
      Rig.spared(() -> transcript(GUARDED, sql, byId, -1));
      Rig.sql(POOL, "ALTER TABLE t ADD COLUMN added INT");
      Thread.sleep(1100);
      Rig.expect(true, Rig.spared(() -> transcript(GUARDED, sql, byId, -1)).toString()
          .contains("added"));
    }
  }

  private static void compare(String sql, Binder binder) throws Exception {
    try (Crowd flood = Crowd.flood(() -> transcript(GUARDED, sql, binder, Rig.absent()))) {
      Rig.expect(transcript(POOL, sql, binder, -1),
          Rig.spared(() -> transcript(GUARDED, sql, binder, -1)));
      Rig.expect(transcript(POOL, sql, binder, 7), transcript(GUARDED, sql, binder, 7));
      Rig.expect(false, transcript(POOL, sql, binder, 7).equals(transcript(POOL, sql, binder, -1)));
    }
  }

  /** The calls of MyBatis and of Hibernate, and more. */
  private static List<Object> transcript(DataSource source, String sql, Binder binder, long id)
      throws Exception {
    List<Object> seen = new ArrayList<>();
    try (Connection connection = source.getConnection();
        PreparedStatement statement = connection.prepareStatement(sql)) {
      seen.add(connection.getAutoCommit());
      binder.bind(statement, id);
      seen.add(statement.execute());
      try (ResultSet rows = statement.getResultSet()) {
        ResultSetMetaData columns = rows.getMetaData();
        seen.add(describe(columns));
        seen.addAll(Arrays.asList(rows.getType(), rows.isClosed(), rows.getStatement() == statement,
            rows.findColumn(columns.getColumnLabel(1))));
        while (rows.next()) {
          seen.addAll(Arrays.asList(rows.getObject(1), rows.getObject(1).getClass(),
              rows.getString(columns.getColumnLabel(1)), rows.wasNull(), rows.getRow()));
        }
      }
      seen.addAll(Arrays.asList(
          statement.getConnection().getMetaData().supportsMultipleResultSets(),
          statement.getMoreResults(), statement.getUpdateCount(), statement.getMaxRows(),
          statement.getQueryTimeout(), statement.getWarnings(), connection.getWarnings(),
          statement.isClosed(), statement.getConnection() == connection));
    }
    return seen;
  }

  private static Object describe(ResultSetMetaData columns) throws Exception {
    TreeMap<String, Object> facts = new TreeMap<>();
    for (Method method : ResultSetMetaData.class.getDeclaredMethods()) {
      for (int column = 1; method.getParameterCount() > 0 && column <= columns.getColumnCount(); ) {
        facts.put(method.getName() + column, method.invoke(columns, column++));
      }
    }
    return facts;
  }

  private static List<Object> misuse(DataSource source) throws Exception {
    List<Object> seen = new ArrayList<>();
    Connection connection = source.getConnection();
    PreparedStatement statement = connection.prepareStatement(Rig.FIND);
    for (long id : new long[] {-1, -2, 7, -3}) {
      statement.setLong(1, id);
      ResultSet rows = statement.executeQuery();
      seen.add(rows.next());
      if (id == -2) {
        seen.add(attempt(() -> rows.getLong(1)));
        seen.add(attempt(() -> rows.findColumn("missing")));
      }
      rows.close();
    }
    statement.clearParameters();
    seen.add(attempt(() -> statement.executeQuery().next()));
    connection.close();
    seen.addAll(Arrays.asList(connection.isClosed(), statement.isClosed(), connection.isValid(1)));
    seen.add(attempt(connection::createStatement));
    return seen;
  }

  private static Object attempt(Callable<?> call) throws Exception {
    try {
      return call.call();
    } catch (SQLException error) {
      return String.valueOf(error.getMessage()).replaceAll("conn=\\d+", "");
    }
  }
}
