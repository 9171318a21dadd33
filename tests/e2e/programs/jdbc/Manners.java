import com.sun.net.httpserver.HttpServer;
import com.zaxxer.hikari.HikariDataSource;
import java.lang.reflect.Method;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicInteger;
import javax.sql.DataSource;
import keysieve.Keysieve;
import keysieve.jdbc.GuardedDataSource;
import keysieve.jdbc.Judge;
import keysieve.spring.PoolWrapper;
import org.aopalliance.aop.Advice;
import org.springframework.aop.framework.ProxyFactory;

/** Manners SCENARIO...: a guarded pool behaves as the plain one, and stays guarded. */
public final class Manners {
  private static final Keysieve KEYSIEVE = Rig.keysieve();

  private Manners() {}

  public static void main(String[] args) throws ReflectiveOperationException {
    Rig.run(Manners.class, args);
  }

  /** It stands for HikariDataSource, since Debian's Spring cannot make a proxy of a class. */
  public interface Evicting {
    void evictConnection(Connection connection);
  }

  static void unwrap() throws Exception {
    try (HikariDataSource pool = Rig.pool(Rig.URL, 4)) {
      DataSource guarded = KEYSIEVE.wrap(pool);
      String plain = unwrapped(pool);
      Rig.expect(plain, unwrapped(guarded));
      try (Crowd flood = Crowd.flood(() -> Rig.finds(guarded, Rig.absent()))) {
        Rig.spared(() -> Rig.finds(guarded, -1));
        Rig.expect(plain, unwrapped(guarded));
        try (Connection connection = guarded.getConnection()) {
          Rig.choose(connection.unwrap(Connection.class), true);
          Rig.expect(true, Rig.finds(connection, 1001));
        }
      }
    }
  }

  private static String unwrapped(DataSource source) throws SQLException {
    try (Connection connection = source.getConnection();
        PreparedStatement statement = connection.prepareStatement(Rig.FIND)) {
      statement.setLong(1, -1);
      return statement.executeQuery().unwrap(ResultSet.class).getClass() + " "
          + statement.unwrap(PreparedStatement.class).getClass() + " "
          + connection.unwrap(Connection.class).getClass();
    }
  }

  static void evict() throws Exception {
    try (HikariDataSource pool = Rig.pool(Rig.URL, 2)) {
      DataSource guarded = KEYSIEVE.wrap(pool);
      Method advice = PoolWrapper.class.getDeclaredMethod("advice", DataSource.class);
      advice.setAccessible(true);
      ProxyFactory factory = new ProxyFactory((Evicting) pool::evictConnection);
      factory.addAdvice((Advice) advice.invoke(null, guarded));
      Connection connection = guarded.getConnection();
      Connection physical = connection.unwrap(Connection.class);
      ((Evicting) factory.getProxy()).evictConnection(connection);
      for (int i = 0; !physical.isClosed(); i++) {
        Rig.expect(true, i < 1000);
        Thread.sleep(10);
      }
    }
  }

  static void exhaustedPool() throws Exception {
    try (HikariDataSource pool = Rig.pool(Rig.URL, 1)) {
      pool.setConnectionTimeout(250);
      DataSource down = Keysieve.builder(System.getenv("CLOSED_URL")).build().wrap(pool);
      flood(400, () -> findsInTurn(down, Rig.absent()));
      try (Connection only = pool.getConnection()) {
        expectTimeout(down::getConnection);
      }
      DataSource guarded = KEYSIEVE.wrap(pool);
      try (Crowd flood = Crowd.flood(() -> findsInTurn(guarded, Rig.absent()))) {
        Rig.spared(() -> findsInTurn(guarded, -1));
      }
      try (Connection only = pool.getConnection(); Connection late = guarded.getConnection()) {
        expectTimeout(() -> {
          late.setAutoCommit(false);
          return null;
        });
      }
    }
  }

  /** On a busy machine, a crowd's turns at one connection take longer than the pool waits. */
  private static boolean findsInTurn(DataSource source, long id) throws SQLException {
    for (int tries = 1; ; tries++) {
      try {
        return Rig.finds(source, id);
      } catch (java.sql.SQLTransientConnectionException busy) {
        if (tries == 80) {
          throw busy;
        }
      }
    }
  }

  private static void expectTimeout(Callable<?> action) throws Exception {
    try {
      action.call();
    } catch (java.sql.SQLTransientConnectionException expected) {
      return;
    }
    throw new AssertionError("it did not wait for the pool");
  }

