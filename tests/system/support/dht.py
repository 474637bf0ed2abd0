"""DHT nodes on loopback: gyre's, libtorrent's, and a bare socket that speaks the protocol."""

import contextlib
import ctypes
import hashlib
import os
import socket
import threading

import libtorrent

from support.program import GYRE, gyre
from support.servers import HOST, Process, free_port, wait_until

_sodium = ctypes.CDLL("libsodium.so.23")


def sha1(data):
    return hashlib.sha1(data).digest()


def family(host):
    return socket.AF_INET6 if ":" in host else socket.AF_INET


def address(endpoint):
    return ("[%s]:%d" if ":" in endpoint[0] else "%s:%d") % endpoint


def compact(endpoint):
    return socket.inet_pton(family(endpoint[0]), endpoint[0]) + endpoint[1].to_bytes(2, "big")


class Key:
    """An Ed25519 key, in the forms that gyre, libtorrent and the wire take."""

    def __init__(self, seed=None):
        self.seed = seed or os.urandom(32)
        public, self._pair = ctypes.create_string_buffer(32), ctypes.create_string_buffer(64)
        _sodium.crypto_sign_seed_keypair(public, self._pair, self.seed)
        self.public = public.raw
        self.hex = self.public.hex()
        expanded = bytearray(hashlib.sha512(self.seed).digest())
        expanded[0] &= 248
        expanded[31] = expanded[31] & 63 | 64
        self.expanded = bytes(expanded)

    def save(self, path):
        path.write_text(f"gyre-secret-key-1 {self.seed.hex()}\n")
        path.chmod(0o600)
        return path

    def item(self, value, seq, salt=b""):
        """The members of a signed put."""
        fields = {"seq": seq, "v": value, **({"salt": salt} if salt else {})}
        text = libtorrent.bencode(fields)[1:-1]
        signature = ctypes.create_string_buffer(64)
        _sodium.crypto_sign_detached(
            signature, None, text, ctypes.c_ulonglong(len(text)), self._pair)
        return {**fields, "k": self.public, "sig": signature.raw}


class Asker:
    """A socket that sends queries, marked read-only, and checks that replies are canonical."""

    def __init__(self, host=HOST):
        self.socket = socket.socket(family(host), socket.SOCK_DGRAM)
        self.socket.bind((host, 0))
        self.endpoint = self.socket.getsockname()[:2]
        self.id = os.urandom(20)

    def exchange(self, to, method, timeout=30, transaction=None, **arguments):
        transaction = os.urandom(4) if transaction is None else transaction
        self.socket.settimeout(timeout)
        self.socket.sendto(libtorrent.bencode({
            "t": transaction, "y": "q", "q": method, "ro": 1,
            "a": {"id": self.id, **arguments}}), to)
        while True:
            self.raw, sender = self.socket.recvfrom(65536)
            message = libtorrent.bdecode(self.raw)
            if message[b"t"] == transaction:
                assert libtorrent.bencode(message) == self.raw and sender[:2] == to
                return message

    def ask(self, to, method, **arguments):
        """The reply's members, or an error code."""
        message = self.exchange(to, method, **arguments)
        if message[b"y"] == b"e":
            return message[b"e"][0]
        return {key.decode(): value for key, value in message[b"r"].items()}

    def put(self, to, **item):
        """None, or an error code."""
        target = sha1(item["k"] + item.get("salt", b"") if "k" in item
                      else libtorrent.bencode(item["v"]))
        reply = self.ask(to, "put", token=self.ask(to, "get", target=target)["token"], **item)
        return reply if isinstance(reply, int) else None

    def contacts(self, to):
        """How many contacts the node hands out: at most 8."""
        reply = self.ask(to, "find_node", target=self.id)
        return len(reply.get("nodes", b"")) // 26 + len(reply.get("nodes6", b"")) // 38

    def close(self):
        self.socket.close()


