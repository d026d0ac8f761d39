"""Fetches and loads a Hugging Face encoder. No code from its repository is run."""

from pathlib import Path
from typing import Any

import httpx2
import huggingface_hub
import torch
import transformers
from huggingface_hub.errors import HFValidationError
from tokenizers import Tokenizer

from waypost_runtime.errors import failed_precondition, invalid_argument

_FILES = ["*.json", "*.txt", "*.model", "model*.safetensors"]


def fetch(encoder: str, setting: str) -> Path:
    """`encoder` is a folder or a name on the hub. `setting` is where a user names another."""
    folder = Path(encoder) if Path(encoder).is_dir() else _download(encoder, setting)
    if not (folder / "config.json").is_file() or not any(folder.glob("model*.safetensors")):
        raise invalid_argument(f"{encoder} is not an encoder: it needs config.json and weights as model.safetensors")
    return folder


def load(folder: Path, attention: str, **config: Any) -> tuple[Any, Tokenizer, int]:
    """The model in 32 bits, a tokenizer that neither cuts nor pads, and the most tokens that it can read at once."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    wrapper = transformers.AutoTokenizer.from_pretrained(folder)
    tokenizer: Tokenizer = wrapper.backend_tokenizer
    tokenizer.no_truncation()
    tokenizer.no_padding()
    model = transformers.AutoModel.from_pretrained(
        folder,
        attn_implementation=attention,
        dtype=torch.float32,
        use_safetensors=True,
        trust_remote_code=False,
        **config,
    )
    # RoBERTa reserves its first two positions.
    return model, tokenizer, min(wrapper.model_max_length, getattr(model.config, "max_position_embeddings", 514) - 2)


def _download(name: str, setting: str) -> Path:
    try:
        return Path(huggingface_hub.snapshot_download(name, allow_patterns=_FILES))
    except HFValidationError as error:
        raise invalid_argument(f"The encoder {name} is neither a folder nor a name on the Hugging Face hub") from error
    except (OSError, httpx2.HTTPError) as error:
        raise failed_precondition(
            f"Could not download the encoder {name} from the Hugging Face hub ({str(error).splitlines()[0]}). "
            f"Check the name and the connection, or set {setting} to a folder that holds a copy."
        ) from error
