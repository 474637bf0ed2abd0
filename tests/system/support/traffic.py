"""Mixed load whose every reply is checked against a model, for either protocol.

    traffic = Traffic("redis", [proxy.endpoint for proxy in proxies], keys=10000)
    traffic.fill()
    with traffic.running():
        ...                  # resize
    traffic.verify()

Each client thread has keys of its own and sends each batch through another proxy; a few counters
are shared. A key's model is the set of states that it may be in, just one unless a write failed.
Set `tolerant` while errors and lost connections are expected, and `lossy` once keys may vanish.
"""

import random
import threading
import time
from contextlib import contextmanager
from urllib.parse import unquote_to_bytes

from support.program import gyre
from support.servers import connect, wait_until

COUNTERS = [b"counter:%d" % i for i in range(16)]
# The longest is past the 30 days at which memcached reads a time to live as a date.
LIFETIMES = (0, 0, 3600, 40 * 86400)
BATCH = 16


class Failure(str):
    """An error reply, or a lost connection."""


class Wire:
    """A connection that sends a batch and reads each reply as a Python value."""

    def __init__(self, protocol, endpoint, timeout=60):
        self.sock = connect(endpoint, timeout)
        self.file = self.sock.makefile("rb")
        self.read = self._redis if protocol == "redis" else self._memcached

    def ask(self, requests):
        self.sock.sendall(b"".join(requests))
        return [self.read() for _ in requests]

    def close(self):
        self.file.close()
        self.sock.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def line(self):
        line = self.file.readline()
        if not line.endswith(b"\n"):
            raise ConnectionError("the connection was closed")
        return line.rstrip(b"\r\n")

    def _data(self, size):
        data = self.file.read(int(size) + 2)
        if len(data) != int(size) + 2:
            raise ConnectionError("the connection was closed")
        return data[:-2]

    def _memcached(self):
        """Values come as {key: (value, flags, token)}, and a meta value as (line, value)."""
        line, values = self.line(), {}
        while line.startswith(b"VALUE "):
            _, key, flags, size, *token = line.split()
            values[key] = (self._data(size), int(flags), *token)
            line = self.line()
        if line.startswith(b"VA "):
            return line, self._data(line.split()[1])
        if line.startswith((b"SERVER_ERROR", b"CLIENT_ERROR", b"ERROR")):
            return Failure(line.decode())
        return values if line == b"END" else line

    def _redis(self):
        line = self.line()
        kind, rest = line[:1], line[1:]
        if kind == b"$":
            return None if rest == b"-1" else self._data(rest)
        if kind == b"*":
            return None if rest == b"-1" else [self._redis() for _ in range(int(rest))]
        return int(rest) if kind == b":" else Failure(rest.decode()) if kind == b"-" else rest


def resp(*args):
    args = [arg if isinstance(arg, bytes) else str(arg).encode() for arg in args]
    return b"*%d\r\n" % len(args) + b"".join(b"$%d\r\n%s\r\n" % (len(arg), arg) for arg in args)


def expiry(lifetime):
    return int(time.time()) + lifetime if lifetime else 0


class MemcachedModel:
    """A state is None or (value, flags, Unix expiry)."""

    def store(self, name, key, state, token=b""):
        value, flags, expires = state
        return b"%s %s %d %d %d%s\r\n%s\r\n" % (name, key, flags, expires, len(value), token, value)

    def initial(self, key, number):
        state = (b"%d" % number, number % 65536, expiry(LIFETIMES[number % 4]))
        return [self.store(b"set", key, state)], state

    def many(self, keys):
        return b"get %s\r\n" % b" ".join(keys), lambda reply: [reply.get(key) for key in keys]

    def shown(self, state):
        return state and state[:2]

    def count(self, key):
        return b"incr %s 1\r\n" % key

    def action(self, key, rng):
        """Returns a request and a function from a state to its possible (reply, next state)s."""
        new = (b"%d" % rng.randrange(1, 10**6), rng.getrandbits(32) | 2,
               expiry(rng.choice(LIFETIMES)))
        kind = rng.choice("get get mg set add replace delete append incr touch gat".split())
        if kind in ("get", "gat"):
            request = b"get %s\r\n" % key if kind == "get" else b"gat %d %s\r\n" % (new[2], key)
            return request, lambda s: [
                ({key: s[:2]}, s if kind == "get" else (*s[:2], new[2])) if s else ({}, s)]
        if kind == "mg":
            return b"mg %s v O7\r\n" % key, lambda s: (
                [((b"VA %d O7" % len(s[0]), s[0]), s)] if s else [(b"EN", s), (b"EN O7", s)])
        if kind == "delete":
            return b"delete %s\r\n" % key, lambda s: [(b"DELETED" if s else b"NOT_FOUND", None)]
        if kind == "touch":
            return b"touch %s %d\r\n" % (key, new[2]), lambda s: [
                (b"TOUCHED", (*s[:2], new[2])) if s else (b"NOT_FOUND", s)]
        if kind == "incr":
            return self.count(key), lambda s: [
                (b"%d" % (int(s[0]) + 1), (b"%d" % (int(s[0]) + 1), *s[1:])) if s
                else (b"NOT_FOUND", s)]
        if kind == "append":
            return self.store(b"append", key, (b"7", 0, 0)), lambda s: [
                (b"STORED", (s[0] + b"7", *s[1:])) if s else (b"NOT_STORED", s)]
        return self.store(kind.encode(), key, new), lambda s: [
            (b"STORED", new) if kind == "set" or bool(s) == (kind == "replace")
            else (b"NOT_STORED", s)]

    def inspect(self, key):
        return [b"mg %s v f t\r\n" % key]

    def matches(self, state, replies):
        if not state or not isinstance(replies[0], tuple):
            return not state and replies[0] == b"EN"
        (_, _, flags, ttl), value = replies[0][0].split(), replies[0][1]
        return (value, int(flags[1:])) == state[:2] and expires_at(state[2], int(ttl[1:]))


