"""The built-in plugins: the only code that knows a particular model."""
