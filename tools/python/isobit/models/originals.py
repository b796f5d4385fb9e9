"""What a packed weight was made from, and whether parameters have changed since it was."""

import dataclasses
import functools
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.optim.optimizer import register_optimizer_step_post_hook

_epoch = 0


@dataclasses.dataclass(frozen=True)
class Original:
    """A matrix as the plain model holds it. `kept` is its module and name there, if it still is."""

    shape: tuple[int, ...]
    is_transposed: bool
    kept: tuple[nn.Module, str] | None

    def parameter(self) -> Tensor:
        """Outputs first."""
        assert self.kept is not None
        held: Tensor = getattr(*self.kept)
        return held.mT if self.is_transposed else held


def expect_changes(*_: object) -> None:
    """torch does not count a change that is made through `.data`, or by a fused optimizer."""
    global _epoch
    _epoch += 1


@functools.cache
def follow_optimizers() -> None:
    register_optimizer_step_post_hook(expect_changes)


class Changes:
    """Remembers the parameters that were packed last."""

    def __init__(self) -> None:
        self._seen: list[int] = []
        self._held: list[Tensor] = []  # So that no other tensor can get their addresses.

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Changes, ()

    @staticmethod
    def _state(parameters: Sequence[Tensor]) -> list[int]:
        versions = [0 if each.is_inference() else each._version for each in parameters]
        return [_epoch, *versions, *(each.data_ptr() for each in parameters)]

    def differ(self, parameters: Sequence[Tensor]) -> bool:
        return self._seen != self._state(parameters)

    def note(self, parameters: Sequence[Tensor]) -> None:
        follow_optimizers()
        self._seen, self._held = self._state(parameters), [each.detach() for each in parameters]


def is_recorded(tensor: Tensor) -> bool:
    """Whether this call will be repeated without Python, which then cannot look for changes."""
    if torch.compiler.is_compiling():
        return True
    return bool(tensor.is_cuda and torch.cuda.is_current_stream_capturing())
