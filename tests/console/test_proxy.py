"""The console behind nginx, which adds TLS and signs people in."""

import re
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import expect
from stage import ask, bearer, free_ports, new_token, nginx, on_both_stores, press

PROXY_SECRET = "a secret of the proxy and the console"
PROXY = '[console.proxy]\nheader = "x-forwarded-user"\nsecret_env = "PROXY_SECRET"\n'


@pytest.fixture
def behind_tls(start, tmp_path):
    """Starts a console behind nginx with these lines in its `location`, and gives both addresses."""
    [port] = free_ports(1)
    url = f"https://127.0.0.1:{port}"
    certify = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes"
    certify += " -subj /CN=leeway -keyout key.pem -out cert.pem"
    subprocess.run(certify.split(), cwd=tmp_path, check=True, capture_output=True)
    (tmp_path / "people").write_text("Ann@example.com:{PLAIN}a\nvisitor:{PLAIN}v\n")

    def behind_tls(config, location):
        console = start(f'[console]\nurl = "{url}"\n{config}', PROXY_SECRET=PROXY_SECRET)
        location = location.replace("127.0.0.1:8001", f"127.0.0.1:{console.port}")
        tls = f"listen 127.0.0.1:{port} ssl; ssl_certificate cert.pem; ssl_certificate_key key.pem;"
        return (
            console,
            url,
            nginx(tmp_path, f"events {{}} http {{ server {{ {tls} {location} }} }}"),
        )

    return behind_tls


@on_both_stores
def test_a_token_works_through_a_tls_proxy(page, store, behind_tls):
    token, lines = new_token("ann")
    _, url, proxy = behind_tls(lines, "location / { proxy_pass http://127.0.0.1:8001; }")
    with proxy:
        page.goto(f"{url}/sign-in#{token}")
        expect(page.get_by_text("Nothing is waiting for you")).to_be_visible()
        assert [it["secure"] for it in page.context.cookies()] == [True]
        ask(store, "r")
        press(page, "Approve")
        expect(page.locator(".outcome")).to_have_text("Decided by ann: approved")


@on_both_stores
def test_the_manuals_proxy_signs_people_in_with_no_token(browser, store, behind_tls):
    manual = (Path(__file__).parents[2] / "docs/guides/access.md").read_text()
    location = re.search(r"```nginx\n(.*?)```", manual, re.DOTALL)[1]
    location = location.replace("/etc/nginx/people", "people").replace("THE-SECRET", PROXY_SECRET)
    console, url, proxy = behind_tls(PROXY + 'people = { "ann@example.com" = "ann" }', location)
    review = ask(store, "r")

    def visit(username, password):
        credentials = {"username": username, "password": password}
        forged = {"x-forwarded-user": "ann@example.com"}
        options = {"http_credentials": credentials, "extra_http_headers": forged}
        page = browser.new_page(ignore_https_errors=True, **options)
        page.goto(url)
        expect(page.locator(".review")).to_be_visible()
        return page

    with proxy, visit("visitor", "v") as visitor, visit("Ann@example.com", "a") as ann:
        expect(visitor.locator(".who")).to_have_text("visitor (read-only)")
        decision = f"{url}/api/v1/reviews/{review}/decision"
        assert visitor.request.post(decision, data={"type": "approve"}).status == 403
        elsewhere = {"origin": "https://elsewhere.test"}
        assert ann.request.post(decision, data={"type": "approve"}, headers=elsewhere).status == 403
        press(ann, "Approve")
        expect(visitor.locator(".outcome")).to_have_text("Decided by ann: approved")
    assert PROXY_SECRET not in console.log


def test_a_name_without_the_proxys_secret_is_nobodys(start, store):
    review, console = ask(store, "r"), start(PROXY, PROXY_SECRET=PROXY_SECRET)
    assert console.token == ""
    for proof in [{}, {"leeway_proxy_secret": "a guess"}]:
        assert console.get("/", x_forwarded_user="ann", **proof).status == 401
        assert (
            console.decide(review, {"type": "approve"}, x_forwarded_user="ann", **proof).status
            == 401
        )
    assert console.get("/", leeway_proxy_secret=PROXY_SECRET).status == 401
    passed = {
        "leeway_proxy_secret": PROXY_SECRET,
        "x_forwarded_user": "ann",
        **bearer("an id token"),
    }
    decided = console.decide(review, {"type": "approve"}, **passed)
    assert decided.json["status"]["decided"]["ruling"]["by"] == "ann"
    with pytest.raises(AssertionError, match="24 characters or more"):
        start(PROXY, PROXY_SECRET="short")
