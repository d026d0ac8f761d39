"""One file per format. Each yields cells under the names of the file's own header."""
