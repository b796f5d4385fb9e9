"""isobit.from_pretrained. docs/loading.md says what it reads."""

import json
import os
import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import nn
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES

from isobit.library import Error, InvalidArgument
from isobit.models import matrices, names
from isobit.models.checkpoint import Checkpoint, locate
from isobit.models.command import NoCommand
from isobit.models.conversion import convert
from isobit.models.matrices import FLOATS, Matrix
from isobit.models.packing import Precision, experts_kind
from isobit.models.stored import Part, Stored
from isobit.models.training import is_transposed

_DTYPES = {str(each).removeprefix("torch."): each for each in FLOATS}


def _device(given: torch.device | str | int | None) -> torch.device:
    has_gpu = torch.cuda.is_available()
    device = torch.device(("cuda" if has_gpu else "cpu") if given is None else given)
    if device.type != "cpu" and (device.type != "cuda" or not has_gpu):
        raise InvalidArgument(f"device is {device}, which is not the CPU or a GPU that is here")
    return device


def _config(checkpoint: Checkpoint) -> Any:
    if checkpoint.config is None:
        is_adapter = (checkpoint.folder / "adapter_config.json").exists()
        hint = "; load its base model, and then this adapter with peft" if is_adapter else ""
        raise InvalidArgument(f"{checkpoint.folder} has no config.json{hint}")
    values = transformers.PreTrainedConfig._decode_special_floats(checkpoint.config)
    kind = values.get("model_type")
    if not isinstance(kind, str) or kind not in transformers.CONFIG_MAPPING:
        raise InvalidArgument(f"transformers does not know the model_type {kind!r}")
    whole = transformers.CONFIG_MAPPING[kind].from_dict(values)
    config = whole.get_text_config(decoder=True) if "text_config" in values else whole
    if config.model_type not in MODEL_FOR_CAUSAL_LM_MAPPING_NAMES:
        raise InvalidArgument(f"the model_type {kind!r} has no causal language model")
    config.dtype = config.dtype or whole.dtype
    return config


def _dtype(given: Any, config: Any, checkpoint: Checkpoint) -> torch.dtype:
    """As in transformers: the config's, or else that of the first float tensor."""
    if given in (None, "auto"):
        stored = (Part.listed(checkpoint, name).dtype for name in checkpoint.tensors)
        first = next((each for each in stored if each in FLOATS), torch.float32)
        return config.dtype if config.dtype in FLOATS else first
    if (dtype := _DTYPES.get(given, given)) not in FLOATS:
        raise InvalidArgument(f"dtype is {given}; it must be float32, float16 or bfloat16")
    return dtype  # type: ignore[no-any-return, unused-ignore]


def _empty_model(config: Any, dtype: torch.dtype, device: torch.device) -> Any:
    """Its parameters are on the meta device. The buffers that it computes are on `device`."""
    with torch.device("meta"):
        model = transformers.AutoModelForCausalLM.from_config(config, dtype=dtype)  # type: ignore[no-untyped-call, unused-ignore]
    for module in model.modules():
        if buffers := dict(module.named_buffers(recurse=False)):
            for name, buffer in buffers.items():
                module._buffers[name] = torch.zeros_like(buffer, device="cpu")
            model._init_weights(module)
            module._buffers.update({name: module._buffers[name].to(device) for name in buffers})
    return model.eval()


def _packed_names(model: nn.Module) -> set[str]:
    found = set()
    for name, module in model.named_modules():
        if matrices.of_linear(module):
            found.add(f"{name}.weight")
        elif experts_kind(module):
            found |= {f"{name}.gate_up_proj", f"{name}.down_proj"}
    return found


def _untie_what_differs(model: Any, found: dict[str, Stored]) -> None:
    for first, second in list(model.all_tied_weights_keys.items()):
        if found[first] is found[second]:
            continue
        is_coded = found[first].kind(False).format != "dense"
        if is_coded or not torch.equal(
            found[first].plain(), found[second].plain(found[first].rows[0][0].dtype)
        ):
            del model.all_tied_weights_keys[first]
            model.config.tie_word_embeddings = False
        else:
            found[first] = found[second]


def _fill(model: Any, found: dict[str, Stored], device: torch.device) -> None:
    """Tied names have one Stored, and so get one parameter."""
    widened = model._get_dtype_plan(model.dtype)
    made: dict[int, Any] = {}
    for name, stored in found.items():
        path, _, attribute = name.rpartition(".")
        module = model.get_submodule(path)
        empty = getattr(module, attribute)
        if id(stored) not in made:
            dtype = torch.float32 if any(re.search(e, name) for e in widened) else empty.dtype
            values = stored.plain(dtype).to(device)
            is_parameter = isinstance(empty, nn.Parameter)
            made[id(stored)] = nn.Parameter(values, empty.requires_grad) if is_parameter else values
        setattr(module, attribute, made[id(stored)])


