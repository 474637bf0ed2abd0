"""What `gyre dht serve` answers on the wire."""

import contextlib
import os
import socket

import libtorrent
import pytest

from support.dht import Asker, Key, Node, Scripted, address, compact, gyre_swarm, sha1
from support.servers import free_port, wait_until


@pytest.fixture(scope="module")
def swarm():
    with gyre_swarm(3, "--rate-limit", 0) as nodes:
        yield nodes


@pytest.fixture
def node(swarm):
    return swarm[0].endpoint


@pytest.fixture
def asker():
    with contextlib.closing(Asker()) as made:
        yield made


@pytest.mark.parametrize("transaction", [b"", b"x", b"\0" * 300])
def test_a_reply_holds_exactly_what_it_should(swarm, node, asker, transaction):
    assert asker.exchange(node, "ping", transaction=transaction) == {
        b"t": transaction, b"y": b"r", b"v": b"GY01", b"ip": compact(asker.endpoint),
        b"r": {b"id": swarm[0].id}}


@pytest.mark.parametrize("want, keys", [
    (None, {"nodes"}), (["n6"], {"nodes6"}), (["n6", "n4"], {"nodes", "nodes6"}),
    (["n5"], {"nodes"})])
def test_want_chooses_the_families(swarm, node, asker, want, keys):
    reply = asker.ask(node, "find_node", target=swarm[2].id, **({"want": want} if want else {}))
    assert set(reply) == {"id"} | keys
    if "nodes" in keys:
        assert reply["nodes"] == b"".join(n.id + compact(n.endpoint) for n in swarm[:0:-1])


@pytest.mark.parametrize("method, arguments, code", [
    ("ping", {"id": b"x" * 19}, 203), ("ping", {"id": b"x" * 21}, 203), ("ping", {"id": 7}, 203),
    ("find_node", {}, 203), ("get_peers", {"info_hash": b"x" * 32}, 203),
    ("get", {"target": b""}, 203), ("vote", {}, 204),
    ("announce_peer", {"info_hash": b"x" * 20, "port": 1, "token": b"12345678"}, 203),
    ("put", {"v": "x", "token": b""}, 203)])
def test_a_bad_query_gets_its_error(node, asker, method, arguments, code):
    assert asker.ask(node, method, **arguments) == code


def test_rubbish_gets_silence(node, asker):
    for data in b"", b"d", b"le", b"d1:t1:xe", b"d1:t1:x1:y1:re", b"l" * 1400, b"9" * 9000:
        asker.socket.sendto(data, node)
    asker.socket.sendto(libtorrent.bencode({"t": "last", "y": "q", "q": "ping"}), node)
    assert libtorrent.bdecode(asker.socket.recv(2000))[b"t"] == b"last"


def test_peers_are_stored_sampled_and_fit_in_1024_bytes(node, asker):
    info_hash = os.urandom(20)
    token = asker.ask(node, "get_peers", info_hash=info_hash)["token"]

    def announce(info_hash=info_hash, **arguments):
        return asker.ask(node, "announce_peer", info_hash=info_hash, token=token, **arguments)
    assert [announce(port=0), announce(port=70000), announce()] == [203] * 3
    announce(port=80), announce(port=80), announce(port=9, implied_port=1)
    values = asker.ask(node, "get_peers", info_hash=info_hash)["values"]
    assert sorted(values) == [compact(("127.0.0.1", 80)), compact(asker.endpoint)]

    hashes = {info_hash, *(os.urandom(20) for _ in range(200))}
    for port, other in enumerate(hashes, 1):
        announce(port=port), announce(other, port=1)
    assert len(set(asker.ask(node, "get_peers", info_hash=info_hash)["values"])) == 100
    assert len(asker.raw) <= 1024
    reply = asker.ask(node, "sample_infohashes", target=info_hash)
    samples = {reply["samples"][i:i + 20] for i in range(0, len(reply["samples"]), 20)}
    assert reply["num"] == 201 and len(samples) > 30 and samples <= hashes
    assert len(asker.raw) <= 1024


def test_an_immutable_item_is_stored_under_the_hash_of_its_encoding(node, asker):
    for value in b"x" * 996, {b"a": [1, b"b"]}:
        assert asker.put(node, v=value) is None
        assert asker.ask(node, "get", target=sha1(libtorrent.bencode(value)))["v"] == value
    assert "v" not in asker.ask(node, "get", target=sha1(b"x" * 996))
    assert asker.put(node, v=b"x" * 997) == 205


def test_a_value_that_is_not_canonical_is_refused(node, asker):
    token = asker.ask(node, "get", target=asker.id)["token"]
    query = {"t": "x", "y": "q", "q": "put", "a": {"id": asker.id, "token": token, "v": "VALUE"}}
    asker.socket.sendto(libtorrent.bencode(query).replace(b"5:VALUE", b"d1:b0:1:a0:e"), node)
    assert libtorrent.bdecode(asker.socket.recv(2000))[b"e"][0] == 203


