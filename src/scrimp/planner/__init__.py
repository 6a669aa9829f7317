"""Decides every saving, with no I/O and no clock: a request's outline in, markers and cuts out.

The proxy calls it on live requests and `replay` on history, so the two cannot disagree. Costs in
here are in units of one uncached input token.
"""
