"""A TCP proxy on loopback that can freeze, stall, cut and redirect connections."""

import contextlib
import itertools
import socket
import threading
from concurrent.futures import Future


class Proxy:
    """Its links buffer little, as on a real network: a server that is not read from soon blocks."""

    def __init__(self, target):
        self.target = target
        self.links = []
        self.refusing = False
        self.silent = False  # As if every link were frozen.
        self.detours = iter(())  # For each new connection, a port or an address to take in place of `target`.
        self.on_reply = lambda link, data: None
        self.rewrite_requests = lambda requests: requests
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, server = self.listener.accept()[0], socket.socket()
                server.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 64 << 10)
                try:
                    if self.refusing:
                        raise ConnectionError
                    target = next(self.detours, None) or self.target
                    server.connect(("127.0.0.1", target) if isinstance(target, int) else target)
                    self.links.append(Link(self, client, server))
                except ConnectionError:
                    client.close()
                    server.close()

    def balance(self, *targets):
        """Sends new connections to each in turn. None stands for `target`."""
        self.detours = itertools.cycle(targets)

    def stall_at(self, marker):
        """Stalls the first link whose reply holds `marker`, as a client that is frozen or cut off does.
        Returns a future of that link."""
        stalled = Future()

        def look(link, data):
            if marker in data and not stalled.done():
                link.stall()
                stalled.set_result(link)

        self.on_reply = look
        return stalled

    def replace_once(self, sql, other):
        """Has the server run `other`, which is no longer, in place of the first `sql`. Returns an event for that."""
        replaced = threading.Event()

        def rewrite(requests):
            if sql not in requests or replaced.is_set():
                return requests
            replaced.set()
            return requests.replace(sql, other.ljust(len(sql)))

        self.rewrite_requests = rewrite
        return replaced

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
        self.rewrite = lambda replies: replies
        self.flowing = threading.Event()
        self.flowing.set()
        for source, sink in (self.sockets, self.sockets[::-1]):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=self.pump, args=[source, sink], daemon=True).start()

    @property
    def is_feed(self):
        return b"@master_heartbeat_period" in self.sent or b"START_REPLICATION" in self.sent

    def stall(self):
        """Until `flowing` is set again, nothing is read or passed on, not even that the client has gone."""
        self.flowing.clear()

    def pump(self, source, sink):
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                data = self.on_request(data) if source is self.sockets[0] else self.on_reply(data)
                self.frozen |= self.proxy.silent
                self.flowing.wait()
                if not self.frozen:
                    sink.sendall(data)
        self.flowing.wait()
        self.close()

    def on_request(self, data):
        if len(self.sent) < 65536:
            self.sent += data
        return self.proxy.rewrite_requests(data)

    def on_reply(self, data):
        self.proxy.on_reply(self, data)
        return self.rewrite(data)

    def close(self):
        for end in self.sockets:
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
        self.flowing.set()
