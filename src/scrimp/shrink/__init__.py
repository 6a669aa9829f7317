"""Text in, shorter or safer text out, with no I/O."""
