<?php

declare(strict_types=1);

namespace Keysieve\Laravel;

use Closure;
use Illuminate\Database\Eloquent\ModelNotFoundException;
use Illuminate\Http\Request;
use Illuminate\Support\Arr;
use Keysieve\Client;

/**
 * The middleware `keysieve:GUARD,PARAMETER...`. It answers a GET or HEAD for a row that surely does
 * not exist as a failed binding would, before any binding has queried.
 */
final class RejectAbsent
{
    public function __construct(private readonly Client $keysieve)
    {
    }

    /** @param string ...$parameters One for each column of the key. The default is the guard's name. */
    public function handle(Request $request, Closure $next, string $guard, string ...$parameters): mixed
    {
        $route = $request->route();
        $key = array_map(fn (string $name) => self::valueOf($request, trim($name)), $parameters ?: [$guard]);
        // A route that shows trashed rows finds some that a guard's `where` calls absent.
        $passes = !$request->isMethodCacheable() || $route->allowsTrashedBindings();
        if ($passes || $this->keysieve->check(trim($guard), $key)) {
            return $next($request);
        }
        $exception = new ModelNotFoundException("$guard not found");
        return ($route->getMissing() ?? throw $exception)($request, $exception);
    }

    /** Null, which no check rejects, if the application may read another value. */
    private static function valueOf(Request $request, string $name): mixed
    {
        if (in_array($name, $request->route()->parameterNames(), true)) {
            return $request->route()->parameter($name);
        }
        $value = Arr::get($request->query(), $name);
        // input() prefers a JSON body, even in a GET.
        return $value === '' || $value !== $request->input($name) ? null : $value;
    }
}
