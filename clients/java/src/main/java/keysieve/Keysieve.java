package keysieve;

import static java.util.concurrent.CompletableFuture.completedFuture;
import static java.util.stream.Collectors.toList;

import java.net.URI;
import java.net.http.HttpClient;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.CompletionStage;
import java.util.function.Consumer;
import java.util.function.Function;
import javax.net.ssl.SSLContext;

/**
 * Asks a keysieve daemon about rows. Whenever it is down, slow or unsure, a check says "maybe" and
 * a lookup runs your own query. Thread-safe: share one.
 *
 * <p>A key is a String, Long, Integer, Short, BigInteger or UUID. For a guard of several columns it
 * is a List of those, in the order of the guard's {@code key}. Anything else is malformed, and is
 * left to your query.
 *
 * <p>A wrong token or guard name gives a {@link ConfigurationException}. Other trouble is logged to
 * the {@link System.Logger} named "keysieve", at most once a minute.
 */
public final class Keysieve {
  private static final int MOST_KEYS_A_REQUEST = 1000;
  private static final Duration FIRST_TIMEOUT = Duration.ofSeconds(2);

  private final Daemon daemon;
  private final Duration timeout;
  private final Consumer<ConfigurationException> onMisconfigured;
  private final boolean fresh;

  private Keysieve(Daemon daemon, Duration timeout,
      Consumer<ConfigurationException> onMisconfigured, boolean fresh) {
    this.daemon = daemon;
    this.timeout = timeout;
    this.onMisconfigured = onMisconfigured;
    this.fresh = fresh;
  }

  /**
   * {@code url} is like "http://127.0.0.1:8080".
   */
  public static Builder builder(String url) {
    return new Builder(url);
  }

  /** The settings of a client. */
  public static final class Builder {
    private final HttpClient.Builder http = HttpClient.newBuilder()
        .version(HttpClient.Version.HTTP_1_1)
        .proxy(HttpClient.Builder.NO_PROXY);
    private final String url;
    private String token = "";
    private Duration timeout = Duration.ofMillis(250);
    private Consumer<ConfigurationException> onMisconfigured;

    private Builder(String url) {
      this.url = url.strip().replaceAll("/+$", "");
      if (!this.url.matches("https?://[^\\s@?#]+") || URI.create(this.url).getHost() == null) {
        throw new IllegalArgumentException(
            "keysieve's URL must be like http://127.0.0.1:8080, with no _ in its host");
      }
    }

    /**
     * The daemon's {@code listen.token}. Null stands for none.
     */
    public Builder token(String token) {
      this.token = token == null ? "" : token.strip();
      if (!this.token.matches("[ -~]*")) {
        throw new IllegalArgumentException("keysieve's token must be printable ASCII");
      }
      return this;
    }

    /** How long a call may wait for keysieve, for each 1,000 keys. The default is 250 ms. */
    public Builder timeout(Duration timeout) {
      if (timeout.isNegative() || timeout.isZero()) {
        throw new IllegalArgumentException("keysieve's timeout must be above 0");
      }
      this.timeout = timeout;
      return this;
    }

    /** For https, whom to trust in place of the JDK's authorities. */
    public Builder sslContext(SSLContext context) {
      http.sslContext(context);
      return this;
    }

    /**
     * Has a wrong token or guard name reported to {@code handler}, at most once a minute for each
     * guard, and not thrown. Your own query then runs. The handler must not block.
     */
    public Builder onMisconfigured(Consumer<ConfigurationException> handler) {
      onMisconfigured = Objects.requireNonNull(handler);
      return this;
    }

    /** Makes the client. It does not connect yet. */
    public Keysieve build() {
      return new Keysieve(new Daemon(http.build(), url, token), timeout, onMisconfigured, false);
    }
  }

  /** A view of this client whose lookups have every update that has been committed. */
  public Keysieve fresh() {
    return new Keysieve(daemon, timeout, onMisconfigured, true);
  }

  /**
   * For an application's start: throws if keysieve refuses the token or does not know one of the
   * guards. If it is down, that is only logged, after at most 2 s for each guard.
   */
  public void verify(String... guards) {
    for (String guard : guards) {
      await(daemon.check(new Daemon.Call(guard, FIRST_TIMEOUT, null), List.of()));
    }
  }

  /** False if the row surely does not exist. True if it may. */
  public boolean check(String guard, Object key) {
    return checkMany(guard, Collections.singletonList(key)).get(0);
  }

  /**
   * As {@link #check}, without blocking.
   */
  public CompletableFuture<Boolean> checkAsync(String guard, Object key) {
    return checkManyAsync(guard, Collections.singletonList(key)).thenApply(maybe -> maybe.get(0));
  }

  /**
   * The answer of {@link #check} for each key, in order.
   */
  public List<Boolean> checkMany(String guard, List<?> keys) {
    return await(checks(guard, keys));
  }

  /**
   * As {@link #checkMany}, without blocking.
   */
  public CompletableFuture<List<Boolean>> checkManyAsync(String guard, List<?> keys) {
    // A timeout ends it on the JVM's one timer thread, which the caller's stages must not hold.
    return checks(guard, keys).thenApplyAsync(Function.identity());
  }

