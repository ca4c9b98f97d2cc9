"""A script that converts Llama, SmolLM3 or Granite safetensors to a quantised GGUF.

Arguments: FOLDER OUTPUT.

It holds one tensor in memory at a time.
"""

import json
import math
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Precision
from numpy.typing import NDArray

Json = dict[str, Any]
Floats = NDArray[np.float32]

STORED_AS = {"F32": "<f4", "F16": "<f2", "BF16": "<u2"}
BLOCK = 32  # Weights that share a scale.
ROWS_AT_ONCE = 256  # Keeps the quantiser's temporary arrays in the processor's cache.
SMALL = 1e9  # With fewer parameters a model is quick anyway, and four bits would ruin it.
# Their tokenizers look like Llama 3's and GPT-2's, but llama.cpp knows them by other names.
OWN_SPLITTERS = {"smollm3": "smaug-bpe", "granite": "refact"}


@dataclass(frozen=True)
class Tensor:
    """One tensor of the source model, under llama.cpp's name for it."""

    name: str  # llama.cpp's.
    stored: NDArray[Any]
    rotary_heads: int = 0

    def floats(self) -> Iterator[Floats]:
        rows = self.stored
        if self.rotary_heads:
            # Transformers rotates row i of a head with row i + half; llama.cpp rotates neighbours.
            order = np.arange(len(rows)).reshape(self.rotary_heads, 2, -1).transpose(0, 2, 1)
            rows = rows[order.ravel()]
        for start in range(0, len(rows), ROWS_AT_ONCE):
            some = rows[start : start + ROWS_AT_ONCE]
            brain_float = some.dtype == np.uint16  # The upper half of a float32.
            yield (
                np.left_shift(some, 16, dtype="<u4").view("<f4")
                if brain_float
                else some.astype("<f4")
            )

    def precision(self, small: bool) -> Precision:
        if self.stored.ndim == 1:
            return Precision.F32
        if self.stored.shape[-1] % BLOCK:
            return Precision.F16
        # Q4_0 is the format that llama.cpp rearranges for the vector units of x86 and ARM.
        return Precision.Q4_0 if self.name.startswith("blk.") and not small else Precision.Q8_0


def convert(folder: Path, output: Path) -> None:
    config = _read(folder / "config.json")
    tensors = [*_tensors(folder, config), *_rope_factors(config)]
    small = sum(tensor.stored.size for tensor in tensors) < SMALL
    writer = gguf.GGUFWriter(output, config["model_type"])  # llama.cpp uses the same names.
    writer.add_file_type(gguf.LlamaFileType["MOSTLY_Q8_0" if small else "MOSTLY_Q4_0"])
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    _describe_network(writer, config)
    _describe_tokenizer(writer, folder, config)
    for tensor in tensors:
        precision = tensor.precision(small)
        weights, size = gguf.GGML_QUANT_SIZES[precision]
        total = tensor.stored.size // weights * size
        writer.add_tensor_info(tensor.name, tensor.stored.shape, np.dtype("<f4"), total, precision)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    for done, tensor in enumerate(tensors, 1):
        parts = [gguf.quantize(part, tensor.precision(small)) for part in tensor.floats()]
        writer.write_tensor_data(np.concatenate(parts))
        if done * 5 // len(tensors) > (done - 1) * 5 // len(tensors):
            print(f"{done} of {len(tensors)} tensors")
    writer.close()


def _tensors(folder: Path, config: Json) -> Iterator[Tensor]:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"attn_q": config["num_attention_heads"], "attn_k": _key_heads(config)}
    for file in sorted(folder.glob("model*.safetensors")):
        for theirs, stored in _safetensors(file):
            if theirs.endswith("rotary_emb.inv_freq"):  # The engine computes it.
                continue
            name = names.get_name(theirs, try_suffixes=(".weight", ".bias"))
            if name is None:
                raise ValueError(f"the tensor {theirs} is not part of the Llama architecture")
            yield Tensor(name, stored, heads.get(name.split(".")[-2], 0))


def _safetensors(file: Path) -> Iterator[tuple[str, NDArray[Any]]]:
    """Read a safetensors file: the length of a JSON index in 8 bytes, the index, then the data."""
    content = np.asarray(np.memmap(file, np.uint8, "r"))
    data_at = 8 + int.from_bytes(content[:8].tobytes(), "little")
    if data_at > len(content):
        raise ValueError(f"{file.name} is not a safetensors file")
    for name, entry in json.loads(content[8:data_at].tobytes()).items():
        if name == "__metadata__":
            continue
        if entry["dtype"] not in STORED_AS:
            raise ValueError(f"{name} is already quantised, as {entry['dtype']}")
        start, end = (data_at + offset for offset in entry["data_offsets"])
        if end > len(content):
            raise ValueError(f"{file.name} is cut short")
        yield name, content[start:end].view(STORED_AS[entry["dtype"]]).reshape(entry["shape"])