def expires_at(expected, ttl):
    # A server's clock ticks once a second, and each move may add to that.
    return ttl == -1 if expected == 0 else abs(time.time() + ttl - expected) < 20


class RedisModel:
    """A key's last digit gives its type. A state is None or (value, Unix expiry), with tuples for
    lists, and frozen sets for sets and for the fields of hashes."""

    @staticmethod
    def type_of(key):
        return {b"0": "hash", b"1": "list", b"2": "set"}.get(key[-1:], "string")

    def initial(self, key, number):
        value, expires = b"%d" % number, expiry(LIFETIMES[number % 4])
        command, state = {
            "string": (["SET", key, value], value),
            "hash": (["HSET", key, value, 1], frozenset([value])),
            "list": (["RPUSH", key, value], (value,)),
            "set": (["SADD", key, value], frozenset([value])),
        }[self.type_of(key)]
        return [resp(*command)] + [resp("EXPIREAT", key, expires)] * bool(expires), (state, expires)

    def many(self, keys):
        return resp("MGET", *keys), lambda reply: reply

    def shown(self, state):
        return state[0] if state and isinstance(state[0], bytes) else None

    def count(self, key):
        return resp("INCR", key)

    def action(self, key, rng):
        new, expires, kind = b"%d" % rng.randrange(1, 10**6), expiry(3600), rng.randrange(10)

        def change(request, empty, step):
            def outcomes(state):
                reply, value = step(state[0] if state else empty)
                return [(reply, (value, state[1] if state else 0) if value else None)]
            return resp(*request), outcomes
        if kind == 0:
            return resp("DEL", key), lambda s: [(int(bool(s)), None)]
        if kind == 1:
            return resp("EXPIREAT", key, expires), lambda s: [(int(bool(s)), s and (s[0], expires))]
        type_ = self.type_of(key)
        if type_ == "list":
            return change(*(
                (["RPUSH", key, new], (), lambda v: (len(v) + 1, (*v, new))) if kind < 5
                else (["LPOP", key], (), lambda v: (v[0] if v else None, v[1:])) if kind < 7
                else (["LRANGE", key, 0, -1], (), lambda v: (list(v), v))))
        if type_ != "string":
            add = ["SADD", key, new] if type_ == "set" else ["HSET", key, new, 1]
            size = ["SCARD" if type_ == "set" else "HLEN", key]
            return (change(add, frozenset(), lambda v: (int(new not in v), v | {new})) if kind < 6
                    else change(size, frozenset(), lambda v: (len(v), v)))
        if kind < 4:
            return resp("SET", key, new), lambda s: [(b"OK", (new, 0))]
        return change(*{
            4: (["SETNX", key, new], b"", lambda v: (int(not v), v or new)),
            5: (["APPEND", key, 7], b"", lambda v: (len(v) + 1, v + b"7")),
            6: (["INCR", key], b"0", lambda v: (int(v) + 1, b"%d" % (int(v) + 1))),
        }.get(kind, (["GET", key], None, lambda v: (v, v))))

    def inspect(self, key):
        read = {"string": ["GET", key], "hash": ["HKEYS", key], "list": ["LRANGE", key, 0, -1],
                "set": ["SMEMBERS", key]}[self.type_of(key)]
        return [resp(*read), resp("TTL", key)]

    def matches(self, state, replies):
        if not state or not replies[0] or isinstance(replies[0], Failure):
            return not state and replies[1] == -2
        return type(state[0])(replies[0]) == state[0] and expires_at(state[1], replies[1])


