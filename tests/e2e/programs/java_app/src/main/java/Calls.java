import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.CompletableFuture.completedFuture;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.net.URLDecoder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.KeyStore;
import java.security.cert.CertificateFactory;
import java.time.Duration;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletionException;
import javax.net.ssl.SSLContext;
import javax.net.ssl.TrustManagerFactory;
import keysieve.ConfigurationException;
import keysieve.Keysieve;

/** Calls blocking|async: calls the library as clients/test_libraries.py says on standard input. */
public final class Calls {
  private static final String QUERIED = "\"query\"";

  private Calls() {}

  /** The settings are in the environment. */
  public static void main(String[] args) throws Exception {
    String[] urls = System.getenv("URL").split(",");
    Keysieve.Builder builder = Keysieve.builder(urls[0], Arrays.copyOfRange(urls, 1, urls.length))
        .token(System.getenv("TOKEN"))
        .timeout(Duration.ofMillis(Long.parseLong(System.getenv("TIMEOUT_MS"))));
    if (System.getenv("CA_FILE") != null) {
      builder.sslContext(trusting(Path.of(System.getenv("CA_FILE"))));
    }
    if (System.getenv("LENIENT") != null) {
      builder.onMisconfigured(error -> System.err.println("handled: " + error.getMessage()));
    }
    Keysieve keysieve = builder.build();
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in, UTF_8));
    for (String line; (line = input.readLine()) != null; ) {
      String[] words = line.split(" ", -1);
      List<Object> keys = Arrays.stream(words).skip(2).map(Calls::key).toList();
      Object result;
      try {
        result = args[0].equals("async")
            ? callAsync(keysieve, words[0], words[1], keys)
            : call(keysieve, words[0], words[1], keys);
      } catch (ConfigurationException error) {
        result = "\"thrown: " + error.getMessage().replace('"', '\'') + '"';
      }
      System.out.write((result + "\n").getBytes(UTF_8));
      System.out.flush();
    }
  }

  private static Object key(String word) {
    List<String> parts =
        Arrays.stream(word.split("/", -1)).map(part -> URLDecoder.decode(part, UTF_8)).toList();
    return switch (word) {
      case "NULL" -> null;
      case "FLOAT" -> 7.5;
      case "BROKEN" -> String.valueOf(Character.MIN_SURROGATE);
      default -> word.matches("\\d{1,9}") ? Long.valueOf(word)
          : parts.size() == 1 ? parts.get(0) : parts;
    };
  }

  private static String read(String json) throws IOException {
    if (json.contains("unreadable")) {
      throw new IOException("no such field");
    }
    return json.contains("skipped") ? null : json;
  }

  private static Object offTheTimer(Object answer) {
    return Thread.currentThread().getName().contains("Delay") ? "\"on the timer\"" : answer;
  }

  private static Map<Object, String> query(List<Object> keys) {
    Map<Object, String> rows = new HashMap<>();
    keys.forEach(key -> rows.put(key, QUERIED));
    return rows;
  }

  private static Object call(Keysieve keysieve, String method, String guard, List<Object> keys) {
    return switch (method) {
      case "check" -> keysieve.check(guard, keys.get(0));
      case "checkMany" -> keysieve.checkMany(guard, keys);
      case "lookup", "fresh" -> (method.equals("fresh") ? keysieve.fresh() : keysieve)
          .lookup(guard, keys.get(0), Calls::read, key -> Optional.of(QUERIED)).orElse(null);
      default -> keys.stream()
          .map(keysieve.lookupMany(guard, keys, Calls::read, Calls::query)::get).toList();
    };
  }

  private static Object callAsync(Keysieve keysieve, String method, String guard, List<Object> keys)
      throws Exception {
    try {
      return switch (method) {
        case "check" -> keysieve.checkAsync(guard, keys.get(0))
            .thenApply(Calls::offTheTimer).join();
        case "checkMany" -> keysieve.checkManyAsync(guard, keys).join();
        case "lookup", "fresh" -> (method.equals("fresh") ? keysieve.fresh() : keysieve)
            .lookupAsync(guard, keys.get(0), Calls::read,
                key -> completedFuture(Optional.of(QUERIED))).join().orElse(null);
        default -> keys.stream().map(keysieve.lookupManyAsync(guard, keys, Calls::read,
            rest -> completedFuture(query(rest))).join()::get).toList();
      };
    } catch (CompletionException wrapper) {
      throw (Exception) wrapper.getCause();
    }
  }

  private static SSLContext trusting(Path authority) throws Exception {
    KeyStore store = KeyStore.getInstance(KeyStore.getDefaultType());
    store.load(null, null);
    store.setCertificateEntry("authority", CertificateFactory.getInstance("X.509")
        .generateCertificate(Files.newInputStream(authority)));
    TrustManagerFactory trust = TrustManagerFactory.getInstance("PKIX");
    trust.init(store);
    SSLContext context = SSLContext.getInstance("TLS");
    context.init(null, trust.getTrustManagers(), null);
    return context;
  }
}
