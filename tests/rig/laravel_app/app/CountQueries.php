<?php

declare(strict_types=1);

namespace App;

use Closure;
use Illuminate\Database\Events\QueryExecuted;
use Illuminate\Http\Request;
use Illuminate\Support\Facades\Event;

/** Says in the header Queries how often the request read coupons. */
class CountQueries
{
    public function handle(Request $request, Closure $next): mixed
    {
        $queries = 0;
        Event::listen(function (QueryExecuted $query) use (&$queries): void {
            $queries += preg_match('/^select .* from .coupons./', $query->sql);
        });
        $response = $next($request);
        $response->headers->set('Queries', (string) $queries);
        return $response;
    }
}
