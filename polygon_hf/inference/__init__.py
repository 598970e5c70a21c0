"""Translation of documents, from Python and through the pipeline."""
