package keysieve;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.CompletableFuture.completedFuture;

import java.lang.System.Logger.Level;
import java.net.URI;
import java.net.URLEncoder;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;

/**
 * The daemon's two batch routes, and what to do when they give no answer. Checks and lookups of
 * each guard back off apart, so that absent keys are still stopped while rows cannot be served.
 *
 * <p>Keys and answers are JSON. An answer is a row, {@link #MAYBE}, or one that {@link #isAbsent}.
 */
final class Daemon {
  static final String MAYBE = "true";

  private static final System.Logger LOG = System.getLogger("keysieve");

  private final HttpClient http;
  private final String url;
  private final String token;
  private final BackOff failing = new BackOff(Duration.ofSeconds(1));
  private final BackOff logged = new BackOff(Duration.ofMinutes(1));

  Daemon(HttpClient http, String url, String token) {
    this.http = http;
    this.url = url;
    this.token = token;
  }

  /** What is asked of one guard, and how. */
  static final class Call {
    final String guard;
    final long deadline;
    final Consumer<ConfigurationException> onMisconfigured;

    /**
     * Without {@code onMisconfigured}, the call fails with that exception.
     */
    Call(String guard, Duration timeout, Consumer<ConfigurationException> onMisconfigured) {
      this.guard = guard;
      this.deadline = System.nanoTime() + timeout.toNanos();
      this.onMisconfigured = onMisconfigured;
    }
  }

  static boolean isAbsent(String answer) {
    return answer.equals("false") || answer.equals("null");
  }

  static void logError(ConfigurationException exception) {
    LOG.log(Level.ERROR, exception.getMessage());
  }

  CompletableFuture<List<String>> check(Call call, List<String> keys) {
    return ask("check", "", call, keys)
        .thenApply(data -> data.isEmpty() ? Collections.nCopies(keys.size(), MAYBE) : data);
  }

  CompletableFuture<String> checkFromUrl(Call call, String key) {
    return ask("check", "?from_url=1", call, List.of(key))
        .thenApply(data -> data.isEmpty() ? MAYBE : data.get(0));
  }

  CompletableFuture<List<String>> lookup(Call call, List<String> keys, boolean fresh) {
    return ask("lookup", fresh ? "?fresh=1" : "", call, keys)
        .thenCompose(data -> data.isEmpty() ? check(call, keys) : completedFuture(data));
  }

  void warnUnreadable(String guard, Exception error) {
    warn("reader " + guard, "gave a row of the guard " + guard
        + " that the reader cannot read, so the application's query runs: " + error);
  }

  /** The result is empty if no answer came. */
  private CompletableFuture<List<String>> ask(
      String route, String query, Call call, List<String> keys) {
    String path = "/v1/" + route + "/" + URLEncoder.encode(call.guard, UTF_8);
    long nanos = call.deadline - System.nanoTime();
    if (nanos <= 0 || failing.isSet(path) && !failing.takeTurn(path)) {
      return completedFuture(List.of());
    }
    return post(path + query, "{\"keys\":[" + String.join(",", keys) + "]}", nanos)
        .handle((reply, error) -> {
          if (error != null) {
            backOff(path, String.valueOf(
                error instanceof CompletionException ? error.getCause() : error));
            return List.of();
          }
          List<String> data = reply.statusCode() == 200 ? Json.data(reply.body()) : List.of();
          if (data.isEmpty() || !keys.isEmpty() && data.size() != keys.size()) {
            onRefusal(path, call, reply.statusCode(), Json.error(reply.body()));
            return List.of();
          }
          failing.clear(path);
          return data;
        });
  }

  private CompletableFuture<HttpResponse<String>> post(String target, String body, long nanos) {
    HttpRequest.Builder request = HttpRequest.newBuilder(URI.create(url + target))
        .timeout(Duration.ofNanos(nanos))
        .header("Content-Type", "application/json")
        .POST(HttpRequest.BodyPublishers.ofString(body));
    if (!token.isEmpty()) {
      request.header("Authorization", "Bearer " + token);
    }
    CompletableFuture<HttpResponse<String>> exchange =
        http.sendAsync(request.build(), HttpResponse.BodyHandlers.ofString(UTF_8));
    // The request's own timeout ends when the headers have come.
    return exchange.copy()
        .orTimeout(nanos, TimeUnit.NANOSECONDS)
        .whenComplete((reply, error) -> exchange.cancel(error != null));
  }

  private void onRefusal(String path, Call call, int status, String cause) {
    if (status == 401 || status == 400 && cause.startsWith("unknown ")) {
      ConfigurationException exception = new ConfigurationException(
          "keysieve at " + url + " refused a request for the guard " + call.guard + ": " + cause);
      if (call.onMisconfigured == null) {
        throw exception;
      }
      failing.set(path);
      if (logged.takeTurn("misconfigured " + call.guard)) {
        call.onMisconfigured.accept(exception);
      }
    } else if (status == 400 && cause.startsWith("the body must")) {
      warn("parts " + call.guard,
          "got a key with the wrong number of parts for the guard " + call.guard);
    } else if (status != 400 || !cause.startsWith("keys[")) {
      // A malformed key starts no back-off, or any visitor could turn the protection off.
      backOff(path, status + ", " + cause);
    }
  }

  private void backOff(String path, String cause) {
    failing.set(path);
    warn("failure", "gave no answer for " + path + ", so the application's queries run: " + cause);
  }

  private void warn(String topic, String text) {
    if (logged.takeTurn(topic)) {
      LOG.log(Level.WARNING, "keysieve at " + url + " " + text.replaceAll("\\p{Cntrl}", " "));
    }
  }
}
