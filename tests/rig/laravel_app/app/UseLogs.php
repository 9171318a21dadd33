<?php

declare(strict_types=1);

namespace App;

use Closure;
use Illuminate\Http\Request;
use Illuminate\Support\Facades\DB;

/** Reads a database that has nothing to do with the coupons. */
class UseLogs
{
    public function handle(Request $request, Closure $next): mixed
    {
        DB::connection('logs')->select('select 1');
        return $next($request);
    }
}
