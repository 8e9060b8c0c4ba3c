"""The built-ins under Python's names: `dist.half_normal` is `half-normal`."""

import re
from collections.abc import Callable, Iterable
from types import ModuleType
from typing import Any

from foppl.compiler.frontend.builtins import BUILTINS, DISTRIBUTIONS, Builtin
from foppl.grammar.errors import did_you_mean
from foppl.python.expressions import applied
from foppl.python.recording import builtin_named, refusal


def _function(title: str, builtin: Builtin) -> Callable[..., Any]:
    usage = f"{title}({', '.join(builtin.parameters)})"

    def function(*args: Any, **named: Any) -> Any:
        later = builtin.parameters[len(args) : len(args) + len(named)]
        count, most = len(args) + len(named), builtin.max_args
        is_odd = builtin.in_pairs and (count - builtin.min_args) % 2
        if (
            set(later) != set(named)
            or is_odd
            or count < builtin.min_args
            or (most is not None and count > most)
        ):
            raise refusal(f"these are not the arguments of `{title}`", f"write {usage}")
        return applied(builtin_named(builtin.name), *args, *map(named.get, later))

    function.__name__, function.__doc__ = title.rpartition(".")[2], usage
    return function


class Namespace(ModuleType):
    def __init__(self, title: str, names: Iterable[str], doc: str) -> None:
        super().__init__(title, doc)
        for name in names:
            if (spelt := name.replace("-", "_")).isidentifier():
                setattr(self, spelt, _function(f"foppl.{title}.{spelt}", BUILTINS[name]))

    def __getattr__(self, name: str) -> Callable[..., Any]:
        from foppl.compiler.frontend.name_hints import function_hint

        known = [key for key in vars(self) if not key.startswith("_")]
        hint = did_you_mean(name, known) or in_python(function_hint(name) or "")
        hint = hint or f"it has {', '.join(sorted(known))}"
        raise AttributeError(f"foppl.{self.__name__} has no `{name}`; {hint}")


dist = Namespace("dist", DISTRIBUTIONS, "The families, for a Python model: `dist.half_normal(1)`.")
math = Namespace(
    "math",
    BUILTINS.keys() - DISTRIBUTIONS,
    "The other built-ins, for a Python model: `math.exp(x)`.",
)


def in_python(hint: str) -> str:
    """The compiler's hint, with each simple call of FOPPL written as Python."""

    def rewritten(call: re.Match[str]) -> str:
        name, *args = call[1].split()
        spelt = name.replace("-", "_")
        if name in ("sample", "observe", "factor"):
            return f"foppl.{name}({', '.join(['name', *args])})"
        home = "dist" if spelt in vars(dist) else "math" if spelt in vars(math) else None
        return f"foppl.{home}.{spelt}({', '.join(args)})" if home else call[0]

    return re.sub(r"(?<= )\((\w[^()]*)\)", rewritten, hint)
