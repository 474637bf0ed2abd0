"""The native algorithms against plain models of their definitions."""

import binascii
import bisect
import hashlib
import math
import random
import zlib
from collections import Counter

import pytest
import xxhash
import yaml

from support.placement import locate, owners, report, write
from support.program import ROOT, gyre

KEYS = [f"key:{i}" for i in range(3000)]


def big(digest):
    return int.from_bytes(digest, "big")


def xxh3(data):
    return xxhash.xxh3_64_intdigest(data)


HASHES = {
    "xxh3": (32, lambda data: xxh3(data) >> 32),
    "sha1": (160, lambda data: big(hashlib.sha1(data).digest())),
    "md5_128": (128, lambda data: big(hashlib.md5(data).digest())),
    "md5_low32": (32, lambda data: big(hashlib.md5(data).digest()) % 2**32),
    "crc32a": (32, zlib.crc32),
    # So narrow that points collide, and all crowd into one line of the index.
    "crc16_xmodem": (16, lambda data: binascii.crc_hqx(data, 0)),
}


class Ring:
    def __init__(self, nodes, hash, points, point_label="{name}-{i}"):
        self.bits, self.hash = HASHES[hash]
        self.labels = [
            (point_label.format(name=node["name"], i=i), node["name"])
            for node in nodes if not node["down"] for i in range(points * node["weight"])]
        self.points = sorted((self.hash(label.encode()), name) for label, name in self.labels)
        self.positions = [position for position, _ in self.points]

    def walk(self, position):
        start = bisect.bisect_right(self.positions, position)
        return (self.points[(start + i) % len(self.points)][1] for i in range(len(self.points)))

    def owner(self, key):
        return next(self.walk(self.hash(key.encode())))


def random_nodes(rng, count):
    return [{"name": f"{rng.choice(['a', 'Z', 'é', 'cache-'])}{i}", "weight": rng.randint(1, 3),
             "zone": rng.choice("xyz"), "down": i % 7 == 6} for i in range(count)]


