#!/usr/bin/env python3
"""Times a converted model beside transformers with the same weights, and checks it on the CPU.

The model is transformers' Llama, with Llama-3-8B's shapes and random weights. Needs a GPU with
64 GB, and torch, transformers and bitsandbytes from PyPI.
"""

import collections
import copy
import functools
import gc
import re
import statistics
import time
from collections.abc import Callable
from typing import Any

import torch
import transformers

import decode
import harness
import isobit

FORMATS = ("bf16", "NF4")
CHECKED_LAYERS, CHECKED_TOKENS = 8, 300


def random_model(format: str, sizes: dict[str, Any], device: str) -> Any:
    gc.collect()
    if format == "NF4":
        model = decode.quantized_model(sizes, device)
        for layer in model.modules():  # Or bitsandbytes rearranges a CPU's weights as it runs.
            layer.support_avx512bf16_for_cpu = False
        return model
    with torch.device(device):
        config = transformers.LlamaConfig(**sizes)
        return transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval()


def seconds(work: Callable[[], object]) -> float:
    def once() -> float:
        start = time.perf_counter()
        work()
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        return time.perf_counter() - start

    once()
    time.sleep(0.2)  # A long prompt is limited by the GPU's power.
    return statistics.median(once() for _ in range(decode.REPEATS))


def completion(model: Any, batch: int, length: int, count: int) -> Callable[[], object]:
    prompts = [[(7 * row + at) % 256 for at in range(length)] for row in range(batch)]
    return lambda: isobit.generate(model, prompts, count, eos_token_id=[], progress=False)


def tokens_per_second(model: Any, batch: int) -> float:
    """All of isobit.generate, less a call that only reads the prompts."""
    whole, start = (completion(model, batch, decode.PROMPT, n) for n in (decode.STEPS + 1, 1))
    return batch * decode.STEPS / (seconds(whole) - seconds(start))


def profile(title: str, work: Callable[[], object], steps: int) -> None:
    work()
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as found:
        work()
        torch.cuda.synchronize()
    times = collections.defaultdict(list)
    for event in found.events() or []:
        if event.device_type == torch.autograd.DeviceType.CUDA:
            name = re.sub(r"void |isobit::|\(anonymous namespace\)::", "", event.name)
            times[name[:110]].append(event.device_time)
    print(f"\n{title}: µs in all, launches, and µs for each. Neighbours may overlap.")
    for name, each in sorted(times.items(), key=lambda item: -sum(item[1]))[:14]:
        print(
            f"{sum(each) / steps:9.0f} {len(each) / steps:6.1f} {statistics.mean(each):8.1f} {name}"
        )


def compare_speed(format: str, model: Any, length: int) -> None:
    ids = torch.arange(length, device=model.device)[None] % 256
    prompts = {
        f"A prompt of {length}, ms": functools.partial(model, ids, logits_to_keep=1),
        "The same with every logit": functools.partial(model, ids),
    }
    theirs = [1e3 * seconds(each) for each in prompts.values()]
    theirs += [decode.tokens_per_second(format, model, batch) for batch in decode.BATCHES]
    isobit.convert(model)
    ours = [1e3 * seconds(each) for each in prompts.values()]
    ours += [tokens_per_second(model, batch) for batch in decode.BATCHES]
    titles = [*prompts, *(f"Decoding at batch {each}, tokens/s" for each in decode.BATCHES)]
    rows = list(zip(titles, theirs, ours, strict=True))
    paged = completion(model, 1, length, 1)
    rows.insert(1, ("The same by `isobit.generate`", theirs[0], 1e3 * seconds(paged)))
    print(f"\n| {format} | transformers | isobit | Ratio |\n|---|---|---|---|")
    for title, peer, own in rows:
        print(f"| {title} | {peer:.0f} | {own:.0f} | {own / peer:.2f} |", flush=True)


def check_on_cpu(format: str, model: Any) -> bool:
    """Each side packs its own weights."""
    ids = torch.randint(model.config.vocab_size, (1, CHECKED_TOKENS))
    prompts, found = [ids[0, :130], ids[0, :9]], []
    for each in (model, copy.deepcopy(model).to("cpu")):
        logits = isobit.convert(each)(ids.to(each.device)).logits.cpu()
        runs = isobit.generate(each, prompts, 8, seeds=[1, 2], top_p=0.95, progress=False)
        drawn = torch.tensor([run.tokens for run in runs])
        found.append([logits, drawn, torch.cat([run.logprobs for run in runs])])
    is_equal = all(map(harness.same_bits, *found)) and bool(found[0][0].isfinite().all())
    verdict = "are the CPU's" if is_equal else "DIFFER from the CPU's"
    print(f"{format}: {found[0][0].numel()} logits and the sampled runs {verdict}", flush=True)
    return is_equal


def main() -> None:
    parser = harness.argument_parser(__doc__)
    parser.add_argument("--tiny", action="store_true", help="try the script out, on the CPU")
    parser.add_argument("--only", choices=["speed", "bits"])
    parser.add_argument("--format", choices=FORMATS)
    parser.add_argument("--profile", action="store_true", help="list the kernels' times too")
    args = parser.parse_args()
    harness.use_in_package(args)
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    sizes: dict[str, Any] = (
        decode.LLAMA_3_8B | (decode.TINY if args.tiny else {}) | {"eos_token_id": None}
    )
    device, length = ("cpu", 64) if args.tiny else ("cuda", 4096)
    print("CPU" if args.tiny else torch.cuda.get_device_name(), end=", ")
    print(f"torch {torch.__version__}, transformers {transformers.__version__}")
    formats, timed = [args.format] if args.format else FORMATS, {}
    for format in formats if args.only != "bits" else ():
        timed[format] = random_model(format, sizes, device)
        compare_speed(format, timed[format], length)
    for format, model in timed.items() if args.profile else ():
        profile(f"{format}, a prompt", completion(model, 1, length, 1), 1)
        for batch in decode.BATCHES:
            profile(f"{format}, a step at batch {batch}", completion(model, batch, 1, 9), 9)
    sizes["num_hidden_layers"] = min(sizes["num_hidden_layers"], CHECKED_LAYERS)
    checked = formats if args.only != "speed" else ()
    if not all([check_on_cpu(each, random_model(each, sizes, device)) for each in checked]):
        raise SystemExit(1)


if __name__ == "__main__":
    main()
