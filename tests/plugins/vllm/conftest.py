"""vLLM reads these as it is imported. They keep it on this machine, and in this process."""

import functools
import gc
import os
import tempfile

import pytest

_cache = tempfile.TemporaryDirectory()
os.environ.update(
    ISOBIT_VLLM="1",
    VLLM_NO_USAGE_STATS="1",
    VLLM_HOST_IP="127.0.0.1",
    GLOO_SOCKET_IFNAME="lo",
    NCCL_SOCKET_IFNAME="lo",
    VLLM_CACHE_ROOT=_cache.name,
    VLLM_ENABLE_V1_MULTIPROCESSING="0",
    VLLM_CPU_OMP_THREADS_BIND="nobind",
    OMP_NUM_THREADS="1",
    TORCH_COMPILE_DISABLE="1",
)


@pytest.fixture(scope="session", autouse=True)
def several_engines_in_turn():
    from vllm.platforms import current_platform

    with pytest.MonkeyPatch.context() as patch:
        # Each would search every module for kernels to replace, which fails once numba is there.
        name, kind = "register_triton_kernel_overrides", type(current_platform)
        patch.setattr(kind, name, staticmethod(functools.cache(getattr(kind, name))))
        # Most of a tiny engine's time would go into these.
        patch.setattr(gc, "collect", lambda *_: 0)
        yield
