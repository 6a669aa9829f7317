"""The `semantic` extra: finds the files that a request is about by their meaning."""

import os
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from scrimp.core.errors import ScrimpError
from scrimp.core.formats import printable, well_formed
from scrimp.shrink.relevance import Ranker, by_meaning
from scrimp.system.files import private_folder
from scrimp.system.folders import data_folder

MODEL = "Xenova/all-MiniLM-L6-v2"
_WEIGHTS, _TOKENIZER = "onnx/model_quantized.onnx", "tokenizer.json"
_MOST_TOKENS = 128


def download_model(setting: str) -> Path:
    """From Hugging Face, into the folder that `load_ranker` reads."""
    _need_extra()
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from huggingface_hub import hf_hub_download

    folder = _folder(setting)
    try:
        for name in (_TOKENIZER, _WEIGHTS):
            hf_hub_download(MODEL, name, local_dir=private_folder(folder), token=False)
    except Exception as error:  # It passes on those of its HTTP clients.
        raise ScrimpError(f"Cannot download {MODEL}: {_reason(error)}") from None
    return folder


def load_ranker(setting: str) -> Ranker | None:
    """None if `semantic_model` is empty and no model was downloaded. It never uses the network."""
    folder = _folder(setting)
    if not setting and not (folder / _WEIGHTS).exists():
        return None
    _need_extra()
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    try:
        encoder = _Encoder(folder)
    except Exception as error:  # onnxruntime's have no narrower base.
        raise ScrimpError(
            f"Cannot load the model in {printable(str(folder))}: {_reason(error)} Run"
            " `scrimp skeleton --download-model --allow-network`."
        ) from None
    embed = lru_cache(maxsize=5000)(encoder.embed)
    return by_meaning(lambda one, other: float(embed(one) @ embed(other)))


class _Encoder:
    def __init__(self, folder: Path) -> None:
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        tokenizer = Tokenizer.from_file(folder / _TOKENIZER)
        tokenizer.padding, tokenizer.truncation = None, Truncation(_MOST_TOKENS)
        self._tokenizer = tokenizer.compile()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(folder / _WEIGHTS, options)

    def embed(self, text: str) -> Any:
        """The mean of its tokens' vectors, at length 1."""
        import numpy

        encoded = self._tokenizer.encode(well_formed(text))
        ids = numpy.array([encoded.ids], dtype=numpy.int64)
        inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        mean = self._session.run(None, inputs)[0][0].mean(axis=0)
        return mean / numpy.linalg.norm(mean)


def _folder(setting: str) -> Path:
    return Path(os.path.expanduser(setting)) if setting else data_folder() / "model"


def _need_extra() -> None:
    if not all(map(find_spec, ("huggingface_hub", "onnxruntime", "tokenizers"))):
        raise ScrimpError(
            "The model needs an extra, whose onnxruntime has no wheels for Python 3.15. In scrimp's"
            " clone, install '.[semantic]' on Python 3.14, then use `skeleton --download-model`."
        )


def _reason(error: Exception) -> str:
    return printable(str(error).partition("\n")[0].partition(". ")[0].rstrip(".")) + "."
