<?php

declare(strict_types=1);

use App\Coupon;
use App\OwnBindings;
use App\SignIn;
use Illuminate\Routing\Middleware\SubstituteBindings;
use Illuminate\Support\Facades\Route;

$bound = fn (Coupon $coupon) => $coupon->id;

Route::get('/early/{coupon}', $bound)->middleware(['keysieve:coupon', 'web', SignIn::class]);
Route::get('/early', fn () => Coupon::findOrFail(request('id'))->id)
    ->middleware(['keysieve:coupon,?id', 'web', SignIn::class]);
Route::get('/unbound/{id}', fn (string $id) => Coupon::findOrFail($id)->id)->middleware('keysieve:coupon,id');
Route::get('/subclass/{coupon}', $bound)->middleware(['keysieve:coupon', OwnBindings::class]);
Route::get('/mode/{coupon}', $bound)->middleware([SubstituteBindings::class . ':admin', 'keysieve:coupon']);
