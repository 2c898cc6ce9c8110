"""What every request passes before its route: the key, the role, the parameters, and the audit."""