def _read_generation_config(model: Any, folder: Path) -> None:
    if (path := folder / "generation_config.json").exists():
        try:
            values = json.loads(path.read_bytes())
            model.generation_config = transformers.GenerationConfig.from_dict(values)
        except (OSError, ValueError, TypeError) as error:
            raise Error(f"cannot read {path}: {error}") from error


def _load(
    checkpoint: Checkpoint,
    dtype: Any,
    device: torch.device,
    harmless: Sequence[str],
    options: dict[str, Any],
) -> Any:
    config = _config(checkpoint)
    dtype = _dtype(dtype, config, checkpoint)
    model = _empty_model(config, dtype, device)
    _read_generation_config(model, checkpoint.folder)
    shapes = {name: tuple(each.shape) for name, each in model.state_dict().items()}
    found = names.assign(model, shapes, names.parts_of(checkpoint, model), harmless, True)
    _untie_what_differs(model, found)
    if options["trainable"]:
        if coded := [name for name, e in checkpoint.tensors.items() if e["format"] != "plain"]:
            raise InvalidArgument(
                f"{coded[0]} is quantized and not trainable; use LoRA, or `isobit dequantize`"
            )
        _fill(model, found, device)
        return convert(model, **options)

    packed = _packed_names(model)
    _fill(model, {name: each for name, each in found.items() if name not in packed}, device)
    loaded = {id(each): name for name, each in found.items() if name not in packed}

    def matrix(name: str) -> Matrix:
        transposed = is_transposed(model.get_submodule(name.rpartition(".")[0]))
        same = loaded.get(id(found[name]))
        if same and found[name].kind(transposed).format == "dense":
            return matrices.dense(model.get_parameter(same), transposed)
        return found[name].matrix(dtype, transposed)

    return convert(model, matrices=matrix, **options)


def _load_without_reader(path: Path, dtype: Any, device: torch.device, why: NoCommand) -> Any:
    """A plain checkpoint needs no reader of ours, but is then in memory all at once."""
    config = path / "config.json"
    if not config.is_file() or b"quant" in config.read_bytes() or any(path.glob("*quant*.json")):
        raise why
    auto: Any = transformers.AutoModelForCausalLM
    model, report = auto.from_pretrained(
        path, dtype=dtype or "auto", use_safetensors=True, output_loading_info=True
    )
    if any(report.values()):
        raise why
    warnings.warn(f"{why}. transformers loaded the model, in twice the memory", stacklevel=3)
    return model.to(device)


def from_pretrained(
    name_or_folder: str | os.PathLike[str],
    device: torch.device | str | int | None = None,
    *,
    dtype: torch.dtype | str | None = None,
    precision: Precision = "standard",
    strict: bool = True,
    group: Any = None,
    trainable: bool = False,
    revision: str | None = None,
    gptq_zeros: str | None = None,
    assume_harmless: Sequence[str] = (),
) -> Any:
    """A converted causal language model. Each matrix is read, packed and dropped in turn.

    `precision`, `strict`, `group` and `trainable` are as for `convert`.

    Args:
        name_or_folder: A checkpoint in safetensors, or its name on the Hugging Face hub.
        device: The default is the current GPU, or the CPU if there is none.
        dtype: The model's. The default is the checkpoint's.
        revision: A branch, tag or commit on the hub.
        gptq_zeros, assume_harmless: As for `isobit dequantize`. The second also names tensors that
            the model has no place for.
    """
    device = _device(device)
    harmless = [assume_harmless] if isinstance(assume_harmless, str) else assume_harmless
    options: dict[str, Any] = dict(
        precision=precision, strict=strict, group=group, trainable=trainable
    )
    path = locate(name_or_folder, revision=revision)
    try:
        checkpoint = Checkpoint(path, gptq_zeros, harmless)
    except NoCommand as why:
        model = convert(_load_without_reader(path, dtype, device, why), **options)
    else:
        with checkpoint:
            model = _load(checkpoint, dtype, device, harmless, options)
        path = checkpoint.folder
    is_local = os.path.exists(os.path.expanduser(name_or_folder))
    model.name_or_path = model.config.name_or_path = str(path if is_local else name_or_folder)
    return model
