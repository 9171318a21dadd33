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
    /** Only once the misses come near the rate. */
    private bool $hitsMatter = false;

    public function __construct(private readonly Notes $notes, private readonly float $rate)
    {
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
