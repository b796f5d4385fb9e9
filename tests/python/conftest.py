from pathlib import Path

import pytest
import torch

NO_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=NO_GPU)])
def device(request: pytest.FixtureRequest) -> str:
    return request.param


@pytest.fixture(params=[pytest.param("cuda", marks=NO_GPU)])
def gpu(request: pytest.FixtureRequest) -> str:
    return request.param


@pytest.fixture(autouse=True)
def seeded() -> None:
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def llama(tmp_path_factory: pytest.TempPathFactory) -> Path:
    import transformers
    from loading import SIZES

    torch.manual_seed(0)
    config = transformers.LlamaConfig(
        **SIZES, intermediate_size=192, num_hidden_layers=2, attention_bias=True
    )
    model, folder = transformers.LlamaForCausalLM(config), tmp_path_factory.mktemp("llama")
    for name, parameter in model.named_parameters():
        if name.endswith("bias"):
            torch.nn.init.normal_(parameter, std=0.3)
    model.bfloat16().save_pretrained(folder)
    return folder
