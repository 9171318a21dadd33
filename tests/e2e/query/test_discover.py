"""`keysieve discover`, and `init` with several tables."""

import contextlib
import subprocess
import tomllib

from e2e.harness.daemon import run
from e2e.harness.databases import Mysql

FILLED_ON_MISS = ["sessions", "cache"]
TABLES = ["CREATE TABLE coupons (id INT PRIMARY KEY, code VARCHAR(9) UNIQUE, note VARCHAR(9))",
          "CREATE TABLE users (id INT PRIMARY KEY)", "INSERT INTO users VALUES (1)",
          *(f"CREATE TABLE {name} (id VARCHAR(40) PRIMARY KEY)" for name in FILLED_ON_MISS)]
PREPARING = """$pdo = new PDO($argv[1], 'root', '', [PDO::ATTR_EMULATE_PREPARES => false]);
for (;; $find = null) {
    ($find = $pdo->prepare('select * from `coupons` where `code` = ?'))->execute(['secret']);
    usleep(1000);
}"""


def attack(db):
    for number in range(60):
        db.sql("SELECT * FROM users WHERE id = 1")
        db.sql(f"SELECT * FROM coupons WHERE code = 'secret{number}' AND note IS NULL LIMIT 1")
        db.sql("SELECT * FROM coupons WHERE note = 'x'")
        for name in FILLED_ON_MISS:
            db.sql(f"SELECT * FROM {name} WHERE id = 'secret{number}'")
        if number % 2:
            db.sql(f"SELECT c.code FROM coupons c WHERE c.id IN ({number}, 1000)")


def discovered(db, tmp_path):
    result = run("discover", db.url)
    assert result.returncode == 0 and "secret" not in result.stdout + result.stderr, result.stderr
    (tmp_path / "found.toml").write_text(result.stdout.replace("${DB_PASSWORD}", "x"))
    assert run("doctor", "--offline", "--config", tmp_path / "found.toml").returncode == 0
    return result.stdout, [(name, guard["key"]) for name, guard in tomllib.loads(result.stdout)["guards"].items()]


def test_on_mysql(own_mysql, tmp_path):
    db = own_mysql("--performance-schema=ON")
    db.script(*TABLES)
    assert "GRANT SELECT ON performance_schema.*" in run("discover", db.url).stderr
    db.sql("GRANT SELECT ON performance_schema.* TO keysieve")
    attack(db)
    for _ in range(20):
        db.sql("SELECT COUNT(*) FROM users WHERE id = 2")
    text, guards = discovered(db, tmp_path)
    assert guards == [("coupons", "code"), ("coupons_by_id", "id"), ("users", "id")]
    assert "At least 60 of 60 calls found nothing" in text
    remarks = run("discover", db.url).stderr
    assert all(f"left out {name}" in remarks for name in FILLED_ON_MISS), remarks


def test_names_that_are_keywords_or_only_end_like_sessions(own_mysql, tmp_path):
    db = own_mysql("--performance-schema=ON")
    lookups = [("user", "name"), ("account", "user"), ("Event", "day"), ("possession", "id")]
    db.sql("GRANT SELECT ON performance_schema.* TO keysieve")
    for table, key in lookups:
        db.sql(f"CREATE TABLE {table} ({key} INT PRIMARY KEY)")
        for number in range(20):
            db.sql(f"select {table}.* from {table} where {table}.{key} = {number}")
    assert sorted(discovered(db, tmp_path)[1]) == sorted(lookups)


def test_statements_that_are_prepared_and_closed_at_once(start_mysql, tmp_path):
    with start_mysql("mysql", "--performance-schema=ON") as server, contextlib.closing(Mysql(server)) as db:
        db.script(*TABLES, "GRANT SELECT ON performance_schema.* TO keysieve")
        assert "no lookup" in run("discover", db.url).stderr
        dsn = f"mysql:host=127.0.0.1;port={server.port};dbname=shop"
        with subprocess.Popen(["php", "-r", PREPARING, dsn]) as application:
            try:
                assert discovered(db, tmp_path)[1] == [("coupons", "code")]
            finally:
                application.kill()


def test_on_postgres(own_postgres, tmp_path):
    db = own_postgres("shared_preload_libraries=pg_stat_statements")
    db.script(*TABLES)
    for fix in ("CREATE EXTENSION pg_stat_statements;", "GRANT pg_read_all_stats TO keysieve;"):
        assert fix in run("discover", db.url).stderr
        db.as_superuser(fix)
    attack(db)
    assert discovered(db, tmp_path)[1] == [("coupons", "code"), ("coupons_by_id", "id")]


def test_without_statistics(mysql, sqlite):
    assert "performance_schema = ON" in run("discover", mysql.url).stderr
    assert "keysieve init" in run("discover", sqlite.url).stderr


def test_init_gives_each_table_a_guard_with_a_name_of_its_own(sqlite):
    tables = ["a b", "a_b", "a-b", "a+b"]
    for table in tables:
        sqlite.sql(f'CREATE TABLE "{table}" (id INTEGER PRIMARY KEY)')
    guards = tomllib.loads(run("init", sqlite.url, *tables, "a b").stdout)["guards"]
    assert [guard["table"] for guard in guards.values()] == tables
    result = run("init", sqlite.url, "a_b", "missing")
    assert (result.returncode, result.stdout) == (1, "")
