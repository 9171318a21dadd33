<?php

declare(strict_types=1);

namespace App;

/** It loads a relation, and its URLs have ids in base 36. */
class FamilyCoupon extends BoundCoupon
{
    protected $with = ['parent'];

    public function resolveRouteBindingQuery($query, $value, $field = null)
    {
        return parent::resolveRouteBindingQuery($query, intval($value, 36), $field);
    }
}
