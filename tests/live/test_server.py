"""The server of `checker explore`, and the command that starts it."""

import http.client
import json
import queue
import signal
import subprocess
import urllib.parse

import pytest

from checker.cli.main import commands, run
from checker.live.server import Server
from tests.live.helpers import COUNT, edit, explore, serving
from tests.support import COMMAND, write_spec


@pytest.fixture
def server(tmp_path):
    with serving(explore(write_spec(tmp_path, step=COUNT))) as running:
        yield running


def send(url, method, path, body=None, **headers):
    connection = http.client.HTTPConnection(urllib.parse.urlsplit(url).netloc, timeout=30)
    connection.request(method, path, body, {x.replace("_", "-"): y for x, y in headers.items()})
    with connection.getresponse() as response:
        return response.status, response.read().decode(), response.headers


def post(server, route, body="{}", **headers):
    headers = {"Authorization": f"Bearer {server.token}"} | headers
    return send(server.url, "POST", route, body, **headers)[:2]


def test_the_page_is_served_on_loopback_with_a_strict_policy(server):
    status, page, headers = send(server.url, "GET", f"/?token={server.token}")
    assert server.socket.getsockname()[0] == "127.0.0.1" and status == 200
    assert server.token not in page
    policy = headers["Content-Security-Policy"]
    assert policy.startswith("default-src 'none'") and "frame-ancestors 'none'" in policy


def test_a_request_without_the_token_or_from_another_origin_is_refused(server):
    step = json.dumps({"version": 0, "index": 0})
    for path in "/", "/?token=", "/?token=wrong", "/?token=%C3%A9":
        assert send(server.url, "GET", path)[0] == 403
    assert send(server.url, "GET", f"/?token={server.token}", Host="example.test")[0] == 403
    assert send(server.url, "POST", "/take", step)[0] == 403
    for headers in (
        {"Authorization": f"Bearer {server.token[:-1]}"},
        {"Host": "127.0.0.1.example.test"},
        {"Origin": "http://example.test"},
        {"Origin": "http://127.0.0.1"},
        {"Origin": "null"},
    ):
        assert post(server, "/take", step, **headers)[0] == 403
    assert not server.session.branch.path
    assert post(server, "/take", step)[0] == 200 and server.session.branch.path


def test_a_bad_request_gets_a_reason_and_changes_nothing(server):
    assert send(server.url, "GET", f"/demo.py?token={server.token}")[0] == 404
    assert post(server, "/nothing")[0] == 404
    assert post(server, "/look", None, Content_Length="70000")[0] == 413
    for body in "", "[", '{"at": "1"}', '{"seconds": 0}', '{"path": "x"}':
        assert post(server, "/find", body)[0] == 400
    for route, keys, reason in [
        ("/take", {"index": -1}, "no step with the index -1"),
        ("/look", {"at": 5}, "The run has no step 5"),
        ("/switch", {"index": 3}, "no branch"),
        ("/find", {"name": "fin"}, "Did you mean fine?"),
    ]:
        assert (
            reason in post(server, route, json.dumps(keys | {"version": server.session.version}))[1]
        )
    assert not server.session.branch.path


def test_a_click_on_a_page_from_before_a_reload_takes_no_step(server, tmp_path):
    assert post(server, "/poll", '{"version": 0}') == (200, "{}")
    edit(tmp_path / "demo.py", "+= 1", "+= 2")
    answer = json.loads(post(server, "/take", '{"version": 0, "index": 0}')[1])
    assert "reloaded" in answer["parts"]["notices"] and not server.session.branch.path


def test_a_port_that_is_taken_is_an_error(server, capsys):
    port = str(server.server_address[1])
    assert run(commands, ["explore", "paxos", "--no-browser", "--port", port]) == 2
    assert f"Cannot serve on port {port}" in capsys.readouterr().err


def test_the_command_opens_the_address_that_it_prints(monkeypatch, capsys):
    opened = queue.Queue()
    monkeypatch.setattr("webbrowser.open", opened.put)
    monkeypatch.setattr(Server, "serve_forever", lambda self: None)
    assert run(commands, ["explore", "paxos"]) == 0
    assert f"Exploring paxos at {opened.get(timeout=30)}\n" in capsys.readouterr().out


def test_the_command_prints_its_address_and_ends_on_ctrl_c():
    command = [*COMMAND, "explore", "paxos", "--acceptors", "5", "--no-browser"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as process:
        try:
            url = process.stdout.readline().split()[-1]
            token = url.partition("token=")[2]
            answer = send(url, "POST", "/look", "{}", Authorization=f"Bearer {token}")[1]
        finally:
            process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=30)[1] == ""
    assert process.returncode == 0 and "acceptors 5" in answer
