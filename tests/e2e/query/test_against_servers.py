"""Generated statements and values: whatever the query guard calls absent finds no row on the real server."""

import collections
import json
import random
import subprocess

import pytest

from e2e.faults.load import DATABASE_ERRORS
from e2e.harness.query import Asker, kind_of
from rig import ROOT

pytestmark = pytest.mark.parametrize("db", ["sqlite-wal", "mariadb", "mysql", "mysql57", "postgres"], indirect=True)
EXACT = {"false_positive_rate": 1e-9, "audit_rate": 0}
BIG = [2**53, 2**53 + 3, 10**18 + 1, 2**63 - 1, -2**63]


def finds_rows(db, sql, params):
    """None if the server refuses the statement."""
    try:
        return db.sql(sql, *params) not in ([], [(0,)], [(False,)])
    except (*DATABASE_ERRORS, OverflowError, ValueError):
        return None


def found_by_php(db, cases):
    """The same for statements that are prepared on the server, as Laravel's are."""
    product = {"mysql": "mysql", "postgres": "pgsql"}[kind_of(db)]
    login = [f"{product}:host=127.0.0.1;port={db.server.port};dbname=shop",
             "root" if product == "mysql" else "postgres"]
    result = subprocess.run(["php", ROOT / "tests/e2e/programs/prepared.php", *login], input=json.dumps(cases),
                            capture_output=True, text=True, check=True)
    return json.loads(result.stdout)


def spellings(number, dice):
    near = number + dice.choice([0, 0, 0, 1, -1, 2, 100])
    return dice.choice([
        near, near, str(near), str(near), float(near), near + 0.4, f"{near}x", f" {near}", f"\t{near} ", f"+{near}",
        f"0{near}", f"{near}.0", f"{near}.6", f"{near}.", f"{near}e0", f"{near}0e-1", f"{near}e1", f"{near}e",
        f"-{near}", f"0.{near}e{len(str(near))}", f"{near} 1", f"x{near}", f"\n{near}", f"\u00a0{near}", hex(near),
        f"{near}_0", str(near + 2**64), str(near + 2**32), f"{near}{'9' * 20}", "", ".", "1e400", "1e-400", True, False,
        None, f"{near}e999", f"\u3000{near}", f"{near}\0", f"\0{near}", f"{'0' * 70}{near}x", "9" * 400])


@pytest.mark.parametrize("column, rows", [("BIGINT", [7, 20, -30, *BIG]), ("INT", [0, 1, 70, 2**31 - 1]),
                                          ("BIGINT UNSIGNED", [7, 2**63, 2**64 - 1])])
def test_integers(db, serve, column, rows):
    if "UNSIGNED" in column and kind_of(db) != "mysql":
        column, rows = "INTEGER", [7, 2**31 - 1]
    db.sql(f"CREATE TABLE t (id {column} PRIMARY KEY)")
    for row in rows:
        db.sql("INSERT INTO t VALUES (?)", row)
    if kind_of(db) == "sqlite" and column == "INT":
        db.sql("INSERT INTO t VALUES ('70x'), (70.4)")
    ask, dice = Asker(serve(db, EXACT), db), random.Random(1)
    forms = ["id = ?", "id = ?", "? = id", "id IN (?)", "id IN (?, 5000)", "id IN (?, '5000', ?)", "(id, 1) = (?, 1)"]
    cases = [(f"SELECT id FROM t WHERE {form}", [spellings(dice.choice(rows), dice) for _ in range(form.count("?"))])
             for form in dice.choices(forms, k=700)]
    absent = [case for case in cases if ask(case[0], *case[1])]
    assert [case for case in absent if finds_rows(db, *case)] == []
    if kind_of(db) != "sqlite":
        assert [case for case, found in zip(absent, found_by_php(db, absent), strict=True) if found] == []
    assert len(absent) > 15
    is_rowid = kind_of(db) == "sqlite" and column == "INTEGER"
    assert ask("SELECT * FROM t WHERE id = ?", "900000001x") == (kind_of(db) == "mysql" or is_rowid)
    assert ask("SELECT * FROM t WHERE id = ?", 2**53 + 1)
    if column == "BIGINT UNSIGNED":
        assert ask("SELECT * FROM t WHERE id = ?", "é9") and ask("SELECT * FROM t WHERE id = ?", "0" * 70 + "9x")


