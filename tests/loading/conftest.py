import pytest

from recordsmith import Dataset
from tests.tf.helpers import load


@pytest.fixture(params=["Dataset", pytest.param("load", marks=pytest.mark.tensorflow)])
def loader(request):
    return Dataset if request.param == "Dataset" else load
