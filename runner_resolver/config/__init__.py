"""runners.yaml: finding it, validating it, and the data that results."""
