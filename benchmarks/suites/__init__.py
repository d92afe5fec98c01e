"""One module for each part of the product, each with a function `run(bench)`."""
