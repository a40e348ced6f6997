"""Where an audit's decisions come from: a column, a loaded model, or one trained or mitigated here.

`choice.decide` picks the source, and every source returns `base.Decisions`.
"""
