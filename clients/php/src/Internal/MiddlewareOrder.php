<?php

declare(strict_types=1);

namespace Keysieve\Internal;

use Illuminate\Contracts\Routing\UrlRoutable;
use Illuminate\Routing\Middleware\SubstituteBindings;
use Illuminate\Routing\MiddlewareNameResolver;
use Illuminate\Routing\Route;
use Illuminate\Routing\Router;
use Illuminate\Support\Arr;
use Illuminate\Support\Str;
use Keysieve\Laravel\RejectAbsent;

/**
 * Puts keysieve's middleware ahead of the bindings if one of them reads the guarded row. Otherwise
 * it stays where it is listed, since middleware before it may authorise the request, rewrite the
 * key or switch to another database.
 *
 * @internal
 */
final class MiddlewareOrder
{
    public static function arrange(Router $router, Route $route): void
    {
        $order = array_values(array_diff($router->middlewarePriority, [RejectAbsent::class]));
        $keys = self::listedKeys($router, $route) ?: [$route->parameterNames()];
        if (array_filter($keys, fn (array $key) => self::endsInBinding($router, $route, $key)) === $keys) {
            $order = array_values(array_unique([...$order, SubstituteBindings::class]));
            array_splice($order, array_search(SubstituteBindings::class, $order, true), 0, RejectAbsent::class);
        }
        $router->middlewarePriority = $order;
    }

    /**
     * A controller's own middleware is left out: reading it would construct the controller before
     * the application's listeners have run.
     *
     * @return list<list<string>> The parameters of each use of the middleware.
     */
    private static function listedKeys(Router $router, Route $route): array
    {
        $resolve = fn (mixed $name) =>
            MiddlewareNameResolver::resolve($name, $router->getMiddleware(), $router->getMiddlewareGroups());
        $keys = [];
        foreach (Arr::flatten(array_map($resolve, $route->middleware())) as $middleware) {
            if (is_string($middleware) && str_starts_with($middleware, RejectAbsent::class . ':')) {
                $arguments = array_map('trim', explode(',', Str::after($middleware, ':')));
                $keys[] = array_slice($arguments, 1) ?: $arguments;
            }
        }
        return $keys;
    }

    /**
     * Whether the part of the key that comes last in the URL is bound. Those before it name other
     * rows, as the shop does in /shops/{shop}/items/{sku}.
     *
     * @param list<string> $key
     */
    private static function endsInBinding(Router $router, Route $route, array $key): bool
    {
        if ($key === [] || array_diff($key, $route->parameterNames())) {
            return false;
        }
        $last = Arr::last(array_intersect($route->parameterNames(), $key));
        $takesIt = fn (\ReflectionParameter $each) => in_array($last, [$each->name, Str::snake($each->name)], true);
        return $router->getBindingCallback($last)
            || array_filter($route->signatureParameters(UrlRoutable::class), $takesIt);
    }
}
