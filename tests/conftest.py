import pytest
from support import toy_corpus, train_toy

from graftmt.errors import GraftError
from graftmt.models.loading import open_model


@pytest.fixture(scope="session")
def toy_model(tmp_path_factory):
    """The folder of a model that has learned qaa:qab."""
    folder = tmp_path_factory.mktemp("toy")
    return train_toy(folder / "model", "--data", toy_corpus(folder, "qaa:qab"))


@pytest.fixture(scope="session")
def onward_model(tmp_path_factory):
    """One that has learned qab:qac. It cuts the words of qab up otherwise than `toy_model`."""
    folder = tmp_path_factory.mktemp("onward")
    return train_toy(folder / "model", "--data", toy_corpus(folder, "qab:qac"), "--merges=30")


@pytest.fixture(scope="session")
def t5_small():
    try:
        return open_model("google-t5/t5-small")
    except GraftError as error:
        if "needs the network" not in str(error):
            raise
        pytest.skip("needs the Hugging Face hub")
