<?php

declare(strict_types=1);

namespace Keysieve\Internal;

/**
 * One connection to the daemon, which lasts as long as this object. It is not kept for the next PHP
 * request, so a reply that comes late can never be taken for another's.
 *
 * @internal
 */
final class Http
{
    /** Where keysieve is, for log lines. */
    public readonly string $address;
    private readonly string $base;
    private readonly \CurlHandle $curl;

    public function __construct(string $url, #[\SensitiveParameter] ?string $token, ?string $caFile)
    {
        // The daemon's own config writes its address without a scheme.
        $url = preg_replace('~^(?!unix:)[^/]+:\d+$~', 'http://$0', rtrim(trim($url), '/'));
        $this->address = $url;
        $token = trim($token ?? '');
        if (!preg_match('~^(https?://[^\s@?#]+|unix:.+)$~', $url)) {
            throw new \InvalidArgumentException("keysieve's URL must be like http://127.0.0.1:8080 or unix:PATH");
        }
        if (preg_match('/[\x00-\x1f\x7f]/', $token)) {
            throw new \InvalidArgumentException("keysieve's token has a control character");
        }
        $socket = str_starts_with($url, 'unix:') ? substr($url, strlen('unix:')) : null;
        $this->base = $socket === null ? $url : 'http://localhost';
        $this->curl = curl_init();
        curl_setopt_array($this->curl, array_filter([
            CURLOPT_UNIX_SOCKET_PATH => $socket,
            CURLOPT_CAINFO => $caFile ?: null,
            CURLOPT_PROXY => '',  // Whatever the environment says.
            CURLOPT_NOSIGNAL => true,  // Or a timeout under a second may fail at once.
            CURLOPT_RETURNTRANSFER => true,
            CURLOPT_HTTPHEADER => [
                'Content-Type: application/json',
                'Expect:',
                ...($token === '' ? [] : ["Authorization: Bearer $token"]),
            ],
        ], fn (mixed $value) => $value !== null));
    }

    /**
     * @param ?string $body Null for a GET.
     * @return array{int, string} The status and the body; or 0 and why no reply came.
     */
    public function send(string $path, ?string $body, float $seconds): array
    {
        curl_setopt_array($this->curl, ($body === null ? [CURLOPT_HTTPGET => true] : [CURLOPT_POSTFIELDS => $body]) + [
            CURLOPT_URL => $this->base . $path,
            CURLOPT_TIMEOUT_MS => (int) ceil($seconds * 1000),
        ]);
        $reply = curl_exec($this->curl);
        return is_string($reply)
            ? [curl_getinfo($this->curl, CURLINFO_RESPONSE_CODE), $reply]
            : [0, curl_error($this->curl)];
    }

    /** Whether the last request did. */
    public function timedOut(): bool
    {
        return curl_errno($this->curl) === CURLE_OPERATION_TIMEDOUT;
    }
}
