"""Steps that vLLM takes on a GPU alone, forced on its CPU runner, which has the same code."""

import dataclasses

import pytest
import tiny_models
from engines import GUESSING, expected, requests, served, started
from vllm.config import CUDAGraphMode
from vllm.forward_context import get_forward_context
from vllm.platforms import current_platform

SIZES = [1, 2, 4, 8, 24, 48]

pytestmark = pytest.mark.skipif(not current_platform.is_cpu(), reason="every test takes them here")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Its layers have different windows, and so different tables of pages."""
    path = tmp_path_factory.mktemp("gpt_oss")
    tiny_models.plain("gpt_oss").save_pretrained(path)
    return path


def check(engine):
    given = [dataclasses.replace(each, min_p=0.0) for each in requests(most_new=20)]
    assert served(engine, given) == expected(tiny_models.converted("gpt_oss"), given)


class Graphs:
    """Like a graph, it ignores a step's arguments, and reads the tensors that it first saw."""

    def __init__(self, forward):
        self.forward, self.captured, self.replays = forward, {}, 0

    def __call__(self, **arguments):
        context = get_forward_context()
        if context.cudagraph_runtime_mode == CUDAGraphMode.FULL:
            self.replays += context.batch_descriptor in self.captured
            seen = arguments, context.attn_metadata
            arguments, context.attn_metadata = self.captured.setdefault(
                context.batch_descriptor, seen
            )
        return self.forward(**arguments)


def capture(worker):
    """The GPU's start-up: measure the memory without a cache, make one, and capture."""
    runner, config = worker.model_runner, worker.compilation_config
    cache = runner.kv_cache_config
    runner._cleanup_profiling_kv_cache()
    runner.profile_run()
    worker.cache_config.num_gpu_blocks = cache.num_blocks
    config.cudagraph_mode, config.cudagraph_num_of_warmups = CUDAGraphMode.FULL, 1
    config.cudagraph_capture_sizes, config.max_cudagraph_capture_size = SIZES, SIZES[-1]
    runner.initialize_kv_cache(cache)
    graphs = runner.model.forward = Graphs(runner.model.forward)
    for mode, steps in runner.cudagraph_dispatcher.get_capture_descs():
        runner._capture_cudagraphs(steps, mode)
    return graphs


@pytest.mark.parametrize("guessing", [None, GUESSING], ids=["plain", "speculation"])
def test_padded_steps_from_captured_tensors(folder, guessing):
    with started(folder, speculative_config=guessing) as engine:
        (graphs,) = engine.collective_rpc(capture)
        captured = len(graphs.captured)
        assert graphs.replays == 0
        check(engine)
        assert graphs.replays > 20 and len(graphs.captured) == captured > 2


def test_asynchronous_scheduling(folder, monkeypatch):
    update = current_platform.check_and_update_config

    def keep_it_on(config):
        update(config)
        config.scheduler_config.async_scheduling = True

    monkeypatch.setattr(type(current_platform), "check_and_update_config", staticmethod(keep_it_on))
    with started(folder, async_scheduling=True) as engine:
        assert engine.collective_rpc(lambda e: e.model_runner.use_async_scheduling) == [True]
        check(engine)
