package keysieve;

import java.io.IOException;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Consumer;

/** One lookup's keys, sorted into those that keysieve found and those left to the application. */
final class Rows<K, T> {
  final List<K> keys;
  final Map<K, T> found = new HashMap<>();
  final List<K> unanswered = new ArrayList<>();

  private final RowReader<T> reader;
  private final Consumer<Exception> onUnreadable;

  Rows(Collection<K> keys, RowReader<T> reader, Consumer<Exception> onUnreadable) {
    this.keys = new ArrayList<>(new LinkedHashSet<>(keys));
    this.reader = reader;
    this.onUnreadable = onUnreadable;
  }

  /** Takes the daemon's answer for each key. A row that cannot be read is left unanswered. */
  void take(List<String> answers) {
    for (int i = 0; i < keys.size(); i++) {
      String answer = answers.get(i);
      if (answer.equals(Daemon.MAYBE)) {
        unanswered.add(keys.get(i));
      } else if (!Daemon.isAbsent(answer)) {
        try {
          found.put(keys.get(i), Objects.requireNonNull(reader.read(answer), "it returned null"));
        } catch (IOException | RuntimeException error) {
          onUnreadable.accept(error);
          unanswered.add(keys.get(i));
        }
      }
    }
  }

  /** All rows in the order of the keys, with those of the application's query. */
  Map<K, T> with(Map<K, T> queried) {
    found.putAll(queried);
    Map<K, T> rows = new LinkedHashMap<>();
    for (K key : keys) {
      rows.computeIfAbsent(key, found::get);
    }
    // The database may spell a key in another way than the caller did.
    queried.forEach(rows::putIfAbsent);
    return rows;
  }
}
