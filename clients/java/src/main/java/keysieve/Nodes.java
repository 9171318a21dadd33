package keysieve;

import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.logging.Logger;

/**
 * Sends a request to the first node that answers. The later ones are spares: each node that is
 * asked sends the database fences of its own. Each path backs off apart, so that absent keys are
 * still stopped while rows cannot be served.
 */
final class Nodes {
  private static final Logger LOG = Logger.getLogger("keysieve");

  private final List<Node> nodes;
  private final BackOff logged = new BackOff(Duration.ofMinutes(1));

  Nodes(List<Node> nodes) {
    this.nodes = nodes;
  }

  /** One call of the application, which may take several requests. */
  static final class Call {
    final String subject;
    final long timeout;
    final long deadline;
    final Consumer<ConfigurationException> onMisconfigured;

    /**
     * Without {@code onMisconfigured}, the call fails with that exception.
     */
    Call(String subject, Duration timeout, Consumer<ConfigurationException> onMisconfigured) {
      this.subject = subject;
      this.timeout = timeout.toNanos();
      this.deadline = System.nanoTime() + this.timeout;
      this.onMisconfigured = onMisconfigured;
    }
  }

  static void logError(ConfigurationException exception) {
    LOG.severe(exception.getMessage());
  }

  /**
   * Null if no answer came.
   *
   * @param reader gives the answer in a 200's body, or null if that is not keysieve's.
   */
  <T> T ask(Call call, String path, String query, String body, Function<String, T> reader) {
    for (Node node : nodes) {
      Health health = node.health(path);
      if (call.deadline - System.nanoTime() <= 0 || !health.mayTry()) {
        continue;
      }
      try {
        Reply reply = node.send(path + query, body, call.deadline);
        T answer = reply.status == 200 ? reader.apply(reply.body) : null;
        if (answer != null || isAboutKey(node, call, reply)) {
          health.onAnswer();
          return answer;
        }
        onRefusal(node, path, call, reply);
      } catch (IOException error) {
        onFailure(node, path, call, error.toString());
      }
    }
    return null;
  }

  /** Logs at most a line a minute for each topic. */
  void warn(String topic, String text) {
    if (logged.takeTurn(topic)) {
      LOG.warning(text.replaceAll("\\p{Cntrl}", " "));
    }
  }

  /** A malformed key starts no back-off, or any visitor could turn the protection off. */
  private boolean isAboutKey(Node node, Call call, Reply reply) {
    String cause = reply.status == 400 ? Json.error(reply.body) : "";
    if (cause.startsWith("the body must")) {
      warn("parts " + call.subject, "keysieve at " + node.url
          + " got a key with the wrong number of parts for " + call.subject);
      return true;
    }
    return cause.startsWith("keys[");
  }

  private void onRefusal(Node node, String path, Call call, Reply reply) {
    String cause = Json.error(reply.body);
    if (reply.status != 401 && !(reply.status == 400 && cause.startsWith("unknown "))) {
      onFailure(node, path, call, reply.status + ", " + cause);
      return;
    }
    if (path.startsWith("/v1/query") && cause.startsWith("unknown route")) {
      cause = "this keysieve has no query guard, and needs an upgrade";
    }
    ConfigurationException exception = new ConfigurationException(
        "keysieve at " + node.url + " refused a request for " + call.subject + ": " + cause);
    if (call.onMisconfigured == null) {
      throw exception;
    }
    node.health(path).onMisconfigured();
    if (logged.takeTurn("misconfigured " + call.subject)) {
      call.onMisconfigured.accept(exception);
    }
  }

  private void onFailure(Node node, String path, Call call, String cause) {
    node.health(path).onFailure(call.timeout);
    warn("failure " + node.url, "keysieve at " + node.url + " gave no answer for " + path + ", so "
        + (nodes.size() > 1 ? "another node is asked, or " : "")
        + "the application's queries run: " + cause);
  }
}
