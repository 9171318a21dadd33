<?php

declare(strict_types=1);

namespace Keysieve\Internal\Queries;

/**
 * A visitor chooses the length of an IN list, and Eloquent writes integer keys into it. The
 * statements that differ only in that are variants of one.
 *
 * @internal
 */
final class Lists
{
    /** Skips quotes and comments, and all that follows something that the dialects read differently. */
    private const LIST = <<<'REGEX'
        ~ (?: '[^'\\]*+' | "[^"\\]*+" | `[^`]*+` | /\* (?: (?!/\*|\*/) . )*+ \*/
            | (?: ['"`$\#[] | -- | /\* ) .*+ ) (*SKIP)(*FAIL)
        | \b in \s*+ \( \s*+ (?: \? | -?\d++ ) (?: \s*+ , \s*+ (?: \? | -?\d++ ) )*+ \s*+ \) ~isx
        REGEX;

    /** The SQL with one placeholder for each list of integers or placeholders. */
    public static function collapse(string $sql): string
    {
        return preg_replace(self::LIST, 'in (?)', $sql) ?? $sql;
    }
}
