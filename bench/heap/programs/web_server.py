"""Python's HTTP server, with a thread for each connection, answers clients in the same process with
JSON over a socket of its own. Arguments: THREADS (the clients) and SCALE."""

import concurrent.futures
import http.client
import http.server
import json
import socket
import socketserver
import sys
import tempfile
import threading


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        items = [{"id": n, "tags": [str(n)] * (n % 5)} for n in range(int(self.path[1:]))]
        self.send_response_only(200)
        self.end_headers()
        self.wfile.write(json.dumps(items).encode())


def ask(path: str, count: int) -> None:
    with socket.socket(socket.AF_UNIX) as link:
        link.connect(path)
        link.sendall(f"GET /{count} HTTP/1.0\r\n\r\n".encode())
        with http.client.HTTPResponse(link) as response:
            response.begin()
            if len(json.loads(response.read())) != count:
                raise ValueError("a wrong answer")


with tempfile.TemporaryDirectory() as folder:
    address = f"{folder}/socket"
    with socketserver.ThreadingUnixStreamServer(address, Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        requests = range(max(1, round(150 * float(sys.argv[2]))))
        with concurrent.futures.ThreadPoolExecutor(int(sys.argv[1])) as clients:
            list(clients.map(lambda number: ask(address, number * 37 % 500), requests))
        server.shutdown()
