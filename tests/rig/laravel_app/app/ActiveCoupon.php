<?php

declare(strict_types=1);

namespace App;

class ActiveCoupon extends BoundCoupon
{
    protected static function booted(): void
    {
        static::addGlobalScope(fn ($query) => $query->where('active', true));
    }
}
