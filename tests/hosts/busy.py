"""Keeps CPython's threads, generators and C modules busy. Makes the file that it is given once all
have started."""

import asyncio
import collections
import decimal
import hashlib
import itertools
import json
import re
import sqlite3
import sys
import threading
import zlib
from pathlib import Path


def records():
    recent = collections.deque(maxlen=2000)
    for number in itertools.count():
        record = {"id": number, "tags": [str(number) * size for size in range(number % 50)]}
        record["self"] = record
        recent.append(json.loads(json.dumps(record["tags"])))
        re.findall(rf"({number % 900})+", "".join(record["tags"]))


def database():
    connection = sqlite3.connect(":memory:")
    connection.execute("create table t (id integer primary key, data)")
    for number in itertools.count():
        data = zlib.compress(hashlib.sha512(b"%d" % number).digest() * 500)
        connection.execute("replace into t values (?, ?)", (number % 3000, data))


async def tasks():
    async def one(number):
        await asyncio.to_thread(lambda: decimal.Decimal(number + 2).sqrt())

    while True:
        await asyncio.gather(*map(one, range(50)))


for work in records, database:
    threading.Thread(target=work).start()
Path(sys.argv[1]).touch()
asyncio.run(tasks())
