"""The gateway in front of an HTTPS upstream on loopback, directly and through a proxy on loopback."""

import json
import select
import socket
import ssl
import subprocess
import threading
import urllib.error
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from scripted import Model, call, serve


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    """Two self-signed certificates for this machine, of which the upstream has the first."""
    folder = tmp_path_factory.mktemp("certificates")
    for name in ("upstream", "other"):
        command = f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name}"
        command += f" -keyout {name}.key -out {name}.pem"
        command += " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE"
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture(scope="module")
def model(certificates):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificates / "upstream.pem", certificates / "upstream.key")
    with Model(tls) as model:
        yield model


class Tunnel(BaseHTTPRequestHandler):
    def do_CONNECT(self):
        self.server.seen.append((self.path, self.headers["proxy-authorization"]))
        with socket.create_connection(self.server.upstream) as upstream:
            self.send_response(200)
            self.end_headers()
            other = {self.connection: upstream, upstream: self.connection}
            while data := (end := select.select(list(other), [], [])[0][0]).recv(65536):
                other[end].sendall(data)

    def log_message(self, *_):
        pass


@pytest.fixture
def proxy(model):
    with ThreadingHTTPServer(("127.0.0.1", 0), Tunnel) as proxy:
        proxy.seen, proxy.upstream = [], model.server_address
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        yield proxy
        proxy.shutdown()


def verdict(binary, folder, model, env):
    model.script([call("call_fine", {"command": "ls"})])
    body = json.dumps({"model": "scripted", "messages": [{"role": "user", "content": "Look."}]}).encode()
    with serve(binary, folder, model, env=env) as url:
        reply = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{url}/v1/chat/completions", body)
        return json.load(reply)["safeguard_results"][0]["status"]["tool_uses"]["call_fine"]["outcome"]


def test_the_platforms_roots_decide_whom_to_trust(binary, tmp_path, model, certificates):
    assert verdict(binary, tmp_path, model, {"SSL_CERT_FILE": certificates / "upstream.pem"}) == "not_flagged"
    with pytest.raises(urllib.error.HTTPError) as refusal:
        verdict(binary, tmp_path, model, {"SSL_CERT_FILE": certificates / "other.pem"})
    assert (refusal.value.code, model.requests) == (502, [])


def test_the_environment_names_the_proxy(binary, tmp_path, model, certificates, proxy):
    address = f"http://name:word@127.0.0.1:{proxy.server_port}"
    env = {"SSL_CERT_FILE": certificates / "upstream.pem", "HTTPS_PROXY": address}
    assert verdict(binary, tmp_path, model, env | {"NO_PROXY": "127.0.0.1"}) == "not_flagged"
    assert proxy.seen == []
    assert verdict(binary, tmp_path, model, env) == "not_flagged"
    assert proxy.seen == [(f"127.0.0.1:{model.server_port}", "Basic bmFtZTp3b3Jk")]
