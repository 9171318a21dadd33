<?php

declare(strict_types=1);

namespace Keysieve\Internal\Queries;

use Keysieve\Internal\Notes;

/**
 * Counts how often each statement finds nothing, over all workers. The counts fade, so that each is
 * about a rate a second. A statement that always finds rows is not counted.
 *
 * @internal
 */
final class Floods
{
    /** A request's further runs of a statement are a loop. They are not counted, and wait for no fence. */
    private const RUNS_A_REQUEST = 2;
    private const STATEMENTS_A_REQUEST = 256;

    /** @var array<string, int> This request's, by their collapsed SQL. */
    private array $runs = [];
    /** Only once the misses come near the rate. */
    private bool $hitsMatter = false;

    public function __construct(private readonly Notes $notes, private readonly float $rate)
    {
    }

    /** Notes a run in this request. */
    public function isLoop(string $sql): bool
    {
        return count($this->runs) >= self::STATEMENTS_A_REQUEST
            || ($this->runs[$sql] = ($this->runs[$sql] ?? 0) + 1) > self::RUNS_A_REQUEST;
    }

    public function endRequest(): void
    {
        $this->runs = [];
    }

    /** To be called before each run, and count() after it. */
    public function has(string $statement): bool
    {
        [$misses, $hits] = $this->rates($statement);
        $this->hitsMatter = $misses > $this->rate / 4;
        return $misses > $this->rate && $misses > $hits;
    }

    public function count(string $statement, bool $missed): void
    {
        if ($missed || $this->hitsMatter) {
            [$misses, $hits] = $this->rates($statement);
            $rates = [$misses + (int) $missed, $hits + (int) !$missed];
            $this->notes->write('rate', $statement, ['at' => microtime(true), 'rates' => $rates]);
        }
    }

    /** @return array{float, float} */
    private function rates(string $statement): array
    {
        $note = $this->notes->read('rate', $statement);
        $left = $note === [] ? 0 : exp(-Notes::age($note['at']));
        return $left > 0 ? [$note['rates'][0] * $left, $note['rates'][1] * $left] : [0, 0];
    }
}
