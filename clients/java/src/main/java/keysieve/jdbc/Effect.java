package keysieve.jdbc;

/** What a statement may do to its session, beyond reading and writing rows. */
enum Effect {
  NONE,
  /** Anything that the session's proof shows, such as its schema. */
  CHANGES,
  /** A temporary table may hide a guarded one. MySQL's proof does not show it. */
  TEMPORARY_TABLE,
  /** What no proof shows. */
  UNPROVABLE,
  BEGINS_TRANSACTION,
  ENDS_TRANSACTION
}
