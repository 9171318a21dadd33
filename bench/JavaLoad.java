import com.zaxxer.hikari.HikariDataSource;
import com.zaxxer.hikari.metrics.IMetricsTracker;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Scanner;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.LongAdder;
import javax.sql.DataSource;
import keysieve.Keysieve;

/** JavaLoad JDBC_URL KEYSIEVE_URL ROWS: runs what java_bench.py says, and answers a line each. */
public final class JavaLoad {
  private final HikariDataSource pool = new HikariDataSource();
  private final LongAdder borrowed = new LongAdder();
  private final ExecutorService threads = Executors.newCachedThreadPool();
  private final Keysieve keysieve;
  private final int rows;
  private volatile boolean stopped;

  private interface Lookup {
    boolean finds(long id) throws SQLException;
  }

  private JavaLoad(String[] args) {
    pool.setJdbcUrl(args[0]);
    pool.setMaximumPoolSize(10);
    pool.setMetricsTrackerFactory((name, stats) -> new IMetricsTracker() {
      @Override
      public void recordConnectionAcquiredNanos(long nanos) {
        borrowed.increment();
      }
    });
    keysieve = Keysieve.builder(args[1]).build();
    rows = Integer.parseInt(args[2]);
  }

  /** A line is "plain|guarded|check THREADS PERCENT_ABSENT SECONDS", or "pairs ROWS SECONDS". */
  public static void main(String[] args) throws Exception {
    JavaLoad load = new JavaLoad(args);
    for (Scanner input = new Scanner(System.in, "UTF-8"); input.hasNext(); ) {
      String way = input.next();
      System.out.println(way.equals("pairs") ? load.pairs(input.nextInt(), input.nextInt())
          : load.run(load.lookup(way), input.nextInt(), input.nextInt(), input.nextInt()));
    }
    System.exit(0);
  }

  /** A new guard has yet to notice the flood, so the figures include its start. */
  private Lookup lookup(String way) {
    DataSource source = way.equals("guarded") ? keysieve.wrap(pool) : pool;
    return way.equals("check") ? id -> keysieve.check("coupon", id) : id -> read(source, id, 1) > 0;
  }

  private String run(Lookup lookup, int count, int percentAbsent, int seconds) throws Exception {
    LongAdder absent = new LongAdder();
    LongAdder real = new LongAdder();
    LongAdder realNanos = new LongAdder();
    CountDownLatch gate = new CountDownLatch(count + 1);
    List<Future<?>> running = new ArrayList<>();
    stopped = false;
    for (int i = 0; i < count; i++) {
      running.add(threads.submit(() -> {
        gate.countDown();
        gate.await();
        while (!stopped) {
          long id = id(percentAbsent);
          long start = System.nanoTime();
          if (!lookup.finds(id) && id > 0) {
            throw new AssertionError("the row " + id + " was not found");
          }
          (id > 0 ? real : absent).increment();
          realNanos.add(id > 0 ? System.nanoTime() - start : 0);
        }
        return null;
      }));
    }
    borrowed.reset();
    gate.countDown();
    gate.await();
    final long start = System.nanoTime();
    Thread.sleep(seconds * 1000L);
    stopped = true;
    for (Future<?> thread : running) {
      thread.get();
    }
    return absent + " " + real + " " + realNanos + " " + borrowed + " "
        + (System.nanoTime() - start);
  }

  /** One thread takes turns, so that both meet the same machine. Gives the median ratio. */
  private String pairs(int rowsEach, int seconds) throws SQLException {
    DataSource[] sources = {pool, keysieve.wrap(pool)};
    double[] ratios = new double[1 << 20];
    int pairs = 0;
    for (long end = System.nanoTime() + seconds * 1_000_000_000L; System.nanoTime() < end; ) {
      long[] nanos = new long[2];
      for (int turn = pairs; turn < pairs + 2; turn++) {
        long start = System.nanoTime();
        for (int i = 0; i < Math.max(1, 20 / rowsEach); i++) {
          read(sources[turn % 2], rowsEach == 1 ? id(5) : 1, rowsEach);
        }
        nanos[turn % 2] = System.nanoTime() - start;
      }
      ratios[pairs++] = (double) nanos[1] / nanos[0];
    }
    Arrays.sort(ratios, 0, pairs);
    return String.valueOf(ratios[pairs / 2]);
  }

  private long id(int percentAbsent) {
    ThreadLocalRandom random = ThreadLocalRandom.current();
    return random.nextInt(100) < percentAbsent
        ? -random.nextLong(1, 1_000_000_000) : 1 + random.nextInt(rows);
  }

  private static long read(DataSource source, long id, int count) throws SQLException {
    try (Connection connection = source.getConnection();
        PreparedStatement statement = connection.prepareStatement(count == 1
            ? "SELECT id, amount FROM coupons WHERE id = ?"
            : "SELECT id, amount FROM coupons WHERE id >= ? LIMIT " + count)) {
      statement.setLong(1, id);
      long sum = 0;
      try (ResultSet result = statement.executeQuery()) {
        while (result.next()) {
          sum += result.getLong(1) + result.getInt("amount");
        }
      }
      return sum;
    }
  }
}
