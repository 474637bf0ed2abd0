"""Cluster files in, the placement commands' answers out."""

import json

from support.program import gyre


def write(folder, nodes, file="cluster.yml", **settings):
    path = folder / file
    path.write_text(json.dumps({**settings, "nodes": nodes}, ensure_ascii=False))
    return path


def locate(path, keys, *options):
    """For each key, which is text or bytes, the list of its nodes."""
    listed = "".join((k if isinstance(k, bytes) else k.encode()).hex() + "\n" for k in keys)
    lines = gyre("locate", path, "--hex", *options, input=listed).stdout.splitlines()
    assert len(lines) == len(keys)
    return [line.split("\t")[1:] for line in lines]


def owners(path, keys):
    return [nodes[0] for nodes in locate(path, keys)]


def report(*args, **options):
    return json.loads(gyre(*args, "--json", **options).stdout)
