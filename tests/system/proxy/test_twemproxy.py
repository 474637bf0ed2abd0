"""Standing in for twemproxy: its file, its flags, its statistics and its placement."""

import json
import os
import signal
import stat
from pathlib import Path

import pytest

from support.program import gyre
from support.servers import HOST, Gyre, Memcached, Nutcracker, Redis, accepts, free_port
from support.servers import wait_until, write_nutcracker_file
from support.talk import CLIENTS, Connection, MemcachedClient, RedisClient, servers_of

ITEMS = {f"user:{{{i % 97}}}:é{i}": b"%d" % i for i in range(600)}


def in_place_of(peer, stats_port=None):
    peer.stop()
    return Gyre(["-c", peer.path, "-s", stats_port or free_port()], peer.endpoint)


@pytest.mark.parametrize("protocol, settings, named", [
    ("memcached", {}, False),
    ("memcached", {"hash": "murmur", "distribution": "modula"}, True),
    ("redis", {"hash": "md5", "hash_tag": "{}", "redis": True, "redis_db": 2}, True),
    ("redis", {"hash": "crc16", "redis": True, "server_connections": 3, "preconnect": True}, False),
])
def test_finds_every_key_that_twemproxy_stored(tmp_path, protocol, settings, named):
    with servers_of(protocol, 4) as servers:
        lines = [f"{server.address}:{i + 1}" + f" shard{i}" * named
                 for i, server in enumerate(servers)]
        with Nutcracker(tmp_path, lines, **settings) as peer:
            with CLIENTS[protocol](peer) as client:
                client.set_all(ITEMS)
            with in_place_of(peer) as proxy, CLIENTS[protocol](proxy) as client:
                assert client.get_all(ITEMS) == ITEMS


def test_host_names_ipv6_and_unix_sockets(tmp_path):
    with Memcached() as named, Memcached(host="::1") as six, Memcached(path=tmp_path / "m") as unix:
        lines = [f"localhost:{named.port}:1", f"::1:{six.port}:1", f"{unix.address}:1"]
        with Nutcracker(tmp_path, lines) as peer:
            with MemcachedClient(peer) as client:
                client.set_all(ITEMS)
            with in_place_of(peer) as proxy, MemcachedClient(proxy) as client:
                assert client.get_all(ITEMS) == ITEMS
                named.kill()
                named.start()
                wait_until(lambda: all([client.set(f"again{i}", "1") for i in range(30)]))


def test_several_pools_on_each_kind_of_socket(tmp_path):
    path, unix, six = tmp_path / "nutcracker.yml", tmp_path / "gyre.sock", ("::1", free_port())
    with Memcached() as memcached, Redis() as redis:
        path.write_text(
            f"alpha:\n  listen: {unix} 0640\n  servers:\n  - {memcached.address}:1\n"
            f"beta:\n  servers: [\"{redis.address}:1 one\"]\n  listen: \"::1:{six[1]}\"\n"
            "  redis: true\n  tcpkeepalive: true\n  reuseport: true\n  backlog: 64\n")
        with Gyre(["-c", path, "-s", free_port()], unix) as proxy:
            proxy.kill()  # This leaves the socket's file behind.
            proxy.start()
            wait_until(lambda: accepts(six))
            assert stat.S_IMODE(unix.stat().st_mode) == 0o640
            with MemcachedClient(unix) as one, RedisClient(six) as other:
                assert one.set("a", "1") and other.get("a") is None
            assert "Address already in use" in gyre("proxy", path, status=1).stderr
        assert not unix.exists()


def test_random_distribution_spreads_one_key(tmp_path):
    path, port = tmp_path / "nutcracker.yml", free_port()
    with servers_of("memcached", 2) as servers:
        write_nutcracker_file(path, servers, port, distribution="random")
        with Gyre([path], (HOST, port)) as proxy, MemcachedClient(proxy) as client:
            assert all([client.set("a", "1") for _ in range(64)])
        for server in servers:
            with MemcachedClient(server) as direct:
                assert direct.get("a") == b"1"


