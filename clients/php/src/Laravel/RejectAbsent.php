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
use Keysieve\Internal\HomeDatabase;

/**
 * The middleware `keysieve:GUARD,PARAMETER...`. It answers a GET or HEAD for a row that surely does
 * not exist as a failed binding would, before any binding has queried.
 */
final class RejectAbsent
{
    private const DENIED = 'keysieve.denied';

    public function __construct(private readonly Client $keysieve, private readonly HomeDatabase $home)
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
        $key = array_map(fn (string $name) => $this->valueOf($request, trim($name)), $parameters ?: [$guard]);
        // A route that shows trashed rows finds some that a guard's `where` calls absent.
        $passes = !$request->isMethodCacheable() || $route->allowsTrashedBindings() || !$this->mayAsk();
        if ($passes || $this->keysieve->daemon->checkFromUrl(trim($guard), $key)) {
            return $next($request);
        }
        $request->attributes->set(self::DENIED, true);
        $exception = new ModelNotFoundException("$guard not found");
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

    private function mayAsk(): bool
    {
        if (!$this->keysieve->daemon->enabled) {
            return false;
        }
        $name = $this->home->switchedConnection();
        if ($name !== null) {
            $line = "keysieve is not asked: the connection $name leads to another database than at the start";
            $this->keysieve->daemon->warn('database', $line);
        }
        return $name === null;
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
