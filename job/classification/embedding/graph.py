"""Builds the ONNX graph of a BERT encoder from its safetensors, with int8 weight matrices."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper
from safetensors import safe_open

# Seven bits: without VNNI, x86 sums two products in 16 bits, which 8-bit weights would overflow.
MAX_QUANTIZED_WEIGHT = 63
ACTIVATION_ZERO_POINT = 128
GELU_ZERO_POINT = 16
GELU_MINIMUM = -0.17
CONTRIB_DOMAIN = "com.microsoft"
OUTPUT_LAYER_COUNT = 4


def build_graph(model_directory: Path) -> bytes:
    """Return the serialized ONNX model for the weights in `model_directory`.

    Its input is `word_embeddings` (sequences, tokens, hidden size). Its output is each sequence's
    mean hidden state at `OUTPUT_LAYER_COUNT` evenly spaced layers, concatenated. The last layer
    alone lacks the lexical information that distinguishes a request from a complaint.

    Each token has its own quantization scale, so a sequence's output is independent of the batch.
    The word embedding table is excluded: it is 80% of the model, and a batch uses few rows.
    """
    config = json.loads((model_directory / "config.json").read_bytes())
    with safe_open(model_directory / "model.safetensors", "numpy") as weights:
        builder = _GraphBuilder(weights, config)
        states = [builder.add_embeddings()]
        layer_count = config["num_hidden_layers"]
        for layer_index in range(layer_count):
            states.append(builder.add_encoder_layer(states[-1], f"encoder.layer.{layer_index}"))
    means = [
        builder.add_token_mean(states[layer_count * rank // OUTPUT_LAYER_COUNT])
        for rank in range(1, OUTPUT_LAYER_COUNT + 1)
    ]
    return builder.serialize_model(builder.add_node("Concat", *means, axis=1))


class _QuantizedTensor(NamedTuple):
    values: str
    scales: str
    """One per token."""
    zero_point: int


class _GraphBuilder:
    """Each `add_` method returns the name of the tensor that it adds."""

    def __init__(self, weights: Any, config: dict[str, Any]) -> None:
        self._weights = weights
        self._config = config
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []

    def load_weight(self, name: str) -> Any:
        return self._weights.get_tensor(name).astype(np.float32)

    def add_constant(self, array: Any) -> str:
        self._constants.append(numpy_helper.from_array(array, f"c{len(self._constants)}"))
        return self._constants[-1].name

    def add_node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        output = f"n{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def add_weight(self, name: str) -> str:
        return self.add_constant(self.load_weight(name))

    def add_embeddings(self) -> str:
        """Return the input state, which has one row per token, like every other state."""
        position_table = (
            self.load_weight("embeddings.position_embeddings.weight")
            + self.load_weight("embeddings.token_type_embeddings.weight")[0]
        )
        token_count = self.add_node("Shape", "word_embeddings", start=1, end=2)
        positions = self.add_node(
            "Slice", self.add_constant(position_table), self._add_indexes(0), token_count
        )
        self._batch_shape = self.add_node("Shape", "word_embeddings")
        total = self._add_flatten(self.add_node("Add", "word_embeddings", positions))
        return self._add_layer_norm(total, "embeddings.LayerNorm")

    def add_encoder_layer(self, state: str, name: str) -> str:
        quantized = self._add_symmetric_quantization(state)
        names = [f"{name}.attention.self.{projection}" for projection in ("query", "key", "value")]
        attention = self.add_node(
            "MultiHeadAttention",
            *(self._add_unflatten(self._add_product(quantized, name)) for name in names),
            self.add_constant(np.concatenate([self.load_weight(f"{name}.bias") for name in names])),
            domain=CONTRIB_DOMAIN,
            num_heads=self._config["num_attention_heads"],
        )
        quantized = self._add_symmetric_quantization(self._add_flatten(attention))
        state = self._add_output_block(quantized, state, f"{name}.attention.output")
        activation = self.add_node(
            "FastGelu",
            self._add_product(
                self._add_symmetric_quantization(state), f"{name}.intermediate.dense"
            ),
            self.add_weight(f"{name}.intermediate.dense.bias"),
            domain=CONTRIB_DOMAIN,
        )
        quantized = self._add_gelu_quantization(activation)
        return self._add_output_block(quantized, state, f"{name}.output")

    def add_token_mean(self, state: str) -> str:
        return self.add_node("ReduceMean", self._add_unflatten(state), axes=[1], keepdims=1)

    def serialize_model(self, output: str) -> bytes:
        declare_tensor, hidden_size = helper.make_tensor_value_info, self._config["hidden_size"]
        input_shape: list[int | str] = ["sequences", "tokens", hidden_size]
        output_shape: list[int | str] = ["sequences", OUTPUT_LAYER_COUNT, hidden_size]
        inputs = [declare_tensor("word_embeddings", TensorProto.FLOAT, input_shape)]
        outputs = [declare_tensor(output, TensorProto.FLOAT, output_shape)]
        graph = helper.make_graph(self._nodes, "encoder", inputs, outputs, self._constants)
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid(CONTRIB_DOMAIN, 1)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=8)
        data: bytes = model.SerializeToString()
        return data

    def _add_output_block(self, quantized: _QuantizedTensor, residual: str, name: str) -> str:
        product = self._add_product(quantized, f"{name}.dense")
        total = self.add_node("Add", product, self.add_weight(f"{name}.dense.bias"))
        return self._add_layer_norm(self.add_node("Add", total, residual), f"{name}.LayerNorm")

    def _add_product(self, quantized: _QuantizedTensor, name: str) -> str:
        """Multiply `quantized` by the weight matrix of the layer `name`, without its bias."""
        matrix = self.load_weight(f"{name}.weight").T
        scales = np.maximum(np.abs(matrix).max(axis=0), np.float32(1e-9)) / MAX_QUANTIZED_WEIGHT
        product = self.add_node(
            "MatMulIntegerToFloat",
            quantized.values,
            self.add_constant(np.round(matrix / scales).astype(np.int8)),
            self._add_scalar(1),
            self.add_constant(scales),
            self.add_constant(np.array(quantized.zero_point, np.uint8)),
            domain=CONTRIB_DOMAIN,
        )
        return self.add_node("Mul", product, quantized.scales)

    def _add_symmetric_quantization(self, state: str) -> _QuantizedTensor:
        return self._add_quantization(
            state, self.add_node("Abs", state), ACTIVATION_ZERO_POINT, min_scale=1e-9
        )

    def _add_gelu_quantization(self, state: str) -> _QuantizedTensor:
        return self._add_quantization(
            state, state, GELU_ZERO_POINT, min_scale=-GELU_MINIMUM / GELU_ZERO_POINT
        )

    def _add_quantization(
        self, state: str, magnitudes: str, zero_point: int, min_scale: float
    ) -> _QuantizedTensor:
        maxima = self.add_node("ReduceMax", magnitudes, axes=[1], keepdims=0)
        scales = self.add_node("Div", maxima, self._add_scalar(255 - zero_point))
        scales = self.add_node("Max", scales, self._add_scalar(min_scale))
        zero_points = self.add_node(
            "ConstantOfShape",
            self.add_node("Shape", scales),
            value=numpy_helper.from_array(np.array([zero_point], np.uint8)),
        )
        values = self.add_node("QuantizeLinear", state, scales, zero_points, axis=0)
        column = self.add_node("Unsqueeze", scales, self._add_indexes(1))
        return _QuantizedTensor(values, column, zero_point)

    def _add_layer_norm(self, state: str, name: str) -> str:
        scale, bias = self.add_weight(f"{name}.weight"), self.add_weight(f"{name}.bias")
        epsilon = self._config["layer_norm_eps"]
        return self.add_node("LayerNormalization", state, scale, bias, epsilon=epsilon)

    def _add_flatten(self, batch: str) -> str:
        return self.add_node("Flatten", batch, axis=2)

    def _add_unflatten(self, state: str) -> str:
        return self.add_node("Reshape", state, self._batch_shape)

    def _add_scalar(self, value: float) -> str:
        return self.add_constant(np.array(value, np.float32))

    def _add_indexes(self, *values: int) -> str:
        return self.add_constant(np.array(values, np.int64))
