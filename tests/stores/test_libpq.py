"""Leeway connects to PostgreSQL where psql does, and refuses where psql does."""

import re
import shutil
from pathlib import Path

import pytest
from servers import LEEWAY, run, said, serving

KEY = "-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes"
SIGN = "openssl x509 -req -CA root.crt -CAkey root.key"
FILES = "-keyout data/server.key -out data/server.crt"


def version_1(name, days=2, key="data/server.key", certificate="data/server.crt", signer=SIGN):
    request = f"openssl req -new {KEY} -subj /CN={name} -keyout {key}"
    return f"{request} | {signer} -days {days} -out {certificate}"


OTHER_ROOT = f"openssl req -x509 {KEY} -subj /CN=root -keyout other.key -out other.crt"
CERTIFICATES = {
    "version 1": version_1("127.0.0.1"),
    "version 1, of another name": version_1("elsewhere"),
    "version 1, expired": version_1("127.0.0.1", days=-1),
    "version 1, forged": version_1("127.0.0.1", signer=SIGN.replace("root.", "other.")),
    "its own root": f"openssl req -x509 {KEY} -subj /CN=127.0.0.1 {FILES}",
    "named only in its subject": f"openssl req -x509 {KEY} -subj /CN=127.0.0.1 {FILES} "
    "-CA root.crt -CAkey root.key -addext basicConstraints=CA:FALSE",
    "of another name": f"openssl req -x509 {KEY} -subj /CN=127.0.0.1 {FILES} -CA root.crt "
    "-CAkey root.key -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.2",
}


@pytest.fixture(scope="module")
def postgres():
    with serving("postgres") as server:
        server.folder = Path(server.root_certificate).parent
        server.obey(f"sh {OTHER_ROOT}")
        server.obey("sh cp data/postgresql.conf data/pg_hba.conf .")
        yield server


def restart(postgres, *commands):
    """With the first settings, as `commands` change them."""
    for command in ["cp postgresql.conf pg_hba.conf data", *commands]:
        postgres.obey(f"sh {command}")
    postgres.obey("crash")
    postgres.obey("start")


def connects(home, url, **variables):
    """Whether both do. They must agree."""
    psql, by_psql = run(home, "psql", "--no-password", "--command", "SELECT", url, **variables)
    leeway, by_leeway = run(home, LEEWAY, "runs", "--store", url, **variables)
    assert (psql == 0) == (leeway == 0), (url, variables, by_psql, by_leeway)
    return leeway == 0


@pytest.mark.parametrize("kind", CERTIFICATES)
def test_a_certificate_is_trusted_as_far_as_psql_trusts_it(kind, postgres, tmp_path):
    restart(postgres, CERTIFICATES[kind])
    root = postgres.folder / ("data/server.crt" if kind == "its own root" else "root.crt")
    for newest in ["TLSv1.2", "TLSv1.3"]:
        assert connects(tmp_path, f"{postgres.url}?ssl_max_protocol_version={newest}")
    assert connects(tmp_path, postgres.url, PGSSLMODE="require")
    verified = [
        connects(tmp_path, postgres.url, PGSSLMODE=mode, PGSSLROOTCERT=root)
        for mode in ["verify-ca", "verify-full"]
    ]
    is_sound = "expired" not in kind and "forged" not in kind
    assert verified == [is_sound, is_sound and "another name" not in kind]


def test_a_variable_that_demands_tls_is_obeyed_unless_the_url_says_otherwise(postgres, tmp_path):
    restart(postgres, "echo 'ssl = off' >>data/postgresql.conf")
    assert connects(tmp_path, postgres.url, PGSSLROOTCERT=postgres.root_certificate)
    for demand in [{"PGSSLMODE": "verify-full"}, {"PGSSLMODE": "require"}, {"PGREQUIRESSL": 1}]:
        assert not connects(tmp_path, postgres.url, **demand)
    assert connects(tmp_path, f"{postgres.url}?sslmode=disable", PGSSLMODE="verify-full")
    assert not connects(tmp_path, postgres.url, PGCHANNELBINDING="require")
    assert not connects(tmp_path, postgres.url, PGSSLMODE="verify_full")


