"""Seeded property tests of the decoder and the collations, against the servers themselves."""

import functools
import itertools
import random
import re
import unicodedata
import uuid

import pymysql
import pytest

from e2e.harness.databases import Mysql
from rig import ROOT
from rig.process import wait_until

SUPPORTED = re.findall(r'"(\w+)"', re.search(r"kSupported = \{(.*?)\};",
                                             (ROOT / "src/db/mysql/collation.cc").read_text(), re.S)[1])


def text_of(rng, most):
    return "'" + "".join(rng.choices("abé z", k=rng.choice([0, 1, most]))) + "'"


def other_column(rng, mariadb):
    """A column's type, and a function that gives SQL for a value of it."""
    digits, length, bits = rng.randrange(7), rng.choice([1, 63, 64, 86, 255]), rng.randrange(1, 65)
    precision = rng.randrange(1, 66)
    charset = rng.choice(["latin1", "utf8mb3", "utf8mb4", "gbk", "utf16"])
    members = ", ".join(f"'m{i}'" for i in range(rng.choice([2, 9, 33, 64])))
    choices = [
        (rng.choice(["TINYINT", "SMALLINT", "MEDIUMINT", "INT(9) ZEROFILL", "BIGINT", "FLOAT", "DOUBLE"]), "7"),
        (f"DECIMAL({precision}, {rng.randrange(min(precision, 30) + 1)})", "0"), (f"BIT({bits})", "1"),
        ("YEAR", "2020"), ("DATE", "'2020-02-29'"), (f"TIME({digits})", "'-01:02:03'"),
        (f"{rng.choice(['DATETIME', 'TIMESTAMP'])}({digits})", "'2020-02-29 01:02:03'"),
        (f"CHAR({length}) CHARSET {charset}", None), (f"VARCHAR({length}) CHARSET {charset}", None),
        (f"{rng.choice(['BINARY', 'VARBINARY'])}({length})", "x'00'"),
        (rng.choice(["TINY", "", "MEDIUM", "LONG"]) + rng.choice(["BLOB", "TEXT"]), "REPEAT('x', 200)"),
        (f"ENUM({members})", "'m1'"), (f"SET({members})", "'m0,m1'"),
        ("ENUM(" + ", ".join(f"'m{i}'" for i in range(300)) + ")", "'m299'"),
        ("JSON", """'{"a": [1, 2], "b": "%s"}'""" % ("x" * 99)), ("GEOMETRY", "POINT(1, 2)"),
        ("INT INVISIBLE", "7"), ("INT AS (1 + 1) VIRTUAL", "DEFAULT"),
    ]
    if mariadb:
        choices += [("UUID", "UUID()"), ("INET6", "'::1'"), ("INET4", "'10.0.0.0'"), ("TEXT UNIQUE", "UUID()"),
                    ("TEXT COMPRESSED", "REPEAT('x', 999)"), (f"VARCHAR({length}) COMPRESSED", None)]
    kind, value = rng.choice(choices)
    return kind, lambda: "DEFAULT" if rng.random() < 0.3 else value or text_of(rng, length)


