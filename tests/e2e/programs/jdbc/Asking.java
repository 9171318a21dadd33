import com.sun.net.httpserver.HttpServer;
import com.zaxxer.hikari.HikariDataSource;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import javax.sql.DataSource;
import keysieve.Keysieve;
import keysieve.jdbc.GuardedDataSource;
import keysieve.jdbc.Judge;

/** Asking SCENARIO...: when the client asks, against stand-ins for keysieve. */
public final class Asking {
  private static final HikariDataSource POOL = Rig.pool(Rig.URL, 24);

  private Asking() {}

  public static void main(String[] args) throws ReflectiveOperationException {
    Rig.run(Asking.class, args);
  }

  /** It gives one verdict for everything, after a fence of 10 ms. */
  private static final class Fixed implements Judge {
    final AtomicLong asked = new AtomicLong();
    final DataSource guarded = GuardedDataSource.of(POOL, this, true);
    final Verdict verdict;

    Fixed(Verdict verdict) {
      this.verdict = verdict;
    }

    @Override
    public String sessionSql(String kind) {
      return "SELECT 'session'";
    }

    @Override
    public Verdict ask(String session, String sql, List<Object> parameters) {
      asked.incrementAndGet();
      LockSupport.parkNanos(10_000_000);
      return verdict;
    }

    boolean miss() throws SQLException {
      return Rig.finds(guarded, Rig.absent());
    }
  }

  static void ordinaryTraffic() throws Exception {
    Fixed judge = new Fixed(Judge.Verdict.ABSENT);
    AtomicInteger turn = new AtomicInteger();
    try (Crowd users = Crowd.flood(
        () -> Rig.finds(judge.guarded, turn.incrementAndGet() % 4 == 0 ? -1 : 7))) {
      Thread.sleep(1200);
    }
    Rig.expect(0L, judge.asked.get());
  }

  /** They would lose nine tenths of their rate, if they asked all the time. */
  static void imports() throws Exception {
    Fixed one = new Fixed(Judge.Verdict.ABSENT);
    Fixed eight = new Fixed(Judge.Verdict.ABSENT);
    try (Crowd first = new Crowd(1, 1, one::miss); Crowd second = new Crowd(8, 1, eight::miss)) {
      Thread.sleep(5000);
      Rig.expect(true, one.asked.get() * 10 < 1000 && eight.asked.get() * 10 < 8 * 1000);
    }
  }

  static void floodThroughFewServerThreads() throws Exception {
    Fixed judge = new Fixed(Judge.Verdict.ABSENT);
    HttpServer server = serve(6, judge::miss);
    try (Crowd attack = new Crowd(6, 0, () -> {
      try (Socket socket = new Socket("127.0.0.1", server.getAddress().getPort())) {
        socket.getOutputStream().write("GET / HTTP/1.0\r\n\r\n".getBytes("UTF-8"));
        return socket.getInputStream().read();
      }
    })) {
      Rig.spared(judge::miss);
      long before = judge.asked.get() - attack.done.get();
      Thread.sleep(1500);
      Rig.expect(true, before - (judge.asked.get() - attack.done.get()) < 20);
    }
  }

  static void keptConnections() throws Exception {
    Fixed judge = new Fixed(Judge.Verdict.ABSENT);
    ThreadLocal<Connection> own = new ThreadLocal<>();
    try (Crowd flood = Crowd.flood(() -> {
      own.set(own.get() != null ? own.get() : judge.guarded.getConnection());
      return Rig.finds(own.get(), Rig.absent());
    })) {
      while (judge.asked.get() < 100) {
        Rig.expect(true, flood.done.get() < 5000);
        Thread.sleep(10);
      }
    }
  }

  static void pause() throws Exception {
    Fixed judge = new Fixed(Judge.Verdict.pause(60_000_000_000L, "no guard has that table"));
    try (Crowd flood = Crowd.flood(judge::miss)) {
      while (flood.done.get() < 400) {
        Thread.sleep(10);
      }
    }
    Rig.expect(true, judge.asked.get() > 0 && judge.asked.get() <= 20);
  }

  static void wrongAnswer() throws Exception {
    Fixed judge = new Fixed(Judge.Verdict.ABSENT);
    try (Crowd flood = Crowd.flood(judge::miss)) {
      Rig.spared(judge::miss);
    }
    // The next sample is due by then.
    Thread.sleep(600);
    Rig.expect(true, Rig.finds(judge.guarded, 7));
    try (Crowd flood = Crowd.flood(judge::miss)) {
      Thread.sleep(500);
      Rig.expect(0L, flood.spared.get());
    }
  }

  /** The stand-in's replies are chunked, as a proxy's may be. */
  static void oneTimeout() throws Exception {
    AtomicInteger requests = new AtomicInteger();
    HttpServer server = serve(4, () -> {
      Thread.sleep(requests.incrementAndGet() == 20 ? 2000 : 0);
      return "{\"data\":[false]}";
    });
    Keysieve keysieve = Keysieve.builder("http://127.0.0.1:" + server.getAddress().getPort())
        .timeout(Duration.ofSeconds(1)).build();
    keysieve.verify("g");
    AtomicInteger maybes = new AtomicInteger();
    try (Crowd callers =
        new Crowd(3, 10, () -> maybes.addAndGet(keysieve.check("g", 8) ? 1 : 0))) {
      while (maybes.get() == 0) {
        Thread.sleep(10);
      }
      Thread.sleep(300);
    }
    Rig.expect(1, maybes.get());
  }

  private static HttpServer serve(int threads, Callable<?> page) throws Exception {
    HttpServer server =
        HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
    server.setExecutor(Executors.newFixedThreadPool(threads));
    server.createContext("/", exchange -> {
      try {
        byte[] body = String.valueOf(page.call()).getBytes("UTF-8");
        exchange.sendResponseHeaders(200, 0);
        exchange.getResponseBody().write(body);
      } catch (Exception error) {
        error.printStackTrace();
      } finally {
        exchange.close();
      }
    });
    server.start();
    return server;
  }
}
