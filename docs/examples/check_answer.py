#!/usr/bin/env python3
"""Asks a vLLM server that has isobit's plug-in for a completion, and repeats it on this CPU."""

import argparse
import json
import urllib.request

import isobit

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model", help="the name or folder that the server was given")
parser.add_argument("prompt")
parser.add_argument("--server", default="http://127.0.0.1:8000")
parser.add_argument("--tokens", type=int, default=32)
args = parser.parse_args()

# The server takes any of these that is left out from the model's generation_config.json.
options = dict(temperature=0.8, top_k=0, top_p=0.95, min_p=0.0)
body = dict(model=args.model, prompt=args.prompt, max_tokens=args.tokens, seed=1, **options)
body |= dict(repetition_penalty=1.0, logprobs=0, return_token_ids=True)
request = urllib.request.Request(
    f"{args.server}/v1/completions", json.dumps(body).encode(), {"Content-Type": "application/json"}
)
with urllib.request.urlopen(request) as response:
    (answer,) = json.load(response)["choices"]
print(answer["text"])

model = isobit.from_pretrained(args.model, "cpu")
prompt, tokens = answer["prompt_token_ids"], answer["token_ids"]
(run,) = isobit.generate(model, [prompt], len(tokens), seeds=1, eos_token_id=[], **options)
if run.tokens != tokens or run.logprobs.tolist() != answer["logprobs"]["token_logprobs"]:
    raise SystemExit("This CPU's answer differs.")
print(f"All {len(tokens)} tokens and their log-probabilities are this CPU's, bit for bit.")