def key_column(rng, mariadb):
    """A key's type, and distinct values as pairs of SQL and the text of a lookup."""
    kind = rng.choice(["integer"] * 3 + ["text"] * 3 + ["binary", "varbinary"] + ["uuid"] * mariadb)
    if kind == "integer":
        name, bits = rng.choice([("TINYINT", 8), ("SMALLINT", 16), ("MEDIUMINT", 24), ("INT", 32), ("BIGINT", 64)])
        low, sign = rng.choice([(-2 ** (bits - 1), ""), (0, " UNSIGNED"), (0, " ZEROFILL")])
        values = {low, low + 2**bits - 1, 0, *(low + rng.getrandbits(bits) for _ in range(30))}
        return name + sign, [(str(value), str(value)) for value in sorted(values)]
    if kind == "text":
        collation = rng.choice(["latin1_swedish_ci", "gbk_chinese_ci", "utf8mb3_general_ci", "utf8mb4_bin"])
        letters = {"l": "aÉ€ß", "g": "a中文é"}.get(collation[0], "aÉ中ß")
        values = [f"{i}-" + "".join(rng.choices(letters, k=rng.choice([0, 3, 90]))) for i in range(30)]
        return (f"{rng.choice(['CHAR', 'VARCHAR'])}({rng.choice([99, 200])}) COLLATE {collation}",
                [(f"'{value}'", value) for value in values])
    values = [bytes([i]) + rng.randbytes(rng.randrange(16)) for i in range(30)]
    if kind == "uuid":
        values = [uuid.UUID(bytes=value.ljust(16, b"\0"), version=rng.choice([1, 4])) for value in values]
        return "UUID", [(f"'{value}'", value.hex.upper()) for value in values]
    values = [value.ljust(16, b"\0") if kind == "binary" else value for value in values]
    return f"{kind}(16)", [(f"x'{value.hex()}'", value.hex()) for value in values]


def random_table(rng, db, name):
    """Makes a table. Returns its keys, and a function that inserts some of them."""
    key_type, keys = key_column(rng, db.mariadb)
    others = {f"c{i}": other_column(rng, db.mariadb) for i in range(rng.randrange(25))}
    columns = [f"{column} {kind}{'' if ' AS ' in kind or 'INVISIBLE' in kind or 'UNIQUE' in kind else ' NULL'}"
               for column, (kind, _) in others.items()]
    columns += [f"k {key_type} {rng.choice(['PRIMARY KEY', 'UNIQUE'])}", "doc JSON", "n INT"]
    rng.shuffle(columns)
    if not db.mariadb:
        element = rng.choice(["UNSIGNED", "CHAR(9)", "DECIMAL(9, 2)", "DATETIME", "DATE"])
        hidden = [f"INDEX ((CAST(doc->'$.none' AS {element} ARRAY)))", "INDEX ((n + 1))"]
        columns += rng.sample(hidden, rng.randrange(3))
    db.sql(f"CREATE TABLE {name} ({', '.join(columns)})")
    rng.shuffle(keys)

    def insert(some):
        doc = f"""'{{"a": 1, "pad": "{"x" * 99}"}}'"""
        rows = (", ".join([sql, doc, "0", *(value() for _, value in others.values())]) for sql, _ in some)
        db.sql(f"INSERT INTO {name} ({', '.join(['k', 'doc', 'n', *others])}) VALUES ({'), ('.join(rows)})")

    return keys, insert


@pytest.mark.parametrize("seed", range(4))
def test_every_key_of_random_tables_is_found(mysql, serve, seed):
    rng = random.Random(seed)
    tables = {f"t{i}": random_table(rng, mysql, f"t{i}") for i in range(15)}
    for keys, insert in tables.values():
        insert(keys[:5])
    daemon = serve(mysql, guards={name: {"table": name, "key": "k", "columns": ["*"], "false_positive_rate": 1e-6}
                                  for name in tables})
    if not mysql.mariadb:
        mysql.sql("SET binlog_row_value_options = PARTIAL_JSON")
    for name, (keys, insert) in tables.items():
        mysql.sql(f"SET binlog_row_image = {rng.choice(['FULL', 'FULL', 'NOBLOB', 'MINIMAL'])}")
        if not mysql.mariadb:
            mysql.sql(f"SET binlog_transaction_compression = {rng.randrange(2)}")
        texts = [text for _, text in keys]
        insert(keys[5:-3])
        assert all(daemon.get_many(texts[:-3], name).data), name
        mysql.script(f"UPDATE {name} SET n = 1, doc = JSON_SET(doc, '$.a', 2)",
                     f"UPDATE {name} SET k = {keys[-1][0]} WHERE k = {keys[0][0]}",
                     f"DELETE FROM {name} WHERE k = {keys[1][0]}")
        assert daemon.get(texts[-2], name).source == "filter"
        expected = [(1, 2) if mysql.sql(f"SELECT 1 FROM {name} WHERE k = {sql}") else None for sql, _ in keys]
        assert expected.count(None) == 4
        assert [row and (row["n"], row["doc"]["a"]) for row in daemon.get_many(texts, name).data] == expected
        assert daemon.status(name)["generation"] == 1, daemon.log


