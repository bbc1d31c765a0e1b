import pytest
from support import run, toy_corpus, use_shallow_models

from graftmt.errors import GraftError
from graftmt.models.loading import open_model


@pytest.fixture(scope="session")
def toy_model(tmp_path_factory):
    """The folder of a model that has learned qaa:qab."""
    folder = tmp_path_factory.mktemp("toy")
    data = toy_corpus(folder, "qaa:qab")
    with pytest.MonkeyPatch.context() as patch:
        use_shallow_models(patch)
        outcome = run(
            "train", "--data", data, "--size=tiny", "--steps=200", "--out", folder / "model"
        )
    assert outcome.code == 0, outcome.err
    return folder / "model"


@pytest.fixture(scope="session")
def t5_small():
    try:
        return open_model("google-t5/t5-small")
    except GraftError as error:
        if "needs the network" not in str(error):
            raise
        pytest.skip("needs the Hugging Face hub")
