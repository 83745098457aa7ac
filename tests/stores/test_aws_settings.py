"""An S3 store takes its credentials and its endpoint from where AWS's own tools do."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from servers import said

STORE = "s3://bucket/settings"


@pytest.fixture
def login(server):
    """The key's id, its secret, and the endpoint."""
    return re.match(r"s3://(.*):(.*)@bucket\?endpoint=(.*)", server("s3").url).groups()


def runs(home, store=STORE, **variables):
    return said(home, "runs", "--store", store, **variables)


def test_the_variables(login, tmp_path):
    key, secret, endpoint = login
    keys = {"AWS_ACCESS_KEY_ID": key, "AWS_SECRET_ACCESS_KEY": secret, "AWS_SESSION_TOKEN": ""}
    runs(tmp_path, **keys, AWS_ENDPOINT_URL=f"{endpoint}/", AWS_REGION="")
    runs(tmp_path, **keys, AWS_ENDPOINT_URL="http://127.0.0.1:1", AWS_ENDPOINT_URL_S3=endpoint)
    nowhere = {"AWS_EC2_METADATA_SERVICE_ENDPOINT": "http://127.0.0.1:1"}
    for is_off in ["true", "false"]:
        without = {**nowhere, "AWS_EC2_METADATA_DISABLED": is_off, "AWS_ENDPOINT_URL": endpoint}
        assert "no AWS credentials were found" in runs(tmp_path, code=2, **without)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_profiles_however_their_files_were_saved(encoding, login, tmp_path):
    key, secret, endpoint = login
    files = {
        "credentials": f"[default]\naws_access_key_id=other\naws_secret_access_key=wrong\n\n"
        f"# The shop\n[shop]\nAWS_ACCESS_KEY_ID = {key}\naws_secret_access_key = {secret}\n",
        "config": f"[default]\nendpoint_url = {endpoint}\n[profile shop]\nendpoint_url = {endpoint}\n"
        f"s3 =\n  addressing_style = path\n[profile sso]\nsso_session = a\nendpoint_url={endpoint}",
    }
    (tmp_path / ".aws").mkdir()
    for name, text in files.items():
        (tmp_path / ".aws" / name).write_text(text, encoding, newline="\r\n")
    assert "InvalidAccessKeyId" in runs(tmp_path, code=2)
    runs(tmp_path, AWS_PROFILE="shop")
    runs(
        tmp_path, f"{STORE}?profile=shop", AWS_ACCESS_KEY_ID="other", AWS_SECRET_ACCESS_KEY="wrong"
    )
    assert 'no profile "shopp"' in runs(tmp_path, code=2, AWS_PROFILE="shopp")
    assert "export-credentials" in runs(tmp_path, code=2, AWS_PROFILE="sso")


def test_a_containers_own_credentials(login, tmp_path):
    key, secret, endpoint = login
    asked = []

    class Agent(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.headers["authorization"])
            self.send_response(200)
            self.end_headers()
            given = {"AccessKeyId": key, "SecretAccessKey": secret, "Token": ""}
            self.wfile.write(json.dumps({**given, "Expiration": "2999-01-01T00:00:00Z"}).encode())

    (tmp_path / "token").write_text("pod")
    with HTTPServer(("127.0.0.1", 0), Agent) as agent:
        threading.Thread(target=agent.handle_request, daemon=True).start()
        runs(
            tmp_path,
            AWS_ENDPOINT_URL=endpoint,
            AWS_CONTAINER_CREDENTIALS_FULL_URI=f"http://127.0.0.1:{agent.server_port}/",
            AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE="token",
        )
    assert asked == ["pod"]
