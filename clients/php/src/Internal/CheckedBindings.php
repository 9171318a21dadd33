<?php

declare(strict_types=1);

namespace Keysieve\Internal;

use Closure;
use Illuminate\Contracts\Routing\UrlRoutable;
use Illuminate\Pipeline\Pipeline;
use Illuminate\Routing\Middleware\SubstituteBindings;
use Illuminate\Routing\Route;
use Illuminate\Support\Arr;
use Illuminate\Support\Str;
use Keysieve\Laravel\RejectAbsent;

/**
 * Stands in for Laravel's bindings, and first runs each use of keysieve's middleware whose row one
 * of them reads. Any other use runs where it is listed, since middleware before it may rewrite the
 * key or switch to another database. Laravel's priority list could only move all uses or none.
 *
 * @internal
 */
final class CheckedBindings extends SubstituteBindings
{
    public function __construct(private readonly object $bindings)
    {
        parent::__construct(app('router'));
    }

    /** @param \Illuminate\Http\Request $request */
    public function handle($request, Closure $next): mixed
    {
        $route = $request->route();
        $listed = $route->hasParameters() ? app('router')->gatherRouteMiddleware($route) : [];
        return (new Pipeline(app()))->send($request)
            ->through(array_filter($listed, fn (mixed $each) => self::isBound($route, self::keyOf($each))))
            ->then(fn (mixed $checked) => $this->bindings->handle($checked, $next));
    }

    /** @return list<string> The parameters of a use of keysieve's middleware. None for any other. */
    private static function keyOf(mixed $middleware): array
    {
        if (!is_string($middleware) || !str_starts_with($middleware, RejectAbsent::class . ':')) {
            return [];
        }
        $arguments = array_map('trim', explode(',', Str::after($middleware, ':')));
        return array_slice($arguments, 1) ?: $arguments;
    }

    /**
     * Whether the part of the key that comes last in the URL is bound. Those before it name other
     * rows, as the shop does in /shops/{shop}/items/{sku}.
     *
     * @param list<string> $key
     */
    private static function isBound(Route $route, array $key): bool
    {
        if ($key === [] || array_diff($key, $route->parameterNames())) {
            return false;
        }
        $last = Arr::last(array_intersect($route->parameterNames(), $key));
        $takesIt = fn (\ReflectionParameter $each) => in_array($last, [$each->name, Str::snake($each->name)], true);
        return app('router')->getBindingCallback($last)
            || array_filter($route->signatureParameters(UrlRoutable::class), $takesIt);
    }
}
