import com.zaxxer.hikari.HikariDataSource;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.util.Optional;
import javax.sql.DataSource;
import keysieve.Keysieve;
import org.apache.tomcat.dbcp.dbcp2.BasicDataSource;
import org.springframework.jdbc.datasource.DelegatingDataSource;

/** OwnRows SCENARIO...: in a flood, a session still finds the rows that only it can see. */
public final class OwnRows {
  private static final Keysieve KEYSIEVE = Rig.keysieve();

  private OwnRows() {}

  public static void main(String[] args) throws ReflectiveOperationException {
    Rig.run(OwnRows.class, args);
  }

  private interface Scenario {
    void run(DataSource guarded) throws Exception;
  }

  private static void inFlood(HikariDataSource pool, Scenario scenario) throws Exception {
    DataSource guarded = KEYSIEVE.wrap(pool);
    try (HikariDataSource closed = pool;
        Crowd flood = Crowd.flood(() -> Rig.finds(guarded, Rig.absent()))) {
      Rig.expect(false, Rig.spared(() -> Rig.finds(guarded, -1)));
      scenario.run(guarded);
    }
  }

  static void transactions() throws Exception {
    inFlood(Rig.pool(Rig.URL, 4), guarded -> {
      for (long id = 200; id < 220; id++) {
        Rig.expect(false, Rig.finds(guarded, id));
        Rig.sql(guarded, "INSERT INTO t (id) VALUES (" + id + ")");
        Rig.expect(true, Rig.finds(guarded, id));
      }
      try (Connection connection = guarded.getConnection();
          PreparedStatement early = connection.prepareStatement(Rig.FIND)) {
        connection.setAutoCommit(false);
        Rig.sql(connection, "INSERT INTO t (id) VALUES (300)");
        early.setLong(1, 300);
        Rig.expect(true, early.executeQuery().next() && Rig.finds(connection, 300));
        expectOwnQuery(300, true);
        connection.rollback();
        connection.setAutoCommit(true);
        expectOwnQuery(300, false);
        Rig.sql(connection, "BEGIN", "INSERT INTO t (id) VALUES (301)");
        Rig.expect(true, Rig.finds(connection, 301));
        expectOwnQuery(301, true);
        Rig.sql(connection, "ROLLBACK");
      }
      expectOwnQuery(301, false);
      Rig.expect(false, Rig.spared(() -> Rig.finds(guarded, 301)));
    });
  }

  private static void expectOwnQuery(long id, boolean runs) {
    Rig.expect(runs, KEYSIEVE.check("g", id));
    Rig.expect(runs, KEYSIEVE.checkAsync("g", id).join());
    Rig.expect(runs, KEYSIEVE.lookup("g", id, json -> json, key -> Optional.of("")).isPresent());
  }

  static void readOnlyTransactions() throws Exception {
    inFlood(Rig.pool(Rig.URL, 4), guarded -> {
      Rig.expect(false, Rig.spared(() -> {
        try (Connection connection = beginReading(guarded)) {
          final boolean found = Rig.finds(connection, -1);
          connection.commit();
          connection.setAutoCommit(true);
          connection.setReadOnly(false);
          return found;
        }
      }));
      try (Connection connection = beginReading(guarded)) {
        Rig.expect(true, Rig.finds(connection, 50));
        Rig.expect(true, connection.isReadOnly() && !connection.getAutoCommit());
        Rig.sql(guarded, "DELETE FROM t WHERE id = 51");
        // Only MySQL's default isolation keeps the snapshot.
        Rig.expect(!Rig.POSTGRES, Rig.finds(connection, 51));
      }
    });
  }

  private static Connection beginReading(DataSource source) throws Exception {
    Connection connection = source.getConnection();
    connection.setReadOnly(true);
    connection.setAutoCommit(false);
    return connection;
  }

