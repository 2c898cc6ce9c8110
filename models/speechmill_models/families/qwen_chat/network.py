"""transformers' own modules, with their attention turned to our slot cache."""

from typing import Any, cast

import numpy as np
import torch
import transformers
from numpy.typing import NDArray
from torch import Tensor, nn
from transformers.masking_utils import create_bidirectional_mask

from speechmill_models.errors import ModelError
from speechmill_models.families.causal.network import Attend
from speechmill_models.families.qwen3_asr.config import MIN_SAMPLES
from speechmill_models.families.qwen_chat.prompt_format import ChatFormat
from speechmill_models.kernels.interface import Kernels
from speechmill_models.layers.mel import LogMel

_ATTENTION = "speechmill_slots"
_SPEAKING_PARTS = ("talker.", "token2wav.", "code2wav.")


class ChatNetwork:
    can_capture = False  # routing to experts asks the host

    def __init__(self, prompt_format: ChatFormat, kernels: Kernels) -> None:
        self._prompt_format, self._dtype = prompt_format, kernels.dtype
        whole = _load(prompt_format, kernels)
        self._model: Any = whole.model
        self._head = whole.lm_head
        self._model.visual = None
        self._decoder = self._model.language_model
        transformers.AttentionInterface.register(_ATTENTION, _attend)
        self._decoder.config._attn_implementation = _ATTENTION
        if kernels.precision == "int8":
            self._head = _KernelLinear(self._head, kernels)
            _quantize(self._decoder, kernels)
            for name, weight in self._model.named_parameters():
                if ".experts." not in name:
                    weight.data = weight.data.float()
        self._model.to(kernels.device)
        self._head.to(kernels.device)
        text, audio = whole.config.text_config, whole.config.audio_config
        head_dim = self._decoder.layers[0].self_attn.head_dim
        self.heads = text.num_hidden_layers, text.num_key_value_heads, head_dim
        self._log_mel = LogMel(audio.num_mel_bins, kernels.device)

    def listen(self, clips: list[NDArray[np.float32]]) -> list[Tensor]:
        """One at a time: in a batch, these encoders let a clip's neighbours change its end."""
        return [self._listen(np.pad(clip, (0, max(0, MIN_SAMPLES - len(clip))))) for clip in clips]

    def _listen(self, clip: NDArray[np.float32]) -> Tensor:
        prompt_format, model = self._prompt_format, self._model
        if prompt_format.pads_audio:
            mel = self._log_mel.padded([clip], prompt_format.padded_samples).to(self._dtype)
        else:
            mel = self._log_mel.exact(clip)[None].to(self._dtype)
        mask = torch.arange(mel.shape[2], device=mel.device)[None] < prompt_format.num_frames(
            len(clip)
        )
        if hasattr(model, "get_audio_features"):
            return cast(Tensor, model.get_audio_features(mel, mask.long()).last_hidden_state)
        # Qwen2-Audio has no such method. Its encoder halves the frames before it attends.
        seen = mask[:, ::2]
        bias = create_bidirectional_mask(model.audio_tower.config, seen[..., None].to(mel), seen)
        states = model.audio_tower(mel, attention_mask=bias).last_hidden_state
        return cast(
            Tensor, model.multi_modal_projector(states[0, : prompt_format.num_positions(len(clip))])
        )

    def embed(self, tokens: Tensor) -> Tensor:
        embedded: Tensor = self._decoder.embed_tokens(tokens)
        return embedded

    def hidden(self, x: Tensor, positions: Tensor, attend: Attend) -> Tensor:
        output = self._decoder(
            inputs_embeds=x, position_ids=positions, use_cache=False, attend=attend
        )
        states: Tensor = output.last_hidden_state
        return states

    def logits(self, hidden: Tensor) -> Tensor:
        logits: Tensor = self._head(hidden).float()
        return logits


def _load(prompt_format: ChatFormat, kernels: Kernels) -> Any:
    checkpoint, kind = prompt_format.checkpoint, getattr(transformers, prompt_format.model_class)
    checkpoint.tensor_files()  # which names a file that is cut short
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        config = kind.config_class.from_dict(prompt_format.config)
        if kernels.device.type == "meta":  # names are transformers' to map, which needs the data
            with torch.device("meta"):
                return kind(config)
        model, report = kind.from_pretrained(
            checkpoint.folder,
            config=config,
            dtype="auto" if kernels.precision == "int8" else kernels.dtype,
            local_files_only=True,
            output_loading_info=True,
            ignore_mismatched_sizes=True,
        )
    except Exception as error:  # transformers checks a config with errors of no common family
        raise ModelError(f"model {checkpoint.name}: {error}") from error
    faults = {
        "lacks the tensor": report["missing_keys"],
        "has a shape that config.json does not imply in": [k[0] for k in report["mismatched_keys"]],
        "holds a tensor that config.json does not account for:": [
            name for name in report["unexpected_keys"] if not name.startswith(_SPEAKING_PARTS)
        ],
    }
    for fault, names in faults.items():
        if names:
            raise ModelError(f"model {checkpoint.name} {fault} {min(names)}")
    return model


def _quantize(parent: nn.Module, kernels: Kernels) -> None:
    for name, child in parent.named_children():
        if isinstance(child, nn.Linear):
            setattr(parent, name, _KernelLinear(child, kernels))
        elif name == "experts":
            setattr(parent, name, _AsStored(child))
        else:
            _quantize(child, kernels)


class _AsStored(nn.Module):
    """Experts are not linear layers, and in float32 they would take twice their file's size."""

    def __init__(self, experts: nn.Module) -> None:
        super().__init__()
        self.inner = experts

    def forward(self, x: Tensor, chosen: Tensor, shares: Tensor) -> Tensor:
        dtype = next(self.inner.parameters()).dtype
        mixed: Tensor = self.inner(x.to(dtype), chosen, shares.to(dtype))
        return mixed.to(x.dtype)


def _attend(
    module: Any,
    queries: Tensor,  # [rows, heads, tokens, head_dim]
    keys: Tensor,
    values: Tensor,
    _mask: None,
    *,
    scaling: float,
    attend: Attend,
    **_others: object,
) -> tuple[Tensor, None]:
    parts = (part.transpose(1, 2) for part in (queries * scaling, keys, values))
    return attend(module.layer_idx, *parts), None


class _KernelLinear(nn.Module):
    def __init__(self, linear: nn.Linear, kernels: Kernels) -> None:
        super().__init__()
        bias = None if linear.bias is None else linear.bias.detach()
        self.forward = kernels.linear(linear.weight.detach(), bias)
