<?php

// A Laravel application's routes/web.php. Each route names in a header the row that it found.

declare(strict_types=1);

use App\Coupon;
use Illuminate\Support\Facades\Route;

$page = fn (Coupon $coupon) => response('')->header('Row', (string) $coupon->id);

Route::get('/coupons/{coupon}', $page);
Route::get('/codes/{coupon:code}', $page);
Route::get('/coupon', fn () => $page(Coupon::where('id', request('coupon_id'))->firstOrFail()));
Route::get('/code', fn () => $page(Coupon::where('code', request('coupon_code'))->firstOrFail()));
