<?php

declare(strict_types=1);

namespace App;

use Illuminate\Database\Eloquent\Attributes\Connection;

/** Laravel reads the attribute from version 13 on. */
#[Connection('second')]
class AttributedCoupon extends BoundCoupon
{
}
