from . import precise as precise
from . import strategies as strategies
from . import witnesses as witnesses
from .claims import subadditivity as subadditivity
from .registry import STATEMENTS as STATEMENTS
from .registry import run as run
from .searching import search as search