  /** The next absent key is nearly always spared, which it never is after a doubt. */
  static void ordinaryWork() throws Exception {
    try (HikariDataSource pool = Rig.pool(Rig.URL, 4)) {
      DataSource guarded = KEYSIEVE.wrap(pool);
      try (Crowd flood = Crowd.flood(() -> Rig.finds(guarded, Rig.absent()))) {
        Rig.spared(() -> Rig.finds(guarded, -1));
        expectMostSpared(() -> {
          try (Connection connection = guarded.getConnection()) {
            connection.setAutoCommit(false);
            Rig.sql(connection, "SELECT datediff(now(), utc_timestamp())");
            connection.commit();
          }
          long before = Rig.borrowed();
          return !Rig.finds(guarded, -1) && Rig.borrowed() == before;
        });
      }
    }
  }

  static void listsOfAnyLength() throws Exception {
    try (HikariDataSource pool = Rig.pool(Rig.URL, 4)) {
      DataSource guarded = KEYSIEVE.wrap(pool);
      Callable<Boolean> miss = () -> findsAny(guarded, anyLength(), -1);
      try (Crowd flood = Crowd.flood(miss)) {
        Rig.spared(miss);
        expectMostSpared(() -> {
          Rig.expect(true, findsAny(guarded, anyLength(), 7));
          long before = Rig.borrowed();
          return !miss.call() && Rig.borrowed() == before;
        });
        Rig.expect(true, findsAny(guarded, 4000, 7));
      }
    }
  }

  static void pausedList() throws Exception {
    AtomicInteger refused = new AtomicInteger();
    try (HikariDataSource pool = Rig.pool(Rig.URL, 4)) {
      DataSource guarded = GuardedDataSource.of(pool, new Judge() {
        @Override
        public String sessionSql(String kind) {
          return "SELECT 'session'";
        }

        @Override
        public Verdict ask(String session, String sql, List<Object> parameters) {
          if (parameters.size() > 1) {
            return Verdict.ABSENT;
          }
          refused.incrementAndGet();
          return Verdict.pause(60_000_000_000L, "not this one");
        }
      }, true);
      Callable<Boolean> miss = () -> findsAny(guarded, anyLength(), -1);
      try (Crowd flood = Crowd.flood(miss)) {
        Rig.spared(miss);
        for (int i = 0; i < 20; i++) {
          findsAny(guarded, 1, -1);
        }
        Rig.expect(1, refused.get());
        Rig.spared(miss);
      }
    }
  }

  static void olderDaemon() throws Exception {
    HttpServer server =
        HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
    server.createContext("/", exchange -> {
      exchange.sendResponseHeaders(400, 0);
      exchange.getResponseBody().write("{\"error\":\"unknown route; a lookup\"}".getBytes("UTF-8"));
      exchange.close();
    });
    server.start();
    try (HikariDataSource pool = Rig.pool(Rig.URL, 4)) {
      DataSource guarded = Keysieve.builder("http://127.0.0.1:" + server.getAddress().getPort())
          .timeout(java.time.Duration.ofSeconds(20)).build().wrap(pool);
      flood(600, () -> Rig.finds(guarded, Rig.absent()));
    }
  }

  private static void flood(int times, Callable<?> action) throws Exception {
    try (Crowd flood = Crowd.flood(action)) {
      while (flood.done.get() < times) {
        Thread.sleep(10);
      }
    }
  }

  private static void expectMostSpared(Callable<Boolean> isSpared) throws Exception {
    int spared = 0;
    for (int i = 0; i < 40; i++) {
      spared += isSpared.call() ? 1 : 0;
    }
    Rig.expect("most", spared >= 30 ? "most" : spared + " of 40");
  }

  private static int anyLength() {
    return ThreadLocalRandom.current().nextInt(2, 300);
  }

  /** All keys but the last are absent. */
  private static boolean findsAny(DataSource source, int keys, long last) throws SQLException {
    String list = String.join(", ", Collections.nCopies(keys, "?"));
    try (Connection connection = source.getConnection(); PreparedStatement statement =
        connection.prepareStatement("SELECT id, v FROM t WHERE id IN (" + list + ")")) {
      for (int i = 1; i <= keys; i++) {
        statement.setLong(i, i == keys ? last : Rig.absent());
      }
      try (ResultSet rows = statement.executeQuery()) {
        return rows.next();
      }
    }
  }
}
