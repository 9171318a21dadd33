<?php

declare(strict_types=1);

use App\Coupon;
use App\OwnBindings;
use App\SignIn;
use Illuminate\Routing\Middleware\SubstituteBindings;
use Illuminate\Support\Facades\Route;
use Keysieve\Laravel\RejectAbsent;

$bound = fn (Coupon $coupon) => $coupon->id;

Route::get('/early/{coupon}', $bound)->middleware(['keysieve:coupon', 'web', SignIn::class]);
Route::get('/early', fn () => Coupon::findOrFail(request('id'))->id)
    ->middleware(['keysieve:coupon,?id', 'web', SignIn::class]);
Route::get('/unbound/{id}', fn (string $id) => Coupon::findOrFail($id)->id)->middleware('keysieve:coupon,id');
Route::get('/subclass/{coupon}', $bound)->middleware(['keysieve:coupon', OwnBindings::class]);
Route::get('/mode/{coupon}', $bound)->middleware([SubstituteBindings::class . ':admin', 'keysieve:coupon']);

match (getenv('OWN_NAME')) {
    'own:coupon' => Route::aliasMiddleware('own', RejectAbsent::class),
    'own' => Route::aliasMiddleware('own', RejectAbsent::class . ':coupon'),
    'group' => Route::middlewareGroup('group', ['keysieve:coupon']),
    false => null,
};
Route::get('/renamed/{coupon}', $bound)->middleware(['web', getenv('OWN_NAME') ?: 'web']);
