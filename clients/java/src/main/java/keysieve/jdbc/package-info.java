/**
 * The query guard. Applications reach it through {@code Keysieve.wrap}; nothing here is API.
 *
 * <p>A lookup's way:
 *
 * <ol>
 *   <li>Without a flood, a {@code Lease} borrows its connection at once, and a {@code
 *       WatchedStatement} only counts whether each result is empty.
 *   <li>When a {@code Query}'s results are a {@code Flood}, a few leases probe, and after an
 *       "absent" all borrow as late as they can. That query gets a {@code DeferredStatement}, which
 *       holds back its {@code Parameters}.
 *   <li>The statement asks the {@code Judge}, with the proof that {@code Sessions} has.
 *   <li>If the key is absent, a {@code Run} plays a {@code Tape} of what the driver answered to the
 *       same calls within the last second. Whatever is not on the tape goes to the database.
 * </ol>
 */
package keysieve.jdbc;
