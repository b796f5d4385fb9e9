"""What holds for every operator, shown on each one's example."""

from collections.abc import Callable, Iterator
from typing import Any

import pytest
import torch
from torch import Tensor

import isobit
from isobit.examples import Arguments, bits, examples, function, map_tensors, outcome

NAMES = list(examples())
WITH_ONE_TENSOR = ["ggml_dequantize", "linear_expand", "log_softmax", "multiply", "soft_cap"]
WITH_ONE_TENSOR += ["copy", "clamp", "softmax", "sum_rows", "argsort", "mhc_pack"]
each_operator = pytest.mark.parametrize("name", NAMES)


def op(name: str) -> Any:
    return getattr(torch.ops.isobit, name).default


def run(name: str, arguments: Arguments) -> Any:
    return outcome(name, arguments, op(name)(**arguments))


def run_all(arguments: dict[str, Arguments]) -> dict[str, Any]:
    return {name: op(name)(**arguments[name]) for name in NAMES}


def assert_as_on_the_cpu(arguments: dict[str, Arguments], results: dict[str, Any]) -> None:
    for name, expected in examples().items():
        assert outcome(name, arguments[name], results[name]) == run(name, expected), name


def with_one_changed(name: str, change: Callable[[Tensor], Tensor]) -> Iterator[Arguments]:
    """The example, once for each of its tensors."""
    for key, value in examples()[name].items():
        if isinstance(value, Tensor):
            yield examples()[name] | {key: change(value)}
        elif isinstance(value, list) and isinstance(value[0], Tensor):
            yield examples()[name] | {key: [change(value[0]), *value[1:]]}


def test_every_operator_of_the_library_is_here() -> None:
    assert set(NAMES) == set(isobit.capi.LAUNCHES) >= set(isobit.library.load().operators())
    for name in set(NAMES) - {"matmul_pack", "linear_pack", "linear_expand"}:
        assert getattr(isobit, name).__doc__


@each_operator
def test_opcheck(name: str, device: str) -> None:
    torch.library.opcheck(op(name), (), examples(device)[name])


@each_operator
def test_meta_tensors_give_the_shapes(name: str) -> None:
    def shapes(device: str) -> Any:
        return map_tensors(lambda t: (t.shape, t.dtype), op(name)(**examples(device)[name]))

    assert shapes("meta") == shapes("cpu")


@pytest.mark.parametrize(("backend", "dynamic"), [("aot_eager", True), ("inductor", False)])
def test_one_compiled_graph_holds_them_all(device: str, backend: str, dynamic: bool) -> None:
    # The typed functions, so that those are traced too.
    calls = {name: function(name) for name in NAMES}

    @torch.compile(fullgraph=True, backend=backend, dynamic=dynamic)
    def compiled(arguments: dict[str, Arguments]) -> dict[str, Any]:
        return {name: calls[name](**arguments[name]) for name in NAMES}

    arguments = examples(device)
    assert_as_on_the_cpu(arguments, compiled(arguments))


def test_a_compiled_graph_serves_any_number_of_tokens(device: str) -> None:
    given = examples(device)["mhc_pre"]
    weight = isobit.pack_lut(*isobit.lut_quantize(torch.randn(64, 64, device=device)), (64, 64))

    def sublayer(residual: Tensor) -> Tensor:
        _, post, comb, x = isobit.mhc_pre(residual, given["fn"], given["scale"], given["base"])
        return isobit.mhc_post(isobit.lut_matmul(x, weight), residual, post, comb)

    compiled = torch.compile(sublayer, fullgraph=True, backend="aot_eager")
    for tokens in (3, 9, 70):
        residual = torch.randn(tokens, 4, 64, dtype=torch.bfloat16, device=device)
        torch._dynamo.mark_dynamic(residual, 0)
        with torch.compiler.set_stance("default" if tokens == 3 else "fail_on_recompile"):
            assert bits(compiled(residual)) == bits(sublayer(residual))


def spaced(tensor: Tensor) -> Tensor:
    return torch.stack([tensor, tensor], -1)[..., 1]


def transposed(tensor: Tensor) -> Tensor:
    return tensor.transpose(0, -1).contiguous().transpose(0, -1) if tensor.dim() else tensor


def in_wider_rows(tensor: Tensor) -> Tensor:
    return torch.stack([tensor, tensor], 1)[:, 1] if tensor.dim() else tensor


def unaligned(tensor: Tensor) -> Tensor:
    return torch.cat([tensor.flatten()[:1], tensor.flatten()])[1:].view(tensor.shape)


@each_operator
@pytest.mark.parametrize("view", [spaced, transposed, in_wider_rows, unaligned])
def test_views_give_the_same_bits(name: str, view: Callable, device: str) -> None:
    assert run(name, map_tensors(view, examples(device)[name])) == run(name, examples()[name])


def test_a_broadcast_input_is_read_as_such(device: str) -> None:
    given = examples(device)["mhc_post"]
    residual = given["x"][:, None].expand(-1, 4, -1)
    expected = isobit.mhc_post(**given | {"residual": residual.contiguous()})
    assert bits(isobit.mhc_post(**given | {"residual": residual})) == bits(expected)


