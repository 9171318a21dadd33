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
    public function __construct(private readonly Notes $notes, private readonly float $rate)
    {
    }

    public function has(string $statement): bool
    {
        [$misses, $hits] = $this->rates($statement);
        return $misses > $this->rate && $misses > $hits;
    }

    public function count(string $statement, bool $missed): void
    {
        [$misses, $hits] = $this->rates($statement);
        // Hits matter only once the misses come near the rate.
        if ($missed || $misses > $this->rate / 4) {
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
