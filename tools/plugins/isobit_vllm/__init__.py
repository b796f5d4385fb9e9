"""vLLM's entry points, which do nothing unless ISOBIT_VLLM is 1. See docs/vllm.md.

vLLM schedules, pages and distributes. `model` is what `isobit.from_pretrained` gives, `attention`
puts it on vLLM's pages, and `sampling` draws from it.

vLLM passes over an entry point that cannot be imported, so this file imports nothing that can fail.
"""

import os

NAME = "isobit"
SETTING = "ISOBIT_VLLM"
VLLM_RELEASE = "0.32"


def _obstacle() -> str | None:
    from vllm.version import __version__ as version

    if (value := os.environ[SETTING]) != "1":
        return f"{SETTING} is {value!r}; it must be 0 or 1"
    if version.split(".")[:2] != VLLM_RELEASE.split("."):
        return f"isobit's plug-in is for vLLM {VLLM_RELEASE}, and this is {version}"
    return None


def _is_wanted() -> bool:
    return os.environ.get(SETTING, "") not in ("", "0")


def platform() -> str | None:
    """vLLM would hide an error that is raised here, so `register` raises it."""
    if not _is_wanted() or _obstacle():
        return None
    # vLLM's other runner draws tokens in kernels of its own.
    os.environ.setdefault("VLLM_USE_V2_MODEL_RUNNER", "0")
    return f"{__name__}.platforms.Platform"


def register() -> None:
    if not _is_wanted():
        return
    if reason := _obstacle():
        raise RuntimeError(reason)
    from vllm.platforms import current_platform

    if not type(current_platform).__module__.startswith(__name__):
        raise RuntimeError(
            f"{SETTING} is 1, but vLLM has passed over isobit's platform, as it does when "
            "VLLM_TARGET_DEVICE is cpu"
        )
    from isobit_vllm import loading

    loading.register()
