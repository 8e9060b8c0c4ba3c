"""Write api.md from the docstrings: python docs/make_api.py"""

import ast
import inspect
import re
import textwrap
from pathlib import Path

import foppl

PAGE = Path(__file__).with_name("api.md")
HEAD = """# API reference

Every name in `foppl`. [Python](python.md) and [Writing your own algorithm](algorithms.md) show
them in use, and the first has [a posterior's attributes](python.md#posteriors).
`python docs/make_api.py` makes this page from the docstrings.
"""
INTERNAL = "# The rest is for the compiler"  # in the body of a class
HIDDEN = re.compile("_[^_]|__init__|(numbered|as_kept|pooled|spread|repeats|summary_by_weights)$")


def signature(function, name):
    """As the source has it, without `self`."""
    if any("property" in ast.unparse(decorator) for decorator in function.decorator_list):
        return f"{name}: {ast.unparse(function.returns)}"
    parameters = re.sub(r"^self(, )?", "", ast.unparse(function.args))
    parameters = re.sub(r"(?<=\S)=", " = ", parameters)
    return f"{name}({parameters}) -> {ast.unparse(function.returns)}"


def members(cls):
    """The heading and the docstring of each public member that has one, its bases' included."""
    found = {}
    for base in (base for base in cls.__mro__ if base.__module__.startswith("foppl")):
        body = ast.parse(inspect.getsource(base).partition(INTERNAL)[0]).body[0].body
        for node, after in zip(body, [*body[1:], None], strict=True):
            match node, after:
                case ast.FunctionDef(name), _ if ast.get_docstring(node):
                    found.setdefault(name, (signature(node, name), ast.get_docstring(node)))
                case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                    found.setdefault(name, (f"{name}: {ast.unparse(node.annotation)}", text))
    return [entry for name, entry in found.items() if not HIDDEN.match(name)]


def section(name):
    item = getattr(foppl, name)
    yield f"## {name}"
    if inspect.isfunction(item):
        function = ast.parse(textwrap.dedent(inspect.getsource(item))).body[0]
        heading = textwrap.fill(signature(function, f"foppl.{name}"), 100, subsequent_indent="    ")
        yield f"```text\n{heading}\n```"
    yield inspect.getdoc(item)
    for heading, text in members(item) if inspect.isclass(item) else ():
        yield f"- **`{heading}`**\n\n{textwrap.indent(text, '  ')}"


def page():
    names = sorted(foppl.__all__, key=lambda name: (name[0].isupper(), name))
    contents = textwrap.fill(" · ".join(f"[{name}](#{name.lower()})" for name in names), 100)
    return "\n\n".join([HEAD.strip(), contents, *(x for n in names for x in section(n))]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
