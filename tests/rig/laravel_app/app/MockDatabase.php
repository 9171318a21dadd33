<?php

declare(strict_types=1);

namespace App;

use Closure;
use Illuminate\Http\Request;
use Illuminate\Support\Facades\DB;

/** As an application's test does. Any call of the facade then fails. */
class MockDatabase
{
    public function handle(Request $request, Closure $next): mixed
    {
        DB::swap(new \stdClass());
        return $next($request);
    }
}