def _describe_network(writer: gguf.GGUFWriter, config: Json) -> None:
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(_key_heads(config))
    for add in (writer.add_key_length, writer.add_value_length, writer.add_rope_dimension_count):
        add(_head_size(config))
    if config["model_type"] == "granite":
        writer.add_attention_scale(config["attention_multiplier"])
        writer.add_embedding_scale(config["embedding_multiplier"])
        writer.add_residual_scale(config["residual_multiplier"])
        writer.add_logit_scale(config["logits_scaling"])
    rope = _rope(config)
    writer.add_rope_freq_base(rope["rope_theta"])
    if rope["rope_type"] == "linear":
        writer.add_rope_scaling_type(gguf.RopeScalingType.LINEAR)
        writer.add_rope_scaling_factor(rope["factor"])
    elif rope["rope_type"] not in ("default", "llama3"):
        raise ValueError(f"its position scaling ({rope['rope_type']}) is not supported")


def _rope_factors(config: Json) -> Iterator[Tensor]:
    """The scaling factors for rotary positions.

    Llama 3.1 slows long wavelengths down, leaves short ones alone, and blends those between.
    """
    rope, size = _rope(config), _head_size(config)
    if rope["rope_type"] == "llama3":
        wavelengths = 2 * math.pi * rope["rope_theta"] ** (np.arange(0, size, 2) / size)
        turns = rope["original_max_position_embeddings"] / wavelengths
        kept = np.interp(turns, (rope["low_freq_factor"], rope["high_freq_factor"]), (0, 1))
        yield Tensor("rope_freqs.weight", 1 / (kept + (1 - kept) / rope["factor"]))


def _rope(config: Json) -> Json:
    given = config.get("rope_parameters") or config.get("rope_scaling") or {}
    usual = {"rope_theta": config.get("rope_theta", 1e4), "rope_type": given.get("type", "default")}
    return {**usual, **given}


def _key_heads(config: Json) -> int:
    return int(config.get("num_key_value_heads") or config["num_attention_heads"])


def _head_size(config: Json) -> int:
    return int(config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"])


def _describe_tokenizer(writer: gguf.GGUFWriter, folder: Path, config: Json) -> None:
    tokenizer = _read(folder / "tokenizer.json")
    pieces = bool(tokenizer["model"].get("byte_fallback"))  # SentencePiece, as in Llama 2.
    entries = [(f"[PAD{n}]", gguf.TokenType.UNUSED) for n in range(config["vocab_size"])]
    for text, number in tokenizer["model"]["vocab"].items():
        is_byte = pieces and len(text) == 6 and text.startswith("<0x")
        entries[number] = text, gguf.TokenType.BYTE if is_byte else gguf.TokenType.NORMAL
    for added in tokenizer.get("added_tokens", []):
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        entries[added["id"]] = added["content"], kind
    writer.add_tokenizer_model("llama" if pieces else "gpt2")
    splitter = "default" if pieces else _splitter(tokenizer["pre_tokenizer"])
    writer.add_tokenizer_pre(OWN_SPLITTERS.get(config["model_type"], splitter))
    writer.add_token_list([text for text, _ in entries])
    writer.add_token_types([kind for _, kind in entries])
    if pieces:  # Pieces are numbered in the order in which they merge.
        writer.add_token_scores([-float(number) for number in range(len(entries))])
    gguf.SpecialVocab(folder, load_merges=not pieces).add_to_gguf(writer, quiet=True)


def _splitter(pre_tokenizer: Json) -> str:
    """llama.cpp's name for the way that this tokenizer splits text.

    A wrong name garbles the output without an error.
    """
    steps = pre_tokenizer.get("pretokenizers", [pre_tokenizer])
    match [step["type"] for step in steps]:
        case ["ByteLevel"]:
            return "gpt-2"
        case ["Digits", "ByteLevel"]:
            return "smollm"
        case ["Split", "ByteLevel"] if r"\p{L}+|\p{N}{1,3}|" in steps[0]["pattern"]["Regex"]:
            return "llama-bpe"
    raise ValueError("its tokenizer splits text in a way that is not supported")


def _read(path: Path) -> Json:
    return dict(json.loads(path.read_bytes()))


if __name__ == "__main__":
    try:
        convert(Path(sys.argv[1]), Path(sys.argv[2]))
    except KeyError as error:
        sys.exit(f"its configuration lacks {error}")
    except (OSError, ValueError, IndexError) as error:
        sys.exit(str(error))
