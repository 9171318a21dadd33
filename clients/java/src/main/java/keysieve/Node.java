package keysieve;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.SocketTimeoutException;
import java.net.URI;
import java.security.NoSuchAlgorithmException;
import java.util.Arrays;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentMap;
import javax.net.ssl.SSLContext;

/**
 * One keysieve process. Each request has a connection to itself: on a shared one, the answer for a
 * real row would queue behind those that wait for a fence. Thread-safe.
 */
final class Node {
  final String url;

  private final Host host;
  private final int port;
  private final String basePath;
  private final String headers;
  private final SSLContext tls;
  private final IdleConnections idle = new IdleConnections();
  private final ConcurrentMap<String, Health> routes = new ConcurrentHashMap<>();

  /** Without a context, https trusts the JDK's authorities. */
  Node(URI url, String token, SSLContext sslContext) {
    boolean secure = url.getScheme().equals("https");
    this.url = url.toString();
    host = new Host(url.getHost());
    port = url.getPort() >= 0 ? url.getPort() : secure ? 443 : 80;
    basePath = url.getRawPath();
    headers = " HTTP/1.1\r\nHost: " + url.getRawAuthority() + "\r\n"
        + (token.isEmpty() ? "" : "Authorization: Bearer " + token + "\r\n");
    try {
      tls = !secure ? null : sslContext != null ? sslContext : SSLContext.getDefault();
    } catch (NoSuchAlgorithmException error) {
      throw new IllegalStateException("this JVM has no TLS", error);
    }
  }

  Health health(String path) {
    Health known = routes.get(path);
    return known != null ? known : routes.computeIfAbsent(path, any -> new Health());
  }

  /** A POST of JSON, or a GET if there is no body. It must be safe to send twice. */
  Reply send(String target, String body, long deadline) throws IOException {
    byte[] request = request(target, body);
    HttpConnection used = idle.take();
    if (used != null) {
      try {
        return exchange(used, false, request, deadline);
      } catch (SocketTimeoutException late) {
        throw late;
      } catch (IOException expected) {
        // The node may have closed the connection while it was idle.
      }
    }
    return exchange(new HttpConnection(), true, request, deadline);
  }

  private byte[] request(String target, String body) {
    if (body == null) {
      return ("GET " + basePath + target + headers + "\r\n").getBytes(ISO_8859_1);
    }
    byte[] json = body.getBytes(UTF_8);
    byte[] head = ("POST " + basePath + target + headers + "Content-Type: application/json\r\n"
        + "Content-Length: " + json.length + "\r\n\r\n").getBytes(ISO_8859_1);
    byte[] request = Arrays.copyOf(head, head.length + json.length);
    System.arraycopy(json, 0, request, head.length, json.length);
    return request;
  }

  /** After any failure the connection is closed, so a late reply is never taken for another. */
  private Reply exchange(HttpConnection connection, boolean isNew, byte[] request, long deadline)
      throws IOException {
    boolean reusable = false;
    try {
      if (isNew) {
        connection.connect(
            new InetSocketAddress(host.address(deadline), port), host.name, tls, deadline);
      }
      Reply reply = connection.exchange(request, deadline);
      reusable = connection.isReusable();
      return reply;
    } finally {
      if (reusable) {
        idle.put(connection);
      } else {
        connection.close();
      }
    }
  }
}
