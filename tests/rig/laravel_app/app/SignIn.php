<?php

declare(strict_types=1);

namespace App;

use Closure;
use Illuminate\Contracts\Auth\Middleware\AuthenticatesRequests;
use Illuminate\Http\Request;

/** Laravel sorts it ahead of the bindings, wherever it is listed. */
class SignIn implements AuthenticatesRequests
{
    public function handle(Request $request, Closure $next): mixed
    {
        return $request->has('user') ? $next($request) : abort(401);
    }
}
