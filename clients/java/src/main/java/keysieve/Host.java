package keysieve;

import static java.util.concurrent.TimeUnit.NANOSECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import java.io.IOException;
import java.io.InterruptedIOException;
import java.net.InetAddress;
import java.net.UnknownHostException;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.TimeoutException;

/** A host's address. Another thread looks it up, because the resolver has no timeout. */
final class Host {
  final String name;

  private FutureTask<InetAddress> lookup;
  private long started;

  Host(String name) {
    this.name = name.replaceAll("^\\[|]$", "");
  }

  InetAddress address(long deadline) throws IOException {
    try {
      return recentLookup().get(deadline - System.nanoTime(), NANOSECONDS);
    } catch (ExecutionException | TimeoutException | RejectedExecutionException error) {
      throw new UnknownHostException(name);
    } catch (InterruptedException error) {
      Thread.currentThread().interrupt();
      throw new InterruptedIOException("the thread was interrupted");
    }
  }

  private synchronized FutureTask<InetAddress> recentLookup() {
    if (lookup == null || lookup.isDone() && System.nanoTime() - started > SECONDS.toNanos(1)) {
      FutureTask<InetAddress> next = new FutureTask<>(() -> InetAddress.getByName(name));
      Threads.WORKERS.execute(next);
      lookup = next;
      started = System.nanoTime();
    }
    return lookup;
  }
}
