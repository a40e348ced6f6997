"""Results in words. Importing a module of sentences registers its kinds of finding."""

from faircode.present import fault_sentences, model_sentences

__all__ = ["fault_sentences", "model_sentences"]
