"""init, doctor, status and rebuild."""

import os
import re

import pytest

from e2e.harness.daemon import Daemon, run
from e2e.harness.tls import certificate
from rig.keysieve import write_config
from rig.process import wait_until

GUARD = {"g": {"table": "t", "key": "id"}}


def test_from_a_url_to_a_guarded_table(db, tmp_path, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "s3cret@/#")
    db.sql("CREATE TABLE coupons (code VARCHAR(9) UNIQUE, id INT PRIMARY KEY)")
    db.sql("INSERT INTO coupons VALUES ('a', 7)")
    assert 'key = "code"' in run("init", db.url, "coupons", "--key", "code").stdout
    config = tmp_path / "keysieve.toml"
    text = run("init", db.url, "coupons").stdout.replace("# manage_publication", "manage_publication")
    config.write_text(text.replace(":8080", ":0"))
    assert run("doctor", "--config", config).returncode == 0
    daemon = Daemon(config)
    try:
        daemon.wait_trusted()
        assert daemon.get(7, "coupons").data == {"id": 7}
        config.write_text(text.replace(":8080", f":{daemon.port}"))
        assert run("rebuild", "coupons", "--config", config).stdout.startswith("coupons: generation 2, 1 keys")
        assert run("status", cwd=tmp_path).stdout.splitlines()[1].split()[:4] == ["coupons", "trusted", "2", "1"]
        assert "unknown guard" in run("rebuild", "typo", cwd=tmp_path).stderr
        db.sql("DROP TABLE coupons")
        failed = run("rebuild", "coupons", cwd=tmp_path)
        assert failed.returncode == 1 and "no table" in failed.stderr
        wait_until(lambda: "untrusted" in run("status", cwd=tmp_path).stdout)
    finally:
        daemon.stop()
    assert "is it running" in run("status", cwd=tmp_path).stderr


def test_init_names_what_is_wrong(db):
    db.sql("CREATE TABLE t (a INT, b INT)")
    for arguments, cause in [(["nope"], "no table"), (["t"], "--key"), (["t", "--key", "a"], "CREATE INDEX")]:
        result = run("init", db.url, *arguments)
        assert (result.returncode, result.stdout) == (1, "") and cause in result.stderr


def test_the_password_comes_from_the_environment_and_is_never_shown(mysql):
    mysql.sql("CREATE TABLE t (id INT PRIMARY KEY)")
    url = re.sub(r":s3cret.*@", "@", mysql.url)
    good = run("init", url, "t", env={**os.environ, "DB_PASSWORD": mysql.password})
    assert 'password = "${DB_PASSWORD}"' in good.stdout
    bad = run("init", url, "t", env={**os.environ, "DB_PASSWORD": "s3cret-typo"})
    assert "Access denied" in bad.stderr
    assert "s3cret" not in good.stdout + bad.stderr


def test_the_sql_that_doctor_prints_fixes_each_blocker(own_mysql, tmp_path, serve):
    db = own_mysql("--binlog-format=MIXED")
    db.script("CREATE TABLE t (id INT) ENGINE = MyISAM", "REVOKE ALL, GRANT OPTION FROM keysieve")
    config = write_config(tmp_path / "k.toml", db.url, GUARD)
    fixes = []
    while (result := run("doctor", "--config", config)).returncode == 1:
        assert run("serve", "--config", config).returncode == 1
        new = re.findall(r"^blocker: .*?(?:with|run): (.*?;)", result.stdout, re.M)
        assert new and len(fixes) < 6, result.stdout
        db.script(*new)
        fixes += new
    assert len(fixes) == 6 and result.stdout.startswith("ok")
    serve(db)


@pytest.mark.parametrize("option, cause", [("--skip-log-bin", 'feed = "none"'),
                                           ("--binlog-ignore-db=shop", "binlog-ignore-db"),
                                           ("--binlog-do-db=other", "binlog-do-db"),
                                           ("--read-only", "allow_replica")])
def test_a_server_whose_log_cannot_keep_the_promise_is_refused(own_mysql, tmp_path, serve, option, cause):
    db = own_mysql(option)
    db.script("CREATE TABLE t (id INT PRIMARY KEY)", "INSERT INTO t VALUES (7)")
    result = run("serve", "--config", write_config(tmp_path / "k.toml", db.url, GUARD))
    assert result.returncode == 1 and cause in result.stderr
    daemon = serve(db, database={"allow_replica": True} if option == "--read-only" else {"feed": "none"})
    assert [daemon.get(7).status, daemon.get(8).source] == [200, "filter"]


@pytest.mark.parametrize("column, status, finding", [
    ("id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES parent (id) ON UPDATE CASCADE", 1, "ON UPDATE CASCADE"),
    ("id VARCHAR(99), UNIQUE (id(9))", 1, "only the start of each value"),
    ("a INT, id INT AS (a + 1) STORED UNIQUE", 1, "generated"),
    ("id VARCHAR(9) COLLATE utf8mb4_danish_ci PRIMARY KEY", 0, "warning: the filter is bypassed"),
])
def test_doctor_on_keys(mysql, tmp_path, column, status, finding):
    mysql.script("CREATE TABLE parent (id INT PRIMARY KEY)", f"CREATE TABLE t ({column})")
    result = run("doctor", "--config", write_config(tmp_path / "k.toml", mysql.url, GUARD))
    assert result.returncode == status and finding in result.stdout


def test_tls_verifies_the_certificate_and_the_name(own_mysql, tmp_path, serve):
    ours, foreign = certificate(tmp_path, "ours"), certificate(tmp_path, "foreign")
    db = own_mysql(f"--ssl-cert={ours}", f"--ssl-key={tmp_path}/ours.key")
    db.script("CREATE TABLE t (id INT PRIMARY KEY)", "ALTER USER keysieve REQUIRE SSL")
    by_address, db.url = db.url, db.url.replace("127.0.0.1", "localhost")
    for url, settings in [(db.url, {"tls_ca": foreign}), (db.url, {"tls": True}), (by_address, {"tls_ca": ours})]:
        result = run("doctor", "--config", write_config(tmp_path / "k.toml", url, GUARD, settings))
        assert result.returncode == 1 and re.search("SSL|TLS", result.stdout), settings
    daemon = serve(db, database={"tls_ca": ours})
    db.sql("INSERT INTO t VALUES (7)")
    assert [daemon.get(7).status, daemon.get(8).source] == [200, "filter"]


def test_doctor_on_a_view_and_on_column_grants(mysql, tmp_path):
    mysql.script("CREATE TABLE t (id INT PRIMARY KEY, v INT)", "CREATE VIEW w AS SELECT * FROM t")
    config = write_config(tmp_path / "k.toml", mysql.url, {"g": {"table": "w", "key": "id"}})
    assert "is a view" in run("doctor", "--config", config).stdout
    mysql.script("REVOKE SELECT ON shop.* FROM keysieve", "GRANT SELECT (id) ON t TO keysieve")
    assert "GRANT SELECT ON `shop`.`t`" in run("doctor", "--config", write_config(config, mysql.url, GUARD)).stdout
