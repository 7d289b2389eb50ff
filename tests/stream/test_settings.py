"""The file that `tocsin init` writes, and sources as people type them."""

import re
from typing import get_args

import pytest
from pydantic import BaseModel

from broker.config import Settings, load_settings
from broker.stream.sources.settings import AnySource
from schemas.errors import ConflictError, InvalidInputError
from tocsin.cli.init import init


@pytest.fixture
def written(tmp_path):
    init(tmp_path / "home")
    return tmp_path / "home" / "tocsin.toml"


def test_init_changes_no_default_and_overwrites_nothing(written):
    assert load_settings(written.parent) == Settings()
    written.write_text("simulated = true")
    with pytest.raises(ConflictError):
        init(written.parent)
    assert written.read_text() == "simulated = true"


def test_every_example_loads(written, monkeypatch):
    monkeypatch.setenv("TOCSIN_CONTEXT__TNS__API_KEY", "key")
    written.write_text(re.sub(r"(?m)^# ", "", written.read_text()))
    loaded = load_settings(written.parent)
    assert {type(source) for source in loaded.sources.values()} == set(get_args(AnySource))
    assert loaded.api == type(loaded.api)()


def test_every_table_and_its_settings_are_shown(written):
    tables = [Settings, *get_args(AnySource)]
    for field in Settings.model_fields.values():
        kinds = get_args(field.annotation) or [field.annotation]
        tables += [k for k in kinds if isinstance(k, type) and issubclass(k, BaseModel)]
    words = set(re.findall(r"[a-z]+(?:_[a-z]+)*", written.read_text().lower()))
    assert not {name for table in tables for name in table.model_fields} - words


def load(home, text):
    (home / "tocsin.toml").write_text(text)
    return load_settings(home)


def test_a_secret_finds_its_source_and_stays_secret(tmp_path, monkeypatch):
    monkeypatch.setenv("TOCSIN_SOURCES__OUR_RUBIN__PASSWORD", "0123")
    loaded = load(tmp_path, '[Sources.Our-Rubin]\nKind = "Rubin"\nusername = "us"')
    assert loaded.sources["our_rubin"].password.get_secret_value() == "0123"
    assert "0123" not in repr(loaded)
    assert loaded.schema_registry == loaded.sources["our_rubin"].schema_registry


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[sources.mine]\npath = 'x'", "sources.mine.*kind"),
        ("[sources.gcn]\ntopics = ['a']", r"^sources\.gcn\.client_id "),
        ("[sources.ztf]\ntopic = 'a'", "topic .*no such setting"),
        ("[sources.ztf]\naddress = 'https://example.org/'", "address .*host:port"),
        ("[sources.ztf]\naddress = 'example.org:99999'", "address .*65535"),
        ("[sources.vtp]\naddress = 'a:1,b:2'", "address .*one"),
        ("[sources.ztf_archive]\nsince = 2026-02-01\nuntil = 2026-01-01", "until"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, words):
    with pytest.raises(InvalidInputError, match=words):
        load(tmp_path, text)
