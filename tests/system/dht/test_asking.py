"""The one-off commands against nodes that lie, lag or say nothing."""

import contextlib
import time

import pytest

from support.dht import Key, Scripted, compact, dht, sha1
from support.program import gyre

HASH = "ab" * 20


@contextlib.contextmanager
def referred(*answers):
    """A node that refers to one scripted node for each of `answers`."""
    with contextlib.ExitStack() as stack:
        nodes = [stack.enter_context(Scripted(answer)) for answer in answers]
        entries = b"".join(node.entry for node in nodes)
        yield stack.enter_context(Scripted(lambda *_: {"nodes": entries}))


def holding(item, delay=0):
    def answer(*_):
        time.sleep(delay)
        return {name: value for name, value in item.items() if name != "salt"}
    return answer


def test_the_highest_verified_number_wins_whatever_comes_last():
    key, salt = Key(), b"pepper"
    with referred(holding(key.item("newest", 3, salt)), holding(key.item("stale", 2, salt), 0.1),
                  holding({**key.item("forged", 3, salt), "seq": 9}),
                  holding(Key().item("another key", 9, salt)), holding(key.item("unsalted", 9)),
                  holding({"v": "unsigned"}), holding({"v": "half", "seq": 9})) as node:
        assert dht("get", "--public-key", key.hex, "--salt", "pepper", via=node) == "newest\n"
        assert node.queries[0][b"a"][b"seq"] == 0 and node.queries[0][b"ro"] == 1


def test_a_value_must_hash_to_its_target():
    with referred(holding({"v": "wrong"}), holding({"v": ["right", 1]}, 0.05)) as node:
        assert dht("get", sha1(b"l5:righti1ee").hex(), via=node) == "l5:righti1ee\n"
        assert dht("get", sha1(b"wrong").hex(), via=node, status=1) == ""


def test_nodes_with_false_values_do_not_count_among_the_closest():
    target = sha1(b"5:right")
    with contextlib.ExitStack() as stack:
        def node(distance, **members):
            near = (int.from_bytes(target, "big") ^ distance).to_bytes(20, "big")
            return stack.enter_context(Scripted(lambda *_: members, near))
        ninth = node(100, v="right")
        liars = b"".join(node(i + 1, v="wrong", nodes=ninth.entry).entry for i in range(8))
        assert dht("get", target.hex(), via=node(1 << 150, nodes=liars)) == "right\n"


def test_a_reply_from_another_port_is_ignored():
    with Scripted(lambda *_: {}, ventriloquist=True) as node:
        assert "no answer from" in gyre("dht", "ping", node.address, status=1).stderr
        assert len({query[b"t"] for query in node.queries}) == 3


def test_a_lost_query_is_sent_again():
    replies = iter([None, {}, {}])
    with Scripted(lambda *_: next(replies)) as node:
        assert gyre("dht", "ping", node.address).stdout.startswith(node.id.hex())


def test_silent_nodes_and_wrong_ids_do_not_stop_a_lookup():
    values = [compact(("10.1.1.1", 1)), compact(("fd00::1", 2)), b"short", 7]
    with referred(lambda *_: None, lambda *_: {"id": "x" * 19, "values": [b"\1\1\1\1\1\1"]},
                  lambda *_: {"nodes": "ragged", "values": values}) as node:
        assert dht("peers", HASH, via=node) == "10.1.1.1:1\n[fd00::1]:2\n"


@pytest.mark.parametrize("token", [b"", b"t" * 200])
def test_a_write_returns_the_token_it_was_given(token):
    with Scripted(lambda *_: {"token": token}) as node:
        dht("announce", HASH, 8080, via=node)
        arguments = node.queries[-1][b"a"]
        assert (arguments[b"token"], arguments[b"port"]) == (token, 8080)


def test_a_write_that_is_acknowledged_and_dropped_is_a_failure():
    with Scripted(lambda *_: {}) as node:
        said = gyre("dht", "put", "x", "--bootstrap", node.address, status=1)
        assert "cannot be read back" in said.stderr and said.stdout == ""


def test_a_signed_write_names_the_number_that_it_replaces(tmp_path):
    key = Key()
    held = key.item("old", 41)

    def answer(method, arguments):
        if method == "put":
            held.update({name: arguments[name] for name in held}, cas=arguments["cas"])
        return held
    with Scripted(answer) as node:
        dht("put", "new", "--key", key.save(tmp_path / "key"), via=node)
    assert held == {**key.item(b"new", 42), "cas": 41}
