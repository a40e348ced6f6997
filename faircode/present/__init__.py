"""Results in words. Importing a module of sentences registers its kinds of finding."""

from faircode.present import model_sentences

__all__ = ["model_sentences"]
