"""Carries any op through `torch.func` and forward-mode autograd, which C++ Functions cannot meet.

`Opaque` hides a function from the transforms and runs it on plain tensors, under ordinary autograd.
Its derivatives are functions of the same kind, so the transforms nest to any depth.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

Tensors = tuple[Tensor, ...]


class Task(NamedTuple):
    function: Callable[..., Tensors]
    #: If it takes leading axes as a batch: the places of the inputs that have none.
    unbatched: frozenset[int] | None


def transformed(
    op: Callable[..., Any], arguments: Sequence[Any], unbatched: Sequence[Any] | None
) -> Any:
    """`op(*arguments)`. If leading axes are a batch, `unbatched` are the tensors with none."""
    places = [i for i, argument in enumerate(arguments) if isinstance(argument, Tensor)]
    others = [None if i in places else argument for i, argument in enumerate(arguments)]

    def function(*tensors: Tensor) -> Tensors:
        given = dict(zip(places, tensors, strict=True))
        result = op(*(given.get(i, other) for i, other in enumerate(others)))
        return result if isinstance(result, tuple) else (result,)

    tensors = [arguments[place] for place in places]
    shared = frozenset(i for i, x in enumerate(tensors) if any(x is y for y in unbatched or ()))
    outputs = Opaque.apply(Task(function, None if unbatched is None else shared), *tensors)
    return outputs if len(outputs) > 1 else outputs[0]


def pullback(task: Task, inputs: Sequence[int], outputs: Sequence[int]) -> Task:
    """From all arguments and a gradient for some `outputs`, to the gradients of some `inputs`."""

    def function(*tensors: Tensor) -> Tensors:
        count = len(tensors) - len(outputs)
        arguments, by_outputs = list(tensors[:count]), tensors[count:]
        is_nested = torch.is_grad_enabled()  # In the function of another pullback.
        with torch.enable_grad():
            for i in inputs:
                own = arguments[i]
                arguments[i] = (
                    own.view_as(own)
                    if is_nested and own.requires_grad
                    else own.detach().requires_grad_()
                )
            results = task.function(*arguments)
            pairs = [
                x
                for x in zip((results[i] for i in outputs), by_outputs, strict=True)
                if x[0].requires_grad
            ]
            if not pairs:
                return tuple(torch.zeros_like(arguments[i]) for i in inputs)
            values, gradients = zip(*pairs, strict=True)
            wanted = [arguments[i] for i in inputs]
            found = torch.autograd.grad(
                values, wanted, gradients, create_graph=is_nested, materialize_grads=True
            )
        # Autograd may hand a gradient straight on, and a Function must not return its input.
        return tuple(gradient.clone() for gradient in found)

    return task._replace(function=function)


class Opaque(torch.autograd.Function):
    @staticmethod
    def forward(task: Task, *tensors: Tensor) -> Tensors:
        return task.function(*tensors)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensors) -> None:
        ctx.task, *tensors = inputs
        ctx.set_materialize_grads(False)
        ctx.mark_non_differentiable(*(x for x in output if not x.is_floating_point()))
        ctx.save_for_backward(*tensors)
        ctx.save_for_forward(*tensors, *output)

    @staticmethod
    def backward(ctx: Any, *by_outputs: Tensor | None) -> tuple[Tensor | None, ...]:
        needed = ctx.needs_input_grad[1:]
        inputs = [i for i, is_needed in enumerate(needed) if is_needed]
        given = {i: x for i, x in enumerate(by_outputs) if x is not None}
        found = Opaque.apply(
            pullback(ctx.task, inputs, list(given)), *ctx.saved_tensors, *given.values()
        )
        return None, *_scattered(found, inputs, len(needed))

    @staticmethod
    def jvp(ctx: Any, _: None, *tangents: Tensor | None) -> tuple[Tensor | None, ...]:
        """A pullback is linear in the outputs' gradients; its own pullback pushes forward."""
        count = len(tangents)
        tensors, results = ctx.saved_tensors[:count], ctx.saved_tensors[count:]
        given = {i: x for i, x in enumerate(tangents) if x is not None}
        outputs = [i for i, result in enumerate(results) if result.is_floating_point()]
        backwards = pullback(ctx.task, list(given), outputs)
        forwards = pullback(backwards, range(count, count + len(outputs)), range(len(given)))
        zeros = (torch.zeros_like(results[i]) for i in outputs)
        return _scattered(
            Opaque.apply(forwards, *tensors, *zeros, *given.values()), outputs, len(results)
        )

    @staticmethod
    def vmap(
        info: Any, in_dims: tuple[Any, ...], task: Task, *tensors: Tensor
    ) -> tuple[Tensors, int]:
        axes = list(zip(tensors, in_dims[1:], strict=True))
        if task.unbatched is not None and all(axes[i][1] is None for i in task.unbatched):
            size = info.batch_size
            batch = (
                x
                if i in task.unbatched
                else x.expand(size, *x.shape)
                if axis is None
                else x.movedim(axis, 0)
                for i, (x, axis) in enumerate(axes)
            )
            return Opaque.apply(task, *batch), 0
        each = [
            Opaque.apply(task, *(x if axis is None else x.select(axis, i) for x, axis in axes))
            for i in range(info.batch_size)
        ]
        return tuple(map(torch.stack, zip(*each, strict=True))), 0


def _scattered(values: Tensors, places: Sequence[int], count: int) -> tuple[Tensor | None, ...]:
    return tuple(map(dict(zip(places, values, strict=True)).get, range(count)))
