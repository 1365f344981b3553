"""One reader for each format of file that `replay` takes."""