def test_a_signed_item_only_moves_forward(node, asker):
    key, salt = Key(), b"s" * 64
    target = sha1(key.public + salt)
    first = key.item(b"first", 5, salt)
    assert asker.put(node, **first, cas=99) is None
    assert asker.put(node, **first) is None
    assert asker.put(node, **key.item(b"other", 5, salt)) == 302
    assert asker.put(node, **key.item(b"older", 4, salt)) == 302
    assert asker.put(node, **key.item(b"newer", 6, salt), cas=4) == 301
    assert asker.put(node, **{**first, "seq": 7}) == 206
    assert asker.put(node, **key.item(b"minus", -1, salt)) == 203
    assert asker.put(node, **key.item(b"salty", 9, salt + b"s")) == 207
    assert asker.put(node, v="half", seq=1) == 203

    reply = asker.ask(node, "get", target=target, seq=4)
    assert set(reply) == {"id", "token", "nodes", "k", "seq", "sig", "v"}
    assert all(reply[name] == first[name] for name in ("k", "seq", "sig", "v"))
    assert set(asker.ask(node, "get", target=target, seq=5)) == {"id", "token", "nodes", "seq"}
    assert asker.put(node, **key.item(b"newer", 6, salt), cas=5) is None
    assert asker.ask(node, "get", target=target)["v"] == b"newer"


def test_an_unsigned_value_cannot_hide_a_signed_one(node, asker):
    # This key starts with two digits and a colon, so with a salt it is a bencoded string.
    key = Key((65225).to_bytes(32, "big"))
    length, rest = key.public.split(b":", 1)
    salt = b"s" * (int(length) - len(rest))
    assert asker.put(node, v=rest + salt) is None
    assert "v" not in asker.ask(node, "get", target=sha1(key.public + salt), seq=0)
    assert asker.put(node, **key.item(b"signed", 1, salt)) is None
    assert asker.ask(node, "get", target=sha1(key.public + salt))["v"] == b"signed"


def test_the_largest_item_fits_one_frame_over_ipv6():
    with gyre_swarm(9, host="::1") as nodes, contextlib.closing(Asker("::1")) as asker:
        key = Key()
        assert asker.put(nodes[0].endpoint, **key.item(b"x" * 996, 2**63 - 1)) is None
        reply = asker.ask(nodes[0].endpoint, "get", target=sha1(key.public), want=["n4", "n6"])
        assert len(reply["v"]) == 996 and reply["nodes6"] and len(asker.raw) <= 1452


def test_only_a_node_that_answers_is_handed_out(asker):
    with Node() as node, Scripted(lambda *_: {}) as willing, Scripted(lambda *_: None) as mute, \
            Scripted(lambda *_: {}) as read_only:
        for other in read_only, mute, willing:
            other.ping(node.endpoint, ro=int(other is read_only))
        wait_until(lambda: asker.contacts(node.endpoint))
        assert asker.ask(node.endpoint, "find_node", target=asker.id)["nodes"] == willing.entry
        assert not read_only.queries


def test_the_rate_limit_is_for_each_address(asker):
    with Node("--rate-limit", 1) as node, contextlib.closing(Asker("127.0.0.2")) as other:
        ping = libtorrent.bencode({"t": "x", "y": "q", "q": "ping", "ro": 1, "a": {"id": asker.id}})
        for _ in range(100):
            asker.socket.sendto(ping, node.endpoint)
        assert other.ask(node.endpoint, "ping") == {"id": node.id}
        replies = 0
        with contextlib.suppress(BlockingIOError):
            while asker.socket.recv(2000, socket.MSG_DONTWAIT):
                replies += 1
        assert 4 <= replies < 50


def test_one_publisher_can_store_300_items_under_the_default_limit(asker):
    with Node() as node:
        assert [asker.put(node.endpoint, v=i) for i in range(300)] == [None] * 300


def test_one_node_serves_both_families(asker):
    six = ("::1", free_port())
    with Node("--listen", address(six)) as both, contextlib.closing(Asker("::1")) as asker6:
        both.wait_for_log("listening", 2)
        with Node("--bootstrap", address(six), host="::1") as other:
            wait_until(lambda: asker6.contacts(six))
            reply = asker.ask(both.endpoint, "find_node", target=asker.id, want=["n4", "n6"])
            assert (reply["nodes"], reply["nodes6"]) == (b"", other.id + compact(other.endpoint))


def test_a_large_item_leaves_an_ipv6_asker_nodes_of_its_own_family():
    six, key = ("::1", free_port()), Key()
    with contextlib.ExitStack() as stack:
        both = stack.enter_context(Node("--listen", address(six)))
        both.wait_for_log("listening", 2)
        stack.enter_context(Node("--bootstrap", address(six), host="::1"))
        for _ in range(8):
            stack.enter_context(Scripted(lambda *_: {})).ping(both.endpoint)
        asker, asker6 = (stack.enter_context(contextlib.closing(Asker(host)))
                         for host in (both.endpoint[0], "::1"))
        wait_until(lambda: asker.contacts(both.endpoint) == 8 and asker6.contacts(six))
        assert asker6.put(six, **key.item(b"x" * 996, 1)) is None
        reply = asker6.ask(six, "get", target=sha1(key.public), want=["n4", "n6"])
        assert reply["nodes6"] and len(asker6.raw) <= 1452
