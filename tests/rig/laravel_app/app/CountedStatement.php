<?php

declare(strict_types=1);

namespace App;

/** Counts the reads of coupons that really reach the database. */
class CountedStatement extends \PDOStatement
{
    public static int $reads = 0;

    public function execute(?array $params = null): bool
    {
        self::$reads += preg_match('/^select .* from .coupons./', $this->queryString);
        return parent::execute($params);
    }
}
