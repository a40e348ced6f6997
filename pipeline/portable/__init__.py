"""Code that runs where this project is not installed: on Spark's executors, and in logged models.

So it imports nothing from the project, and its own modules by relative name. Each mitigated model
carries a copy of this folder, which it keeps running whatever changes here.
"""
