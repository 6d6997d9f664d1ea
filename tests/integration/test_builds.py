"""The two real images. Later tests of `make soak` use what these have built."""
import pytest

from harness import images

pytestmark = pytest.mark.soak


def test_controller_builds_the_toolbox():
    log = (images.toolbox() / "controller.log").read_text()
    assert 'msg="building the toolbox"' in log and 'msg="sandbox started"' in log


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
