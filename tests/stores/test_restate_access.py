"""Who may talk to Restate's ingress, and to the service behind it."""

import re
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from servers import LEEWAY, alone, run, said


@pytest.mark.parametrize(
    ("flags", "status"), [([], "200"), (["--identity-key", "publickeyv1_" + "1" * 32], "401")]
)
def test_with_an_identity_key_the_service_answers_no_unsigned_request(flags, status, tmp_path):
    command = [LEEWAY, "store", "serve-restate", "--listen=127.0.0.1:0", *flags]
    with subprocess.Popen(command, env=alone(tmp_path), stderr=subprocess.PIPE, text=True) as it:
        url = re.search(r"http://[\d.:]+", it.stderr.readline())[0]
        curl = ["curl", "--silent", "--http2-prior-knowledge", "--output", "reply"]
        curl += ["--header", "accept: application/vnd.restate.endpointmanifest.v4+json"]
        answer = run(tmp_path, *curl, "--write-out", "%{http_code}", f"{url}/discover")
        it.terminate()
    assert (answer, it.returncode) == ((0, status), 0)


def test_the_token_is_sent_and_a_restate_without_the_objects_is_explained(tmp_path):
    tokens = []

    class Ingress(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            tokens.append(self.headers["authorization"])
            self.send_error(404)

    with HTTPServer(("127.0.0.1", 0), Ingress) as ingress:
        threading.Thread(target=ingress.handle_request, daemon=True).start()
        store = f"restate://key_hunter2@127.0.0.1:{ingress.server_port}"
        refusal = said(tmp_path, "runs", "--store", store, code=2)
    assert tokens == ["Bearer key_hunter2"]
    assert "start `leeway store serve-restate`" in refusal
    assert "hunter2" not in refusal
