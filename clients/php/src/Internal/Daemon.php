<?php

declare(strict_types=1);

namespace Keysieve\Internal;

use Closure;
use Keysieve\ConfigurationException;

/**
 * The daemon's two batch routes, and what to do when they give no answer. Checks and lookups of each
 * guard back off apart, so that absent keys are still stopped while rows cannot be served.
 *
 * @internal
 */
final class Daemon
{
    private const QUIET_SECONDS = 60;
    private const MOST_KEY_BYTES = 4096;

    public function __construct(
        public readonly Nodes $nodes,
        public readonly float $timeout,
        private readonly BackOff $backOff,
        private readonly Closure $log,
        private readonly ?Closure $onMisconfigured,
        public readonly bool $enabled,
    ) {
        if (!($timeout > 0)) {
            throw new \InvalidArgumentException("keysieve's timeout must be a number of seconds above 0");
        }
    }

    public static function canSend(mixed $key): bool
    {
        $isPart = fn (mixed $part) => is_int($part) || is_string($part) && preg_match('//u', $part);
        $parts = is_array($key) ? $key : [$key];
        return $parts !== [] && array_is_list($parts) && array_filter($parts, $isPart) === $parts
            && strlen(implode(':', $parts)) <= self::MOST_KEY_BYTES;
    }

    /**
     * @param list<mixed> $keys
     * @return list<bool>
     */
    public function check(string $guard, array $keys, ?float $deadline = null): array
    {
        $reply = $this->ask('check', $guard, $keys, $deadline ?? Nodes::now() + $this->timeout);
        return array_map(fn (mixed $maybe) => $maybe !== false, $reply['data'] ?? array_fill(0, count($keys), true));
    }

    /** As a check, for a key that the table may hold in another form than its URL has. */
    public function checkFromUrl(string $guard, mixed $key): bool
    {
        $deadline = Nodes::now() + $this->timeout;
        $reply = self::canSend($key) ? $this->ask('check', $guard, [$key], $deadline, '?from_url=1') : null;
        return ($reply['data'][0] ?? true) !== false;
    }

    /**
     * @param list<mixed> $keys
     * @param ?string $body Is set to the reply's text, if the rows came.
     * @return list<array<mixed>|bool|null> For each key its row; true if it is left to the
     *     application; or else null or false.
     */
    public function lookup(string $guard, array $keys, bool $fresh, ?string &$body = null): array
    {
        $deadline = Nodes::now() + $this->timeout;
        $reply = $this->ask('lookup', $guard, $keys, $deadline, $fresh ? '?fresh=1' : '');
        $body = $reply['body'] ?? null;
        return $reply['data'] ?? $this->check($guard, $keys, $deadline);
    }

    /** Logs the line, unless one was logged about `$topic` in the last minute. */
    public function warn(string $topic, string $line): void
    {
        if ($this->backOff->takeTurn("log $topic", self::QUIET_SECONDS)) {
            ($this->log)(addcslashes($line, "\0..\37"));
        }
    }

    /** Throws, or else tells the application's handler, once a minute for each `$topic`. */
    public function misconfigured(string $topic, string $message): void
    {
        $exception = new ConfigurationException($message);
        $handler = $this->onMisconfigured ?? throw $exception;
        if ($this->backOff->takeTurn("misconfigured $topic", self::QUIET_SECONDS)) {
            $handler($exception);
        }
    }

    /**
     * @param list<mixed> $keys
     * @return ?array{data: list<mixed>, body: string}
     */
    private function ask(string $route, string $guard, array $keys, float $deadline, string $query = ''): ?array
    {
        $path = "/v1/$route/" . rawurlencode($guard);
        $keys = array_map(fn (mixed $key) => is_array($key) && count($key) === 1 ? $key[0] : $key, $keys);
        $answer = !$this->enabled ? null : $this->nodes->ask(
            $path . $query,
            ['keys' => $keys],
            $deadline,
            fn (array $reply) => is_array($data = $reply['data'] ?? null) && array_is_list($data)
                && count($data) === count($keys),
            fn (string $node, int $status, string $cause) => $this->onFailure($node, $path, $guard, $status, $cause),
        );
        return $answer === null ? null : ['data' => $answer[0]['data'], 'body' => $answer[1]];
    }

    /** Whether to back off. A malformed key must not cause that, or any visitor could turn the protection off. */
    public function onFailure(string $node, string $path, ?string $guard, int $status, string $cause): bool
    {
        $prefix = "keysieve at $node";
        if ($status === 400 && str_starts_with($path, '/v1/query') && str_starts_with($cause, 'unknown route')) {
            $this->misconfigured('version', "$prefix has no query guard, and needs an upgrade");
        } elseif ($status === 401 || $status === 400 && str_starts_with($cause, 'unknown ')) {
            $subject = $guard === null ? $path : "the guard $guard";
            $this->misconfigured("guard $guard", "$prefix refused a request for $subject: $cause");
        } elseif ($status === 400 && str_starts_with($cause, 'the body must')) {
            $this->warn("parts $guard", "$prefix got a key with the wrong number of parts for the guard $guard");
            return false;
        } elseif ($status === 400 && str_starts_with($cause, 'keys[')) {
            return false;
        } else {
            $cause = $status === 0 ? $cause : "$status, $cause";
            $this->warn('failure', "$prefix gave no answer for $path, so the application's queries run: $cause");
        }
        return true;
    }
}
