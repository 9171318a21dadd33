import com.zaxxer.hikari.HikariDataSource;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.UncheckedIOException;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import javax.sql.DataSource;
import keysieve.Keysieve;
import org.apache.catalina.Context;
import org.apache.catalina.LifecycleException;
import org.apache.catalina.connector.Connector;
import org.apache.catalina.startup.Tomcat;
import org.springframework.http.ResponseEntity;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestHeader;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.context.support.StaticWebApplicationContext;
import org.springframework.web.servlet.DispatcherServlet;
import org.springframework.web.servlet.mvc.method.annotation.RequestMappingHandlerAdapter;
import org.springframework.web.servlet.mvc.method.annotation.RequestMappingHandlerMapping;

/**
 * SpringShop PORT FOLDER [JDBC_URL REDIS_PORT plain|bloom|KEYSIEVE_URL]...: the Spring shop, which
 * caches rows in Redis. The header Copy picks one of its copies. They share a JVM, so that the
 * compiler treats them alike.
 */
@RestController
public final class SpringShop {
  private static final Map<String, Copy> COPIES = new HashMap<>();

  private record Copy(JdbcTemplate database, ThreadLocal<Redis> redis, boolean bloom) {}

  /** One connection. Its arguments and replies have no spaces or line ends. */
  private static final class Redis {
    private final Socket socket;
    private final BufferedReader replies;

    Redis(int port) {
      try {
        socket = new Socket("127.0.0.1", port);
        replies = new BufferedReader(
            new InputStreamReader(socket.getInputStream(), StandardCharsets.UTF_8));
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    }

    String call(String command) throws IOException {
      socket.getOutputStream().write((command + "\r\n").getBytes(StandardCharsets.UTF_8));
      String line = replies.readLine();
      return line.equals("$-1") ? null : line.startsWith("$") ? replies.readLine() : line;
    }
  }

  @GetMapping("/coupons/{id}")
  public ResponseEntity<String> show(@RequestHeader("Copy") String copy,
      @PathVariable("id") long id) throws IOException {
    return find(COPIES.get(copy), "id", id);
  }

  @PostMapping("/redeem")
  public ResponseEntity<String> redeem(@RequestHeader("Copy") String copy,
      @RequestParam("code") String code) throws IOException {
    return find(COPIES.get(copy), "code", code);
  }

  private static ResponseEntity<String> find(Copy copy, String column, Object key)
      throws IOException {
    Redis redis = copy.redis.get();
    if (copy.bloom && redis.call("BF.EXISTS bloom:" + column + " " + key).equals(":0")) {
      return ResponseEntity.notFound().build();
    }
    String json = redis.call("GET " + column + ":" + key);
    if (json == null) {
      List<String> rows = copy.database.query(
          "SELECT id, amount FROM coupons WHERE " + column + " = ? AND deleted_at IS NULL",
          (row, n) -> "{\"id\":" + row.getLong(1) + ",\"amount\":" + row.getInt(2) + "}", key);
      json = rows.isEmpty() ? "" : rows.get(0);
      if (!json.isEmpty() || copy.bloom) {
        redis.call("SETEX " + column + ":" + key + " 3600 '" + json + "'");
      }
    }
    return json.isEmpty() ? ResponseEntity.notFound().build() : ResponseEntity.ok(json);
  }

  /** It serves until it is killed. */
  public static void main(String[] args) throws LifecycleException {
    for (int i = 2; i < args.length; i += 3) {
      HikariDataSource pool = new HikariDataSource();
      pool.setJdbcUrl(args[i]);
      int redisPort = Integer.parseInt(args[i + 1]);
      String way = args[i + 2];
      DataSource source = way.startsWith("http") ? Keysieve.builder(way).build().wrap(pool) : pool;
      COPIES.put(String.valueOf(COPIES.size()), new Copy(new JdbcTemplate(source),
          ThreadLocal.withInitial(() -> new Redis(redisPort)), way.equals("bloom")));
    }
    // Debian's Spring cannot make the proxies of @EnableWebMvc on Java 17.
    StaticWebApplicationContext spring = new StaticWebApplicationContext();
    spring.registerSingleton("mapping", RequestMappingHandlerMapping.class);
    spring.registerSingleton("adapter", RequestMappingHandlerAdapter.class);
    spring.registerSingleton("shop", SpringShop.class);
    Tomcat tomcat = new Tomcat();
    tomcat.setBaseDir(args[1]);
    Context context = tomcat.addContext("", null);
    Tomcat.addServlet(context, "spring", new DispatcherServlet(spring)).addMapping("/");
    Connector loopback = new Connector();
    loopback.setProperty("address", "127.0.0.1");
    loopback.setPort(Integer.parseInt(args[0]));
    tomcat.setConnector(loopback);
    tomcat.start();
    tomcat.getServer().await();
  }
}
