# shellcheck shell=bash
# The Debian packages that each job needs, and how to install them. The other scripts source this.

# Debian 12's default Boost is too old; newer systems have no packages under these names.
boost_packages() {
  if grep -qx 'VERSION_CODENAME=bookworm' /etc/os-release; then
    echo libboost1.81-dev libboost-json1.81-dev libboost-url1.81-dev
  else
    echo libboost-dev libboost-json-dev libboost-url-dev
  fi
}

build_packages() {
  boost_packages
  echo g++ cmake ninja-build ccache pkgconf libcli11-dev libspdlog-dev libsqlite3-dev libssl-dev \
    libmariadb-dev libtomlplusplus-dev libxxhash-dev libzstd-dev prometheus-cpp-dev zlib1g-dev \
    libcsv-dev libhighwayhash-dev libhiredis-dev libpq-dev
}

packaging_packages() { echo dpkg-dev file; }

composer_packages() { echo composer git php-curl php-zip; }

maven_packages() {
  echo default-jdk-headless maven libjakarta-servlet-api-java libmaven-compiler-plugin-java \
    libmaven-install-plugin-java libmaven-jar-plugin-java libmaven-resources-plugin-java libsurefire-java \
    libservlet-api-java libspring-context-java
}

web_packages() { echo nginx-light php-fpm; }

test_packages() {
  build_packages
  packaging_packages
  composer_packages
  maven_packages
  web_packages
  echo git libgmock-dev libgtest-dev librapidcheck-dev python3 python3-pytest python3-pytest-xdist \
    mariadb-server openssl python3-pymysql caddy php-cli \
    php-laravel-framework php-mysql php-pgsql php-redis php-sqlite3 python3-redis \
    redis-sentinel redis-server redis-tools \
    chromium chromium-driver fonts-dejavu-core postgresql prometheus python3-psycopg2 python3-selenium \
    libjakarta-annotation-api-java libtomcat10-embed-java pgbouncer python3-yaml zsh \
    libspring-web-servlet-java libtomcat9-java \
    libhibernate3-java libhikaricp-java libmariadb-java libpostgresql-jdbc-java libspring-jdbc-java libspring-orm-java \
    libxerial-sqlite-jdbc-java \
    mydumper python3-django python3-mysqldb ruby-activerecord ruby-mysql2 ruby-pg ruby-sqlite3 sqlite3
}

# llvm-19 has the program that puts names into a sanitizer's report.
sanitizer_packages() {
  test_packages
  echo clang-19 libclang-rt-19-dev llvm-19
}

lint_packages() {
  sanitizer_packages
  echo checkstyle clang-format-19 clang-tidy-22 clang-tools-22 eslint flake8 mypy php-codesniffer shellcheck
}

bench_packages() {
  build_packages
  maven_packages
  echo libhikaricp-java libmariadb-java libspring-jdbc-java libspring-web-servlet-java libtomcat9-java
  composer_packages
  web_packages
  echo mariadb-server php-mysql php-redis python3 gawk mawk postgresql redis-server wrk
}

