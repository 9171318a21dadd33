package keysieve.jdbc;

import java.util.Arrays;
import java.util.HashSet;
import java.util.Locale;
import java.util.Set;
import java.util.regex.Pattern;

/**
 * The little that the client reads of SQL; keysieve reads the rest. It takes no notice of quotes,
 * whose rules depend on the session, so a literal can only make a statement seem less harmless.
 */
final class SqlText {
  private static final Set<String> READS = words("select with values show explain describe");
  private static final Set<String> WRITES = words("insert update delete replace merge");
  /** The words before a parenthesis that are surely no stored function, which could do anything. */
  private static final Set<String> BUILT_IN = words("select from where and or not in on as by join"
      + " using exists any all some union except intersect when then else case having between like"
      + " is distinct limit offset values value row over filter group within partition index key"
      + " lateral match against interval array set conflict returning materialized count sum min"
      + " max avg coalesce ifnull nullif if isnull greatest least cast convert char varchar decimal"
      + " numeric binary lower upper lcase ucase trim ltrim rtrim length char_length concat"
      + " concat_ws substr substring substring_index left right replace locate instr position lpad"
      + " rpad find_in_set field hex unhex md5 uuid_to_bin bin_to_uuid abs round floor ceil mod"
      + " rand random now curdate current_date current_timestamp localtimestamp sysdate date year"
      + " month day date_add date_sub date_format date_trunc datediff timestampdiff extract to_char"
      + " unix_timestamp from_unixtime group_concat string_agg array_agg json_extract json_unquote"
      + " json_contains json_object row_number rank dense_rank lag lead unnest last_insert_id"
      + " found_rows nextval currval lastval last_insert_rowid version database current_schema"
      + " utc_timestamp utc_date utc_time curtime current_time localtime clock_timestamp time"
      + " statement_timestamp transaction_timestamp timestamp timestamptz datetime strftime"
      + " julianday unixepoch hour minute second week weekday weekofyear yearweek quarter dayofweek"
      + " dayofmonth dayofyear dayname monthname last_day adddate subdate addtime subtime timediff"
      + " timestampadd time_format time_to_sec sec_to_time to_days from_days str_to_date convert_tz"
      + " date_part age timezone make_date make_interval to_date to_timestamp to_number ceiling"
      + " truncate trunc sign pow power sqrt exp ln log log2 log10 pi sin cos tan asin acos atan"
      + " atan2 radians degrees stddev variance bit_and bit_or bool_and bool_or every ntile"
      + " first_value last_value percent_rank percentile_cont character_length octet_length ascii"
      + " chr mid reverse repeat format initcap btrim split_part strpos translate elt iif ilike"
      + " regexp regexp_like regexp_replace regexp_substr sha1 sha2 crc32 encode decode to_base64"
      + " from_base64 inet_aton inet_ntoa uuid gen_random_uuid json_array json_arrayagg json_agg"
      + " json_objectagg json_length json_keys json_value json_valid json_type json_search json_set"
      + " json_contains_path json_overlaps json_build_object jsonb_build_object jsonb_agg to_json"
      + " to_jsonb row_to_json jsonb_array_elements jsonb_array_length jsonb_extract_path_text"
      + " array_length array_to_string string_to_array cardinality generate_series to_tsvector"
      + " to_tsquery plainto_tsquery ts_rank current_database current_user current_setting"
      + " connection_id pg_backend_pid row_count");
  private static final Pattern INTO = Pattern.compile("\\binto\\b");
  private static final Pattern TEMPORARY = Pattern.compile("\\btemp(orary)?\\b");
  private static final Pattern BEGIN =
      Pattern.compile("(^|;|\\*/)\\s*(begin|start|xa|savepoint)\\b");
  private static final Pattern END =
      Pattern.compile("(commit|rollback|end)(\\s+(work|transaction))?[\\s;]*");
  private static final Pattern COUNT = Pattern.compile("select\\s+(count|exists)\\s*\\(");

  private SqlText() {}

  static Effect effect(String sql) {
    String text = body(sql);
    if (isHarmless(text)) {
      return Effect.NONE;
    } else if (text.contains("autocommit")) {
      return Effect.UNPROVABLE;
    } else if (text.contains("temp") && TEMPORARY.matcher(text).find()) {
      return Effect.TEMPORARY_TABLE;
    } else if (END.matcher(text).matches()) {
      return Effect.ENDS_TRANSACTION;
    }
    return BEGIN.matcher(text).find() ? Effect.BEGINS_TRANSACTION : Effect.CHANGES;
  }

  static boolean isOneSelect(String sql) {
    String text = body(sql);
    return firstWord(text).equals("select") && isOneStatement(text);
  }

  /** Whether it gives a lone 0 or false for an absent key, in place of no row. */
  static boolean counts(String sql) {
    return COUNT.matcher(body(sql)).lookingAt();
  }

  /** For a log line: up to its first literal, which may be a secret. */
  static String shape(String sql) {
    return sql.replaceFirst("(?s)(['\"$]|\\b\\d).*", "...").replaceAll("[\\s\\p{Cntrl}]+", " ");
  }

  private static boolean isHarmless(String text) {
    if (!isOneStatement(text) || text.contains("/*!") || text.contains("/*m!")) {
      return false;
    }
    String first = firstWord(text);
    if (WRITES.contains(first)) {
      return !text.contains("set_config") && !text.contains("pg_settings");
    }
    return READS.contains(first) && callsOnlyBuiltIns(text)
        && !(text.contains("into") && INTO.matcher(text).find());
  }

  private static boolean isOneStatement(String text) {
    int end = text.indexOf(';');
    return end < 0 || text.substring(end + 1).trim().isEmpty();
  }

  private static boolean callsOnlyBuiltIns(String text) {
    for (int open = text.indexOf('('); open >= 0; open = text.indexOf('(', open + 1)) {
      int end = open;
      while (end > 0 && text.charAt(end - 1) <= ' ') {
        end--;
      }
      int start = end;
      while (start > 0 && isInName(text.charAt(start - 1))) {
        start--;
      }
      if (start < end && !BUILT_IN.contains(text.substring(start, end))
          || text.startsWith("*/", end - 2)) {
        return false;
      }
    }
    return true;
  }

  private static boolean isInName(char c) {
    return Character.isLetterOrDigit(c) || c > 127 || "_$.\"`]".indexOf(c) >= 0;
  }

  /** In lower case, from its first word on. A comment that a server may run or nest is kept. */
  private static String body(String sql) {
    String text = sql.toLowerCase(Locale.ROOT);
    int at = 0;
    while (at < text.length()) {
      int next = at + 1;
      if (text.startsWith("/*", at) && !text.startsWith("/*!", at)
          && !text.startsWith("/*m!", at)) {
        next = text.indexOf("*/", at + 2) + 2;
        if (next < 2 || text.lastIndexOf("/*", next - 2) != at) {
          break;
        }
      } else if (text.startsWith("-- ", at)) {
        while (next < text.length() && text.charAt(next) != '\n' && text.charAt(next) != '\r') {
          next++;
        }
      } else if (text.charAt(at) > ' ' && text.charAt(at) != '(') {
        break;
      }
      at = next;
    }
    return text.substring(at);
  }

  private static String firstWord(String text) {
    int end = 0;
    while (end < text.length() && Character.isLetter(text.charAt(end))) {
      end++;
    }
    return text.substring(0, end);
  }

  private static Set<String> words(String text) {
    return new HashSet<>(Arrays.asList(text.split(" ")));
  }
}
