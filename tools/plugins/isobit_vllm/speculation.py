"""Checks guessed tokens. One stands only if it is the very token that would have been drawn."""

from typing import Any

import torch
from torch import Tensor
from vllm.v1.outputs import SamplerOutput
from vllm.v1.sample.rejection_sampler import PLACEHOLDER_TOKEN_ID, RejectionSampler

from isobit.models.operators import Sampling
from isobit_vllm.sampling import Sampler, penalize


class Verifier(RejectionSampler):
    """A request has a row of logits for each of its guesses, and one for the token after them."""

    sampler: Sampler

    @staticmethod
    def apply_penalties(
        logits: Tensor, sampling: Any, metadata: Any, rows: Tensor, outputs: list[list[int]]
    ) -> Tensor:
        return penalize(logits, sampling, outputs, rows)

    def _draw(self, guesses: Any, logits: Tensor, metadata: Any) -> Tensor:
        guessed, last = guesses.target_logits_indices, guesses.bonus_logits_indices
        processed = logits.clone()
        processed[guessed] = self.apply_logits_processors(logits[guessed], metadata, guesses)
        processed[last] = self.sampler.apply_logits_processors(logits[last], metadata, True)

        ends = guesses.cu_num_sampled_tokens
        owners = torch.bucketize(torch.arange(len(logits), device=ends.device), ends, right=True)
        options = vars(self.sampler.options(metadata, len(ends)))
        positions = self.sampler.runner.positions[guesses.logits_indices].int() + 1
        by_row = Sampling(**{name: each[owners] for name, each in options.items()})
        return self.sampler.draw(processed, positions, by_row)

    def forward(self, guesses: Any, draft_probs: None, logits: Tensor, metadata: Any) -> Any:
        tokens = self._draw(guesses, logits, metadata)
        guessed = guesses.target_logits_indices
        is_last = torch.ones_like(tokens)
        is_last[guessed] = (tokens[guessed] != guesses.draft_token_ids).int()

        # A request's tokens end with its first that is not the guess.
        ends = guesses.cu_num_sampled_tokens
        starts = torch.cat([ends.new_zeros(1), ends[:-1]])
        rows = starts[:, None] + torch.arange(guesses.max_spec_len + 1, device=ends.device)
        rows.clamp_(max=len(logits) - 1)
        stands = is_last[rows].cumsum(1) == is_last[rows]

        logprobs = None
        if metadata.max_num_logprobs is not None or metadata.logprob_token_ids:
            logprobs = self._logprobs(guesses, logits, tokens.long(), metadata)
            logprobs = logprobs.filter(rows.flatten())
        return SamplerOutput(torch.where(stands, tokens[rows], PLACEHOLDER_TOKEN_ID), logprobs)

    def _logprobs(self, guesses: Any, logits: Tensor, tokens: Tensor, metadata: Any) -> Any:
        scores = logits if self.is_logits_logprobs_mode else self.sampler.compute_logprobs(logits)
        if not (asked := metadata.logprob_token_ids):
            return self.sampler.gather_logprobs(scores, metadata.max_num_logprobs, tokens)
        owners = [at for at, count in enumerate(guesses.num_draft_tokens) for _ in range(count + 1)]
        by_row = {row: asked[owner] for row, owner in enumerate(owners) if owner in asked}
        return self.sampler.gather_specific_token_logprobs(scores, by_row, tokens)
