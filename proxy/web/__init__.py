"""The only code that answers HTTP."""
