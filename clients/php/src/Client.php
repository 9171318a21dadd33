<?php

declare(strict_types=1);

namespace Keysieve;

use Keysieve\Internal\BackOff;
use Keysieve\Internal\Daemon;
use Keysieve\Internal\Nodes;

/**
 * Asks a keysieve daemon about rows. Whenever it is down, slow or unsure, a check says "maybe" and a
 * lookup runs your own query.
 *
 * A key is an integer or a string. For a guard of several columns it is a list of those, in the
 * order of the guard's `key`. Anything else is malformed, and is left to your query.
 */
final class Client
{
    private const MOST_KEYS_A_REQUEST = 1000;

    /** @internal The Laravel binding needs rows as text. */
    public readonly Daemon $daemon;
    private readonly \Closure $holds;

    /**
     * @param string $url "http://HOST:PORT", "https://HOST:PORT" or "unix:PATH". Several nodes have
     *     commas between them, and the first that answers is asked.
     * @param float $timeout The seconds that one call may wait for keysieve.
     * @param ?string $caFile For https, the authorities to trust in place of the system's.
     * @param ?string $stateDir A writable folder, in which PHP's processes share the back-off.
     * @param ?callable(string): mixed $log Gets at most a line a minute. The default is error_log().
     * @param ?callable(ConfigurationException): mixed $onMisconfigured Is called, at most once a
     *     minute for each guard, in place of throwing. Your own query then runs.
     * @param bool $enabled If false, keysieve is never asked.
     * @param ?callable(string): bool $holds Gets a guard's name, and says whether keysieve's answers
     *     hold for your own query just now. They do not in a transaction, or on a tenant's database.
     */
    public function __construct(
        string $url = 'http://127.0.0.1:8080',
        #[\SensitiveParameter] ?string $token = null,
        float $timeout = 0.25,
        ?string $caFile = null,
        ?string $stateDir = null,
        ?callable $log = null,
        ?callable $onMisconfigured = null,
        bool $enabled = true,
        ?callable $holds = null,
    ) {
        $this->holds = $holds === null ? fn () => true : $holds(...);
        $backOff = new BackOff($stateDir ?? sys_get_temp_dir(), "$url $token");
        $this->daemon = new Daemon(
            new Nodes($url, $token, $caFile, $backOff),
            $timeout,
            $backOff,
            ($log ?? 'error_log')(...),
            $onMisconfigured === null ? null : $onMisconfigured(...),
            $enabled,
        );
    }

    /**
     * False if the row surely does not exist. True if it may.
     *
     * @throws ConfigurationException
     */
    public function check(string $guard, mixed $key): bool
    {
        return $this->checkMany($guard, [$key])[0];
    }

    /**
     * @param array<mixed> $keys
     * @return array<bool> The answer for each key, under the same index.
     * @throws ConfigurationException
     */
    public function checkMany(string $guard, array $keys): array
    {
        $answers = self::inBatches($keys, fn (array $batch) => $this->daemon->check($guard, $batch));
        return $this->ifTheyHold($guard, $answers);
    }

    /**
     * The row as an array, or null if there is none.
     *
     * @param callable(mixed): mixed $query Your own query, which gets the key. Its result is
     *     returned as it is, with false as null.
     * @param bool $fresh Whether a cached row must have every update that has been committed.
     * @throws ConfigurationException
     */
    public function lookup(string $guard, mixed $key, callable $query, bool $fresh = false): mixed
    {
        return $this->lookupMany($guard, [$key], fn () => [$query($key)], $fresh)[0];
    }

    /**
     * @param array<mixed> $keys
     * @param callable(array<mixed>): iterable<mixed> $query Your own query. It is called at most
     *     once, with the keys that keysieve did not answer, and returns each row that it finds
     *     under its key's index.
     * @return array<mixed> The row for each key, or null, under the same index.
     * @throws ConfigurationException
     */
    public function lookupMany(string $guard, array $keys, callable $query, bool $fresh = false): array
    {
        $rows = self::inBatches($keys, fn (array $batch) => $this->daemon->lookup($guard, $batch, $fresh));
        $rows = $this->ifTheyHold($guard, $rows);
        $unanswered = array_intersect_key($keys, array_filter($rows, fn (mixed $row) => $row === true));
        $rows = array_map(fn (mixed $row) => is_array($row) ? $row : null, $rows);
        foreach ($unanswered === [] ? [] : $query($unanswered) as $index => $row) {
            if (!array_key_exists($index, $unanswered)) {
                throw new \LogicException('the query must return each row under the index that its key has');
            }
            $rows[$index] = $row === false ? null : $row;
        }
        return $rows;
    }

    /**
     * @param array<mixed> $answers With true for each key that is left to the application.
     * @return array<mixed>
     */
    private function ifTheyHold(string $guard, array $answers): array
    {
        $none = array_fill_keys(array_keys($answers), true);
        return $answers === $none || ($this->holds)($guard) ? $answers : $none;
    }

    /**
     * @param array<mixed> $keys
     * @param callable(list<mixed>): list<mixed> $ask
     * @return array<mixed> The answers, with true for each key that cannot be sent.
     */
    private static function inBatches(array $keys, callable $ask): array
    {
        $answers = array_fill_keys(array_keys($keys), true);
        foreach (array_chunk(array_filter($keys, Daemon::canSend(...)), self::MOST_KEYS_A_REQUEST, true) as $batch) {
            $answers = array_replace($answers, array_combine(array_keys($batch), $ask(array_values($batch))));
        }
        return $answers;
    }
}
