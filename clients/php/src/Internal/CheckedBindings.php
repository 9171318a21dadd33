<?php

declare(strict_types=1);

namespace Keysieve\Internal;

use Closure;
use Illuminate\Http\Request;
use Illuminate\Pipeline\Pipeline;
use Illuminate\Routing\Middleware\SubstituteBindings;
use Illuminate\Routing\Route;
use Illuminate\Support\Str;
use Keysieve\Laravel\RejectAbsent;

/**
 * Stands in for Laravel's bindings, and first runs each use of keysieve's middleware whose row one
 * of them reads. A use that is listed before the bindings waits for this place too, since Laravel
 * sorts authentication and tenants ahead of it. Any other runs where it is listed, since middleware
 * before it may rewrite the key. Laravel's priority list could only move all uses or none.
 *
 * @internal
 */
final class CheckedBindings extends SubstituteBindings
{
    private const RUNNING = 'keysieve.checking';

    public function __construct(private readonly object $bindings)
    {
    }

    /** Whether a use is to be passed over where it is listed. */
    public static function hasMoved(Request $request, string $use): bool
    {
        return !$request->attributes->has(self::RUNNING) && in_array($use, self::uses($request->route()), true);
    }

    /** @param Request $request */
    public function handle($request, Closure $next, mixed ...$arguments): mixed
    {
        $uses = self::uses($request->route());
        if ($uses === []) {
            return $this->bindings->handle($request, $next, ...$arguments);
        }
        $request->attributes->set(self::RUNNING, true);
        return (new Pipeline(app()))->send($request)->through($uses)
            ->then(function (Request $checked) use ($next, $arguments): mixed {
                $checked->attributes->remove(self::RUNNING);
                return $this->bindings->handle($checked, $next, ...$arguments);
            });
    }

    /** An application may have put bindings of its own into the container. */
    public function terminate(mixed ...$arguments): void
    {
        if (method_exists($this->bindings, 'terminate')) {
            $this->bindings->terminate(...$arguments);
        }
    }

    /** @return array<string> Those that run here. */
    private static function uses(Route $route): array
    {
        if (!$route->hasParameters() || !self::mayHaveUses($route)) {
            return [];
        }
        $listed = array_filter(app('router')->gatherRouteMiddleware($route), 'is_string');
        $here = array_search(parent::class, array_map(fn (string $each) => Str::before($each, ':'), $listed), true);
        return $here === false ? [] : array_filter(
            $listed,
            fn (string $each, int $place) => str_starts_with($each, RejectAbsent::class . ':')
                && ($place < $here || KeyBinding::of($route, self::keyOf($each))),
            ARRAY_FILTER_USE_BOTH,
        );
    }

    /** Far quicker than having Laravel resolve and sort the route's middleware once more. */
    private static function mayHaveUses(Route $route): bool
    {
        $router = app('router');
        $names = [RejectAbsent::class, ...array_keys($router->getMiddleware(), RejectAbsent::class, true)];
        foreach ([$route->gatherMiddleware(), $router->getMiddleware(), ...$router->getMiddlewareGroups()] as $list) {
            foreach ($list as $each) {
                if (is_string($each) && in_array(strstr($each, ':', true), $names, true)) {
                    return true;
                }
            }
        }
        return false;
    }

    /** @return list<string> The parameters that hold the key. */
    private static function keyOf(string $use): array
    {
        $arguments = array_map('trim', explode(',', Str::after($use, ':')));
        return array_slice($arguments, 1) ?: $arguments;
    }
}
