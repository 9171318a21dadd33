<?php

declare(strict_types=1);

namespace App;

use Closure;
use Illuminate\Routing\Middleware\SubstituteBindings;

class OwnBindings extends SubstituteBindings
{
    public function handle($request, Closure $next, string $mode = 'none'): mixed
    {
        logger()->warning("mode $mode");
        return parent::handle($request, $next);
    }

    public function terminate(): void
    {
        logger()->warning('terminated');
    }
}