# install_packages LIST: installs those that the function LIST names and the system lacks.
install_packages() {
  local package missing=() sudo=()
  if ! command -v apt-get >/dev/null; then
    echo "There is no apt-get here. Make sure that you have the equivalents of: $("$1" | xargs)" >&2
    return
  fi
  for package in $("$1"); do
    if [[ $(dpkg-query -W -f '<${db:Status-Status}>' "$package" 2>/dev/null) != *'<installed>'* ]]; then
      missing+=("$package")
    fi
  done
  ((${#missing[@]} > 0)) || return 0
  echo "Installing: ${missing[*]}" >&2
  ((EUID == 0)) || sudo=(sudo)
  "${sudo[@]}" apt-get update -qq >&2
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# debian_maven REPOSITORY ARGS...: Maven without a network, on a local repository of Debian's artifacts.
debian_maven() {
  [[ -d $1 ]] || cp -rs /usr/share/maven-repo "$1"
  # Each run is too short for the optimising compiler to pay.
  MAVEN_OPTS="-XX:TieredStopAtLevel=1 -XX:+UseSerialGC ${MAVEN_OPTS:-}" \
    mvn --batch-mode --quiet --offline -Dmaven.repo.local="$1" "${@:2}"
}

# conda_prefix NAME PACKAGE...: installs conda-forge packages once, and prints their prefix.
conda_prefix() {
  local prefix=${XDG_CACHE_HOME:-$HOME/.cache}/keysieve/$1
  shift
  if [[ ! -f $prefix/.complete ]]; then
    if ! command -v micromamba >/dev/null; then
      echo "micromamba is needed to install $*" >&2
      return 1
    fi
    echo "Installing from conda-forge: $*" >&2
    rm -rf "$prefix"
    micromamba create -y -q -p "$prefix" -c conda-forge "$@" >&2 || return 1
    touch "$prefix/.complete"
  fi
  echo "$prefix"
}

# A Boost that has Boost.Bloom, the filter benchmark's peer.
bloom_prefix() { conda_prefix boost libboost-headers=1.91; }

# Debian has no MySQL.
mysql_prefix() { conda_prefix mysql mysql-server=8.4 mysql-client=8.4; }

mysql57_prefix() { conda_prefix mysql57 mysql=5.7.20; }

# Node.js with the current Redis clients, for which Debian's is too old.
node_prefix() {
  local prefix
  prefix=$(conda_prefix node 'nodejs>=20') || return 1
  if [[ ! -d $prefix/lib/node_modules/ioredis ]]; then
    PATH=$prefix/bin:$PATH npm install --global --prefix "$prefix" --ignore-scripts --silent \
      redis@6.4.0 ioredis@6.2.0 >&2 || return 1
  fi
  echo "$prefix"
}

# php_prefix SUITE: unpacks PHP, Laravel and WordPress of a newer Debian once, and prints a folder
# whose bin has php and php-fpm. Debian 13, trixie, has Laravel 10 and WordPress 6.8.
php_prefix() {
  local suite=$1 each target
  local prefix=${XDG_CACHE_HOME:-$HOME/.cache}/keysieve/php-$suite
  if [[ ! -f $prefix/.complete ]]; then
    echo "Unpacking PHP, Laravel and WordPress from Debian $suite" >&2
    rm -rf "$prefix"
    mkdir -p "$prefix"/{bin,apt/lists/partial,apt/archives/partial}
    touch "$prefix/apt/status"
    local mirror
    # shellcheck disable=SC2016
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sort -u | sed -n 1p)
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main" \
      >"$prefix/apt/sources.list"
    local apt=(apt-get -qq -o "Dir::Etc::sourcelist=$prefix/apt/sources.list" -o Dir::Etc::sourceparts=-
      -o "Dir::State=$prefix/apt" -o "Dir::State::status=$prefix/apt/status" -o "Dir::Cache=$prefix/apt"
      -o "APT::Sandbox::User=$(id -un)")
    "${apt[@]}" update >&2 || return 1
    "${apt[@]}" install -y --download-only --no-install-recommends \
      php-laravel-framework php-cli php-fpm php-curl php-mysql php-pgsql php-redis php-sqlite3 \
      nginx-light php wordpress wordpress-theme-twentytwentyfive >&2 || return 1
    for each in "$prefix"/apt/archives/*.deb; do dpkg-deb --extract "$each" "$prefix" || return 1; done
    rm -rf "$prefix/apt"
    grep -rlZ "'/usr/share/php/" "$prefix"/usr/share/{php,wordpress} | xargs -0r sed -i "s|'/usr/|'$prefix/usr/|g"
    find "$prefix"/{usr/share,var/lib}/wordpress -lname '/*' -printf '%l\0%p\0' |
      while IFS= read -rd '' target && IFS= read -rd '' each; do ln -sfn "$prefix$target" "$each"; done
    # Debian keeps Laravel 13's default config where the framework does not look for it.
    [[ ! -d $prefix/usr/share/php/Illuminate/config ]] || ln -s php/Illuminate/config "$prefix/usr/share/config"
    {
      echo "include_path=$prefix/usr/share/php"
      echo "extension_dir=$(echo "$prefix"/usr/lib/php/2*)"
      grep -r priority= "$prefix"/{usr/share/php8*,etc/php/*/mods-available} | sort -t= -k2 | cut -d: -f1 |
        xargs grep -h '^[a-z_]*extension='
    } >"$prefix/php.ini"
    local libraries=$prefix/usr/lib/$HOSTTYPE-linux-gnu
    for each in bin/php sbin/php-fpm; do
      printf '#!/bin/sh\nPHP_INI_SCAN_DIR= exec %q --library-path %q %q -c %q "$@"\n' \
        "$(find "$libraries" -name 'ld-linux*' -type f)" "$libraries" "$prefix/usr/$each"[0-9]* "$prefix/php.ini" \
        >"$prefix/bin/${each#*/}"
    done
    chmod +x "$prefix"/bin/*
    touch "$prefix/.complete"
  fi
  echo "$prefix"
}

export_php_prefix() {
  KEYSIEVE_PHP_PREFIX=${KEYSIEVE_PHP_PREFIX:-$(php_prefix trixie)}
  export KEYSIEVE_PHP_PREFIX
}

# Tells the end-to-end tests where MySQL and Node.js are. Without micromamba, the tests that need them are skipped.
export_test_prefixes() {
  command -v micromamba >/dev/null || return 0
  KEYSIEVE_MYSQL_PREFIX=${KEYSIEVE_MYSQL_PREFIX:-$(mysql_prefix)}
  KEYSIEVE_MYSQL57_PREFIX=$(mysql57_prefix)
  KEYSIEVE_NODE_PREFIX=$(node_prefix)
  export KEYSIEVE_MYSQL_PREFIX KEYSIEVE_MYSQL57_PREFIX KEYSIEVE_NODE_PREFIX
}
