# shellcheck shell=bash
# Source this as root, with uv on the PATH. It installs and starts PostgreSQL and an S3-compatible server (moto)
# on loopback, exports RECGATE_TEST_POSTGRES and RECGATE_TEST_S3, and stops both when the shell exits.

if ! compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null; then
    apt-get update -qq
    # Debian would otherwise make a cluster of its own, and start it.
    mkdir -p /etc/postgresql-common
    echo 'create_main_cluster = false' >>/etc/postgresql-common/createcluster.conf
    DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends \
        -o Dpkg::Options::=--force-confold postgresql >/dev/null
fi

services=$(mktemp -d /tmp/recgate-services.XXXXXX)
postgres_bin=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -1)

as_postgres() { (cd "$services" && runuser -u postgres -- "$postgres_bin/$1" -D postgres/data "${@:2}" >/dev/null); }
free_port() { "$services/s3/bin/python" -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])'; }
stop_services() {
    as_postgres pg_ctl stop -m immediate || true
    [ -z "${s3_pid:-}" ] || kill "$s3_pid" || true
    rm -rf "$services"
}
trap stop_services EXIT

uv venv -q --no-config "$services/s3"
uv pip install -q --no-config -p "$services/s3" 'moto[s3]>=5,<6' flask flask-cors
s3_port=$(free_port)
AWS_EC2_METADATA_DISABLED=true "$services/s3/bin/moto_server" -H 127.0.0.1 -p "$s3_port" >"$services/s3.log" 2>&1 &
s3_pid=$!

# The password has characters that a URL must escape.
chmod 755 "$services"
install -d -o postgres "$services/postgres"
echo 'test@pass/word' >"$services/password"
postgres_port=$(free_port)
as_postgres initdb -U recgate -A scram-sha-256 --pwfile "$services/password" -E UTF8 --no-locale --no-sync
as_postgres pg_ctl start -w -l postgres/log -o "-h 127.0.0.1 -p $postgres_port -k ''"

timeout 120 bash -c "until : </dev/tcp/127.0.0.1/$s3_port; do sleep 0.2; done" 2>/dev/null

export RECGATE_TEST_POSTGRES="postgresql://recgate:test%40pass%2Fword@127.0.0.1:$postgres_port/postgres"
export RECGATE_TEST_S3="http://127.0.0.1:$s3_port"
