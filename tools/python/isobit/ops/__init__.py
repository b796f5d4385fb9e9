"""The torch.ops.isobit operators, one module for each family."""
