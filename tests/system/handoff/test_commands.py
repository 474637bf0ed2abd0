"""While keys are moving, every command answers as a lone server does."""

import base64
import random
import re

import redis

from support.handoff import Control, warm_pool
from support.program import gyre
from support.servers import Memcached, Redis, wait_until
from support.traffic import Failure, Wire, keys_on, resp

CLAIM_FLAGS = int.from_bytes(b"gyre", "big")
MEMCACHED = [
    "get K", "gets K", "mg K", "mg K v", "mg K s v f k O1", "mg K k O2 t", "gat 0 K", "gats 0 K",
    "set K 3 0 1|5", "add K 4 0 1|6", "replace K 5 0 1|7", "append K 0 0 1|8", "prepend K 0 0 1|9",
    "cas K 6 0 1 99999|1", "incr K 2", "decr K 1", "touch K 0", "touch K -1", "delete K",
    "ms K 1 F7 k|2", "ms K 1 ME O3|3", "ms K 1 MR F8 O4 k|4", "ms K 1 MA|5", "ms K 1 MP k|6",
    "ms K 1 C99999|7", "md K k O5", "md K C99999", "ma K v", "ma K MD D3 v", "ma K N0 J40 v",
    "mg K T0 v f", "mg K N0 v", "set K 0 0 4|text",
]


def moving(pool, names):
    owners = gyre("locate", pool.proxy.path, "--hex", *(name.hex() for name in names)).stdout
    return [name for name, line in zip(names, owners.splitlines())
            if line.endswith(pool.servers[3].address)]


def enter_move(pool):
    pool.proxy.hang_up()
    for server in pool.servers[:3]:
        with Control(server) as control:
            control.wait_for("move")


def plain(reply):
    """Without the CAS token, and without the flags of a miss, which versions differ on."""
    if isinstance(reply, dict):
        return {key: item[:2] for key, item in reply.items()}
    return re.sub(rb"^EN .*", b"EN", reply) if isinstance(reply, bytes) else reply


def test_memcached_commands_on_keys_that_are_old_new_absent_or_claimed(tmp_path):
    with warm_pool(tmp_path, "memcached", handoff_rate=1) as pool, Memcached() as lone:
        pool.proxy.write(pool.servers, {"version": 2})
        keys = moving(pool, [b"k%d" % i for i in range(1200)])
        odd = [b"%s%d" % (start, i) for i in range(40)
               for start in (b"with space\n\0", "é%".encode(), b"x" * 248)]
        store_odd = [b"set %s 9 0 1\r\nv\r\n" % key if len(key) > 200
                     else b"ms %s 1 b F9\r\nv\r\n" % base64.b64encode(key) for key in odd]
        with pool.traffic.wire() as ours, Wire("memcached", lone.endpoint) as theirs, \
                Wire("memcached", pool.servers[3].endpoint) as new:
            def compare(requests):
                for request, a, b in zip(requests, ours.ask(requests), theirs.ask(requests)):
                    assert plain(a) == plain(b), request

            def requests(templates, key):
                return [text.encode().replace(b"K", key).replace(b"|", b"\r\n") + b"\r\n"
                        for text in templates]

            cases = [(template, state) for template in MEMCACHED for state in range(4)]
            for key, (_, state) in zip(keys, cases):
                compare(requests(["set K 1 0 2|10"] * (state % 2), key))
            compare(store_odd)
            enter_move(pool)
            for key, (template, state) in zip(keys, cases):
                if state >= 2:
                    new.ask(requests([f"add K {CLAIM_FLAGS} 2 5|claim"], key))
                compare(requests([template, "mg K v f t"], key))
            rng = random.Random(1)
            for key in keys[len(cases):][:40]:
                # A stub from `mg N` shows who has looked at it.
                templates = [text for text in MEMCACHED if "mg K N" not in text]
                compare(requests(rng.choices(templates, k=30), key))
            compare(requests(["set K 0 0 1|1"], keys[0]))
            assert isinstance(ours.ask(requests(["delete K 5"], keys[0]))[0], Failure)
            compare(requests(["get K"], keys[0]))
            assert isinstance(ours.ask([b"flush_all\r\n"])[0], Failure)
            assert pool.proxy.status()["phase"] == "move"

            pool.proxy.reload(handoff_rate=0)
            pool.wait_for_version(2)
            compare([b"get %s\r\n" % key if len(key) > 200
                     else b"mg %s b v f\r\n" % base64.b64encode(key) for key in odd])
            assert set(odd) & set(keys_on(pool.servers[3])) == set(moving(pool, odd))


def test_redis_types_transactions_and_scripts_while_their_keys_move(tmp_path):
    with warm_pool(tmp_path, "redis", keys=0, handoff_rate=1, cluster={"hash_tag": "{}"}) as pool, \
            Redis() as lone:
        pool.proxy.write(pool.servers, {"version": 2})
        tags = [tag.decode() for tag in moving(pool, [b"{%d}" % i for i in range(600)])]
        before = ["ZADD Ta 1 x 2 y", "XADD Tb 1-1 f v", "PFADD Tc x y", "SADD Td x", "SADD Te y",
                  "SET Tf 5", "HSET Tg f v", "RPUSH Th x y"]
        during = [["ZINCRBY Ta 2 x"], ["ZSCORE Ta y"], ["XADD Tb 2-1 f w", "XLEN Tb"],
                  ["PFCOUNT Tc"], ["SINTERCARD 2 Td Te"], ["SUNIONSTORE Tz Td Te"],
                  ["RENAME Tf Tz", "GET Tz", "GET Tf"], ["LMOVE Th Tz LEFT LEFT"], ["HGETALL Tg"],
                  ["MULTI", "INCR Tf", "HGET Tg f", "EXEC"], ["GET Tg"], ["TYPE Tz"],
                  ["WATCH Tf", "GET Tf", "MULTI", "INCR Tf", "EXEC"], ["MGET Tf Tz"],
                  ["EVAL return(redis.call('incr',KEYS[1])) 1 Tf"], ["DEL Ta Tz Tb"]]
        with pool.traffic.wire() as ours, Wire("redis", lone.endpoint) as theirs:
            def compare(commands, tag):
                requests = [resp(*(tag + word[1:] if len(word) == 2 and word[0] == "T" else word
                                   for word in command.split())) for command in commands]
                assert ours.ask(requests) == theirs.ask(requests), commands

            for tag in tags:
                compare(before, tag)
            enter_move(pool)
            for commands, tag in zip(during, tags):
                compare(commands, tag)
            ours.sock.sendall(resp("HELLO", 3) + resp("ECHO", "hello is over"))
            while ours.line() != b"hello is over":
                pass
            ours.sock.sendall(resp("HGETALL", tags[-1] + "g") + resp("GET", tags[-1] + "z"))
            assert [ours.line() for _ in range(6)] == [b"%1", b"$1", b"f", b"$1", b"v", b"_"]
            assert pool.proxy.status()["phase"] == "move"

        pool.proxy.reload(handoff_rate=0)
        wait_until(lambda: pool.proxy.status()["phase"] in ("drain", "stable"), "the move to end")
        expected, new = redis.Redis(port=lone.port), redis.Redis(port=pool.servers[3].port)
        for key in expected.keys():
            assert new.execute_command("TYPE", key) == expected.execute_command("TYPE", key)
