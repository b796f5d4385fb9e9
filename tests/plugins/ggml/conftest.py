import pytest

from programs import quantize
from seeded_models import write_model


@pytest.fixture(scope="session")
def seeded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("seeded")

    def model(architecture, kind="F32"):
        source = folder / f"{architecture}.gguf"
        if not source.exists():
            write_model(source, architecture)
        return source if kind == "F32" else quantize(source, kind)

    return model
