"""Addresses of databases. They are only parsed: nothing here connects."""

from itertools import product
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

import pytest

from logitserve.errors import InputError
from logitserve.io.addresses import locate, short_name, stem

PASSWORDS = ["s3cr", "p@s3cr/w@rd", "12/s3cr", "a:b?s3cr#", "a&s3cr", "&@s3cr", "é [s3cr"]
USERS, HOSTS = ["ann", "ann@server"], ["localhost", "localhost:5432", "[::1]:5432"]


@pytest.mark.parametrize("password", PASSWORDS)
def test_a_password_needs_no_escapes_and_stays_whole(password, tmp_path):
    for user, host, path, option in product(USERS, HOSTS, ["", "/db"], ["", "options=a@b"]):
        place = f"{host}{path}"
        for address in (
            f"postgresql://{user}:{password}@{place}?{option}",
            f"postgres://{user}@{place}?password={password}{option and '&'}{option}",
        ):
            database = locate(address, tmp_path)
            assert database.name == f"postgresql://{place}"
            assert stem(address) == short_name(address) == (path[1:] or "query")
            url = urlsplit(database.url)
            options = dict(parse_qsl(url.query))
            assert (unquote(url.username), url.netloc.split("@")[1:]) == (user, [host])
            assert options.pop("password", unquote(url.password or "")) == password
            assert options == dict(parse_qsl(option))
            assert "s3cr" not in database.without_secrets(f"{database.url} {password}")


def test_a_password_keeps_bytes_that_are_no_text(tmp_path):
    assert "ann:a%FF%FE@" in locate("postgresql://ann:a%ff\udcfe@localhost/db", tmp_path).url


@pytest.mark.parametrize(
    "address",
    [
        "postgresql:/ann:s3cr@localhost/db",
        Path("postgresql://ann:s3cr@localhost/db"),
        " postgresql://ann:s3cr@localhost",
        "ann:s3cr@localhost/db",
        "postgresql://ann:s3cr/db",
        "postgresql://localhost/db&password=s3cr",
        "postgresql://localhost:5432;password=p@s3cr",
        "Server=localhost;Pwd=s3cr",
        f"host=localhost password={'s3cr' * 100}",
    ],
)
def test_a_mistyped_address_is_refused_without_its_password(address, tmp_path):
    for read in (stem, short_name, lambda address: locate(address, tmp_path)):
        with pytest.raises(InputError, match="postgresql://USER:PASSWORD@") as error:
            read(address)
        assert "s3cr" not in str(error.value)


def test_a_file_may_be_named_like_an_address_and_a_key_names_no_model(tmp_path):
    (path := tmp_path / "10:00@site.csv").touch()
    assert (locate(path, tmp_path).path, stem(path)) == (path, "10:00@site")
    assert stem("s3://key:s3cr@bucket") == ""
