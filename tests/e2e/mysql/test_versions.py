"""Proxies and forks, whose version numbers do not say what the server can do."""

import re

import pytest

from e2e.harness.daemon import run
from e2e.harness.promise import count_denials
from rig.keysieve import write_config


def rewrite_replies(proxy, old, new):
    """Of the same length, so that each packet's header stays right."""
    def rewrite(data):
        return re.sub(old, lambda found: new.ljust(len(found[0]), b"-"), data)

    proxy.on_reply = lambda link, data: setattr(link, "rewrite", rewrite)


@pytest.mark.parametrize("greeting", [b"8.0.1", b"5.5.3"])
def test_a_proxy_that_greets_with_a_version_of_its_own(mysql, serve, put_proxy_before, greeting):
    mysql.script("CREATE TABLE t (id INT PRIMARY KEY)")
    rewrite_replies(put_proxy_before(mysql), rb"(?s)(?<=\A...\0\n)[^\0]+", greeting)
    assert count_denials(mysql, serve(mysql), range(1, 9)) == 0


@pytest.mark.parametrize("db", ["mysql57"], indirect=True)
def test_a_fork_that_reports_an_early_patch_level(db, serve, put_proxy_before):
    db.sql("CREATE TABLE t (id INT PRIMARY KEY)")
    rewrite_replies(put_proxy_before(db), rb"5\.7\.20", b"5.7.12")
    assert count_denials(db, serve(db), range(1, 9)) == 0


@pytest.mark.parametrize("flavour", ["mariadb"])
def test_a_binlog_in_a_storage_engine_is_named(mysql, put_proxy_before, tmp_path):
    mysql.sql("CREATE TABLE t (id INT PRIMARY KEY)")
    # This server lacks the variable, so it is asked for another one whose value is InnoDB.
    put_proxy_before(mysql).rewrite_requests = lambda data: data.replace(
        rb"binlog\_storage\_engine", b"default_storage_engine%")
    result = run("doctor", "-c", write_config(tmp_path / "d.toml", mysql.url, {"g": {"table": "t", "key": "id"}}))
    assert result.returncode == 1 and "binlog_storage_engine is InnoDB" in result.stdout
