<?php

declare(strict_types=1);

namespace Keysieve\Internal\Sessions;

/**
 * What a statement may do to its session. Each test errs towards "more".
 *
 * @internal
 */
final class Sql
{
    private const WORDS_BEFORE_BRACKETS = 'select|from|join|on|using|where|having|by|and|or|not|in|as|exists|any|all'
        . '|union|over|count|min|max|sum|avg|lower|upper|coalesce|concat|cast|date|now|json_extract|json_unquote'
        . '|ifnull|length|trim|curdate|current_timestamp';

    /** Whether it is one SELECT, which calls no function that might change the session. */
    public static function onlyReads(string $sql): bool
    {
        $call = '\b(?!(?:' . self::WORDS_BEFORE_BRACKETS . ')\s*+\()\w++["`]?\s*+\(';
        return preg_match('/^[\s(]*+select\b/i', $sql) === 1
            && preg_match("~$call|\\binto\\b|:=|;\\s*+\\S|/\\*M?!~i", $sql) === 0;
    }

    /** Whether it may leave something behind for the next user of a persistent connection. */
    public static function maySwitch(string $sql): bool
    {
        return preg_match('/^[\s(]*+(select|insert|update|delete|replace|with|show)\b/i', $sql) !== 1
            || preg_match('/\bset_config\b|;\s*+\S/i', $sql) !== 0;
    }

    /** Whether it may change a MySQL session in a way that no proof shows. */
    public static function mayHideChange(string $sql): bool
    {
        return self::maySwitch($sql)
            && preg_match('/\b(temporary|autocommit|call|execute|lock\s+tables?)\b/i', $sql) !== 0;
    }
}
