package keysieve;

import static java.util.concurrent.TimeUnit.NANOSECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import java.util.concurrent.Executor;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadPoolExecutor;

/** The library's own threads. They end when they are idle, so a client needs no closing. */
final class Threads {
  /** For work that blocks. It refuses work while all of its threads are busy. */
  static final Executor WORKERS =
      new ThreadPoolExecutor(0, 1000, 10, SECONDS, new SynchronousQueue<>(), Threads::newThread);

  private static final ScheduledThreadPoolExecutor TIMER =
      new ScheduledThreadPoolExecutor(1, Threads::newThread);

  static {
    TIMER.setKeepAliveTime(10, SECONDS);
    TIMER.allowCoreThreadTimeOut(true);
    TIMER.setRemoveOnCancelPolicy(true);
  }

  private Threads() {}

  /** The task must not block. */
  static Future<?> after(long nanos, Runnable task) {
    return TIMER.schedule(task, nanos, NANOSECONDS);
  }

  private static Thread newThread(Runnable task) {
    Thread thread = new Thread(task, "keysieve");
    thread.setDaemon(true);
    return thread;
  }
}
