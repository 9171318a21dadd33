<?php

declare(strict_types=1);

namespace Keysieve\Laravel;

use Closure;
use Illuminate\Database\Eloquent\Model;
use Illuminate\Database\Eloquent\ModelNotFoundException;
use Illuminate\Foundation\Http\Events\RequestHandled;
use Illuminate\Http\Request;
use Illuminate\Support\Arr;
use Keysieve\Client;
use Keysieve\Internal\CheckedBindings;
use Keysieve\Internal\KeyBinding;
use Keysieve\Internal\Sessions\Tables;

/**
 * The middleware `keysieve:GUARD,PARAMETER...`. It answers a GET or HEAD for a row that surely does
 * not exist as a failed binding would, before any binding has queried.
 */
final class RejectAbsent
{
    private const DENIED = 'keysieve.denied';

    public function __construct(private readonly Client $keysieve, private readonly Tables $tables)
    {
    }

    /**
     * @param string ...$parameters One for each column of the key: a parameter of the route, or with
     *     a ? before it, one of the query string. The default is the guard's name.
     */
    public function handle(Request $request, Closure $next, string $guard, string ...$parameters): mixed
    {
        if (CheckedBindings::hasMoved($request, self::class . ':' . implode(',', [$guard, ...$parameters]))) {
            return $next($request);
        }
        $route = $request->route();
        $parameters = array_map('trim', $parameters ?: [$guard]);
        $guard = trim($guard);
        $key = array_map(fn (string $name) => $this->valueOf($request, $name), $parameters);
        // A route that shows trashed rows finds some that a guard's `where` calls absent.
        $passes = !$request->isMethodCacheable() || $route->allowsTrashedBindings();
        if ($passes || $this->keysieve->daemon->checkFromUrl($guard, $key)) {
            return $next($request);
        }
        $binding = KeyBinding::of($route, $parameters);
        if ($binding?->hasFallback || !$this->holds($guard, $binding?->model())) {
            return $next($request);
        }
        $request->attributes->set(self::DENIED, true);
        $exception = $binding?->failure() ?? new ModelNotFoundException("$guard not found");
        return ($route->getMissing() ?? throw $exception)($request, $exception);
    }

    /**
     * A cached denial would go on denying a new row. The application makes the reply, so this waits for it.
     *
     * @internal
     */
    public static function forbidCaching(RequestHandled $handled): void
    {
        if ($handled->request->attributes->has(self::DENIED)) {
            $handled->response->headers->set('Cache-Control', 'no-store');
        }
    }

    /** A bound model may still take its connection from its parent, so the page's others count too. */
    private function holds(string $guard, ?Model $model): bool
    {
        return ($model === null || $this->tables->holdsForQuery($guard, $model->newModelQuery()->getQuery()))
            && $this->tables->holdsForAnyQuery($guard);
    }

    /** Null, which no check rejects, if the application may read another value. */
    private function valueOf(Request $request, string $name): mixed
    {
        if (str_starts_with($name, '?')) {
            $value = Arr::get($request->query(), $name = substr($name, 1));
            // input() prefers a JSON body, even in a GET.
            return $value === '' || $value !== $request->input($name) ? null : $value;
        }
        $route = $request->route();
        // A resource's middleware also runs on those of its routes that have no key.
        $hasNoKey = in_array($route->getActionMethod(), ['index', 'create', 'store'], true);
        if (!$hasNoKey && !in_array($name, $route->parameterNames(), true)) {
            $message = "the route {$route->uri()} has no parameter $name for keysieve's middleware."
                . " One of the query string is written ?$name. A route with no key needs withoutMiddleware()";
            $this->keysieve->daemon->misconfigured("route {$route->uri()}", $message);
        }
        $value = $route->parameter($name);
        if ($value instanceof Model) {
            $boundBy = $value->getRawOriginal($route->bindingFieldFor($name) ?? $value->getRouteKeyName());
            return (string) $boundBy === $route->originalParameter($name) ? $boundBy : null;
        }
        return $value;
    }
}
