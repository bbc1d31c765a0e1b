"""Each file stands in a model card as it is, and is also what checks an export."""
