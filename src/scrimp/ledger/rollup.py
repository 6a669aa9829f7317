"""Keeps the rollup equal to the sum of the turns."""

from scrimp.ledger import savings
from scrimp.ledger.database import Ledger


def mark_added(db: Ledger, after: int) -> None:
    """Triggers mark what is changed or removed. One on insertion would double its cost."""
    db.execute(
        "INSERT OR IGNORE INTO stale SELECT at / 900000, session FROM observations WHERE id > ?",
        (after,),
    )


def refresh(db: Ledger) -> None:
    """Call before committing any change to observations."""
    db.execute("DELETE FROM rollup WHERE (quarter, session) IN (SELECT * FROM stale)")
    db.execute(
        """
        INSERT INTO rollup
        SELECT quarter, stale.session, model, payer, evidence, count(*), sum(requests),
            sum(input), sum(cache_write), sum(cache_read), sum(output),
            coalesce(sum(cost), 0), sum(cost IS NULL), min(at), max(at),
            (SELECT agent FROM sessions WHERE id = stale.session)
        FROM stale CROSS JOIN turns ON turns.session = stale.session
            AND at >= quarter * 900000 AND at < (quarter + 1) * 900000
        GROUP BY quarter, stale.session, model, payer, evidence
        """
    )
    savings.refresh(db)
    db.execute("DELETE FROM stale")