@pytest.mark.parametrize(
    "name",
    [name for name in NAMES if name not in WITH_ONE_TENSOR],
)
def test_each_tensors_device_is_checked(name: str) -> None:
    for arguments in with_one_changed(name, lambda tensor: tensor.to("meta")):
        with pytest.raises(isobit.InvalidArgument, match=" is on (meta|cpu), but "):
            op(name)(**arguments)


def refusals(name: str, change: Callable[[Tensor], Tensor]) -> list[bool]:
    found = []
    for arguments in with_one_changed(name, change):
        try:
            op(name)(**arguments)
            found.append(False)
        except isobit.InvalidArgument:
            found.append(True)
    return found


@each_operator
def test_each_tensors_type_is_checked(name: str) -> None:
    assert refusals(name, Tensor.double).count(False) == (name == "ngram_embed")  # Its table.


@each_operator
def test_each_tensors_shape_is_checked(name: str) -> None:
    # Tensors whose last dimension may be anything, such as tokens, a table or a plan's capacity.
    free = {
        "linear_round": 1,
        "bigram_hash": 2,
        "bigram_embed": 2,
        "ngram_hash": 3,
        "ngram_embed": 4,
    }
    free |= {"ngram_commit": 2, "lut_quantize": 1, "lut_nest_scales": 1, "state_gather": 1}
    free |= {"expert_sum": 1, "log_softmax": 1, "token_logprobs": 1, "sample": 1}
    free |= {"rope": 1, "embedding": 2, "multiply": 1, "soft_cap": 1}
    free |= {"attention_append": 1, "attention": 1}
    free |= {"copy": 1, "gather_rows": 2, "arithmetic": 1}
    free |= {"clamp": 1, "softmax": 1, "sum_rows": 1, "argsort": 1, "mhc_pack": 1}
    shortened = refusals(name, lambda t: t[..., : t.shape[-1] // 2] if t.dim() else t[None][:0])
    assert shortened.count(False) == free.get(name, 0)


def requiring_gradients(name: str) -> Arguments:
    return map_tensors(lambda t: t.requires_grad_(t.is_floating_point()), examples()[name])


@each_operator
@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_parameters_serve_for_inference(name: str, mode: Callable) -> None:
    with mode():
        found = run(name, requiring_gradients(name))
    assert found == run(name, examples()[name])


# The others have no float input, or no float output.
@pytest.mark.parametrize(
    "name",
    [name for name in NAMES if name.startswith("lut_") or name.endswith("_embed")]
    + ["mhc_pre", "mhc_post", "mhc_post_pre", "mhc_head"]
    + ["nvfp4_dequantize", "gptq_dequantize", "matmul_combine", "state_gather"]
    + ["route", "expert_sum", "log_softmax", "token_logprobs", "sample"],
)
def test_asking_for_a_gradient_is_an_error(name: str) -> None:
    arguments = requiring_gradients(name)
    with pytest.raises(isobit.Error, match=f"isobit::{name} is for inference and has no gradient"):
        result = op(name)(**arguments)
        (result[-1] if isinstance(result, tuple) else result).sum().backward()


def test_compiled_code_runs_with_parameters_and_refuses_their_gradient() -> None:
    given = examples()["mhc_head"]
    given["fn"].requires_grad_()
    result = torch.compile(lambda: isobit.mhc_head(**given), fullgraph=True, backend="aot_eager")()
    assert bits(result) == bits(isobit.mhc_head(**given))
    with pytest.raises(isobit.Error, match="has no gradient"):
        result.sum().backward()


def test_function_transforms_are_refused_too() -> None:
    given = examples()["mhc_head"]
    fn = given.pop("fn")

    def loss(fn: Tensor) -> Tensor:
        return isobit.mhc_head(fn=fn, **given).sum()

    for transform in (torch.func.grad, torch.func.jacfwd):
        with pytest.raises(isobit.Error, match="has no gradient"):
            transform(loss)(fn)


def test_a_change_in_place_is_seen_by_autograd() -> None:
    given = examples()["state_gather"]
    loss = (torch.ones(1, requires_grad=True) * given["states"][0]).sum()
    isobit.state_gather(**given)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def overwrite(arguments: dict[str, Arguments], values: dict[str, Arguments]) -> None:
    sources: list[Tensor] = []
    map_tensors(sources.append, values)
    map_tensors(lambda tensor: tensor.copy_(sources.pop(0)), arguments)


def test_a_cuda_graph_holds_them_all(gpu: str) -> None:
    arguments, graph = map_tensors(torch.zeros_like, examples(gpu)), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = run_all(arguments)
    for _ in range(2):
        overwrite(arguments, examples(gpu))
        graph.replay()
        assert_as_on_the_cpu(arguments, results)


def test_they_wait_their_turn_on_the_current_stream(gpu: str) -> None:
    values = examples(gpu)
    arguments, side = map_tensors(torch.zeros_like, values), torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(side):
        run_all(examples(gpu))  # Loading a kernel or allocating may synchronise.
        torch.cuda._sleep(200_000_000)
        overwrite(arguments, values)
        results = run_all(arguments)
        assert not side.query()
    side.synchronize()
    assert_as_on_the_cpu(arguments, results)


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="there is no second GPU")
def test_they_run_on_the_tensors_own_device() -> None:
    arguments = examples("cuda:1")
    assert_as_on_the_cpu(arguments, run_all(arguments))
    assert torch.cuda.current_device() == 0
