"""The SQLite ledger.

Every source's account of a request is kept as an observation. Of those that share a key, exactly
one is `counted`, and the counted ones are the turns. The rollup is the sum of the turns, and is
brought up to date inside the transaction that changes them, so no crash can set the two apart.
"""
