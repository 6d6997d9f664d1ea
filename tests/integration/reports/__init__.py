"""Compose stacks on real software, modelled on public problem reports: broken ones and healthy ones.

They were written without sight of how a diagnosis is made, so that they can score it.
"""
