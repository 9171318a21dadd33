<?php

declare(strict_types=1);

namespace Keysieve\Internal;

use Illuminate\Contracts\Routing\UrlRoutable;
use Illuminate\Database\Eloquent\Model;
use Illuminate\Database\Eloquent\ModelNotFoundException;
use Illuminate\Routing\Route;
use Illuminate\Routing\RouteBinding;
use Illuminate\Support\Arr;
use Illuminate\Support\Reflector;
use Illuminate\Support\Str;

/**
 * How a route binds the part of a key that comes last in its URL. Those before it name other rows,
 * as the shop does in /shops/{shop}/items/{sku}.
 *
 * @internal
 */
final class KeyBinding
{
    /**
     * @param ?string $class Null if a function of the application's binds it.
     * @param list<mixed> $ids Those that Laravel's exception would name.
     * @param bool $hasFallback Whether Route::model() was given a function for absent rows.
     */
    private function __construct(
        private readonly ?string $class,
        private readonly array $ids = [],
        public readonly bool $hasFallback = false,
    ) {
    }

    /**
     * Null if it is not bound.
     *
     * @param list<string> $key The parameters that hold the key.
     */
    public static function of(Route $route, array $key): ?self
    {
        if (array_diff($key, $route->parameterNames())) {
            return null;
        }
        $last = Arr::last(array_intersect($route->parameterNames(), $key));
        if ($binder = app('router')->getBindingCallback($last)) {
            $function = new \ReflectionFunction($binder(...));
            $used = $function->getClosureScopeClass()?->name === RouteBinding::class
                ? $function->getStaticVariables() : [];
            return new self($used['class'] ?? null, hasFallback: isset($used['callback']));
        }
        foreach ($route->signatureParameters() as $each) {
            $class = (string) Reflector::getParameterClassName($each);
            if (is_a($class, UrlRoutable::class, true) && in_array($last, [$each->name, Str::snake($each->name)])) {
                return new self($class, [$route->parameter($last)]);
            }
        }
        return null;
    }

    public function model(): ?Model
    {
        $bound = $this->class === null ? null : app($this->class);
        return $bound instanceof Model ? $bound : null;
    }

    /** What the binding throws for an absent row. */
    public function failure(): ?ModelNotFoundException
    {
        return $this->class === null ? null : (new ModelNotFoundException())
            ->setModel($this->ids === [] ? $this->class : app($this->class)::class, $this->ids);
    }
}
