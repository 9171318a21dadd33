<?php

declare(strict_types=1);

namespace App;

use Closure;
use Illuminate\Http\Request;
use Illuminate\Support\Facades\DB;

/** What applications do before a page: switch to a tenant's database, or decode an id. */
class Prepare
{
    public function handle(Request $request, Closure $next): mixed
    {
        if ($request->has('tenant')) {
            $name = $request->query('as');
            config(["database.connections.$name" => ['url' => $request->query('tenant')], 'database.default' => $name]);
            DB::purge();
        }
        if ($request->route()?->hasParameter('encoded')) {
            $request->route()->setParameter('encoded', (string) ($request->route('encoded') - 1000));
        }
        return $next($request);
    }
}
