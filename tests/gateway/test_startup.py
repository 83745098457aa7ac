"""Settings: which source wins, and what a bad one says."""

import pytest
from rig.gateway import CHAT, Gateway, hello
from rig.provider import PATIENCE, Provider


def complaint(tmp_path, *flags, port=0, **settings):
    gateway = Gateway(tmp_path / "refused", flags, **settings)
    gateway.port = port
    gateway.spawn()
    try:
        assert gateway.process.wait(PATIENCE) == 2
    finally:
        gateway.kill()
    return gateway.log


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"env": {"LEEWAY_UPSTREAM": "localhost:1"}}, "must begin with http"),
        ({"env": {"LEEWAY_UPSTREAM": "http://me:hunter2@localhost:1"}}, "no password"),
        ({"env": {"LEEWAY_UPSTREAM": "http://localhost:99999"}}, "port"),
        ({"env": {"SHIELD_MAX_CYCLES": "many"}}, "SHIELD_MAX_CYCLES"),
        ({"env": {"SHIELD_SIMILARITY_THRESHOLD": "2"}}, "from 0 to 1"),
        ({"config": "[gateway]\nmax_token = 1"}, "Did you mean `max_tokens`?"),
        ({"config": "[gateway]\nidle_timeout_secs = -1"}, "idle_timeout_secs"),
        ({"config": "[gateway]\nmax_in_flight_mb = 1"}, "at least `max_body_mb`"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, settings, cause):
    log = complaint(tmp_path, **settings)
    assert cause in log
    assert "hunter2" not in log


def test_an_address_in_use_is_named(tmp_path, gateway):
    assert f"cannot listen on 127.0.0.1:{gateway.port}" in complaint(tmp_path, port=gateway.port)


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "0.0.0.0"])
def test_the_upstream_cannot_be_the_gateway_itself(tmp_path, gateway, host):
    gateway.kill()
    upstream = f"http://{host}:{gateway.port}/v1"
    assert "own address" in complaint(tmp_path, "--upstream", upstream, port=gateway.port)


def test_a_flag_beats_leeways_variable_then_loopshields_then_the_file(serve, provider):
    base = provider.url
    config = f'upstream = "{base}/file"'
    loopshield = {"UPSTREAM_API_BASE": f"{base}/loopshield"}
    both = {**loopshield, "LEEWAY_UPSTREAM": f"{base}/variable"}
    for flags, env in [
        ((), {}),
        ((), loopshield),
        ((), both),
        (("--upstream", f"{base}/flag"), both),
    ]:
        serve(*flags, config=config, env=env).request(CHAT, hello(CHAT))
    sources = ["file", "loopshield", "variable", "flag"]
    assert [request.path for request in provider.requests] == [f"/{s}{CHAT}" for s in sources]


def test_an_upstream_on_this_machine_is_not_sent_through_a_proxy(serve, provider):
    with Provider() as proxy:
        gateway = serve(env={"HTTP_PROXY": proxy.url, "ALL_PROXY": proxy.url})
        assert gateway.request(CHAT, hello(CHAT)).status == 200
    assert len(provider.requests) == 1
