"""Downloads a SmolLM2 model from Hugging Face, and writes it as GGUF at half precision.

    convert.py HuggingFaceTB/SmolLM2-135M-Instruct OUTPUT.gguf

llama.cpp's own converter needs PyTorch, and conda-forge's package leaves it out.
"""

import json
import sys
from pathlib import Path
from typing import Any

import gguf  # type: ignore[import-not-found, unused-ignore]

# Importing it teaches NumPy bfloat16, in which the weights are stored.
import ml_dtypes  # type: ignore[import-not-found, unused-ignore]  # noqa: F401
from huggingface_hub import snapshot_download  # type: ignore[import-not-found, unused-ignore]
from safetensors import safe_open  # type: ignore[import-not-found, unused-ignore]

FILES = ["config.json", "tokenizer.json", "model.safetensors"]


def add_shape(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def add_tokenizer(writer: gguf.GGUFWriter, config: dict[str, Any], folder: Path) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    ids = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens]
    )
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def add_weights(writer: gguf.GGUFWriter, config: dict[str, Any], folder: Path) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    with safe_open(folder / "model.safetensors", "numpy") as weights:
        for name in weights.offset_keys():
            tensor = weights.get_tensor(name).astype("float32")
            if name.endswith(("q_proj.weight", "k_proj.weight")):
                # Transformers rotates the two halves of a head, and llama.cpp rotates neighbours.
                halves = tensor.reshape(-1, 2, head_size // 2, tensor.shape[1])
                tensor = halves.swapaxes(1, 2).reshape(tensor.shape)
            gguf_name = names.get_name(name, try_suffixes=[".weight"])
            if gguf_name is None:
                raise SystemExit(f"{name} is not a tensor of a Llama model.")
            writer.add_tensor(gguf_name, tensor if tensor.ndim == 1 else tensor.astype("float16"))


def main() -> None:
    repository, output = sys.argv[1:]
    folder = Path(snapshot_download(repository, allow_patterns=FILES))
    config = json.loads((folder / "config.json").read_bytes())
    writer = gguf.GGUFWriter(output, "llama")
    add_shape(writer, config)
    add_tokenizer(writer, config, folder)
    add_weights(writer, config, folder)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main()
