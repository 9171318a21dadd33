<?php

declare(strict_types=1);

namespace App;

class PrimaryCoupon extends BoundCoupon
{
    protected $connection = 'second::write';
}
