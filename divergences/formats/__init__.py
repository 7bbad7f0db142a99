"""Model files, told apart by their endings."""

from pathlib import Path

from divergences.errors import InputError, TooLargeError, listing
from divergences.files import PathLike, read_text, write_text
from divergences.formats import bif, gaussian_json
from divergences.models.discrete import BayesNet, DiscreteModel, MarkovField
from divergences.models.gaussian import Gaussian

_NETWORKS = Path(__file__).with_name("networks")
BUNDLED = tuple(sorted(path.stem for path in _NETWORKS.glob("*.bif")))
FORMATS = {".bif": bif, ".json": gaussian_json}


def ending(path: PathLike) -> str:
    """The part of a name that gives the format, before any .gz."""
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix


def _format_of(path: Path) -> str:
    if ending(path) not in FORMATS:
        raise InputError(
            f"{path}: a model file ends in {listing(FORMATS)}, with or without .gz; "
            f"the bundled networks are {listing(BUNDLED)}"
        )
    return ending(path)


def load(source: PathLike) -> BayesNet | MarkovField | Gaussian:
    """A bundled network (asia, earthquake, child, alarm), or a model file.

    >>> load("child")
    <BayesNet: 20 variables, 1,007,769,600 states>
    """
    name = str(source).lower()
    path = _NETWORKS / f"{name}.bif" if name in BUNDLED else Path(source)
    reader = FORMATS[_format_of(path)]
    text = read_text(path)
    try:
        model: BayesNet | MarkovField | Gaussian = reader.parse(text)
    except (InputError, TooLargeError) as error:
        raise type(error)(f"{path}: {error}") from None
    return model


def save(model: DiscreteModel | Gaussian, path: PathLike) -> None:
    """Write a model in double precision, in the format that the name's ending gives."""
    write_text(Path(path), FORMATS[_format_of(Path(path))].render(model))
