<?php

declare(strict_types=1);

namespace Keysieve\Internal;

/**
 * Turns keysieve's JSON for a row into the values that PDO gives for it, so that a model's casts get
 * what they expect.
 *
 * @internal
 */
final class Attributes
{
    /** A name and its value. The value is wanted as text, which json_decode() does not keep. */
    private const MEMBER = '/\G[{,]("(?:[^"\\\\]++|\\\\.)*+"):'
        . '((?:(?1)|[^"{}\[\],]++|([{\[](?:(?1)|[^"{}\[\]]++|(?3))*+[}\]]))++)/s';

    /**
     * @param string $body The reply to a lookup of one key that has a row.
     * @param array<string, string> $kinds From ColumnKinds.
     * @return array<string, mixed>
     * @throws \DomainException If those values cannot be told.
     */
    public static function fromReply(string $body, array $kinds): array
    {
        preg_match_all(self::MEMBER, $body, $members, offset: strlen('{"data":['));
        $row = array_combine(array_map('json_decode', $members[1]), $members[2]);
        $differing = array_diff_key($kinds, $row) + array_diff_key($row, $kinds);
        if ($differing !== []) {
            $names = implode(', ', array_keys($differing));
            throw new \DomainException("it differs from the table in $names. That lasts for a minute after a"
                . ' migration; otherwise the guard needs columns = ["*"]');
        }
        $attributes = [];
        foreach (array_diff($kinds, ['invisible']) as $name => $kind) {
            $attributes[$name] = $row[$name] === 'null' ? null : self::value($row[$name], $kind)
                ?? throw new \DomainException("PDO may give another value for the column $name, which is $kind");
        }
        return $attributes;
    }

    /** Null if the value cannot be told. */
    private static function value(string $json, string $kind): mixed
    {
        $isString = $json[0] === '"';
        $text = $isString ? json_decode($json) : $json;
        $bytes = fn () => base64_encode($decoded = base64_decode($text)) === $text ? $decoded : null;
        return match ($kind) {
            'text' => $isString ? $text : null,
            'json' => $isString ? null : $text,  // A string there may also be text that is not JSON.
            'json or number' => is_numeric($json) ? $json + 0 : self::value($json, 'json'),
            'bytes' => $isString ? $bytes() : null,
            'boolean' => $text === 'true',
            'integer' => filter_var($text, FILTER_VALIDATE_INT, FILTER_NULL_ON_FAILURE)
                ?? (ctype_digit($text) ? $text : null),
            'float' => is_numeric($text) ? (float) $text : null,
            'float as text' => $text,
            'year' => str_pad($text, 4, '0', STR_PAD_LEFT),
            'number or text' => is_numeric($text) ? $text + 0 : $text,
            default => null,
        };
    }
}
