<?php

declare(strict_types=1);

namespace App;

use Keysieve\Laravel\BindsThroughKeysieve;

class BoundCoupon extends Coupon
{
    use BindsThroughKeysieve;

    protected function keysieveGuards(): array
    {
        return ['id' => 'coupon', 'code' => 'code', 'token' => 'token'];
    }
}
