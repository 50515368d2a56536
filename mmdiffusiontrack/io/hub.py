"""Weights that stay on Hugging Face."""

from pathlib import Path

from mmdiffusiontrack.errors import InputError

FILE = "model.safetensors"
# The versions that our models were trained on.
REVISIONS = {
    "facebook/detr-resnet-50": "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b",
    "timm/resnet18.a1_in1k": "491b427b45c94c7fb0e78b5474cc919aff584bbf",
    "timm/resnet18.tv_in1k": "bbd144b3e5565108aad885f145491d11bc6ce807",
}


def hub_file(repository: str) -> Path:
    """The weights of a repository, fetched on first use, or of a local folder of that name."""
    if Path(repository).is_dir():
        return Path(repository) / FILE
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    revision = REVISIONS.get(repository)
    if isinstance(cached := try_to_load_from_cache(repository, FILE, revision=revision), str):
        return Path(cached)
    try:
        return Path(hf_hub_download(repository, FILE, revision=revision))
    except Exception as error:  # those of the hub and of its HTTP client share no narrower base
        raise InputError(f"Cannot download {FILE} of {repository} from Hugging Face: {error}") from error
