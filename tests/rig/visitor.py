"""An HTTP client that sends URLs as they are, which a library would not, from any address of loopback."""

import asyncio
import dataclasses
import time
from collections.abc import Iterable

HOST = "shop.test"


@dataclasses.dataclass(frozen=True)
class Request:
    url: str
    method: str = "GET"
    forwarded_for: str = ""

    def __bytes__(self) -> bytes:
        forwarded = f"X-Forwarded-For: {self.forwarded_for}\r\n" if self.forwarded_for else ""
        return f"{self.method} {self.url} HTTP/1.1\r\nHost: {HOST}\r\n{forwarded}\r\n".encode()


@dataclasses.dataclass
class Reply:
    request: Request
    sent: float  # Seconds after the first request.
    status: int
    headers: dict[str, str]  # By names in lower case.
    body: bytes
    seconds: float = 0  # That it took.


async def read_reply(reader: asyncio.StreamReader, request: Request, sent: float) -> Reply:
    first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1").split("\r\n")[:-2]
    headers = {name.lower(): value.strip() for name, _, value in (line.partition(":") for line in lines)}
    body = b""
    if request.method != "HEAD" and "transfer-encoding" in headers:
        while chunk := (await reader.readexactly(int(await reader.readline(), 16) + 2))[:-2]:
            body += chunk
    elif request.method != "HEAD":
        body = await reader.readexactly(int(headers.get("content-length", 0)))
    return Reply(request, sent, int(first.split()[1]), headers, body)


def send(port: int, requests: Iterable[Request], connections: int = 1, rate: float = 0,
         source: str = "127.0.0.1") -> list[Reply]:
    """Returns the replies in the order of the requests. With a `rate` of 0, it sends as fast as they come."""
    waiting, replies, start = enumerate(requests), {}, time.monotonic()

    async def keep_sending() -> None:
        writer = None
        for number, request in waiting:
            await asyncio.sleep(start + number / rate - time.monotonic() if rate else 0)
            if not writer:
                reader, writer = await asyncio.open_connection("127.0.0.1", port, local_addr=(source, 0))
            sent = time.monotonic() - start
            writer.write(bytes(request))
            async with asyncio.timeout(60):
                replies[number] = reply = await read_reply(reader, request, sent)
            reply.seconds = time.monotonic() - start - sent
            if reply.headers.get("connection") == "close":
                writer.close()
                writer = None
        if writer:
            writer.close()

    async def send_all() -> None:
        await asyncio.gather(*(keep_sending() for _ in range(connections)))

    asyncio.run(send_all())
    return [replies[number] for number in range(len(replies))]
