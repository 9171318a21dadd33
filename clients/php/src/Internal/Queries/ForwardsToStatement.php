<?php

declare(strict_types=1);

namespace Keysieve\Internal\Queries;

/**
 * The methods of PDOStatement that LateStatement has no part in.
 *
 * @internal
 */
trait ForwardsToStatement
{
    abstract private function real(): \PDOStatement;

    public function bindColumn(int|string $column, mixed &$var, mixed ...$rest): bool
    {
        return $this->real()->bindColumn($column, $var, ...$rest);
    }

    public function bindParam(int|string $param, mixed &$var, mixed ...$rest): bool
    {
        return $this->real()->bindParam($param, $var, ...$rest);
    }

    public function closeCursor(): bool
    {
        return $this->real()->closeCursor();
    }

    public function columnCount(): int
    {
        return $this->real()->columnCount();
    }

    public function debugDumpParams(): ?bool
    {
        return $this->real()->debugDumpParams();
    }

    public function errorCode(): ?string
    {
        return $this->real()->errorCode();
    }

    public function errorInfo(): array
    {
        return $this->real()->errorInfo();
    }

    public function fetch(mixed ...$arguments): mixed
    {
        return $this->real()->fetch(...$arguments);
    }

    public function fetchColumn(int $column = 0): mixed
    {
        return $this->real()->fetchColumn($column);
    }

    public function fetchObject(mixed ...$arguments): object|false
    {
        return $this->real()->fetchObject(...$arguments);
    }

    public function getAttribute(int $name): mixed
    {
        return $this->real()->getAttribute($name);
    }

    public function getColumnMeta(int $column): array|false
    {
        return $this->real()->getColumnMeta($column);
    }

    public function getIterator(): \Iterator
    {
        return $this->real()->getIterator();
    }

    public function nextRowset(): bool
    {
        return $this->real()->nextRowset();
    }

    public function setAttribute(int $attribute, mixed $value): bool
    {
        return $this->real()->setAttribute($attribute, $value);
    }
}
