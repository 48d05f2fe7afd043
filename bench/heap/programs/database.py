"""Has SQLite fill, index, rewrite and query a table in memory. Python only passes the statements
on, which spares the need for SQLite's shell. Arguments: THREADS (ignored) and SCALE."""

import sys

try:
    import sqlite3
except ImportError:
    print("this Python has no SQLite", file=sys.stderr)
    sys.exit(77)

rows = max(1, round(40_000 * float(sys.argv[2])))
database = sqlite3.connect(":memory:")
database.execute("CREATE TABLE notes(id INTEGER PRIMARY KEY, topic TEXT, body TEXT)")
database.execute("""
    WITH RECURSIVE ids(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM ids WHERE id < ?)
    INSERT INTO notes SELECT id, 'topic ' || (id * 7919 % 1009), hex(zeroblob(id * 31 % 150))
    FROM ids""", (rows,))
database.executescript("""
    CREATE INDEX by_topic ON notes(topic);
    UPDATE notes SET body = replace(body, '0000', upper(topic)) WHERE id % 3 = 0;
    CREATE TABLE digests AS SELECT topic, group_concat(lower(body)) FROM notes GROUP BY topic;
    DELETE FROM notes WHERE id % 2 = 0;""")
for topic in range(rows // 30):
    database.execute(f"SELECT max(body || id) FROM notes WHERE topic = 'topic {topic}'").fetchall()
database.close()
