<?php

declare(strict_types=1);

namespace App;

use Illuminate\Routing\Controller;

class CouponPage extends Controller
{
    public function __construct()
    {
        $this->middleware('keysieve:coupon');
    }

    public function __invoke(Coupon $coupon): Coupon
    {
        return $coupon;
    }
}
