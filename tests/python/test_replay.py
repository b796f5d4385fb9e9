"""A repeated call skips Python's checks and the dispatcher, and nothing else about it changes."""

import concurrent.futures
import gc
import os
import sys
import weakref

import pytest
import torch
from test_operators import each_operator, in_wider_rows, spaced, unaligned
from torch.autograd import forward_ad
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

import isobit
from isobit.examples import bits, examples, function, map_tensors, outcome
from isobit.ops import call, eager, replay


@pytest.fixture(autouse=True, params=["native", "python"])
def checked(request, monkeypatch):
    """The operators that have taken the whole path, in order."""
    if request.param == "python":
        monkeypatch.setattr(eager, "player", replay)
    else:
        assert not eager.WHY_SLOW
    eager.forget()
    names, begin = [], call.Call.__init__

    def counting(self, name, tensor):
        names.append(name)
        begin(self, name, tensor)

    monkeypatch.setattr(call.Call, "__init__", counting)
    return names


def halved(tensor):
    return tensor / 2 if tensor.is_floating_point() else tensor


@each_operator
@pytest.mark.parametrize("view", [torch.Tensor.detach, spaced, in_wider_rows, unaligned])
@pytest.mark.parametrize("dispatched", [False, True])
def test_it_serves_other_tensors(name, view, dispatched, device, checked):
    op = getattr(torch.ops.isobit, name) if dispatched else function(name)
    given = examples(device)[name]
    first = map_tensors(lambda t: view(halved(t).clone()), given)
    second = map_tensors(lambda t: view(t.clone()), given)
    expected = outcome(name, given, op(**given))
    eager.forget()
    earlier = op(**first)
    before = bits([earlier, first])
    checked.clear()
    result = op(**second)
    assert not checked
    assert outcome(name, second, result) == expected
    assert bits([earlier, first]) == before


def test_whatever_else_differs_is_checked_again():
    given = examples()["mhc_head"]
    results = [
        bits(isobit.mhc_head(**given | changed))
        for changed in ({}, {"rms_eps": 0.5}, {"hc_eps": 0.5}, {"norm_weight": None}, {})
    ]
    assert [results.count(each) for each in results] == [2, 1, 1, 1, 2]
    base = given["base"]
    for wrong in (base[:3], base.int(), base.to("meta"), base.view(2, 2)):
        with pytest.raises(isobit.InvalidArgument, match="base"):
            isobit.mhc_head(**given | {"base": wrong})
    with pytest.raises(RuntimeError, match="sparse|Sparse"):
        isobit.mhc_head(**given | {"base": base.to_sparse()})


def test_a_tensor_given_for_a_number_is_read_each_time():
    given = examples()["lut_dequantize"]
    for offset in (1.0, 2.0):
        found = isobit.lut_dequantize(**given | {"nested_offset": torch.tensor(offset)})
        assert bits(found) == bits(isobit.lut_dequantize(**given | {"nested_offset": offset}))


@pytest.mark.parametrize("alias", [lambda tensor: tensor, torch.Tensor.detach])
def test_arguments_that_were_once_the_same_are_told_apart(alias):
    given = examples()["mhc_pre"] | {"norm_weight": None}
    given |= {"residual": given["residual"][..., :24].contiguous(), "fn": torch.randn(24, 96)}
    apart = given | {"norm_weight": torch.randn(24)}
    expected = bits(isobit.mhc_pre(**apart))
    eager.forget()
    isobit.mhc_pre(**given | {"norm_weight": alias(given["base"])})
    assert bits(isobit.mhc_pre(**apart)) == expected


def test_a_lazily_negated_number_is_negated():
    given, z = examples()["nvfp4_dequantize"], torch.tensor([0j, 2j])[1]
    plain = isobit.nvfp4_dequantize(**given | {"tensor_scale": z.imag})
    assert torch.equal(isobit.nvfp4_dequantize(**given | {"tensor_scale": z.conj().imag}), -plain)


def test_a_table_serves_only_its_own_layers(device, checked):
    first, second, expected = (examples(device)["state_gather"] for _ in range(3))
    table = isobit.state_table(first["states"], first["gathered"])
    isobit.state_gather(**expected)
    checked.clear()
    for given in (first, first, second):
        before = bits(first)
        isobit.state_gather(**given, table=table)
    assert len(checked) == 2
    assert (bits(first), bits(second)) == (before, bits(expected))


