"""Thousands of seeded schedules, and proof that the simulation notices a missing safeguard.

A safeguard is taken out of a copy of its source file, so the program has no switch for it.
"""

import re
import subprocess

import pytest

from support.program import PLAIN_BUILD, ROOT, run

SOURCES = ROOT / "src/handoff"
SIMULATION = ROOT / "tests/unit/handoff"
COMPILE = ["cc", "-D_GNU_SOURCE", "-w", f"-I{ROOT}/include", f"-I{ROOT}/src"]
LIBRARIES = ["-lcmocka", "-lxxhash", "-lz", "-lmd", "-lyaml", "-lsodium", "-lm"]

# name: (file, first seed to try, old text, new text, ...). A safeguard that is rarely needed
# starts near a seed that needs it; if a change to the simulation loses that, the search goes on.
SAFEGUARDS = {
    "HOLD": ("op.c", 0, "op->stage = GYRE__WAITING;", "op->stage = GYRE__CHECK;"),
    "confirming HOLD": (
        "warden.c", 0, "when_confirmed(peer, record, GYRE__MOVE)",
        "enter(peer, record, GYRE__MOVE)"),
    "waiting for old writes": (
        "peer.c", 0, "return !member->unpublished &&", "return true ||"),
    "the claim": ("memcached.c", 0, 'gyre__meta_flag(&op->out, " C", op->claim);', ""),
    "claiming before fetching": (
        "op.c", 0, "yes ? GYRE__CLAIM : settled(op)", "yes ? GYRE__FETCH : settled(op)",
        "yes ? GYRE__FETCH : GYRE__CHECK", "yes ? GYRE__INSTALL : GYRE__CHECK",
        "yes ? GYRE__INSTALL : settled(op)", "yes ? GYRE__CLAIM : settled(op)"),
    "memcached's guard": ("memcached_guard.c", 0, "cmd.kind < CHANGES ? AS_IT_IS", "1 ? AS_IT_IS"),
    "doubting a refusal": ("memcached_guard.c", 0, "may_be_from_a_claim(&cmd, reply) ?", "0 ?"),
    "hiding claims": (
        "memcached_guard.c", 0, "    if (meta.claim) {\n        parse", "if (0) { parse"),
    "Redis's guard": (
        "redis.c", 1045, "add_side_key(op, op->keys[i]);", 'add_word(&op->out, "x");'),
    "DRAIN": ("warden.c", 0, "when_swept(peer, record, GYRE__DRAIN)",
              "when_swept(peer, record, GYRE__DONE)"),
    "the scrub": ("sweep.c", 0, "spool(sweep, SCRUB_KEY, key);", ""),
    "leases": ("peer.c", 0, "peer->sent_at + gyre__lease(peer->member)", "UINT64_MAX / 2"),
    "a mature roll": (
        "warden.c", 0, "now - peer->roll_seen_at >= record.terms.wait * 1000", "1"),
    "signing the roll": ("peer.c", 0, "read->roll == 0 || read->roll == peer->signed_roll", "1",
                         "if (record->roll == 0 ||", "if (record->roll == 0 || member->id & 2 ||"),
    "trusting only hits without the old owner": (
        "op.c", 0, "op->read_new = op->hits_only = true;", "op->read_new = true;"),
    "asking the old owner after a wrong guess": (
        "op.c", 0, "op->read_new = op->hits_only = op->guessing = false;",
        "op->hits_only = op->guessing = false;"),
    "restoring as PINNED": ("peer.c", 3313, "record.phase = GYRE__PINNED;", ""),
}


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    """Links the optimised simulation, with any sources that replace the library's own."""
    folder = tmp_path_factory.mktemp("simulation")
    sources = [path for path in SIMULATION.glob("*.c") if not path.name.startswith("test_")]
    run(*COMPILE, "-O1", "-c", *sources, SIMULATION / "test_simulation.c", cwd=folder)

    def link(*replacements):
        run(*COMPILE, "-O1", *folder.glob("*.o"), *replacements, PLAIN_BUILD / "libinternals.a",
            *LIBRARIES, "-o", folder / "simulate")
        return folder / "simulate"
    return link


def test_two_thousand_schedules_keep_every_key_linearizable(build):
    assert run(build(), 100, 2000).stdout.startswith("2000 schedules")


def test_taking_out_any_one_safeguard_is_noticed(build, tmp_path):
    for name, (file, first_seed, *edits) in SAFEGUARDS.items():
        text = (SOURCES / file).read_text()
        for old, new in zip(edits[::2], edits[1::2]):
            assert text.count(old) == 1, f"{name}: {file} has changed"
            text = text.replace(old, new)
        (tmp_path / file).write_text(text)
        result = subprocess.run([build(tmp_path / file), str(first_seed), "3000"], text=True,
                                stdout=subprocess.PIPE)
        print(name, "-", result.stdout, end="")
        assert re.search("cannot have given|was left on", result.stdout), f"{name} is not missed"