# Characters that equal others, vanish, expand, combine or look like a space in some collation.
TRICKY = ("aAáÁàåäæbBcChHeEéiIıİlL·ŀoöøsSßſyYüÿzZ01¹½-_.?~ \u00a0\u2003\u3000\t\0\x01\u00ad\u200b\u0301\u0306\u00a8"
          "ﬁﬃǆ㎏иИйЙеёσςΣあアｱか中文啊豈豈가각\u1100\u1161เก€’\ufffd😀😁🍣𝐚𠀀\U0002f800丽\U000e0001\U00050000\U00050001\U0010ffff")


def respell(rng, text):
    other = rng.choice([text.upper(), text.lower(), text + rng.choice(TRICKY), text + " ", text.rstrip(),
                        unicodedata.normalize(rng.choice(["NFD", "NFC", "NFKD"]), text), text.replace("ß", "ss")])
    at = rng.randrange(len(other) + 1)
    return rng.choice([other, other[:at] + rng.choice(TRICKY) + other[at + rng.randrange(2):]])


@pytest.mark.parametrize("collation", SUPPORTED)
def test_a_collation_matches_as_the_server_does(mysql, serve, collation):
    try:
        mysql.sql(f"CREATE TABLE t (id VARCHAR(40) COLLATE {collation} PRIMARY KEY, n INT)")
    except pymysql.Error as error:
        assert "Unknown collation" in str(error)
        assert re.search("0900" if mysql.mariadb else "uca1400|nopad", collation)
        pytest.skip(f"only the other server has {collation}")
    rng = random.Random(collation)
    charset = collation.split("_")[0]

    @functools.cache
    def charset_has(c):
        return mysql.sql(f"SELECT CONVERT(? USING {charset})", c)[0][0] == c

    alphabet = list(filter(charset_has, TRICKY))
    # One stored character that may combine would turn the filter off.
    storable = [c for c in alphabet if "uca1400" not in collation or
                not (c in "·\u0301\u0306\u1100\u1161เก𝐚" or ord(c) > 0x30000)]
    stored = ["".join(rng.choices(storable, k=rng.randrange(4))) for _ in range(1200)]
    rows = [value for number, text in enumerate(stored) for value in (text, number)]
    insert = "INSERT IGNORE INTO t VALUES " + ", ".join(["(?, ?)"] * 600)
    mysql.sql(insert, *rows[:1200])
    daemon = serve(mysql, {"columns": ["n"]})
    mysql.sql(insert, *rows[1200:])

    asked = [respell(rng, text) for text in stored * 3]
    mysql.sql(f"CREATE TABLE asked (i INT, id VARCHAR(40) COLLATE {collation})")
    holdable = [(i, text) for i, text in enumerate(asked) if all(map(charset_has, text))]
    mysql.sql("INSERT INTO asked VALUES " + ", ".join(["(?, ?)"] * len(holdable)), *itertools.chain(*holdable))
    matches = dict(mysql.sql("SELECT i, n FROM asked JOIN t USING (id)"))
    expected = [matches.get(i) for i in range(len(asked))]
    assert 300 < len(matches) < len(asked) - 300
    for _ in range(2):  # From the table, then from the caches.
        answers = [row and row["n"] for i in range(0, len(asked), 200)
                   for row in daemon.get_many(asked[i:i + 200]).data]
        assert [(text, got, want) for text, got, want in zip(asked, answers, expected) if got != want] == []
    assert daemon.status()["filter_bypass"] is None
    assert daemon.metric("answers_total", source="filter") > 300