def test_errors_and_changes_in_place_still_show(checked):
    plan, states = isobit.new_state_plan(2), [torch.arange(3.0)]
    for version in (1, 2):
        isobit.state_plan(plan, torch.tensor([1, 2], dtype=torch.int32), 3)
        isobit.state_gather(plan, states, [])
        assert states[0]._version == version
    with pytest.raises(isobit.InvalidArgument, match=r"source\[1\] is 5"):
        isobit.state_plan(plan, torch.tensor([1, 5], dtype=torch.int32), 3)
    with pytest.raises(isobit.InvalidArgument, match="plan is blank"):
        isobit.state_gather(isobit.new_state_plan(2), states, [])
    assert checked == ["state_plan", "state_gather"]


def test_a_plan_that_was_cut_short_is_not_read_past_its_end():
    plan, states = isobit.new_state_plan(64), torch.arange(64.0)
    isobit.state_plan(plan, torch.arange(64, dtype=torch.int32).flip(0), 64)
    with pytest.raises(isobit.InvalidArgument, match="cut short"):
        isobit.state_gather(plan[:64], [states], [])
    assert states.tolist() == list(range(64))


@pytest.mark.filterwarnings("ignore:`torch.jit")
def test_whatever_watches_operators_still_sees_them():
    x, *others = (examples()["mhc_post"][name] for name in ("x", "residual", "post", "comb"))

    def mixed(x):
        return isobit.mhc_post(x, *others)

    def note(self, op, types, args=(), kwargs=None):
        seen.append(str(op))
        return op(*args, **kwargs or {})

    mixed(x)
    for mode, hook in (TorchDispatchMode, "dispatch"), (TorchFunctionMode, "function"):
        seen = []
        with type("Watcher", (mode,), {f"__torch_{hook}__": note})():
            mixed(x)
        assert seen[0] == "isobit.mhc_post.default"
    with torch.profiler.profile() as profile:
        mixed(x)
    assert "isobit::mhc_post" in [event.name for event in profile.events()]
    if hasattr(torch.jit, "trace"):  # torch 2.16 has none.
        assert "isobit::mhc_post" in str(torch.jit.trace(mixed, x).graph)
    assert bits(torch.vmap(mixed)(x[None])[0]) == bits(mixed(x))
    with pytest.raises(isobit.Error, match="has no gradient"):
        mixed(x.clone().requires_grad_()).sum().backward()
    with forward_ad.dual_level(), pytest.raises(isobit.Error, match="has no gradient"):
        mixed(forward_ad.make_dual(x, x))
    with torch.inference_mode():
        assert mixed(x).is_inference()


def test_it_follows_the_number_of_threads(checked):
    given, threads = examples()["mhc_post"], torch.get_num_threads()
    checked.clear()
    try:
        for count in (1, 1, 2, 2):
            torch.set_num_threads(count)
            isobit.mhc_post(**given)
    finally:
        torch.set_num_threads(threads)
    assert len(checked) == 2


def test_it_keeps_no_tensor_alive():
    given = examples()["mhc_pre"]
    results = [isobit.mhc_pre(**given) for _ in range(2)]
    counts = list(map(sys.getrefcount, given.values()))
    for _ in range(3):
        isobit.mhc_pre(**given)
    assert list(map(sys.getrefcount, given.values())) == counts
    watched = [weakref.ref(each) for each in (given["fn"], *results[0], *results[1])]
    del given, results
    gc.collect()
    assert not any(each() is not None for each in watched)


def test_threads_may_record_replay_and_forget_at_once():
    given = examples()["mhc_pre"]
    expected = bits(isobit.mhc_pre(**given))

    def work(turn):
        if turn % 7 == 0:
            eager.forget()
        return bits(isobit.mhc_pre(**given))

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert all(each == expected for each in pool.map(work, range(200)))


def test_a_forked_child_records_afresh(checked):
    given = examples()["bigram_hash"]
    expected = isobit.bigram_hash(**given).tolist()
    if (child := os.fork()) == 0:
        checked.clear()
        os._exit(0 if isobit.bigram_hash(**given).tolist() == expected and checked else 1)
    assert os.waitpid(child, 0)[1] == 0


def test_only_small_eager_gates_share_a_storage(device, monkeypatch):
    monkeypatch.setattr(call, "_SMALL_WORKSPACE", 0)  # As on a GPU.
    given = examples(device)["mhc_pre"] | {"pre_in": None}

    def storages(op, **changed):
        first, again = (op(**given | changed) for _ in range(2))
        assert bits(again) == bits(first)
        assert all(each.is_contiguous() and each.data_ptr() % 16 == 0 for each in again)
        return len({each.untyped_storage().data_ptr() for each in again})

    assert storages(isobit.mhc_pre) == 2
    assert storages(torch.ops.isobit.mhc_pre) == 4
    assert storages(isobit.mhc_pre, residual=given["residual"].repeat(300, 1, 1)) == 4
