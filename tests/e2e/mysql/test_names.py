"""Names as MySQL and MariaDB understand them: in any case that they fold, and any charset of a client."""

import contextlib

import pytest

from e2e.harness.daemon import run
from e2e.harness.databases import Mysql
from e2e.harness.servers import FLAVOURS
from rig.keysieve import write_config


@pytest.fixture(scope="module", params=[pytest.param(flavour, marks=pytest.mark.xdist_group(f"folding-{flavour}"))
                                        for flavour in FLAVOURS])
def folding_server(request, start_mysql):
    """Its tests go to one worker, so that it starts once."""
    with start_mysql(request.param, "--lower-case-table-names=1", "--binlog-ignore-db=скрытая") as server:
        yield server


@pytest.fixture
def folding(folding_server):
    with contextlib.closing(Mysql(folding_server)) as database:
        yield database


def send_in(db, charset, codec, statement):
    db.sql(f"SET NAMES {charset}")
    db.connection.query(statement.encode(codec))
    db.sql("SET NAMES utf8mb4")


def generation(daemon):
    daemon.settle()
    daemon.wait_trusted()
    return daemon.status()["generation"]


def test_rows_reach_a_guard_however_its_names_are_written(folding, serve):
    names = ["Товары", "CAFÉ", "ΟΔΟΣ", "İtems", "\u212aelvin", "Straẞe", "ＡＢ", "Ⅷ", "Plain"]
    folding.script("CREATE DATABASE Склад", "GRANT SELECT ON Склад.* TO keysieve",
                   *(f"CREATE TABLE Склад.`{name}` (Код INT PRIMARY KEY, Цена INT)" for name in names))
    daemon = serve(folding, guards={f"g{i}": {"table": f"СКЛАД.{name}", "key": "КОД", "columns": ["цена"]}
                                    for i, name in enumerate(names)})
    for i, name in enumerate(names):
        folding.sql(f"INSERT INTO склад.`{name}` VALUES (7, 1)")
        assert daemon.get(7, f"g{i}").data == {"Цена": 1}, name
        assert daemon.get(8, f"g{i}").source == "filter"


def test_a_cascade_from_a_parent_in_another_case(folding, serve):
    folding.script("CREATE TABLE Заказы (Номер INT PRIMARY KEY)", "INSERT INTO Заказы VALUES (1)",
                   "CREATE TABLE t (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES ЗАКАЗЫ (НОМЕР)"
                   " ON DELETE CASCADE ON UPDATE CASCADE)", "INSERT INTO t VALUES (7, 1)")
    daemon = serve(folding)
    for write, row in [("UPDATE заказы SET номер = 2", {"id": 7, "p": 2}), ("DELETE FROM заказы", None)]:
        daemon.cache(7)
        folding.sql(write)
        daemon.settle()
        assert daemon.get_many([7]).data == [row]


def test_a_schema_that_is_left_out_of_the_binlog_in_another_case(folding, tmp_path):
    folding.script("CREATE DATABASE скрытая", "GRANT SELECT ON скрытая.* TO keysieve",
                   "CREATE TABLE скрытая.t (id INT PRIMARY KEY)")
    config = write_config(tmp_path / "k.toml", folding.url, {"g": {"table": "СКРЫТАЯ.t", "key": "id"}})
    result = run("doctor", "--config", config)
    assert result.returncode == 1 and "out of the binlog" in result.stdout


@pytest.mark.parametrize("charset, codec, ours, respelled, other", [
    ("utf8mb4", "utf8", "items", "İTEMS", "ıtems"), ("utf8mb4", "utf8", "товары", "ТОВАРЫ", "заказы"),
    ("cp1251", "cp1251", "товары", "Товары", "заказы"), ("latin1", "cp1252", "café", "CAFÉ", "cafè"),
])
def test_ddl_in_another_case(folding, serve, charset, codec, ours, respelled, other):
    folding.script(f"CREATE TABLE {ours} (id INT PRIMARY KEY)", f"CREATE TABLE {other} (id INT)")
    daemon = serve(folding, {"table": ours})
    send_in(folding, charset, codec, f"TRUNCATE {other}")
    assert generation(daemon) == 1
    send_in(folding, charset, codec, f"TRUNCATE {respelled}")
    daemon.wait_trusted(generation=2)


@pytest.mark.parametrize("charset, codec, ours, other", [
    ("utf8mb4", "utf8", "t", "T"), ("latin1", "cp1252", "café", "cafÉ"), ("cp1251", "cp1251", "Товары", "Заказы"),
    ("gbk", "gbk", "订单", "商品"), ("gbk", "gbk", "盽誠", "誠盽"), ("sjis", "shift_jis", "表チ", "能"),
])
def test_a_swap_in_the_clients_charset(mysql, serve, charset, codec, ours, other):
    """The last names have second bytes that look like a backtick and a backslash."""
    mysql.script(f"CREATE TABLE {ours} (id INT PRIMARY KEY)", f"CREATE TABLE {other} (id INT)",
                 f"CREATE TABLE next LIKE {ours}", "INSERT INTO next VALUES (8)")
    daemon = serve(mysql, {"table": ours})
    send_in(mysql, charset, codec, f"ALTER TABLE `{other}` COMMENT '{other}'")
    send_in(mysql, charset, codec, f"DROP TABLE `{other}`")
    assert generation(daemon) == 1
    name = ours if mysql.mariadb and ours == "盽誠" else f"`{ours}`"  # MariaDB misreads this one in quotes.
    send_in(mysql, charset, codec, f"RENAME TABLE {name} TO old, next TO {name}")
    assert daemon.get(8).status == 200


def test_two_guards_on_tables_whose_names_differ_only_in_case(mysql, serve):
    mysql.script("CREATE TABLE t (id INT PRIMARY KEY)", "CREATE TABLE T (code INT PRIMARY KEY)")
    daemon = serve(mysql, guards={"g": {"table": "t", "key": "id"}, "upper": {"table": "T", "key": "code"}})
    mysql.script("INSERT INTO t VALUES (1)", "INSERT INTO T VALUES (2)")
    assert [daemon.get(key, name).status for name in ("g", "upper") for key in (1, 2)] == [200, 404, 404, 200]
