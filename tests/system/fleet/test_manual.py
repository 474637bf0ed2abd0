"""The commands of docs/dht.md and docs/fleet.md, on the ports that they name."""

import os
import re

import pytest

from support.fleet import run_in_private_network
from support.program import PLAIN_BUILD, ROOT


@pytest.mark.parametrize("page, expected", [
    ("dht.md", ["\nHello World!\n", "\nsecond draft\n", "\n127.0.0.1:8080\n", '"mean_hops"']),
    ("fleet.md", ["published version 2 of lessons", "took published version 2", "user:42\t"])],
    ids=["dht", "fleet"])
def test_the_commands_work_as_shown(tmp_path, page, expected):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    environment = {**os.environ, "PATH": f"{PLAIN_BUILD}:{os.environ['PATH']}:/usr/sbin"}
    # A reader takes a moment between blocks, in which servers start.
    script = "sleep 1\n".join(blocks)
    said = run_in_private_network("bash", "-ec", script, cwd=tmp_path, env=environment).stdout
    assert all(text in said for text in expected), said
