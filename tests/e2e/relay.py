"""Stands between a client and a server on loopback, to watch or damage what crosses."""

import contextlib
import socket
import threading

from harness import PATIENCE_S


class Relay:
    """Passes on `alter(connection, to_server, offset, chunk)`. Connection 0 is the control connection."""

    def __init__(self, server_port, alter):
        self.server_port = server_port
        self.alter = alter
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self.listener.getsockname()[1]}"
        self.sockets = [self.listener]
        threading.Thread(target=self.accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for each in self.sockets:
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                connection = len(self.sockets) // 2
                client = self.listener.accept()[0]
                server = socket.create_connection(("127.0.0.1", self.server_port), PATIENCE_S)
                self.sockets += [client, server]
                for source, sink in ((client, server), (server, client)):
                    sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    arguments = (connection, source is client, source, sink)
                    threading.Thread(target=self.copy, args=arguments, daemon=True).start()

    def copy(self, connection, to_server, source, sink):
        offset = 0
        with contextlib.suppress(OSError):
            while chunk := source.recv(1 << 16):
                sink.sendall(self.alter(connection, to_server, offset, chunk))
                offset += len(chunk)
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_WR)