  /**
   * The key's row, if it has one.
   *
   * @param query your own query, such as {@code repository::findById}. It runs on this thread.
   */
  public <K, T> Optional<T> lookup(
      String guard, K key, RowReader<T> reader, Function<? super K, Optional<T>> query) {
    Rows<K, T> rows = rows(guard, Collections.singleton(key), reader);
    rows.take(await(ask(guard, rows.keys)));
    return rows.unanswered.isEmpty() ? Optional.ofNullable(rows.found.get(key)) : query.apply(key);
  }

  /**
   * As {@link #lookup}, without blocking. Nor should {@code query} block.
   */
  public <K, T> CompletableFuture<Optional<T>> lookupAsync(String guard, K key,
      RowReader<T> reader, Function<? super K, ? extends CompletionStage<Optional<T>>> query) {
    Rows<K, T> rows = rows(guard, Collections.singleton(key), reader);
    return ask(guard, rows.keys).thenComposeAsync(answers -> {
      rows.take(answers);
      return rows.unanswered.isEmpty()
          ? completedFuture(Optional.ofNullable(rows.found.get(key)))
          : query.apply(key);
    });
  }

  /**
   * The rows of those keys that have one, in the order of the keys.
   *
   * @param query your own query. It runs at most once, on this thread, with the keys that keysieve
   *     did not answer, and returns the rows that it finds.
   */
  public <K, T> Map<K, T> lookupMany(
      String guard, Collection<K> keys, RowReader<T> reader, Function<List<K>, Map<K, T>> query) {
    Rows<K, T> rows = rows(guard, keys, reader);
    rows.take(await(ask(guard, rows.keys)));
    return rows.with(rows.unanswered.isEmpty() ? Map.of() : query.apply(rows.unanswered));
  }

  /**
   * As {@link #lookupMany}, without blocking. Nor should {@code query} block.
   */
  public <K, T> CompletableFuture<Map<K, T>> lookupManyAsync(String guard, Collection<K> keys,
      RowReader<T> reader, Function<List<K>, ? extends CompletionStage<Map<K, T>>> query) {
    Rows<K, T> rows = rows(guard, keys, reader);
    return ask(guard, rows.keys).thenComposeAsync(answers -> {
      rows.take(answers);
      return rows.unanswered.isEmpty()
          ? completedFuture(rows.with(Map.of()))
          : query.apply(rows.unanswered).thenApply(rows::with);
    });
  }

  /** A check of a key that the table may hold in another form than its URL has. */
  boolean checkFromUrl(String guard, Object key) {
    String json = Json.key(key);
    return json == null || !Daemon.isAbsent(await(daemon.checkFromUrl(call(guard), json)));
  }

  /** A view of this client that never throws a ConfigurationException from a check or a lookup. */
  Keysieve lenient() {
    return onMisconfigured != null ? this : new Keysieve(daemon, timeout, Daemon::logError, fresh);
  }

  private Daemon.Call call(String guard) {
    return new Daemon.Call(guard, timeout, onMisconfigured);
  }

  private <K, T> Rows<K, T> rows(String guard, Collection<K> keys, RowReader<T> reader) {
    return new Rows<>(keys, reader, error -> daemon.warnUnreadable(guard, error));
  }

  private CompletableFuture<List<Boolean>> checks(String guard, List<?> keys) {
    return inBatches(keys, batch -> daemon.check(call(guard), batch))
        .thenApply(all -> all.stream().map(answer -> !Daemon.isAbsent(answer)).collect(toList()));
  }

  private CompletableFuture<List<String>> ask(String guard, List<?> keys) {
    return inBatches(keys, batch -> daemon.lookup(call(guard), batch, fresh));
  }

  /** An answer for each key. One that cannot be sent gets "maybe". */
  private static CompletableFuture<List<String>> inBatches(
      List<?> keys, Function<List<String>, CompletableFuture<List<String>>> ask) {
    List<String> json = keys.stream().map(Json::key).collect(toList());
    List<String> sendable = json.stream().filter(Objects::nonNull).collect(toList());
    List<String> answers = new ArrayList<>();
    CompletableFuture<Void> done = completedFuture(null);
    for (int at = 0; at < sendable.size(); at += MOST_KEYS_A_REQUEST) {
      List<String> batch =
          sendable.subList(at, Math.min(at + MOST_KEYS_A_REQUEST, sendable.size()));
      done = done.thenCompose(nothing -> ask.apply(batch)).thenAccept(answers::addAll);
    }
    return done.thenApply(nothing -> {
      Iterator<String> next = answers.iterator();
      json.replaceAll(key -> key == null ? Daemon.MAYBE : next.next());
      return json;
    });
  }

  /** The wait is bounded by the timeout, so it need not be interruptible. */
  private static <T> T await(CompletableFuture<T> future) {
    try {
      return future.join();
    } catch (CompletionException wrapper) {
      if (wrapper.getCause() instanceof ConfigurationException) {
        // Anew, for this thread's stack.
        throw new ConfigurationException(wrapper.getCause().getMessage());
      }
      throw wrapper;
    }
  }
}
