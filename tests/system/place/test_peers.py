"""The profiles against the running programs, on seeded random clusters."""

import ctypes
import http.client
import random
from contextlib import ExitStack

import pymemcache
import pytest

from support.placement import owners, write
from support.program import gyre
from support.servers import HOST, Memcached, Nutcracker, Process, free_port

# In the order of libmemcached's memcached_hash_t.
LIBMEMCACHED_HASHES = ["one_at_a_time", "md5", "crc32", "fnv1_64", "fnv1a_64", "fnv1_32",
                       "fnv1a_32", None, "murmur", "jenkins", "murmur3"]
TWEMPROXY_HASHES = ["one_at_a_time", "md5", "crc16", "crc32", "crc32a", "fnv1_64", "fnv1a_64",
                    "fnv1_32", "fnv1a_32", "hsieh", "murmur", "jenkins"]


def random_keys(rng, count):
    letters = "abcXYZ019:{}é€"
    return list({"".join(rng.choices(letters, k=rng.randint(1, 40))): 0 for _ in range(count)})


def imported(tmp_path, system, source):
    path = tmp_path / "imported.yml"
    path.write_text(gyre("import", "--from", system, source).stdout)
    return path


def test_twemproxy(tmp_path):
    rng = random.Random(1)
    with ExitStack() as stack:
        servers = [stack.enter_context(Memcached(megabytes=16)) for _ in range(7)]
        for turn, hash in enumerate(TWEMPROXY_HASHES * 2):
            chosen = {f"n{10 ** rng.randint(0, 3) + i}x{i}" if turn % 3 else s.address: s
                      for i, s in enumerate(rng.sample(servers, rng.randint(2, 7)))}
            lines = [f"{s.address}:{rng.randint(1, 9)} {name if turn % 3 else ''}"
                     for name, s in chosen.items()]
            settings = {"hash": hash, "distribution": "ketama" if turn < 12 else "modula"}
            if rng.random() < 0.5:
                settings["hash_tag"] = "{}"
            keys = random_keys(rng, 300)
            with Nutcracker(tmp_path, lines, **settings) as peer:
                client = pymemcache.Client(peer.endpoint, allow_unicode_keys=True)
                assert client.set_many(dict.fromkeys(keys, turn), noreply=False) == []
            found = {}
            for name, server in chosen.items():
                held = pymemcache.Client(server.endpoint, allow_unicode_keys=True).get_many(keys)
                found.update({key: name for key, value in held.items() if int(value) == turn})
            path = imported(tmp_path, "twemproxy", peer.path)
            assert owners(path, keys) == [found[k] for k in keys]


def libmemcached_owners(servers, distribution, hash, keys):
    hash_behavior, ketama, ketama_weighted, ketama_hash = 2, 3, 16, 17
    library = ctypes.CDLL("libmemcached.so.11")
    library.memcached_create.restype = ctypes.c_void_p
    client = ctypes.c_void_p(library.memcached_create(None))
    behaviors = {"modula": {}, "ketama": {ketama: 1}, "ketama_weighted": {ketama_weighted: 1}}
    number = LIBMEMCACHED_HASHES.index(hash)
    settings = {**behaviors[distribution], hash_behavior: number, ketama_hash: number}
    for flag, value in settings.items():
        assert library.memcached_behavior_set(client, flag, ctypes.c_uint64(value)) == 0
    for host, port, weight in servers:
        assert library.memcached_server_add_with_weight(client, host.encode(), port, weight) == 0
    found = [library.memcached_generate_hash(client, key, ctypes.c_size_t(len(key)))
             for key in map(str.encode, keys)]
    library.memcached_free(client)
    return ["%s:%d" % servers[index][:2] for index in found]


@pytest.mark.parametrize("distribution", ["modula", "ketama", "ketama_weighted"])
def test_libmemcached(tmp_path, distribution):
    rng = random.Random(distribution)
    for hash in filter(None, LIBMEMCACHED_HASHES):
        # A weight above 1 would switch libmemcached's ketama to the weighted ring.
        heaviest = 1 if distribution == "ketama" else rng.choice([1, 5, 1000])
        servers = [(f"127.0.{rng.randint(0, 255)}.{i + 1}", rng.choice([11211, 7000]),
                    rng.randint(1, heaviest)) for i in range(rng.choice([2, 9, 25, 47, 100]))]
        nodes = [{"address": f"{host}:{port}", "weight": weight} for host, port, weight in servers]
        path = write(tmp_path, nodes, algorithm="libmemcached", hash=hash,
                     distribution=distribution)
        keys = random_keys(rng, 1000)
        assert owners(path, keys) == libmemcached_owners(servers, distribution, hash, keys), hash


@pytest.mark.parametrize("method", ["consistent", ""])
@pytest.mark.parametrize("seed", range(3))
def test_nginx(tmp_path, method, seed):
    rng = random.Random(seed)
    front = free_port()
    addresses = [f"127.0.0.{rng.randint(1, 200)}:{free_port()}" for _ in range(rng.randint(4, 12))]
    servers = [f"server {address} weight={rng.randint(1, 5)}{' down' * (i % 6 == 3)};"
               for i, address in enumerate(addresses + addresses[:1])]
    kinds = "client_body proxy fastcgi uwsgi scgi".split()
    config = tmp_path / "nginx.conf"
    config.write_text("\n".join([
        f"daemon off; master_process off; pid {tmp_path}/pid; events {{}} http {{ access_log off;",
        *(f"{kind}_temp_path {tmp_path};" for kind in kinds),
        f"upstream pool {{ hash $http_key {method};", *servers, "}",
        *(f"server {{ listen {address}; return 200 {address}; }}" for address in addresses),
        f"server {{ listen {HOST}:{front}; location / {{ proxy_pass http://pool; }} }} }}"]))
    keys = random_keys(rng, 300)
    with Process(["/usr/sbin/nginx", "-e", "stderr", "-c", config], (HOST, front)):
        client = http.client.HTTPConnection(HOST, front)
        found = []
        for key in keys:
            client.request("GET", "/", headers={"Key": key.encode()})
            found.append(client.getresponse().read().decode())
    names = owners(imported(tmp_path, "nginx", config), keys)
    assert [name.split("#")[0] for name in names] == found
