"""The providers' APIs as bytes in and usage out, with no I/O."""