def test_texts(db, serve):
    db.sql("CREATE TABLE t (id VARCHAR(20) PRIMARY KEY)")
    rows = ["red", "é", "12", "a b", "it's", "a\\b", "straße", "x\ny"]
    for row in rows:
        db.sql("INSERT INTO t VALUES (?)", row)
    ask = Asker(serve(db, EXACT), db)
    values = [0, 12, 13, 12.0, True, "012", "e", "strasse", "blue", "😀", "red\0", "r\0ed", "\0", b"red", "red\u200b",
              "re\u0301d",
              *(form for row in rows for form in (row, row.upper(), row + " ", " " + row, row + "x"))]
    cases = [("SELECT id FROM t WHERE id = ?", [value]) for value in values] + [
        (f"SELECT id FROM t WHERE id = {literal}", []) for literal in (
            "'it''s'", "'it\\'s'", "'a\\b'", "'a\\\\b'", "'x\\ny'", "'r\\ed'", "'r' 'ed'", "'r' || 'ed'", '"red"',
            "N'red'", "E'r\\x65d'", "x'726564'", "0x726564", "_utf8mb4'red'", "'RED' COLLATE nocase", "'blue'", "id",
            '"id"')]
    absent = [case for case in cases if ask(case[0], *case[1])]
    assert [case for case in absent if finds_rows(db, *case)] == []
    assert len(absent) > 15


ATOMS = [*["t.id = {key}"] * 3, "id = {key}", "t.id IN ({key}, 99)", "t.id <> {key}", "t.id > {key}", "u.n = {key}",
         "t.gone = 0", "t.gone = 0", "gone = 0", "t.gone = 1", "t.gone IN (0, 1)", "t.gone IS NULL", "t.gone <> 1",
         "NOT t.gone", "t.gone BETWEEN 0 AND 1", "u.gone = 0", "1 = 1", "t.id = u.n", "t.id NOT IN ({key})",
         "EXISTS (SELECT 1 FROM u WHERE n = {key})", "(t.id, t.gone) = ({key}, 0)",
         "t.gone BETWEEN 0 AND t.id = {key}"]
GLUE = ["AND"] * 12 + ["OR", "OR", "||", "XOR", "AND NOT", "=", "/* a */ AND", "/*! OR 1 = 1 OR */ AND", "-- a\n OR",
                       "IS NULL AND"]
SOURCES = ["t"] * 6 + ["t, u", "t JOIN u ON u.n = t.id", "t LEFT JOIN u ON u.n = t.id", "u LEFT JOIN t ON u.n = t.id",
                       "t RIGHT JOIN u ON u.n = t.id", "v AS t", "t AS u JOIN v AS t ON 1 = 1", "v JOIN t USING (id)",
                       "(SELECT * FROM v) t", "t NATURAL JOIN v"]
RESULTS = ["SELECT * FROM {} WHERE {}"] * 4 + [
    "SELECT COUNT(*) AS n FROM {} WHERE {}", "SELECT EXISTS (SELECT 1 FROM {} WHERE {}) AS e",
    "SELECT MAX(1) FROM {} WHERE {}", "SELECT 1 FROM {} WHERE {} UNION SELECT 1",
    "SELECT COUNT(*) + 1 FROM {} WHERE {}", "SELECT 1 FROM {} WHERE {} LIMIT 1",
    "WITH t AS (SELECT * FROM v) SELECT * FROM {} WHERE {}", "SELECT NOT EXISTS (SELECT 1 FROM {} WHERE {})",
    "SELECT EXISTS (SELECT COUNT(*) FROM {} WHERE {})", "SELECT COUNT(*) FROM (SELECT COUNT(*) FROM {} WHERE {}) x"]


def condition(dice, depth=0):
    if depth == 2 or (depth > 0 and dice.random() < 0.7):
        return dice.choice(ATOMS).format(key=dice.choice([1, 2, 3, 3, 3]))
    text = f"{condition(dice, depth + 1)} {dice.choice(GLUE)} {condition(dice, depth + 1)}"
    return dice.choice(["{}", "{}", "({})", "({})", "NOT ({})"]).format(text) if depth else text


@pytest.mark.parametrize("where", ["", "gone = 0"])
def test_statements(db, serve, where):
    db.script("CREATE TABLE t (id INT PRIMARY KEY, gone INT)", "INSERT INTO t VALUES (1, 0), (2, 1), (4, NULL)",
              "CREATE TABLE u (n INT, gone INT)", "INSERT INTO u VALUES (1, 0), (2, 0), (3, 0)",
              "CREATE TABLE v (id INT, gone INT)", "INSERT INTO v VALUES (2, 0), (3, 0)")
    ask, dice = Asker(serve(db, {**EXACT, "where": where}), db), random.Random(1)
    outcomes = collections.defaultdict(list)
    for _ in range(1500):
        sql = dice.choice(RESULTS).format(dice.choice(SOURCES), condition(dice) + dice.choice(["", " AND t.gone = 0"]))
        if ask(sql):
            outcomes[finds_rows(db, sql, [])].append(sql)
    assert outcomes[True] == []
    assert len(outcomes[False]) > 20
