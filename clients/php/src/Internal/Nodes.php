<?php

declare(strict_types=1);

namespace Keysieve\Internal;

use Closure;

/**
 * Sends a request to the first of keysieve's nodes that answers. All workers prefer the same one,
 * so that they share its fences. Each path of each node backs off by itself.
 *
 * @internal
 */
final class Nodes
{
    private const BACK_OFF_SECONDS = 1;

    /** @var list<Http> */
    private readonly array $nodes;

    /** @param string $urls With commas between them. */
    public function __construct(
        string $urls,
        #[\SensitiveParameter] ?string $token,
        ?string $caFile,
        private readonly BackOff $backOff,
    ) {
        $this->nodes = array_map(fn (string $url) => new Http($url, $token, $caFile), explode(',', $urls));
    }

    public static function now(): float
    {
        return hrtime(true) / 1e9;
    }

    /**
     * @param ?array<string, mixed> $request Null for a GET. It is not sent unless it is UTF-8.
     * @param Closure(array<mixed>): bool $isAnswer Judges the JSON of a 200.
     * @param Closure(string, int, string): bool $onFailure Gets the node's address, the status or 0,
     *     and the cause. Returns whether the node is at fault, and not the request.
     * @param bool $forgiving Whether a lone timeout starts no back-off.
     * @return ?array{array<mixed>, string} The answer, and its text.
     */
    public function ask(
        string $target,
        ?array $request,
        float $deadline,
        Closure $isAnswer,
        Closure $onFailure,
        bool $forgiving = false,
    ): ?array {
        $request = $request === null ? null : json_encode($request, JSON_UNESCAPED_UNICODE);
        foreach ($request === false ? [] : $this->nodes as $node) {
            $name = "$node->address " . strtok($target, '?');
            $seconds = $deadline - self::now();
            $failing = $this->backOff->isSet($name);
            if ($seconds <= 0 || $failing && !$this->backOff->takeTurn($name, self::BACK_OFF_SECONDS)) {
                continue;
            }
            [$status, $body] = $node->send($target, $request, $seconds);
            $reply = json_decode($body, true, flags: JSON_BIGINT_AS_STRING);
            if ($status === 200 && is_array($reply) && $isAnswer($reply)) {
                if ($failing) {
                    $this->backOff->clear($name);
                }
                return [$reply, $body];
            }
            $isLone = $forgiving && !$failing && $node->timedOut()
                && $this->backOff->takeTurn("timeout $name", self::BACK_OFF_SECONDS + $seconds);
            $error = is_string($reply['error'] ?? null) ? $reply['error'] : "a reply that is not keysieve's";
            if ($isLone || !$onFailure($node->address, $status, $status === 0 ? $body : $error)) {
                return null;
            }
            $this->backOff->set($name);
        }
        return null;
    }
}
