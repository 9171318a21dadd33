<?php

declare(strict_types=1);

namespace Keysieve\Laravel;

use Illuminate\Database\Eloquent\Model;
use Keysieve\Internal\ModelBinder;

/** Has an Eloquent model's route bindings come from keysieve, as they would from the database. */
trait BindsThroughKeysieve
{
    /**
     * The guard for each column that routes bind by, such as ['id' => 'coupon']. Each must serve
     * `columns = ["*"]` of this model's table.
     *
     * @return array<string, string>
     */
    abstract protected function keysieveGuards(): array;

    /**
     * @param mixed $value
     * @param ?string $field
     */
    public function resolveRouteBinding($value, $field = null): ?Model
    {
        $query = $this->resolveRouteBindingQuery($this, $value, $field);
        return app(ModelBinder::class)->first($query, $this->keysieveGuards());
    }
}
