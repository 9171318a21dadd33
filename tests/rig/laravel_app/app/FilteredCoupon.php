<?php

declare(strict_types=1);

namespace App;

class FilteredCoupon extends BoundCoupon
{
    public function resolveRouteBindingQuery($query, $value, $field = null)
    {
        return parent::resolveRouteBindingQuery($query, $value, $field)->afterQuery(fn ($all) => $all->where('active'));
    }
}
