"""What `--precision` takes. `predict` reads its options without PyTorch, which an exported model doesn't need."""

PRECISIONS = ("auto", "float32", "bfloat16", "float16")
