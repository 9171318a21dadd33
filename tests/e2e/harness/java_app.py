"""A fresh Java application, into which Maven installs keysieve's library."""

import shutil

from rig import ROOT
from rig.process import output

SHORT_RUN = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]  # A JVM with these starts on less CPU.
TOMCAT = "/usr/share/java/tomcat10-embed-core.jar:/usr/share/java/jakarta-annotation-api.jar"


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