def test_a_clients_certificate_is_sent_from_where_it_is_named_or_from_home(postgres, tmp_path):
    restart(
        postgres,
        CERTIFICATES["version 1"],
        version_1("leeway", key="client.key", certificate="client.crt"),
        "echo \"ssl_ca_file = '../root.crt'\" >>data/postgresql.conf",
        "echo 'hostssl all all 127.0.0.1/32 cert' >data/pg_hba.conf",
    )
    url = re.sub(":password[^@]*", "", postgres.url)
    own = {"client.crt": "postgresql.crt", "client.key": "postgresql.key", "root.crt": "root.crt"}
    for name in own:
        shutil.copy(postgres.folder / name, tmp_path)
    assert not connects(tmp_path, url)
    assert connects(tmp_path, f"{url}?sslcert=client.crt&sslkey=client.key")
    assert connects(tmp_path, url, PGSSLCERT="client.crt", PGSSLKEY="client.key")

    (tmp_path / ".postgresql").mkdir()
    for name, at_home in own.items():
        shutil.copy(tmp_path / name, tmp_path / ".postgresql" / at_home)
    assert connects(tmp_path, url, PGSSLMODE="verify-full")
    shutil.copy(postgres.folder / "other.crt", tmp_path / ".postgresql/root.crt")
    assert not connects(tmp_path, url, PGSSLMODE="require")


def test_the_login_comes_from_variables_a_service_or_the_password_file(postgres, tmp_path):
    restart(postgres, CERTIFICATES["version 1"])
    password, port = re.search(r":(password[^@]*)@.*:(\d+)", postgres.url).groups()
    where = {"PGHOST": "127.0.0.1", "PGPORT": port, "PGUSER": "leeway", "PGDATABASE": "postgres"}
    assert connects(tmp_path, "postgres://", **where, PGPASSWORD=password)
    assert not connects(tmp_path, "postgres://", **where)
    options = "gssencmode=disable&client_encoding=LATIN1&target_session_attrs=primary"
    assert connects(tmp_path, f"{postgres.url}?{options}&keepalives_count=3&application_name=a%27b")
    assert not connects(tmp_path, f"{postgres.url}?target_session_attrs=standby")
    assert not connects(tmp_path, f"{postgres.url}?gssencmode=require")

    postgres.obey(r"CREATE ROLE ann SUPERUSER LOGIN PASSWORD 'a:b\c'")
    pgpass = tmp_path / ".pgpass"
    lines = ["# mine", "", "elsewhere:*:*:*:wrong", f"127.0.0.1:{port}:*:ann:a\\:b\\\\c"]
    pgpass.write_text("\r\n".join([*lines, f"*:*:postgres:leeway:{password}", "*:*:*:*:wrong"]))
    pgpass.chmod(0o644)
    assert not connects(tmp_path, "postgres://", **where)
    assert "chmod 600" in said(tmp_path, "runs", "--store=postgres://", code=2, **where)
    pgpass.chmod(0o600)
    assert connects(tmp_path, "postgres://", **where)
    assert connects(tmp_path, f"postgres://ann@127.0.0.1:{port}/postgres")

    service = f"[shop]\nhost=127.0.0.1\nport={port}\nuser=leeway\ndbname=postgres\n"
    (tmp_path / ".pg_service.conf").write_text(service)
    assert connects(tmp_path, "postgres://?service=shop", PGUSER="nobody")
    assert not connects(tmp_path, "postgres://", **where, PGSERVICE="missing")


def test_a_safeguard_that_it_cannot_keep_is_refused_by_name(postgres, tmp_path):
    for variable in ["PGREQUIREAUTH", "PGREQUIREPEER", "PGSSLCRLDIR"]:
        refusal = said(tmp_path, "runs", "--store", postgres.url, code=2, **{variable: "x"})
        assert f"cannot enforce {variable}" in refusal


def test_a_revoked_certificate_is_refused(postgres, tmp_path):
    authority = "openssl ca -config ca.conf -name ca -cert root.crt -keyfile root.key -md sha256"
    restart(
        postgres,
        CERTIFICATES["named only in its subject"],
        r"printf '[ca]\ndatabase=index\ncrlnumber=number\n' >ca.conf; : >index; echo 01 >number",
        f"{authority} -gencrl -crldays 1 -out before.crl",
        f"{authority} -revoke data/server.crt",
        f"{authority} -gencrl -crldays 1 -out after.crl",
    )
    url = f"{postgres.url}?sslmode=verify-full&sslrootcert={postgres.root_certificate}"
    lists = [postgres.folder / f"{name}.crl" for name in ("before", "after")]
    assert [connects(tmp_path, url, PGSSLCRL=it) for it in lists] == [True, False]
