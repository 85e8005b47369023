"""Carrying the code of a user's own scorer in a checkpoint.

Copying the scorer's file would publish the rest of it too, and importing a script would train again.
So we write out only the class and what it refers to.
"""

import ast
import builtins
import inspect
import linecache
import logging
import sys
import textwrap
from collections.abc import Mapping
from copy import deepcopy
from hashlib import sha256
from itertools import chain
from pathlib import Path
from symtable import symtable
from types import ModuleType
from typing import Any

import torch

from .checkpoint import CONFIG_FILE, SCORER_FILE, locate
from .errors import IHTError
from .overwriting import read_json
from .scorers import BUILT_IN, SCORERS, Scorer

LAZY_ANNOTATIONS = "from __future__ import annotations"  # so that type hints need nothing imported
COMPILERS_OWN = "__conditional_annotations__"  # a global that a class seems to read for a hint under an `if`

logger = logging.getLogger("modeling_iht")


def save_scorer(scorer: Scorer, config: Any, folder: Path) -> str:
    """Returns the name of the class that was written. A built-in one needs none."""
    kind = type(scorer)
    if kind in BUILT_IN.values():
        return ""
    try:
        code = "\n\n".join([LAZY_ANNOTATIONS, *_definitions({kind.__name__: kind}, kind.__module__, set())])
        _require_same_moves(scorer, getattr(_run(code), kind.__name__)(config), config)
    except Exception as error:  # the user's code may raise anything, and must not cost them the weights
        logger.warning(
            f"The code of {kind.__name__} cannot be saved ({error}). "
            "Call register_scorer again before you load this checkpoint."
        )
        return ""
    (folder / SCORER_FILE).write_text(f"{code}\n", encoding="utf-8")
    return kind.__name__


@torch.no_grad()
def _require_same_moves(scorer: Scorer, rebuilt: Scorer, config: Any) -> None:
    """A class that was changed after its definition, or made by a function, is more than its source."""
    rebuilt.load_state_dict(scorer.state_dict())
    device = next(chain(scorer.parameters(), scorer.buffers(), [torch.empty(0)])).device
    generator, sign = torch.Generator().manual_seed(0), torch.tensor([[1.0], [-1.0]], device=device)
    sources, relations = (
        torch.randn(2, width, generator=generator).to(device)
        for width in (config.width, config.relation_width)
    )
    ours, theirs = (
        each.place(each.move(sources, relations, sign))
        for each in (deepcopy(scorer).eval(), rebuilt.to(device).eval())
    )
    if rebuilt.metric != scorer.metric or not torch.allclose(ours, theirs, rtol=1e-2, atol=1e-5):
        raise ValueError("its source alone gives other scores")


def register_saved_scorer(source: str | Path, hub: dict[str, Any], is_trusted: bool) -> None:
    """Makes sure that the checkpoint's scorer is in `SCORERS`. One that the user has registered wins."""
    config = read_json(Path(locate(source, CONFIG_FILE, hub)))
    name = config.get("scorer")
    registered = SCORERS.get(name)  # type: ignore[arg-type]
    if name is None or (registered and not hasattr(inspect.getmodule(registered), "from_checkpoint")):
        return
    if not (is_trusted and config.get("scorer_class")):
        advice = f", or read its {SCORER_FILE} and pass trust_remote_code=True (--trust_remote_code)"
        raise IHTError(
            f"{source} has the scorer {name!r}, which does not come with iHT. Call "
            f"register_scorer({name!r}, ...) first{advice if config.get('scorer_class') else ''}."
        )
    module = _run(Path(locate(source, SCORER_FILE, hub)).read_text(encoding="utf-8"))
    SCORERS[name] = getattr(module, config["scorer_class"])


def _run(code: str) -> ModuleType:
    """As a module of this folder, whose source `inspect` still finds when the checkpoint is gone."""
    module = ModuleType(f"{__package__}.scorer_{sha256(code.encode()).hexdigest()[:16]}")
    module.__file__ = file = f"{module.__name__}.py"
    vars(module).update(__package__=__package__, from_checkpoint=True)
    linecache.cache[file] = len(code), None, code.splitlines(keepends=True), file
    sys.modules[module.__name__] = module
    exec(compile(code, file, "exec"), vars(module))
    return module


def _definitions(values: Mapping[str, Any], home: str, done: set[str]) -> list[str]:
    """Statements that give each name its value. What is defined in the module `home` is written out."""
    statements = []
    for name, value in values.items():
        if name in done:
            continue
        done.add(name)
        is_named = inspect.isclass(value) or inspect.isroutine(value)
        if inspect.ismodule(value):
            statements.append(f"import {value.__name__} as {name}")
        elif is_named and value.__module__ == home:
            source = textwrap.dedent(inspect.getsource(value))
            statements += _definitions(_referred_to(source, value), home, done)
            statements.append(source if name == value.__name__ else f"{source}\n{name} = {value.__name__}")
        elif is_named:
            module = value.__module__.replace(f"{__package__}.", ".")
            statements.append(f"from {module} import {value.__name__} as {name}")
        else:
            statements.append(f"{name} = {_literal(name, value)}")
    return statements


def _literal(name: str, value: Any) -> str:
    try:
        ast.literal_eval(repr(value))
    except (ValueError, SyntaxError):
        raise ValueError(f"it reads {name}, which is no plain constant") from None
    return repr(value)


def _referred_to(source: str, value: Any) -> dict[str, Any]:
    """The global names that a class or function reads. A local of the same name does not count."""
    tables, names = [symtable(f"{LAZY_ANNOTATIONS}\n{source}", "scorer", "exec")], []
    for table in tables:
        tables += table.get_children()
        names += [
            symbol.get_name()
            for symbol in table.get_symbols()
            if symbol.is_global() and symbol.is_referenced() and symbol.get_name() != COMPILERS_OWN
        ]
    scope = vars(sys.modules[value.__module__]) | {
        base.__name__: base for base in getattr(value, "__bases__", ())
    }
    if unknown := [name for name in names if name not in scope and not hasattr(builtins, name)]:
        raise ValueError(f"it reads {unknown[0]}, which is no global name")
    return {name: scope[name] for name in names if name in scope}
