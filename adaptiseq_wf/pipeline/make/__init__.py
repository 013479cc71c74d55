"""How an output is made: by download, conversion, cutting or merging."""
