<?php

declare(strict_types=1);

namespace App;

use Illuminate\Foundation\Http;
use Illuminate\Routing\Middleware\SubstituteBindings;

class Kernel extends Http\Kernel
{
    protected $middleware = [CountQueries::class, Http\Middleware\TrimStrings::class, Prepare::class];
    protected $middlewareGroups = ['web' => [SubstituteBindings::class]];
}