@pytest.mark.parametrize("cpu", ["plain", "avx512"])
@pytest.mark.parametrize("hash", HASHES)
def test_the_ring_is_a_sorted_array(tmp_path, monkeypatch, hash, cpu):
    monkeypatch.setenv("GYRE_CPU", cpu)
    rng = random.Random(hash)
    shapes = [(1, 1, "{name}"), (3, 2, "{i}/{name}."), (5, 9, "same-{i}"), (60, 700, "{name}-{i}")]
    for count, points, label in shapes:
        nodes = random_nodes(rng, count)
        settings = {"hash": hash, "points": points, "point_label": label}
        model = Ring(nodes, **settings)
        # A label, used as a key, falls exactly on its point.
        keys = KEYS + [label for label, _ in model.labels[::1 + len(model.labels) // 3000]]
        rng.shuffle(nodes)
        assert owners(write(tmp_path, nodes, **settings), keys) == [model.owner(k) for k in keys]


@pytest.mark.parametrize("hash", ["sha1", "md5_128"])
def test_a_wide_ring_looks_past_equal_top_words(tmp_path, hash):
    nodes = [{"name": f"n{i}", "weight": 1, "down": False} for i in range(8)]
    model = Ring(nodes, hash, 25000)
    shift = model.bits - 32
    tops = Counter(position >> shift for position in model.positions)
    keys = [k for k in map(str, range(200000)) if model.hash(k.encode()) >> shift in tops]
    shared = [k for k, _ in model.labels if tops[model.hash(k.encode()) >> shift] > 1]
    assert keys and shared
    path = write(tmp_path, nodes, hash=hash, points=25000)
    assert owners(path, keys + shared) == [model.owner(k) for k in keys + shared]


def test_replicas_take_new_zones_first_and_then_whoever_was_passed_over(tmp_path):
    nodes = random_nodes(random.Random(1), 12)
    zones = {node["name"]: node["zone"] for node in nodes}
    model = Ring(nodes, "xxh3", 5)
    for key, got in zip(KEYS, locate(write(tmp_path, nodes, points=5, replicas=5), KEYS[:500])):
        walk = list(dict.fromkeys(model.walk(model.hash(key.encode()))))
        firsts = sorted({zones[name]: name for name in reversed(walk)}.values(), key=walk.index)
        assert got == (firsts + [name for name in walk if name not in firsts])[:5]


@pytest.mark.parametrize("hash", HASHES)
def test_shares_and_ranges_are_exact(tmp_path, hash):
    nodes = random_nodes(random.Random(2), 6)
    old, new = Ring(nodes[:5], hash, 7), Ring(nodes[1:], hash, 7)
    edges = sorted({0, 2**old.bits, *old.positions, *new.positions})
    shares, ranges = Counter(), []
    for first, end in zip(edges, edges[1:]):
        pair = [next(old.walk(first)), next(new.walk(first))]
        shares[pair[0]] += (end - first) / 2**old.bits
        if ranges and ranges[-1][1:] == [first - 1, *pair]:
            ranges[-1][1] = end - 1
        elif pair[0] != pair[1]:
            ranges.append([first, end - 1, *pair])
    paths = [write(tmp_path, part, name, hash=hash, points=7)
             for part, name in ((nodes[:5], "old"), (nodes[1:], "new"))]
    measured = {node["name"]: node["share"] for node in report("balance", paths[0])["nodes"]}
    assert measured == pytest.approx(shares, abs=1e-12)
    plan = report("plan", *paths, "--ranges")
    assert [[int(r["first"], 0), int(r["last"], 0), r["from"], r["to"]]
            for r in plan["ranges"]] == ranges
    moved = sum(last + 1 - first for first, last, *_ in ranges) / 2**old.bits
    assert plan["exact"] and plan["moved"] == pytest.approx(moved, abs=1e-12)
    assert sum(t["share"] for t in plan["transfers"]) == pytest.approx(moved, abs=1e-12)


def slots_of(node):
    runs = (run.split("-") for run in node.get("slots", "").split(",") if run)
    return [slot for run in runs for slot in range(int(run[0]), int(run[-1]) + 1)]


def test_a_table_keeps_to_its_quotas_and_its_slots(tmp_path):
    rng = random.Random(3)
    weights = {f"n{i}": rng.choice([1, 1, 7, 5000]) for i in rng.sample(range(100), 40)}
    listed = [{"name": name, "weight": weight} for name, weight in weights.items()]
    path = write(tmp_path, listed, algorithm="table")
    gyre("rebalance", path)
    quotas = {name: 65536 * weight // sum(weights.values()) for name, weight in weights.items()}
    while sum(quotas.values()) < 65536:
        quotas[max(sorted(weights), key=lambda name: weights[name] / (quotas[name] + 1))] += 1
    nodes = yaml.safe_load(path.read_text())["nodes"]
    assert {node["name"]: len(slots_of(node)) for node in nodes} == quotas
    table = {slot: node["name"] for node in nodes for slot in slots_of(node)}
    assert owners(path, KEYS) == [table[xxh3(key.encode()) >> 48] for key in KEYS]


@pytest.mark.parametrize("hash", ["xxh3", "sha1", "md5_low32"])
def test_modulo_is_the_remainder(tmp_path, hash):
    number = xxh3 if hash == "xxh3" else HASHES[hash][1]
    path = write(tmp_path, list("gfedcba"), algorithm="modulo", hash=hash)
    assert owners(path, KEYS) == ["gfedcba"[number(key.encode()) % 7] for key in KEYS]


def test_jump_is_the_papers_function(tmp_path):
    def jump(state, buckets):
        bucket, after = -1, 0
        while after < buckets:
            bucket, state = after, (state * 2862933555777941757 + 1) % 2**64
            after = int((bucket + 1) * (2**31 / ((state >> 33) + 1)))
        return str(bucket)
    for buckets in 11, 2**31 - 1:
        path = write(tmp_path, [], algorithm="jump", buckets=buckets)
        assert owners(path, KEYS) == [jump(xxh3(key.encode()), buckets) for key in KEYS]
    path = write(tmp_path, [], algorithm="jump", hash="none", buckets=128)
    assert owners(path, ["36975091936123031", "-1"]) == ["127", jump(2**64 - 1, 128)]


def test_rendezvous_picks_the_best_score(tmp_path):
    def cost(key, node):
        x = xxh3(key.encode()) ^ xxh3(node["name"].encode())
        x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        x = (x ^ x >> 27) * 0x94D049BB133111EB % 2**64
        return -math.log((x ^ x >> 31) / 2**64) / node["weight"]
    nodes = random_nodes(random.Random(4), 9)
    for key, owner in zip(KEYS, owners(write(tmp_path, nodes, algorithm="rendezvous"), KEYS)):
        costs = {node["name"]: cost(key, node) for node in nodes if not node["down"]}
        assert costs[owner] < min(costs.values()) + 1e-6


def test_a_hash_tag_selects_part_of_the_key(tmp_path):
    hashed = {"a{1}b": "1", "{}{2}": "{}{2}", "a{3": "a{3", "}{4}{5}": "4", "{{6}}": "{6"}
    nodes = [f"n{i}" for i in range(300)]
    assert (owners(write(tmp_path, nodes, hash_tag="{}"), hashed)
            == owners(write(tmp_path, nodes), hashed.values()))


def test_the_lesson_moves_310_keys():
    keys = "".join(f"lesson-{i}\n" for i in range(1000))
    plan = report("plan", ROOT / "examples/lesson.yml", "--add=cache-D", "--keys=-", input=keys)
    assert (plan["moved_keys"], plan["total_keys"]) == (310, 1000)


# The first release's answers, down nodes and replicas included. A change here moves users' keys.
PINS = {
    "ring": "b5cb91fead643fe0",
    "table": "48a413c224af6300",
    "rendezvous": "a6bc2c84355bf4ed",
    "jump": "a824db96293cda0f",
    "modulo": "55ec672a5404cc34",
    "stored": "051af4ddd2c0d72c",
}


@pytest.mark.parametrize("algorithm", PINS)
def test_no_key_has_moved_since_the_first_release(tmp_path, algorithm):
    path = ROOT / "tests/formats/cluster-v1.yml"
    if algorithm != "stored":
        nodes = [{"name": f"n{i}", "weight": 1 + i % 4, "zone": i % 3, "down": i % 5 == 4}
                 for i in range(20)]
        path = write(tmp_path, nodes, algorithm=algorithm, replicas=6)
        gyre("rebalance", path)
    answers = gyre("locate", path, input="\n".join(KEYS)).stdout
    assert hashlib.sha256(answers.encode()).hexdigest()[:16] == PINS[algorithm]
