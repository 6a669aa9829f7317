"""Many machines and many people: exports, and a team ledger on PostgreSQL."""
