"""Plain clients that show exactly what a server or proxy says, and a scripted server."""

import contextlib
import itertools
import socket
import threading

from support.servers import HOST, SERVERS, Proxy, connect, free_port


def as_bytes(word):
    return word if isinstance(word, bytes) else str(word).encode()


def resp(*words):
    strings = (b"$%d\r\n%s\r\n" % (len(word), word) for word in map(as_bytes, words))
    return b"*%d\r\n" % len(words) + b"".join(strings)


class Connection:
    def __init__(self, peer):
        self.socket = connect(getattr(peer, "endpoint", peer))
        self.file = self.socket.makefile("rb")

    def send(self, data):
        self.socket.sendall(as_bytes(data))

    def line(self):
        line = self.file.readline()
        assert line, "the connection was closed"
        return line

    def rest(self):
        """All that comes before the other side closes."""
        return self.file.read()

    def close(self):
        self.file.close()
        self.socket.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


class MemcachedClient(Connection):
    def reply(self):
        pieces = []
        while True:
            pieces.append(line := self.line())
            if line.startswith(b"VA "):
                return line + self.file.read(int(line.split()[1]) + 2)
            if line.startswith(b"VALUE "):
                pieces.append(self.file.read(int(line.split(b" ")[3]) + 2))
            elif not line.startswith(b"STAT "):
                return b"".join(pieces)

    def ask(self, line, value=None):
        self.send(as_bytes(line) + b"\r\n" + (b"" if value is None else as_bytes(value) + b"\r\n"))
        return self.reply()

    @staticmethod
    def set_request(key, value):
        return b"set %s 0 0 %d\r\n%s\r\n" % (as_bytes(key), len(as_bytes(value)), as_bytes(value))

    @staticmethod
    def get_request(key):
        return b"get %s\r\n" % as_bytes(key)

    def stored(self):
        return self.reply() == b"STORED\r\n"

    def value(self):
        """Reads the reply to a get: bytes, None for a miss, or an Error."""
        reply = self.reply()
        if reply.startswith(b"VALUE"):
            return reply[reply.index(b"\n") + 1:-len(b"\r\nEND\r\n")]
        return None if reply == b"END\r\n" else Error(reply.decode())

    def delete(self, key):
        return self.ask(f"delete {key}") in (b"DELETED\r\n", b"NOT_FOUND\r\n")

    def set(self, key, value):
        self.send(self.set_request(key, value))
        return self.stored()

    def get(self, key):
        self.send(self.get_request(key))
        return self.value()

    def set_all(self, items):
        for batch in batches(items.items()):
            self.send(b"".join(self.set_request(key, value) for key, value in batch))
            assert all([self.stored() for _ in batch])

    def get_all(self, keys):
        found = {}
        for batch in batches(keys):
            self.send(b"".join(map(self.get_request, batch)))
            found.update({key: self.value() for key in batch})
        return {key: value for key, value in found.items() if value is not None}


class Error(str):
    """An error reply."""


class RedisClient(MemcachedClient):
    def raw_reply(self):
        line = self.line()
        kind, size = line[:1], line[1:-2]
        if kind in b"$=" and int(size) >= 0:
            return line + self.file.read(int(size) + 2)
        if kind in b"*~%":
            count = int(size) * (2 if kind == b"%" else 1)
            return line + b"".join(self.raw_reply() for _ in range(count))
        return line

    def reply(self):
        line = self.line()
        kind, text = line[:1], line[1:-2]
        if kind == b"_" or (kind in b"$*" and text == b"-1"):
            return None
        if kind in b"$=":
            return self.file.read(int(text) + 2)[:-2]
        if kind in b"*~":
            return [self.reply() for _ in range(int(text))]
        if kind == b"%":
            return {self.reply(): self.reply() for _ in range(int(text))}
        return {b":": int, b",": float, b"-": Error}.get(kind, str)(text.decode())

    def ask(self, *words):
        self.send(resp(*words))
        return self.reply()

    @staticmethod
    def set_request(key, value):
        return resp("SET", key, value)

    @staticmethod
    def get_request(key):
        return resp("GET", key)

    def stored(self):
        return self.reply() == "OK"

    value = reply

    def delete(self, key):
        return self.ask("DEL", key) in (0, 1)


CLIENTS = {"memcached": MemcachedClient, "redis": RedisClient}


def batches(items, size=500):
    items = iter(items)
    while batch := list(itertools.islice(items, size)):
        yield batch


@contextlib.contextmanager
def servers_of(protocol, count, *args):
    with contextlib.ExitStack() as stack:
        yield [stack.enter_context(SERVERS[protocol](*args)) for _ in range(count)]


@contextlib.contextmanager
def pool_of(folder, protocol, count=3, cluster=None, **settings):
    """A proxy with its servers in `.servers`, and a way to make clients in `.client`."""
    with servers_of(protocol, count) as servers:
        with Proxy(folder, servers, cluster, **settings) as proxy:
            proxy.servers = servers
            proxy.client = lambda peer=proxy: CLIENTS[protocol](peer)
            yield proxy


def keys_by_server(proxy, count=200):
    """Stores keys through the proxy, each with its name for a value, and asks who got them."""
    items = {f"key{i}": f"key{i}".encode() for i in range(count)}
    with proxy.client() as client:
        client.set_all(items)
    held = []
    for server in proxy.servers:
        with proxy.client(server) as direct:
            held.append(list(direct.get_all(items)))
    assert sorted(sum(held, [])) == sorted(items)
    return held


class ScriptedServer:
    """Calls `serve(socket)` on a thread for each connection."""

    def __init__(self, serve, protocol="memcached"):
        self.protocol = protocol
        self.endpoint = (HOST, free_port())
        self.address = "%s:%d" % self.endpoint
        self.listener = socket.create_server(self.endpoint, backlog=2048)
        threading.Thread(target=self._accept, args=[serve], daemon=True).start()

    def _accept(self, serve):
        def guarded(sock):
            with sock, contextlib.suppress(OSError):
                sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                serve(sock)
        with contextlib.suppress(OSError):
            while True:
                sock, _ = self.listener.accept()
                threading.Thread(target=guarded, args=[sock], daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()
