"""A fresh Java application, into which Maven installs keysieve's library, and the programs that use JDBC."""

import functools
import os
import shutil
from pathlib import Path

from rig import ROOT
from rig.process import output

SHORT_RUN = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]  # A JVM with these starts on less CPU.
TOMCAT = "/usr/share/java/tomcat10-embed-core.jar:/usr/share/java/jakarta-annotation-api.jar"
# What a Spring Boot 2 application has. It has no Jakarta class.
JAVAX_STACK = ":".join(f"/usr/share/java/{name}.jar" for name in """
    HikariCP slf4j-api slf4j-nop mariadb-java-client postgresql sqlite-jdbc commons-logging spring3-core spring3-beans
    spring3-context spring3-aop spring3-expression spring3-jdbc spring3-orm spring3-transaction hibernate3 antlr dom4j
    hibernate-commons-annotations commons-collections3 javassist geronimo-jta-1.2-spec geronimo-jpa_2.0_spec
    tomcat9-catalina tomcat9-coyote tomcat9-api tomcat9-util tomcat9-util-scan tomcat9-juli tomcat9-jni
    tomcat9-servlet-api tomcat9-annotations-api tomcat9-jaspic-api tomcat9-dbcp tomcat9-jdbc""".split())
# KEYSIEVE_JAVA names another JVM for the programs that use JDBC.
JAVA = [os.environ.get("KEYSIEVE_JAVA", "java"), *SHORT_RUN]


def install_java(folder, git_url=None):
    """From the built jar, unless there is a `git_url`. Returns the application's class path, without Tomcat."""
    def maven(*arguments):
        output("bash", "-ec", 'source "$0"; debian_maven "$@"', ROOT / "scripts/packages.sh", folder / "repository",
               *arguments, cwd=app)

    app = shutil.copytree(ROOT / "tests/e2e/programs/java_app", folder / "app")
    if git_url:
        output("git", "clone", git_url, folder / "keysieve")
        maven("--file", folder / "keysieve/clients/java", "install")
    else:
        jar = output(ROOT / "scripts/package", "java", folder).strip()
        maven("org.apache.maven.plugins:maven-install-plugin:3.1.0:install-file", f"-Dfile={jar}")
    maven("compile")
    [jar] = folder.glob("repository/keysieve/keysieve-client/*/*.jar")
    return f"{app}/target/classes:{jar}"


@functools.cache
def jdbc_class_path(java_app):
    """Compiles programs/jdbc for Java 8, against the jar that was installed into that application."""
    own, jar = java_app.split(":")
    classes = Path(own).with_name("jdbc")
    output("javac", *(f"-J{option}" for option in SHORT_RUN), "--release", "8", "-encoding", "UTF-8", "-proc:none",
           "-d", classes, "-cp", f"{jar}:{JAVAX_STACK}", *(ROOT / "tests/e2e/programs/jdbc").glob("*.java"))
    return f"{classes}:{jar}:{JAVAX_STACK}"


def make_tenants(db):
    """Makes the tables that programs/jdbc/Rig.java tells of, and returns their URLs as its environment has them."""
    table = "CREATE TABLE {} (id BIGINT PRIMARY KEY, v VARCHAR(40) UNIQUE, made TIMESTAMP NULL)"
    db.sql(table.format("t"))
    db.fill("t", 1, 100)
    db.sql("UPDATE t SET v = ? WHERE id = 7", 'é"\\\n😀7')
    if db.url.startswith("sqlite"):
        return {"JDBC_URL": f"jdbc:{db.url}"}
    db.script("CREATE SCHEMA other", table.format("other.t"), "INSERT INTO other.t (id) VALUES (1001)")
    if db.url.startswith("mysql"):
        home, other = (f"jdbc:mariadb://127.0.0.1:{db.server.port}/{name}?user=root" for name in ("shop", "other"))
    else:
        db.sql("CREATE FUNCTION switch_tenant() RETURNS text RETURN set_config('search_path', 'other', false)")
        home = f"jdbc:postgresql://127.0.0.1:{db.server.port}/shop?user=postgres"
        other = f"{home}&currentSchema=other"
    return {"JDBC_URL": home, "OTHER_JDBC_URL": other}
