"""Containers that are apps by --include, with no label."""
from harness import sidebox, until
from harness.daemons import OPERATE_KEY


def test_names_opt_in_and_the_label_wins(engine, daemons):
    web = engine.container(name="shop-web")
    engine.container("--label=sandbox.enabled=false", name="shop-vault")
    engine.container("--label=com.docker.compose.oneoff=True", name="shop-run")
    engine.container(name="blog")
    include = "--include=shop-*, sidebox-*"
    daemons.controller(include)
    engine.converge(web)
    operator = daemons.gateway(include).using(OPERATE_KEY)
    assert operator.output("cat /proc/1/comm", **{"in": "app"}) == "httpd\n"
    assert [app["app"] for app in operator.call("status")["apps"]] == ["shop-web"]
    assert {item["Labels"]["sidebox.app"] for item in engine.sandboxes()} == {web}
    assert "shop-web: sandbox running" in sidebox("doctor", include, "--image=busybox", env=engine.env).stdout

    engine.docker("rename", "blog", "shop-blog")
    engine.converge(engine.inspect("shop-blog")["Id"])
    engine.docker("rename", "shop-web", "retired")
    until(lambda: [app["app"] for app in operator.call("status")["apps"]] == ["shop-blog"])
    assert operator.refusal("exec_command", app=web, command="true").code == "app_not_found"


def test_controller_with_another_list_keeps_the_sandbox_until_the_app_goes(engine, daemons):
    web = engine.container(name="web")
    gateway = daemons.gateway("--include=web")
    gateway.output("echo kept >note")
    made = engine.sandbox(web)["Id"]
    controller = daemons.controller()
    for verb in "restart", "stop", "start":
        engine.docker(verb, web)
        engine.converge(web)
    assert gateway.output("cat note") == "kept\n" and engine.sandbox(web)["Id"] == made
    assert controller.lines(action="remove") == []
    engine.docker("rm", "-f", web)
    engine.converge(web)


def test_pattern_with_a_slash_is_refused():
    assert "shop-api-*" in sidebox("controller", "--include=shop/api", check=False).stderr
