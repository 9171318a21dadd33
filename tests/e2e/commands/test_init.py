"""What `keysieve init` proposes."""

import os
import random
import re
import tomllib
import uuid

import pytest

from e2e.gate.test_key_forms import binary_table, swapped
from e2e.harness.daemon import run
from e2e.harness.databases import Mysql, Postgres
from e2e.harness.tls import certificate
from rig.keysieve import write_config

SERVERS = ["mariadb", "mysql", "postgres"]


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
    ("deleted_at DATE DEFAULT '1970-01-01'", "'1970-01-01'", "'2020-01-01'"),
    ("deleted_at INT", "0", "1700000000"), ("deleted_at BIGINT", "-1", "1700000000"),
    ("deleted_at DATE", "'9999-12-31'", "'2020-01-01'"), ("is_deleted CHAR(1)", "'N'", "'Y'"),
    ("deleted_at VARCHAR(20)", "''", "'2020-01-01'")])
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


@pytest.mark.parametrize("db", ["sqlite-wal", "postgres"], indirect=True)
def test_an_index_that_lacks_live_rows_is_not_taken(db):
    db.script("CREATE TABLE t (id INT PRIMARY KEY, email TEXT, deleted_at INT)", "INSERT INTO t VALUES (1, 'a', 0)",
              "CREATE UNIQUE INDEX live ON t (email) WHERE deleted_at IS NULL")
    result = run("init", db.url, "t", "--key", "email")
    assert result.returncode == 1 and "CREATE INDEX" in result.stderr


@pytest.mark.parametrize("key", ["PRIMARY KEY (id)", "PRIMARY KEY (id, n)"])
def test_only_the_first_rows_are_read_and_later_ones_may_have_a_zero(db, serve, key):
    db.sql(f"CREATE TABLE t (id INT, n INT DEFAULT 1, deleted_at INT, {key})")
    db.fill("t", 1, 3000)
    db.script("UPDATE t SET deleted_at = 0 WHERE id = 2999", "UPDATE t SET deleted_at = 17 WHERE id = 3000")
    guard, text = proposed(db)
    assert "1,000 of the first 1,000 rows" in text
    assert list(map(bool, serve(db, {**guard, "key": "id"}).get_many([1, 2999, 3000]).data)) == [True, True, False]


def test_zero_dates_and_bits(mysql, serve):
    mysql.sql("SET sql_mode = ''")
    for column, gone in [("deleted_at DATETIME", "'2020-01-01'"), ("deleted BIT NOT NULL DEFAULT b'0'", "1")]:
        mysql.script("DROP TABLE IF EXISTS t", f"CREATE TABLE t (id INT PRIMARY KEY, {column})",
                     f"INSERT INTO t VALUES (1, 0), (2, {gone})")
        assert list(map(bool, serve(mysql, proposed(mysql)[0]).get_many([1, 2]).data)) == [True, False]


@pytest.mark.parametrize("column, most, other", [("del_flag INT", "1", "2"), ("del_flag INT", "1", "0"),
                                                 ("deleted_at DATE", "'2000-01-01'", "NULL")])
def test_it_says_when_the_rows_do_not_tell(db, column, most, other):
    db.sql(f"CREATE TABLE t (id INT PRIMARY KEY, {column})")
    assert "no rows to try it on" in proposed(db)[1]
    db.sql(f"INSERT INTO t VALUES (0, {other}), " + ", ".join(f"({i}, {most})" for i in range(1, 20)))
    guard, text = proposed(db)
    assert "where" not in guard and "the rows do not tell" in text


@pytest.mark.parametrize("version", [1, 4])
@pytest.mark.parametrize("form", ["plain", "swapped"])
def test_the_form_of_uuids_comes_from_the_rows(db, serve, tmp_path, form, version):
    numbers = [0x4a3b2c1d_5e6f_11f0_8000_000000000000 + (i << 104) if version == 1 else
               random.Random(i).getrandbits(128) for i in range(20)]
    ids = [uuid.UUID(int=number, version=version) for number in numbers]
    binary_table(db, *(swapped(each) if form == "swapped" else each.bytes for each in ids))
    guard = proposed(db)[0]
    assert guard["uuid"] == proposed(db, "--key", "n,k")[0]["uuid"] == form
    assert serve(db, guard).get(ids[0]).data == {"k": str(ids[0])}
    for setting in ("plain", "swapped"):
        config = write_config(tmp_path / "k.toml", db.url, {"g": {**guard, "uuid": setting}})
        assert (f'need uuid = "{form}"' in run("doctor", "--config", config).stdout) == (setting != form)


@pytest.mark.parametrize("values, says", [([], "do not tell"), ([b"\xff" * 16], "do not tell"),
                                          ([b"1984", b"Main_Page"], "that text in hex"), ([b"\xff"], "in hex")])
def test_other_binary_keys(db, values, says):
    guard, text = proposed(binary_table(db, *values))
    assert "uuid" not in guard and says in text


