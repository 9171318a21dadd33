package keysieve.jdbc;

import static java.util.concurrent.TimeUnit.MINUTES;

import java.lang.reflect.Method;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import keysieve.jdbc.Tape.Step;

/**
 * One execution of a query that keysieve has called absent. It answers from the tape for as long as
 * the application's calls follow that. At any other call it goes live: it runs the query, makes the
 * earlier calls again, and passes on the rest. Some live runs are samples, which make the tapes.
 */
final class Run {
  private static final int MOST_STEPS = 1000;

  private final DeferredStatement statement;
  private final String session;
  private final List<Object> values;
  private final Recording recording;
  private final List<Step> played = new ArrayList<>();
  private Tape tape;
  /** Null once it is live. */
  private Step position;
  private boolean isSample;
  /** Null unless this is a sample that can become a tape. */
  private List<Step> recorded;
  private boolean foundNothing;
  private boolean ended;
  private ResultSet realResult;
  private ResultSet result;
  private boolean resultClosed;

  Run(DeferredStatement statement, String session, List<Object> values, Recording recording)
      throws SQLException {
    this.statement = statement;
    this.session = session;
    this.values = values;
    this.recording = recording;
    tape = recording.tape();
    if (recording.isDue(tape) && recording.takeTurn()) {
      tape = null;
      startSample();
    } else if (tape != null) {
      position = tape.start;
      statement.query.onResult(true);
    }
  }

  Object onStatement(Call call) throws SQLException {
    return answer(call, false);
  }

  boolean hasOpenResult() {
    return !resultClosed;
  }

  void goLive() throws SQLException {
    if (position != null) {
      if (!ended && recording.takeTurn()) {
        startSample();
      }
      statement.real();
      position = null;
      for (Step step : played) {
        perform(step.call, step.onResult);
      }
    }
  }

  /** What the database found, in a live run. */
  void onResult(boolean empty) {
    foundNothing = empty;
    // The row may have been committed since keysieve was asked.
    if (isSample && !empty && statement.query.isAbsent(session, values)) {
      statement.lease.pool.onWrongAnswer(statement.query.sql);
    }
  }

  /** The statement is closed, or is used again. */
  void end() {
    if (recorded != null && foundNothing) {
      Tape next = tape != null ? tape : new Tape();
      next.add(recorded);
      if (tape == null) {
        recording.replace(next);
      }
    }
    recorded = null;
    ended = true;
  }

  private void startSample() throws SQLException {
    isSample = statement.lease.connectFor(this, session);
    recorded = isSample ? new ArrayList<>() : null;
  }

  private Object answer(Call call, boolean onResult) throws SQLException {
    Step step = position == null ? null : position.after(call, onResult);
    if (step == null) {
      goLive();
      return show(perform(call, onResult));
    }
    position = step;
    played.add(step);
    return show(step.answer);
  }

  private Object perform(Call call, boolean onResult) throws SQLException {
    // A call that throws leaves a run that cannot be played.
    final List<Step> steps = recorded;
    recorded = null;
    Object answer = call.on(onResult ? realResult : statement.real());
    String name = call.method.getName();
    if (answer != null && (name.equals("executeQuery") || name.equals("getResultSet"))) {
      realResult = (ResultSet) answer;
      answer = Tape.RESULT;
    }
    if (steps != null && steps.size() < MOST_STEPS) {
      Object kept =
          answer instanceof ResultSetMetaData ? new Columns((ResultSetMetaData) answer) : answer;
      if (kept instanceof Columns && ((Columns) kept).mayShowParameters()) {
        statement.query.pause(MINUTES.toNanos(1), "its column needs an alias");
      } else if (kept == Tape.RESULT || kept instanceof Columns || Parameters.isImmutable(kept)) {
        steps.add(new Step(call, onResult, kept));
        recorded = steps;
      }
    }
    return answer;
  }

  private Object show(Object answer) {
    if (answer == Tape.RESULT) {
      result = result != null ? result : new Result().proxy(ResultSet.class);
      return result;
    }
    return answer instanceof Columns ? ((Columns) answer).show(this::realColumns) : answer;
  }

  private ResultSetMetaData realColumns() throws SQLException {
    if (ended || resultClosed) {
      throw new SQLException("ResultSet is closed");
    }
    goLive();
    return statement.real().getMetaData();
  }

  private final class Result extends Handler {
    @Override
    Object target() {
      return realResult;
    }

    @Override
    Object handle(Method method, Object[] args) throws SQLException {
      String name = method.getName();
      if (name.equals("getStatement")) {
        return statement.proxy;
      } else if (position == null || !ended && !statement.isClosed()) {
        Object answer = answer(new Call(method, args), true);
        resultClosed |= name.equals("close");
        return answer;
      } else if (name.equals("close") || name.equals("isClosed")) {
        return name.equals("close") ? null : (Object) true;
      }
      throw new SQLException("ResultSet is closed");
    }
  }
}
