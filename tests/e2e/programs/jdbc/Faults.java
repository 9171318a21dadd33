import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicLong;
import javax.sql.DataSource;
import keysieve.Keysieve;
import org.springframework.jdbc.datasource.lookup.AbstractRoutingDataSource;

/**
 * Floods two tenants' pools, while writers look for the rows that they have just made. For each
 * line of input it prints its counts. The flood asks for the ids that are about to be written, too.
 */
public final class Faults {
  private static final Keysieve KEYSIEVE = Keysieve.builder(System.getenv("KEYSIEVE_URL"))
      .token("secret").timeout(Duration.ofMillis(500)).build();
  private static final ThreadLocal<Boolean> IS_OTHER = ThreadLocal.withInitial(() -> false);
  private static final AtomicLong NEXT_ID = new AtomicLong(10_000);
  private static final AtomicLong CHECKED = new AtomicLong();
  private static final AtomicLong WRONG = new AtomicLong();

  private Faults() {}

  /** One way for an application to get a tenant's connection. */
  private interface Tenancy {
    Connection connect(boolean other) throws SQLException;
  }

  /** It ends with its input. */
  public static void main(String[] args) throws Exception {
    DataSource home = wrap(Rig.URL);
    DataSource other = wrap(System.getenv("OTHER_JDBC_URL"));
    DataSource router = router(home, other);
    DataSource bySql = wrap(Rig.URL);
    DataSource byCall = wrap(Rig.URL);
    List<Crowd> floods = new ArrayList<>();
    for (DataSource pool : new DataSource[] {home, other, bySql, byCall}) {
      floods.add(Crowd.flood(() -> Rig.finds(pool, ThreadLocalRandom.current().nextInt(4) > 0
          ? Rig.absent() : NEXT_ID.get() + ThreadLocalRandom.current().nextInt(3))));
    }
    List<Crowd> crowds = new ArrayList<>(floods);
    crowds.add(writers(isOther -> (isOther ? other : home).getConnection()));
    crowds.add(writers(isOther -> {
      IS_OTHER.set(isOther);
      return router.getConnection();
    }));
    crowds.add(writers(isOther -> {
      Connection connection = bySql.getConnection();
      Rig.sql(connection, Rig.use(isOther));
      return connection;
    }));
    crowds.add(writers(isOther -> {
      Connection connection = byCall.getConnection();
      Rig.choose(connection, isOther);
      return connection;
    }));
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in, "UTF-8"));
    while (input.readLine() != null) {
      System.out.printf("{\"spared\": %d, \"checked\": %d, \"wrong\": %d}%n",
          floods.get(0).spared.get(), CHECKED.get(), WRONG.get());
    }
    for (Crowd crowd : crowds) {
      crowd.close();
    }
    System.exit(WRONG.get() == 0 ? 0 : 1);
  }

  private static DataSource wrap(String url) {
    return KEYSIEVE.wrap(Rig.pool(url, 4));
  }

  private static DataSource router(DataSource home, DataSource other) {
    AbstractRoutingDataSource router = new AbstractRoutingDataSource() {
      @Override
      protected Object determineCurrentLookupKey() {
        return IS_OTHER.get();
      }
    };
    router.setDefaultTargetDataSource(home);
    router.setTargetDataSources(Collections.singletonMap(true, other));
    router.afterPropertiesSet();
    return router;
  }

  private static Crowd writers(Tenancy tenancy) {
    return new Crowd(2, 20, () -> write(tenancy, ThreadLocalRandom.current().nextBoolean()));
  }

  private static Void write(Tenancy tenancy, boolean other) throws SQLException {
    long id = NEXT_ID.getAndIncrement();
    try (Connection connection = tenancy.connect(other)) {
      connection.setAutoCommit(id % 2 == 0);
      Rig.sql(connection, "INSERT INTO t (id) VALUES (" + id + ")");
      check(Rig.finds(connection, id), "its writer", id);
      connection.setAutoCommit(true);
    }
    try (Connection connection = tenancy.connect(other)) {
      connection.setReadOnly(true);
      connection.setAutoCommit(id % 3 == 0);
      check(Rig.finds(connection, id), "the next reader", id);
      connection.setAutoCommit(true);
    }
    return null;
  }

  private static void check(boolean found, String reader, long id) {
    CHECKED.incrementAndGet();
    if (!found) {
      WRONG.incrementAndGet();
      System.err.println("WRONG: " + reader + " did not find " + id);
    }
  }
}
