"""One module for each family of corpus file formats. None of them imports spaCy."""
