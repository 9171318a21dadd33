package keysieve;

import static java.util.concurrent.TimeUnit.SECONDS;

import java.util.Deque;
import java.util.concurrent.ConcurrentLinkedDeque;
import java.util.concurrent.atomic.AtomicBoolean;

/** A node's connections between requests. Those that a flood leaves over are closed in time. */
final class IdleConnections {
  private static final long KEPT = SECONDS.toNanos(15);

  /** The last to be used is first. */
  private final Deque<Idle> idle = new ConcurrentLinkedDeque<>();
  private final AtomicBoolean sweeping = new AtomicBoolean();

  private static final class Idle {
    final HttpConnection connection;
    final long since = System.nanoTime();

    Idle(HttpConnection connection) {
      this.connection = connection;
    }
  }

  /** Null if there is none. */
  HttpConnection take() {
    Idle first = idle.pollFirst();
    return first == null ? null : first.connection;
  }

  void put(HttpConnection connection) {
    idle.addFirst(new Idle(connection));
    sweepLater();
  }

  private void sweepLater() {
    if (!sweeping.get() && sweeping.compareAndSet(false, true)) {
      Threads.after(KEPT, this::sweep);
    }
  }

  private void sweep() {
    for (Idle last; (last = idle.peekLast()) != null && System.nanoTime() - last.since > KEPT; ) {
      if (idle.removeLastOccurrence(last)) {
        last.connection.close();
      }
    }
    sweeping.set(false);
    if (!idle.isEmpty()) {
      sweepLater();
    }
  }
}
