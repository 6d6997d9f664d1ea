"""The two images. These run first, beside the linters, and the later tests use what they built."""
import pytest

from harness import ROOT, images

pytestmark = pytest.mark.builds


def test_controller_builds_the_toolbox(engine, daemons):
    folder = images.toolbox()
    assert 'msg="building the toolbox"' in (folder / "controller.log").read_text()
    engine.docker("load", "-i", folder / "image.tar", timeout=300)
    engine.app()
    gateway = daemons.gateway("--toolbox-base", images.BASE, env={"SIDEBOX_IMAGE": None})
    assert "Successfully installed tiny" in gateway.output((ROOT / "toolbox/check").read_text())


def test_image_has_no_compiler_and_no_curl(engine):
    engine.docker("load", "-i", images.sidebox_image() / "image.tar")
    assert engine.docker("run", "--rm", "sidebox", "--version").stdout.startswith("sidebox ")
    found = engine.docker(
        "run",
        "--rm",
        "--entrypoint=sh",
        "sidebox",
        "-c",
        "for tool in cc gcc make curl sidebox; do command -v $tool; done",
    )
    assert found.stdout == "/usr/local/bin/sidebox\n"
