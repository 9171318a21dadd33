package keysieve;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayOutputStream;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.InetSocketAddress;
import java.net.ProtocolException;
import java.net.Proxy;
import java.net.Socket;
import java.net.SocketTimeoutException;
import java.util.concurrent.Future;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLParameters;
import javax.net.ssl.SSLSocket;

/**
 * One blocking HTTP/1.1 connection, for one thread at a time. The JDK's clients cost many times
 * the CPU of the query that an answer saves. Deadlines are values of {@link System#nanoTime}.
 */
final class HttpConnection {
  /** A write has no timeout, but one of this size fits into any socket's buffer. */
  private static final int SMALL_REQUEST = 4096;
  private static final int MOST_BODY_BYTES = 128 << 20;
  private static final int MOST_HEADERS = 200;

  private final Socket socket = new Socket(Proxy.NO_PROXY);
  private final byte[] buffer = new byte[4096];
  private InputStream input;
  private OutputStream output;
  private int position;
  private int limit;
  private long deadline;
  private boolean reusable;

  /** Without a context for TLS, the connection is plain. */
  void connect(InetSocketAddress address, String host, SSLContext tls, long deadline)
      throws IOException {
    this.deadline = deadline;
    socket.setTcpNoDelay(true);
    socket.connect(address, millisLeft());
    Socket stream = tls == null ? socket : secure(host, tls);
    input = stream.getInputStream();
    output = stream.getOutputStream();
  }

  Reply exchange(byte[] request, long deadline) throws IOException {
    this.deadline = deadline;
    if (request.length <= SMALL_REQUEST) {
      output.write(request);
    } else {
      Future<?> watchdog = closeAtDeadline();
      try {
        output.write(request);
      } finally {
        watchdog.cancel(false);
      }
    }
    try {
      return readReply();
    } catch (NumberFormatException error) {
      throw new ProtocolException("a reply that is not HTTP");
    }
  }

  /** Whether another request may follow the last reply. */
  boolean isReusable() {
    return reusable && position == limit;
  }

  /** It never blocks, because it sends no TLS alert. */
  void close() {
    try {
      socket.close();
    } catch (IOException expected) {
      // The descriptor is released all the same.
    }
  }

  private Socket secure(String host, SSLContext tls) throws IOException {
    SSLSocket secure =
        (SSLSocket) tls.getSocketFactory().createSocket(socket, host, socket.getPort(), true);
    SSLParameters parameters = secure.getSSLParameters();
    parameters.setEndpointIdentificationAlgorithm("HTTPS");
    secure.setSSLParameters(parameters);
    Future<?> watchdog = closeAtDeadline();
    try {
      secure.startHandshake();
    } finally {
      watchdog.cancel(false);
    }
    return secure;
  }

  private Future<?> closeAtDeadline() {
    return Threads.after(deadline - System.nanoTime(), this::close);
  }

  private Reply readReply() throws IOException {
    String first = readLine();
    if (!first.startsWith("HTTP/1.") || first.length() < 12) {
      throw new ProtocolException("a reply that is not HTTP");
    }
    reusable = first.charAt(7) == '1';
    int length = -1;
    boolean chunked = false;
    int headers = 0;
    for (String line; !(line = readLine()).isEmpty(); ) {
      if (++headers > MOST_HEADERS) {
        throw new ProtocolException("a reply with too many headers");
      } else if (startsWith(line, "content-length:")) {
        length = Integer.parseInt(value(line));
      } else if (startsWith(line, "transfer-encoding:")) {
        chunked = true;
      } else if (startsWith(line, "connection:") && value(line).equalsIgnoreCase("close")) {
        reusable = false;
      }
    }
    return new Reply(Integer.parseInt(first.substring(9, 12)), readBody(length, chunked));
  }

  private String readBody(int length, boolean chunked) throws IOException {
    ByteArrayOutputStream body = new ByteArrayOutputStream();
    if (chunked) {
      for (int size; (size = Integer.parseInt(readLine().split(";", 2)[0].trim(), 16)) > 0; ) {
        copy(size, body);
        readLine();
      }
      reusable &= readLine().isEmpty();
    } else if (length >= 0) {
      copy(length, body);
    } else {
      reusable = false;
      do {
        copy(limit - position, body);
      } while (fill());
    }
    return new String(body.toByteArray(), UTF_8);
  }

  private static boolean startsWith(String line, String name) {
    return line.regionMatches(true, 0, name, 0, name.length());
  }

  private static String value(String header) {
    return header.substring(header.indexOf(':') + 1).trim();
  }

  private String readLine() throws IOException {
    for (int length = 0; ; length++) {
      if (position + length == limit) {
        needMore();
      }
      if (buffer[position + length] == '\n') {
        String line = new String(buffer, position, Math.max(0, length - 1), ISO_8859_1);
        position += length + 1;
        return line;
      }
    }
  }

  private void copy(int count, ByteArrayOutputStream body) throws IOException {
    if (count > MOST_BODY_BYTES - body.size()) {
      throw new ProtocolException("a reply that is too large");
    }
    for (int left = count; left > 0; ) {
      if (position == limit) {
        needMore();
      }
      int part = Math.min(left, limit - position);
      body.write(buffer, position, part);
      position += part;
      left -= part;
    }
  }

  private void needMore() throws IOException {
    if (!fill()) {
      throw new EOFException("the connection was closed");
    }
  }

  /** False at the end of the stream. */
  private boolean fill() throws IOException {
    System.arraycopy(buffer, position, buffer, 0, limit - position);
    limit -= position;
    position = 0;
    if (limit == buffer.length) {
      throw new ProtocolException("a reply with a header that is too long");
    }
    // On a busy machine the reply may have come in time, and only this thread be late.
    boolean onlyLate = deadline - System.nanoTime() <= 0 && input.available() > 0;
    socket.setSoTimeout(onlyLate ? 1 : millisLeft());
    int count = input.read(buffer, limit, buffer.length - limit);
    limit += Math.max(0, count);
    return count > 0;
  }

  private int millisLeft() throws SocketTimeoutException {
    long nanos = deadline - System.nanoTime();
    if (nanos <= 0) {
      throw new SocketTimeoutException("timed out");
    }
    return (int) Math.min(Integer.MAX_VALUE, nanos / 1_000_000 + 1);
  }
}
