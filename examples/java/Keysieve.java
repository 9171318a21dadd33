import java.io.IOException;
import java.net.URI;
import java.net.URLEncoder;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.charset.StandardCharsets;
import java.time.Duration;

/** Asks keysieve whether a row is surely absent. Thread-safe: share one. Needs Java 11. */
public final class Keysieve {
  private final HttpClient client =
      HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();
  private final String address;
  private final String token;
  private final Duration timeout;

  /**
   * {@code address} is like "http://127.0.0.1:8080". {@code token} may be null.
   */
  public Keysieve(String address, String token, Duration timeout) {
    this.address = address;
    this.token = token;
    this.timeout = timeout;
  }

  /** False if the row may exist, and also if keysieve is down, slow or misconfigured. */
  public boolean isAbsent(String guard, String key) {
    // URLEncoder writes a space as a plus sign, which in a path is a plus sign.
    String segment = URLEncoder.encode(key, StandardCharsets.UTF_8).replace("+", "%20");
    HttpRequest.Builder request =
        HttpRequest.newBuilder(URI.create(address + "/v1/check/" + guard + "/" + segment));
    if (token != null) {
      request.header("Authorization", "Bearer " + token);
    }
    try {
      HttpResponse<Void> response =
          client.send(request.timeout(timeout).build(), HttpResponse.BodyHandlers.discarding());
      // The header tells keysieve's 404 from that of a proxy or of another server.
      return response.statusCode() == 404
          && response.headers().firstValue("Keysieve-Source").isPresent();
    } catch (IOException error) {
      return false;
    } catch (InterruptedException error) {
      Thread.currentThread().interrupt();
      return false;
    }
  }
}
