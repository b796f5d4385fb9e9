"""LLM inference kernels that give the same bits on every GPU and on the CPU. See docs/python.md.

Where torch is installed, importing this registers torch.ops.isobit. Without it there are still
`isobit.capi` and `isobit.library`, which take raw pointers.
"""

import importlib.util
from typing import TYPE_CHECKING

from isobit import capi as capi
from isobit import descriptions as descriptions
from isobit import library as library
from isobit.library import Error as Error
from isobit.library import InvalidArgument as InvalidArgument


def _why_no_operators() -> str:
    try:
        descriptions.all_calls()
    except Error as error:
        return str(error)
    return "" if importlib.util.find_spec("torch") else "its operators need torch installed"


_WHY_NO_OPERATORS = _why_no_operators()

if TYPE_CHECKING or not _WHY_NO_OPERATORS:
    from isobit import vllm as vllm
    from isobit.before_linear import activation as activation
    from isobit.before_linear import layer_norm as layer_norm
    from isobit.before_linear import rms_norm as rms_norm
    from isobit.bnb import dequantize_4bit as dequantize_4bit
    from isobit.bnb import pack_4bit as pack_4bit
    from isobit.linear_product import Rounded as Rounded
    from isobit.linear_product import linear as linear
    from isobit.linear_product import linear_finish as linear_finish
    from isobit.linear_product import linear_round as linear_round
    from isobit.linear_product import linear_steps as linear_steps
    from isobit.linear_weight import LinearWeight as LinearWeight
    from isobit.matmul import Linear as Linear
    from isobit.matmul import PackedWeight as PackedWeight
    from isobit.matmul import lut_matmul as lut_matmul
    from isobit.matmul import pack_ggml as pack_ggml
    from isobit.matmul import pack_gptq as pack_gptq
    from isobit.matmul import pack_lut as pack_lut
    from isobit.matmul import pack_mxfp4 as pack_mxfp4
    from isobit.matmul import stack_experts as stack_experts
    from isobit.ops.attention import attention as attention
    from isobit.ops.attention import attention_append as attention_append
    from isobit.ops.attention import attention_cache as attention_cache
    from isobit.ops.described import define_the_rest as _define_the_rest
    from isobit.ops.elementwise import add as add
    from isobit.ops.elementwise import embedding as embedding
    from isobit.ops.elementwise import multiply as multiply
    from isobit.ops.elementwise import soft_cap as soft_cap
    from isobit.ops.gptq import gptq_dequantize as gptq_dequantize
    from isobit.ops.lut import ggml_dequantize as ggml_dequantize
    from isobit.ops.lut import lut_dequantize as lut_dequantize
    from isobit.ops.lut import mxfp4_dequantize as mxfp4_dequantize
    from isobit.ops.lut import nvfp4_dequantize as nvfp4_dequantize
    from isobit.ops.matmul import matmul_combine as matmul_combine
    from isobit.ops.mhc import mhc_head as mhc_head
    from isobit.ops.mhc import mhc_pack as mhc_pack
    from isobit.ops.mhc import mhc_post as mhc_post
    from isobit.ops.mhc import mhc_post_pre as mhc_post_pre
    from isobit.ops.mhc import mhc_pre as mhc_pre
    from isobit.ops.ngram import bigram_embed as bigram_embed
    from isobit.ops.ngram import bigram_hash as bigram_hash
    from isobit.ops.ngram import engram_moduli as engram_moduli
    from isobit.ops.ngram import ngram_commit as ngram_commit
    from isobit.ops.ngram import ngram_embed as ngram_embed
    from isobit.ops.ngram import ngram_hash as ngram_hash
    from isobit.ops.quantize import dynamic_table as dynamic_table
    from isobit.ops.quantize import lut_nest_scales as lut_nest_scales
    from isobit.ops.quantize import lut_quantize as lut_quantize
    from isobit.ops.rope import rope as rope
    from isobit.ops.rope import rope_frequencies as rope_frequencies
    from isobit.ops.routing import expert_sum as expert_sum
    from isobit.ops.routing import route as route
    from isobit.ops.sampling import log_softmax as log_softmax
    from isobit.ops.sampling import sample as sample
    from isobit.ops.sampling import token_logprobs as token_logprobs
    from isobit.ops.state import new_state_plan as new_state_plan
    from isobit.ops.state import state_gather as state_gather
    from isobit.ops.state import state_plan as state_plan
    from isobit.ops.state import state_table as state_table
    from isobit.ops.tensor import argsort as argsort
    from isobit.ops.tensor import arithmetic as arithmetic
    from isobit.ops.tensor import clamp as clamp
    from isobit.ops.tensor import copy as copy
    from isobit.ops.tensor import gather_rows as gather_rows
    from isobit.ops.tensor import scatter_rows as scatter_rows
    from isobit.ops.tensor import softmax as softmax
    from isobit.ops.tensor import sum_rows as sum_rows
    from isobit.patching import PatchReport as PatchReport
    from isobit.patching import PatchWarning as PatchWarning
    from isobit.patching import patch as patch

    globals().update(_define_the_rest())

# By their modules in isobit.models, which is imported late because transformers takes seconds.
_MODELS = {
    "ConversionWarning": "conversion",
    "convert": "conversion",
    "Run": "generation",
    "generate": "generation",
    "release_cache": "generation",
    "score": "generation",
    "check_precision": "accuracy",
    "fingerprint": "fingerprint",
    "from_pretrained": "loading",
    "load_weights": "training",
    "logprobs": "training",
    "repack": "training",
}

if TYPE_CHECKING:
    from isobit.models.accuracy import check_precision as check_precision
    from isobit.models.conversion import ConversionWarning as ConversionWarning
    from isobit.models.conversion import convert as convert
    from isobit.models.fingerprint import fingerprint as fingerprint
    from isobit.models.generation import Run as Run
    from isobit.models.generation import generate as generate
    from isobit.models.generation import release_cache as release_cache
    from isobit.models.generation import score as score
    from isobit.models.loading import from_pretrained as from_pretrained
    from isobit.models.training import load_weights as load_weights
    from isobit.models.training import logprobs as logprobs
    from isobit.models.training import repack as repack
else:

    def __getattr__(name: str) -> object:
        if name == "__version__":
            return library.load().version()
        hint = _WHY_NO_OPERATORS and f"; {_WHY_NO_OPERATORS}"
        if name in _MODELS and not hint:
            if importlib.util.find_spec("transformers"):
                return getattr(importlib.import_module(f"isobit.models.{_MODELS[name]}"), name)
            hint = "; it needs transformers installed"
        raise AttributeError(f"isobit has no {name!r}{hint}")
