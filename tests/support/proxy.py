"""A loopback TCP proxy that adds delay, counts bytes and cuts connections."""

import socket
import threading
import time
from contextlib import suppress


class Proxy:
    def __init__(self, port, delay=0.0):
        self.delay, self.bytes_up = delay, 0
        self._target = ("127.0.0.1", port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._open = set()
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        for connection in list(self._open):
            self._drop(connection)

    def close(self):
        self._drop(self._listener)
        self.cut()

    def _accept(self):
        with suppress(OSError):
            while True:
                near = self._listener.accept()[0]
                try:
                    far = socket.create_connection(self._target)
                except OSError:
                    near.close()
                    continue
                self._open |= {near, far}
                for pair in ((near, far, True), (far, near, False)):
                    pair[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._pump, args=pair, daemon=True).start()

    def _pump(self, source, sink, is_up):
        with suppress(OSError):
            while data := source.recv(2**20):
                time.sleep(self.delay)
                self.bytes_up += len(data) * is_up
                sink.sendall(data)
        self._drop(source)
        self._drop(sink)

    def _drop(self, connection):
        self._open.discard(connection)
        with suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)
        connection.close()
