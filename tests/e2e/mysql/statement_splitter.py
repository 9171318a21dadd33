"""A proxy on loopback that routes each MySQL query by itself, as one that splits reads from writes does."""

import contextlib
import itertools
import socket
import threading


def spawn(work, *arguments):
    def quietly():
        with contextlib.suppress(OSError):
            work(*arguments)
    threading.Thread(target=quietly, daemon=True).start()


def end(*sockets):
    for each in sockets:
        with contextlib.suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)


def pump(source, sink):
    while data := source.recv(65536):
        sink.sendall(data)
    end(source, sink)


class StatementSplitter:
    """Sends every fourth query that reads to `other`. It logs in twice, so the account needs an empty password."""

    def __init__(self, port, other):
        self.targets = port, other
        self.reads = itertools.count(1)
        self.diverted = 0
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        self.sockets = [self.listener]
        spawn(self.accept)

    def accept(self):
        while True:
            spawn(self.relay, self.keep(self.listener.accept()[0]))

    def keep(self, each):
        each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.sockets.append(each)
        return each

    def relay(self, client):
        main, other = (self.keep(socket.create_connection(("127.0.0.1", port))) for port in self.targets)
        spawn(pump, main, client)
        other.recv(65536)
        set_up = False
        with client.makefile("rb") as packets:
            while header := packets.read(4):
                packet = header + packets.read(int.from_bytes(header[:3], "little"))
                if not set_up:  # Both get the login and the session's settings, whose last answer names the user.
                    other.sendall(packet)
                    set_up = b"CURRENT_USER" in packet
                    while (answer := other.recv(65536)) and set_up and b"keysieve@" not in answer:
                        pass
                    if set_up:
                        spawn(pump, other, client)
                elif (b"SELECT" in packet or b"SHOW" in packet) and next(self.reads) % 4 == 0:
                    self.diverted += 1
                    other.sendall(packet)
                    continue
                main.sendall(packet)
        end(main, other)

    def close(self):
        end(*self.sockets)
        for each in self.sockets:
            each.close()
