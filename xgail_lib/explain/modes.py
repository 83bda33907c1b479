"""Evaluation mode for a while. Dropout and batch statistics would invent importance, and alter the net."""

import inspect
import io
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any

import torch
from torch.nn.modules.module import Module, register_module_forward_pre_hook

from xgail_lib.errors import InputError

# Threads may explain one module at once. The last of them to finish puts it back in training mode.
_holders: Counter[int] = Counter()
_holders_lock = threading.Lock()


@contextmanager
def switched_off(model: Any) -> Iterator[Any]:
    """The model, with every module that it is, holds or calls in evaluation mode."""
    owner, thread = getattr(model, "__self__", model), threading.get_ident()
    if _training_flags(owner):
        model = owner = _retraced(owner)
    met: set[Module] = set()
    with ExitStack() as undo:

        def switch_off(module: Module, inputs: Any = None) -> None:
            if threading.get_ident() != thread or module in met:  # another thread may be training
                return
            if module is not owner and _training_flags(module):
                raise InputError("This net was traced in training mode. Trace it again after `net.eval()`.")
            for part in set(module.modules()) - met:
                met.add(part)
                undo.enter_context(_held(part))

        for module in _modules_behind(model):
            switch_off(module)
        if not isinstance(owner, Module):  # some modules show only when the function calls them
            undo.enter_context(register_module_forward_pre_hook(switch_off))
        yield model


@contextmanager
def _held(module: Module) -> Iterator[None]:
    with _holders_lock:
        is_ours = module.training or id(module) in _holders
        if is_ours:
            _holders[id(module)] += 1
            module.training = False
    try:
        yield
    finally:
        if is_ours:
            with _holders_lock:
                _holders[id(module)] -= 1
                if not _holders[id(module)]:
                    del _holders[id(module)]
                    module.training = True


def _modules_behind(thing: Any, names: tuple[str, ...] = (), depth: int = 5) -> Iterator[Module]:
    """The modules that a callable names. No hook sees `net.forward(x)`, so they have to be looked for."""
    if isinstance(thing, Module):
        yield thing
        return
    if inspect.ismethod(thing) and hasattr(thing, "__code__"):
        names, parts = thing.__code__.co_names, [thing.__self__]
    elif inspect.isfunction(thing):
        names = thing.__code__.co_names
        parts = [*map(thing.__globals__.get, names), *(thing.__defaults__ or ())]
        for cell in thing.__closure__ or ():
            with suppress(ValueError):  # a variable that has no value yet
                parts.append(cell.cell_contents)
    elif isinstance(thing, partial):
        parts = [thing.func, *thing.args, *thing.keywords.values()]
    elif inspect.ismodule(thing) or inspect.isclass(thing):
        parts = []
    else:
        parts = [value for name, value in getattr(thing, "__dict__", {}).items() if name in names]
        parts += [thing.__call__] if callable(thing) and inspect.ismethod(thing.__call__) else []
    for part in parts if depth else ():
        yield from _modules_behind(part, names, depth - 1)


def _training_flags(module: Any) -> list[tuple[Any, int]]:
    """Where tracing wrote `training=True` into a TorchScript graph: each node, and the argument's place."""
    if not isinstance(module, torch.jit.ScriptModule) or not hasattr(module, "forward"):
        return []
    return _flags_in(module.inlined_graph)


def _flags_in(graph: Any) -> list[tuple[Any, int]]:
    flags = []
    for node in graph.nodes():
        inputs = list(node.inputs())
        if "dropout" in node.kind():
            flags.append((node, 2))
        elif node.kind() == "aten::batch_norm" and not inputs[3].node().mustBeNone():  # has running means
            flags.append((node, 5))
    return [(node, place) for node, place in flags if node.inputsAt(place).toIValue() is True]


def _retraced(module: Any) -> Module:
    """A copy of a net that was traced in training mode, with those flags cleared."""
    saved = io.BytesIO()
    torch.jit.save(module, saved)
    twin = torch.jit.load(io.BytesIO(saved.getvalue()))
    torch._C._jit_pass_inline(twin.graph)
    for node, place in _flags_in(twin.graph):
        with twin.graph.insert_point_guard(node):
            node.replaceInput(place, twin.graph.insertConstant(False))
    return twin
