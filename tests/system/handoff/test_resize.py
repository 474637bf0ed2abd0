"""One proxy changes its map under load, and clients notice nothing."""

import pytest

from support.handoff import SHORT_LEASE, Control, warm_pool
from support.program import gyre
from support.servers import Memcached, Nutcracker, Proxy, wait_until
from support.traffic import Traffic, assert_no_strays, keys_on

both = pytest.mark.parametrize("protocol", ["memcached", "redis"])


@both
def test_growing_and_shrinking_with_100000_keys(tmp_path, protocol):
    with warm_pool(tmp_path, protocol, keys=100000, workers=2) as pool:
        with pool.traffic.running():
            pool.proxy.reload(pool.servers, {"version": 2})
            pool.wait_for_version(2)
            assert 20000 < len(keys_on(pool.servers[3])) < 30000
            assert_no_strays(pool.servers, pool.proxy.path)
            pool.proxy.reload(pool.servers[:3], {"version": 3})
            pool.wait_for_version(3)
        pool.verify()
        assert pool.traffic.swaps > 0 or protocol == "redis"


@both
def test_a_proxy_killed_in_each_phase_resumes(tmp_path, protocol):
    with warm_pool(tmp_path, protocol, handoff_rate=20) as pool, Control(pool.servers[0]) as first:
        def crash():
            pool.traffic.tolerant = True
            pool.proxy.kill()
            pool.proxy.start()
            pool.traffic.wait_for_more()
            pool.traffic.tolerant = False
            assert pool.proxy.status()["version"] == 2

        with pool.traffic.running():
            pool.proxy.reload(pool.servers, {"version": 2})
            first.wait_for("prepare")
            crash()
            first.stall_in_hold()
            crash()
            first.wait_for("move")
            pool.traffic.wait_for_more()
            pool.proxy.write(handoff_rate=0)
            crash()
            first.wait_for("drain")
            crash()
            pool.wait_for_version(2)
        pool.verify()


def test_twemproxys_keys_move_to_a_table_and_a_second_change_waits_its_turn(tmp_path):
    with Memcached() as a, Memcached() as b, Memcached() as c:
        with Nutcracker(tmp_path, [a, b, c], distribution="ketama") as twemproxy:
            traffic = Traffic("memcached", [twemproxy.endpoint], keys=3000)
            traffic.fill()
        with Proxy(tmp_path, [a, b, c], {"algorithm": "twemproxy"}, handoff_lease=SHORT_LEASE,
                   handoff_rate=0) as proxy:
            traffic.endpoints = [proxy.endpoint]
            with traffic.running():
                proxy.write(cluster={"algorithm": "table"})
                gyre("rebalance", proxy.path)
                proxy.hang_up()
                proxy.wait_for_log("is under way")
                gyre("plan", proxy.path, "--weight", f"{a.address}=6", "--write", proxy.path)
                proxy.hang_up()
                proxy.wait_for_log("finished", 2)
            assert proxy.status()["phase"] == "stable"
            traffic.verify()
            assert_no_strays([a, b, c], proxy.path)
            assert len(keys_on(a)) > 2 * len(keys_on(b)) + 2 * len(keys_on(c))


def test_another_address_of_the_same_server_moves_and_loses_nothing(tmp_path):
    with warm_pool(tmp_path, "memcached") as pool:
        held = set(keys_on(pool.servers[0]))
        first = {"name": pool.servers[0].address, "address": f"localhost:{pool.servers[0].port}"}
        pool.proxy.reload([first, *pool.servers[1:]], {"version": 2})
        pool.wait_for_version(2)
        pool.verify()
        assert len(held & set(keys_on(pool.servers[0]))) > len(held) / 2


def test_the_file_against_the_record(tmp_path):
    with warm_pool(tmp_path, "memcached", proxies=2, keys=500) as pool:
        first, second = pool.proxies
        first.reload(cluster={"version": 5})
        pool.wait_for_version(5)
        assert "under way" not in first.log()

        first.reload(pool.servers, {"version": 4})
        first.wait_for_log("ignoring version 4 of the map: the pool is at version 5")

        # An edit that keeps the version loses at start-up while another proxy is live...
        first.write(cluster={"version": 5})
        first.kill()
        first.start()
        first.wait_for_log("other proxies are using another of the same version")
        assert len(first.status()["nodes"]) == 3

        # ...and wins when none is.
        second.kill()
        first.kill()
        first.start()
        first.wait_for_log("finished")
        pool.verify()


def test_a_cold_change_leaves_no_record_to_undo_it(tmp_path):
    with warm_pool(tmp_path, "memcached", keys=500) as pool:
        pool.proxy.stop()
        pool.proxy.write(pool.servers, {"version": 2}, handoff="cold")
        pool.proxy.start()
        for server in pool.servers:
            with Control(server) as control:
                wait_until(lambda: control.get(b"record") is None, "the record to go")
        pool.traffic.fill()
        pool.proxy.stop()
        pool.proxy.write(handoff="warm")
        pool.proxy.start()
        pool.wait_for_version(2)
        pool.traffic.verify()
        assert "under way" not in pool.proxy.log()
