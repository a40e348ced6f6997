"""The library's front door for `pipeline`, which may import nothing else of `faircode`'s insides.

These names are not promised to users. Before adding one, see whether an object that the pipeline
already holds could answer the question.
"""
