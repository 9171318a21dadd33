import com.zaxxer.hikari.HikariDataSource;
import com.zaxxer.hikari.metrics.IMetricsTracker;
import java.lang.reflect.InvocationTargetException;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.Objects;
import java.util.concurrent.Callable;
import java.util.concurrent.ThreadLocalRandom;
import javax.sql.DataSource;
import keysieve.Keysieve;

/**
 * What the JDBC programs share. The table t has the ids 1 to 100. The schema "other" has a t of its
 * own, which no guard covers. The environment has KEYSIEVE_URL, JDBC_URL and OTHER_JDBC_URL.
 */
final class Rig {
  static final String URL = System.getenv("JDBC_URL");
  static final boolean POSTGRES = URL != null && URL.startsWith("jdbc:postgresql");
  static final boolean SQLITE = URL != null && URL.startsWith("jdbc:sqlite");
  static final String FIND = "SELECT id, v FROM t WHERE id = ?";

  private static final ThreadLocal<long[]> BORROWED = ThreadLocal.withInitial(() -> new long[1]);

  private Rig() {}

  /** Calls the static methods that have these names, and exits. */
  static void run(Class<?> scenarios, String... names) throws ReflectiveOperationException {
    for (String name : names) {
      try {
        long start = System.nanoTime();
        scenarios.getDeclaredMethod(name).invoke(null);
        System.out.printf("%s passed in %.1f s%n", name, (System.nanoTime() - start) / 1e9);
      } catch (InvocationTargetException failure) {
        failure.getCause().printStackTrace();
        System.exit(1);
      }
    }
    System.exit(0);
  }

  /** A busy machine must not make keysieve seem slow. */
  static Keysieve keysieve() {
    return Keysieve.builder(System.getenv("KEYSIEVE_URL")).token("secret")
        .timeout(java.time.Duration.ofSeconds(20)).build();
  }

  static HikariDataSource pool(String url, int size) {
    HikariDataSource pool = new HikariDataSource();
    pool.setJdbcUrl(url);
    pool.setMaximumPoolSize(size);
    pool.setMetricsTrackerFactory((name, stats) -> new IMetricsTracker() {
      @Override
      public void recordConnectionAcquiredNanos(long nanos) {
        BORROWED.get()[0]++;
      }
    });
    return pool;
  }

  /** How many connections this thread has taken from any pool. */
  static long borrowed() {
    return BORROWED.get()[0];
  }

  /** Repeats the action until it takes no connection, and returns what it gave then. */
  static <T> T spared(Callable<T> action) throws Exception {
    for (long end = System.nanoTime() + 30_000_000_000L; System.nanoTime() < end; ) {
      long before = borrowed();
      T result = action.call();
      if (borrowed() == before) {
        return result;
      }
      Thread.sleep(10);
    }
    throw new AssertionError("it always took a connection, and gave " + action.call());
  }

  static long absent() {
    return -ThreadLocalRandom.current().nextLong(1, 1_000_000_000);
  }

  static boolean finds(DataSource source, long id) throws SQLException {
    try (Connection connection = source.getConnection()) {
      return finds(connection, id);
    }
  }

  static boolean finds(Connection connection, long id) throws SQLException {
    try (PreparedStatement statement = connection.prepareStatement(FIND)) {
      statement.setLong(1, id);
      try (ResultSet rows = statement.executeQuery()) {
        return rows.next();
      }
    }
  }

  static void sql(DataSource source, String... statements) throws SQLException {
    try (Connection connection = source.getConnection()) {
      sql(connection, statements);
    }
  }

  static void sql(Connection connection, String... statements) throws SQLException {
    for (String text : statements) {
      try (Statement statement = connection.createStatement()) {
        statement.execute(text);
      }
    }
  }

  /** The statement that takes a session to the other tenant, or home. */
  static String use(boolean other) {
    return POSTGRES ? "SET search_path = " + (other ? "other" : "public")
        : "USE " + (other ? "other" : "shop");
  }

  /** The same by JDBC's own call. */
  static void choose(Connection connection, boolean other) throws SQLException {
    if (POSTGRES) {
      connection.setSchema(other ? "other" : "public");
    } else {
      connection.setCatalog(other ? "other" : "shop");
    }
  }

  static void expect(Object expected, Object actual) {
    if (!Objects.equals(expected, actual)) {
      throw new AssertionError("expected\n" + expected + "\nbut got\n" + actual);
    }
  }
}
