"""gyre among real libtorrent and aria2 nodes."""

import contextlib
import os

import libtorrent
import pytest

from support.dht import (
    Asker, Key, Libtorrent, Node, address, dht, gyre_swarm, libtorrent_swarm, sha1,
    wait_for_contacts)
from support.program import gyre, run
from support.servers import free_port, wait_until

HOSTS = ["127.0.0.1", "::1"]


def put_immutable(peer, value):
    target = peer.session.dht_put_immutable_item(value)
    assert peer.alert(libtorrent.dht_put_alert, lambda a: [a.num_success])[0] > 0
    return str(target)


def get_immutable(peer, target):
    peer.session.dht_get_immutable_item(libtorrent.sha1_hash(bytes.fromhex(target.strip())))
    return peer.alert(libtorrent.dht_immutable_item_alert, lambda a: a.item["value"])


def put_signed(peer, key, value, salt):
    peer.session.dht_put_mutable_item(key.expanded, key.public, value, salt)
    assert peer.alert(libtorrent.dht_put_alert, lambda a: [a.num_success])[0] > 0


def get_signed(peer, key, salt):
    peer.session.dht_get_mutable_item(key.public, salt)
    return peer.alert(libtorrent.dht_mutable_item_alert, lambda a: (a.seq, a.item["value"]))


def announce(peer, info_hash, folder):
    magnet = libtorrent.parse_magnet_uri(f"magnet:?xt=urn:btih:{info_hash}")
    magnet.save_path = str(folder)
    magnet.flags &= ~(libtorrent.torrent_flags.auto_managed | libtorrent.torrent_flags.paused)
    peer.session.add_torrent(magnet).force_dht_announce()


def get_peers(peer, info_hash):
    peer.session.dht_get_peers(libtorrent.sha1_hash(bytes.fromhex(info_hash)))
    return peer.alert(libtorrent.dht_get_peers_reply_alert, lambda a: a.peers())


def stores_peers(nodes, info_hash):
    with contextlib.closing(Asker(nodes[0].endpoint[0])) as asker:
        return any("values" in asker.ask(node.endpoint, "get_peers", info_hash=info_hash)
                   for node in nodes)


def exchange_everything(peer, via, stores, folder):
    """libtorrent writes first: it keeps one-off writers as contacts, and then waits for them."""
    key, hashes = Key(), [os.urandom(20).hex() for _ in range(2)]
    assert dht("get", put_immutable(peer, "from libtorrent"), via=via) == "from libtorrent\n"
    put_signed(peer, key, b"one", b"salt")
    assert dht("get", "--public-key", key.hex, "--salt", "salt", via=via) == "one\n"
    announce(peer, hashes[0], folder)
    wait_until(lambda: stores_peers(stores, bytes.fromhex(hashes[0])), "libtorrent to announce")
    assert dht("peers", hashes[0], via=via) == peer.address + "\n"

    assert get_immutable(peer, dht("put", "from gyre", via=via)) == b"from gyre"
    dht("put", "two", "--key", key.save(folder / "key"), "--salt", "salt", via=via)
    assert get_signed(peer, key, b"salt") == (2, b"two")
    host, port = peer.endpoint[0], free_port()
    dht("announce", hashes[1], port, "--listen", address((host, 0)), via=via)
    assert get_peers(peer, hashes[1]) == [(host, port)]


@pytest.mark.parametrize("host", HOSTS)
def test_gyre_joins_a_libtorrent_swarm(host, tmp_path):
    with libtorrent_swarm(6, host) as peers, Node(bootstrap=peers[0], host=host) as node:
        wait_for_contacts([node], 6)
        exchange_everything(peers[1], node, peers, tmp_path)
        assert len(dht("find", node.id.hex(), via=node).splitlines()) == 7
        if host != "::1":
            assert gyre("dht", "sample", peers[2].address).stdout


@pytest.mark.parametrize("host", HOSTS)
def test_libtorrent_uses_a_swarm_of_gyre_nodes(host, tmp_path):
    with gyre_swarm(10, host=host) as nodes, Libtorrent(host) as one, Libtorrent(host) as two:
        one.meet(nodes[1]), two.meet(nodes[2])
        wait_for_contacts([one, two], 1)
        assert get_immutable(two, put_immutable(one, "between them")) == b"between them"
        exchange_everything(one, nodes[3], nodes, tmp_path)
        # The two were never introduced.
        with contextlib.closing(Asker(host)) as asker:
            two_id = asker.ask(two.endpoint, "ping")["id"]
            wait_until(lambda: two.address in dht("find", two_id.hex(), via=one))


def test_aria2_downloads_from_a_seed_that_it_finds_through_gyre(tmp_path):
    content = os.urandom(200_000)
    (tmp_path / "file").write_bytes(content)
    pieces = b"".join(sha1(content[at:at + 16384]) for at in range(0, len(content), 16384))
    info = {"name": "file", "length": len(content), "piece length": 16384, "pieces": pieces}
    info_hash = sha1(libtorrent.bencode(info))
    # The seed's own DHT is off, so only gyre nodes can name it.
    with gyre_swarm(4) as nodes, Libtorrent() as seed:
        seed.session.apply_settings({"enable_dht": False})
        torrent = seed.session.add_torrent(
            {"ti": libtorrent.torrent_info({"info": info}), "save_path": str(tmp_path)})
        wait_until(lambda: torrent.status().is_seeding and not torrent.status().paused)
        dht("announce", info_hash.hex(), seed.endpoint[1], via=nodes[1])
        run("aria2c", "--no-conf", "--interface=127.0.0.1", "--disable-ipv6=true",
            "--enable-dht=true", "--bt-enable-lpd=false", "--enable-peer-exchange=false",
            f"--dht-entry-point={nodes[2].address}", f"--dht-listen-port={free_port()}",
            f"--listen-port={free_port()}", f"--dht-file-path={tmp_path}/dht.dat", "--seed-time=0",
            "--bt-stop-timeout=120", "-d", tmp_path / "got",
            f"magnet:?xt=urn:btih:{info_hash.hex()}")
    assert (tmp_path / "got/file").read_bytes() == content