def test_a_long_spelling_cannot_plant_a_null_for_a_real_key(mysql, serve):
    mysql.script("CREATE TABLE t (id VARCHAR(3) COLLATE utf8mb4_unicode_ci PRIMARY KEY)",
                 "INSERT INTO t VALUES ('abc')")
    daemon = serve(mysql)
    for spelling in ("a\u200bbc", "a" + "\u200b" * 20 + "bc"):
        daemon.get(spelling)
    assert daemon.get("abc").status == 200


@pytest.mark.parametrize("kind", ["CHAR(9)", "VARCHAR(9)"])
def test_trailing_spaces_under_no_pad(mysql, serve, kind):
    collation = "utf8mb4_general_nopad_ci" if mysql.mariadb else "utf8mb4_0900_ai_ci"
    mysql.sql(f"CREATE TABLE t (id {kind} COLLATE {collation} PRIMARY KEY)")
    daemon = serve(mysql)
    mysql.sql("INSERT INTO t VALUES ('a'), ('b ')")
    for key in ("a ", "a", "b", "b ", "B  "):
        assert (daemon.get(key).status == 200) == bool(mysql.sql("SELECT 1 FROM t WHERE id = ?", key)), key


@pytest.mark.parametrize("collation", ["utf8mb4_danish_ci", "latin1_german2_ci", "utf16_general_ci"])
def test_other_collations_bypass_the_filter_and_say_so(mysql, serve, collation):
    mysql.sql(f"CREATE TABLE t (id VARCHAR(9) COLLATE {collation} PRIMARY KEY, v INT)")
    daemon = serve(mysql)
    assert collation in daemon.status()["filter_bypass"]
    daemon.wait_logged(collation)
    asked = ["å", "aa", "Ä", "ae", "a", "x"]
    assert not any(daemon.get_many([*asked, "😀"]).data)
    mysql.sql("INSERT IGNORE INTO t VALUES ('å', 1), ('ä', 1)")
    daemon.cache("å")
    mysql.sql("UPDATE t SET v = 2")
    expected = [mysql.sql("SELECT v FROM t WHERE id = ?", key) for key in asked]
    wait_until(lambda: [[(row["v"],)] if row else [] for row in daemon.get_many(asked).data] == expected)


def test_a_stored_key_that_may_combine_turns_the_filter_off(shared_mysql, serve):
    db = Mysql(shared_mysql("mariadb"))
    db.sql("CREATE TABLE t (id VARCHAR(9) COLLATE utf8mb4_uca1400_ai_ci PRIMARY KEY)")
    daemon = serve(db)
    assert daemon.get("й").source == "filter"
    db.sql("INSERT INTO t VALUES (?)", "и\u0306")
    assert daemon.get("й").status == 200
    assert daemon.status()["filter_bypass"]


def test_rows_as_json(mysql, serve):
    mysql.sql("CREATE TABLE `odd ``t` (`i d` INT(5) ZEROFILL PRIMARY KEY, f DOUBLE, d DECIMAL(9, 2), j JSON, b BLOB,"
              " l TEXT CHARSET latin1, at DATETIME(3), bits BIT(9), e ENUM('a', 'b'), n INT)")
    mysql.sql("""INSERT INTO `odd ``t` VALUES (1, 1e100, 9.5, '{"a": [1]}', x'00ff', 'é"', '2024-02-29 1:2:3', 257,"""
              " 'b', NULL)")
    assert serve(mysql, {"table": "odd `t", "key": "I D"}).get(1).data == {
        "i d": 1, "f": 1e100, "d": "9.50", "j": {"a": [1]}, "b": "AP8=", "l": 'é"', "at": "2024-02-29 01:02:03.000",
        "bits": 257, "e": "b", "n": None}


@pytest.mark.parametrize("kind", ["INT", "VARCHAR(20) COLLATE latin1_swedish_ci", "VARBINARY(20)"])
def test_the_scan_pages_by_key(mysql, serve, kind):
    mysql.sql(f"CREATE TABLE t (id {kind} PRIMARY KEY)")
    mysql.fill("t", 1, 200_100)
    mysql.sql("ANALYZE TABLE t")
    status = serve(mysql).status()
    assert (status["keys"], status["capacity"]) == (200_100, 260_130)
