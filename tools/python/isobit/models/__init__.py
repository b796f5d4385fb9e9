"""Whole transformers models on isobit's operators. See docs/models.md. This needs transformers.

`blocks` holds each model's sequence of operators, and `operators` makes every call. Keys and values
are the business of a `blocks.Context`: `padded` has transformers' caches, and `paged` ours.
"""