class Traffic:
    def __init__(self, protocol, endpoints, keys=10000, clients=3, pause=0.002, grace=6):
        """A failed write may land for `grace` seconds. `endpoints` may be changed at any time."""
        self.protocol, self.endpoints = protocol, list(endpoints)
        self.model = RedisModel() if protocol == "redis" else MemcachedModel()
        self.keys = [b"key:%d" % i for i in range(keys)]
        self.clients, self.pause, self.grace = clients, pause, grace
        self._tolerant, self._mishaps, self.lossy = False, 0, False
        self.states, self.resting = {}, {}
        self.counts = {key: [] for key in COUNTERS}
        self.doubtful_counts = []
        self.batches, self.errors, self.wrong = 0, [], []
        self.swaps = 0
        self._stop = threading.Event()

    @property
    def tolerant(self):
        return self._tolerant

    @tolerant.setter
    def tolerant(self, value):
        # Clients then connect anew, or they would find a connection dead only after it is unset.
        self._mishaps += self._tolerant and not value
        self._tolerant = value

    def wire(self, endpoint=None):
        return Wire(self.protocol, endpoint or self.endpoints[0])

    def fill(self):
        zero = (resp("SET", key, 0) if self.protocol == "redis" else b"set %s 0 0 1\r\n0\r\n" % key
                for key in COUNTERS)
        requests = list(zero)
        for number, key in enumerate(self.keys, 1):
            more, state = self.model.initial(key, number)
            requests += more
            self.states[key] = {state}
        with self.wire() as wire:
            for start in range(0, len(requests), 1000):
                replies = wire.ask(requests[start:start + 1000])
                assert set(replies) <= {b"STORED", b"OK", 1}, set(replies)

    @contextmanager
    def running(self):
        self._stop.clear()
        threads = [threading.Thread(target=self._client, args=(i,)) for i in range(self.clients)]
        for thread in threads:
            thread.start()
        try:
            self.wait_for_more()
            yield self
            self.wait_for_more()
        finally:
            self._stop.set()
            for thread in threads:
                thread.join()
        self.check()

    def wait_for_more(self, batches=20):
        goal = self.batches + batches
        wait_until(lambda: self.batches >= goal or self.wrong, "traffic")
        self.check()

    def check(self):
        assert not self.wrong, f"{len(self.wrong)} wrong answers: {self.wrong[:5]}"

    def verify(self, endpoint=None):
        """Reads every key back, with its flags and time to live."""
        with self.wire(endpoint) as wire:
            for start in range(0, len(self.keys), 500):
                asked = {key: self.model.inspect(key) for key in self.keys[start:start + 500]}
                replies = iter(wire.ask([request for some in asked.values() for request in some]))
                for key, requests in asked.items():
                    got = [next(replies) for _ in requests]
                    assert any(self.model.matches(state, got) for state in self._possible(key)), (
                        key, got, self.states[key])
            for key, seen in self.counts.items():
                if not self.lossy:
                    seen.append(int(wire.ask([self.model.count(key)])[0]))
                    assert len(set(seen)) == len(seen), f"{key} lost an increment"
                    assert 0 <= seen[-1] - len(seen) <= self.doubtful_counts.count(key), key

    def _possible(self, key):
        return self.states[key] | {None} if self.lossy else self.states[key]

    def _client(self, number):
        rng, wires = random.Random(f"{number} {self.batches}"), {}
        own = self.keys[number::self.clients]
        try:
            while not self._stop.wait(self.pause) and not self.wrong:
                # A few keys are hot, so that they are in use just as they move.
                keys = {rng.choice(own if rng.random() < 0.5 else own[:64]) for _ in range(BATCH)}
                keys = [key for key in keys if self.resting.get(key, 0) < time.monotonic()]
                self._batch(lambda requests: self._ask(wires, rng, requests), rng, keys)
                self.batches += 1
        except Exception as error:
            self.wrong.append(repr(error))
            raise
        finally:
            for wire in wires.values():
                wire.close()

    def _ask(self, wires, rng, requests):
        endpoint, tolerant = rng.choice(self.endpoints), self.tolerant
        if endpoint in wires and wires[endpoint].mishaps != self._mishaps:
            wires.pop(endpoint).close()
        try:
            if endpoint not in wires:
                wires[endpoint] = self.wire(endpoint)
                wires[endpoint].mishaps = self._mishaps
        except OSError as error:
            self._failed(tolerant, repr(error))
            return []
        try:
            replies = wires[endpoint].ask(requests)
        except OSError as error:
            wires.pop(endpoint).close()
            replies = [Failure(repr(error))] * len(requests)
        for request, reply in zip(requests, replies):
            if isinstance(reply, Failure):
                self._failed(tolerant, (request, reply))
        return replies

    def _failed(self, tolerant, what):
        (self.errors if tolerant or self.tolerant else self.wrong).append(what)

    def _batch(self, ask, rng, keys):
        # Some keys come twice, since a pipeline must keep their order.
        actions = [(key, *self.model.action(key, rng)) for key in keys + keys[:2]]
        counter, tolerant = rng.choice(COUNTERS), self.tolerant
        read, split = self.model.many(keys or [b"absent"])
        replies = ask([request for _, request, _ in actions] + [read, self.model.count(counter)])
        if not replies:
            return
        for (key, request, outcomes), reply in zip(actions, replies):
            self._learn(key, request, outcomes, reply, tolerant)
        if not isinstance(replies[-2], Failure):
            for key, shown in zip(keys, split(replies[-2])):
                # A multi-get leaves out the keys that failed.
                if shown is not None or not (tolerant or self.tolerant):
                    self._learn(key, read, lambda s: [(self.model.shown(s), s)], shown, tolerant)
        if isinstance(replies[-1], Failure):
            self.doubtful_counts.append(counter)
        elif not self.lossy:
            self.counts[counter].append(int(replies[-1]))
        if self.protocol == "memcached" and keys and keys[0] not in self.resting:
            self._swap(ask, rng, keys[0])

    def _swap(self, ask, rng, key):
        """gets, then cas through any proxy, twice with the same token."""
        got = ask([b"gets %s\r\n" % key])
        if not got or isinstance(got[0], Failure) or key not in got[0]:
            return
        new = (b"%d" % rng.randrange(1, 10**6), 5, 0)
        request = self.model.store(b"cas", key, new, b" " + got[0][key][2])
        replies = ask([request, request])
        self.swaps += replies[:1] == [b"STORED"]
        if replies[:2] == [b"STORED"] * 2:
            self.wrong.append((key, "one token worked twice"))
        for reply in replies:
            self._learn(key, request, lambda s: [(b"STORED", new), (b"EXISTS", s)] if s
                        else [(b"NOT_FOUND", s)], reply, self.tolerant)

    def _learn(self, key, request, outcomes, reply, tolerant):
        states = self._possible(key)
        if isinstance(reply, Failure) or self.resting.get(key, 0) > time.monotonic():
            self.states[key] = states | {after for state in states for _, after in outcomes(state)}
            if isinstance(reply, Failure):
                self.resting[key] = time.monotonic() + self.grace
            return
        if (tolerant or self.tolerant) and reply == {}:  # A failed get may look like a miss.
            self.states[key] = states | {after for state in states for _, after in outcomes(state)}
            return
        self.states[key] = {
            after for state in states for said, after in outcomes(state) if said == reply}
        if not self.states[key]:
            self.wrong.append((request, reply, states))


def keys_on(server):
    """The clients' keys that a server holds."""
    with Wire(server.protocol, server.endpoint) as wire:
        if server.protocol == "redis":
            keys = wire.ask([resp("KEYS", "*")])[0]
        else:
            def listing():
                wire.sock.sendall(b"lru_crawler metadump hash\r\n")
                lines = [wire.line()]
                while not lines[-1].startswith((b"END", b"BUSY")):
                    lines.append(wire.line())
                return lines[-1] == b"END" and lines
            keys = [unquote_to_bytes(line.split()[0][4:])
                    for line in wait_until(listing, "a listing") if line.startswith(b"key=")]
    return [key for key in keys if not key.startswith(b"__gyre:")]


def assert_no_strays(servers, cluster_file):
    """Each server holds only the keys that the file gives it. Nodes must be known by address."""
    for server in servers:
        keys = keys_on(server)
        if keys:
            owners = gyre("locate", cluster_file, input=b"\n".join(keys).decode()).stdout
            strays = [line for line in owners.splitlines() if line.split("\t")[1] != server.address]
            assert not strays, f"{len(strays)} keys were left on {server.address}: {strays[:3]}"
