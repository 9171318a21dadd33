"""What `keysieve init` proposes."""

import tomllib

import pytest

from e2e.harness.daemon import run


def proposed(db, *arguments):
    """The guard, with its suggestions taken, and the text."""
    result = run("init", db.url, "t", *arguments)
    assert result.returncode == 0, result.stderr
    return tomllib.loads(result.stdout.replace("# where =", "where ="))["guards"]["t"], result.stdout


@pytest.mark.parametrize("columns, key", [
    ("a INT, b VARCHAR(9), PRIMARY KEY (a, b)", ["a", "b"]),
    ("a INT, b VARCHAR(9), c INT UNIQUE, PRIMARY KEY (a, b)", "c"),
    ("a INT, at DATE, PRIMARY KEY (a, at)", "a"),
    ("email VARCHAR(9), deleted INT, UNIQUE (email, deleted)", "email")])
def test_the_key_comes_from_the_indexes(db, columns, key):
    db.sql(f"CREATE TABLE t ({columns})")
    assert proposed(db)[0]["key"] == key


def test_a_key_of_several_columns_can_be_named(db):
    db.sql("CREATE TABLE t (id INT PRIMARY KEY, a INT, b INT, UNIQUE (a, b))")
    assert proposed(db, "--key", "b, a")[0]["key"] == ["b", "a"]


@pytest.mark.parametrize("column, live, gone", [
    ("deleted_at TIMESTAMP NULL", "NULL", "'2020-01-01'"), ("deleted BOOLEAN", "false", "true"),
    ("del_flag CHAR(1)", "'0'", "'2'"), ("delete_time INT NOT NULL", "0", "99"),
    ("is_deleted CHAR(1) NOT NULL DEFAULT 'N'", "'N'", "'Y'"), ("deleted SMALLINT", "NULL", "1"),
    ("deleted_at DATE DEFAULT '1970-01-01'", "'1970-01-01'", "'2020-01-01'")])
def test_the_suggested_condition_hides_deleted_rows(db, serve, column, live, gone):
    db.script(f"CREATE TABLE t (id INT PRIMARY KEY, {column})", f"INSERT INTO t VALUES (1, {live}), (2, {gone})")
    guard, text = proposed(db)
    assert "where" not in tomllib.loads(text)["guards"]["t"]
    assert list(map(bool, serve(db, guard).get_many([1, 2]).data)) == [True, False]


@pytest.mark.parametrize("db", ["sqlite-wal", "postgres"], indirect=True)
def test_the_condition_is_set_if_the_index_needs_it(db):
    db.script("CREATE TABLE t (id INT PRIMARY KEY, email TEXT, deleted_at TIMESTAMP)",
              "CREATE UNIQUE INDEX live ON t (email) WHERE deleted_at IS NULL")
    assert '\nwhere = "deleted_at IS NULL"' in proposed(db, "--key", "email")[1]


def test_secrets_are_left_out_and_named(sqlite):
    secrets = ["password", "user_pass", "remember_token", "apiKey", "two_factor_secret", "salt"]
    sqlite.sql(f"CREATE TABLE t (token TEXT PRIMARY KEY, passenger, shipping, {', '.join(secrets)})")
    guard, text = proposed(sqlite)
    assert guard["columns"] == ["token", "passenger", "shipping"] and ", ".join(secrets) in text
