"""`tocsin init`."""

import os
from importlib.resources import files

from schemas.errors import ConflictError, InvalidInputError
from tocsin.cli.options import DEFAULT_HOME, HomeOption, new_app
from tocsin.cli.output import remark

app = new_app()


@app.command()
def init(home: HomeOption = DEFAULT_HOME) -> None:
    """Write a tocsin.toml that shows the settings, commented out."""
    path = home.expanduser() / "tocsin.toml"
    if path.exists():
        raise ConflictError(f"{path} exists, and is left as it is")
    try:
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        # For its owner alone, in case a secret is ever written in it.
        with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(files("tocsin.cli").joinpath("tocsin.toml").read_bytes())
    except OSError as error:
        raise InvalidInputError(f"cannot write {path}: {error.strerror}", "home") from None
    remark(f"Wrote {path}. Uncomment a source in it, then run: tocsin serve")
