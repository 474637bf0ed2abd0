"""Server names through a DNS server of the test's own."""

import socket
import struct
import threading

import pytest

from support.servers import HOST, Memcached, Proxy, wait_until
from support.talk import MemcachedClient


class Resolver(threading.Thread):
    """Gives `address` for every name, or says nothing while that is None."""

    def __init__(self):
        super().__init__(daemon=True)
        self.socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self.socket.bind((HOST, 0))
        self.address, self.questions = None, 0

    def run(self):
        while True:
            query, sender = self.socket.recvfrom(512)
            self.questions += 1
            if address := self.address:
                # RFC 1035, 4.1: a header, the question, and for type A one record of it.
                wants_a = query[-4:-2] == b"\0\1"
                record = struct.pack("!HHHIH", 0xC00C, 1, 1, 0, 4) + socket.inet_aton(address)
                header = query[:2] + struct.pack("!5H", 0x8180, 1, wants_a, 0, 0)
                self.socket.sendto(header + query[12:] + record * wants_a, sender)


@pytest.fixture
def resolver(tmp_path):
    resolver = Resolver()
    resolver.start()
    settings = tmp_path / "resolv.conf"
    settings.write_text("nameserver %s:%d\n" % resolver.socket.getsockname())
    resolver.wrapper = ["unshare", "--map-root-user", "--mount", "sh", "-c",
                        'mount --bind "$0" /etc/resolv.conf && exec "$@"', settings]
    return resolver


def test_a_silent_resolver_holds_up_only_its_own_keys(tmp_path, resolver):
    keys = [f"key{i}" for i in range(40)]
    with Memcached() as known, Memcached() as named, Memcached(host="127.0.0.2", port=named.port):
        nodes = [{"name": "a", "address": known.address},
                 {"name": "b", "address": f"cache.invalid:{named.port}"}]
        with Proxy(tmp_path, nodes, wrapper=resolver.wrapper, timeout=500) as proxy:
            with MemcachedClient(proxy) as client:
                def stored():
                    return sum(client.set(key, "x") is True for key in keys)
                wait_until(lambda: 0 < stored() < len(keys) and resolver.questions)
                resolver.address = HOST
                wait_until(lambda: stored() == len(keys))
                resolver.address = "127.0.0.2"
                named.kill()
                wait_until(lambda: stored() == len(keys))


def test_the_proxy_stops_cleanly_while_a_lookup_is_open(tmp_path, resolver):
    with Proxy(tmp_path, ["cache.invalid:11211"], wrapper=resolver.wrapper, preconnect=True):
        wait_until(lambda: resolver.questions)
