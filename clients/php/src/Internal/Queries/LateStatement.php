<?php

declare(strict_types=1);

namespace Keysieve\Internal\Queries;

use Closure;
use Keysieve\Internal\Sessions\Session;
use PDO;
use PDOStatement;

/**
 * A SELECT that goes to the database only if the guard does not answer its fetchAll(). It notes the
 * calls that Connection::select() makes. Any other, as from a listener to StatementPrepared, goes
 * to the real statement.
 *
 * @internal
 */
final class LateStatement extends PDOStatement
{
    use ForwardsToStatement;

    private const PLAIN_MODES = [[PDO::FETCH_OBJ], [PDO::FETCH_ASSOC], [PDO::FETCH_NUM], [PDO::FETCH_BOTH]];
    private const MOST_VALUE_BYTES = 65536;

    private ?PDOStatement $real = null;
    /** @var list<mixed> */
    private array $mode = [PDO::FETCH_BOTH];
    /** @var array<int|string, array{mixed, int}> */
    private array $values = [];
    private bool $isExecuted = false;
    /** The number of rows, if the guard gave them. */
    private ?int $answered = null;

    /**
     * @param string $collapsed The SQL that all its variants have in common. See Lists.
     * @param Closure(self): array<mixed> $answer
     */
    public function __construct(
        public readonly Session $session,
        string $sql,
        public readonly string $collapsed,
        private readonly Closure $answer,
    ) {
        $this->queryString = $sql;
    }

    /** What an empty result depends on, besides the session and the values. */
    public function shape(): string
    {
        $types = array_unique(array_map(fn (array $bound) => get_debug_type($bound[0]), $this->values));
        sort($types);
        return "{$this->mode[0]} " . implode(',', $types) . " $this->collapsed";
    }

    /** @return ?list<int|string|array{hex: string}|null> The values as PDO would send them, if JSON can tell that. */
    public function parameters(): ?array
    {
        $sent = [];
        $bytes = 0;
        foreach ($this->values as $place => [$value, $type]) {
            $isInteger = $type === PDO::PARAM_INT && is_int($value);
            $isText = $type === PDO::PARAM_STR && (is_string($value) || is_float($value) || $value === null);
            if (
                $place !== count($sent) + 1 || !$isInteger && !$isText
                || ($bytes += strlen((string) $value) + 1) > self::MOST_VALUE_BYTES
            ) {
                return null;
            }
            $isUtf8 = preg_match('//u', (string) $value) === 1;
            // PostgreSQL's driver ends a text at a NUL, and SQLite may.
            if ($this->session->kind !== 'mysql' && (!$isUtf8 || str_contains((string) $value, "\0"))) {
                return null;
            }
            $sent[] = match (true) {
                !$isUtf8 => ['hex' => bin2hex($value)],
                $value === null, $isInteger && $this->session->kind !== 'postgres' => $value,
                default => (string) $value,
            };
        }
        return $sent;
    }

    /** @return array<mixed> The database's own rows. */
    public function run(): array
    {
        $this->real === null ? $this->real() : $this->real->execute();
        return $this->real->fetchAll();
    }

    #[\ReturnTypeWillChange]
    public function setFetchMode(int $mode, mixed ...$args): bool
    {
        $this->mode = [$mode, ...$args];
        $this->real?->setFetchMode($mode, ...$args);
        return true;
    }

    public function bindValue(int|string $param, mixed $value, int $type = PDO::PARAM_STR): bool
    {
        $value = $type === PDO::PARAM_STR && $value instanceof \Stringable ? (string) $value : $value;
        $this->values[$param] = [$value, $type];
        return $this->real?->bindValue($param, $value, $type) ?? true;
    }

    public function execute(?array $params = null): bool
    {
        if ($this->real !== null || $params !== null) {
            return $this->real()->execute($params);
        }
        return $this->isExecuted = true;
    }

    public function fetchAll(int $mode = PDO::FETCH_DEFAULT, mixed ...$args): array
    {
        if ($this->real !== null || $mode !== PDO::FETCH_DEFAULT || !in_array($this->mode, self::PLAIN_MODES, true)) {
            return $this->real()->fetchAll($mode, ...$args);
        }
        $rows = ($this->answer)($this);
        $this->answered = count($rows);
        return $rows;
    }

    public function rowCount(): int
    {
        return $this->real?->rowCount() ?? $this->answered ?? 0;
    }

    private function real(): PDOStatement
    {
        if ($this->real === null) {
            $this->real = $this->session->pdo()->prepare($this->queryString);
            $this->real->setFetchMode(...$this->mode);
            foreach ($this->values as $param => [$value, $type]) {
                $this->real->bindValue($param, $value, $type);
            }
            if ($this->isExecuted) {
                $this->real->execute();
            }
        }
        return $this->real;
    }
}
