package keysieve;

import static java.util.concurrent.CompletableFuture.completedFuture;
import static java.util.stream.Collectors.toList;

import java.net.URI;
import java.sql.Connection;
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
import java.util.concurrent.CompletionStage;
import java.util.concurrent.RejectedExecutionException;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.UnaryOperator;
import javax.net.ssl.SSLContext;
import javax.sql.DataSource;
import keysieve.jdbc.GuardedDataSource;

/**
 * Asks a keysieve daemon about rows. Whenever it is down, slow or unsure, a check says "maybe" and
 * a lookup runs your own query. Thread-safe: share one.
 *
 * <p>A key is a String, Long, Integer, Short, BigInteger or UUID. For a guard of several columns it
 * is a List of those, in the order of the guard's {@code key}. Anything else is malformed, and is
 * left to your query.
 *
 * <p>A wrong token or guard name gives a {@link ConfigurationException}. Other trouble is logged to
 * the {@code java.util.logging} logger named "keysieve", at most once a minute.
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
    return builder(url, new String[0]);
  }

  /** For several nodes. A request goes to the first of them that answers. */
  public static Builder builder(String url, String... others) {
    Builder builder = new Builder();
    builder.add(url);
    for (String other : others) {
      builder.add(other);
    }
    return builder;
  }

  /** The settings of a client. */
  public static final class Builder {
    private final List<URI> urls = new ArrayList<>();
    private SSLContext sslContext;
    private String token = "";
    private Duration timeout = Duration.ofMillis(250);
    private Consumer<ConfigurationException> onMisconfigured;

    private Builder() {}

    private void add(String given) {
      String url = given.trim().replaceAll("/+$", "");
      if (!url.matches("https?://[^\\s@?#]+") || URI.create(url).getHost() == null
          || URI.create(url).getPort() > 65535) {
        throw new IllegalArgumentException(
            "keysieve's URL must be like http://127.0.0.1:8080, with no _ in its host");
      }
      urls.add(URI.create(URI.create(url).toASCIIString()));
    }

    /**
     * The daemon's {@code listen.token}. Null stands for none.
     */
    public Builder token(String token) {
      this.token = token == null ? "" : token.trim();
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
      sslContext = Objects.requireNonNull(context);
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
      List<Node> nodes =
          urls.stream().map(url -> new Node(url, token, sslContext)).collect(toList());
      return new Keysieve(new Daemon(new Nodes(nodes)), timeout, onMisconfigured, false);
    }
  }

  /**
   * Guards the queries that go through the result: in a flood, those for absent keys get their
   * empty result without a connection. Use the result in place of the pool everywhere.
   *
   * <p>Give it the pool itself. Any other DataSource may choose a database for each caller, so its
   * queries all run, and a warning says so. A wrong token is logged, and never thrown.
   */
  public DataSource wrap(DataSource pool) {
    return GuardedDataSource.of(pool, queryRoutes(), GuardedDataSource.isKnownPool(pool));
  }

  /**
   * As {@link #wrap}, for a pool that keysieve does not know. You vouch that its connections do not
   * depend on who asks for them. Otherwise one tenant's rows are denied for another's absent keys.
   */
  public DataSource wrapUnknownPool(DataSource pool) {
    return GuardedDataSource.of(pool, queryRoutes(), true);
  }

  /**
   * The pool's own connection behind a guarded one, for methods such as HikariCP's evictConnection.
   * One that is not guarded, or has not connected, is returned as it is.
   */
  public static Connection pooled(Connection connection) {
    return GuardedDataSource.pooled(connection);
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
      Nodes.Call call = new Nodes.Call("the guard " + guard, FIRST_TIMEOUT, null);
      daemon.check(call, guard, Collections.emptyList(), false);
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
    return maybes(now(keys, checks(guard, false)));
  }

  /**
   * As {@link #checkMany}, without blocking.
   */
  public CompletableFuture<List<Boolean>> checkManyAsync(String guard, List<?> keys) {
    return later(keys, checks(guard, false)).thenApply(Keysieve::maybes);
  }

  /**
   * The key's row, if it has one.
   *
   * @param query your own query, such as {@code repository::findById}. It runs on this thread.
   */
  public <K, T> Optional<T> lookup(
      String guard, K key, RowReader<T> reader, Function<? super K, Optional<T>> query) {
    Rows<K, T> rows = rows(guard, Collections.singleton(key), reader);
    rows.take(now(rows.keys, lookups(guard)));
    return rows.unanswered.isEmpty() ? Optional.ofNullable(rows.found.get(key)) : query.apply(key);
  }

  /**
   * As {@link #lookup}, without blocking. Nor should {@code query} block.
   */
  public <K, T> CompletableFuture<Optional<T>> lookupAsync(String guard, K key,
      RowReader<T> reader, Function<? super K, ? extends CompletionStage<Optional<T>>> query) {
    Rows<K, T> rows = rows(guard, Collections.singleton(key), reader);
    return later(rows.keys, lookups(guard)).thenComposeAsync(answers -> {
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
    rows.take(now(rows.keys, lookups(guard)));
    return rows.with(
        rows.unanswered.isEmpty() ? Collections.emptyMap() : query.apply(rows.unanswered));
  }

  /**
   * As {@link #lookupMany}, without blocking. Nor should {@code query} block.
   */
  public <K, T> CompletableFuture<Map<K, T>> lookupManyAsync(String guard, Collection<K> keys,
      RowReader<T> reader, Function<List<K>, ? extends CompletionStage<Map<K, T>>> query) {
    Rows<K, T> rows = rows(guard, keys, reader);
    return later(rows.keys, lookups(guard)).thenComposeAsync(answers -> {
      rows.take(answers);
      return rows.unanswered.isEmpty()
          ? completedFuture(rows.with(Collections.emptyMap()))
          : query.apply(rows.unanswered).thenApply(rows::with);
    });
  }

  /** A check of a key that the table may hold in another form than its URL has. */
  boolean checkFromUrl(String guard, Object key) {
    return !Daemon.isAbsent(now(Collections.singletonList(key), checks(guard, true)).get(0));
  }

  /** A view of this client that never throws a ConfigurationException from a check or a lookup. */
  Keysieve lenient() {
    return onMisconfigured != null ? this : new Keysieve(daemon, timeout, Nodes::logError, fresh);
  }

  private QueryRoutes queryRoutes() {
    return new QueryRoutes(daemon.nodes, timeout, lenient().onMisconfigured);
  }

  private Nodes.Call call(String guard) {
    return new Nodes.Call("the guard " + guard, timeout, onMisconfigured);
  }

  private <K, T> Rows<K, T> rows(String guard, Collection<K> keys, RowReader<T> reader) {
    return new Rows<>(keys, reader, error -> daemon.warnUnreadable(guard, error));
  }

  private UnaryOperator<List<String>> checks(String guard, boolean fromUrl) {
    return batch -> daemon.check(call(guard), guard, batch, fromUrl);
  }

  private UnaryOperator<List<String>> lookups(String guard) {
    return batch -> daemon.lookup(call(guard), guard, batch, fresh);
  }

  private static List<Boolean> maybes(List<String> answers) {
    return answers.stream().map(answer -> !Daemon.isAbsent(answer)).collect(toList());
  }

  private static List<String> now(List<?> keys, UnaryOperator<List<String>> ask) {
    return inBatches(toSend(keys), ask);
  }

  private static CompletableFuture<List<String>> later(
      List<?> keys, UnaryOperator<List<String>> ask) {
    List<String> json = toSend(keys);
    try {
      return CompletableFuture.supplyAsync(() -> inBatches(json, ask), Threads.WORKERS);
    } catch (RejectedExecutionException allBusy) {
      return completedFuture(Collections.nCopies(json.size(), Daemon.MAYBE));
    }
  }

  /** Each key's JSON, or null. A transaction sends none, since it may see rows of its own. */
  private static List<String> toSend(List<?> keys) {
    boolean inTransaction = GuardedDataSource.isInTransaction();
    List<String> json = new ArrayList<>(keys.size());
    keys.forEach(key -> json.add(inTransaction ? null : Json.key(key)));
    return json;
  }

  /** Replaces each key with its answer. A null gets "maybe". */
  private static List<String> inBatches(List<String> json, UnaryOperator<List<String>> ask) {
    List<String> sendable = new ArrayList<>(json);
    sendable.removeIf(Objects::isNull);
    List<String> answers = new ArrayList<>();
    for (int at = 0; at < sendable.size(); at += MOST_KEYS_A_REQUEST) {
      answers.addAll(
          ask.apply(sendable.subList(at, Math.min(at + MOST_KEYS_A_REQUEST, sendable.size()))));
    }
    Iterator<String> next = answers.iterator();
    json.replaceAll(key -> key == null ? Daemon.MAYBE : next.next());
    return json;
  }
}
