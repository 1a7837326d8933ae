"""Lists the methods that `method.name` can choose."""

from typing import TYPE_CHECKING, Any

from trainers.methods.adda import Adda
from trainers.methods.base import Method, MethodSettings
from trainers.methods.cogan import Cogan
from trainers.methods.cycada.method import Cycada
from trainers.methods.dann import Dann
from trainers.methods.famcd import Famcd
from trainers.methods.mcd import Mcd
from trainers.methods.mmcd import Mmcd
from trainers.methods.mpfan.method import Mpfan
from trainers.methods.mstn import Mstn
from trainers.methods.pfan import Pfan
from trainers.methods.source_only import SourceOnly
from trainers.section import name_of, one_of

_ALL: list[type[Method[Any]]] = [
    Adda,
    Cogan,
    Cycada,
    Dann,
    Famcd,
    Mcd,
    Mmcd,
    Mpfan,
    Mstn,
    Pfan,
    SourceOnly,
]
METHODS = {name_of(method.Settings): method for method in _ALL}

if TYPE_CHECKING:
    AnyMethodSettings = MethodSettings
else:
    AnyMethodSettings = one_of(method.Settings for method in _ALL)