def test_no_column_is_served_unasked(db, serve):
    db.script("CREATE TABLE t (id INT PRIMARY KEY, name TEXT, pw_hash TEXT)", "INSERT INTO t VALUES (1, 'a', 'b')")
    guard, text = proposed(db)
    assert serve(db, guard).get(1).data == {"id": 1} and '\n# "name", "pw_hash"\n' in text


def test_names_stay_in_their_comments(sqlite):
    sqlite.sql('CREATE TABLE t (id INTEGER PRIMARY KEY, "a\nshadow = true", "${B}\x7f")')
    assert proposed(sqlite)[0] == {"table": "t", "key": "id", "columns": ["id"]}


def doctor(db, folder, text):
    (folder / "k.toml").write_text(text.replace("# manage_publication", "manage_publication"))
    return run("doctor", "--config", folder / "k.toml", env={**os.environ, "DB_PASSWORD": Mysql.password})


@pytest.mark.parametrize("db", SERVERS, indirect=True)
def test_the_password_is_never_printed(db, tmp_path):
    db.sql("CREATE TABLE t (id INT PRIMARY KEY)")
    result = run("init", db.url, "t")
    assert "s3cret" not in result.stdout + result.stderr and "set DB_PASSWORD" in result.stderr
    assert ("# manage_publication = true" in result.stdout) == isinstance(db, Postgres)
    assert doctor(db, tmp_path, result.stdout).returncode == 0
    for url in (db.url.replace("%40", "@"), db.url.replace("%2F", "/"), db.url.replace("%23", "%"), db.url + "x",
                db.url + "?password=s3cret", db.url.replace("%23", "x"), "x" + db.url, db.url.split("//")[1],
                re.sub(r"^\w+", "sqlite", db.url), re.sub(r":\d+/", ":x/", db.url)):
        result = run("init", url, "t")
        assert result.returncode == 1 and "s3cret" not in result.stdout + result.stderr, url


@pytest.mark.parametrize("db", SERVERS, indirect=True)
def test_a_primary_key_that_starts_with_a_time(db, tmp_path):
    table = "CREATE TABLE t (paid_at DATE, id INT, PRIMARY KEY (paid_at, id)) PARTITION BY RANGE"
    if isinstance(db, Postgres):
        db.script(f"{table} (paid_at)", "CREATE TABLE t_all PARTITION OF t DEFAULT")
    else:
        db.sql(f"{table} COLUMNS (paid_at) (PARTITION p VALUES LESS THAN (MAXVALUE))")
    result = run("init", db.url, "t")
    assert (result.returncode, result.stdout) == (1, "")
    db.sql(re.search("CREATE INDEX .*?;", result.stderr)[0])
    guard, text = proposed(db)
    assert guard["key"] == "id" and doctor(db, tmp_path, text).returncode == 0


@pytest.mark.parametrize("role_action", ["RESTRICT", "CASCADE"])
def test_a_junction_table_whose_key_cascades(mysql, tmp_path, role_action):
    mysql.script("CREATE TABLE p (id INT PRIMARY KEY)",
                 "CREATE TABLE t (user_id INT, role_id INT, PRIMARY KEY (user_id, role_id),"
                 " FOREIGN KEY (user_id) REFERENCES p (id) ON UPDATE CASCADE,"
                 f" FOREIGN KEY (role_id) REFERENCES p (id) ON UPDATE {role_action})")
    result = run("init", mysql.url, "t")
    works = role_action == "RESTRICT"
    assert tomllib.loads(result.stdout)["guards"]["t"]["key"] == ("role_id" if works else ["user_id", "role_id"])
    assert "make that ON UPDATE RESTRICT" in result.stdout
    assert (doctor(mysql, tmp_path, result.stdout).returncode == 0) == works
    assert ("refuse this config" in result.stdout) == ("refuse this config" in result.stderr) == (not works)


@pytest.mark.parametrize("flavour", ["mariadb"])
def test_a_client_certificate(own_mysql, tmp_path):
    server, client = certificate(tmp_path, "server"), certificate(tmp_path, "client")
    db = own_mysql(f"--ssl-cert={server}", f"--ssl-key={tmp_path}/server.key", f"--ssl-ca={client}")
    db.script("CREATE TABLE t (id INT PRIMARY KEY)", "ALTER USER keysieve REQUIRE X509")
    arguments = ["init", db.url, "t", "--tls-cert", "client.pem", "--tls-key", "client.key"]
    assert run(*arguments, cwd=tmp_path).returncode == 1  # TLS is on, and the server's authority is unknown.
    settings = tomllib.loads(run(*arguments, "--tls-verify", "none", cwd=tmp_path).stdout)["database"]
    assert [settings[name] for name in ("tls", "tls_cert", "tls_key")] == [True, client, f"{tmp_path}/client.key"]


@pytest.mark.parametrize("before", [["int"], ["init", "a", "b"], ["init", "a", "b", "--tls-ca"]])
def test_bad_usage_does_not_quote_the_password(before):
    result = run(*before, "mysql://me:s3cret@127.0.0.1/shop")
    assert result.returncode == 2 and "mysql://me@127" in result.stderr and "s3cret" not in result.stderr
