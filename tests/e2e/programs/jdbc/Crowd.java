import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicReference;

/** Threads that repeat an action until they are closed, which throws what any of them threw. */
final class Crowd implements AutoCloseable {
  final AtomicLong done = new AtomicLong();
  /** The actions that took no connection. */
  final AtomicLong spared = new AtomicLong();

  private final List<Thread> threads = new ArrayList<>();
  private final AtomicReference<Throwable> failure = new AtomicReference<>();
  private volatile boolean closed;

  Crowd(int size, long pauseMillis, Callable<?> action) {
    for (int i = 0; i < size; i++) {
      threads.add(new Thread(() -> repeat(pauseMillis, action)));
      threads.get(i).start();
    }
  }

  /** As small as a flood can be that is not taken for an import. */
  static Crowd flood(Callable<?> action) {
    return new Crowd(20, 40, action);
  }

  private void repeat(long pauseMillis, Callable<?> action) {
    try {
      while (!closed) {
        long before = Rig.borrowed();
        action.call();
        done.incrementAndGet();
        spared.addAndGet(Rig.borrowed() == before ? 1 : 0);
        if (pauseMillis > 0) {
          Thread.sleep(pauseMillis);
        }
      }
    } catch (Throwable error) {
      failure.compareAndSet(null, error);
    }
  }

  @Override
  public void close() throws InterruptedException {
    closed = true;
    for (Thread thread : threads) {
      thread.join();
    }
    if (failure.get() != null) {
      throw new AssertionError(failure.get());
    }
  }
}
