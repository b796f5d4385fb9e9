"""Draws tokens as `isobit.generate` does: from the request's seed and the token's position."""

import random
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from vllm.model_executor.layers.utils import get_token_bin_counts_and_mask
from vllm.utils.torch_utils import async_tensor_h2d
from vllm.v1.outputs import LogprobsTensors
from vllm.v1.sample import sampler
from vllm.v1.sample.ops.penalties import _convert_to_tensors

from isobit.models import operators
from isobit.models.operators import Sampling
from isobit.ops.sampling import log_softmax

_MOST_KEYS = 1 << 24  # That `likeliest` holds at once.
_WARM_UP = dict(seeds=0, temperature=1.0, top_k=50, top_p=0.9, min_p=0.0)


def likeliest(scores: Tensor, count: int) -> Tensor:
    """Ties go to the lower id. torch's topk leaves them open, so it is given unequal keys."""
    if count == 0:
        return scores.new_empty((len(scores), 0), dtype=torch.int64)
    ids, found = torch.arange(scores.shape[1], device=scores.device), []
    for part in scores.split(max(_MOST_KEYS // len(ids), 1)):
        bits = part.view(torch.int32)
        ordered = torch.where(bits < 0, -(bits & 0x7FFFFFFF), bits)
        found.append(((ordered.long() << 32) - ids).topk(count).indices)
    return torch.cat(found)


def penalize(logits: Tensor, metadata: Any, outputs: list[list[int]], rows: Any) -> Tensor:
    """vLLM's penalties, one rounding at a time. Its own CPU and GPU code round differently."""
    if metadata.no_penalties:
        return logits
    count, vocabulary = logits.shape
    made = _convert_to_tensors(outputs, vocabulary, logits.device)
    made.masked_fill_(made < 0, vocabulary)
    times, is_made = get_token_bin_counts_and_mask(made, vocabulary, count)
    _, is_given = get_token_bin_counts_and_mask(metadata.prompt_token_ids[rows], vocabulary, count)
    factor = torch.where(is_made | is_given, metadata.repetition_penalties[rows, None], 1.0)
    logits = torch.where(logits > 0, logits / factor, logits * factor)
    logits -= metadata.frequency_penalties[rows, None] * times
    logits -= metadata.presence_penalties[rows, None] * is_made
    return logits


class Sampler(sampler.Sampler):
    """vLLM's metadata has neither seeds nor positions, so they are read from its runner."""

    def __init__(self, runner: Any) -> None:
        super().__init__(runner.model_config.logprobs_mode)
        self.runner = runner
        # Workers that share a model see the same requests in the same order, and so agree.
        replica = runner.parallel_config.data_parallel_index
        self.spare_seeds = random.Random(f"{runner.model_config.seed} {replica}")
        self.kept: tuple[object, Sampling] | None = None

    def _options_of(self, request: Any) -> dict[str, Any]:
        given = request.sampling_params
        if "spare_seed" not in vars(request):
            request.spare_seed = self.spare_seeds.getrandbits(63)
        seed = request.spare_seed if given.seed is None else given.seed
        return dict(
            seeds=(seed + 2**63) % 2**64 - 2**63,
            temperature=given.temperature,
            top_k=min(max(given.top_k, 0), self.runner.input_batch.vocab_size),
            top_p=given.top_p,
            min_p=given.min_p,
        )

    def _on_device(self, rows: Sequence[dict[str, Any]]) -> Sampling:
        columns = {
            name: async_tensor_h2d([e[name] for e in rows], dtype=dtype, device=self.runner.device)
            for name, dtype in Sampling.TYPES.items()
        }
        return Sampling(**columns)

    def is_warm_up(self, metadata: Any) -> bool:
        return metadata is not self.runner.input_batch.sampling_metadata

    def options(self, metadata: Any, requests: int) -> Sampling:
        """For each request. vLLM makes new metadata whenever the batch changes."""
        if self.is_warm_up(metadata):
            return self._on_device([_WARM_UP] * requests)
        # vLLM would wind these back after a part of a prompt, which fails on the CPU.
        self.runner.input_batch.generators.clear()
        if self.kept is None or self.kept[0] is not metadata:
            batch = (self.runner.requests[each] for each in self.runner.input_batch.req_ids)
            self.kept = metadata, self._on_device([self._options_of(each) for each in batch])
        return self.kept[1]

    @staticmethod
    def draw(logits: Tensor, positions: Tensor, options: Sampling) -> Tensor:
        """vLLM has no way to fail one request here, so a row with no token to give has token 0."""
        return operators.sample(logits, positions, options)[0].clamp(min=0)

    def sample(
        self, logits: Tensor, sampling_metadata: Any, logprobs_mode_override: Any = None
    ) -> tuple[Tensor, None]:
        options = self.options(sampling_metadata, len(logits))
        return self.draw(logits, self.runner.seq_lens[: len(logits)], options), None

    @staticmethod
    def apply_penalties(logits: Tensor, metadata: Any, outputs: list[list[int]]) -> Tensor:
        return penalize(logits, metadata, outputs, slice(None))

    @staticmethod
    def compute_logprobs(logits: Tensor) -> Tensor:
        return log_softmax(logits)

    @staticmethod
    def gather_logprobs(logprobs: Tensor, num_logprobs: int, token_ids: Tensor) -> Any:
        ids = torch.cat([token_ids[:, None], likeliest(logprobs, num_logprobs)], 1)
        values = logprobs.gather(1, ids)
        return LogprobsTensors(ids.int(), values, (logprobs >= values[:, :1]).sum(1))
