"""Runs each page's `sh` blocks in order, with an installed gyre, in an empty folder.

The pages use fixed ports and leave servers running, so each gets its own network and processes.
"""

import os
import re

import pytest

from support.program import PLAIN_BUILD, ROOT, run

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def commands(page):
    return "".join(re.findall(r"^```sh\n(.*?)^```", page.read_text(), re.M | re.S))


@pytest.mark.parametrize("page", filter(commands, PAGES), ids=lambda page: page.name)
def test_the_commands_work(page, tmp_path):
    prefix, folder = tmp_path / "prefix", tmp_path / "work"
    run("cmake", "--install", PLAIN_BUILD, "--prefix", prefix)
    folder.mkdir()
    libraries = next(prefix.rglob("pkgconfig")).parent
    env = {**os.environ, "PATH": f"{prefix}/bin:{os.environ['PATH']}",
           "PKG_CONFIG_PATH": f"{libraries}/pkgconfig", "LD_LIBRARY_PATH": str(libraries)}
    user = ["--map-current-user", "--keep-caps"] * (os.geteuid() != 0)
    run("unshare", *user, "--net", "--pid", "--kill-child", "bash", "-eo", "pipefail", "-xc",
        "ip link set lo up\n" + commands(page), cwd=folder, env=env)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]
