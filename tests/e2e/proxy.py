"""A TCP proxy on loopback that can freeze, cut and redirect connections."""

import contextlib
import socket
import threading


class Proxy:
    def __init__(self, target):
        self.target = target
        self.links = []
        self.refusing = False
        self.silent = False  # As if every link were frozen.
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                client = self.listener.accept()[0]
                try:
                    if self.refusing:
                        raise ConnectionError
                    self.links.append(Link(self, client, socket.create_connection(("127.0.0.1", self.target))))
                except ConnectionError:
                    client.close()

    def cut(self):
        while self.links:
            self.links.pop().close()

    def close(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()
        self.cut()


class Link:
    def __init__(self, proxy, client, server):
        self.proxy = proxy
        self.sockets = [client, server]
        self.frozen = False  # Bytes are then dropped, and the connection stays open.
        self.sent = b""  # The start of what the client has sent.
        for source, sink in (self.sockets, self.sockets[::-1]):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=self.pump, args=[source, sink], daemon=True).start()

    def pump(self, source, sink):
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                if source is self.sockets[0] and len(self.sent) < 65536:
                    self.sent += data
                self.frozen |= self.proxy.silent
                if not self.frozen:
                    sink.sendall(data)
        self.close()

    def close(self):
        for end in self.sockets:
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
