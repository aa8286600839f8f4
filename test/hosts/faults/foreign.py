#!/usr/bin/env python3
# Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
"""usage: foreign.py ADDRESS PORT

Sends datagrams that belong to no connection, and fails if any is answered.
"""

import random
import select
import socket
import struct
import sys
import time
from collections.abc import Iterator

HELLO = struct.pack("<BBHQQHBB", 2, 0, 24, 1, 1, 1472, 0, 1)


def datagrams(rng: random.Random) -> Iterator[bytes]:
    """Noise of every size, then well-formed packets with guessed ids."""
    for size in [*range(80), 1472, 9000, 65000]:
        yield rng.randbytes(size)
    for _ in range(200):
        for kind in range(7):
            opening = rng.random() < 0.5
            body = HELLO if opening else b""
            peer = rng.choice([0, 1, rng.getrandbits(64)])
            yield struct.pack("<BBHIQ16x", 0x10 | kind, 3 if opening else 0,
                              32 + len(body), rng.getrandbits(32), peer) + body


def main() -> int:
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as sock:
        sock.connect((sys.argv[1], int(sys.argv[2])))
        for index, datagram in enumerate(datagrams(random.Random(1))):
            sock.send(datagram)
            if index % 20 == 0:
                time.sleep(0.001)
        if select.select([sock], [], [], 0.2)[0]:
            print("a foreign datagram was answered")
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
