"""How processes start each other, share memory, and reach the daemon."""
