"""The product's promises, as one battery of checks.

Each check runs on every subject in subjects.py, through every interface in interfaces.py. A new
task or analysis joins by being declared as a subject.
"""
