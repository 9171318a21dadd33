<?php

declare(strict_types=1);

namespace App;

class ScopedCoupon extends BoundCoupon
{
    protected static function booted(): void
    {
        static::addGlobalScope(fn ($query) => $query->with(['parent' => fn ($each) => $each->withoutGlobalScopes()]));
    }
}
