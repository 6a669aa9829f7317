"""Where a conversation's money went: what entered the context, and what carrying it cost."""