class Scripted:
    """A node that replies with `answer(method, arguments)`: more members, or None for silence.

    With `ventriloquist`, replies leave from another port.
    """

    def __init__(self, answer, node_id=None, ventriloquist=False):
        self._own, self._other = Asker(), Asker()
        self._mouth = (self._other if ventriloquist else self._own).socket
        self.endpoint, self.address = self._own.endpoint, address(self._own.endpoint)
        self.id = node_id or self._own.id
        self.entry = self.id + compact(self.endpoint)
        self.queries = []
        self._thread = threading.Thread(target=self._serve, args=[answer], daemon=True)
        self._thread.start()

    def ping(self, to, **envelope):
        self._own.socket.sendto(libtorrent.bencode(
            {"t": "t", "y": "q", "q": "ping", "a": {"id": self.id}, **envelope}), to)

    def _serve(self, answer):
        while True:
            data, sender = self._own.socket.recvfrom(65536)
            if not data:
                return
            query = libtorrent.bdecode(data)
            if query[b"y"] != b"q":
                continue
            self.queries.append(query)
            members = answer(query[b"q"].decode(), {k.decode(): v for k, v in query[b"a"].items()})
            if members is not None:
                self._mouth.sendto(libtorrent.bencode({
                    "t": query[b"t"], "y": "r", "r": {"id": self.id, "token": "t", **members}}),
                    sender)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._other.socket.sendto(b"", self.endpoint)
        self._thread.join()
        self._own.close()
        self._other.close()


class Node(Process):
    """`gyre dht serve`. Leaving it checks that it exits cleanly."""

    def __init__(self, *args, bootstrap=None, host=HOST, port=None, program=GYRE, wrapper=()):
        endpoint = (host, port or free_port())
        through = ["--bootstrap", bootstrap.address] if bootstrap else []
        self._starts = 0
        super().__init__(
            [*wrapper, program, "dht", "serve", "--listen", address(endpoint), *through, *args],
            endpoint)

    def start(self):
        self._starts += 1
        super().start()

    def ready(self):
        return self.log().count(f"listening on {self.address} ") >= self._starts

    @property
    def id(self):
        return bytes.fromhex(self.log().rsplit(f"listening on {self.address} as ", 1)[1][:40])

    def stop(self):
        if self.process.returncode is None:
            self.process.terminate()
            assert self.process.wait(60) == 0, self.log()


class Libtorrent:
    """A libtorrent session that reaches nothing by itself. `stock` keeps its rate limits."""

    def __init__(self, host=HOST, port=None, stock=False, **settings):
        self.endpoint = (host, port or free_port())
        self.address = address(self.endpoint)
        category = libtorrent.alert.category_t
        lifted = {"dht_block_ratelimit": 10_000_000, "dht_upload_rate_limit": 100_000_000}
        self.session = libtorrent.session({
            "listen_interfaces": self.address, "outgoing_interfaces": host,
            "dht_bootstrap_nodes": "", "enable_dht": True,
            "enable_upnp": False, "enable_natpmp": False, "enable_lsd": False,
            "dht_restrict_routing_ips": False, "dht_restrict_search_ips": False,
            "dht_sample_infohashes_interval": 0,
            "alert_mask": category.dht_notification | category.dht_operation_notification,
            **({} if stock else lifted), **settings})
        wait_until(self.session.is_dht_running, "libtorrent's DHT")

    def meet(self, *nodes):
        for node in nodes:
            self.session.add_dht_node(node.endpoint)

    def alert(self, kind, take=lambda alert: True):
        """The first true result of `take` on an alert of that kind."""
        def look():
            alerts = (a for a in self.session.pop_alerts() if isinstance(a, kind))
            return next(filter(None, map(take, alerts)), None)
        return wait_until(look, kind.__name__)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.session = None


def wait_for_contacts(nodes, count):
    with contextlib.closing(Asker(nodes[0].endpoint[0])) as asker:
        for node in nodes:
            wait_until(lambda: asker.contacts(node.endpoint) >= min(count, 8), "nodes to join")


@contextlib.contextmanager
def gyre_swarm(size, *args, **options):
    with contextlib.ExitStack() as stack:
        nodes = [stack.enter_context(Node(*args, **options))]
        nodes += [stack.enter_context(Node(*args, bootstrap=nodes[0], **options))
                  for _ in range(size - 1)]
        wait_for_contacts(nodes, size - 1)
        yield nodes


@contextlib.contextmanager
def libtorrent_swarm(size, host=HOST, **options):
    """Over IPv4 each node has its own address, since libtorrent limits rates by address."""
    with contextlib.ExitStack() as stack:
        nodes = [stack.enter_context(Libtorrent(host if ":" in host else f"127.1.{i}.1", **options))
                 for i in range(size)]
        for node in nodes:
            node.meet(*(other for other in nodes if other is not node))
        for i, node in enumerate(nodes):
            with contextlib.closing(Asker(host if ":" in host else f"127.2.{i}.1")) as asker:
                wait_until(lambda: asker.contacts(node.endpoint) >= min(size - 1, 8), "libtorrent")
        yield nodes


def dht(command, *args, via, **options):
    """Runs `gyre dht COMMAND` through a node and returns its output."""
    return gyre("dht", command, *args, "--bootstrap", via.address, **options).stdout
