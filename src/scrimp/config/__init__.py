"""Settings: a flag, then a SCRIMP_* variable, then the user's file, then the default."""
