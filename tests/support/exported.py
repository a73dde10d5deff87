"""What TensorRT 10 takes, by docs/operators.md of github.com/onnx/onnx-tensorrt."""

import onnx

# These are the ones that our graphs use, among those that it marks as supported. Check there before you add one.
TENSORRT_OPERATORS = set(
    """
    Abs Add AveragePool BatchNormalization Cast Clip Concat Constant ConstantOfShape Conv ConvTranspose Cos Div Einsum
    Equal Erf Exp Expand Flatten Floor Gather Gemm GlobalAveragePool HardSigmoid HardSwish Identity LayerNormalization
    MatMul Max MaxPool Min Mul Neg Pad Pow Range ReduceMax ReduceMean ReduceSum Relu Reshape Resize Shape Sigmoid Sin
    Slice Softmax Softplus Split Sqrt Squeeze Sub Sum Tile Transpose Unsqueeze Where
    """.split()  # noqa: SIM905
)


def assert_tensorrt_lists_every_operator(path):
    model = onnx.load(path)
    assert [(opset.domain, opset.version) for opset in model.opset_import] == [("", 17)]
    assert {node.op_type for node in model.graph.node} - TENSORRT_OPERATORS == set()
    for node in model.graph.node:
        options = {attribute.name: onnx.helper.get_attribute_value(attribute) for attribute in node.attribute}
        if node.op_type == "Resize":
            assert "antialias" not in options and options["mode"] in (b"linear", b"nearest")
        if node.op_type.endswith("Pool"):
            assert set(options.get("dilations", [1])) == {1}
        # It has bytes only as inputs and outputs.
        if "image" in node.input:
            assert node.op_type == "Cast"
        if node.op_type == "Cast" and options["to"] == onnx.TensorProto.UINT8:
            assert list(node.output) == ["labels"]
