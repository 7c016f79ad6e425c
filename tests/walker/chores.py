"""Allocates in the interpreter, in libraries that it loads, in a thread and under a callback."""

import sqlite3
import threading
import zlib


def query():
    database = sqlite3.connect(":memory:")
    database.create_function("packed", 1, lambda text: len(zlib.compress(text.encode())))
    rows = database.execute("""with recursive n(i) as (select 1 union select i + 1 from n limit 100)
                               select i, packed(printf('%.*c', i, 'x')) from n order by 2""")
    assert len(rows.fetchall()) == 100


thread = threading.Thread(target=query)
thread.start()
query()
thread.join()
