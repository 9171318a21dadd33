package keysieve.jdbc;

import java.util.BitSet;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * A statement's IN lists of placeholders, whose length its caller may choose. Only those after the
 * last FROM count, since a column may be named by its text.
 */
final class InLists {
  private static final Pattern FROM = Pattern.compile("(?i)\\bfrom\\b");
  private static final Pattern LIST =
      Pattern.compile("(?i)\\bin\\s*+\\(\\s*+\\?((?:\\s*+,\\s*+\\?)++)\\s*+\\)");

  /** The statement with one placeholder in each list. */
  final String collapsed;
  /** The question marks, counted from 0, that are not the first of their list. */
  final BitSet repeats = new BitSet();
  /** All question marks, also those in literals and comments. */
  final int marks;

  InLists(String sql) {
    int tail = sql.length();
    for (Matcher from = FROM.matcher(sql); from.find(); ) {
      tail = from.end();
    }
    StringBuilder text = new StringBuilder();
    int at = 0;
    int seen = 0;
    for (Matcher list = LIST.matcher(sql).region(tail, sql.length()); list.find(); ) {
      text.append(sql, at, list.start(1));
      int first = seen + count(sql, at, list.start(1));
      at = list.end(1);
      seen = first + count(sql, list.start(1), at);
      repeats.set(first, seen);
    }
    collapsed = at == 0 ? sql : text.append(sql, at, sql.length()).toString();
    marks = seen + count(sql, at, sql.length());
  }

  private static int count(String sql, int start, int end) {
    int found = 0;
    for (int i = start; i < end; i++) {
      found += sql.charAt(i) == '?' ? 1 : 0;
    }
    return found;
  }
}
