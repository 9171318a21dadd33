<?php

declare(strict_types=1);

namespace Keysieve\Internal\Queries;

use Illuminate\Support\Facades\Log;
use Keysieve\Internal\Notes;
use Keysieve\Internal\QueryRoutes;
use Keysieve\Internal\Sessions\Proofs;
use Keysieve\Internal\Sessions\Session;

/**
 * Answers a flooded SELECT for an absent key with what the database gave for another such key a
 * moment ago. The runs that renew that result are also a sample of keysieve's answers.
 *
 * @internal
 */
final class QueryGuard
{
    private const MOST_SQL_BYTES = 16384;
    private const RESULT_SECONDS = 1;
    private const RENEWAL_SECONDS = 0.6;
    /** After a wrong answer. No pause that keysieve asks for is longer either. */
    private const STOP_SECONDS = 600;
    private const QUIET_SECONDS = 60;

    private ?float $provenAt = null;
    /** While true, a query is one of a log channel that writes to the database. */
    private bool $isAsking = false;

    public function __construct(
        private readonly QueryRoutes $routes,
        private readonly Proofs $proofs,
        private readonly Floods $floods,
        private readonly Notes $notes,
    ) {
    }

    public function prepare(Session $session, string $sql): \PDOStatement|false
    {
        $collapsed = $this->isAsking || strlen($sql) > self::MOST_SQL_BYTES ? null : Lists::collapse($sql);
        return $collapsed === null || $this->floods->isLoop($collapsed) ? $session->pdo()->prepare($sql)
            : new LateStatement($session, $sql, $collapsed, $this->answer(...));
    }

    public function endRequest(): void
    {
        $this->floods->endRequest();
    }

    /** @return array<mixed> */
    private function answer(LateStatement $select): array
    {
        $name = "{$select->session->settings} {$select->shape()}";
        $rows = $this->attempt(fn () => $this->floods->has($name) ? $this->ifAbsent($select, $name) : null)
            ?? $select->run();
        $this->attempt(fn () => $this->floods->count($name, self::isNothing($select, $rows)));
        return $rows;
    }

    /** Null if the work fails. Nothing of the guard's may become the query's error. */
    private function attempt(\Closure $work): mixed
    {
        try {
            $this->isAsking = true;
            return $work();
        } catch (\PDOException $error) {
            throw $error;  // The query's own, or its connection's. To try again would double a timeout.
        } catch (\Throwable $error) {
            $warn = fn () => $this->notes->takeTurn('log queries', self::QUIET_SECONDS)
                && Log::warning(addcslashes($error->getMessage(), "\0..\37"));
            rescue($warn, report: false);
            return null;
        } finally {
            $this->isAsking = false;
        }
    }

    /** @return ?array<mixed> The rows, if keysieve calls the key absent. */
    private function ifAbsent(LateStatement $select, string $name): ?array
    {
        $parameters = $select->parameters();
        $isOff = $parameters === null || $this->isPaused('stop', '') || $this->isPaused('pause', $name)
            || $this->isPaused('variant', $name . $select->queryString);
        $proof = $isOff ? null : $this->proofs->known($select->session) ?? $this->proveIfWorthIt($select->session);
        $isAbsent = fn () => $this->isAbsent($proof, $select, $parameters, $name);
        if ($proof === null || !$isAbsent()) {
            return null;
        }
        $result = $this->notes->read('result', $proof . $name);
        $age = Notes::age($result['at'] ?? null);
        $isDue = $age > self::RENEWAL_SECONDS && $this->notes->takeTurn($proof . $name, self::RENEWAL_SECONDS / 2);
        if (!$isDue) {
            return $age < self::RESULT_SECONDS ? $result['rows'] : null;
        }
        return $this->proofs->prove($select->session) === $proof ? $this->sample($select, $proof . $name, $isAbsent)
            : null;
    }

    /** A proof costs what one query does. So one worker proves for all, or each at most once a second. */
    private function proveIfWorthIt(Session $session): ?string
    {
        if ($this->proofs->mayShare($session)) {
            $isWorthIt = $this->notes->takeTurn("prove $session->settings", self::RENEWAL_SECONDS / 2);
        } else {
            $isWorthIt = $session->hasOutlivedRequest && Notes::age($this->provenAt) > 1;
            $this->provenAt = $isWorthIt ? microtime(true) : $this->provenAt;
        }
        return $isWorthIt ? $this->proofs->prove($session) : null;
    }

    /** @param list<mixed> $parameters */
    private function isAbsent(string $proof, LateStatement $select, array $parameters, string $name): bool
    {
        $reply = $this->routes->query($proof, $select->queryString, $parameters);
        if ($select->collapsed === $select->queryString) {
            $this->pauseIfTold($reply, 'pause', $name);
        } elseif ($this->pauseIfTold($reply, 'variant', $name . $select->queryString)) {
            // The other variants pause only if keysieve also refuses one in which no visitor had a say.
            $count = count($parameters) + substr_count($select->collapsed, '?')
                - substr_count($select->queryString, '?');
            $unknowns = array_fill(0, max($count, 0), new \stdClass());
            $this->pauseIfTold($this->routes->query($proof, $select->collapsed, $unknowns), 'pause', $name);
        }
        return $reply['absent'] ?? false;
    }

    /** @param ?array<mixed> $reply */
    private function pauseIfTold(?array $reply, string $kind, string $name): bool
    {
        $isTold = is_numeric($reply['pause'] ?? null);
        if ($isTold) {
            $this->pause($kind, $name, min((float) $reply['pause'], self::STOP_SECONDS));
        }
        return $isTold;
    }

    /**
     * Runs a SELECT that keysieve has just called absent, and keeps its result if keysieve still does.
     *
     * @param \Closure(): bool $isAbsent
     * @return array<mixed>
     */
    private function sample(LateStatement $select, string $name, \Closure $isAbsent): array
    {
        $at = microtime(true);
        $rows = $select->run();
        if (!$isAbsent()) {
            return $rows;
        }
        if (self::isNothing($select, $rows)) {
            // A column without an alias is named after its SQL, which may have this key in it.
            if (!preg_grep('/\bwhere\b|\bin\s*\(/i', array_keys((array) ($rows[0] ?? [])))) {
                $this->notes->write('result', $name, compact('at', 'rows'));
            }
        } elseif (!self::isNothing($select, $select->run()) && $isAbsent()) {  // Not a row that came and went.
            $this->pause('stop', '', self::STOP_SECONDS);
            $sql = preg_replace('/\'(?:[^\'\\\\]|\\\\.)*+\'|\b\d+\b/s', '?', $select->queryString);
            $line = 'keysieve called a row absent that the database has, so it is asked about no query for '
                . self::STOP_SECONDS . " seconds. Was a write hidden from the change log? The query was: $sql";
            rescue(fn () => Log::critical($line), report: false);
        }
        return $rows;
    }

    /** @param array<mixed> $rows */
    private static function isNothing(LateStatement $select, array $rows): bool
    {
        return $rows === [] || count($rows) === 1 && !array_filter((array) $rows[0])
            && preg_match('/^\s*select\s+(count|exists)\s*\(/i', $select->queryString);
    }

    private function pause(string $kind, string $name, float $seconds): void
    {
        $this->notes->write($kind, $name, ['at' => microtime(true), 'seconds' => $seconds]);
    }

    private function isPaused(string $kind, string $name): bool
    {
        $note = $this->notes->read($kind, $name);
        return $note !== [] && Notes::age($note['at']) < $note['seconds'];
    }
}
