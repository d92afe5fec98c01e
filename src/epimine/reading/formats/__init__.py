"""One module for each format. Each opens a source as a `Table`."""
