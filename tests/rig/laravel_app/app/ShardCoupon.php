<?php

declare(strict_types=1);

namespace App;

class ShardCoupon extends BoundCoupon
{
    protected $connection = 'shards.eu';
}
