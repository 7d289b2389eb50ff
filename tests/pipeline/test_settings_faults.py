"""A tocsin.toml that looks right and is not gets a message that names the cause."""

import pytest

from broker.config import load_settings
from schemas.errors import InvalidInputError


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[api]\nport = 1\nPort = 2", "both 'port' and 'Port'"),
        ("[api]\r\nhost = \u201clocalhost\u201d\r\n", "left double quotation mark"),
        ("[api]\nport =\xa08000", "no-break space"),
        ("[api", "cannot read the settings"),
    ],
)
def test_the_cause_is_named(tmp_path, text, cause):
    (tmp_path / "tocsin.toml").write_bytes(text.encode())
    with pytest.raises(InvalidInputError, match=cause):
        load_settings(tmp_path)