def test_the_statistics_port_says_what_twemproxys_does(tmp_path):
    def after_load(proxy, port):
        def read():
            with Connection((HOST, port)) as stats:
                found = json.loads(stats.rest())
            return sum(found["pool"][name]["responses"] for name in "ab") == 1200 and found
        with MemcachedClient(proxy) as client:
            client.set_all(ITEMS)
            client.get_all(ITEMS)
            return wait_until(read)

    with servers_of("memcached", 2) as servers:
        lines = [f"{server.address}:1 {name}" for server, name in zip(servers, "ab")]
        with Nutcracker(tmp_path, lines, args=["-i", 20]) as peer:
            theirs = after_load(peer, peer.stats_port)
            with in_place_of(peer, peer.stats_port) as proxy:
                ours = after_load(proxy, peer.stats_port)
    assert list(ours) == list(theirs)
    assert list(ours["pool"]) == list(theirs["pool"])
    assert ours["pool"]["a"] == theirs["pool"]["a"]


def test_daemon_flags(tmp_path):
    path, log, pid_file = (tmp_path / name for name in ["nutcracker.yml", "log", "pid"])
    port = free_port()
    with Memcached() as server:
        write_nutcracker_file(path, [server], port)
        flags = ["-d", "-c", path, "-o", log, "-p", pid_file, "-s", free_port(), "-a", HOST,
                 "-i", 1000, "-m", 512, "-v", 5]
        assert gyre("proxy", *flags).stderr == ""
        pid = int(pid_file.read_text())
        try:
            with MemcachedClient((HOST, port)) as client:
                assert client.set("a", "1")
            assert "Address already in use" in gyre("proxy", *flags, status=1).stderr
            log.rename(tmp_path / "rotated")
            os.kill(pid, signal.SIGHUP)
            wait_until(lambda: log.exists() and "reload done" in log.read_text())
        finally:
            os.kill(pid, signal.SIGTERM)
        wait_until(lambda: not pid_file.exists() and not accepts((HOST, port)))
    assert "server_timedout" in gyre("proxy", "-D").stdout


GOOD = "pool:\n  listen: 127.0.0.1:22121\n  servers:\n   - 127.0.0.1:11211:1\n"


@pytest.mark.parametrize("text", [
    GOOD, GOOD.replace("\n", "  \r\n"), "\ufeff" + GOOD, GOOD.rstrip(), "---\n# a note\n" + GOOD,
    GOOD + "  redis: True\n  hash_tag: '::'\n  timeout: '400'\n", GOOD.replace("   - ", "  - "),
    GOOD.replace("pool", "nodes") + "  redis: true\n  redis_auth:\n",
    GOOD + "  hash: FNV1A_32\n  handoff: Cold\n  workers: 2\n",
])
def test_files_as_people_save_them_load(tmp_path, text):
    (tmp_path / "n.yml").write_bytes(text.encode())
    assert "syntax is ok" in gyre("proxy", "-t", "-c", tmp_path / "n.yml").stderr


@pytest.mark.parametrize("text, line, cause", [
    ("", 1, "no pool"),
    ("pool: 5\n", 1, "should be a pool"),
    (GOOD + "  protocol: redis\n", 5, "redis: true"),
    (GOOD + "  timeuot: 5\n", 5, 'did you mean "timeout"'),
    (GOOD + "  timeout: soon\n", 5, "timeout"),
    (GOOD + "  redis: maybe\n", 5, "redis"),
    (GOOD + "  hash: sha9\n", 5, "sha9"),
    (GOOD + "  hash_tag: '{'\n", 5, "hash_tag"),
    (GOOD + "  redis_auth: x\n", 5, "memcached pool"),
    (GOOD + "  server_connections: 0\n", 5, "server_connections"),
    (GOOD + "   - 127.0.0.1:11212\n", 5, "host:port:weight"),
    (GOOD + "   - 127.0.0.1:11212:0\n", 5, "weight of 1"),
    (GOOD + "   - 127.0.0.1:99999:1\n", 5, "not a server"),
    (GOOD + "   - 127.0.0.1:11211:1\n", 5, "127.0.0.1"),
    (GOOD + GOOD.replace("pool", "other"), 6, "uses 127.0.0.1:22121 already"),
    (GOOD.replace(":22121", ""), 2, "not an address"),
    ("pool:\n  listen: 127.0.0.1:1\n  servers:\n", 3, "servers is empty"),
    ("pool:\n  servers: [a:1:1]\n", 1, "needs `listen`"),
])
def test_a_bad_file_gets_its_line_and_cause(tmp_path, text, line, cause):
    path = Path(tmp_path / "n.yml")
    path.write_text(text)
    said = gyre("proxy", "-t", "-c", path, status=1).stderr
    assert f"{path}:{line}: " in said and cause in said
