"""A Redis client that shows replies as they are on the wire."""

import socket


class Error(str):
    pass


def encode(*words):
    parts = [word if isinstance(word, bytes) else str(word).encode() for word in words]
    return b"*%d\r\n" % len(parts) + b"".join(b"$%d\r\n%s\r\n" % (len(part), part) for part in parts)


class Resp:
    def __init__(self, port):
        self.socket = socket.create_connection(("127.0.0.1", port), timeout=30)
        self.stream = self.socket.makefile("rb")

    def __call__(self, *words):
        self.socket.sendall(encode(*words))
        return self.read()

    def pipeline(self, commands):
        self.socket.sendall(b"".join(encode(*words) for words in commands))
        return [self.read() for _ in commands]

    def read(self):
        line = self.stream.readline().decode(errors="replace")
        if not line:
            raise ConnectionError("closed")
        kind, rest = line[0], line[1:-2]
        if kind == "_" or rest == "-1":
            return None
        if kind == "$":
            return self.stream.read(int(rest) + 2)[:-2].decode()
        if kind == "*":
            return [self.read() for _ in range(int(rest))]
        if kind == "%":
            return dict((self.read(), self.read()) for _ in range(int(rest)))
        return {"+": str, "-": Error, ":": int, "#": "t".__eq__}[kind](rest)

    def closed(self):
        return self.stream.read() == b""