  /** With one connection, the next borrower gets whatever the last has left. */
  static void leftInThePool() throws Exception {
    if (!Rig.SQLITE) {
      inFlood(Rig.pool(Rig.URL, 1), guarded -> {
        Rig.sql(guarded, Rig.use(true), Rig.use(false));
        Rig.expect(false, Rig.spared(() -> Rig.finds(guarded, 1001)));
        Rig.sql(guarded, Rig.use(true));
        expectFound(guarded, 1001);
      });
    }
    if (Rig.POSTGRES) {
      inFlood(Rig.pool(Rig.URL, 1), guarded -> {
        Rig.sql(guarded, "SELECT switch_tenant()");
        expectFound(guarded, 1001);
      });
    }
    inFlood(Rig.pool(Rig.URL, 1), guarded -> {
      Rig.sql(guarded, "CREATE TEMPORARY TABLE t (id INT, v TEXT)",
          "INSERT INTO t VALUES (400, '')");
      expectFound(guarded, 400);
    });
    inFlood(Rig.pool(Rig.URL, 1), guarded -> {
      Rig.sql(guarded, "BEGIN", "INSERT INTO t (id) VALUES (401)");
      expectFound(guarded, 401);
    });
  }

  /** Long enough for the session to be proven again. */
  private static void expectFound(DataSource source, long id) throws Exception {
    for (int i = 0; i < 20; i++) {
      Rig.expect(true, Rig.finds(source, id));
      Thread.sleep(10);
    }
  }

  static void tenantChosenBelowTheGuard() throws Exception {
    try (HikariDataSource pool = Rig.pool(Rig.URL, 2)) {
      Thread tenant = Thread.currentThread();
      DataSource guarded = KEYSIEVE.wrap(new DelegatingDataSource(pool) {
        @Override
        public Connection getConnection() throws java.sql.SQLException {
          Connection connection = super.getConnection();
          Rig.choose(connection, Thread.currentThread() == tenant);
          return connection;
        }
      });
      try (Crowd flood = Crowd.flood(() -> Rig.finds(guarded, Rig.absent()))) {
        while (flood.done.get() < 300) {
          expectFound(guarded, 1001);
        }
      }
    }
  }

  /** Tomcat's pool does not undo what a borrower has left. The other is a copy of DBCP 2. */
  static void otherPools() throws Exception {
    org.apache.tomcat.jdbc.pool.DataSource untidy = new org.apache.tomcat.jdbc.pool.DataSource();
    untidy.setUrl(Rig.URL);
    untidy.setDriverClassName(java.sql.DriverManager.getDriver(Rig.URL).getClass().getName());
    untidy.setMaxActive(1);
    BasicDataSource dbcp = new BasicDataSource();
    dbcp.setUrl(Rig.URL);
    for (DataSource pool : new DataSource[] {dbcp, untidy}) {
      DataSource guarded = KEYSIEVE.wrap(pool);
      try (Crowd flood = Crowd.flood(() -> Rig.finds(guarded, Rig.absent()))) {
        for (boolean spared = false; !spared; Thread.sleep(10)) {
          try (Connection connection = guarded.getConnection()) {
            spared = !Rig.finds(connection, -1) && connection.toString().contains("not yet");
          }
          Rig.expect(true, flood.done.get() < 10_000);
        }
        try (Connection connection = guarded.getConnection()) {
          connection.setAutoCommit(false);
          Rig.sql(connection, "INSERT INTO t (id) VALUES (450)");
        }
        Rig.expect(pool == untidy, Rig.finds(guarded, 450));
      }
    }
    untidy.close();
  }

  static void poolThatBeginsTransactions() throws Exception {
    try (HikariDataSource pool = Rig.pool(Rig.URL, 2)) {
      pool.setAutoCommit(false);
      DataSource guarded = KEYSIEVE.wrap(pool);
      java.util.concurrent.Callable<Boolean> read = () -> {
        try (Connection connection = beginReading(guarded)) {
          return Rig.finds(connection, Rig.absent());
        }
      };
      try (Crowd flood = Crowd.flood(read)) {
        Rig.expect(false, Rig.spared(read));
        try (Connection connection = guarded.getConnection()) {
          Rig.sql(connection, "INSERT INTO t (id) VALUES (500)");
          Rig.expect(true, Rig.finds(connection, 500));
        }
        Rig.expect(false, Rig.finds(guarded, 500));
      }
    }
  }
}
